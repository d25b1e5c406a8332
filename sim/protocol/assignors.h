// The ways to share partitions out, for a classic group's leader and for KIP-848's coordinator.

#ifndef SIM_PROTOCOL_ASSIGNORS_H_
#define SIM_PROTOCOL_ASSIGNORS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "kafka/record.h"
#include "sim/protocol/consumer_protocol.h"

namespace ksim::sim {

using PartitionCounts = std::map<std::string, int32_t, std::less<>>;

// A sorted list for each member, in the members' order.
using Plan = std::vector<std::vector<TopicPartition>>;

// Consecutive partitions of each topic; the first members take the remainders.
Plan AssignRange(const std::vector<Subscription>& members, const PartitionCounts& topics);
Plan AssignRoundRobin(const std::vector<Subscription>& members, const PartitionCounts& topics);
// Balanced, and moving as few owned partitions as that allows. Of two claims, the later
// generation's wins.
Plan AssignSticky(const std::vector<Subscription>& members, const PartitionCounts& topics);

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_ASSIGNORS_H_
