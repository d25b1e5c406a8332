#include "sim/broker/transactions/transaction_shard.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ksim::sim {
namespace {

using State = Transaction::State;

constexpr Time kMarkerTimeout = 30s;
constexpr Time kMarkerBackoff = 50ms;

std::string KeyOf(std::string_view transactional_id) {
  return ByteWriter().Int<int16_t>(0).String(transactional_id).Take();
}

// Why `producer` may not add to the transaction or be verified against it, if it may not.
ErrorCode CheckWriter(const TransactionShard::Entry* entry, ProducerEpoch producer) {
  if (entry == nullptr || entry->transaction.producer.id != producer.id)
    return ErrorCode::kInvalidProducerIdMapping;
  if (entry->transaction.producer.epoch != producer.epoch) return ErrorCode::kProducerFenced;
  return entry->transaction.ending() ? ErrorCode::kConcurrentTransactions : ErrorCode::kNone;
}

// The answer to an EndTxn that repeats one which was taken up already.
ErrorCode AnswerRepeatedEnd(const Transaction& transaction, bool commit) {
  if (transaction.state == State::kEmpty || transaction.committed() != commit)
    return ErrorCode::kInvalidTxnState;
  return transaction.ending() ? ErrorCode::kConcurrentTransactions : ErrorCode::kNone;
}

}  // namespace

TransactionShard::Entry::Entry(TransactionShard& shard, std::string_view transactional_id)
    : id(transactional_id), timer(shard.broker_.host(), [&shard, this] { shard.OnTimer(*this); }) {}

TransactionShard::TransactionShard(Broker& broker, Replica& replica)
    : broker_(broker), journal_(broker, replica) {
  journal_.Replay([&](const RecordBatch& /*batch*/, const Record& record) {
    ByteReader key(record.key.value_or(""));
    key.Int<int16_t>();
    const std::string id = key.String();
    if (record.value) FindOrCreate(id).transaction = Transaction::Decode(*record.value);
    if (!record.value) entries_.erase(id);
  });
  // A decision that is not replicated yet could still be lost, so nothing may follow from it.
  std::vector<Entry*> loaded;
  for (auto& [id, entry] : entries_) {
    entry.changing = true;
    loaded.push_back(&entry);
  }
  journal_.AfterCommit(
      [this, loaded = std::move(loaded)](ErrorCode error) {
        if (error != ErrorCode::kNone) return;
        for (Entry* entry : loaded) Proceed(*entry);
      },
      kNever);
}

TransactionShard::Entry* TransactionShard::Find(std::string_view transactional_id) {
  const auto found = entries_.find(transactional_id);
  return found == entries_.end() ? nullptr : &found->second;
}

TransactionShard::Entry& TransactionShard::FindOrCreate(std::string_view transactional_id) {
  const std::string_view id = broker_.history().Intern(transactional_id);
  return entries_.try_emplace(id, *this, id).first->second;
}

std::string TransactionShard::Unsettled() const {
  for (const auto& [id, entry] : entries_) {
    if (entry.transaction.open())
      return absl::StrCat("the transaction of \"", id, "\" is ", entry.transaction.state_name());
  }
  return "";
}

void TransactionShard::Handle(const CallRef<InitProducerIdRequest>& call) {
  const InitProducerIdRequest& request = call->request;
  const Time timeout = Millis(request.transaction_timeout_ms);
  if (timeout <= 0us || timeout > broker_.config().transaction_max_timeout)
    return call->Refuse(ErrorCode::kInvalidTransactionTimeout);
  if (!journal_.writable()) return call->Refuse(ErrorCode::kCoordinatorNotAvailable);
  Entry& entry = FindOrCreate(request.transactional_id.value_or(""));
  Transaction next = entry.transaction;
  const bool continues = request.producer.valid() && next.producer.valid();
  const bool repeated = continues && request.producer == next.previous;
  if (entry.changing || next.ending()) return call->Refuse(ErrorCode::kConcurrentTransactions);
  if (continues && !repeated && request.producer != next.producer)
    return call->Refuse(ErrorCode::kProducerFenced);
  if (next.state == State::kOngoing) {
    return BeginEnding(
        entry, /*commit=*/false, /*advance_epoch=*/true, /*fence=*/!continues,
        [call](ErrorCode error) {
          call->Refuse(error == ErrorCode::kNone ? ErrorCode::kConcurrentTransactions : error);
        });
  }
  if (!repeated) {
    next.previous = continues ? next.producer : ProducerEpoch();
    if (!next.producer.valid() || next.epochs_exhausted())
      next.producer = {broker_.NewProducerId(), -1};
    ++next.producer.epoch;
  }
  next.state = State::kEmpty;
  next.started_at = Transaction().started_at;
  next.timeout = timeout;
  Change(entry, next, [call, producer = next.producer](ErrorCode error) {
    error == ErrorCode::kNone ? call->Reply({error, producer}) : call->Refuse(error);
  });
}

void TransactionShard::Handle(const CallRef<AddPartitionsToTxnRequest>& call) {
  const AddPartitionsToTxnRequest& request = call->request;
  const Entry* entry = Find(request.transactional_id);
  PartitionResults results;
  if (request.verify_only) {
    if (const ErrorCode error = CheckWriter(entry, request.producer); error != ErrorCode::kNone)
      return call->Refuse(error);
    for (const TopicPartition& partition : request.partitions) {
      results.partitions.push_back({partition, entry->transaction.partitions.contains(partition)
                                                   ? ErrorCode::kNone
                                                   : ErrorCode::kTransactionAbortable});
    }
    return call->Reply(std::move(results));
  }
  bool all_known = true;
  for (const TopicPartition& partition : request.partitions) {
    const bool known = broker_.FindPartition(partition) != nullptr;
    results.partitions.push_back({partition, known ? ErrorCode::kOperationNotAttempted
                                                   : ErrorCode::kUnknownTopicOrPartition});
    all_known &= known;
  }
  all_known ? AddPartitions(call, request.transactional_id, request.producer, request.partitions)
            : call->Reply(std::move(results));
}

void TransactionShard::Handle(const CallRef<AddOffsetsToTxnRequest>& call) {
  const auto partitions = static_cast<int32_t>(broker_.config().offsets_partitions);
  AddPartitions(
      call, call->request.transactional_id, call->request.producer,
      {{std::string(kOffsetsTopic), CoordinatorPartition(call->request.group_id, partitions)}});
}

void TransactionShard::AddPartitions(const std::shared_ptr<Call>& call,
                                     std::string_view transactional_id, ProducerEpoch producer,
                                     const std::vector<TopicPartition>& partitions) {
  Entry* entry = Find(transactional_id);
  if (entry != nullptr && entry->changing) return call->Refuse(ErrorCode::kConcurrentTransactions);
  if (const ErrorCode error = CheckWriter(entry, producer); error != ErrorCode::kNone)
    return call->Refuse(error);
  Transaction next = entry->transaction;
  next.partitions.insert(partitions.begin(), partitions.end());
  if (next.state == State::kOngoing &&
      next.partitions.size() == entry->transaction.partitions.size())
    return call->Conclude(ErrorCode::kNone);
  if (!journal_.writable()) return call->Refuse(ErrorCode::kCoordinatorNotAvailable);
  if (std::exchange(next.state, State::kOngoing) != State::kOngoing)
    next.started_at = broker_.now();
  Change(*entry, std::move(next), [call](ErrorCode error) { call->Conclude(error); });
}

void TransactionShard::Handle(const CallRef<EndTxnRequest>& call) {
  const EndTxnRequest& request = call->request;
  const bool bumps = request.version >= EndTxnRequest::kFirstBumpingVersion;
  Entry* entry = Find(request.transactional_id);
  if (entry == nullptr) return call->Refuse(ErrorCode::kInvalidProducerIdMapping);
  const Transaction& transaction = entry->transaction;
  const bool repeated =
      bumps && request.producer == transaction.previous && transaction.state != State::kOngoing;
  if (!repeated && transaction.producer.id != request.producer.id)
    return call->Refuse(ErrorCode::kInvalidProducerIdMapping);
  if (!repeated && (transaction.producer != request.producer || (bumps && transaction.ending())))
    return call->Refuse(ErrorCode::kProducerFenced);
  if (entry->changing) return call->Refuse(ErrorCode::kConcurrentTransactions);

  // Under KIP-890 a producer may abort without knowing whether its transaction ever began.
  if (transaction.state != State::kOngoing && (!bumps || repeated || request.commit)) {
    const ErrorCode error = bumps && !repeated ? ErrorCode::kInvalidTxnState
                                               : AnswerRepeatedEnd(transaction, request.commit);
    return error == ErrorCode::kNone ? call->Reply({error, transaction.producer})
                                     : call->Refuse(error);
  }
  if (!journal_.writable()) return call->Refuse(ErrorCode::kCoordinatorNotAvailable);
  BeginEnding(*entry, request.commit, /*advance_epoch=*/bumps, /*fence=*/false,
              [call, &transaction](ErrorCode error) {
                if (error != ErrorCode::kNone) return call->Refuse(error);
                call->Reply({error, transaction.next_producer_id >= 0
                                        ? ProducerEpoch{transaction.next_producer_id, 0}
                                        : transaction.producer});
              });
}

void TransactionShard::Handle(const CallRef<DescribeTransactionsRequest>& call) {
  const Entry* entry = Find(call->request.transactional_id);
  entry ? call->Reply(entry->transaction.Describe(entry->id))
        : call->Refuse(ErrorCode::kTransactionalIdNotFound);
}

// With `fence`, the holder of the old epoch cannot pass for one that merely missed an answer.
void TransactionShard::BeginEnding(Entry& entry, bool commit, bool advance_epoch, bool fence,
                                   Journal::Done done) {
  Transaction next = entry.transaction;
  next.state = commit ? State::kPrepareCommit : State::kPrepareAbort;
  if (advance_epoch) {
    if (next.epochs_exhausted()) next.next_producer_id = broker_.NewProducerId();
    next.previous = fence ? ProducerEpoch() : next.producer;
    ++next.producer.epoch;
  }
  Change(entry, std::move(next), std::move(done));
}

void TransactionShard::Change(Entry& entry, Transaction next, Journal::Done done) {
  next.updated_at = broker_.now();
  if (next.state != entry.transaction.state || next.producer != entry.transaction.producer) {
    broker_.history().Record(event::TransactionChanged{entry.id, next.state_name(),
                                                       next.producer.id, next.producer.epoch});
  }
  journal_.Add(KeyOf(entry.id), next.Encode());
  journal_.Append();
  entry.transaction = std::move(next);
  entry.changing = true;
  entry.timer.Cancel();
  journal_.AfterCommit(
      [this, &entry, done = std::move(done)](ErrorCode error) mutable {
        if (done) done(error);
        if (error == ErrorCode::kNone) Proceed(entry);
      },
      kNever);
}

void TransactionShard::Proceed(Entry& entry) {
  entry.changing = false;
  const Transaction& transaction = entry.transaction;
  const BrokerConfig& config = broker_.config();
  if (transaction.ending()) {
    entry.unmarked = transaction.partitions;
    return SendMarkers(entry);
  }
  const bool ongoing = transaction.state == State::kOngoing;
  const Time due = ongoing ? transaction.started_at + transaction.timeout
                           : transaction.updated_at + config.transactional_id_expiration;
  entry.timer.ArmAt(
      NextSweep(std::max(due, broker_.now()), ongoing ? config.transaction_abort_interval
                                                      : config.transactional_id_check_interval));
}

void TransactionShard::OnTimer(Entry& entry) {
  if (entry.transaction.ending()) return SendMarkers(entry);
  if (entry.transaction.state == State::kOngoing) {
    return BeginEnding(entry, /*commit=*/false, /*advance_epoch=*/true, /*fence=*/true, nullptr);
  }
  journal_.Add(KeyOf(entry.id), std::nullopt);
  journal_.Append();
  entries_.erase(entries_.find(entry.id));
}

void TransactionShard::SendMarkers(Entry& entry) {
  std::erase_if(entry.unmarked, [&](const TopicPartition& partition) {
    return broker_.FindPartition(partition) == nullptr;
  });
  if (entry.unmarked.empty()) return Complete(entry);
  std::map<BrokerId, std::vector<TopicPartition>> by_leader;
  for (const TopicPartition& partition : entry.unmarked)
    by_leader[broker_.FindPartition(partition)->leader].push_back(partition);
  by_leader.erase(kNoBroker);
  entry.marker_requests = static_cast<int>(by_leader.size());
  if (by_leader.empty()) return entry.timer.ArmIn(kMarkerBackoff);
  for (auto& [leader, partitions] : by_leader) {
    WriteTxnMarkersRequest request{entry.transaction.producer,
                                   {entry.transaction.committed(), journal_.epoch()},
                                   std::move(partitions)};
    broker_.ChannelTo(leader, Broker::Purpose::kMarkers)
        .Send(std::move(request), kMarkerTimeout,
              [this, &entry, alive = std::weak_ptr(alive_)](const auto& /*request*/,
                                                            PartitionResults& results) {
                if (!alive.expired()) OnMarkersAnswered(entry, results);
              });
  }
}

void TransactionShard::OnMarkersAnswered(Entry& entry, const PartitionResults& results) {
  for (const auto& [partition, error] : results.partitions) {
    // A partition that knows a later epoch of the producer has no part of this transaction left.
    if (error == ErrorCode::kNone || error == ErrorCode::kInvalidProducerEpoch)
      entry.unmarked.erase(partition);
  }
  if (--entry.marker_requests > 0) return;
  entry.unmarked.empty() ? Complete(entry) : entry.timer.ArmIn(kMarkerBackoff);
}

void TransactionShard::Complete(Entry& entry) {
  Transaction next = entry.transaction;
  next.state = next.committed() ? State::kCompleteCommit : State::kCompleteAbort;
  next.partitions.clear();
  if (next.next_producer_id >= 0) next.producer = {std::exchange(next.next_producer_id, -1), 0};
  Change(entry, std::move(next), nullptr);
}

}  // namespace ksim::sim
