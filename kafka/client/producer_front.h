// The part of a Producer that is the same on every back end.

#ifndef KAFKA_CLIENT_PRODUCER_FRONT_H_
#define KAFKA_CLIENT_PRODUCER_FRONT_H_

#include <memory>

#include "kafka/client/backend.h"

namespace ksim::client {

std::unique_ptr<Producer> NewProducerFront(Env& env, const ProducerSettings& settings,
                                           std::unique_ptr<ProducerBackend> backend);

}  // namespace ksim::client

#endif  // KAFKA_CLIENT_PRODUCER_FRONT_H_
