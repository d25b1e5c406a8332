// The APIs that write and read partitions.

#include <algorithm>
#include <map>
#include <utility>

#include "sim/wire/apis/apis.h"
#include "sim/wire/apis/shared.h"
#include "sim/wire/batches.h"

namespace ksim::sim::wire {
namespace {

void LeaderHint(Fields& out, uint32_t tag, const CurrentLeader& leader) {
  out.Tagged(tag, leader.id != kNoBroker,
             [&] { out.Struct([&] { out(leader.id, leader.epoch); }); });
}

// The addresses of the leaders that the partitions' hints name (KIP-951).
template <typename Partition>
void HintedNodes(Fields& out, const Directory& directory,
                 const std::vector<Partition>& partitions) {
  std::vector<BrokerId> leaders;
  for (const Partition& partition : partitions) {
    if (partition.leader.id != kNoBroker && std::ranges::count(leaders, partition.leader.id) == 0)
      leaders.push_back(partition.leader.id);
  }
  out.Tagged(0, !leaders.empty(), [&] {
    out.Array(leaders, [&](BrokerId leader) {
      Node(out, directory, leader);
      out(NullableString());  // The rack.
    });
  });
}

// Whether this version of ListOffsets can ask for `timestamp_ms`. The negative ones are queries.
bool KnowsQuery(int16_t version, int64_t timestamp_ms) {
  const int64_t lowest = version >= 11 ? -6 : std::clamp<int64_t>(4 - version, -5, -2);
  return timestamp_ms >= lowest;
}

}  // namespace

Reply Produce(Exchange& exchange, Fields& in) {
  ProduceRequest request{.version = in.version()};
  BatchInspector inspector(exchange.frame().owner,
                           exchange.directory().cluster.config().request_max_bytes,
                           /*allows_zstd=*/in.version() >= 7);
  in.Since(3, request.transactional_id);
  in(request.acks, request.timeout_ms);
  in.ByTopic(request.partitions, in.IdsSince(13), [&](ProduceRequest::Partition& write) {
    in(write.partition.partition);
    inspector.Read(in.View(), write);
  });
  const auto call = exchange.Ask(std::move(request));
  if (call->request.acks == 0) return nullptr;

  return [call, &exchange](Fields& out) {
    out.ByTopic(call->response.partitions, out.IdsSince(13), [&](const auto& result) {
      out(result.partition.partition, ErrorOf(result), result.base_offset);
      out.Since(2, result.log_append_time_ms);
      out.Since(5, result.log_start_offset);
      if (out.version() >= 8)
        out.Array(result.bad_records, [&](int32_t index) { out(index, NullableString()); });
      out.Since(8, NullableString());
      if (out.version() >= 10) LeaderHint(out, 0, result.leader);
    });
    out.ThrottleTime(1);
    if (out.version() >= 10) HintedNodes(out, exchange.directory(), call->response.partitions);
  };
}

Reply Fetch(Exchange& exchange, Fields& in) {
  FetchRequest request;
  int32_t session_epoch = -1;
  std::vector<TopicPartition> forgotten;
  in.Before(15, /*replica_id=*/int32_t{});
  in(request.max_wait_ms, request.min_bytes, request.max_bytes, request.read_committed);
  in.Since(7, /*session_id=*/int32_t{}, session_epoch);
  in.ByTopic(request.partitions, in.IdsSince(13), [&](FetchRequest::Partition& wanted) {
    in(wanted.partition.partition);
    in.Since(9, wanted.current_leader_epoch);
    in(wanted.fetch_offset);
    in.Since(12, wanted.last_fetched_epoch);
    in.Since(5, /*log_start_offset=*/int64_t{});
    in(wanted.max_bytes);
  });
  if (in.version() >= 7) in.Partitions(forgotten, in.IdsSince(13));
  in.Since(11, /*rack=*/std::string());
  // Like a broker whose cache is full, ksim opens no session, so every fetch must be a full one.
  const bool full = session_epoch == 0 || session_epoch == -1;
  if (!full) request.partitions.clear();
  const auto call = exchange.Ask(std::move(request),
                                 full ? ErrorCode::kNone : ErrorCode::kFetchSessionIdNotFound);

  return [call, &exchange](Fields& out) {
    const FetchResponse& response = call->response;
    out.ThrottleTime();
    out.Since(7, response.partitions.empty() ? response.error : ErrorCode::kNone,
              /*session_id=*/int32_t{0});
    out.ByTopic(response.partitions, out.IdsSince(13), [&](const FetchResponse::Partition& result) {
      out(result.partition.partition, ErrorOf(result), result.high_watermark,
          result.last_stable_offset);
      out.Since(5, result.log_start_offset);
      if (result.error == ErrorCode::kNone ? call->request.read_committed && !result.diverging_epoch
                                           : result.error == ErrorCode::kUnknownTopicOrPartition) {
        out.Array(result.aborted_transactions,
                  [&](const auto& aborted) { out(aborted.producer_id, aborted.first_offset); });
      } else {
        out.Length(-1);
      }
      out.Since(11, /*preferred_read_replica=*/kNoBroker);
      WriteBatches(out, result.batches);
      const EpochEnd diverging = result.diverging_epoch.value_or(EpochEnd());
      out.Tagged(0, result.diverging_epoch.has_value(),
                 [&] { out.Struct([&] { out(diverging.epoch, diverging.end_offset); }); });
      if (out.version() >= 16) LeaderHint(out, 1, result.leader);
    });
    if (out.version() >= 16) HintedNodes(out, exchange.directory(), response.partitions);
  };
}

Reply ListOffsets(Exchange& exchange, Fields& in) {
  ListOffsetsRequest request;
  in(/*replica_id=*/int32_t{});
  in.Since(2, request.read_committed);
  in.ByTopic(request.partitions, Naming::kName, [&](ListOffsetsRequest::Partition& query) {
    in(query.partition.partition);
    in.Since(4, query.current_leader_epoch);
    in(query.timestamp_ms);
  });
  // A partition that is named twice is refused, once.
  std::map<TopicPartition, ErrorCode> refusals;
  std::erase_if(request.partitions, [&](const ListOffsetsRequest::Partition& query) {
    const bool known = KnowsQuery(in.version(), query.timestamp_ms);
    const auto [entry, first] = refusals.try_emplace(
        query.partition, known ? ErrorCode::kNone : ErrorCode::kUnsupportedVersion);
    if (!first) entry->second = ErrorCode::kInvalidRequest;
    return !first;
  });
  in.Since(10, /*timeout_ms=*/int32_t{});

  return [call = exchange.Ask(std::move(request)), refusals = std::move(refusals)](Fields& out) {
    out.ThrottleTime(2);
    out.ByTopic(call->response.partitions, Naming::kName, [&](OffsetsResponse::Partition result) {
      if (const ErrorCode refusal = refusals.at(result.partition); refusal != ErrorCode::kNone)
        result = {result.partition, refusal};
      if (result.error == ErrorCode::kOffsetNotAvailable && out.version() < 5)
        result.error = ErrorCode::kLeaderNotAvailable;
      out(result.partition.partition, result.error, result.timestamp_ms, result.offset);
      out.Since(4, result.leader_epoch);
    });
  };
}

Reply OffsetForLeaderEpoch(Exchange& exchange, Fields& in) {
  OffsetForLeaderEpochRequest request;
  in.Since(3, /*replica_id=*/int32_t{});
  in.ByTopic(request.partitions, Naming::kName, [&](auto& query) {
    in(query.partition.partition, query.current_leader_epoch, query.leader_epoch);
  });

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    out.ByTopic(call->response.partitions, Naming::kName, [&](const auto& result) {
      out(result.error, result.partition.partition, result.leader_epoch, result.offset);
    });
  };
}

Reply DeleteRecords(Exchange& exchange, Fields& in) {
  DeleteRecordsRequest request;
  in.ByTopic(request.partitions, Naming::kName,
             [&](auto& wanted) { in(wanted.partition.partition, wanted.offset); });
  in(request.timeout_ms);

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    out.ByTopic(call->response.partitions, Naming::kName, [&](const auto& result) {
      out(result.partition.partition, result.offset, result.error);
    });
  };
}

}  // namespace ksim::sim::wire
