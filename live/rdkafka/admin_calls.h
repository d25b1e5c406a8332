// Makes librdkafka's asynchronous admin requests block, and retries them as Java's client does.

#ifndef LIVE_RDKAFKA_ADMIN_CALLS_H_
#define LIVE_RDKAFKA_ADMIN_CALLS_H_

#include <span>
#include <string>
#include <vector>

#include "kafka/client/settings.h"
#include "live/rdkafka/handle.h"

namespace ksim::live::rdkafka {

// The array that one of librdkafka's `getter(owner, &count)` functions returns.
template <typename Getter, typename Owner>
auto Items(Getter getter, const Owner* owner) {
  size_t count = 0;
  auto* items = getter(owner, &count);
  return std::span(items, count);
}

class AdminCalls {
 public:
  struct Request {
    std::string what;
    // A change is given longer before it is sent again, since its second copy may be refused.
    bool changes = false;
    // Checked to exist first: librdkafka would wait for them until the timeout.
    std::vector<TopicPartition> needs_leaders{};
  };
  using Send = absl::FunctionRef<void(rd_kafka_t*, rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;
  using Read = absl::FunctionRef<absl::Status(const rd_kafka_event_t*)>;

  AdminCalls(Env& env, client::ClientSettings settings)
      : env_(env), settings_(std::move(settings)) {}

  // Replaces the librdkafka client, if there is one.
  absl::Status Open();
  // librdkafka 2.14 crashes if a client without a group is refused an OffsetFetch by a broker
  // that is not the coordinator.
  absl::Status PrepareForOffsetFetch();
  const Handle& handle() const { return *handle_; }

  // Sends, and has `read` look at the result, until that succeeds or fails for good.
  absl::Status Call(const Request& request, Send send, Read read);
  absl::StatusOr<Metadata> AllTopics();

 private:
  absl::Status Retry(const Request& request, absl::FunctionRef<absl::Status(int)> attempt);
  absl::Status CheckLeaders(const Request& request, int timeout_ms);
  // Of all topics if `topic` is null.
  absl::StatusOr<Metadata> FetchMetadata(const Request& request, rd_kafka_topic_t* topic,
                                         int timeout_ms);

  Env& env_;
  const client::ClientSettings settings_;
  bool has_group_ = false;
  std::unique_ptr<Handle> handle_;
};

}  // namespace ksim::live::rdkafka

#endif  // LIVE_RDKAFKA_ADMIN_CALLS_H_
