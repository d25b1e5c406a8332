#include "sim/broker/log/producers.h"

#include <algorithm>
#include <utility>

namespace ksim::sim {

const Producers::Producer* Producers::Find(int64_t producer_id) const {
  const auto found = producers_.find(producer_id);
  return found == producers_.end() ? nullptr : &found->second;
}

void Producers::ExpireIfIdleSince(int64_t producer_id, int64_t timestamp_ms) {
  const Producer* producer = Find(producer_id);
  if (producer && !producer->transaction_start && producer->last_timestamp_ms <= timestamp_ms) {
    producers_.erase(producer_id);
  }
}

const Producers::Written* Producers::FindDuplicate(const RecordBatch& batch) const {
  const Producer* producer = Find(batch.producer.id);
  if (producer == nullptr || producer->epoch != batch.producer.epoch || batch.base_sequence < 0)
    return nullptr;
  for (const Written& written : producer->recent) {
    if (written.first_sequence == batch.base_sequence &&
        written.last_sequence == batch.last_sequence())
      return &written;
  }
  return nullptr;
}

ErrorCode Producers::Check(const RecordBatch& batch) const {
  // A producer that was never seen, or has expired, may start at any sequence.
  const Producer* producer = Find(batch.producer.id);
  if (producer == nullptr) return ErrorCode::kNone;
  if (batch.producer.epoch < producer->epoch) return ErrorCode::kInvalidProducerEpoch;
  if (batch.control) {
    const bool stale = ReadMarker(batch).coordinator_epoch < producer->coordinator_epoch;
    return stale ? ErrorCode::kTransactionCoordinatorFenced : ErrorCode::kNone;
  }
  const int32_t last =
      batch.producer.epoch == producer->epoch ? producer->recent[0].last_sequence : -1;
  // A coordinator's own batches have no sequence.
  if (batch.base_sequence >= 0 && batch.base_sequence != AdvanceSequence(last, 1))
    return ErrorCode::kOutOfOrderSequenceNumber;
  return producer->transaction_start && !batch.transactional ? ErrorCode::kInvalidTxnState
                                                             : ErrorCode::kNone;
}

void Producers::Apply(const StoredBatch& stored) {
  const RecordBatch& batch = *stored.batch;
  if (!batch.producer.valid()) return;
  Producer& producer = producers_[batch.producer.id];
  if (std::exchange(producer.epoch, batch.producer.epoch) != batch.producer.epoch)
    producer.recent = {};
  producer.last_timestamp_ms = stored.max_timestamp_ms();
  if (batch.control) return EndTransaction(producer, stored);

  std::shift_right(producer.recent.begin(), producer.recent.end(), 1);
  producer.recent[0] = {batch.base_sequence, batch.last_sequence(), stored.base_offset,
                        stored.max_timestamp_ms()};
  if (batch.transactional && !producer.transaction_start) {
    producer.transaction_start = stored.base_offset;
    open_starts_.insert(stored.base_offset);
  }
}

void Producers::EndTransaction(Producer& producer, const StoredBatch& marker) {
  const auto [commit, coordinator_epoch] = ReadMarker(*marker.batch);
  producer.coordinator_epoch = coordinator_epoch;
  producer.last_marker = marker.base_offset;
  const std::optional<Offset> start = std::exchange(producer.transaction_start, std::nullopt);
  if (!start) return;
  open_starts_.erase(*start);
  unreplicated_.push_back({*start, marker.base_offset});
  if (commit) return;
  const Offset stable_after = open_starts_.empty() ? marker.next_offset() : *open_starts_.begin();
  aborted_.push_back({{marker.batch->producer.id, *start}, marker.base_offset, stable_after});
}

void Producers::OnHighWatermark(Offset high_watermark) {
  unreplicated_.erase(unreplicated_.begin(),
                      std::ranges::lower_bound(unreplicated_, high_watermark, {}, &Ended::marker));
}

std::optional<Offset> Producers::first_unstable_offset() const {
  std::optional<Offset> first;
  if (!open_starts_.empty()) first = *open_starts_.begin();
  for (const Ended& ended : unreplicated_)
    first = std::min(first.value_or(ended.start), ended.start);
  return first;
}

std::vector<AbortedTransaction> Producers::AbortedBetween(Offset from, Offset to) const {
  std::vector<AbortedTransaction> found;
  for (auto next = std::ranges::lower_bound(aborted_, from, {}, &Aborted::marker);
       next != aborted_.end(); ++next) {
    if (next->first_offset < to) found.push_back(*next);
    if (next->stable_after >= to) break;
  }
  return found;
}

}  // namespace ksim::sim
