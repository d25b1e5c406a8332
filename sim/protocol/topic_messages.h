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

struct CreateTopicsRequest {
  static constexpr Request kKind = Request::kCreateTopics;
  using Response = ErrorResponse;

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
};

struct DescribeConfigsResponse {
  ErrorCode error = ErrorCode::kNone;
  Config own;
  Config inherited;
};

struct DescribeConfigsRequest {
  static constexpr Request kKind = Request::kDescribeConfigs;
  using Response = DescribeConfigsResponse;

  std::string topic;
};

struct IncrementalAlterConfigsRequest {
  static constexpr Request kKind = Request::kIncrementalAlterConfigs;
  using Response = ErrorResponse;

  std::string topic;
  Config set;
  std::vector<std::string> unset;
  bool validate_only = false;
};

struct ElectLeadersRequest {
  static constexpr Request kKind = Request::kElectLeaders;
  using Response = PartitionResults;

  bool unclean = false;  // Otherwise preferred.
  std::vector<TopicPartition> partitions;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_TOPIC_MESSAGES_H_
