// Produce: checks each batch as Kafka does, appends it, and waits for the acks that were asked for.

#include <utility>

#include "sim/broker/requests/handlers.h"

namespace ksim::sim {
namespace {

ErrorCode CheckRecords(const BatchRef& batch, const TopicConfig& config, Time now,
                       std::vector<int32_t>& bad_records) {
  const auto in_range = [&](int64_t timestamp_ms) {
    const Time ahead = FromWallMillis(timestamp_ms) - now;
    return config.log_append_time || timestamp_ms == -1 ||
           (ahead <= config.timestamp_after_max && -ahead <= config.timestamp_before_max);
  };
  if (!config.compacts && config.timestamp_before_max == kNever &&
      in_range(batch->max_timestamp_ms))
    return ErrorCode::kNone;
  ErrorCode error = ErrorCode::kNone;
  ForEachRecord({.batch = batch}, [&](const Record& record) {
    const bool needs_key = config.compacts && !record.key;
    if (!needs_key && in_range(absl::ToUnixMillis(record.timestamp))) return;
    bad_records.push_back(static_cast<int32_t>(record.offset));
    if (error != ErrorCode::kInvalidTimestamp)
      error = needs_key ? ErrorCode::kInvalidRecord : ErrorCode::kInvalidTimestamp;
  });
  return error;
}

BatchRef InTopicsCodec(const BatchRef& batch, const TopicConfig& config) {
  if (config.codec.value_or(batch->codec) == batch->codec) return batch;
  RecordBatch recompressed = *batch;
  recompressed.codec = config.codec.value_or(batch->codec);
  recompressed.own_records = Compress(
      recompressed.codec, Decompress(batch->codec, batch->records(), INT32_MAX).value_or(""));
  recompressed.lender = nullptr;
  recompressed.checksum.reset();
  return std::make_shared<const RecordBatch>(std::move(recompressed));
}

ErrorCode CheckSize(const RecordBatch& batch, const TopicConfig& config) {
  if (batch.size_bytes() > config.max_message_bytes) return ErrorCode::kMessageTooLarge;
  return batch.size_bytes() > config.segment_bytes ? ErrorCode::kRecordListTooLarge
                                                   : ErrorCode::kNone;
}

// Under KIP-890 a producer that is new to a partition must start from 0. Others may start anywhere,
// but not past a batch that they will send again.
bool OvertakesFirstBatch(const Replica& leader, const RecordBatch& batch, int16_t version) {
  const RecordBatch* unverified = leader.FirstUnverified(batch.producer);
  if (unverified != nullptr && batch.base_sequence > unverified->base_sequence) return true;
  return version >= ProduceRequest::kFirstAddingVersion && batch.transactional &&
         batch.base_sequence != 0 && leader.log().producers().Find(batch.producer.id) == nullptr;
}

Replica::Appended CheckAndAppend(Broker& broker, Replica& leader,
                                 const ProduceRequest::Partition& write,
                                 const ProduceRequest& request, std::vector<int32_t>& bad_records) {
  const BatchRef& sent = write.batch;
  const TopicConfig& config = leader.config();
  if (request.acks < -1 || request.acks > 1) return {ErrorCode::kInvalidRequiredAcks};
  if (request.acks == -1 && !leader.has_enough_in_sync()) return {ErrorCode::kNotEnoughReplicas};
  ErrorCode error = CheckSize(*sent, config);
  if (error == ErrorCode::kNone) error = write.defect;
  const bool malformed = sent->control || sent->record_count <= 0 ||
                         sent->record_count - 1 != sent->last_offset_delta ||
                         (sent->producer.valid() ? sent->base_sequence < 0 : sent->transactional);
  if (error == ErrorCode::kNone)
    error = malformed ? ErrorCode::kInvalidRecord
                      : CheckRecords(sent, config, broker.now(), bad_records);
  if (error != ErrorCode::kNone) return {error};
  if (OvertakesFirstBatch(leader, *sent, request.version))
    return {ErrorCode::kOutOfOrderSequenceNumber};
  const BatchRef batch = InTopicsCodec(sent, config);
  error = CheckSize(*batch, config);
  return error == ErrorCode::kNone ? leader.Append(batch) : Replica::Appended{error};
}

// In words that this version of a producer understands.
ErrorCode AsProduceError(ErrorCode verification, int16_t version) {
  switch (verification) {
    case ErrorCode::kTransactionAbortable:
      return version >= 11 ? verification : ErrorCode::kInvalidTxnState;
    case ErrorCode::kConcurrentTransactions:
      return version >= ProduceRequest::kFirstAddingVersion ? verification
                                                            : ErrorCode::kNotEnoughReplicas;
    case ErrorCode::kCoordinatorNotAvailable:
    case ErrorCode::kCoordinatorLoadInProgress:
    case ErrorCode::kNotCoordinator:
      return ErrorCode::kNotEnoughReplicas;
    default:
      return verification;
  }
}

void AppendAll(Broker& broker, const CallRef<ProduceRequest>& call,
               const std::map<TopicPartition, ErrorCode>& refusals) {
  const ProduceRequest& request = call->request;
  std::vector<PendingAppend> pending;
  bool failed = false;
  call->response.partitions.reserve(request.partitions.size());
  for (const ProduceRequest::Partition& write : request.partitions) {
    const TopicPartition& partition = write.partition;
    ProduceResponse::Partition& result = call->response.partitions.emplace_back(partition);
    const auto [leader, error] = broker.FindLeader(partition);
    result.error = IsInternalTopic(partition.topic) ? ErrorCode::kInvalidTopicException
                   : refusals.contains(partition)
                       ? AsProduceError(refusals.at(partition), request.version)
                       : error;
    if (leader != nullptr && refusals.contains(partition)) leader->NoteUnverified(write.batch);
    if (result.error == ErrorCode::kNone) {
      const Replica::Appended appended =
          CheckAndAppend(broker, *leader, write, request, result.bad_records);
      result.error = appended.error;
      result.base_offset = appended.base_offset;
      result.log_append_time_ms = appended.append_time_ms;
      result.log_start_offset = leader->log().start_offset();
      if (result.error == ErrorCode::kNone && request.acks == -1)
        pending.push_back(
            {leader->state().id, leader->state().leader_epoch, appended.end_offset, &result.error});
    }
    result.leader = broker.Redirect(partition, result.error);
    failed |= result.error != ErrorCode::kNone;
  }
  // A producer that expects no answer can only be told by a closed connection.
  if (const auto origin = call->origin.lock(); origin && failed && request.acks == 0)
    return origin->Reset();
  AnswerOnceReplicated(broker, call, std::move(pending), Millis(request.timeout_ms));
}

}  // namespace

void AnswerOnceReplicated(Broker& broker, std::shared_ptr<Call> call,
                          std::vector<PendingAppend> appends, Time timeout) {
  absl::InlinedVector<PartitionId, 8> watched;
  for (const PendingAppend& append : appends) watched.push_back(append.partition);
  auto attempt = [&broker, call = std::move(call),
                  appends = std::move(appends)](bool expired) mutable {
    // From the back, and only up to the first that still waits, so that many cost no more than one
    // each.
    for (; !appends.empty(); appends.pop_back()) {
      const Replica* replica = broker.FindReplica(appends.back().partition);
      const std::optional<ErrorCode> outcome =
          replica ? replica->Outcome(appends.back().leader_epoch, appends.back().end_offset)
                  : ErrorCode::kUnknownTopicOrPartition;
      if (!outcome && !expired) return false;
      *appends.back().outcome = outcome.value_or(ErrorCode::kRequestTimedOut);
    }
    call->Answer();
    return true;
  };
  if (attempt(/*expired=*/false)) return;
  const auto waiter = broker.purgatory().Add(timeout, std::move(attempt));
  for (const PartitionId partition : watched) broker.FindReplica(partition)->watchers().Add(waiter);
}

void Serve(Broker& broker, const CallRef<ProduceRequest>& call) {
  const ProduceRequest& request = call->request;

  AddPartitionsToTxnRequest verification;
  for (const auto& [partition, batch, defect] : request.partitions) {
    if (!batch->transactional || defect != ErrorCode::kNone) continue;
    verification.producer = batch->producer;
    verification.partitions.push_back(partition);
  }
  if (verification.partitions.empty()) return AppendAll(broker, call, {});
  if (!request.transactional_id)
    return call->Refuse(ErrorCode::kTransactionalIdAuthorizationFailed);
  verification.transactional_id = *request.transactional_id;
  VerifyTransaction(broker, std::move(verification),
                    /*add=*/request.version >= ProduceRequest::kFirstAddingVersion,
                    [&broker, call](const auto& refusals) { AppendAll(broker, call, refusals); });
}

}  // namespace ksim::sim
