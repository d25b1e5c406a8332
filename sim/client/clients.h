// The simulated clients: models of librdkafka whose background work is events on their process's
// host. They reach brokers only through requests. `context` must outlive them.

#ifndef SIM_CLIENT_CLIENTS_H_
#define SIM_CLIENT_CLIENTS_H_

#include <memory>

#include "kafka/client/backend.h"
#include "sim/client/context.h"

namespace ksim::sim {

std::unique_ptr<client::ConsumerBackend> NewSimulatedConsumer(
    ClientContext& context, const client::ConsumerSettings& settings);
std::unique_ptr<client::ProducerBackend> NewSimulatedProducer(
    ClientContext& context, const client::ProducerSettings& settings);
std::unique_ptr<Admin> NewSimulatedAdmin(ClientContext& context,
                                         const client::ClientSettings& settings);

}  // namespace ksim::sim

#endif  // SIM_CLIENT_CLIENTS_H_
