// Routes each request to its handler or its coordinator.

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
  // Offsets may be kept, and managed, under an empty id, for old clients' sake.
  constexpr Request kKind = RequestType::kKind;
  constexpr bool kMayBeEmpty = kKind == Request::kOffsetCommit || kKind == Request::kOffsetFetch ||
                               kKind == Request::kDescribeGroups ||
                               kKind == Request::kDeleteGroups ||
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
  const ProducerEpoch producer = call->request.producer;
  if ((producer.id == -1) != (producer.epoch == -1))
    return call->Refuse(ErrorCode::kInvalidRequest);
  if (transactional_id) return ServeTransaction(broker, call, *transactional_id);
  call->Reply({.producer = {broker.NewProducerId(), 0}});
}

void Serve(Broker& broker, const CallRef<ListGroupsRequest>& call) {
  for (const auto& [index, shard] : broker.group_shards()) shard->List(call->response);
  call->Answer();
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
