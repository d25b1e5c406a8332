#include "fault/search/census.h"

#include <algorithm>
#include <utility>

#include "sim/kernel/disk.h"

namespace ksim::fault {

Trigger SiteCounter::Entry::trigger() const {
  return {.type = place.type,
          .request = place.request,
          .point = place.point,
          .process = process,
          .nth = count};
}

const SiteCounter::Entry& SiteCounter::Count(sim::World& world, const Site& site) {
  const Request request = site.call != nullptr ? site.call->kind() : Place().request;
  std::vector<Entry>& entries = entries_[{site.type, request}];
  auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return entry.process == site.process && entry.place.point == site.point;
  });
  if (found == entries.end()) {
    found = entries.insert(found, {{site.type, request, std::string(site.point)},
                                   std::string(site.process),
                                   world.FindProcess(site.process)});
  }
  ++found->count;
  return *found;
}

std::optional<Spec> CensusTaker::OnSite(const Site& site) {
  const SiteCounter::Entry& entry = counter_.Count(world_, site);
  if (!entry.open() || world_.calm()) return std::nullopt;
  census_.visits[entry.place].push_back(world_.scheduler().now());
  if (entry.owner != nullptr) census_.sites.push_back(entry.trigger());
  if (entry.place.request == Request::kFetch || entry.place.request == Request::kJoinGroup ||
      entry.place.request == Request::kConsumerGroupHeartbeat)
    census_.resumable.insert(entry.process);
  for (const auto& [name, dependency] : world_.dependencies()) {
    if (site.point == name + ".call") census_.resumable.insert(entry.process);
  }
  return std::nullopt;
}

Census CensusTaker::Finish() && {
  for (const Process& process : world_.processes()) {
    if (process.spared()) continue;
    census_.processes.push_back(process.name());
    if (process.disk().used()) census_.disk_users.insert(process.name());
  }
  census_.resumable.insert(census_.disk_users.begin(), census_.disk_users.end());
  for (const auto& [name, dependency] : world_.dependencies()) census_.dependencies.push_back(name);
  SurveyHistory();
  SurveyTopics();
  return std::move(census_);
}

void CensusTaker::SurveyHistory() {
  std::set<std::string_view> coordinated;
  std::set<std::string_view> inputs;
  for (const Event& event : world_.history().events()) {
    const auto& what = event.what;
    if (const auto* group = std::get_if<event::GroupChanged>(&what)) {
      coordinated.insert(group->group);
      census_.guarded_groups.emplace(group->group);
    }
    if (const auto* transaction = std::get_if<event::TransactionChanged>(&what))
      coordinated.insert(transaction->transactional_id);
    const auto* sent = std::get_if<event::Sent>(&what);
    if (sent != nullptr && sim::World::IsTheTests(sent->process))
      inputs.insert(sent->partition.topic);
    if (sent != nullptr || std::holds_alternative<event::Delivered>(what) ||
        std::holds_alternative<event::Committed>(what) ||
        std::holds_alternative<event::SideEffect>(what))
      census_.horizon = sim::FromAbsl(event.time);
  }
  census_.coordinated = {coordinated.begin(), coordinated.end()};
  census_.inputs = {inputs.begin(), inputs.end()};
}

void CensusTaker::SurveyTopics() {
  const sim::Controller& controller = world_.cluster().controller();
  for (const std::string_view name : controller.TopicNames()) {
    const sim::TopicState& topic = *controller.FindTopic(name);
    for (int32_t index = 0; index < topic.partitions; ++index) {
      const TopicPartition partition{std::string(name), index};
      if (!name.starts_with("__")) census_.partitions.push_back(ToString(partition));
      census_.replicated &= controller.FindPartition(partition)->MinInSync(topic.config) >= 2 &&
                            !topic.config.unclean_election;
    }
  }
}

}  // namespace ksim::fault
