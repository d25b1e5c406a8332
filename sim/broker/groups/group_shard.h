// The coordinator of the groups that hash to one partition of __consumer_offsets.

#ifndef SIM_BROKER_GROUPS_GROUP_SHARD_H_
#define SIM_BROKER_GROUPS_GROUP_SHARD_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/broker/groups/membership.h"
#include "sim/broker/journal.h"
#include "sim/protocol/transaction_messages.h"

namespace ksim::sim {

class GroupShard {
 public:
  struct StoredOffset {
    OffsetAndMetadata position;
    Time committed_at;
    Offset record_offset;  // Of a transaction's and a plain commit, the later record wins.
  };

  using GroupOffsets = std::map<TopicPartition, StoredOffset>;

  struct Group {
    std::unique_ptr<Membership> membership;
    GroupOffsets offsets;
  };

  // Loads what the partition holds.
  GroupShard(Broker& broker, Replica& replica);

  const std::map<std::string, Group, std::less<>>& groups() const { return groups_; }
  void Resign();
  void OnTopicsChanged();

  void Handle(const CallRef<JoinGroupRequest>& call);
  void Handle(const CallRef<SyncGroupRequest>& call);
  void Handle(const CallRef<HeartbeatRequest>& call);
  void Handle(const CallRef<LeaveGroupRequest>& call);
  void Handle(const CallRef<ConsumerGroupHeartbeatRequest>& call);
  void Handle(const CallRef<DescribeGroupsRequest>& call);
  void Handle(const CallRef<ConsumerGroupDescribeRequest>& call);
  void Handle(const CallRef<DeleteGroupsRequest>& call);
  void List(ListGroupsResponse& response) const;

  // group_offsets.cc
  void Handle(const CallRef<OffsetCommitRequest>& call);
  void Handle(const CallRef<OffsetFetchRequest>& call);
  void Handle(const CallRef<OffsetDeleteRequest>& call);
  // The transaction must have been verified.
  void Handle(const CallRef<TxnOffsetCommitRequest>& call);
  // Call once its marker has been appended.
  void EndTransaction(int64_t producer_id, bool commit);
  void OnTopicDeleted(std::string_view topic);

 private:
  Group* Find(std::string_view group_id);
  template <typename Kind>
  Kind* FindAs(std::string_view group_id);
  // Makes the group one of this kind, keeping its offsets.
  template <typename Kind>
  Kind& Convert(std::string_view group_id);
  // As Convert, for a group with members (KIP-848's online migration).
  template <typename Kind>
  void Migrate(std::string_view group_id, const ClassicMembers& classic);
  void OnMembersChanged(std::string_view group_id);
  Group& FindOrCreate(std::string_view group_id);
  void Load(const RecordBatch& batch, const Record& record);
  void Erase(const std::string& group_id);
  ErrorCode AdmitFetch(const GroupMetadata& sender);

  template <typename RequestType>
  void Commit(const CallRef<RequestType>& call, ProducerEpoch transaction);
  void ApplyOffset(std::string_view group_id, const TopicPartition& partition,
                   std::optional<StoredOffset> stored, int64_t producer_id = -1);
  void LoadOffset(std::string_view group_id, ByteReader& key, const Record& record,
                  int64_t producer_id);
  void DeleteOffset(std::string_view group_id, TopicPartition partition);
  void RecordCommit(std::string_view group_id, const TopicPartition& partition, Offset offset,
                    bool transactional);
  bool HasPendingOffset(std::string_view group_id, const TopicPartition* partition = nullptr) const;
  void ScheduleExpiry(Time earliest);
  void Expire();

  Broker& broker_;
  Journal journal_;
  bool loading_ = true;
  std::map<std::string, Group, std::less<>> groups_;
  // Offsets in open transactions, by producer id and group.
  std::map<int64_t, std::map<std::string, GroupOffsets, std::less<>>> pending_;
  Timer expiry_timer_;
  std::map<std::string_view, Timer> downgrades_;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_GROUPS_GROUP_SHARD_H_
