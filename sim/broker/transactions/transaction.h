// What the coordinator knows of one transactional id, and its record in __transaction_state.

#ifndef SIM_BROKER_TRANSACTIONS_TRANSACTION_H_
#define SIM_BROKER_TRANSACTIONS_TRANSACTION_H_

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "sim/kernel/time.h"
#include "sim/protocol/transaction_messages.h"

namespace ksim::sim {

struct Transaction {
  // As numbered in Kafka's records.
  enum class State : int8_t {
    kEmpty,
    kOngoing,
    kPrepareCommit,
    kPrepareAbort,
    kCompleteCommit,
    kCompleteAbort
  };

  static Transaction Decode(std::string_view bytes);
  std::string Encode() const;

  std::string_view state_name() const;
  TransactionDescription Describe(std::string_view transactional_id) const;
  bool ending() const { return state == State::kPrepareCommit || state == State::kPrepareAbort; }
  bool open() const { return state == State::kOngoing || ending(); }
  bool committed() const {
    return state == State::kPrepareCommit || state == State::kCompleteCommit;
  }
  // One epoch is kept in reserve, to fence with.
  bool epochs_exhausted() const { return producer.epoch >= INT16_MAX - 1; }

  ProducerEpoch producer;
  ProducerEpoch previous;         // What a producer holds if it missed the answer that advanced it.
  int64_t next_producer_id = -1;  // Takes over when this transaction has ended.
  Time timeout{0};
  State state = State::kEmpty;
  std::set<TopicPartition> partitions;
  Time started_at = FromWallMillis(-1);
  Time updated_at{0};
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_TRANSACTIONS_TRANSACTION_H_
