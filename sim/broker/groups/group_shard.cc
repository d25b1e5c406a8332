// Finding, loading and deleting groups, and passing membership requests to them.

#include "sim/broker/groups/group_shard.h"

#include <utility>

#include "sim/broker/groups/classic_group.h"
#include "sim/broker/groups/consumer_group.h"

namespace ksim::sim {

GroupShard::GroupShard(Broker& broker, Replica& replica)
    : broker_(broker),
      journal_(broker, replica),
      expiry_timer_(broker.host(), [this] { Expire(); }) {
  journal_.Replay([&](const RecordBatch& batch, const Record& record) { Load(batch, record); });
  loading_ = false;
  for (auto& [id, group] : groups_) group.membership->OnLoaded();
  if (!groups_.empty()) ScheduleExpiry(broker.now());
}

void GroupShard::Load(const RecordBatch& batch, const Record& record) {
  if (batch.control) return EndTransaction(batch.producer.id, ReadMarker(batch).commit);
  ByteReader key(record.key.value_or(""));
  const auto kind = static_cast<GroupRecord>(key.Int<int16_t>());
  const std::string group_id = key.String();
  if (kind == GroupRecord::kOffset) return LoadOffset(group_id, key, record, batch.producer.id);
  if (record.value || kind == GroupRecord::kConsumerMember) {
    if (kind == GroupRecord::kClassicGroup)
      return Convert<ClassicGroup>(group_id).Load(kind, key, record.value);
    if (record.value || FindAs<ConsumerGroup>(group_id))
      Convert<ConsumerGroup>(group_id).Load(kind, key, record.value);
  } else if (Group* group = Find(group_id)) {
    // The group was deleted, or is about to change its kind.
    group->membership = nullptr;
    if (FindOrCreate(group_id).offsets.empty() && !HasPendingOffset(group_id))
      groups_.erase(group_id);
  }
}

void GroupShard::Resign() {
  for (auto& [id, group] : groups_) group.membership->Resign(ErrorCode::kNotCoordinator);
  journal_.Resign();
}

GroupShard::Group* GroupShard::Find(std::string_view group_id) {
  const auto found = groups_.find(group_id);
  return found == groups_.end() ? nullptr : &found->second;
}

template <typename Kind>
Kind* GroupShard::FindAs(std::string_view group_id) {
  const Group* group = Find(group_id);
  return group ? dynamic_cast<Kind*>(group->membership.get()) : nullptr;
}

template <typename Kind>
Kind& GroupShard::Convert(std::string_view group_id) {
  if (Kind* already = FindAs<Kind>(group_id)) return *already;
  std::unique_ptr<Membership>& membership = groups_[std::string(group_id)].membership;
  if (membership && !loading_) membership->Erase();
  if (!loading_) journal_.Append();
  membership = std::make_unique<Kind>(
      journal_, group_id,
      [this, id = broker_.history().Intern(group_id)] { OnMembersChanged(id); });
  return static_cast<Kind&>(*membership);
}

template <typename Kind>
void GroupShard::Migrate(std::string_view group_id, const ClassicMembers& classic) {
  Find(group_id)->membership->Resign(ErrorCode::kRebalanceInProgress);
  Convert<Kind>(group_id).Import(classic);
}

// A group that is left with classic members alone turns classic, once it has finished its step.
void GroupShard::OnMembersChanged(std::string_view group_id) {
  ScheduleExpiry(broker_.now());
  const auto remaining = [this, group_id] {
    const ConsumerGroup* group = FindAs<ConsumerGroup>(group_id);
    return group != nullptr && !group->empty() ? group->Export() : std::nullopt;
  };
  if (!remaining()) return;
  const auto downgrade = [this, group_id, remaining] {
    if (const auto classic = remaining()) Migrate<ClassicGroup>(group_id, *classic);
    downgrades_.erase(downgrades_.find(group_id));
  };
  downgrades_.try_emplace(group_id, broker_.host(), downgrade).first->second.ArmBy(broker_.now());
}

// A group that only stores offsets is a classic one without a protocol.
GroupShard::Group& GroupShard::FindOrCreate(std::string_view group_id) {
  if (Group* group = Find(group_id); group == nullptr || !group->membership)
    Convert<ClassicGroup>(group_id);
  return *Find(group_id);
}

void GroupShard::Handle(const CallRef<JoinGroupRequest>& call) {
  const GroupMetadata& sender = call->request.member;
  const Time session_timeout = Millis(call->request.session_timeout_ms);
  if (session_timeout < broker_.config().min_session_timeout ||
      session_timeout > broker_.config().max_session_timeout) {
    return call->Refuse(ErrorCode::kInvalidSessionTimeout);
  }
  if (auto* mixed = FindAs<ConsumerGroup>(sender.group_id); mixed != nullptr && !mixed->empty())
    return mixed->Join(call);
  if (!sender.member_id.empty() && FindAs<ClassicGroup>(sender.group_id) == nullptr)
    return call->Refuse(ErrorCode::kUnknownMemberId);
  Convert<ClassicGroup>(sender.group_id).Join(call);
}

void GroupShard::Handle(const CallRef<SyncGroupRequest>& call) {
  const Group* group = Find(call->request.member.group_id);
  group ? group->membership->Sync(call) : call->Refuse(ErrorCode::kUnknownMemberId);
}

void GroupShard::Handle(const CallRef<HeartbeatRequest>& call) {
  const Group* group = Find(call->request.member.group_id);
  // Like a write, it waits for earlier ones. That is how members leave a deposed coordinator.
  journal_.ReplyAfterCommit(call, {group ? group->membership->Heartbeat(call->request.member)
                                         : ErrorCode::kUnknownMemberId});
}

void GroupShard::Handle(const CallRef<LeaveGroupRequest>& call) {
  const Group* group = Find(call->request.member.group_id);
  journal_.ReplyAfterCommit(
      call, {group ? group->membership->Leave(call->request.member) : ErrorCode::kUnknownMemberId});
}

void GroupShard::Handle(const CallRef<ConsumerGroupHeartbeatRequest>& call) {
  const GroupMetadata& sender = call->request.member;
  if (ErrorResponse invalid = ConsumerGroup::Validate(call->request);
      invalid.error != ErrorCode::kNone) {
    return call->Reply({invalid.error, std::move(invalid.message)});
  }
  if (FindAs<ConsumerGroup>(sender.group_id) == nullptr) {
    if (sender.generation != ConsumerGroupHeartbeatRequest::kJoin)
      return call->Refuse(ErrorCode::kGroupIdNotFound);
    if (const Group* other = Find(sender.group_id);
        other != nullptr && !other->membership->empty()) {
      const std::optional<ClassicMembers> classic = other->membership->Export();
      if (!classic)
        return call->Reply({ErrorCode::kGroupIdNotFound, "the group's members are not consumers"});
      Migrate<ConsumerGroup>(sender.group_id, *classic);
    }
  }
  journal_.ReplyAfterCommit(
      call,
      Convert<ConsumerGroup>(sender.group_id).ConsumerHeartbeat(call->request, call->client()));
}

void GroupShard::Handle(const CallRef<DescribeGroupsRequest>& call) {
  const auto* group = FindAs<ClassicGroup>(call->request.group_id);
  group ? call->Reply(group->Describe()) : call->Refuse(ErrorCode::kGroupIdNotFound);
}

void GroupShard::Handle(const CallRef<ConsumerGroupDescribeRequest>& call) {
  const auto* group = FindAs<ConsumerGroup>(call->request.group_id);
  group ? call->Reply(group->Describe()) : call->Refuse(ErrorCode::kGroupIdNotFound);
}

void GroupShard::List(ListGroupsResponse& response) const {
  for (const auto& [id, group] : groups_) {
    const Membership& membership = *group.membership;
    response.groups.push_back(
        {id, std::string(membership.protocol_type()), std::string(membership.state()),
         dynamic_cast<const ClassicGroup*>(&membership) ? "classic" : "consumer"});
  }
}

void GroupShard::Handle(const CallRef<DeleteGroupsRequest>& call) {
  const Group* group = Find(call->request.group_id);
  if (group == nullptr) return call->Refuse(ErrorCode::kGroupIdNotFound);
  if (!group->membership->empty()) return call->Refuse(ErrorCode::kNonEmptyGroup);
  if (!journal_.writable()) return call->Refuse(ErrorCode::kCoordinatorNotAvailable);
  Erase(call->request.group_id);
  journal_.Append();
  journal_.ReplyAfterCommit(call, {});
}

void GroupShard::Erase(const std::string& group_id) {
  Group& group = *Find(group_id);
  for (auto& [producer_id, by_group] : pending_) {
    if (const auto pending = by_group.extract(group_id)) group.offsets.merge(pending.mapped());
  }
  while (!group.offsets.empty()) DeleteOffset(group_id, group.offsets.begin()->first);
  group.membership->Erase();
  groups_.erase(groups_.find(group_id));
}

void GroupShard::OnTopicsChanged() {
  for (auto& [id, group] : groups_) group.membership->OnTopicsChanged();
}

ErrorCode GroupShard::AdmitFetch(const GroupMetadata& sender) {
  const auto* group = FindAs<ConsumerGroup>(sender.group_id);
  return group ? group->AdmitFetch(sender) : ErrorCode::kNone;
}

}  // namespace ksim::sim
