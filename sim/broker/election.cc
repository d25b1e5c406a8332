#include "sim/broker/election.h"

#include <algorithm>
#include <utility>

#include "sim/broker/reassignment.h"

namespace ksim::sim {
namespace {

// While too few are in sync the high watermark stands still, so those that leave miss nothing.
void UpdateEligible(const PartitionState& current, PartitionState& state, const TopicConfig& config,
                    BrokerId unsafe) {
  BrokerList eligible;
  if (state.in_sync.size() < state.MinInSync(config)) {
    for (const BrokerId broker : state.replicas) {
      const bool complete = Contains(state.eligible, broker) || Contains(current.in_sync, broker);
      if (complete && broker != unsafe && !Contains(state.in_sync, broker))
        eligible.push_back(broker);
    }
  }
  state.eligible = std::move(eligible);
}

}  // namespace

Elected Elect(const PartitionState& current, PartitionState wanted, const TopicConfig& config,
              const std::vector<BrokerState>& brokers, Election election, BrokerId unsafe) {
  Elected elected{.state = std::move(wanted)};
  PartitionState& state = elected.state;
  FinishReassignmentIfReady(state);
  UpdateEligible(current, state, config, unsafe);

  const auto first_of = [&](const BrokerList& candidates) {
    for (const BrokerId broker : state.replicas) {
      if (Contains(candidates, broker) && brokers[broker - 1].active()) return broker;
    }
    return kNoBroker;
  };
  const BrokerList& safe = state.in_sync.empty() ? state.eligible : state.in_sync;
  BrokerId leader = first_of(safe);
  const bool incumbent_stays =
      Contains(safe, state.leader) && first_of({state.leader}) != kNoBroker;
  if (incumbent_stays && !(election == Election::kPreferred && leader == state.replicas.front()))
    leader = state.leader;
  if (leader == kNoBroker) {
    if (safe.empty()) leader = first_of({state.last_leader});
    if (leader == kNoBroker && (election == Election::kUnclean || config.unclean_election))
      leader = first_of(state.replicas);
    elected.unclean = leader != kNoBroker;
  }

  state.leader = leader;
  if (leader != kNoBroker) state.last_leader = leader;
  if (leader != kNoBroker && !Contains(state.in_sync, leader)) {
    state.in_sync = {leader};
    state.eligible = Without(state.eligible, leader);
    if (elected.unclean || state.MinInSync(config) == 1) state.eligible.clear();
  }
  if (leader != current.leader || state.replicas.size() < current.replicas.size())
    ++state.leader_epoch;
  ++state.partition_epoch;
  return elected;
}

}  // namespace ksim::sim
