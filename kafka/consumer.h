// Reads records, alone or in a group. kafka/env.h has an example.
//
// One thread at a time uses a consumer. Heartbeats, fetches and automatic commits go on in the
// background. By default those commits cover only the records of earlier polls, so a crash repeats
// records and never skips one. Failures carry an ErrorCode (kafka/error.h).

#ifndef KAFKA_CONSUMER_H_
#define KAFKA_CONSUMER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/record.h"

namespace ksim {

// Targets for Consumer::Seek, besides offsets.
inline constexpr Offset kBeginning = -2;
inline constexpr Offset kEnd = -1;

// Called inside Poll and Close, with sorted lists. Under an eager assignor every partition is
// revoked and assigned anew in each rebalance; under a cooperative one, only those that move.
// Callbacks may commit, seek and pause, but not poll, subscribe or close.
struct RebalanceListener {
  using Callback = std::function<void(const std::vector<TopicPartition>&)>;

  // After each rebalance, also when it added nothing.
  Callback on_assigned{};
  // While the partitions are still this member's: the last chance to commit them.
  Callback on_revoked{};
  // The partitions already belong to others, and commits would fail.
  Callback on_lost{};
  // Partitions of unsubscribed topics that come and go with a granted one, and appear in the lists
  // above. This is how a stream task gets co-partitioned inputs under any assignor.
  std::function<std::vector<TopicPartition>(const TopicPartition&)> siblings{};
};

// What a transaction needs to commit offsets for a group, and have zombies fenced.
struct GroupMetadata {
  std::string group_id;
  int32_t generation = -1;
  std::string member_id;
  std::optional<std::string> instance_id;
};

class Consumer {
 public:
  using CommitCallback = absl::AnyInvocable<void(const absl::Status&, const Offsets&) &&>;

  // Closes, but calls no listener and no callback: what they refer to may be gone.
  virtual ~Consumer() = default;

  // Joins the group for these topics, in place of any earlier subscription. A name that starts
  // with "^" is a regular expression. Needs `group.id`.
  virtual absl::Status Subscribe(const std::vector<std::string>& topics,
                                 RebalanceListener listener = {}) = 0;
  // Leaves the group. The next Poll revokes the partitions.
  virtual absl::Status Unsubscribe() = 0;
  // Reads exactly these partitions without joining a group. Those already assigned keep their
  // place; others start at the group's committed offset, or by `auto.offset.reset`.
  virtual absl::Status Assign(const std::vector<TopicPartition>& partitions) = 0;
  virtual std::vector<TopicPartition> assignment() const = 0;

  // Blocks until there are records, and returns at most `max.poll.records`. Returns none after the
  // timeout or a rebalance callback. Lost connections are retried without an error. After an
  // error, such as a subscribed topic that does not exist, polling may go on unless it is fatal.
  virtual absl::StatusOr<std::vector<Record>> Poll(absl::Duration timeout) = 0;

  // Commits positions(), blocking for the answer. Sends nothing if none has moved. While there
  // is no coordinator it waits up to `session.timeout.ms`, then fails with kWaitCoord.
  virtual absl::Status Commit() = 0;
  // Always sent. An offset names the next record to read: the last one handled, plus one.
  virtual absl::Status Commit(const Offsets& offsets) = 0;
  // As Commit, without blocking. `done` runs in a later Poll or Close; without it a failure is
  // logged.
  virtual void CommitAsync(CommitCallback done = nullptr) = 0;
  virtual void CommitAsync(const Offsets& offsets, CommitCallback done = nullptr) = 0;
  // Marks offsets for the next automatic commit. Needs `enable.auto.offset.store=false`.
  virtual absl::Status StoreOffsets(const Offsets& offsets) = 0;
  // Blocks. Leaves out partitions without a commit. Under read_committed it waits for
  // transactions that hold offsets.
  virtual absl::StatusOr<Offsets> Committed(const std::vector<TopicPartition>& partitions,
                                            absl::Duration timeout = absl::Minutes(1)) = 0;

  // The next offset to read, past any transaction markers and aborted records that Poll skipped.
  // Unknown until the partition has been read or sought to an offset.
  virtual std::optional<Offset> Position(const TopicPartition& partition) const = 0;
  virtual Offsets positions() const = 0;
  // `offset` may be kBeginning or kEnd. These three fail with kState on an unassigned partition.
  virtual absl::Status Seek(const TopicPartition& partition, Offset offset) = 0;
  // A pause ends when its partition is revoked.
  virtual absl::Status Pause(const std::vector<TopicPartition>& partitions) = 0;
  virtual absl::Status Resume(const std::vector<TopicPartition>& partitions) = 0;

  virtual GroupMetadata group_metadata() const = 0;

  // Revokes the partitions, makes a last automatic commit and leaves the group; blocks. That
  // commit does not cover the last poll: call Commit first for that.
  virtual absl::Status Close() = 0;
};

}  // namespace ksim

#endif  // KAFKA_CONSUMER_H_
