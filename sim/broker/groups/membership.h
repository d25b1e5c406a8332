// Who is in a group. The classic protocol and KIP-848's differ in this alone; offsets are the
// shard's.

#ifndef SIM_BROKER_GROUPS_MEMBERSHIP_H_
#define SIM_BROKER_GROUPS_MEMBERSHIP_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/broker/journal.h"
#include "sim/protocol/group_messages.h"

namespace ksim::sim {

// The first two bytes of a key in __consumer_offsets. The first two kinds have Kafka's layouts;
// the others are ksim's own, under numbers that Kafka's tools skip.
enum class GroupRecord : int16_t {
  kOffset = 1,
  kClassicGroup = 2,
  kConsumerGroup = 100,
  kConsumerMember = 101
};

inline ByteWriter GroupKey(GroupRecord kind, std::string_view group_id) {
  ByteWriter key;
  key.Int<int16_t>(static_cast<int16_t>(kind)).String(group_id);
  return key;
}

// Who commits or fetches offsets, and how.
struct Committer {
  bool anonymous() const {
    return member.generation < 0 && member.member_id.empty() && !member.instance_id;
  }
  bool knows_kip848() const { return version >= (transactional ? 6 : 9); }

  const GroupMetadata& member;
  int16_t version;
  bool transactional;
};

// The members that speak the classic protocol, as they pass from one kind of group to the other.
struct ClassicMembers {
  struct Member {
    std::string id;
    std::optional<std::string> instance_id;
    Client client;
    Time session_timeout;
    Time rebalance_timeout;
    std::vector<JoinGroupRequest::Protocol> protocols;
    std::vector<TopicPartition> assignment;
  };

  int32_t generation;
  std::vector<Member> members;
};

class Membership {
 public:
  // `on_change` is told when members have come or gone.
  Membership(Journal& journal, std::string_view group_id, Callback on_change)
      : journal_(journal),
        group_id_(journal.broker().history().Intern(group_id)),
        on_change_(std::move(on_change)) {}
  virtual ~Membership() = default;

  virtual bool empty() const = 0;
  virtual std::string_view state() const = 0;
  virtual std::string_view protocol_type() const = 0;
  virtual DescribeGroupResponse Describe() const = 0;
  virtual bool SubscribesTo(std::string_view topic) const = 0;
  // From when an offset's retention counts, or kNever while it is in use.
  virtual Time RetainedFrom(std::string_view topic, Time committed_at) const = 0;

  // The classic protocol, which both kinds of group serve.
  virtual void Join(const CallRef<JoinGroupRequest>& call) = 0;
  virtual void Sync(const CallRef<SyncGroupRequest>& call) = 0;
  virtual ErrorCode Heartbeat(const GroupMetadata& sender) = 0;
  virtual ErrorCode Leave(const GroupMetadata& sender) = 0;
  // Nothing unless every member is a classic consumer.
  virtual std::optional<ClassicMembers> Export() const = 0;
  // Only for a group that has just been made.
  virtual void Import(const ClassicMembers& classic) = 0;

  virtual ErrorCode AdmitCommit(const Committer& committer,
                                const std::vector<PartitionOffset>& offsets) = 0;

  // Applies one of its own records. `key` has been read up to the group's id.
  virtual void Load(GroupRecord kind, ByteReader& key, NullableBytes value) = 0;
  virtual void OnLoaded() = 0;
  virtual void OnTopicsChanged() {}
  // Refuses the requests that wait in it.
  virtual void Resign(ErrorCode /*told*/) {}
  // Stages the tombstones of the group and its members.
  virtual void Erase() = 0;

 protected:
  Broker& broker() const { return journal_.broker(); }
  std::string NewMemberId(std::string_view prefix) const {
    return absl::StrCat(prefix.substr(0, 256), "-",
                        absl::Hex(broker().host().random().Next(), absl::kZeroPad16));
  }
  void RecordChange(int32_t generation, size_t members, std::string reason) {
    broker().history().Record(event::GroupChanged{
        group_id_, state(), generation, static_cast<int32_t>(members), std::move(reason)});
    on_change_();
  }

  Journal& journal_;
  const std::string_view group_id_;

 private:
  Callback on_change_;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_GROUPS_MEMBERSHIP_H_
