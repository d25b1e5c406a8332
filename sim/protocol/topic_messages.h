// The requests that describe and manage topics.

#ifndef SIM_PROTOCOL_TOPIC_MESSAGES_H_
#define SIM_PROTOCOL_TOPIC_MESSAGES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kafka/admin.h"
#include "kafka/config.h"
#include "sim/protocol/log_messages.h"

namespace ksim::sim {

inline constexpr std::string_view kOffsetsTopic = "__consumer_offsets";
inline constexpr std::string_view kTransactionsTopic = "__transaction_state";

inline bool IsInternalTopic(std::string_view topic) {
  return topic == kOffsetsTopic || topic == kTransactionsTopic;
}

using TopicId = int32_t;

struct TopicMetadata {
  struct Partition : PartitionDescription {
    int32_t leader_epoch = 0;
  };

  std::string name;
  ErrorCode error = ErrorCode::kNone;
  TopicId id = -1;
  std::vector<Partition> partitions;
};

struct MetadataResponse {
  ErrorCode error = ErrorCode::kNone;
  std::vector<BrokerId> brokers;
  // Shared, since a large group's members would each hold the same thousands of partitions.
  std::vector<std::shared_ptr<const TopicMetadata>> topics;
};

struct MetadataRequest {
  static constexpr Request kKind = Request::kMetadata;
  using Response = MetadataResponse;

  std::optional<std::vector<std::string>> topics;  // Null for all.
  bool allow_auto_topic_creation = false;
};

struct DescribeConfigsResponse {
  ErrorCode error = ErrorCode::kNone;
  Config own;
  Config from_broker;  // What the brokers were started with.
  Config defaults;
};

struct CreateTopicsResponse {
  ErrorCode error = ErrorCode::kNone;
  std::string message;
  TopicId id = -1;
  int32_t partition_count = -1;
  int16_t replication_factor = -1;
};

struct CreateTopicsRequest {
  static constexpr Request kKind = Request::kCreateTopics;
  using Response = CreateTopicsResponse;

  std::string topic;
  TopicOptions options;
  bool validate_only = false;
};

struct DeleteTopicsRequest {
  static constexpr Request kKind = Request::kDeleteTopics;
  using Response = ErrorResponse;

  std::string topic;
};

struct CreatePartitionsRequest {
  static constexpr Request kKind = Request::kCreatePartitions;
  using Response = ErrorResponse;

  std::string topic;
  int32_t count = 0;
  bool validate_only = false;
  std::optional<std::vector<std::vector<BrokerId>>> replicas;  // Of each new partition.
};

struct DescribeConfigsRequest {
  static constexpr Request kKind = Request::kDescribeConfigs;
  using Response = DescribeConfigsResponse;

  std::string topic;
  bool of_broker = false;  // In place of a topic.
};

struct IncrementalAlterConfigsRequest {
  static constexpr Request kKind = Request::kIncrementalAlterConfigs;
  using Response = ErrorResponse;

  std::string topic;
  Config set;
  std::vector<std::string> unset;
  bool validate_only = false;
  Config append;  // To a setting that is a list.
  Config subtract;
  bool unset_the_rest = false;  // As the older AlterConfigs does.
};

struct ElectLeadersRequest {
  static constexpr Request kKind = Request::kElectLeaders;
  using Response = PartitionResults;

  bool unclean = false;  // Otherwise preferred.
  std::vector<TopicPartition> partitions;
  bool all_partitions = false;
};

struct Reassignment {
  TopicPartition partition;
  ErrorCode error = ErrorCode::kNone;
  std::string message;
  std::vector<BrokerId> replicas;
  std::vector<BrokerId> adding;
  std::vector<BrokerId> removing;
};

struct ReassignmentsResponse {
  ErrorCode error = ErrorCode::kNone;
  std::vector<Reassignment> partitions;
};

struct AlterPartitionReassignmentsRequest {
  static constexpr Request kKind = Request::kAlterPartitionReassignments;
  using Response = ReassignmentsResponse;

  struct Partition {
    TopicPartition partition;
    std::optional<std::vector<BrokerId>> replicas;  // Null to cancel.
  };

  std::vector<Partition> partitions;
};

struct ListPartitionReassignmentsRequest {
  static constexpr Request kKind = Request::kListPartitionReassignments;
  using Response = ReassignmentsResponse;

  std::vector<TopicPartition> partitions;
  bool all_partitions = false;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_TOPIC_MESSAGES_H_
