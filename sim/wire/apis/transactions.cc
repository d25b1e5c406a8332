// The APIs of idempotent and transactional producers, and those that inspect them.

#include <algorithm>
#include <array>
#include <utility>

#include "sim/protocol/transaction_messages.h"
#include "sim/wire/apis/apis.h"
#include "sim/wire/apis/shared.h"

namespace ksim::sim::wire {
namespace {

constexpr std::array<std::string_view, 8> kStates = {
    "Empty",          "Ongoing",       "PrepareCommit", "PrepareAbort",
    "CompleteCommit", "CompleteAbort", "Dead",          "PrepareEpochFence"};

void Describe(Fields& f, ProducerEpoch& producer) { f(producer.id, producer.epoch); }

// Older versions do not know PRODUCER_FENCED (KIP-588).
ErrorCode InVersion(const Fields& out, int16_t fenced_since, ErrorCode error) {
  const bool unknown = error == ErrorCode::kProducerFenced && out.version() < fenced_since;
  return unknown ? ErrorCode::kInvalidProducerEpoch : error;
}

}  // namespace

Reply InitProducerId(Exchange& exchange, Fields& in) {
  InitProducerIdRequest request;
  in(request.transactional_id, request.transaction_timeout_ms);
  if (in.version() >= 3) Describe(in, request.producer);

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    out(InVersion(out, 4, call->response.error));
    Describe(out, call->response.producer);
  };
}

Reply AddPartitionsToTxn(Exchange& exchange, Fields& in) {
  AddPartitionsToTxnRequest request;
  in(request.transactional_id);
  Describe(in, request.producer);
  in.Partitions(request.partitions);

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    for (PartitionResult& result : call->response.partitions)
      result.error = InVersion(out, 2, result.error);
    out.ThrottleTime();
    PartitionErrors(out, call->response.partitions);
  };
}

Reply AddOffsetsToTxn(Exchange& exchange, Fields& in) {
  AddOffsetsToTxnRequest request;
  in(request.transactional_id);
  Describe(in, request.producer);
  in(request.group_id);

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    out(InVersion(out, 2, call->response.error));
  };
}

Reply TxnOffsetCommit(Exchange& exchange, Fields& in) {
  TxnOffsetCommitRequest request{.version = in.version()};
  in(request.transactional_id, request.member.group_id);
  Describe(in, request.producer);
  in.Since(3, request.member.generation, request.member.member_id, request.member.instance_id);
  in.ByTopic(request.partitions, Naming::kName,
             [&](PartitionOffset& offset) { Position(in, offset, /*leader_epoch_since=*/2); });

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    PartitionErrors(out, call->response.partitions);
  };
}

Reply EndTxn(Exchange& exchange, Fields& in) {
  EndTxnRequest request{.version = in.version()};
  in(request.transactional_id);
  Describe(in, request.producer);
  in(request.commit);

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    out(InVersion(out, 2, call->response.error));
    if (out.version() >= 5) Describe(out, call->response.producer);
  };
}

Reply WriteTxnMarkers(Exchange& exchange, Fields& in) {
  std::vector<CallRef<WriteTxnMarkersRequest>> calls;
  in.Array(calls, [&](CallRef<WriteTxnMarkersRequest>& call) {
    WriteTxnMarkersRequest request;
    Describe(in, request.producer);
    in(request.marker.commit);
    in.Partitions(request.partitions);
    in(request.marker.coordinator_epoch);
    call = exchange.Ask(std::move(request));
  });

  return [calls = std::move(calls)](Fields& out) {
    out.Array(calls, [&](const auto& call) {
      out(call->request.producer.id);
      PartitionErrors(out, call->response.partitions);
    });
  };
}

Reply DescribeProducers(Exchange& exchange, Fields& in) {
  DescribeProducersRequest request;
  in.Partitions(request.partitions);

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    out.ByTopic(call->response.partitions, Naming::kName, [&](const auto& result) {
      out(result.partition.partition, result.error, NullableString());
      out.Array(result.producers, [&](const DescribeProducersResponse::Producer& state) {
        out(state.producer.id, int32_t{state.producer.epoch}, state.last_sequence,
            state.last_timestamp_ms, state.coordinator_epoch, state.transaction_start);
      });
    });
  };
}

Reply DescribeTransactions(Exchange& exchange, Fields& in) {
  return [calls = AskEach<DescribeTransactionsRequest>(exchange, in)](Fields& out) {
    out.ThrottleTime();
    out.Array(calls, [&](const CallRef<DescribeTransactionsRequest>& call) {
      TransactionDescription& found = call->response;
      out(found.error, call->request.transactional_id, found.state, found.timeout_ms,
          found.start_time_ms);
      Describe(out, found.producer);
      out.Partitions(found.written);
    });
  };
}

Reply ListTransactions(Exchange& exchange, Fields& in) {
  ListTransactionsRequest request;
  in(request.states, request.producer_ids);
  in.Since(1, request.older_than_ms);
  in.Since(2, request.id_pattern);

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    std::vector<std::string> unknown_states = call->request.states;
    std::erase_if(unknown_states,
                  [](std::string_view state) { return std::ranges::count(kStates, state) > 0; });
    out.ThrottleTime();
    out(call->response.error, unknown_states);
    out.Array(call->response.transactions, [&](const TransactionDescription& found) {
      out(found.transactional_id, found.producer.id, found.state);
    });
  };
}

}  // namespace ksim::sim::wire
