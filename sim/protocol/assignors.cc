#include "sim/protocol/assignors.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

namespace ksim::sim {
namespace {

bool Subscribes(const Subscription& member, const std::string& topic) {
  return std::ranges::find(member.topics, topic) != member.topics.end();
}

std::vector<size_t> SubscribersOf(const std::vector<Subscription>& members,
                                  const std::string& topic) {
  std::vector<size_t> subscribers;
  for (size_t i = 0; i < members.size(); ++i) {
    if (Subscribes(members[i], topic)) subscribers.push_back(i);
  }
  return subscribers;
}

class StickyPlanner {
 public:
  StickyPlanner(const std::vector<Subscription>& members, const PartitionCounts& topics)
      : members_(members), topics_(topics), plan_(members.size()) {
    for (size_t i = 0; i < members.size(); ++i) by_load_.emplace(0, i);
  }

  Plan Run() && {
    const std::map<TopicPartition, size_t> owners = Owners();
    for (const auto& [partition, member] : owners) Give(member, partition);
    for (const auto& [topic, count] : topics_) {
      for (int32_t index = 0; index < count; ++index) {
        if (!owners.contains({topic, index})) GiveToLeastLoaded({topic, index});
      }
    }
    while (MoveOne()) {
    }
    for (auto& partitions : plan_) std::ranges::sort(partitions);
    return std::move(plan_);
  }

 private:
  std::map<TopicPartition, size_t> Owners() const {
    std::map<TopicPartition, size_t> owners;
    for (size_t i = 0; i < members_.size(); ++i) {
      for (const TopicPartition& partition : members_[i].owned) {
        const auto topic = topics_.find(partition.topic);
        if (topic == topics_.end() || partition.partition < 0 ||
            partition.partition >= topic->second || !Subscribes(members_[i], partition.topic))
          continue;
        size_t& owner = owners.try_emplace(partition, i).first->second;
        if (members_[i].generation > members_[owner].generation) owner = i;
      }
    }
    return owners;
  }

  void Give(size_t member, TopicPartition partition) {
    by_load_.erase({plan_[member].size(), member});
    plan_[member].push_back(std::move(partition));
    by_load_.emplace(plan_[member].size(), member);
  }

  void GiveToLeastLoaded(const TopicPartition& partition) {
    for (const auto [load, member] : by_load_) {
      if (Subscribes(members_[member], partition.topic)) return Give(member, partition);
    }
  }

  // A donor parts with what it got last, so that what it owned stays put where it can.
  bool MoveOne() {
    for (const auto [low, receiver] : by_load_) {
      for (auto entry = by_load_.rbegin(); entry->first > low + 1; ++entry) {
        const auto [high, donor] = *entry;
        std::vector<TopicPartition>& held = plan_[donor];
        const auto movable =
            std::find_if(held.rbegin(), held.rend(), [&](const TopicPartition& partition) {
              return Subscribes(members_[receiver], partition.topic);
            });
        if (movable == held.rend()) continue;
        Give(receiver, std::move(*movable));
        held.erase(std::next(movable).base());
        by_load_.erase({high, donor});
        by_load_.emplace(high - 1, donor);
        return true;
      }
    }
    return false;
  }

  const std::vector<Subscription>& members_;
  const PartitionCounts& topics_;
  Plan plan_;
  std::set<std::pair<size_t, size_t>> by_load_;
};

}  // namespace

Plan AssignRange(const std::vector<Subscription>& members, const PartitionCounts& topics) {
  Plan plan(members.size());
  for (const auto& [topic, count] : topics) {
    const std::vector<size_t> subscribers = SubscribersOf(members, topic);
    int32_t next = 0;
    for (size_t rank = 0; rank < subscribers.size(); ++rank) {
      size_t share = count / subscribers.size() + (rank < count % subscribers.size() ? 1 : 0);
      for (; share > 0; --share) plan[subscribers[rank]].push_back({topic, next++});
    }
  }
  return plan;
}

Plan AssignRoundRobin(const std::vector<Subscription>& members, const PartitionCounts& topics) {
  Plan plan(members.size());
  size_t next = 0;
  for (const auto& [topic, count] : topics) {
    const std::vector<size_t> subscribers = SubscribersOf(members, topic);
    for (int32_t index = 0; index < count && !subscribers.empty(); ++index) {
      const auto found = std::ranges::lower_bound(subscribers, next);
      const size_t member = found == subscribers.end() ? subscribers.front() : *found;
      plan[member].push_back({topic, index});
      next = member + 1;
    }
  }
  return plan;
}

Plan AssignSticky(const std::vector<Subscription>& members, const PartitionCounts& topics) {
  return StickyPlanner(members, topics).Run();
}

}  // namespace ksim::sim
