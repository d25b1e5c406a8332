// Record batches in Kafka's format v2. The records are kept as Kafka encodes them, and the header
// as fields, so sizes and limits are exact. A sealed batch is immutable, and shared by the
// producer, every replica and every reader.

#ifndef SIM_PROTOCOL_RECORD_BATCH_H_
#define SIM_PROTOCOL_RECORD_BATCH_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kafka/record.h"
#include "sim/protocol/bytes.h"
#include "sim/protocol/compression.h"

namespace ksim::sim {

struct ProducerEpoch {
  int64_t id = -1;
  int16_t epoch = -1;

  bool valid() const { return id >= 0; }
  friend bool operator==(const ProducerEpoch&, const ProducerEpoch&) = default;
};

// Sequence numbers wrap to 0.
inline int32_t AdvanceSequence(int32_t sequence, int32_t by) {
  return static_cast<int32_t>((int64_t{sequence} + by) & INT32_MAX);
}

// As Java adds.
inline int64_t WrappingSum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
}

struct RecordBatch {
  static constexpr int64_t kHeaderBytes = 61;

  std::string_view records() const { return lender ? lent_records : own_records; }
  int64_t size_bytes() const { return kHeaderBytes + std::ssize(records()); }
  int32_t last_sequence() const { return AdvanceSequence(base_sequence, last_offset_delta); }

  Codec codec = Codec::kNone;
  bool transactional = false;
  bool control = false;
  int32_t record_count = 0;
  int32_t last_offset_delta = -1;  // Outlives compaction, unlike the count.
  int32_t base_sequence = -1;
  int64_t base_timestamp_ms = -1;
  int64_t max_timestamp_ms = -1;
  ProducerEpoch producer;
  std::string own_records;
  // A batch that came over TCP leaves its records in the buffer that they arrived in.
  std::string_view lent_records;
  std::shared_ptr<const void> lender;

  // Known once the batch has crossed the TCP edge.
  mutable std::optional<uint32_t> checksum;

  // What compaction last made of this batch, so that replicas share that too.
  mutable std::weak_ptr<const RecordBatch> compacted;
};

using BatchRef = std::shared_ptr<const RecordBatch>;

// A batch with the header fields that a broker fills in.
struct StoredBatch {
  Offset next_offset() const { return base_offset + batch->last_offset_delta + 1; }
  int64_t max_timestamp_ms() const {
    return append_time_ms >= 0 ? append_time_ms : batch->max_timestamp_ms;
  }

  BatchRef batch;
  Offset base_offset = 0;
  int64_t append_time_ms = -1;  // Set under LogAppendTime.
  int32_t leader_epoch = -1;
};

class BatchBuilder {
 public:
  // Fails, adding nothing, if the batch has a record already and would exceed `max_bytes`.
  bool Add(int64_t timestamp_ms, NullableBytes key, NullableBytes value,
           const Headers& headers = {}, int64_t max_bytes = INT32_MAX);
  // The next record takes this offset within the batch, as when compaction leaves a gap.
  void SkipTo(int32_t offset_delta) { batch_.last_offset_delta = offset_delta - 1; }

  // The batch so far. Its records are not compressed yet.
  const RecordBatch& batch() const { return batch_; }
  // Leaves the builder empty.
  RecordBatch Seal(Codec codec = Codec::kNone);

 private:
  RecordBatch batch_;
};

// A transaction's COMMIT or ABORT marker.
struct Marker {
  bool commit = false;
  int32_t coordinator_epoch = 0;
};

BatchRef MarkerBatch(ProducerEpoch producer, Marker marker, int64_t timestamp_ms);
// `batch` must be a control batch.
Marker ReadMarker(const RecordBatch& batch);

// Walks the records of a batch.
class BatchReader {
 public:
  // The records that it yields keep what they point to alive, `topic` included.
  explicit BatchReader(StoredBatch stored, const TopicPartition& partition = {});

  bool done() const { return left_ == 0; }
  // Overwrites `record`. The reader must not be done.
  void Next(Record& record);

 private:
  struct Storage {
    StoredBatch stored;
    TopicPartition partition;
    std::string decompressed;
  };

  std::shared_ptr<const Storage> storage_;
  ByteReader bytes_{""};
  int32_t left_;
};

template <typename Visit>
void ForEachRecord(const StoredBatch& stored, Visit visit) {
  Record record;
  for (BatchReader reader(stored); !reader.done();) {
    reader.Next(record);
    visit(record);
  }
}

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_RECORD_BATCH_H_
