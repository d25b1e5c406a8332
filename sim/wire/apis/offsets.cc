// The APIs of committed offsets.

#include <utility>

#include "sim/wire/apis/apis.h"
#include "sim/wire/apis/shared.h"

namespace ksim::sim::wire {

Reply OffsetCommit(Exchange& exchange, Fields& in) {
  OffsetCommitRequest request{.version = in.version()};
  in(request.member.group_id, request.member.generation, request.member.member_id);
  in.Since(7, request.member.instance_id);
  in.Before(5, /*retention_time_ms=*/int64_t{});
  in.ByTopic(request.partitions, in.IdsSince(10),
             [&](PartitionOffset& offset) { Position(in, offset, /*leader_epoch_since=*/6); });

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime(3);
    PartitionErrors(out, call->response.partitions, out.IdsSince(10));
  };
}

Reply OffsetFetch(Exchange& exchange, Fields& in) {
  std::vector<OffsetFetchRequest> requests;
  bool require_stable = false;
  const auto describe_group = [&](OffsetFetchRequest& request) {
    in(request.member.group_id);
    in.Since(9, OrNull{request.member.member_id}, request.member.generation);
    request.all_partitions =
        !in.Partitions(request.partitions, in.IdsSince(10), /*nullable=*/in.version() >= 2);
  };
  in.version() >= 8 ? void(in.Array(requests, describe_group))
                    : describe_group(requests.emplace_back());
  in.Since(7, require_stable);
  std::vector<CallRef<OffsetFetchRequest>> calls;
  calls.reserve(requests.size());
  for (OffsetFetchRequest& request : requests) {
    request.require_stable = require_stable;
    calls.push_back(exchange.Ask(std::move(request)));
  }

  return [calls = std::move(calls)](Fields& out) {
    const auto describe_group = [&](const CallRef<OffsetFetchRequest>& call) {
      OffsetFetchResponse& response = call->response;
      // Version 1 can report the group's error only with each partition.
      if (response.error != ErrorCode::kNone && out.version() >= 2) response.partitions.clear();
      out.Since(8, call->request.member.group_id);
      out.ByTopic(response.partitions, out.IdsSince(10), [&](PartitionOffset& offset) {
        Position(out, offset, /*leader_epoch_since=*/5);
        out(TopicIds::IsUnknown(offset.partition.topic) ? ErrorCode::kUnknownTopicId
                                                        : offset.error);
      });
      out.Since(2, response.error);
    };
    out.ThrottleTime(3);
    out.version() >= 8 ? void(out.Array(calls, describe_group)) : describe_group(calls[0]);
  };
}

Reply OffsetDelete(Exchange& exchange, Fields& in) {
  OffsetDeleteRequest request;
  in(request.group_id);
  in.ByTopic(request.partitions, Naming::kName,
             [&](TopicPartition& partition) { in(partition.partition); });

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    if (call->response.error != ErrorCode::kNone) call->response.partitions.clear();
    out(call->response.error);
    out.ThrottleTime();
    PartitionErrors(out, call->response.partitions);
  };
}

}  // namespace ksim::sim::wire
