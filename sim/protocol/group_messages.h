// The requests that a group coordinator answers.

#ifndef SIM_PROTOCOL_GROUP_MESSAGES_H_
#define SIM_PROTOCOL_GROUP_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kafka/admin.h"
#include "kafka/consumer.h"
#include "sim/protocol/log_messages.h"

namespace ksim::sim {

struct FindCoordinatorResponse {
  ErrorCode error = ErrorCode::kNone;
  BrokerId broker = kNoBroker;
};

struct FindCoordinatorRequest {
  static constexpr Request kKind = Request::kFindCoordinator;
  using Response = FindCoordinatorResponse;

  std::string key;
  bool transactional = false;  // Whether the key is a transactional id, not a group's.
};

struct JoinGroupResponse {
  struct Member {
    std::string member_id;
    std::optional<std::string> instance_id;
    std::string metadata;
  };

  ErrorCode error = ErrorCode::kNone;
  int32_t generation = -1;
  std::string protocol_type;
  std::string protocol_name;
  std::string leader;
  bool skip_assignment = false;
  std::string member_id;
  std::vector<Member> members;  // For the leader only.
};

struct JoinGroupRequest {
  static constexpr Request kKind = Request::kJoinGroup;
  using Response = JoinGroupResponse;

  struct Protocol {
    std::string name;
    std::string metadata;

    friend bool operator==(const Protocol&, const Protocol&) = default;
  };

  int16_t version = 5;
  GroupMetadata member;  // Its generation is not sent.
  int32_t session_timeout_ms = 45'000;
  int32_t rebalance_timeout_ms = 300'000;
  std::string protocol_type = "consumer";
  std::vector<Protocol> protocols;
};

struct SyncGroupResponse {
  ErrorCode error = ErrorCode::kNone;
  std::string protocol_type;
  std::string protocol_name;
  std::string assignment;
};

struct SyncGroupRequest {
  static constexpr Request kKind = Request::kSyncGroup;
  using Response = SyncGroupResponse;

  struct Assignment {
    std::string member_id;
    std::string assignment;
  };

  GroupMetadata member;
  std::vector<Assignment> assignments;
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol_name;
};

struct HeartbeatRequest {
  static constexpr Request kKind = Request::kHeartbeat;
  using Response = ErrorResponse;

  GroupMetadata member;
};

struct LeaveGroupRequest {
  static constexpr Request kKind = Request::kLeaveGroup;
  using Response = ErrorResponse;

  GroupMetadata member;  // Its generation is not sent.
};

struct ConsumerGroupHeartbeatResponse {
  ErrorCode error = ErrorCode::kNone;
  std::string message;
  std::string member_id;
  int32_t member_epoch = 0;
  int32_t heartbeat_interval_ms = 0;
  std::optional<std::vector<TopicPartition>> assignment;  // Null if unchanged.
};

// KIP-848. The member's generation is its epoch, and a null field is unchanged.
struct ConsumerGroupHeartbeatRequest {
  static constexpr Request kKind = Request::kConsumerGroupHeartbeat;
  static constexpr int32_t kJoin = 0;
  static constexpr int32_t kLeave = -1;
  static constexpr int32_t kLeaveForNow = -2;  // A static member that means to return.
  using Response = ConsumerGroupHeartbeatResponse;

  GroupMetadata member;
  int32_t rebalance_timeout_ms = -1;
  std::optional<std::vector<std::string>> subscribed_topics;
  std::optional<std::string> subscribed_regex;
  std::optional<std::string> assignor;
  std::optional<std::vector<TopicPartition>> owned;
};

struct PartitionOffset {
  TopicPartition partition;
  OffsetAndMetadata position{-1};
  ErrorCode error = ErrorCode::kNone;  // In responses.
};

struct OffsetCommitRequest {
  static constexpr Request kKind = Request::kOffsetCommit;
  using Response = PartitionResults;

  int16_t version = 9;
  GroupMetadata member;
  std::vector<PartitionOffset> partitions;
};

struct OffsetFetchResponse {
  ErrorCode error = ErrorCode::kNone;
  std::vector<PartitionOffset> partitions;
};

struct OffsetFetchRequest {
  static constexpr Request kKind = Request::kOffsetFetch;
  using Response = OffsetFetchResponse;

  GroupMetadata member;  // Only KIP-848's members name themselves.
  bool all_partitions = false;
  std::vector<TopicPartition> partitions;
  bool require_stable = false;
};

struct OffsetDeleteRequest {
  static constexpr Request kKind = Request::kOffsetDelete;
  using Response = PartitionResults;

  std::string group_id;
  std::vector<TopicPartition> partitions;
};

// One description serves both kinds of group.
struct DescribeGroupResponse {
  struct Member : MemberDescription {
    std::string client_host;
    std::string metadata;          // Classic.
    std::string assignment_bytes;  // Classic.
    int32_t epoch = -1;            // KIP-848, as are the rest.
    std::vector<std::string> subscribed_topics;
    std::vector<TopicPartition> target;
    std::string subscribed_regex;
    bool classic = false;
  };

  ErrorCode error = ErrorCode::kNone;
  std::string state;
  std::string protocol_type;
  std::string assignor;
  int32_t group_epoch = -1;
  int32_t assignment_epoch = -1;
  std::vector<Member> members;
};

struct DescribeGroupsRequest {
  static constexpr Request kKind = Request::kDescribeGroups;
  using Response = DescribeGroupResponse;

  std::string group_id;
};

struct ConsumerGroupDescribeRequest {
  static constexpr Request kKind = Request::kConsumerGroupDescribe;
  using Response = DescribeGroupResponse;

  std::string group_id;
};

struct ListGroupsResponse {
  struct Group {
    std::string group_id;
    std::string protocol_type;
    std::string state;
    std::string type;  // "classic" or "consumer".
  };

  ErrorCode error = ErrorCode::kNone;
  std::vector<Group> groups;
};

struct ListGroupsRequest {
  static constexpr Request kKind = Request::kListGroups;
  using Response = ListGroupsResponse;
};

struct DeleteGroupsRequest {
  static constexpr Request kKind = Request::kDeleteGroups;
  using Response = ErrorResponse;

  std::string group_id;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_GROUP_MESSAGES_H_
