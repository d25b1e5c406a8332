#include "live/rdkafka/admin_calls.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"

namespace ksim::live::rdkafka {
namespace {

// librdkafka waits for the one broker that it chose, even if that is down. Short attempts, each
// with fresh metadata, let it choose again.
constexpr absl::Duration kFirstReadAttempt = absl::Seconds(2);
constexpr absl::Duration kLongestAttempt = absl::Seconds(30);

bool IsWorthRetrying(ErrorCode code) {
  using enum ErrorCode;
  constexpr ErrorCode kCodes[] = {kTransport,
                                  kTimedOut,
                                  kWaitCoord,
                                  kRequestTimedOut,
                                  kNotController,
                                  kLeaderNotAvailable,
                                  kNotLeaderOrFollower,
                                  kOffsetNotAvailable,
                                  kFencedLeaderEpoch,
                                  kUnknownLeaderEpoch,
                                  kNotCoordinator,
                                  kCoordinatorNotAvailable,
                                  kCoordinatorLoadInProgress};
  return std::ranges::find(kCodes, code) != std::end(kCodes);
}

}  // namespace

absl::Status AdminCalls::Open() {
  Config native = settings_.native;
  if (has_group_) native["group.id"] = kPlaceholderGroup;
  auto handle = std::make_unique<Handle>(env_, nullptr);
  KSIM_RETURN_IF_ERROR(handle->Open(has_group_ ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER, native,
                                    [](rd_kafka_conf_t*) {}));
  handle_ = std::move(handle);
  return absl::OkStatus();
}

absl::Status AdminCalls::PrepareForOffsetFetch() {
  if (std::exchange(has_group_, true)) return absl::OkStatus();
  absl::Status opened = Open();
  has_group_ = opened.ok();
  return opened;
}

absl::Status AdminCalls::Call(const Request& request, Send send, Read read) {
  bool first = true;
  return Retry(request, [&](int timeout_ms) -> absl::Status {
    if (!std::exchange(first, false) || request.changes) {
      // Learns of a controller that is up. Asked about no topic in particular, librdkafka would
      // have the broker create those in its cache.
      const Topic any(rd_kafka_topic_new(handle_->get(), "__consumer_offsets", nullptr));
      KSIM_RETURN_IF_ERROR(FetchMetadata(request, any.get(), timeout_ms).status());
    }
    KSIM_RETURN_IF_ERROR(CheckLeaders(request, timeout_ms));
    const Unique<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(handle_->get(), RD_KAFKA_ADMIN_OP_ANY));
    char unused[128];
    rd_kafka_AdminOptions_set_request_timeout(options.get(), timeout_ms, unused, sizeof(unused));
    rd_kafka_AdminOptions_set_operation_timeout(options.get(), timeout_ms, unused, sizeof(unused));
    const Queue queue(rd_kafka_queue_new(handle_->get()));
    send(handle_->get(), options.get(), queue.get());
    const Unique<rd_kafka_event_t, rd_kafka_event_destroy> result(
        rd_kafka_queue_poll(queue.get(), -1));
    if (const rd_kafka_resp_err_t code = rd_kafka_event_error(result.get())) {
      return handle_->Status(code, request.what, Text(rd_kafka_event_error_string(result.get())));
    }
    return read(result.get());
  });
}

absl::StatusOr<Metadata> AdminCalls::AllTopics() {
  const Request request{.what = "listing topics"};
  Metadata metadata;
  KSIM_RETURN_IF_ERROR(Retry(request, [&](int timeout_ms) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(metadata, FetchMetadata(request, nullptr, timeout_ms));
    return absl::OkStatus();
  }));
  return metadata;
}

absl::Status AdminCalls::Retry(const Request& request,
                               absl::FunctionRef<absl::Status(int)> attempt) {
  const absl::Duration deadline = env_.Uptime() + settings_.api_timeout;
  absl::Duration patience = request.changes ? kLongestAttempt : kFirstReadAttempt;
  while (true) {
    absl::Status status =
        attempt(std::max(Milliseconds(std::min(patience, deadline - env_.Uptime())), 1));
    // Connection errors would pile up in the client's main queue.
    rd_kafka_poll(handle_->get(), 0);
    if (!IsWorthRetrying(ErrorCodeOf(status))) return status;
    if (env_.Uptime() + settings_.retry_backoff >= deadline) {
      if (ErrorCodeOf(status) == ErrorCode::kTimedOut) return status;
      return KafkaError(ErrorCode::kTimedOut,
                        absl::StrCat(status.message(), ", until it timed out"));
    }
    const bool timed_out = ErrorCodeOf(status) == ErrorCode::kTimedOut;
    if (timed_out) patience = std::min(patience * 1.5, kLongestAttempt);
    env_.Sleep(settings_.retry_backoff);
    // The old client would go on asking a frozen broker, or the coordinator that it has cached.
    if (timed_out || ErrorCodeOf(status) == ErrorCode::kNotCoordinator)
      KSIM_RETURN_IF_ERROR(Open());
  }
}

absl::Status AdminCalls::CheckLeaders(const Request& request, int timeout_ms) {
  std::map<std::string_view, Metadata> topics;
  for (const TopicPartition& partition : request.needs_leaders) {
    const std::string what = absl::StrCat(request.what, " of ", ToString(partition));
    Metadata& metadata = topics[partition.topic];
    if (metadata == nullptr) {
      const Topic topic(rd_kafka_topic_new(handle_->get(), partition.topic.c_str(), nullptr));
      if (topic == nullptr) return KafkaError(ErrorCode::kInvalidTopicException, what);
      KSIM_ASSIGN_OR_RETURN(metadata, FetchMetadata(request, topic.get(), timeout_ms));
    }
    if (metadata->topic_cnt != 1) return KafkaError(ErrorCode::kUnknownTopicOrPartition, what);
    const rd_kafka_metadata_topic_t& topic = metadata->topics[0];
    KSIM_RETURN_IF_ERROR(handle_->Status(topic.err, what));
    const std::span partitions(topic.partitions, topic.partition_cnt);
    const auto found =
        std::ranges::find(partitions, partition.partition, &rd_kafka_metadata_partition_t::id);
    if (found == partitions.end()) return KafkaError(ErrorCode::kUnknownTopicOrPartition, what);
    if (found->leader == kNoBroker) return KafkaError(ErrorCode::kLeaderNotAvailable, what);
  }
  return absl::OkStatus();
}

absl::StatusOr<Metadata> AdminCalls::FetchMetadata(const Request& request, rd_kafka_topic_t* topic,
                                                   int timeout_ms) {
  const rd_kafka_metadata_t* metadata = nullptr;
  KSIM_RETURN_IF_ERROR(handle_->Status(
      rd_kafka_metadata(handle_->get(), topic == nullptr ? 1 : 0, topic, &metadata, timeout_ms),
      request.what));
  return Metadata(metadata);
}

}  // namespace ksim::live::rdkafka
