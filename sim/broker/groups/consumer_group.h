// A group under KIP-848: the coordinator assigns, and each member converges on its target through
// heartbeats. A partition is granted only after its last owner has given it up.

#ifndef SIM_BROKER_GROUPS_CONSUMER_GROUP_H_
#define SIM_BROKER_GROUPS_CONSUMER_GROUP_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/broker/groups/membership.h"
#include "sim/protocol/assignors.h"

namespace ksim::sim {

class ConsumerGroup final : public Membership {
 public:
  using Membership::Membership;

  // What is wrong with the request in itself, if anything.
  static ErrorResponse Validate(const ConsumerGroupHeartbeatRequest& request);

  ConsumerGroupHeartbeatResponse ConsumerHeartbeat(const ConsumerGroupHeartbeatRequest& request,
                                                   const Client& client);
  ErrorCode AdmitFetch(const GroupMetadata& sender) const;

  bool empty() const override { return members_.empty(); }
  std::string_view state() const override;
  std::string_view protocol_type() const override { return "consumer"; }
  bool SubscribesTo(std::string_view topic) const override { return subscribers_.contains(topic); }
  Time RetainedFrom(std::string_view topic, Time committed_at) const override {
    return SubscribesTo(topic) ? kNever : committed_at;
  }
  ErrorCode AdmitCommit(const Committer& committer,
                        const std::vector<PartitionOffset>& offsets) override;
  void OnTopicsChanged() override { topics_changed_ = true; }

  // consumer_group_classic.cc
  void Join(const CallRef<JoinGroupRequest>& call) override;
  void Sync(const CallRef<SyncGroupRequest>& call) override;
  ErrorCode Heartbeat(const GroupMetadata& sender) override;
  ErrorCode Leave(const GroupMetadata& sender) override;
  std::optional<ClassicMembers> Export() const override;
  void Import(const ClassicMembers& classic) override;

  // consumer_group_state.cc
  DescribeGroupResponse Describe() const override;
  void Load(GroupRecord kind, ByteReader& key, NullableBytes value) override;
  void OnLoaded() override;
  void Erase() override;

 private:
  // Each with the epoch in which the member got it (KIP-1251).
  using Holding = std::map<TopicPartition, int32_t>;

  struct Member {
    Member(ConsumerGroup& group, std::string member_id);

    bool classic() const { return !protocols.empty(); }
    std::vector<TopicPartition> partitions() const;

    std::string id;
    std::optional<std::string> instance_id;
    Client client;
    int32_t epoch = 0;
    int32_t previous_epoch = 0;
    Time session_timeout{0};
    Time rebalance_timeout{0};
    std::vector<JoinGroupRequest::Protocol> protocols;  // Of a classic member.
    std::vector<std::string> names;
    std::string regex;
    std::string assignor;
    std::vector<std::string> topics;  // By name or by regex.
    std::vector<TopicPartition> target;
    Holding assigned;
    Holding revoking;
    uint64_t told_topic_ids = 0;  // A hash. Partitions of a re-created topic must be granted anew.
    Timer session;
    Timer revocation;
    Timer rejoin;  // For a classic member's next JoinGroup or SyncGroup.
  };

  using Request = ConsumerGroupHeartbeatRequest;

  Broker::Found<Member> Admit(const Request& request);
  Broker::Found<Member> Identify(const GroupMetadata& sender);
  Broker::Found<Member> IdentifyClassic(const GroupMetadata& sender);
  Broker::Found<Member> AdmitClassic(GroupMetadata sender, bool first_join);
  bool Supports(const JoinGroupRequest& request) const;
  void Advance(Member& member, const Request& request);
  uint64_t HashTopicIds(const Holding& partitions) const;
  ConsumerGroupHeartbeatResponse Depart(const Request& request);
  Member& Rename(Member& old, const std::string& id);
  bool UpdateSubscription(Member& member, const Request& request);
  bool ResolveTopics(Member& member);
  bool RefreshTopics();
  void Bump(std::string reason);
  void Assign();
  bool Reconcile(Member& member, const std::optional<std::vector<TopicPartition>>& owned);
  void Release(Holding& partitions);
  void Remove(Member& member);
  void Fence(Member& member, std::string_view why);
  std::string PreferredAssignor() const;
  void NoteIfStable();

  void Persist();
  void Persist(const Member& member);
  std::string MemberKey(const std::string& member_id) const;

  int32_t epoch_ = 1;
  int32_t assignment_epoch_ = 1;
  int32_t stable_epoch_ = 0;  // The last in which it was recorded as stable.
  Time next_assignment_{0};
  bool topics_changed_ = true;
  std::map<std::string, Member> members_;
  std::map<std::string, std::string> static_ids_;
  std::map<std::string, int, std::less<>> subscribers_;
  PartitionCounts partition_counts_;
  uint64_t topics_hash_ = 0;
  std::set<TopicPartition> taken_;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_GROUPS_CONSUMER_GROUP_H_
