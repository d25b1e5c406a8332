#include "conformance/contract/member.h"

#include <set>

#include "absl/strings/str_cat.h"

namespace ksim::contract {
namespace {

RebalanceListener::Callback Noting(Strings& events, std::string_view sign,
                                   RebalanceListener::Callback next) {
  return [&events, sign, next = std::move(next)](const Partitions& partitions) {
    std::string numbers;
    for (const TopicPartition& partition : partitions) {
      absl::StrAppend(&numbers, numbers.empty() ? sign : ",", partition.partition);
    }
    if (!numbers.empty()) events.push_back(numbers);
    if (next) next(partitions);
  };
}

}  // namespace

Member::Member(Trial& trial, const Config& config, const Strings& topics,
               const RebalanceListener& listener) {
  const bool classic = !config.contains("group.protocol");
  consumer =
      trial.NewConsumer(classic ? Merged({{"heartbeat.interval.ms", "300"}}, config) : config);
  Ok(consumer->Subscribe(topics.empty() ? Strings{trial.name()} : topics,
                         {.on_assigned = Noting(events, "+", listener.on_assigned),
                          .on_revoked = Noting(events, "-", listener.on_revoked),
                          .on_lost = Noting(events, "lost ", listener.on_lost),
                          .siblings = listener.siblings}));
}

void PollUntil(Trial& trial, const std::vector<Member*>& members,
               const std::function<bool()>& condition, Where where) {
  trial.Await(
      [&] {
        for (Member* member : members) {
          for (Record& record : Ok(member->consumer->Poll(absl::Milliseconds(60)), where)) {
            member->records.push_back(std::move(record));
          }
        }
        return condition();
      },
      where);
}

void PollUntilEachOwns(Trial& trial, const std::vector<Member*>& members, size_t count,
                       Where where) {
  PollUntil(
      trial, members,
      [&] {
        std::set<TopicPartition> all;
        for (const Member* member : members) {
          if (member->owned() != count) return false;
          for (const TopicPartition& owned : member->consumer->assignment()) all.insert(owned);
        }
        return all.size() == count * members.size();
      },
      where);
}

}  // namespace ksim::contract
