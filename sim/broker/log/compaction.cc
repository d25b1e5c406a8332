// Kafka's log cleaner: keeps each key's latest record, and drops aborted records and, in a later
// cleaning, old tombstones and markers. It spares the active segment and open transactions.

#include <algorithm>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "sim/broker/log/log.h"
#include "sim/protocol/abort_filter.h"

namespace ksim::sim {
namespace {

class Cleaner {
 public:
  Cleaner(const Log& log, Offset dirty, Offset end, const TopicConfig& config, Time now)
      : log_(log),
        end_(end),
        now_(now),
        horizon_(now + config.delete_retention),
        aborted_(log.producers().AbortedBetween(0, end)) {
    AbortFilter aborted(log.producers().AbortedBetween(dirty, end));
    for (const Log::Entry& entry : log.Between(dirty, end)) {
      if (aborted.IsAborted(entry) || entry.batch->control) continue;
      ForEachRecord(entry, [&](const Record& record) {
        if (record.key) latest_[std::string(*record.key)] = record.offset;
      });
    }
  }

  // Takes the log's entries in order. False if nothing of `entry` is left.
  bool Clean(Log::Entry& entry) {
    const bool aborted = aborted_.IsAborted(entry);
    const int64_t producer_id = entry.batch->producer.id;
    if (entry.batch->control) {
      const bool decides_records = in_transaction_.erase(producer_id) > 0;
      if (decides_records || !Expired(entry) || MustStay(entry)) return true;
      dropped_markers_.insert(entry.base_offset);
      return false;
    }
    Filter(entry, aborted);
    if (entry.batch->record_count == 0 && !MustStay(entry)) return false;
    if (entry.batch->transactional) in_transaction_.insert(producer_id);
    return true;
  }

  bool dropped_records() const { return dropped_records_ || !dropped_markers_.empty(); }
  bool DroppedMarker(Offset offset) const { return dropped_markers_.contains(offset); }

 private:
  // The first cleaning that meets a tombstone starts its clock.
  bool Expired(Log::Entry& entry) const {
    const bool expired = entry.delete_horizon <= now_;
    entry.delete_horizon = std::min(entry.delete_horizon, horizon_);
    return expired;
  }

  // Even an empty batch carries its producer's sequence, or the end of the cleaned range.
  bool MustStay(const Log::Entry& entry) const {
    const Producers::Producer* producer = log_.producers().Find(entry.batch->producer.id);
    const Offset last = producer ? producer->recent[0].base_offset : -1;
    return entry.next_offset() == end_ ||
           (producer && entry.base_offset == (last >= 0 ? last : producer->last_marker));
  }

  void Filter(Log::Entry& entry, bool aborted) {
    const RecordBatch& old = *entry.batch;
    const bool tombstones_expired = entry.delete_horizon <= now_;
    BatchBuilder kept;
    ForEachRecord(entry, [&](const Record& record) {
      if (aborted || !record.key || (!record.value && tombstones_expired)) return;
      const auto latest = latest_.find(std::string(*record.key));
      if (latest != latest_.end() && latest->second > record.offset) return;
      if (!record.value) Expired(entry);
      kept.SkipTo(static_cast<int32_t>(record.offset - entry.base_offset));
      kept.Add(absl::ToUnixMillis(record.timestamp), record.key, record.value, record.headers);
    });
    const int32_t count = kept.batch().record_count;
    if (count == old.record_count) return;
    dropped_records_ = true;
    RecordBatch batch = kept.Seal(count > 0 ? old.codec : Codec::kNone);
    batch.transactional = old.transactional;
    batch.producer = old.producer;
    batch.base_sequence = old.base_sequence;
    batch.last_offset_delta = old.last_offset_delta;
    if (count == 0) batch.max_timestamp_ms = old.max_timestamp_ms;
    BatchRef shared = old.compacted.lock();
    if (!shared || shared->records() != batch.records())
      old.compacted = shared = std::make_shared<const RecordBatch>(std::move(batch));
    entry.batch = std::move(shared);
  }

  const Log& log_;
  const Offset end_;
  const Time now_;
  const Time horizon_;
  AbortFilter aborted_;
  std::unordered_map<std::string, Offset> latest_;
  std::set<int64_t> in_transaction_;
  std::set<Offset> dropped_markers_;
  bool dropped_records_ = false;
};

}  // namespace

size_t Log::CleanableSegments(const TopicConfig& config, Time now) const {
  const Offset stable = last_stable_offset();
  size_t count = 0;
  for (; count + 1 < segments_.size() && EndOfSegment(count) <= stable; ++count) {
    const bool too_young = config.min_compaction_lag > 0us &&
                           segments_[count].latest() + config.min_compaction_lag > now;
    if (too_young && EndOfSegment(count) > clean_offset_) break;
  }
  return count;
}

bool Log::NeedsCompaction(const TopicConfig& config, Time now) const {
  int64_t total = 0;
  int64_t dirty = 0;
  for (size_t i = 0, count = CleanableSegments(config, now); i < count; ++i) {
    total += segments_[i].bytes;
    if (EndOfSegment(i) <= clean_offset_) continue;
    dirty += segments_[i].bytes;
    if (now - segments_[i].first > config.max_compaction_lag) return true;
  }
  return static_cast<double>(dirty) > config.min_cleanable_ratio * static_cast<double>(total);
}

Time Log::CompactionDue(const TopicConfig& config, Time now) const {
  if (!config.compacts || segments_.empty() || segments_.back().base_offset <= clean_offset_)
    return kNever;
  if (NeedsCompaction(config, now)) return now;
  Time due = kNever;
  for (size_t i = 0; i + 1 < segments_.size(); ++i) {
    if (EndOfSegment(i) <= clean_offset_) continue;
    const Time old_enough = segments_[i].latest() + config.min_compaction_lag;
    const Time overdue = segments_[i].first + config.max_compaction_lag;
    if (old_enough > now) due = std::min(due, old_enough);
    if (overdue >= now && config.max_compaction_lag != kNever) due = std::min(due, overdue);
  }
  return due;
}

std::optional<Offset> Log::Compact(const TopicConfig& config, Time now) {
  if (!config.compacts || !NeedsCompaction(config, now)) return std::nullopt;
  const size_t segments = CleanableSegments(config, now);
  const Offset end = EndOfSegment(segments - 1);
  Cleaner cleaner(*this, std::exchange(clean_offset_, end), end, config, now);
  std::vector<Entry> kept;
  for (Entry& entry : entries_) {
    if (entry.base_offset >= end || cleaner.Clean(entry)) kept.push_back(std::move(entry));
  }
  entries_ = std::move(kept);
  producers_.ForgetAborted(
      [&](const Producers::Aborted& aborted) { return cleaner.DroppedMarker(aborted.marker); });
  for (size_t i = 0; i < segments; ++i) Measure(i);
  std::erase_if(segments_, [](const Segment& segment) { return segment.bytes == 0; });
  return cleaner.dropped_records() ? std::optional(end) : std::nullopt;
}

}  // namespace ksim::sim
