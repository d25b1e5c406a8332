// The requests that write and read partitions.
//
// Messages have Kafka's fields, with two simplifications: partitions are listed flat, not under
// their topics; and where Kafka batches unrelated topics or groups, a request names one.
// A `version` appears where brokers behave differently by it, and defaults to librdkafka's.

#ifndef SIM_PROTOCOL_LOG_MESSAGES_H_
#define SIM_PROTOCOL_LOG_MESSAGES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kafka/error.h"
#include "kafka/record.h"
#include "sim/protocol/record_batch.h"
#include "sim/protocol/request.h"

namespace ksim::sim {

struct PartitionResult {
  TopicPartition partition;
  ErrorCode error = ErrorCode::kNone;
};

struct PartitionResults {
  ErrorCode error = ErrorCode::kNone;
  std::vector<PartitionResult> partitions;
};

struct ErrorResponse {
  ErrorCode error = ErrorCode::kNone;
  std::string message;
};

// Who leads a partition, for a client that asked the wrong broker (KIP-951).
struct CurrentLeader {
  BrokerId id = kNoBroker;
  int32_t epoch = -1;
};

struct ProduceResponse {
  struct Partition {
    TopicPartition partition;
    ErrorCode error = ErrorCode::kNone;
    Offset base_offset = -1;
    int64_t log_append_time_ms = -1;
    Offset log_start_offset = -1;
    std::vector<int32_t> bad_records;  // Their places in the batch.
    CurrentLeader leader;
  };

  ErrorCode error = ErrorCode::kNone;
  std::vector<Partition> partitions;
};

struct ProduceRequest {
  static constexpr Request kKind = Request::kProduce;
  static constexpr int16_t kFirstAddingVersion = 12;  // KIP-890: needs no AddPartitionsToTxn.
  using Response = ProduceResponse;

  struct Partition {
    TopicPartition partition;
    BatchRef batch;
    ErrorCode defect = ErrorCode::kNone;  // What decoding found wrong with the batch.
  };

  int16_t version = 10;
  std::optional<std::string> transactional_id;
  int16_t acks = -1;
  int32_t timeout_ms = 30'000;
  std::vector<Partition> partitions;
};

struct AbortedTransaction {
  int64_t producer_id;
  Offset first_offset;
};

// Where a leader epoch's records end.
struct EpochEnd {
  int32_t epoch = -1;
  Offset end_offset = -1;
};

struct FetchResponse {
  struct Partition {
    TopicPartition partition;
    ErrorCode error = ErrorCode::kNone;
    Offset high_watermark = -1;
    Offset last_stable_offset = -1;
    Offset log_start_offset = -1;
    std::optional<EpochEnd> diverging_epoch;
    std::vector<AbortedTransaction> aborted_transactions;
    std::vector<StoredBatch> batches;
    CurrentLeader leader;
  };

  ErrorCode error = ErrorCode::kNone;
  std::vector<Partition> partitions;
};

struct FetchRequest {
  static constexpr Request kKind = Request::kFetch;
  using Response = FetchResponse;

  struct Partition {
    TopicPartition partition;
    Offset fetch_offset = 0;
    int32_t current_leader_epoch = -1;
    int32_t last_fetched_epoch = -1;
    int32_t max_bytes = INT32_MAX;
  };

  int32_t max_wait_ms = 0;
  int32_t min_bytes = 1;
  int32_t max_bytes = INT32_MAX;
  bool read_committed = false;
  std::vector<Partition> partitions;
};

struct OffsetsResponse {
  struct Partition {
    TopicPartition partition;
    ErrorCode error = ErrorCode::kNone;
    Offset offset = -1;
    int64_t timestamp_ms = -1;
    int32_t leader_epoch = -1;
  };

  ErrorCode error = ErrorCode::kNone;
  std::vector<Partition> partitions;
};

struct ListOffsetsRequest {
  static constexpr Request kKind = Request::kListOffsets;
  static constexpr int64_t kLatest = -1;
  static constexpr int64_t kEarliest = -2;
  static constexpr int64_t kMaxTimestamp = -3;
  static constexpr int64_t kEarliestLocal = -4;  // The lower ones concern tiered storage.
  using Response = OffsetsResponse;

  struct Partition {
    TopicPartition partition;
    int64_t timestamp_ms = kLatest;
    int32_t current_leader_epoch = -1;
  };

  bool read_committed = false;
  std::vector<Partition> partitions;
};

struct OffsetForLeaderEpochRequest {
  static constexpr Request kKind = Request::kOffsetForLeaderEpoch;
  using Response = OffsetsResponse;  // With where each epoch ends.

  struct Partition {
    TopicPartition partition;
    int32_t current_leader_epoch = -1;
    int32_t leader_epoch = -1;
  };

  std::vector<Partition> partitions;
};

struct DeleteRecordsRequest {
  static constexpr Request kKind = Request::kDeleteRecords;
  using Response = OffsetsResponse;  // With each new log start.

  struct Partition {
    TopicPartition partition;
    Offset offset = -1;  // -1 for the high watermark.
  };

  int32_t timeout_ms = 30'000;
  std::vector<Partition> partitions;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_LOG_MESSAGES_H_
