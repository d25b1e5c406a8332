// The coordinator of the transactional ids that hash to one partition of __transaction_state,
// under the older protocol and KIP-890's.

#ifndef SIM_BROKER_TRANSACTIONS_TRANSACTION_SHARD_H_
#define SIM_BROKER_TRANSACTIONS_TRANSACTION_SHARD_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sim/broker/journal.h"
#include "sim/broker/transactions/transaction.h"
#include "sim/protocol/transaction_messages.h"

namespace ksim::sim {

class TransactionShard {
 public:
  struct Entry {
    Entry(TransactionShard& shard, std::string_view transactional_id);

    std::string_view id;
    Transaction transaction;
    bool changing = false;  // Its latest record is not replicated yet.
    std::set<TopicPartition> unmarked;
    int marker_requests = 0;
    Timer timer;  // For the timeout, the expiry, or the next try at markers.
  };

  // Loads what the partition holds, and finishes the transactions that were ending.
  TransactionShard(Broker& broker, Replica& replica);

  const std::map<std::string_view, Entry>& entries() const { return entries_; }
  void Resign() { journal_.Resign(); }
  std::string Unsettled() const;

  void Handle(const CallRef<InitProducerIdRequest>& call);
  void Handle(const CallRef<AddPartitionsToTxnRequest>& call);
  void Handle(const CallRef<AddOffsetsToTxnRequest>& call);
  void Handle(const CallRef<EndTxnRequest>& call);
  void Handle(const CallRef<DescribeTransactionsRequest>& call);

 private:
  Entry* Find(std::string_view transactional_id);
  Entry& FindOrCreate(std::string_view transactional_id);
  void AddPartitions(const std::shared_ptr<Call>& call, std::string_view transactional_id,
                     ProducerEpoch producer, const std::vector<TopicPartition>& partitions);
  // `done` hears when the new state is replicated, or why it will not be.
  void Change(Entry& entry, Transaction next, Journal::Done done);
  void BeginEnding(Entry& entry, bool commit, bool advance_epoch, bool fence, Journal::Done done);
  void Proceed(Entry& entry);
  void OnTimer(Entry& entry);
  void SendMarkers(Entry& entry);
  void OnMarkersAnswered(Entry& entry, const PartitionResults& results);
  void Complete(Entry& entry);

  Broker& broker_;
  Journal journal_;
  std::map<std::string_view, Entry> entries_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // For requests that outlast it.
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_TRANSACTIONS_TRANSACTION_SHARD_H_
