// KRaft's rules for choosing a partition's leader and its eligible leader replicas (KIP-966).

#ifndef SIM_BROKER_ELECTION_H_
#define SIM_BROKER_ELECTION_H_

#include <vector>

#include "sim/broker/metadata.h"

namespace ksim::sim {

enum class Election : uint8_t {
  kIfNeeded,
  kPreferred,  // The first replica takes over if it can.
  kUnclean,    // Any live replica will do, if no safe one is left.
};

struct Elected {
  PartitionState state;
  bool unclean = false;
};

// Completes `wanted`, an edited copy of `current`: finishes a reassignment that is ready, elects a
// leader and advances the epochs. `unsafe` has restarted without a clean shutdown, so may have lost
// data.
Elected Elect(const PartitionState& current, PartitionState wanted, const TopicConfig& config,
              const std::vector<BrokerState>& brokers, Election election,
              BrokerId unsafe = kNoBroker);

}  // namespace ksim::sim

#endif  // SIM_BROKER_ELECTION_H_
