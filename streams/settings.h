// A stream application's Config, checked and typed. docs/streams.md lists the keys.

#ifndef STREAMS_SETTINGS_H_
#define STREAMS_SETTINGS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/config.h"

namespace ksim::streams::internal {

struct Settings {
  std::string application_id;
  bool exactly_once = true;
  int32_t threads = 0;
  absl::Duration commit_interval;
  absl::Duration poll;
  absl::Duration max_task_idle;  // Negative if tasks never wait.
  absl::Duration task_timeout;
  int64_t buffered_records = 0;

  std::string state_directory;  // The application's own, under `state.dir`.
  absl::Duration state_cleanup_delay;
  int64_t cache_bytes = 0;
  int64_t uncommitted_bytes = 0;

  int32_t replication_factor = 0;
  absl::Duration purge_interval;
  absl::Duration extra_changelog_retention;
  Config topic;  // For every internal topic.

  bool resume_after_deserialization = false;
  bool resume_after_processing = false;
  bool resume_after_production = false;
  std::string dead_letter_topic;  // Empty if there is none.

  std::string offset_reset;
  Config common;  // What the user set for every client.
  Config consumer;
  Config restore_consumer;
  Config producer;
  Config admin;
};

absl::StatusOr<Settings> CheckSettings(const Config& config);

// Refuses what Kafka would refuse in a topic's name.
absl::Status CheckName(std::string_view what, std::string_view name);

}  // namespace ksim::streams::internal

#endif  // STREAMS_SETTINGS_H_
