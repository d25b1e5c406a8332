// What a partition remembers of its producers: sequences, epochs and transactions. It follows
// from the log alone, so every replica has it, and a truncated one can work it out again.

#ifndef SIM_BROKER_LOG_PRODUCERS_H_
#define SIM_BROKER_LOG_PRODUCERS_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "kafka/error.h"
#include "sim/protocol/log_messages.h"
#include "sim/protocol/record_batch.h"

namespace ksim::sim {

class Producers {
 public:
  struct Written {
    int32_t first_sequence = -1;
    int32_t last_sequence = -1;
    Offset base_offset = -1;
    int64_t timestamp_ms = -1;
  };

  struct Producer {
    int16_t epoch = -1;
    int32_t coordinator_epoch = -1;
    int64_t last_timestamp_ms = -1;
    std::array<Written, 5> recent;  // Newest first.
    std::optional<Offset> transaction_start;
    Offset last_marker = -1;
  };

  struct Aborted : AbortedTransaction {
    Offset marker;
    Offset stable_after;  // No transaction that ends later began before this.
  };

  const Producer* Find(int64_t producer_id) const;
  const std::map<int64_t, Producer>& all() const { return producers_; }
  // Forgets the producer if it has been idle since `timestamp_ms` and has no open transaction.
  void ExpireIfIdleSince(int64_t producer_id, int64_t timestamp_ms);

  // The earlier write that `batch` repeats, or null.
  const Written* FindDuplicate(const RecordBatch& batch) const;
  // Whether a leader may append `batch`, which may be a marker.
  ErrorCode Check(const RecordBatch& batch) const;
  void Apply(const StoredBatch& stored);

  // A transaction holds readers back until its marker is below the high watermark.
  void OnHighWatermark(Offset high_watermark);
  std::optional<Offset> first_unstable_offset() const;

  // Those with records from `from` up to `to`.
  std::vector<AbortedTransaction> AbortedBetween(Offset from, Offset to) const;
  template <typename Predicate>
  void ForgetAborted(Predicate predicate) {
    std::erase_if(aborted_, predicate);
  }

 private:
  void EndTransaction(Producer& producer, const StoredBatch& marker);

  struct Ended {
    Offset start;
    Offset marker;
  };

  std::map<int64_t, Producer> producers_;
  std::set<Offset> open_starts_;
  std::vector<Ended> unreplicated_;
  std::vector<Aborted> aborted_;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_LOG_PRODUCERS_H_
