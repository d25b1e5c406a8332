// A consumer's Fetch: waits for `min_bytes`, and keeps within the limits after the first batch.
// Fetch sessions and fetching from followers are not modelled.

#include <algorithm>
#include <utility>

#include "sim/broker/requests/handlers.h"

namespace ksim::sim {
namespace {

Offset VisibleEnd(const Log& log, bool read_committed) {
  return read_committed ? log.last_stable_offset() : log.high_watermark();
}

bool InRange(const Log& log, Offset offset) {
  return log.start_offset() <= offset && offset <= log.end_offset();
}

// An error on any partition ends the wait too.
bool IsReady(Broker& broker, const FetchRequest& request) {
  int64_t bytes = 0;
  for (const FetchRequest::Partition& wanted : request.partitions) {
    const Replica* leader = broker.FindLeader(wanted.partition, wanted.current_leader_epoch).thing;
    if (leader == nullptr) return true;
    const Log& log = leader->log();
    if (!InRange(log, wanted.fetch_offset) ||
        log.Divergence(wanted.fetch_offset, wanted.last_fetched_epoch))
      return true;
    int64_t here = 0;
    for (const Log::Entry& entry :
         log.Between(wanted.fetch_offset, VisibleEnd(log, request.read_committed))) {
      here += entry.batch->size_bytes();
      if (bytes + here >= request.min_bytes) return true;
      if (here >= wanted.max_bytes) break;
    }
    bytes += here;
  }
  return request.partitions.empty() || request.min_bytes <= 0;
}

FetchResponse Read(Broker& broker, const FetchRequest& request) {
  FetchResponse response;
  response.partitions.reserve(request.partitions.size());
  int64_t left = std::min<int64_t>(request.max_bytes, broker.config().fetch_max_bytes);
  bool first = true;
  for (const FetchRequest::Partition& wanted : request.partitions) {
    const auto [leader, error] = broker.FindLeader(wanted.partition, wanted.current_leader_epoch);
    FetchResponse::Partition& result = response.partitions.emplace_back(wanted.partition, error);
    result.leader = broker.Redirect(wanted.partition, error);
    if (leader == nullptr) continue;
    const Log& log = leader->log();
    const auto divergence = log.Divergence(wanted.fetch_offset, wanted.last_fetched_epoch);
    if (wanted.last_fetched_epoch > leader->state().leader_epoch ||
        (!divergence && !InRange(log, wanted.fetch_offset))) {
      result.error = ErrorCode::kOffsetOutOfRange;
      continue;
    }
    result.high_watermark = log.high_watermark();
    result.last_stable_offset = log.last_stable_offset();
    result.log_start_offset = log.start_offset();
    result.diverging_epoch = divergence;
    if (divergence) continue;

    const int64_t allowed = std::min<int64_t>(wanted.max_bytes, left);
    int64_t budget = allowed;
    result.batches =
        log.Read(wanted.fetch_offset, VisibleEnd(log, request.read_committed), budget, first);
    if (result.batches.empty()) continue;
    left -= allowed - budget;
    first = false;
    if (request.read_committed) {
      result.aborted_transactions =
          log.producers().AbortedBetween(wanted.fetch_offset, result.batches.back().next_offset());
    }
  }
  return response;
}

}  // namespace

void Serve(Broker& broker, const CallRef<FetchRequest>& call) {
  auto attempt = [&broker, call](bool expired) {
    if (!expired && !IsReady(broker, call->request)) return false;
    call->Reply(Read(broker, call->request));
    return true;
  };
  if (attempt(/*expired=*/call->request.max_wait_ms <= 0)) return;
  const auto waiter = broker.purgatory().Add(Millis(call->request.max_wait_ms), std::move(attempt));
  for (const FetchRequest::Partition& wanted : call->request.partitions)
    broker.FindLeader(wanted.partition).thing->watchers().Add(waiter);
}

}  // namespace ksim::sim
