#include "sim/history/history.h"

#include <algorithm>

#include "sim/kernel/scheduler.h"

namespace ksim {

void History::Record(decltype(Event::what)&& what) {
  events_.emplace_back(sim::ToAbsl(clock_.now() - clock_.start()), std::move(what));
}

std::string_view History::Intern(std::string_view name) {
  const auto found = names_.lower_bound(name);
  return found != names_.end() && *found == name ? *found : *names_.emplace_hint(found, name);
}

std::vector<std::string> History::Emitted(std::string_view name) const {
  std::vector<std::string> details;
  for (const Event& event : events_) {
    const auto* emitted = std::get_if<event::Emitted>(&event.what);
    if (emitted != nullptr && emitted->name == name) details.push_back(emitted->detail);
  }
  return details;
}

std::map<Offset, int> History::DeliveryCounts(const TopicPartition& partition) const {
  std::map<std::string_view, std::map<Offset, int>> by_group;
  std::map<Offset, int> most;
  for (const auto& delivered : All<event::Delivered>()) {
    if (delivered.group.empty() ||
        delivered.partition != event::Partition{partition.topic, partition.partition})
      continue;
    std::map<Offset, int>& counts = by_group[delivered.group];
    for (Offset offset = delivered.offsets.first; offset <= delivered.offsets.last(); ++offset) {
      most[offset] = std::max(most[offset], ++counts[offset]);
    }
  }
  return most;
}

}  // namespace ksim
