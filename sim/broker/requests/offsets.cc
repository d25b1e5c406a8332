// ListOffsets, OffsetForLeaderEpoch and DeleteRecords, which find and move the ends of a log.

#include "sim/broker/requests/handlers.h"

namespace ksim::sim {
namespace {

Log::Found FindOffset(const Replica& leader, int64_t timestamp_ms, bool read_committed) {
  const Log& log = leader.log();
  const Offset end = read_committed ? log.last_stable_offset() : log.high_watermark();
  if (timestamp_ms == ListOffsetsRequest::kLatest) return {end, -1, leader.state().leader_epoch};
  if (timestamp_ms == ListOffsetsRequest::kEarliest ||
      timestamp_ms == ListOffsetsRequest::kEarliestLocal) {
    const Offset start = log.start_offset();
    return {start, -1,
            start == log.end_offset() ? leader.state().leader_epoch : log.EpochAt(start)};
  }
  if (timestamp_ms < ListOffsetsRequest::kEarliestLocal) return {};
  const Log::Found found = timestamp_ms == ListOffsetsRequest::kMaxTimestamp
                               ? log.FindLatestStamped()
                               : log.FindByTime(timestamp_ms);
  return found.offset < end ? found : Log::Found();
}

}  // namespace

void Serve(Broker& broker, const CallRef<ListOffsetsRequest>& call) {
  for (const auto& [partition, timestamp_ms, leader_epoch] : call->request.partitions) {
    const auto [leader, error] = broker.FindLeader(partition, leader_epoch);
    OffsetsResponse::Partition& result = call->response.partitions.emplace_back(partition, error);
    if (leader == nullptr) continue;
    const Log::Found found = FindOffset(*leader, timestamp_ms, call->request.read_committed);
    if (!leader->high_watermark_is_current() &&
        (timestamp_ms == ListOffsetsRequest::kLatest || found.offset < 0)) {
      result.error = ErrorCode::kOffsetNotAvailable;
    } else {
      result = {partition, ErrorCode::kNone, found.offset, found.timestamp_ms, found.leader_epoch};
    }
  }
  call->Answer();
}

void Serve(Broker& broker, const CallRef<OffsetForLeaderEpochRequest>& call) {
  for (const auto& [partition, current_epoch, epoch] : call->request.partitions) {
    const auto [leader, error] = broker.FindLeader(partition, current_epoch);
    OffsetsResponse::Partition& result = call->response.partitions.emplace_back(partition, error);
    if (leader == nullptr || epoch < 0 || epoch > leader->state().leader_epoch) continue;
    // The current epoch has begun even if it has no records yet.
    const EpochEnd end = leader->log().EndOfEpoch(epoch);
    result.leader_epoch = epoch == leader->state().leader_epoch ? epoch : end.epoch;
    result.offset = end.end_offset;
  }
  call->Answer();
}

void Serve(Broker& broker, const CallRef<DeleteRecordsRequest>& call) {
  for (const auto& [partition, wanted] : call->request.partitions) {
    const auto [leader, error] = broker.FindLeader(partition);
    OffsetsResponse::Partition& result = call->response.partitions.emplace_back(partition, error);
    if (leader == nullptr) continue;
    const Offset offset = wanted == -1 ? leader->log().high_watermark() : wanted;
    if (IsInternalTopic(partition.topic)) {
      result.error = ErrorCode::kInvalidTopicException;
    } else if (!leader->config().deletes) {
      result.error = ErrorCode::kPolicyViolation;
    } else if (offset < 0 || offset > leader->log().high_watermark()) {
      result.error = ErrorCode::kOffsetOutOfRange;
    } else {
      leader->DeleteBefore(offset);
      result.offset = leader->log().start_offset();
    }
  }
  call->Answer();
}

}  // namespace ksim::sim
