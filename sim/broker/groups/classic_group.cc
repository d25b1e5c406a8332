// The classic protocol's state machine.

#include "sim/broker/groups/classic_group.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ksim::sim {

ClassicGroup::Member::Member(ClassicGroup& group, std::string member_id)
    : id(std::move(member_id)),
      session(group.broker().host(), [&group, this] { group.OnSessionTimeout(*this); }) {}

const std::string& ClassicGroup::Member::MetadataFor(const std::string& protocol) const {
  const auto found = std::ranges::find(protocols, protocol, &JoinGroupRequest::Protocol::name);
  return (found == protocols.end() ? protocols.front() : *found).metadata;
}

ClassicGroup::ClassicGroup(Journal& journal, std::string_view group_id, Callback on_change)
    : Membership(journal, group_id, std::move(on_change)),
      join_timer_(broker().host(), [this] { OnJoinTimer(); }),
      sync_timer_(broker().host(), [this] { OnSyncTimer(); }) {}

std::string_view ClassicGroup::state() const {
  constexpr std::string_view kNames[] = {"Empty", "PreparingRebalance", "CompletingRebalance",
                                         "Stable"};
  return kNames[static_cast<int>(state_)];
}

bool ClassicGroup::Supports(const JoinGroupRequest& request) const {
  if (state_ == State::kEmpty) return !request.protocol_type.empty() && !request.protocols.empty();
  return request.protocol_type == protocol_type_ &&
         std::ranges::any_of(request.protocols, [&](const auto& protocol) {
           const auto found = supporters_.find(protocol.name);
           return (found == supporters_.end() ? 0 : found->second) == members_.size();
         });
}

ErrorCode ClassicGroup::Identify(const GroupMetadata& sender) const {
  if (sender.instance_id) {
    const auto holder = static_ids_.find(*sender.instance_id);
    if (holder == static_ids_.end()) return ErrorCode::kUnknownMemberId;
    if (holder->second != sender.member_id) return ErrorCode::kFencedInstanceId;
  }
  return members_.contains(sender.member_id) ? ErrorCode::kNone : ErrorCode::kUnknownMemberId;
}

ErrorCode ClassicGroup::IdentifyInGeneration(const GroupMetadata& sender) const {
  if (const ErrorCode error = Identify(sender); error != ErrorCode::kNone) return error;
  return sender.generation == generation_ ? ErrorCode::kNone : ErrorCode::kIllegalGeneration;
}

void ClassicGroup::Join(const CallRef<JoinGroupRequest>& call) {
  const GroupMetadata& sender = call->request.member;
  const bool returning = members_.contains(sender.member_id) ||
                         (sender.instance_id && static_ids_.contains(*sender.instance_id));
  if (!returning && std::ssize(members_) >= broker().config().group_max_size)
    return call->Refuse(ErrorCode::kGroupMaxSizeReached);
  if (!Supports(call->request)) return call->Refuse(ErrorCode::kInconsistentGroupProtocol);
  if (sender.member_id.empty()) return JoinWithoutId(call);
  if (newcomers_.erase(sender.member_id) > 0) return AddAndRebalance(sender.member_id, call);
  if (const ErrorCode error = Identify(sender); error != ErrorCode::kNone)
    return call->Refuse(error);
  Rejoin(members_.at(sender.member_id), call);
}

void ClassicGroup::JoinWithoutId(const CallRef<JoinGroupRequest>& call) {
  const JoinGroupRequest& request = call->request;
  const std::optional<std::string>& instance_id = request.member.instance_id;
  const std::string id = NewMemberId(instance_id.value_or(call->client().id));
  if (instance_id && static_ids_.contains(*instance_id))
    return ReplaceStaticMember(static_ids_.at(*instance_id), id, call);
  if (instance_id || request.version < 4) return AddAndRebalance(id, call);
  // KIP-394: a join that is retried must not leave ghost members behind.
  Timer& patience =
      newcomers_.try_emplace(id, broker().host(), [this, id] { ForgetNewcomer(id); }).first->second;
  patience.ArmIn(Millis(request.session_timeout_ms));
  call->Reply({.error = ErrorCode::kMemberIdRequired, .member_id = id});
}

void ClassicGroup::Rejoin(Member& member, const CallRef<JoinGroupRequest>& call) {
  const bool unchanged = member.protocols == call->request.protocols;
  if (unchanged && (state_ == State::kCompletingRebalance ||
                    (state_ == State::kStable && member.id != leader_))) {
    return call->Reply(JoinResult(member));
  }
  Update(member, call);
  Rebalance(member.id + " rejoined");
}

void ClassicGroup::ReplaceStaticMember(const std::string& old_id, const std::string& new_id,
                                       const CallRef<JoinGroupRequest>& call) {
  const std::string old_leader = leader_;
  Member& old = members_.at(old_id);
  const bool led = old.id == leader_;
  std::string assignment = std::move(old.assignment);
  Remove(old, ErrorCode::kFencedInstanceId);
  Member& member = Add(new_id, call->request.member.instance_id);
  member.assignment = std::move(assignment);
  if (led) leader_ = new_id;
  Update(member, call);
  if (state_ != State::kStable || SelectProtocol() != protocol_)
    return Rebalance(new_id + " replaced a static member");

  // A stable group would ignore a new plan, so a returning leader is told not to make one.
  JoinGroupResponse result = JoinResult(member);
  result.skip_assignment = led && call->request.version >= 9;
  if (!result.skip_assignment) result.members.clear();
  if (!result.skip_assignment) result.leader = old_leader;
  member.session.ArmIn(member.session_timeout);
  Persist();
  journal_.ReplyAfterCommit(TakeJoin(member), std::move(result));
}

void ClassicGroup::AddAndRebalance(const std::string& id, const CallRef<JoinGroupRequest>& call) {
  if (members_.empty()) protocol_type_ = call->request.protocol_type;
  Update(Add(id, call->request.member.instance_id), call);
  if (leader_.empty()) leader_ = id;
  grew_during_delay_ = true;
  Rebalance(id + " joined");
}

ClassicGroup::Member& ClassicGroup::Add(const std::string& id,
                                        const std::optional<std::string>& instance_id) {
  Member& member = members_.try_emplace(id, *this, id).first->second;
  member.instance_id = instance_id;
  if (instance_id) static_ids_[*instance_id] = id;
  return member;
}

void ClassicGroup::Update(Member& member, const CallRef<JoinGroupRequest>& call) {
  member.client = call->client();
  member.session_timeout = Millis(call->request.session_timeout_ms);
  member.rebalance_timeout = Millis(call->request.rebalance_timeout_ms);
  SetProtocols(member, call->request.protocols);
  if (const auto superseded = TakeJoin(member)) superseded->Refuse(ErrorCode::kRebalanceInProgress);
  member.joining = call;
  ++joining_;
}

void ClassicGroup::SetProtocols(Member& member, std::vector<JoinGroupRequest::Protocol> protocols) {
  for (const auto& protocol : member.protocols) --supporters_[protocol.name];
  member.protocols.clear();
  std::set<std::string> named;
  for (auto& protocol : protocols) {
    if (!named.insert(protocol.name).second) continue;
    ++supporters_[protocol.name];
    member.protocols.push_back(std::move(protocol));
  }
}

CallRef<JoinGroupRequest> ClassicGroup::TakeJoin(Member& member) {
  if (member.joining) --joining_;
  return std::move(member.joining);
}

void ClassicGroup::Remove(Member& member, ErrorCode told) {
  if (const auto call = TakeJoin(member)) call->Refuse(told);
  if (member.syncing) member.syncing->Refuse(told);
  SetProtocols(member, {});
  if (member.instance_id) static_ids_.erase(*member.instance_id);
  if (member.id == leader_) leader_.clear();
  members_.erase(members_.find(member.id));
}

// A member that waits for the coordinator is not expected to heartbeat.
void ClassicGroup::OnSessionTimeout(Member& member) {
  if (member.joining || member.syncing) return;
  std::string reason = member.id + "'s session timed out";
  Remove(member, ErrorCode::kUnknownMemberId);
  Rebalance(std::move(reason));
}

void ClassicGroup::ForgetNewcomer(
    std::string id) {  // NOLINT(performance-unnecessary-value-param): the timer owns the original.
  newcomers_.erase(id);
  CompleteJoinIfReady();
}

ErrorCode ClassicGroup::Heartbeat(const GroupMetadata& sender) {
  if (const ErrorCode error = IdentifyInGeneration(sender); error != ErrorCode::kNone) return error;
  Member& member = members_.at(sender.member_id);
  member.session.ArmIn(member.session_timeout);
  return state_ == State::kPreparingRebalance ? ErrorCode::kRebalanceInProgress : ErrorCode::kNone;
}

ErrorCode ClassicGroup::Leave(const GroupMetadata& sender) {
  if (newcomers_.contains(sender.member_id)) {
    ForgetNewcomer(sender.member_id);
    if (state_ == State::kStable || state_ == State::kCompletingRebalance)
      Rebalance(sender.member_id + " left");
    return ErrorCode::kNone;
  }
  // An operator names a static member by its instance id alone.
  GroupMetadata leaver = sender;
  if (leaver.member_id.empty() && leaver.instance_id && static_ids_.contains(*leaver.instance_id)) {
    leaver.member_id = static_ids_.at(*leaver.instance_id);
  }
  if (const ErrorCode error = Identify(leaver); error != ErrorCode::kNone) return error;
  Remove(members_.at(leaver.member_id), ErrorCode::kUnknownMemberId);
  Rebalance(leaver.member_id + " left");
  return ErrorCode::kNone;
}

ErrorCode ClassicGroup::AdmitCommit(const Committer& committer,
                                    const std::vector<PartitionOffset>& /*offsets*/) {
  if (committer.member.generation < 0 && state_ == State::kEmpty) return ErrorCode::kNone;
  if (committer.anonymous())
    return committer.transactional ? ErrorCode::kNone : ErrorCode::kUnknownMemberId;
  if (const ErrorCode error = IdentifyInGeneration(committer.member); error != ErrorCode::kNone)
    return error;
  if (committer.transactional) return ErrorCode::kNone;
  if (state_ == State::kCompletingRebalance) return ErrorCode::kRebalanceInProgress;
  Heartbeat(committer.member);
  return ErrorCode::kNone;
}

void ClassicGroup::Rebalance(std::string reason) {
  if (state_ != State::kPreparingRebalance) {
    if (state_ == State::kCompletingRebalance) AnswerSyncs(ErrorCode::kRebalanceInProgress);
    const Time delay = broker().config().initial_rebalance_delay;
    if (state_ == State::kEmpty) initial_delay_left_ = std::max(RebalanceTimeout() - delay, 0us);
    grew_during_delay_ = false;
    join_timer_.ArmIn(initial_delay_left_ ? delay : RebalanceTimeout());
    sync_timer_.Cancel();
    Enter(State::kPreparingRebalance, std::move(reason));
  }
  CompleteJoinIfReady();
}

void ClassicGroup::OnJoinTimer() {
  if (!initial_delay_left_ || *initial_delay_left_ == 0us ||
      !std::exchange(grew_during_delay_, false))
    return CompleteJoin();
  const Time delay = std::min(broker().config().initial_rebalance_delay, *initial_delay_left_);
  *initial_delay_left_ -= delay;
  join_timer_.ArmIn(delay);
}

void ClassicGroup::CompleteJoinIfReady() {
  if (state_ == State::kPreparingRebalance && !initial_delay_left_ && joining_ == members_.size() &&
      newcomers_.empty())
    CompleteJoin();
}

void ClassicGroup::CompleteJoin() {
  initial_delay_left_.reset();
  join_timer_.Cancel();
  // Static members stay until their sessions end.
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = (next++)->second;
    if (!member.joining && !member.instance_id) Remove(member, ErrorCode::kUnknownMemberId);
  }
  if (joining_ == 0 && !members_.empty()) return join_timer_.ArmIn(RebalanceTimeout());

  ++generation_;
  protocol_ = SelectProtocol();
  NoteSubscriptions();
  if (members_.empty()) {
    Enter(State::kEmpty);
    return Persist();
  }
  if (leader_.empty() || !members_.at(leader_).joining) {
    leader_ = std::ranges::find_if(members_, [](const auto& entry) {
                return entry.second.joining != nullptr;
              })->first;
  }
  Enter(State::kCompletingRebalance);
  for (auto& [id, member] : members_) {
    member.synced = false;
    member.session.ArmIn(member.session_timeout);
    if (const auto call = TakeJoin(member)) call->Reply(JoinResult(member));
  }
  sync_timer_.ArmIn(RebalanceTimeout());
}

// Each member votes for the first of its protocols that all support.
std::string ClassicGroup::SelectProtocol() const {
  std::map<std::string, int> votes;
  for (const auto& [id, member] : members_) {
    const auto choice = std::ranges::find_if(member.protocols, [&](const auto& protocol) {
      return supporters_.at(protocol.name) == members_.size();
    });
    if (choice != member.protocols.end()) ++votes[choice->name];
  }
  return votes.empty() ? "" : std::ranges::max_element(votes, {}, [](const auto& vote) {
                                return vote.second;
                              })->first;
}

JoinGroupResponse ClassicGroup::JoinResult(const Member& member) const {
  JoinGroupResponse result{.generation = generation_,
                           .protocol_type = protocol_type_,
                           .protocol_name = protocol_,
                           .leader = leader_,
                           .member_id = member.id};
  if (member.id != leader_) return result;
  for (const auto& [id, other] : members_)
    result.members.push_back({id, other.instance_id, other.MetadataFor(protocol_)});
  return result;
}

void ClassicGroup::Sync(const CallRef<SyncGroupRequest>& call) {
  const GroupMetadata& sender = call->request.member;
  if (const ErrorCode error = IdentifyInGeneration(sender); error != ErrorCode::kNone)
    return call->Refuse(error);
  if (call->request.protocol_type.value_or(protocol_type_) != protocol_type_ ||
      call->request.protocol_name.value_or(protocol_) != protocol_)
    return call->Refuse(ErrorCode::kInconsistentGroupProtocol);
  if (state_ == State::kPreparingRebalance) return call->Refuse(ErrorCode::kRebalanceInProgress);
  Member& member = members_.at(sender.member_id);
  member.synced = true;
  if (state_ == State::kStable)
    return call->Reply({ErrorCode::kNone, protocol_type_, protocol_, member.assignment});
  if (const auto superseded = std::exchange(member.syncing, call))
    superseded->Refuse(ErrorCode::kRebalanceInProgress);
  if (member.id == leader_) StoreAssignments(call->request);
}

void ClassicGroup::StoreAssignments(const SyncGroupRequest& request) {
  for (auto& [id, member] : members_) member.assignment.clear();
  for (const auto& [id, assignment] : request.assignments) {
    if (const auto member = members_.find(id); member != members_.end())
      member->second.assignment = assignment;
  }
  Persist();
  auto stored = [this, alive = std::weak_ptr(alive_), generation = generation_](ErrorCode error) {
    if (alive.expired() || state_ != State::kCompletingRebalance || generation != generation_)
      return;
    AnswerSyncs(error);
    error == ErrorCode::kNone ? Enter(State::kStable)
                              : Rebalance("the assignment could not be stored");
  };
  journal_.AfterCommit(std::move(stored), broker().config().offsets_commit_timeout);
}

void ClassicGroup::AnswerSyncs(ErrorCode error) {
  for (auto& [id, member] : members_) {
    if (error != ErrorCode::kNone) member.assignment.clear();
    if (!member.syncing) continue;
    member.session.ArmIn(member.session_timeout);
    std::exchange(member.syncing, nullptr)
        ->Reply({error, protocol_type_, protocol_, member.assignment});
  }
}

void ClassicGroup::OnSyncTimer() {
  const size_t before = members_.size();
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = (next++)->second;
    if (!member.synced) Remove(member, ErrorCode::kUnknownMemberId);
  }
  if (members_.size() < before) Rebalance("members did not sync");
}

Time ClassicGroup::RebalanceTimeout() const {
  Time longest{0};
  for (const auto& [id, member] : members_) longest = std::max(longest, member.rebalance_timeout);
  return longest;
}

void ClassicGroup::Enter(State state, std::string reason) {
  state_ = state;
  state_since_ = broker().now();
  RecordChange(generation_, members_.size(), std::move(reason));
}

void ClassicGroup::Resign(ErrorCode told) {
  for (auto& [id, member] : members_) {
    if (const auto call = TakeJoin(member)) call->Refuse(told);
  }
  AnswerSyncs(told);
  alive_ = nullptr;
}

}  // namespace ksim::sim
