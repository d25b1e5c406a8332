// Metadata and FindCoordinator, which tell clients where to go. Both may start creating a topic.

#include "sim/broker/requests/handlers.h"

namespace ksim::sim {
namespace {

std::shared_ptr<const TopicMetadata> Describe(Broker::Topic& topic) {
  if (topic.described) return topic.described;
  TopicMetadata described{.name = std::string(topic.state->name), .id = topic.state->id};
  described.partitions.reserve(topic.partitions.size());
  for (const auto& [state, replica] : topic.partitions) {
    described.partitions.push_back({{state->leader,
                                     {state->replicas.begin(), state->replicas.end()},
                                     {state->in_sync.begin(), state->in_sync.end()}},
                                    state->leader_epoch});
  }
  return topic.described = std::make_shared<const TopicMetadata>(std::move(described));
}

std::shared_ptr<const TopicMetadata> Describe(Broker& broker, const std::string& name,
                                              bool may_create) {
  if (Broker::Topic* topic = broker.FindTopic(name)) return Describe(*topic);
  const bool valid = IsValidTopicName(name);
  if (valid && may_create && broker.config().auto_create_topics) broker.AutoCreate(name);
  return std::make_shared<const TopicMetadata>(
      name, valid ? ErrorCode::kUnknownTopicOrPartition : ErrorCode::kInvalidTopicException);
}

}  // namespace

void Serve(Broker& broker, const CallRef<MetadataRequest>& call) {
  MetadataResponse& response = call->response;
  for (BrokerId id = 1; id <= std::ssize(broker.brokers()); ++id) {
    if (!broker.brokers()[id - 1].fenced) response.brokers.push_back(id);
  }
  if (const auto& names = call->request.topics) {
    for (const std::string& name : *names)
      response.topics.push_back(Describe(broker, name, call->request.allow_auto_topic_creation));
  } else {
    for (const auto& [name, topic] : broker.topics()) response.topics.push_back(Describe(*topic));
  }
  call->Answer();
}

void Serve(Broker& broker, const CallRef<FindCoordinatorRequest>& call) {
  const std::string_view topic = call->request.transactional ? kTransactionsTopic : kOffsetsTopic;
  const std::optional<TopicPartition> home =
      broker.CoordinatorPartitionOf(topic, call->request.key);
  if (!home) broker.AutoCreate(std::string(topic));
  const BrokerId leader = home ? broker.FindPartition(*home)->leader : kNoBroker;
  call->Reply(
      {leader == kNoBroker ? ErrorCode::kCoordinatorNotAvailable : ErrorCode::kNone, leader});
}

}  // namespace ksim::sim
