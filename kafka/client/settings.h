// A client's Config, checked and typed. Both back ends read their settings from here.

#ifndef KAFKA_CLIENT_SETTINGS_H_
#define KAFKA_CLIENT_SETTINGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/config.h"

namespace ksim::client {

struct ClientSettings {
  // What to hand to librdkafka, in its spelling. It may hold secrets.
  Config native;
  // The keys that were set and have no field here, so that only librdkafka acts on them.
  std::vector<std::string> live_only_keys;

  std::string client_id;  // Empty if unset.
  absl::Duration socket_timeout;
  absl::Duration connection_setup_timeout;
  absl::Duration reconnect_backoff;
  absl::Duration reconnect_backoff_max;
  absl::Duration retry_backoff;
  absl::Duration retry_backoff_max;
  absl::Duration metadata_refresh_interval;
  absl::Duration metadata_propagation_max;
  absl::Duration api_timeout;
  bool allow_auto_create_topics = false;
};

// When a polled record's offset becomes ready for the automatic commit.
enum class OffsetStore : uint8_t { kNextPoll, kHandOver, kByApplication };
enum class OffsetReset : uint8_t { kEarliest, kLatest, kError };

// `native` always has enable.auto.offset.store=false: the front stores offsets.
struct ConsumerSettings : ClientSettings {
  std::string group_id;  // Empty if unset.
  std::optional<std::string> instance_id;
  bool consumer_protocol = false;  // KIP-848.
  std::optional<std::string> remote_assignor;
  std::vector<std::string> assignors;
  bool cooperative = false;
  absl::Duration session_timeout;
  absl::Duration heartbeat_interval;
  absl::Duration max_poll_interval;
  int32_t max_poll_records = 0;

  bool auto_commit = false;
  absl::Duration auto_commit_interval;
  OffsetStore offset_store = OffsetStore::kNextPoll;
  bool close_commits_last_poll = false;
  OffsetReset offset_reset = OffsetReset::kEarliest;
  bool read_committed = false;

  absl::Duration fetch_max_wait;
  absl::Duration fetch_error_backoff;
  int32_t fetch_min_bytes = 0;
  int32_t fetch_max_bytes = 0;
  int32_t partition_fetch_max_bytes = 0;
  int64_t prefetch_records = 0;
  int64_t prefetch_bytes = 0;
};

struct ProducerSettings : ClientSettings {
  int16_t acks = -1;
  bool idempotent = false;
  std::optional<std::string> transactional_id;
  absl::Duration transaction_timeout;
  bool renew_epoch_after_resend = false;

  std::string partitioner;
  absl::Duration sticky_linger;
  std::string compression;
  absl::Duration linger;
  int32_t batch_bytes = 0;
  int32_t batch_records = 0;
  int32_t max_request_bytes = 0;
  int64_t buffer_records = 0;
  int64_t buffer_bytes = 0;
  absl::Duration max_block;

  int32_t max_in_flight = 0;
  int32_t retries = 0;
  absl::Duration request_timeout;
  absl::Duration delivery_timeout;
};

// Each lays `config` over `base`, the Env's settings. Keys for another kind of client are checked
// and then left out, so that one file can serve all of a service's clients.
absl::StatusOr<ConsumerSettings> CheckConsumerConfig(const Config& base, const Config& config);
absl::StatusOr<ProducerSettings> CheckProducerConfig(const Config& base, const Config& config);
absl::StatusOr<ClientSettings> CheckAdminConfig(const Config& base, const Config& config);

}  // namespace ksim::client

#endif  // KAFKA_CLIENT_SETTINGS_H_
