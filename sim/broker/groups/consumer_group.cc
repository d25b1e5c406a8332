// KIP-848's state machine.

#include "sim/broker/groups/consumer_group.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/protocol/topic_pattern.h"

namespace ksim::sim {

ConsumerGroup::Member::Member(ConsumerGroup& group, std::string member_id)
    : id(std::move(member_id)),
      session(group.broker().host(),
              [&group, this] { group.Fence(*this, "'s session timed out"); }),
      revocation(group.broker().host(),
                 [&group, this] { group.Fence(*this, " did not revoke in time"); }),
      rejoin(group.broker().host(),
             [&group, this] { group.Fence(*this, " did not rejoin in time"); }) {}

std::vector<TopicPartition> ConsumerGroup::Member::partitions() const {
  std::vector<TopicPartition> partitions;
  partitions.reserve(assigned.size());
  for (const auto& [partition, since] : assigned) partitions.push_back(partition);
  return partitions;
}

ErrorResponse ConsumerGroup::Validate(const Request& request) {
  const GroupMetadata& sender = request.member;
  const auto invalid = [](const char* why) {
    return ErrorResponse{ErrorCode::kInvalidRequest, why};
  };
  if (sender.group_id.empty() || sender.member_id.empty())
    return invalid("the group id and the member id cannot be empty");
  if (sender.generation < Request::kLeaveForNow) return invalid("the member epoch is not valid");
  if (sender.generation == Request::kLeaveForNow && !sender.instance_id)
    return invalid("only a static member can leave for now");
  if (sender.generation == Request::kJoin) {
    if (request.rebalance_timeout_ms < 0)
      return invalid("a first heartbeat needs a rebalance timeout");
    if (!request.owned || !request.owned->empty())
      return invalid("a first heartbeat needs an empty list of partitions");
    if (!request.subscribed_topics && !request.subscribed_regex)
      return invalid("a first heartbeat needs a subscription");
  }
  if (request.assignor && *request.assignor != "uniform" && *request.assignor != "range") {
    return {ErrorCode::kUnsupportedAssignor, "the assignors are uniform and range"};
  }

  if (request.subscribed_regex && !TopicPattern::Compile(*request.subscribed_regex))
    return {ErrorCode::kInvalidRegularExpression};
  return {};
}

std::string_view ConsumerGroup::state() const {
  if (members_.empty()) return "Empty";
  if (epoch_ > assignment_epoch_) return "Assigning";
  const bool converged = std::ranges::all_of(members_, [&](const auto& entry) {
    const Member& member = entry.second;
    return member.epoch == assignment_epoch_ && member.assigned.size() == member.target.size();
  });
  return converged ? "Stable" : "Reconciling";
}

ConsumerGroupHeartbeatResponse ConsumerGroup::ConsumerHeartbeat(const Request& request,
                                                                const Client& client) {
  if (request.member.generation < 0) return Depart(request);
  const auto [member, error] = Admit(request);
  if (member == nullptr) return {error};
  member->client = client;
  member->protocols.clear();
  member->session_timeout = broker().config().consumer_session_timeout;
  const Holding before = member->assigned;
  Advance(*member, request);

  ConsumerGroupHeartbeatResponse response{
      .member_id = member->id,
      .member_epoch = member->epoch,
      .heartbeat_interval_ms = ToMillis(broker().config().consumer_heartbeat_interval)};
  const bool full = request.rebalance_timeout_ms >= 0 &&
                    (request.subscribed_topics || request.subscribed_regex) && request.owned;
  const uint64_t topic_ids = HashTopicIds(member->assigned);
  if (std::exchange(member->told_topic_ids, topic_ids) != topic_ids || full ||
      before != member->assigned)
    response.assignment = member->partitions();
  return response;
}

// What a heartbeat and a classic member's join have in common.
void ConsumerGroup::Advance(Member& member, const Request& request) {
  member.session.ArmIn(member.session_timeout);
  member.rejoin.Cancel();
  const bool joining = request.member.generation == Request::kJoin;
  const bool resubscribed = UpdateSubscription(member, request);
  const bool topics_differ = (resubscribed || topics_changed_) && RefreshTopics();
  if (resubscribed)
    Bump(absl::StrCat(member.id, joining ? " joined" : " changed its subscription"));
  if (topics_differ && !resubscribed) Bump("the subscribed topics changed");
  if (epoch_ > assignment_epoch_ && broker().now() >= next_assignment_) Assign();
  if (Reconcile(member, request.owned) || resubscribed || joining) {
    Persist(member);
    NoteIfStable();
  }
  journal_.Append();
}

uint64_t ConsumerGroup::HashTopicIds(const Holding& partitions) const {
  uint64_t hash = 0;
  for (auto next = partitions.begin(); next != partitions.end();
       next = partitions.upper_bound({next->first.topic, INT32_MAX})) {
    if (const Broker::Topic* topic = broker().FindTopic(next->first.topic))
      hash = Random(hash + topic->state->id).Next();
  }
  return hash;
}

Broker::Found<ConsumerGroup::Member> ConsumerGroup::Identify(const GroupMetadata& sender) {
  if (sender.instance_id) {
    const auto holder = static_ids_.find(*sender.instance_id);
    if (holder == static_ids_.end()) return {.error = ErrorCode::kUnknownMemberId};
    if (holder->second != sender.member_id) return {.error = ErrorCode::kFencedInstanceId};
  }
  const auto found = members_.find(sender.member_id);
  if (found == members_.end()) return {.error = ErrorCode::kUnknownMemberId};
  return {&found->second};
}

Broker::Found<ConsumerGroup::Member> ConsumerGroup::Admit(const Request& request) {
  const GroupMetadata& sender = request.member;
  if (sender.generation != Request::kJoin) {
    const auto found = Identify(sender);
    if (found.thing == nullptr || sender.generation == found.thing->epoch) return found;
    // The answer that raised its epoch may have been lost.
    const bool missed_answer = sender.generation == found.thing->previous_epoch && request.owned &&
                               std::ranges::all_of(*request.owned, [&](const auto& owned) {
                                 return found.thing->assigned.contains(owned);
                               });
    return missed_answer ? found : Broker::Found<Member>{.error = ErrorCode::kFencedMemberEpoch};
  }
  if (sender.instance_id && static_ids_.contains(*sender.instance_id)) {
    Member& holder = members_.at(static_ids_.at(*sender.instance_id));
    if (holder.epoch == Request::kLeaveForNow || holder.classic())
      return {&Rename(holder, sender.member_id)};
    if (holder.id != sender.member_id) return {.error = ErrorCode::kUnreleasedInstanceId};
  }
  if (!members_.contains(sender.member_id) &&
      std::ssize(members_) >= broker().config().consumer_group_max_size) {
    return {.error = ErrorCode::kGroupMaxSizeReached};
  }
  Member& member = members_.try_emplace(sender.member_id, *this, sender.member_id).first->second;
  member.instance_id = sender.instance_id;
  if (sender.instance_id) static_ids_[*sender.instance_id] = member.id;
  return {&member};
}

// A static member's successor inherits all that it had.
ConsumerGroup::Member& ConsumerGroup::Rename(Member& old, const std::string& id) {
  journal_.Add(MemberKey(old.id), std::nullopt);
  if (const auto namesake = members_.find(id);
      namesake != members_.end() && &namesake->second != &old)
    Remove(namesake->second);
  auto node = members_.extract(old.id);
  node.key() = old.id = static_ids_[*old.instance_id] = id;
  old.epoch = old.previous_epoch = 0;
  return members_.insert(std::move(node)).position->second;
}

ConsumerGroupHeartbeatResponse ConsumerGroup::Depart(const Request& request) {
  const auto [member, error] = Identify(request.member);
  if (member == nullptr) return {error};
  if (request.member.generation == Request::kLeave) {
    Fence(*member, " left");
  } else {
    member->epoch = Request::kLeaveForNow;
    member->revocation.Cancel();
    Release(member->revoking);
    Persist(*member);
    journal_.Append();
  }
  return {.member_id = request.member.member_id, .member_epoch = request.member.generation};
}

bool ConsumerGroup::UpdateSubscription(Member& member, const Request& request) {
  if (request.rebalance_timeout_ms >= 0)
    member.rebalance_timeout = Millis(request.rebalance_timeout_ms);
  bool changed = false;
  const auto update = [&](auto& field, const auto& sent) {
    if (sent && field != *sent) changed = true;
    if (sent) field = *sent;
  };
  update(member.names, request.subscribed_topics);
  update(member.regex, request.subscribed_regex);
  update(member.assignor, request.assignor);
  if (!changed) return false;
  ResolveTopics(member);
  // What it no longer wants is revoked at once, without waiting for the next assignment.
  std::erase_if(member.target, [&](const TopicPartition& partition) {
    return !std::ranges::binary_search(member.topics, partition.topic);
  });
  return true;
}

bool ConsumerGroup::ResolveTopics(Member& member) {
  std::set<std::string> topics(member.names.begin(), member.names.end());
  if (const auto pattern =
          member.regex.empty() ? std::nullopt : TopicPattern::Compile(member.regex)) {
    for (const auto& [name, topic] : broker().topics()) {
      if (pattern->Matches(name)) topics.emplace(name);
    }
  }
  if (std::ranges::equal(topics, member.topics)) return false;
  for (const std::string& topic : topics) ++subscribers_[topic];
  for (const std::string& topic : member.topics) {
    if (--subscribers_[topic] == 0) subscribers_.erase(topic);
  }
  member.topics.assign(topics.begin(), topics.end());
  return true;
}

// Whether a subscribed topic has appeared, grown, gone or been made anew.
bool ConsumerGroup::RefreshTopics() {
  bool changed = false;
  if (std::exchange(topics_changed_, false)) {
    for (auto& [id, member] : members_) changed |= !member.regex.empty() && ResolveTopics(member);
  }
  partition_counts_.clear();
  uint64_t hash = 0;
  for (const auto& [name, count] : subscribers_) {
    const Broker::Topic* topic = broker().FindTopic(name);
    if (topic == nullptr) continue;
    partition_counts_[name] = topic->state->partitions;
    hash = Random(hash ^ (static_cast<uint64_t>(topic->state->id) << 32 | topic->state->partitions))
               .Next();
  }
  return std::exchange(topics_hash_, hash) != hash || changed;
}

void ConsumerGroup::Bump(std::string reason) {
  ++epoch_;
  Persist();
  RecordChange(epoch_, members_.size(), std::move(reason));
}

std::string ConsumerGroup::PreferredAssignor() const {
  int lead_of_range = 0;
  for (const auto& [id, member] : members_) {
    if (!member.assignor.empty()) lead_of_range += member.assignor == "range" ? 1 : -1;
  }
  return lead_of_range > 0 ? "range" : "uniform";
}

void ConsumerGroup::Assign() {
  std::vector<Member*> order;
  order.reserve(members_.size());
  for (auto& [id, member] : members_) order.push_back(&member);
  // By instance id, so that static members keep their ranges through restarts.
  std::ranges::stable_sort(order, {}, [](const Member* member) {
    return std::pair(!member->instance_id, member->instance_id);
  });
  std::vector<Subscription> subscriptions;
  subscriptions.reserve(order.size());
  for (const Member* member : order) subscriptions.push_back({member->topics, member->target});
  RefreshTopics();
  Plan plan = (PreferredAssignor() == "range" ? AssignRange : AssignSticky)(subscriptions,
                                                                            partition_counts_);
  for (size_t i = 0; i < order.size(); ++i) {
    if (std::exchange(order[i]->target, plan[i]) != plan[i]) Persist(*order[i]);
  }
  assignment_epoch_ = epoch_;
  next_assignment_ = broker().now() + broker().config().consumer_assignment_interval;
  Persist();
}

// Takes one step towards the member's target, and returns whether it changed anything.
bool ConsumerGroup::Reconcile(Member& member,
                              const std::optional<std::vector<TopicPartition>>& owned) {
  bool changed = false;
  if (!member.revoking.empty()) {
    if (!owned || std::ranges::any_of(*owned, [&](const auto& partition) {
          return member.revoking.contains(partition);
        }))
      return false;
    Release(member.revoking);
    member.revocation.Cancel();
    changed = true;
  }
  if (member.epoch == assignment_epoch_ && member.assigned.size() == member.target.size())
    return changed;

  for (auto next = member.assigned.begin(); next != member.assigned.end();) {
    const auto held = next++;
    if (!std::ranges::binary_search(member.target, held->first))
      member.revoking.insert(member.assigned.extract(held));
  }
  if (owned && std::ranges::none_of(*owned, [&](const auto& partition) {
        return member.revoking.contains(partition);
      })) {
    changed |= !member.revoking.empty();
    Release(member.revoking);
  }
  if (!member.revoking.empty()) {
    member.revocation.ArmIn(member.rebalance_timeout);
    return true;
  }
  if (member.epoch != assignment_epoch_) {
    member.previous_epoch = std::exchange(member.epoch, assignment_epoch_);
    changed = true;
  }
  for (const TopicPartition& partition : member.target) {
    if (taken_.insert(partition).second)
      changed |= member.assigned.emplace(partition, member.epoch).second;
  }
  return changed;
}

void ConsumerGroup::Release(Holding& partitions) {
  for (const auto& [partition, since] : std::exchange(partitions, {})) taken_.erase(partition);
}

void ConsumerGroup::Remove(Member& member) {
  Release(member.assigned);
  Release(member.revoking);
  member.names.clear();
  member.regex.clear();
  ResolveTopics(member);
  if (member.instance_id) static_ids_.erase(*member.instance_id);
  members_.erase(members_.find(member.id));
}

void ConsumerGroup::Fence(Member& member, std::string_view why) {
  std::string reason = absl::StrCat(member.id, why);
  journal_.Add(MemberKey(member.id), std::nullopt);
  Remove(member);
  RefreshTopics();
  Bump(std::move(reason));
  journal_.Append();
}

void ConsumerGroup::NoteIfStable() {
  if (stable_epoch_ == epoch_ || state() != "Stable") return;
  stable_epoch_ = epoch_;
  RecordChange(epoch_, members_.size(), "");
}

ErrorCode ConsumerGroup::AdmitCommit(const Committer& committer,
                                     const std::vector<PartitionOffset>& offsets) {
  const int32_t epoch = committer.member.generation;
  if ((epoch < 0 && members_.empty()) || (committer.transactional && committer.anonymous()))
    return ErrorCode::kNone;
  const auto found = members_.find(committer.member.member_id);
  if (found == members_.end()) return ErrorCode::kUnknownMemberId;
  const Member& member = found->second;
  if (!committer.transactional && committer.version < 9 && !member.classic())
    return ErrorCode::kUnsupportedVersion;
  const auto held_since_then = [&](const PartitionOffset& offset) {
    const Holding& holding =
        member.assigned.contains(offset.partition) ? member.assigned : member.revoking;
    return holding.contains(offset.partition) && holding.at(offset.partition) <= epoch;
  };
  if (epoch == member.epoch ||
      (epoch < member.epoch && std::ranges::all_of(offsets, held_since_then)))
    return ErrorCode::kNone;
  return member.classic() || !committer.knows_kip848() ? ErrorCode::kIllegalGeneration
                                                       : ErrorCode::kStaleMemberEpoch;
}

ErrorCode ConsumerGroup::AdmitFetch(const GroupMetadata& sender) const {
  if (sender.member_id.empty() && sender.generation < 0) return ErrorCode::kNone;
  const auto found = members_.find(sender.member_id);
  if (found == members_.end()) return ErrorCode::kUnknownMemberId;
  if (sender.generation == found->second.epoch) return ErrorCode::kNone;
  return found->second.classic() ? ErrorCode::kIllegalGeneration : ErrorCode::kStaleMemberEpoch;
}

}  // namespace ksim::sim
