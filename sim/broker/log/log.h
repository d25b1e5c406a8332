// One replica's log, as its disk holds it. It outlives restarts of its broker.

#ifndef SIM_BROKER_LOG_LOG_H_
#define SIM_BROKER_LOG_LOG_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sim/broker/config.h"
#include "sim/broker/log/producers.h"
#include "sim/kernel/time.h"
#include "sim/protocol/log_messages.h"

namespace ksim::sim {

class Log {
 public:
  struct Entry : StoredBatch {
    Time written_at;
    Time delete_horizon = kNever;  // From when compaction may drop its tombstones or marker.
  };

  struct Found {
    Offset offset = -1;
    int64_t timestamp_ms = -1;
    int32_t leader_epoch = -1;
  };

  Offset start_offset() const { return start_offset_; }
  Offset end_offset() const { return end_offset_; }
  Offset high_watermark() const { return high_watermark_; }
  Offset last_stable_offset() const;
  Producers& producers() { return producers_; }
  const Producers& producers() const { return producers_; }

  // `stored` starts at the end, or past it where a leader has compacted.
  void Append(StoredBatch stored, const TopicConfig& config, Time now);
  // Kept between the start and the end.
  void SetHighWatermark(Offset offset);

  // The batches that hold offsets from `from` up to `to`.
  std::span<const Entry> Between(Offset from, Offset to) const;
  // As many of them as fit in `budget`, which it lowers; with `at_least_one`, never none.
  std::vector<StoredBatch> Read(Offset from, Offset to, int64_t& budget, bool at_least_one) const;
  // The first record stamped at or after `timestamp_ms`.
  Found FindByTime(int64_t timestamp_ms) const;
  Found FindLatestStamped() const;

  int32_t last_epoch() const { return epochs_.empty() ? -1 : epochs_.back().epoch; }
  int32_t EpochAt(Offset offset) const;
  // The latest epoch up to `epoch` that has records here, and where they end.
  EpochEnd EndOfEpoch(int32_t epoch) const;
  // Set if a reader that has got to `offset`, last in `epoch`, holds records that this log lacks.
  std::optional<EpochEnd> Divergence(Offset offset, int32_t epoch) const;

  // Drops the batch that holds `offset`, and all after it.
  void TruncateTo(Offset offset);
  // Drops everything, and goes on from `offset`.
  void RestartAt(Offset offset);
  void Flush() { flushed_offset_ = end_offset_; }
  // Where the log would end after a power loss.
  Offset DurableEnd(const TopicConfig& config, Time now) const;

  // retention.cc. `offset` must not be past the high watermark.
  void AdvanceStart(Offset offset);
  void ApplyRetention(const TopicConfig& config, Time now);
  // When ApplyRetention will next have work, if nothing is appended.
  Time RetentionDue(const TopicConfig& config) const;

  // compaction.cc. Returns the offset up to which it cleaned, or nothing if it dropped no record.
  std::optional<Offset> Compact(const TopicConfig& config, Time now);
  // The earliest time, after `now` unless it is due, at which Compact could have work.
  Time CompactionDue(const TopicConfig& config, Time now) const;

 private:
  struct Segment {
    // Records without timestamps age from when they were written.
    Time latest() const {
      return max_timestamp_ms < 0 ? written_at : FromWallMillis(max_timestamp_ms);
    }

    Offset base_offset;
    int64_t bytes = 0;
    Time first{0};
    int64_t max_timestamp_ms = -1;
    Time written_at{0};
  };

  struct EpochStart {
    int32_t epoch;
    Offset offset;
  };

  Offset EndOfSegment(size_t index) const {
    return index + 1 < segments_.size() ? segments_[index + 1].base_offset : end_offset_;
  }
  void Measure(size_t segment);
  void DropSegments(size_t count);
  size_t CleanableSegments(const TopicConfig& config, Time now) const;
  bool NeedsCompaction(const TopicConfig& config, Time now) const;

  Offset start_offset_ = 0;
  Offset end_offset_ = 0;
  Offset high_watermark_ = 0;
  Offset flushed_offset_ = 0;
  Offset clean_offset_ = 0;  // Compaction has seen what lies before.
  int64_t bytes_ = 0;
  std::vector<Entry> entries_;
  std::vector<Segment> segments_;  // None is needed while the log is empty.
  std::vector<EpochStart> epochs_;
  Producers producers_;
  std::unique_ptr<Producers> producers_of_deleted_;  // As they stood before the first entry.
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_LOG_LOG_H_
