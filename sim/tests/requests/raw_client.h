// A client with no logic of its own: one request at a time, and no retries.

#ifndef SIM_TESTS_REQUESTS_RAW_CLIENT_H_
#define SIM_TESTS_REQUESTS_RAW_CLIENT_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "sim/protocol/channel.h"
#include "sim/protocol/group_messages.h"
#include "sim/protocol/log_messages.h"
#include "sim/protocol/transaction_messages.h"
#include "sim/simulation.h"
#include "sim/world.h"

namespace ksim::sim {

// The one partition, group and transactional id that requests name.
inline const TopicPartition kPartition = {"t", 0};
inline const std::string kGroup = "g";
inline const std::string kTransactionalId = "x";

struct Write {
  std::optional<std::string> value;
  std::optional<std::string> key;
  ProducerEpoch producer;
  int32_t sequence = -1;
  bool transactional = false;
  int16_t version = 10;
  int16_t acks = -1;
};

class RawClient {
 public:
  // Creates the topic, on the first `replicas` brokers, and the internal topics.
  explicit RawClient(Simulation& sim, const Config& topic_config = {}, int replicas = 3);

  // Runs until the response has come.
  template <typename RequestType>
  typename RequestType::Response Ask(BrokerId broker, RequestType request) {
    World& world = sim_.world();
    const ChannelOptions options{.client_id = "raw"};
    Channel channel(host_, world.transport(), broker, options);
    std::optional<typename RequestType::Response> response;
    channel.Send(std::move(request), 10min,
                 [&](const auto& /*request*/, auto& answer) { response = std::move(answer); });
    sim_.RunUntil([&] { return response.has_value(); });
    return *std::move(response);
  }

  template <typename RequestType>
  typename RequestType::Response AskGroup(RequestType request) {
    return Ask(sim_.GroupCoordinator(kGroup).id(), std::move(request));
  }

  // Also lets the markers be written.
  template <typename RequestType>
  typename RequestType::Response AskTransaction(RequestType request) {
    request.transactional_id = kTransactionalId;
    auto response = Ask(sim_.TransactionCoordinator(kTransactionalId).id(), std::move(request));
    sim_.RunFor(absl::Milliseconds(100));
    return response;
  }

  ProduceResponse::Partition Produce(const Write& write);
  Offset ListOffset(int64_t timestamp_ms);
  ErrorCode Commit(Offset offset, const GroupMetadata& member = {kGroup});
  // -1 if there is none.
  Offset Committed();

  BrokerId leader() const { return sim_.topic(kPartition.topic).Describe().leader; }
  // What a read_committed consumer would read.
  std::vector<std::string> values() const { return sim_.topic(kPartition.topic).Values(); }

 private:
  Simulation& sim_;
  Host& host_;
};

}  // namespace ksim::sim

#endif  // SIM_TESTS_REQUESTS_RAW_CLIENT_H_
