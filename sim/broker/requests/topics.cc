// The requests that manage topics. All but DescribeConfigs are forwarded to the controller.

#include <functional>
#include <utility>

#include "sim/broker/requests/handlers.h"

namespace ksim::sim {
namespace {

template <typename RequestType, typename Decide>
void Forward(Broker& broker, const CallRef<RequestType>& call, Decide decide) {
  broker.AskController([call, decide](Controller& controller) -> Callback {
    return [call, response = std::invoke(decide, controller, call->request)]() mutable {
      call->Reply(std::move(response));
    };
  });
}

PartitionResults ElectLeaders(Controller& controller, const ElectLeadersRequest& request) {
  PartitionResults results;
  for (const TopicPartition& partition :
       request.all_partitions ? controller.AllPartitions() : request.partitions) {
    const ErrorCode error = controller.ElectLeader(partition, request.unclean);
    if (!request.all_partitions || error != ErrorCode::kElectionNotNeeded)
      results.partitions.push_back({partition, error});
  }
  return results;
}

ReassignmentsResponse Reassign(Controller& controller,
                               const AlterPartitionReassignmentsRequest& request) {
  ReassignmentsResponse response;
  for (const auto& [partition, replicas] : request.partitions) {
    auto [error, message] = controller.Reassign(partition, replicas);
    response.partitions.push_back({partition, error, std::move(message)});
  }
  return response;
}

ReassignmentsResponse ListReassignments(Controller& controller,
                                        const ListPartitionReassignmentsRequest& request) {
  ReassignmentsResponse response;
  for (const TopicPartition& partition :
       request.all_partitions ? controller.AllPartitions() : request.partitions) {
    const PartitionState* state = controller.FindPartition(partition);
    if (state == nullptr || state->target.empty()) continue;
    Reassignment& listed = response.partitions.emplace_back(partition);
    for (const BrokerId replica : state->replicas) {
      listed.replicas.push_back(replica);
      if (Contains(state->adding, replica)) listed.adding.push_back(replica);
      if (!Contains(state->target, replica)) listed.removing.push_back(replica);
    }
  }
  return response;
}

}  // namespace

void Serve(Broker& broker, const CallRef<DescribeConfigsRequest>& call) {
  if (call->request.of_broker) return call->Reply(DescribeBrokerSettings(broker.config()));
  if (!IsValidTopicName(call->request.topic))
    return call->Refuse(ErrorCode::kInvalidTopicException);
  const Broker::Topic* topic = broker.FindTopic(call->request.topic);
  if (topic == nullptr) return call->Refuse(ErrorCode::kUnknownTopicOrPartition);
  call->Reply(DescribeTopicSettings(broker.config(), topic->state->settings));
}

void Serve(Broker& broker, const CallRef<CreateTopicsRequest>& call) {
  Forward(broker, call, &Controller::CreateTopic);
}
void Serve(Broker& broker, const CallRef<DeleteTopicsRequest>& call) {
  Forward(broker, call, &Controller::DeleteTopic);
}
void Serve(Broker& broker, const CallRef<CreatePartitionsRequest>& call) {
  Forward(broker, call, &Controller::CreatePartitions);
}
void Serve(Broker& broker, const CallRef<IncrementalAlterConfigsRequest>& call) {
  Forward(broker, call, &Controller::AlterConfig);
}
void Serve(Broker& broker, const CallRef<ElectLeadersRequest>& call) {
  Forward(broker, call, ElectLeaders);
}
void Serve(Broker& broker, const CallRef<AlterPartitionReassignmentsRequest>& call) {
  Forward(broker, call, Reassign);
}
void Serve(Broker& broker, const CallRef<ListPartitionReassignmentsRequest>& call) {
  Forward(broker, call, ListReassignments);
}

}  // namespace ksim::sim
