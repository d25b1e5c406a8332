// Deleting the front of a log. As in Kafka, only whole segments below the high watermark go.

#include <algorithm>

#include "absl/log/absl_check.h"
#include "sim/broker/log/log.h"

namespace ksim::sim {

void Log::AdvanceStart(Offset offset) {
  ABSL_CHECK_LE(offset, high_watermark_);
  start_offset_ = std::max(start_offset_, offset);
  size_t obsolete = 0;
  while (obsolete + 1 < segments_.size() && EndOfSegment(obsolete) <= start_offset_) ++obsolete;
  DropSegments(obsolete);
}

void Log::ApplyRetention(const TopicConfig& config, Time now) {
  if (!config.deletes) return;
  size_t expired = 0;
  for (int64_t bytes = bytes_;
       expired < segments_.size() && EndOfSegment(expired) <= high_watermark_; ++expired) {
    const Segment& segment = segments_[expired];
    bytes -= segment.bytes;
    const bool too_old = now - segment.latest() > config.retention;
    const bool too_much = config.retention_bytes >= 0 && bytes >= config.retention_bytes;
    if (!too_old && !too_much) break;
  }
  DropSegments(expired);
}

Time Log::RetentionDue(const TopicConfig& config) const {
  if (!config.deletes || segments_.empty() || EndOfSegment(0) > high_watermark_) return kNever;
  const Segment& oldest = segments_.front();
  if (config.retention_bytes >= 0 && bytes_ - oldest.bytes >= config.retention_bytes) return 0us;
  return config.retention == kNever ? kNever : oldest.latest() + config.retention;
}

void Log::DropSegments(size_t count) {
  if (count == 0) return;
  const Offset end = EndOfSegment(count - 1);
  const std::span<const Entry> dropped = Between(0, end);
  // A producer's sequences outlive its records (KIP-360).
  if (!producers_of_deleted_) producers_of_deleted_ = std::make_unique<Producers>();
  for (const Entry& entry : dropped) producers_of_deleted_->Apply(entry);
  producers_of_deleted_->OnHighWatermark(end);
  for (Producers* producers : {&producers_, producers_of_deleted_.get()}) {
    producers->ForgetAborted(
        [&](const Producers::Aborted& aborted) { return aborted.marker < end; });
  }
  entries_.erase(entries_.begin(), entries_.begin() + std::ssize(dropped));
  for (size_t i = 0; i < count; ++i) bytes_ -= segments_[i].bytes;
  segments_.erase(segments_.begin(), segments_.begin() + static_cast<ptrdiff_t>(count));
  start_offset_ = std::max(start_offset_, end);
}

}  // namespace ksim::sim
