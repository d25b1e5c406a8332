// Classic members of a KIP-848 group, during a rolling migration. None of them leads: each join
// is one step towards the member's target, and a heartbeat asks for the next join.

#include <algorithm>

#include "sim/broker/groups/consumer_group.h"
#include "sim/protocol/consumer_protocol.h"

namespace ksim::sim {

bool ConsumerGroup::Supports(const JoinGroupRequest& request) const {
  const auto all_support = [&](const JoinGroupRequest::Protocol& protocol) {
    return std::ranges::all_of(members_, [&](const auto& entry) {
      return !entry.second.classic() || std::ranges::count(entry.second.protocols, protocol.name,
                                                           &JoinGroupRequest::Protocol::name) > 0;
    });
  };
  return request.protocol_type == "consumer" && std::ranges::any_of(request.protocols, all_support);
}

Broker::Found<ConsumerGroup::Member> ConsumerGroup::AdmitClassic(GroupMetadata sender,
                                                                 bool first_join) {
  if (sender.instance_id && !first_join) return Identify(sender);
  if (sender.instance_id && static_ids_.contains(*sender.instance_id))
    return {&Rename(members_.at(static_ids_.at(*sender.instance_id)), sender.member_id)};
  sender.generation = Request::kJoin;
  return Admit({sender});
}

void ConsumerGroup::Join(const CallRef<JoinGroupRequest>& call) {
  const JoinGroupRequest& request = call->request;
  const std::optional<Subscription> subscription =
      Supports(request) ? DecodeSubscription(request.protocols.front().metadata) : std::nullopt;
  if (!subscription) return call->Refuse(ErrorCode::kInconsistentGroupProtocol);
  GroupMetadata sender = request.member;
  const bool first_join = sender.member_id.empty();
  if (first_join) sender.member_id = NewMemberId(call->client().id);
  if (first_join && !sender.instance_id && request.version >= 4)
    return call->Reply({.error = ErrorCode::kMemberIdRequired, .member_id = sender.member_id});
  const auto [member, error] = AdmitClassic(sender, first_join);
  if (member == nullptr) return call->Refuse(error);

  member->client = call->client();
  member->protocols = request.protocols;
  member->session_timeout = Millis(request.session_timeout_ms);
  Advance(*member, {.member = {.generation = Request::kJoin},
                    .rebalance_timeout_ms = request.rebalance_timeout_ms,
                    .subscribed_topics = subscription->topics,
                    .subscribed_regex = "",
                    .owned = subscription->owned});
  member->rejoin.ArmIn(member->rebalance_timeout);
  journal_.ReplyAfterCommit(call, {.generation = member->epoch,
                                   .protocol_type = "consumer",
                                   .protocol_name = request.protocols.front().name,
                                   .member_id = member->id});
  // A static member may have replaced the last one on the consumer protocol.
  if (first_join && sender.instance_id) RecordChange(epoch_, members_.size(), "");
}

Broker::Found<ConsumerGroup::Member> ConsumerGroup::IdentifyClassic(const GroupMetadata& sender) {
  const auto found = Identify(sender);
  if (found.thing == nullptr) return found;
  if (!found.thing->classic()) return {.error = ErrorCode::kUnknownMemberId};
  if (sender.generation != found.thing->epoch) return {.error = ErrorCode::kIllegalGeneration};
  found.thing->session.ArmIn(found.thing->session_timeout);
  return found;
}

void ConsumerGroup::Sync(const CallRef<SyncGroupRequest>& call) {
  const SyncGroupRequest& request = call->request;
  const auto [member, error] = IdentifyClassic(request.member);
  if (member == nullptr) return call->Refuse(error);
  const std::string& protocol = member->protocols.front().name;
  if (request.protocol_type.value_or("consumer") != "consumer" ||
      request.protocol_name.value_or(protocol) != protocol)
    return call->Refuse(ErrorCode::kInconsistentGroupProtocol);
  if (member->epoch < assignment_epoch_ && member->revoking.empty()) {
    member->rejoin.ArmBy(broker().now() + member->rebalance_timeout);
    return call->Refuse(ErrorCode::kRebalanceInProgress);
  }
  member->rejoin.Cancel();
  journal_.ReplyAfterCommit(
      call, {ErrorCode::kNone, "consumer", protocol, EncodeAssignment(member->partitions())});
}

ErrorCode ConsumerGroup::Heartbeat(const GroupMetadata& sender) {
  const auto [member, error] = IdentifyClassic(sender);
  if (member == nullptr) return error;
  const auto still_held_by_another = [&](const TopicPartition& partition) {
    return taken_.contains(partition) && !member->assigned.contains(partition);
  };
  const bool can_take_the_rest = member->assigned.size() < member->target.size() &&
                                 std::ranges::none_of(member->target, still_held_by_another);
  if (member->epoch >= epoch_ && member->revoking.empty() && !can_take_the_rest)
    return ErrorCode::kNone;
  member->rejoin.ArmBy(broker().now() + member->rebalance_timeout);
  return ErrorCode::kRebalanceInProgress;
}

ErrorCode ConsumerGroup::Leave(const GroupMetadata& sender) {
  GroupMetadata leaver = sender;
  if (leaver.member_id.empty() && leaver.instance_id && static_ids_.contains(*leaver.instance_id))
    leaver.member_id = static_ids_.at(*leaver.instance_id);
  const auto [member, error] = Identify(leaver);
  if (member != nullptr) Fence(*member, " left");
  return error;
}

std::optional<ClassicMembers> ConsumerGroup::Export() const {
  // Not the epoch that a departure has just raised: those who stay keep their generation.
  ClassicMembers classic{assignment_epoch_};
  for (const auto& [id, member] : members_) {
    if (!member.classic()) return std::nullopt;
    classic.members.push_back({id, member.instance_id, member.client, member.session_timeout,
                               member.rebalance_timeout, member.protocols, member.target});
  }
  return classic;
}

void ConsumerGroup::Import(const ClassicMembers& classic) {
  epoch_ = assignment_epoch_ = classic.generation;
  for (const ClassicMembers::Member& from : classic.members) {
    Member& member = members_.try_emplace(from.id, *this, from.id).first->second;
    member.instance_id = from.instance_id;
    member.client = from.client;
    member.epoch = member.previous_epoch = epoch_;
    member.session_timeout = from.session_timeout;
    member.rebalance_timeout = from.rebalance_timeout;
    member.protocols = from.protocols;
    member.names =
        DecodeSubscription(from.protocols.front().metadata).value_or(Subscription()).topics;
    for (const TopicPartition& partition : from.assignment) member.assigned[partition] = epoch_;
    member.target = member.partitions();
    Persist(member);
  }
  OnLoaded();
  Persist();
  journal_.Append();
}

}  // namespace ksim::sim
