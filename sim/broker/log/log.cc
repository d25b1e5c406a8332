#include "sim/broker/log/log.h"

#include <algorithm>
#include <utility>

#include "absl/log/absl_check.h"

namespace ksim::sim {
namespace {

// Kafka leaves flushing to the kernel, and Linux writes a dirty page back after this long.
constexpr Time kWriteBack = 30s;

}  // namespace

Offset Log::last_stable_offset() const {
  return std::clamp(producers_.first_unstable_offset().value_or(high_watermark_), start_offset_,
                    high_watermark_);
}

void Log::Append(StoredBatch stored, const TopicConfig& config, Time now) {
  ABSL_CHECK_GE(stored.base_offset, end_offset_);
  const int64_t bytes = stored.batch->size_bytes();
  const int64_t timestamp_ms = stored.max_timestamp_ms();
  const Time stamped = timestamp_ms < 0 ? now : FromWallMillis(timestamp_ms);
  // Only an append rolls a segment, and by the records' own timestamps.
  const Time max_age =
      std::min(config.segment_time, config.compacts ? config.max_compaction_lag : kNever);
  if (segments_.empty() || segments_.back().bytes + bytes > config.segment_bytes ||
      stamped - segments_.back().first > max_age) {
    Flush();
    segments_.push_back({.base_offset = stored.base_offset, .first = stamped});
  }
  Segment& active = segments_.back();
  active.bytes += bytes;
  active.written_at = now;
  active.max_timestamp_ms = std::max(active.max_timestamp_ms, timestamp_ms);
  bytes_ += bytes;

  if (stored.leader_epoch != last_epoch())
    epochs_.push_back({stored.leader_epoch, stored.base_offset});
  producers_.Apply(stored);
  end_offset_ = stored.next_offset();
  entries_.push_back({std::move(stored), now});
  if (end_offset_ - flushed_offset_ >= config.flush_messages) Flush();
}

void Log::SetHighWatermark(Offset offset) {
  high_watermark_ = std::clamp(offset, start_offset_, end_offset_);
  producers_.OnHighWatermark(high_watermark_);
}

std::span<const Log::Entry> Log::Between(Offset from, Offset to) const {
  if (from >= to) return {};
  auto first = std::ranges::upper_bound(entries_, from, {}, &Entry::base_offset);
  if (first != entries_.begin() && std::prev(first)->next_offset() > from) --first;
  return {first, std::ranges::lower_bound(first, entries_.end(), to, {}, &Entry::base_offset)};
}

std::vector<StoredBatch> Log::Read(Offset from, Offset to, int64_t& budget,
                                   bool at_least_one) const {
  std::vector<StoredBatch> batches;
  for (const Entry& entry : Between(from, to)) {
    if (entry.batch->size_bytes() > budget && !(at_least_one && batches.empty())) break;
    budget -= entry.batch->size_bytes();
    batches.push_back(entry);
  }
  return batches;
}

Log::Found Log::FindByTime(int64_t timestamp_ms) const {
  Found found;
  for (size_t i = 0; i < segments_.size(); ++i) {
    if (segments_[i].max_timestamp_ms < timestamp_ms) continue;
    for (const Entry& entry :
         Between(std::max(segments_[i].base_offset, start_offset_), EndOfSegment(i))) {
      if (entry.max_timestamp_ms() < timestamp_ms) continue;
      ForEachRecord(entry, [&](const Record& record) {
        const int64_t stamp_ms = absl::ToUnixMillis(record.timestamp);
        if (found.offset < 0 && record.offset >= start_offset_ && stamp_ms >= timestamp_ms) {
          found = {record.offset, stamp_ms, entry.leader_epoch};
        }
      });
      if (found.offset >= 0) return found;
    }
  }
  return found;
}

Log::Found Log::FindLatestStamped() const {
  if (segments_.empty()) return {};
  return FindByTime(std::ranges::max(segments_, {}, &Segment::max_timestamp_ms).max_timestamp_ms);
}

int32_t Log::EpochAt(Offset offset) const {
  const auto later = std::ranges::upper_bound(epochs_, offset, {}, &EpochStart::offset);
  return later == epochs_.begin() ? -1 : std::prev(later)->epoch;
}

EpochEnd Log::EndOfEpoch(int32_t epoch) const {
  const auto later = std::ranges::upper_bound(epochs_, epoch, {}, &EpochStart::epoch);
  return {.epoch = later == epochs_.begin() ? epoch : std::prev(later)->epoch,
          .end_offset = later == epochs_.end() ? end_offset_ : later->offset};
}

std::optional<EpochEnd> Log::Divergence(Offset offset, int32_t epoch) const {
  if (epoch < 0) return std::nullopt;
  const EpochEnd end = EndOfEpoch(epoch);
  return end.epoch < epoch || end.end_offset < offset ? std::optional(end) : std::nullopt;
}

void Log::TruncateTo(Offset offset) {
  if (offset >= end_offset_) return;
  const std::span<const Entry> dropped = Between(offset, end_offset_);
  end_offset_ = dropped.empty() ? offset : std::min(offset, dropped.front().base_offset);
  entries_.resize(entries_.size() - dropped.size());
  for (; !segments_.empty() && segments_.back().base_offset >= end_offset_; segments_.pop_back()) {
    bytes_ -= segments_.back().bytes;
  }
  if (!segments_.empty()) Measure(segments_.size() - 1);
  std::erase_if(epochs_, [&](const EpochStart& start) { return start.offset >= end_offset_; });
  for (Offset* bound : {&start_offset_, &flushed_offset_, &clean_offset_})
    *bound = std::min(*bound, end_offset_);

  producers_ = producers_of_deleted_ && !entries_.empty() ? *producers_of_deleted_ : Producers();
  for (const Entry& entry : entries_) producers_.Apply(entry);
  SetHighWatermark(high_watermark_);
}

void Log::RestartAt(Offset offset) {
  *this = Log();
  start_offset_ = end_offset_ = high_watermark_ = flushed_offset_ = clean_offset_ = offset;
}

Offset Log::DurableEnd(const TopicConfig& config, Time now) const {
  const Time written_back = now - std::min(kWriteBack, config.flush_interval);
  for (const Entry& entry : Between(flushed_offset_, end_offset_)) {
    if (entry.written_at > written_back) return entry.base_offset;
  }
  return end_offset_;
}

void Log::Measure(size_t segment) {
  Segment& measured = segments_[segment];
  bytes_ -= std::exchange(measured.bytes, 0);
  measured.max_timestamp_ms = -1;
  for (const Entry& entry : Between(measured.base_offset, EndOfSegment(segment))) {
    measured.bytes += entry.batch->size_bytes();
    measured.max_timestamp_ms = std::max(measured.max_timestamp_ms, entry.max_timestamp_ms());
  }
  bytes_ += measured.bytes;
}

}  // namespace ksim::sim
