// Broker and topic settings, with Kafka 4.4's names and defaults.

#ifndef SIM_BROKER_CONFIG_H_
#define SIM_BROKER_CONFIG_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "kafka/config.h"
#include "sim/kernel/time.h"
#include "sim/protocol/compression.h"
#include "sim/protocol/topic_messages.h"

namespace ksim::sim {

struct TopicConfig {
  bool deletes;
  bool compacts;
  Time retention;
  int64_t retention_bytes;
  int64_t segment_bytes;
  Time segment_time;
  Time delete_retention;
  double min_cleanable_ratio;
  Time min_compaction_lag;
  Time max_compaction_lag;
  int64_t flush_messages;
  Time flush_interval;

  int64_t max_message_bytes;
  std::optional<Codec> codec;  // The producer's, if unset.
  bool log_append_time;
  Time timestamp_before_max;
  Time timestamp_after_max;

  int64_t min_in_sync_replicas;
  bool unclean_election;
};

struct BrokerConfig {
  bool auto_create_topics;
  int64_t default_partitions;
  int64_t default_replication_factor;
  Time session_timeout;
  Time heartbeat_interval;
  Time replica_lag_max;
  bool auto_leader_rebalance;
  Time leader_rebalance_interval;
  Time retention_check_interval;
  Time cleaner_backoff;
  Time producer_id_expiration;
  Time producer_id_check_interval;

  int64_t offsets_partitions;
  int64_t offsets_replication_factor;
  Time offsets_retention;
  Time offsets_check_interval;
  Time offsets_commit_timeout;
  int64_t offset_metadata_max_bytes;
  Time initial_rebalance_delay;
  Time min_session_timeout;
  Time max_session_timeout;
  int64_t group_max_size;
  Time consumer_session_timeout;
  Time consumer_heartbeat_interval;
  Time consumer_assignment_interval;
  int64_t consumer_group_max_size;

  int64_t transactions_partitions;
  int64_t transactions_replication_factor;
  int64_t transactions_min_in_sync;
  Time transaction_max_timeout;
  Time transaction_abort_interval;
  Time transactional_id_expiration;
  Time transactional_id_check_interval;

  int64_t request_max_bytes;
  int64_t fetch_max_bytes;
  Time connection_max_idle;

  TopicConfig topic;  // What topics inherit.
  Config given;
};

absl::StatusOr<BrokerConfig> CheckBrokerConfig(const Config& config);
absl::StatusOr<TopicConfig> CheckTopicConfig(const BrokerConfig& broker, const Config& config);

// Every setting of a topic that has these of its own, or of a broker.
DescribeConfigsResponse DescribeTopicSettings(const BrokerConfig& broker, const Config& own);
DescribeConfigsResponse DescribeBrokerSettings(const BrokerConfig& broker);

}  // namespace ksim::sim

#endif  // SIM_BROKER_CONFIG_H_
