#include "sim/client/partition_sender.h"

#include <algorithm>

namespace ksim::sim {
namespace {

// A batch's records expire together, so it takes new ones only for a while.
constexpr Time kLongestFill = 100ms;

bool IsRetriable(ErrorCode error) {
  switch (error) {
    case ErrorCode::kCorruptMessage:
    case ErrorCode::kKafkaStorageError:
    case ErrorCode::kLeaderNotAvailable:
    case ErrorCode::kNetworkException:
    case ErrorCode::kNotEnoughReplicas:
    case ErrorCode::kNotEnoughReplicasAfterAppend:
    case ErrorCode::kNotLeaderOrFollower:
    case ErrorCode::kRequestTimedOut:
    case ErrorCode::kUnknownTopicOrPartition:
      return true;
    default:
      return Unreachable(error);
  }
}

}  // namespace

bool IsFatalToProducer(ErrorCode error, const client::ProducerSettings& settings) {
  // A transaction's abort can mend a gap in the sequence, with a new epoch.
  return error == ErrorCode::kProducerFenced ||
         (error == ErrorCode::kOutOfOrderSequenceNumber && !settings.transactional_id);
}

PartitionSender::PartitionSender(ClusterView& view, const client::ProducerSettings& settings,
                                 Owner& owner, TopicPartition partition)
    : view_(view),
      settings_(settings),
      owner_(owner),
      partition_(std::move(partition)),
      linger_(FromAbsl(settings.linger)),
      delivery_timeout_(FromAbsl(settings.delivery_timeout)),
      timer_(view.host(), [this] { Pump(); }) {}

void PartitionSender::Add(const ProducerRecord& record, int64_t timestamp_ms, int64_t bytes,
                          DeliveryCallback done, Time queued_at) {
  const int64_t max_bytes = std::min(settings_.batch_bytes, settings_.max_request_bytes);
  const auto add_to = [&](Batch& batch) {
    return batch.open.Add(timestamp_ms, record.key, record.value, record.headers, max_bytes);
  };
  Batch* last = batches_.empty() ? nullptr : &batches_.back();
  if (last == nullptr || last->full ||
      queued_at > last->queued_at + std::max(linger_, kLongestFill) || !add_to(*last)) {
    const bool overflowed = last != nullptr && !std::exchange(last->full, true);
    last = &batches_.emplace_back(queued_at);
    add_to(*last);
    timer_.ArmBy(overflowed || owner_.flushing() ? queued_at : queued_at + linger_);
  }
  last->receipts.Add(bytes, std::move(done));
  if (last->receipts.records >= settings_.batch_records) {
    last->full = true;
    Wake();
  }
}

void PartitionSender::Purge(ErrorCode error) {
  // Afresh each time: a failure can make the owner purge too.
  while (std::cmp_greater(batches_.size(), in_flight_))
    Finish(std::ranges::find(batches_, false, &Batch::in_flight), -1, error);
}

void PartitionSender::Pump() {
  if (owner_.giving_up()) return Purge(ErrorCode::kPurgeQueue);
  const Time now = view_.host().now();
  while (!idle() && !batches_.front().in_flight &&
         batches_.front().queued_at + delivery_timeout_ <= now) {
    Finish(batches_.begin(), -1, ErrorCode::kMsgTimedOut);
  }
  if (idle()) return timer_.Cancel();
  if (!batches_.front().in_flight) timer_.ArmBy(batches_.front().queued_at + delivery_timeout_);

  const TopicMetadata::Partition* place = view_.FindPartition(partition_);
  Channel* line = view_.ReadyChannel(place ? place->leader : kNoBroker);
  const std::optional<ProducerEpoch> identity = owner_.IdentityFor(partition_);
  if (line == nullptr || !identity) return;
  if (identity_ != *identity || sequence_broken_) {
    if (in_flight_ > 0) return;
    // Without a transaction, a producer may simply claim the next epoch (KIP-360).
    epoch_ = static_cast<int16_t>(
        std::exchange(identity_, *identity) == *identity ? epoch_ + 1 : identity->epoch);
    next_sequence_ = 0;
    sequence_broken_ = acknowledged_ = false;
  }

  size_t ahead = 0;
  for (auto batch = batches_.begin(); batch != batches_.end() && !view_.host().dead();
       ++batch, ++ahead) {
    if (batch->in_flight) continue;
    if (!MaySend(*batch, ahead)) return;
    Seal(*batch, {identity_.id, epoch_});
    batch->in_flight = true;
    ++in_flight_;
    const Time timeout = std::min(view_.request_timeout(),
                                  std::max<Time>(batch->queued_at + delivery_timeout_ - now, 1ms));
    line->Send(
        ProduceRequest{.transactional_id = settings_.transactional_id,
                       .acks = settings_.acks,
                       .timeout_ms = ToMillis(FromAbsl(settings_.request_timeout)),
                       .partitions = {{partition_, batch->sealed}}},
        timeout,
        [this, batch](const auto& /*request*/, ProduceResponse& response) {
          if (settings_.acks == 0) return OnAnswered(batch, response.error, -1);
          OnAnswered(batch, response.partitions.front().error,
                     response.partitions.front().base_offset);
        },
        /*expects_response=*/settings_.acks != 0);
  }
}

bool PartitionSender::MaySend(const Batch& batch, size_t ahead) {
  const Time due = batch.full || owner_.flushing() ? batch.retry_at : batch.queued_at + linger_;
  if (due > view_.host().now()) {
    timer_.ArmBy(due);
    return false;
  }
  if (!settings_.idempotent) return true;
  // A leader takes any first sequence from a new producer, so nothing may overtake the first batch.
  const size_t window = acknowledged_ ? settings_.max_in_flight : 1;
  return ahead < window && std::cmp_equal(ahead, in_flight_);
}

void PartitionSender::Seal(Batch& batch, ProducerEpoch producer) {
  if (batch.sealed && (!settings_.idempotent || batch.sealed->producer == producer)) return;
  RecordBatch sealed =
      batch.sealed ? *batch.sealed : batch.open.Seal(CodecNamed(settings_.compression));
  if (settings_.idempotent) {
    sealed.producer = producer;
    sealed.transactional = settings_.transactional_id.has_value();
    sealed.base_sequence =
        std::exchange(next_sequence_, AdvanceSequence(next_sequence_, sealed.record_count));
  }
  batch.sealed = std::make_shared<const RecordBatch>(std::move(sealed));
  batch.full = true;
  owner_.OnSealed(partition_, batch.sealed);
}

void PartitionSender::OnAnswered(Batches::iterator batch, ErrorCode error, Offset base_offset) {
  batch->in_flight = false;
  --in_flight_;
  const bool follows_failure = settings_.idempotent &&
                               error == ErrorCode::kOutOfOrderSequenceNumber &&
                               (batch != batches_.begin() || sequence_broken_);
  if (error == ErrorCode::kNone || error == ErrorCode::kDuplicateSequenceNumber) {
    acknowledged_ = true;
    // Its sequence proves that those before it were stored, though not where.
    while (settings_.idempotent && batch != batches_.begin())
      Finish(batches_.begin(), -1, ErrorCode::kNone);
    Finish(batch, base_offset, ErrorCode::kNone);
  } else if (follows_failure || error == kNeverSent ||
             (IsRetriable(error) && batch->attempts < settings_.retries)) {
    if (!follows_failure && error != kNeverSent)
      batch->retry_at = view_.host().now() + view_.Backoff(++batch->attempts);
    if (!follows_failure && error != ErrorCode::kNotEnoughReplicas) view_.Refresh();
  } else {
    if (error == ErrorCode::kInvalidProducerEpoch) error = ErrorCode::kProducerFenced;
    Finish(batch, -1, error);
    if (IsFatalToProducer(error, settings_)) owner_.OnFatal(error, partition_);
  }
  Pump();
}

void PartitionSender::Finish(Batches::iterator batch, Offset base_offset, ErrorCode error) {
  const BatchRef sent = std::move(batch->sealed);
  // A transactional producer gets its next epoch from the coordinator.
  if (error != ErrorCode::kNone && sent && settings_.idempotent && !settings_.transactional_id)
    sequence_broken_ = true;
  Receipts receipts = std::move(batch->receipts);
  batches_.erase(batch);
  owner_.OnDone(partition_, std::move(receipts), base_offset, error, sent);
}

}  // namespace ksim::sim
