// Manages topics and groups.
//
// Every call blocks, and fails with kTimedOut if no broker has answered within
// `default.api.timeout.ms`. A refusal carries Kafka's ErrorCode and names its subject. Brokers
// learn of a change a moment after it is acknowledged. One thread at a time uses an Admin.

#ifndef KAFKA_ADMIN_H_
#define KAFKA_ADMIN_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/config.h"
#include "kafka/record.h"

namespace ksim {

struct TopicOptions {
  int32_t partitions = -1;          // The brokers' `num.partitions` by default.
  int32_t replication_factor = -1;  // Their `default.replication.factor` by default.
  Config config{};
  // Each partition's brokers, preferred leader first, in place of the two counts.
  std::vector<std::vector<BrokerId>> replicas{};
};

struct PartitionDescription {
  BrokerId leader = kNoBroker;
  std::vector<BrokerId> replicas;
  std::vector<BrokerId> in_sync_replicas;
};

struct TopicDescription {
  std::string id;  // Differs once a topic has been deleted and made again.
  std::vector<PartitionDescription> partitions;
};

struct MemberDescription {
  std::string member_id;
  std::optional<std::string> instance_id;
  std::string client_id;
  std::vector<TopicPartition> assignment;  // Sorted.
};

struct GroupDescription {
  std::string state;     // Kafka's word: "Empty", "PreparingRebalance", "Stable", ...
  std::string protocol;  // "classic" or "consumer".
  std::string assignor;
  BrokerId coordinator = kNoBroker;
  std::vector<MemberDescription> members;  // By member id.
};

// Which offset Admin::ListOffsets finds.
struct OffsetQuery {
  static OffsetQuery Earliest() { return {-2, false}; }
  // The high watermark.
  static OffsetQuery Latest() { return {-1, false}; }
  // The last stable offset: the end, for a read_committed consumer.
  static OffsetQuery LastStable() { return {-1, true}; }
  static OffsetQuery MaxTimestamp() { return {-3, false}; }
  // The first record stamped at or after `time`, or -1 if there is none.
  static OffsetQuery At(absl::Time time) { return {absl::ToUnixMillis(time), false}; }

  int64_t timestamp_ms;  // As in the ListOffsets request.
  bool read_committed;
};

struct PartitionLag {
  Offset committed = 0;
  Offset log_end = 0;
  int64_t lag = 0;

  friend bool operator==(const PartitionLag&, const PartitionLag&) = default;
};

class Admin {
 public:
  virtual ~Admin() = default;

  // Sorted, without Kafka's internal topics.
  virtual absl::StatusOr<std::vector<std::string>> ListTopics() = 0;
  // Never creates the topic.
  virtual absl::StatusOr<TopicDescription> DescribeTopic(const std::string& topic) = 0;
  virtual absl::Status CreateTopic(const std::string& topic, const TopicOptions& options = {}) = 0;
  virtual absl::Status GrowTopic(const std::string& topic, int32_t total_partitions) = 0;
  virtual absl::Status DeleteTopic(const std::string& topic) = 0;
  // Every setting, inherited ones included.
  virtual absl::StatusOr<Config> DescribeTopicConfig(const std::string& topic) = 0;
  // Sets the keys of `set`, and returns those of `unset` to their defaults.
  virtual absl::Status AlterTopicConfig(const std::string& topic, const Config& set,
                                        const std::vector<std::string>& unset = {}) = 0;
  // Gives each partition back to its first replica. Succeeds where that one leads already.
  virtual absl::Status ElectPreferredLeaders(const std::vector<TopicPartition>& partitions) = 0;

  virtual absl::StatusOr<std::map<TopicPartition, Offset>> ListOffsets(
      const std::vector<TopicPartition>& partitions, OffsetQuery query) = 0;
  // Deletes what lies before `offset`, which may be kEnd. Returns the new log start.
  virtual absl::StatusOr<Offset> DeleteRecords(const TopicPartition& partition, Offset offset) = 0;

  // Sorted.
  virtual absl::StatusOr<std::vector<std::string>> ListGroups() = 0;
  // kGroupIdNotFound if there is no such group.
  virtual absl::StatusOr<GroupDescription> DescribeGroup(const std::string& group) = 0;
  virtual absl::Status DeleteGroup(const std::string& group) = 0;
  virtual absl::StatusOr<Offsets> ListGroupOffsets(const std::string& group) = 0;
  // Refused, with kUnknownMemberId, while the group has members.
  virtual absl::Status ResetGroupOffsets(const std::string& group, const Offsets& offsets) = 0;
  // Refused, with kGroupSubscribedToTopic, for a topic that a member subscribes to.
  virtual absl::Status DeleteGroupOffsets(const std::string& group,
                                          const std::vector<TopicPartition>& partitions) = 0;

  // For each partition where the group has committed.
  absl::StatusOr<std::map<TopicPartition, PartitionLag>> Lag(const std::string& group);
};

}  // namespace ksim

#endif  // KAFKA_ADMIN_H_
