// The requests that a broker answers itself. Coordinators' requests go to their shards.

#ifndef SIM_BROKER_REQUESTS_HANDLERS_H_
#define SIM_BROKER_REQUESTS_HANDLERS_H_

#include <map>
#include <string>
#include <vector>

#include "sim/broker/broker.h"
#include "sim/protocol/topic_messages.h"
#include "sim/protocol/transaction_messages.h"

namespace ksim::sim {

void Serve(Broker& broker, const CallRef<ProduceRequest>& call);
void Serve(Broker& broker, const CallRef<FetchRequest>& call);
void Serve(Broker& broker, const CallRef<ListOffsetsRequest>& call);
void Serve(Broker& broker, const CallRef<OffsetForLeaderEpochRequest>& call);
void Serve(Broker& broker, const CallRef<DeleteRecordsRequest>& call);
void Serve(Broker& broker, const CallRef<MetadataRequest>& call);
void Serve(Broker& broker, const CallRef<FindCoordinatorRequest>& call);
void Serve(Broker& broker, const CallRef<TxnOffsetCommitRequest>& call);
void Serve(Broker& broker, const CallRef<WriteTxnMarkersRequest>& call);
void Serve(Broker& broker, const CallRef<DescribeProducersRequest>& call);
void Serve(Broker& broker, const CallRef<ListTransactionsRequest>& call);
void Serve(Broker& broker, const CallRef<DescribeConfigsRequest>& call);
void Serve(Broker& broker, const CallRef<CreateTopicsRequest>& call);
void Serve(Broker& broker, const CallRef<DeleteTopicsRequest>& call);
void Serve(Broker& broker, const CallRef<CreatePartitionsRequest>& call);
void Serve(Broker& broker, const CallRef<IncrementalAlterConfigsRequest>& call);
void Serve(Broker& broker, const CallRef<ElectLeadersRequest>& call);
void Serve(Broker& broker, const CallRef<AlterPartitionReassignmentsRequest>& call);
void Serve(Broker& broker, const CallRef<ListPartitionReassignmentsRequest>& call);

// An append whose acknowledgement waits for the in-sync replicas.
struct PendingAppend {
  PartitionId partition;
  int32_t leader_epoch;
  Offset end_offset;
  ErrorCode* outcome;  // In the call's response.
};

// Answers `call` once each append is replicated, has failed or has timed out.
void AnswerOnceReplicated(Broker& broker, std::shared_ptr<Call> call,
                          std::vector<PendingAppend> appends, Time timeout);

// Before a transaction's first write to a partition, its leader asks the coordinator whether the
// partition is part of it, or with `add` makes it so (KIP-890). `done` gets the refusals.
void VerifyTransaction(Broker& broker, AddPartitionsToTxnRequest request, bool add,
                       absl::AnyInvocable<void(const std::map<TopicPartition, ErrorCode>&)> done);

}  // namespace ksim::sim

#endif  // SIM_BROKER_REQUESTS_HANDLERS_H_
