// The part of a Consumer that is the same on every back end.

#ifndef KAFKA_CLIENT_CONSUMER_FRONT_H_
#define KAFKA_CLIENT_CONSUMER_FRONT_H_

#include <memory>

#include "kafka/client/backend.h"

namespace ksim::client {

std::unique_ptr<Consumer> NewConsumerFront(Env& env, const ConsumerSettings& settings,
                                           std::unique_ptr<ConsumerBackend> backend);

}  // namespace ksim::client

#endif  // KAFKA_CLIENT_CONSUMER_FRONT_H_
