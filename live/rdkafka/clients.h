// Kafka's clients on librdkafka. Each logs to `env`, which must outlive it.

#ifndef LIVE_RDKAFKA_CLIENTS_H_
#define LIVE_RDKAFKA_CLIENTS_H_

#include <memory>

#include "kafka/client/backend.h"

namespace ksim::live::rdkafka {

absl::StatusOr<std::unique_ptr<client::ConsumerBackend>> NewConsumer(
    Env& env, const client::ConsumerSettings& settings);
absl::StatusOr<std::unique_ptr<client::ProducerBackend>> NewProducer(
    Env& env, const client::ProducerSettings& settings);
absl::StatusOr<std::unique_ptr<Admin>> NewAdmin(Env& env, const client::ClientSettings& settings);

// Blocks until a broker answers or `env` is stopping. Fails with the address and the cause: at
// once if TLS or SASL is refused, and otherwise after a few seconds.
absl::Status AwaitBroker(Env& env, const client::ClientSettings& settings);

}  // namespace ksim::live::rdkafka

#endif  // LIVE_RDKAFKA_CLIENTS_H_
