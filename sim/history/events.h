// What a run records. Names are views into the History, and live as long as it does.

#ifndef SIM_HISTORY_EVENTS_H_
#define SIM_HISTORY_EVENTS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "kafka/env.h"

namespace ksim {
namespace sim {
struct RecordBatch;
}  // namespace sim

namespace event {

struct Partition {
  std::string_view topic;
  int32_t index = 0;

  friend auto operator<=>(const Partition&, const Partition&) = default;
};

// Consecutive offsets.
struct Range {
  Offset first = 0;
  int64_t count = 0;

  Offset last() const { return first + count - 1; }
};

// A process, broker or dependency.
struct NodeChanged {
  enum Change : uint8_t {
    kStarted,
    kStopRequested,
    kExited,
    kKilled,
    kLostPower,
    kStalled,
    kResumed,
    kFenced,
    kUnfenced
  };

  std::string_view node;
  Change change;
  std::string error;  // With which a process exited.
};

struct TopicChanged {
  enum Change : uint8_t { kCreated, kGrown, kConfigured, kDeleted };

  std::string_view topic;
  Change change;
  int32_t partitions;
};

// The controller has changed a leader or an in-sync set.
struct PartitionChanged {
  Partition partition;
  BrokerId leader;
  int32_t leader_epoch;
  std::vector<BrokerId> in_sync;
  bool unclean;  // Whether the leader may lack acknowledged records.
};

// A producer is about to send a batch for the first time, or for the first time under an epoch.
struct Sent {
  std::string_view process;
  Partition partition;
  std::shared_ptr<const sim::RecordBatch> batch;
  int16_t acks;
  int64_t transaction;  // Tells apart the transactions of a run, as their clients see them; or 0.
};

// A leader has written a batch or a marker.
struct Appended {
  BrokerId broker;
  Partition partition;
  Range offsets;
  int32_t leader_epoch;
  std::shared_ptr<const sim::RecordBatch> batch;
};

// A producer has learnt the fate of some records. Their offsets are -1 unless it was told them.
struct Acknowledged {
  std::string_view process;
  Partition partition;
  Range offsets;
  ErrorCode error;
  std::shared_ptr<const sim::RecordBatch> batch;  // Null if they were never sent.
};

// A replica has dropped records.
struct Removed {
  enum Cause : uint8_t { kTruncation, kPowerLoss, kRetention, kDeleteRecords, kCompaction };

  BrokerId broker;
  Partition partition;
  Cause cause;
  Range offsets;  // Compaction drops only some of them.
};

// Poll has returned records.
struct Delivered {
  std::string_view process;
  std::string_view group;
  Partition partition;
  Range offsets;
  int32_t leader_epoch;  // Under which they were written.
  bool read_committed;
};

// A consumer has gone to the end of a partition, by `auto.offset.reset` or by Seek.
struct SkippedToEnd {
  std::string_view process;
  std::string_view group;
  Partition partition;
  Offset offset;
};

// A coordinator has stored an offset; one from a transaction, when that commits.
struct Committed {
  std::string_view group;
  Partition partition;
  Offset offset;
  bool transactional;
};

struct GroupChanged {
  std::string_view group;
  std::string_view state;
  int32_t generation;
  int32_t members;
  std::string reason;
};

struct AssignmentChanged {
  enum Change : uint8_t { kAssigned, kRevoked, kLost };

  std::string_view process;
  std::string_view group;
  Change change;
  std::vector<TopicPartition> partitions;
};

struct TransactionChanged {
  std::string_view transactional_id;
  std::string_view state;
  int64_t producer_id;
  int16_t producer_epoch;
};

// A producer has been told that its commit or abort succeeded.
struct TransactionEnded {
  std::string_view process;
  int64_t transaction;  // As in Sent.
  bool committed;
};

struct FaultFired {
  std::string description;
};

struct FaultEnded {
  std::string description;
};

// A search has found a broken promise. It is the last event of its run.
struct Violated {
  std::string promise;
  std::string detail;
  absl::Duration since;  // When it went wrong.
};

// From Env::Emit.
struct Emitted {
  std::string_view process;
  std::string_view name;
  std::string detail;
};

// From Env::Log, and from the simulated clients.
struct Logged {
  std::string_view process;
  Severity severity;
  std::string message;
};

// A call that an outside dependency has carried out.
struct SideEffect {
  std::string_view dependency;
  std::string_view process;
  std::string effect;
  std::optional<std::string> row{};  // The key of the row that was set to `effect`.
};

}  // namespace event

struct Event {
  absl::Duration time;  // Since the simulation began.
  std::variant<event::NodeChanged, event::TopicChanged, event::PartitionChanged, event::Appended,
               event::Acknowledged, event::Removed, event::Delivered, event::Committed,
               event::GroupChanged, event::AssignmentChanged, event::TransactionChanged,
               event::FaultFired, event::Emitted, event::Logged, event::SideEffect, event::Sent,
               event::TransactionEnded, event::FaultEnded, event::Violated, event::SkippedToEnd>
      what;
};

}  // namespace ksim

#endif  // SIM_HISTORY_EVENTS_H_
