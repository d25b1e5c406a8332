// Deciding that a run has come to rest. Heartbeats and fetches never end, so an empty event queue
// cannot be the sign.

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/broker/groups/group_shard.h"
#include "sim/process_env.h"
#include "sim/world.h"

namespace ksim::sim {
namespace {

// Twice the slowest commit interval in common use, Kafka Streams' 30 s.
constexpr Time kPatience = 60s;
// Within which an application that has just been handed something shows what it makes of it.
constexpr Time kMoment = 10ms;
constexpr Time kLongestStride = 500ms;

class Survey final : public Inspection {
 public:
  Survey(World& world, Time last_progress) : world_(world) {
    for (const Process& process : world.processes()) {
      if (!busy_.empty()) return;
      process_ = &process;
      process.env().Inspect(*this, last_progress);
    }
    // Last, since it looks at every replica.
    if (busy_.empty()) busy_ = world.cluster().Unsettled();
    if (busy_.empty()) FindDeadMembers();
  }

  const std::string& busy() const { return busy_; }
  const std::string& lingering() const { return lingering_; }

 private:
  Offset ReadableEnd(const TopicPartition& partition, bool read_committed) override {
    const Log* log = world_.cluster().FindLog(partition);
    return log == nullptr ? 0 : read_committed ? log->last_stable_offset() : log->high_watermark();
  }
  Offset CommittedOffset(const std::string& group, const TopicPartition& partition) override {
    return world_.CommittedOffset(group, partition).value_or(-1);
  }
  void Busy(std::string what) override { Note(busy_, what); }
  void Lingering(std::string what) override { Note(lingering_, what); }
  void CountMember(const std::string& member_id) override { members_.insert(member_id); }

  void Note(std::string& first, const std::string& what) {
    if (first.empty()) first = absl::StrCat("process \"", process_->name(), "\" ", what);
  }

  // Both ways: a member whose process is gone, and a consumer that has yet to learn that it is out.
  void FindDeadMembers() {
    for (BrokerId id = 1; id <= world_.cluster().size(); ++id) {
      const Broker* broker = world_.cluster().FindBroker(id);
      if (broker == nullptr || !broker->host().running()) continue;
      for (const auto& [index, shard] : broker->group_shards()) {
        if (world_.cluster()
                .controller()
                .FindPartition({std::string(kOffsetsTopic), index})
                ->leader != id)
          continue;
        for (const auto& [name, group] : shard->groups()) InspectGroup(name, *group.membership);
      }
    }
    if (busy_.empty() && !members_.empty())
      busy_ = absl::StrCat("no coordinator knows the group member ", *members_.begin());
  }

  void InspectGroup(const std::string& name, const Membership& membership) {
    const DescribeGroupResponse group = membership.Describe();
    if (group.state != "Stable" && group.state != "Empty")
      busy_ = absl::StrCat("group \"", name, "\" is ", group.state);
    for (const auto& member : group.members) {
      if (members_.erase(member.member_id) == 0)
        busy_ =
            absl::StrCat("group \"", name, "\" still counts the silent member ", member.member_id);
    }
  }

  World& world_;
  const Process* process_ = nullptr;
  std::string busy_;
  std::string lingering_;
  std::set<std::string> members_;
};

Time LastProgress(const History& history) {
  const auto progress = std::find_if(
      history.events().rbegin(), history.events().rend(),
      [](const Event& event) { return !std::holds_alternative<event::Logged>(event.what); });
  return FromAbsl(progress->time);
}

std::string Unsettled(World& world) {
  const Time last_progress = world.scheduler().start() + LastProgress(world.history());
  const Time quiet = world.scheduler().now() - last_progress;
  if (const Injector* injector = world.injector()) {
    if (std::string pending = injector->Pending(); !pending.empty()) return pending;
  }
  const Survey survey(world, last_progress);
  if (!survey.busy().empty()) return survey.busy();
  if (quiet < kMoment) return "records, commits or events keep coming";
  return quiet < kPatience ? survey.lingering() : "";
}

}  // namespace

void World::Settle(Time limit) {
  const Time start = scheduler_.now();
  for (Time stride = 1ms;; stride = std::min(2 * stride, kLongestStride)) {
    RunUntil(std::min(scheduler_.now() + stride, start + limit));
    for (const Process& process : processes_) {
      if (const std::string deadlock = process.env().Deadlock(); !deadlock.empty()) Throw(deadlock);
    }
    const std::string reason = Unsettled(*this);
    settled_ = reason.empty();
    if (settled_) return;
    if (scheduler_.now() >= start + limit)
      Throw(absl::StrCat("not settled after ", absl::FormatDuration(ToAbsl(limit)), ": ", reason));
  }
}

}  // namespace ksim::sim
