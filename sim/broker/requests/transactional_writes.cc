// A leader's side of transactions: verifying first writes, offsets within them, and markers.

#include <utility>

#include "sim/broker/groups/group_shard.h"
#include "sim/broker/requests/handlers.h"

namespace ksim::sim {
namespace {

using Refusals = std::map<TopicPartition, ErrorCode>;

constexpr Time kRequestTimeout = 30s;
// Under KIP-890 the leader waits out the markers of the producer's last transaction.
constexpr int kAddAttempts = 6;
constexpr Time kAddBackoff = 20ms;

const Producers::Producer* FindProducer(Broker& broker, const TopicPartition& partition,
                                        int64_t producer_id) {
  const Replica* leader = broker.FindLeader(partition).thing;
  return leader ? leader->log().producers().Find(producer_id) : nullptr;
}

Offset LastMarker(Broker& broker, const TopicPartition& partition, int64_t producer_id) {
  const Producers::Producer* producer = FindProducer(broker, partition, producer_id);
  return producer ? producer->last_marker : -1;
}

struct Verification {
  AddPartitionsToTxnRequest request;
  std::map<TopicPartition, Offset> last_markers;
  absl::AnyInvocable<void(const Refusals&)> done;
  int attempts = 0;
};

void Conclude(Broker& broker, Verification& verification, const PartitionResults& results) {
  Refusals refusals;
  for (auto [partition, error] : results.partitions) {
    // The answer is stale if the transaction has ended here since.
    const bool ended = LastMarker(broker, partition, verification.request.producer.id) !=
                       verification.last_markers.at(partition);
    if (error == ErrorCode::kNone && ended && verification.request.verify_only)
      error = ErrorCode::kInvalidTxnState;
    if (error == ErrorCode::kProducerFenced) error = ErrorCode::kInvalidProducerEpoch;
    if (Unreachable(error)) error = ErrorCode::kCoordinatorNotAvailable;
    if (error != ErrorCode::kNone) refusals[partition] = error;
  }
  verification.done(refusals);
}

void Ask(Broker& broker, std::unique_ptr<Verification> verification) {
  const AddPartitionsToTxnRequest request = verification->request;
  const std::optional<TopicPartition> home =
      broker.CoordinatorPartitionOf(kTransactionsTopic, request.transactional_id);
  const BrokerId coordinator = home ? broker.FindPartition(*home)->leader : kNoBroker;
  if (coordinator == kNoBroker)
    return Conclude(broker, *verification, ErrorFor(request, ErrorCode::kCoordinatorNotAvailable));
  auto answered = [&broker, verification = std::move(verification)](
                      const auto& asked, PartitionResults& results) mutable {
    if (asked.verify_only || results.error != ErrorCode::kConcurrentTransactions ||
        ++verification->attempts == kAddAttempts) {
      return Conclude(broker, *verification, results);
    }
    broker.host().After(kAddBackoff, [&broker, verification = std::move(verification)]() mutable {
      Ask(broker, std::move(verification));
    });
  };
  broker.ChannelTo(coordinator, Broker::Purpose::kVerification)
      .Send(request, kRequestTimeout, std::move(answered));
}

// In words that this version of a producer understands.
ErrorCode AsCommitError(ErrorCode verification, int16_t version) {
  switch (verification) {
    case ErrorCode::kTransactionAbortable:
      return version >= 4 ? verification : ErrorCode::kInvalidTxnState;
    // It is the other coordinator that is missing or busy, so the producer need only try again.
    case ErrorCode::kNotCoordinator:
    case ErrorCode::kCoordinatorNotAvailable:
    case ErrorCode::kConcurrentTransactions:
      return ErrorCode::kCoordinatorLoadInProgress;
    default:
      return verification;
  }
}

}  // namespace

void VerifyTransaction(Broker& broker, AddPartitionsToTxnRequest request, bool add,
                       absl::AnyInvocable<void(const Refusals&)> done) {
  // Where the transaction is open already, or the write will fail anyway, there is nothing to ask.
  std::erase_if(request.partitions, [&](const TopicPartition& partition) {
    const Producers::Producer* producer = FindProducer(broker, partition, request.producer.id);
    return !broker.FindLeader(partition).thing ||
           (producer && producer->transaction_start && producer->epoch == request.producer.epoch);
  });
  if (request.partitions.empty()) return done({});
  auto verification = std::make_unique<Verification>(std::move(request));
  verification->request.verify_only = !add;
  verification->done = std::move(done);
  for (const TopicPartition& partition : verification->request.partitions) {
    verification->last_markers[partition] =
        LastMarker(broker, partition, verification->request.producer.id);
  }
  Ask(broker, std::move(verification));
}

void Serve(Broker& broker, const CallRef<TxnOffsetCommitRequest>& call) {
  const TxnOffsetCommitRequest& request = call->request;
  if (request.member.group_id.empty()) return call->Refuse(ErrorCode::kInvalidGroupId);
  if (!request.producer.valid()) return call->Refuse(ErrorCode::kInvalidProducerIdMapping);
  const std::optional<TopicPartition> home =
      broker.CoordinatorPartitionOf(kOffsetsTopic, request.member.group_id);
  if (!home) return call->Refuse(ErrorCode::kNotCoordinator);
  auto commit = [&broker, call](const Refusals& refusals) {
    const auto [shard, error] = broker.FindGroupShard(call->request.member.group_id);
    if (shard == nullptr || refusals.empty())
      return shard ? shard->Handle(call) : call->Refuse(error);
    call->SetError(AsCommitError(refusals.begin()->second, call->request.version));
    for (auto& [partition, result] : call->response.partitions) {
      if (!broker.FindPartition(partition)) result = ErrorCode::kUnknownTopicOrPartition;
    }
    call->Answer();
  };
  VerifyTransaction(broker, {request.transactional_id, request.producer, {*home}},
                    /*add=*/request.version >= TxnOffsetCommitRequest::kFirstAddingVersion,
                    std::move(commit));
}

void Serve(Broker& broker, const CallRef<WriteTxnMarkersRequest>& call) {
  const WriteTxnMarkersRequest& request = call->request;
  const BatchRef marker = MarkerBatch(request.producer, request.marker, WallMillis(broker.now()));
  std::vector<PendingAppend> pending;
  call->response.partitions.reserve(request.partitions.size());
  for (const TopicPartition& partition : request.partitions) {
    const auto [leader, error] = broker.FindLeader(partition);
    PartitionResult& result = call->response.partitions.emplace_back(partition, error);
    if (leader == nullptr) continue;
    const Replica::Appended appended = leader->has_enough_in_sync()
                                           ? leader->Append(marker)
                                           : Replica::Appended{ErrorCode::kNotEnoughReplicas};
    result.error = appended.error;
    if (result.error != ErrorCode::kNone) continue;
    pending.push_back(
        {leader->state().id, leader->state().leader_epoch, appended.end_offset, &result.error});
    const auto shard = broker.group_shards().find(partition.partition);
    if (partition.topic == kOffsetsTopic && shard != broker.group_shards().end()) {
      shard->second->EndTransaction(request.producer.id, request.marker.commit);
    }
  }
  AnswerOnceReplicated(broker, call, std::move(pending), kRequestTimeout);
}

}  // namespace ksim::sim
