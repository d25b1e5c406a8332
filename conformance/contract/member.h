// A subscribed consumer that remembers what happened to it.

#ifndef CONFORMANCE_CONTRACT_MEMBER_H_
#define CONFORMANCE_CONTRACT_MEMBER_H_

#include <functional>
#include <vector>

#include "conformance/contract/trial.h"

namespace ksim::contract {

struct Member {
  // Joins the case's group, with quick heartbeats, for `topics` or else the case's topic.
  // `listener` is called as well.
  explicit Member(Trial& trial, const Config& config = {}, const Strings& topics = {},
                  const RebalanceListener& listener = {});
  Member(const Member&) = delete;

  Consumer* operator->() const { return consumer.get(); }
  size_t owned() const { return consumer->assignment().size(); }

  // Such as "+0,1", "-1" and "lost 0": the partition numbers of each callback that had any.
  Strings events;
  Records records;
  Owned<Consumer> consumer;
};

// Polls the members in turn until `condition` holds.
void PollUntil(Trial& trial, const std::vector<Member*>& members,
               const std::function<bool()>& condition, Where where = Where::current());
// Until each member owns `count` partitions, and no two the same.
void PollUntilEachOwns(Trial& trial, const std::vector<Member*>& members, size_t count,
                       Where where = Where::current());

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_MEMBER_H_
