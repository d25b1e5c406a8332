#include "sim/broker/reassignment.h"

#include <utility>

namespace ksim::sim {
namespace {

BrokerList Less(BrokerList brokers, const BrokerList& others) {
  for (const BrokerId other : others) brokers = Without(std::move(brokers), other);
  return brokers;
}

void EndWith(PartitionState& state, BrokerList replicas) {
  state.in_sync = Less(state.in_sync, Less(state.replicas, replicas));
  state.replicas = std::move(replicas);
  state.target.clear();
  state.adding.clear();
}

}  // namespace

void BeginReassignment(PartitionState& state, const BrokerList& target) {
  const BrokerList leaving = Less(state.replicas, target);
  state.adding = Less(target, Less(state.replicas, state.adding));
  state.replicas = state.target = target;
  state.replicas.insert(state.replicas.end(), leaving.begin(), leaving.end());
}

void CancelReassignment(PartitionState& state) {
  EndWith(state, Less(state.replicas, state.adding));
}

void FinishReassignmentIfReady(PartitionState& state) {
  const BrokerList behind = Less(state.target, state.in_sync);
  if (behind.size() == state.target.size()) return;
  const bool shrinks = state.adding.size() < state.replicas.size() - state.target.size();
  if (shrinks ? behind.empty() : Less(state.adding, state.in_sync).empty())
    EndWith(state, state.target);
}

}  // namespace ksim::sim
