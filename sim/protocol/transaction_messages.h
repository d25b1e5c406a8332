// The requests of idempotent and transactional producers, and of their coordinator.

#ifndef SIM_PROTOCOL_TRANSACTION_MESSAGES_H_
#define SIM_PROTOCOL_TRANSACTION_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/protocol/group_messages.h"
#include "sim/protocol/log_messages.h"

namespace ksim::sim {

struct ProducerResponse {
  ErrorCode error = ErrorCode::kNone;
  ProducerEpoch producer;
};

struct InitProducerIdRequest {
  static constexpr Request kKind = Request::kInitProducerId;
  using Response = ProducerResponse;

  std::optional<std::string> transactional_id;
  int32_t transaction_timeout_ms = 60'000;
  ProducerEpoch producer;  // Set to ask for the next epoch of a running producer (KIP-360).
};

struct AddPartitionsToTxnRequest {
  static constexpr Request kKind = Request::kAddPartitionsToTxn;
  using Response = PartitionResults;

  std::string transactional_id;
  ProducerEpoch producer;
  std::vector<TopicPartition> partitions;
  bool verify_only = false;  // A leader asks before it appends a transaction's first batch.
};

struct AddOffsetsToTxnRequest {
  static constexpr Request kKind = Request::kAddOffsetsToTxn;
  using Response = ErrorResponse;

  std::string transactional_id;
  ProducerEpoch producer;
  std::string group_id;
};

struct TxnOffsetCommitRequest {
  static constexpr Request kKind = Request::kTxnOffsetCommit;
  static constexpr int16_t kFirstAddingVersion = 5;  // KIP-890: needs no AddOffsetsToTxn.
  using Response = PartitionResults;

  int16_t version = 3;
  std::string transactional_id;
  ProducerEpoch producer;
  GroupMetadata member;
  std::vector<PartitionOffset> partitions;
};

struct EndTxnRequest {
  static constexpr Request kKind = Request::kEndTxn;
  static constexpr int16_t kFirstBumpingVersion = 5;  // KIP-890: each transaction has its epoch.
  using Response = ProducerResponse;

  int16_t version = 1;
  std::string transactional_id;
  ProducerEpoch producer;
  bool commit = false;
};

struct WriteTxnMarkersRequest {
  static constexpr Request kKind = Request::kWriteTxnMarkers;
  using Response = PartitionResults;

  ProducerEpoch producer;
  Marker marker;
  std::vector<TopicPartition> partitions;
};

struct DescribeProducersResponse {
  struct Producer {
    ProducerEpoch producer;
    int32_t last_sequence = -1;
    int64_t last_timestamp_ms = -1;
    int32_t coordinator_epoch = -1;
    Offset transaction_start = -1;
  };

  struct Partition {
    TopicPartition partition;
    ErrorCode error = ErrorCode::kNone;
    std::vector<Producer> producers;
  };

  ErrorCode error = ErrorCode::kNone;
  std::vector<Partition> partitions;
};

struct DescribeProducersRequest {
  static constexpr Request kKind = Request::kDescribeProducers;
  using Response = DescribeProducersResponse;

  std::vector<TopicPartition> partitions;
};

struct TransactionDescription {
  ErrorCode error = ErrorCode::kNone;
  std::string transactional_id;
  std::string state;
  int32_t timeout_ms = 0;
  int64_t start_time_ms = 0;
  ProducerEpoch producer{0, 0};
  std::vector<TopicPartition> written;
};

struct DescribeTransactionsRequest {
  static constexpr Request kKind = Request::kDescribeTransactions;
  using Response = TransactionDescription;

  std::string transactional_id;
};

struct ListTransactionsResponse {
  ErrorCode error = ErrorCode::kNone;
  std::vector<TransactionDescription> transactions;
};

struct ListTransactionsRequest {
  static constexpr Request kKind = Request::kListTransactions;
  using Response = ListTransactionsResponse;

  // Each lets all through if it is empty or negative.
  std::vector<std::string> states;
  std::vector<int64_t> producer_ids;
  int64_t older_than_ms = -1;
  std::optional<std::string> id_pattern;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_TRANSACTION_MESSAGES_H_
