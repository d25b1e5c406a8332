#include "kafka/client/backend.h"

#include "kafka/client/consumer_front.h"
#include "kafka/client/producer_front.h"

namespace ksim::client {

template <typename Client>
Owned<Client> BackendEnv::OwnClient(std::unique_ptr<Client> client) {
  auto ownership = std::make_shared<Ownership>(client.get());
  FreeClientIfKilled(ownership);
  return Owned<Client>(client.release(), OwnedDeleter{std::move(ownership)});
}

absl::StatusOr<Owned<Consumer>> BackendEnv::NewConsumer(const Config& config) {
  KSIM_ASSIGN_OR_RETURN(const ConsumerSettings settings, CheckConsumerConfig(base_, config));
  KSIM_ASSIGN_OR_RETURN(auto backend, NewConsumerBackend(settings));
  return OwnClient(NewConsumerFront(*this, settings, std::move(backend)));
}

absl::StatusOr<Owned<Producer>> BackendEnv::NewProducer(const Config& config) {
  KSIM_ASSIGN_OR_RETURN(const ProducerSettings settings, CheckProducerConfig(base_, config));
  KSIM_ASSIGN_OR_RETURN(auto backend, NewProducerBackend(settings));
  return OwnClient(NewProducerFront(*this, settings, std::move(backend)));
}

absl::StatusOr<Owned<Admin>> BackendEnv::NewAdmin(const Config& config) {
  KSIM_ASSIGN_OR_RETURN(const ClientSettings settings, CheckAdminConfig(base_, config));
  KSIM_ASSIGN_OR_RETURN(auto admin, NewAdminBackend(settings));
  return OwnClient(std::move(admin));
}

}  // namespace ksim::client
