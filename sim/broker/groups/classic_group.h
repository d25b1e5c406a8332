// A group under the classic protocol: members join, their leader assigns, and all sync.

#ifndef SIM_BROKER_GROUPS_CLASSIC_GROUP_H_
#define SIM_BROKER_GROUPS_CLASSIC_GROUP_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/broker/groups/membership.h"

namespace ksim::sim {

class ClassicGroup final : public Membership {
 public:
  ClassicGroup(Journal& journal, std::string_view group_id, Callback on_change);

  void Join(const CallRef<JoinGroupRequest>& call) override;
  void Sync(const CallRef<SyncGroupRequest>& call) override;
  ErrorCode Heartbeat(const GroupMetadata& sender) override;
  ErrorCode Leave(const GroupMetadata& sender) override;

  bool empty() const override { return state_ == State::kEmpty; }
  std::string_view state() const override;
  std::string_view protocol_type() const override { return protocol_type_; }
  ErrorCode AdmitCommit(const Committer& committer,
                        const std::vector<PartitionOffset>& offsets) override;
  void Resign(ErrorCode told) override;

  // classic_group_state.cc
  DescribeGroupResponse Describe() const override;
  bool SubscribesTo(std::string_view topic) const override;
  Time RetainedFrom(std::string_view topic, Time committed_at) const override;
  void Load(GroupRecord kind, ByteReader& key, NullableBytes value) override;
  void OnLoaded() override;
  void Erase() override;
  std::optional<ClassicMembers> Export() const override;
  void Import(const ClassicMembers& classic) override;

 private:
  enum class State : uint8_t { kEmpty, kPreparingRebalance, kCompletingRebalance, kStable };

  struct Member {
    Member(ClassicGroup& group, std::string member_id);

    const std::string& MetadataFor(const std::string& protocol) const;

    std::string id;
    std::optional<std::string> instance_id;
    Client client;
    Time session_timeout{0};
    Time rebalance_timeout{0};
    std::vector<JoinGroupRequest::Protocol> protocols;
    std::string assignment;
    CallRef<JoinGroupRequest> joining;
    CallRef<SyncGroupRequest> syncing;
    bool synced = true;
    Timer session;
  };

  bool Supports(const JoinGroupRequest& request) const;
  ErrorCode Identify(const GroupMetadata& sender) const;
  ErrorCode IdentifyInGeneration(const GroupMetadata& sender) const;
  void JoinWithoutId(const CallRef<JoinGroupRequest>& call);
  void Rejoin(Member& member, const CallRef<JoinGroupRequest>& call);
  void ReplaceStaticMember(const std::string& old_id, const std::string& new_id,
                           const CallRef<JoinGroupRequest>& call);
  void AddAndRebalance(const std::string& id, const CallRef<JoinGroupRequest>& call);
  Member& Add(const std::string& id, const std::optional<std::string>& instance_id);
  void Update(Member& member, const CallRef<JoinGroupRequest>& call);
  void SetProtocols(Member& member, std::vector<JoinGroupRequest::Protocol> protocols);
  void Remove(Member& member, ErrorCode told);
  CallRef<JoinGroupRequest> TakeJoin(Member& member);
  void OnSessionTimeout(Member& member);
  void ForgetNewcomer(std::string id);

  void Rebalance(std::string reason);
  void OnJoinTimer();
  void CompleteJoinIfReady();
  void CompleteJoin();
  std::string SelectProtocol() const;
  JoinGroupResponse JoinResult(const Member& member) const;
  void StoreAssignments(const SyncGroupRequest& request);
  void AnswerSyncs(ErrorCode error);
  void OnSyncTimer();
  Time RebalanceTimeout() const;
  void Enter(State state, std::string reason = "");

  void Persist();
  void NoteSubscriptions();

  State state_ = State::kEmpty;
  std::optional<Time> state_since_;
  int32_t generation_ = 0;
  std::string protocol_type_;
  std::string protocol_;
  std::string leader_;
  std::map<std::string, Member> members_;
  std::map<std::string, std::string> static_ids_;
  std::map<std::string, Timer> newcomers_;  // Given an id, and yet to join with it.
  std::map<std::string, size_t> supporters_;
  size_t joining_ = 0;
  std::optional<std::set<std::string, std::less<>>> topics_;  // Null if they cannot be told.

  // An empty group waits for more members, for as long as they keep coming.
  std::optional<Time> initial_delay_left_;
  bool grew_during_delay_ = false;
  Timer join_timer_;
  Timer sync_timer_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // For what waits in the journal.
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_GROUPS_CLASSIC_GROUP_H_
