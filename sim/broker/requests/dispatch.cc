// Routes each request to its handler, its coordinator or the controller.

#include "sim/broker/groups/group_shard.h"
#include "sim/broker/requests/handlers.h"
#include "sim/broker/transactions/transaction_shard.h"

namespace ksim::sim {
namespace {

template <typename RequestType>
concept ForGroup = requires(GroupShard& shard, CallRef<RequestType> call) { shard.Handle(call); };

template <typename RequestType>
concept ForTransaction =
    requires(TransactionShard& shard, CallRef<RequestType> call) { shard.Handle(call); };

template <ForGroup RequestType>
void Serve(Broker& broker, const CallRef<RequestType>& call) {
  std::string_view group_id;
  if constexpr (requires { call->request.member; }) {
    group_id = call->request.member.group_id;
  } else {
    group_id = call->request.group_id;
  }
  // Offsets may be kept under an empty id, for old clients' sake.
  constexpr Request kKind = RequestType::kKind;
  constexpr bool kMayBeEmpty = kKind == Request::kOffsetCommit || kKind == Request::kOffsetFetch ||
                               kKind == Request::kConsumerGroupHeartbeat;
  if ((group_id.empty() && !kMayBeEmpty) || group_id.size() > INT16_MAX)
    return call->Refuse(ErrorCode::kInvalidGroupId);
  const auto [shard, error] = broker.FindGroupShard(group_id);
  shard ? shard->Handle(call) : call->Refuse(error);
}

template <typename RequestType>
void ServeTransaction(Broker& broker, const CallRef<RequestType>& call,
                      std::string_view transactional_id) {
  if (transactional_id.empty() || transactional_id.size() > INT16_MAX)
    return call->Refuse(ErrorCode::kInvalidRequest);
  const auto [shard, error] = broker.FindTransactionShard(transactional_id);
  shard ? shard->Handle(call) : call->Refuse(error);
}

template <ForTransaction RequestType>
void Serve(Broker& broker, const CallRef<RequestType>& call) {
  ServeTransaction(broker, call, call->request.transactional_id);
}

void Serve(Broker& broker, const CallRef<InitProducerIdRequest>& call) {
  const std::optional<std::string>& transactional_id = call->request.transactional_id;
  if (transactional_id) return ServeTransaction(broker, call, *transactional_id);
  call->Reply({.producer = {broker.NewProducerId(), 0}});
}

void Serve(Broker& broker, const CallRef<ListGroupsRequest>& call) {
  for (const auto& [index, shard] : broker.group_shards()) shard->List(call->response);
  call->Answer();
}

void Serve(Broker& broker, const CallRef<DescribeConfigsRequest>& call) {
  const Broker::Topic* topic = broker.FindTopic(call->request.topic);
  if (!IsValidTopicName(call->request.topic))
    return call->Refuse(ErrorCode::kInvalidTopicException);
  if (topic == nullptr) return call->Refuse(ErrorCode::kUnknownTopicOrPartition);
  DescribeConfigsResponse response{.own = topic->state->settings,
                                   .inherited = InheritedTopicSettings(broker.config())};
  for (const auto& [key, value] : response.own) response.inherited.erase(key);
  call->Reply(std::move(response));
}

template <typename RequestType, typename Decide>
void Forward(Broker& broker, const CallRef<RequestType>& call, Decide decide) {
  broker.AskController([call, decide](Controller& controller) -> Callback {
    return [call, response = std::invoke(decide, controller, call->request)]() mutable {
      call->Reply(std::move(response));
    };
  });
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
  Forward(broker, call, [](Controller& controller, const ElectLeadersRequest& request) {
    PartitionResults results;
    for (const TopicPartition& partition : request.partitions) {
      results.partitions.push_back({partition, controller.ElectLeader(partition, request.unclean)});
    }
    return results;
  });
}

}  // namespace

void Broker::Handle(const std::shared_ptr<Call>& call) {
  switch (call->kind()) {
#define KSIM_CASE(name, key) \
  case Request::k##name:     \
    return Serve(*this, std::static_pointer_cast<CallOf<name##Request>>(call));
    KSIM_FOR_EACH_REQUEST(KSIM_CASE)
#undef KSIM_CASE
  }
}

}  // namespace ksim::sim
