// KRaft's rules for moving a partition. Meanwhile it has the old replicas and the new alike.

#ifndef SIM_BROKER_REASSIGNMENT_H_
#define SIM_BROKER_REASSIGNMENT_H_

#include "sim/broker/metadata.h"

namespace ksim::sim {

// In place of any that is under way.
void BeginReassignment(PartitionState& state, const BrokerList& target);
void CancelReassignment(PartitionState& state);
void FinishReassignmentIfReady(PartitionState& state);

}  // namespace ksim::sim

#endif  // SIM_BROKER_REASSIGNMENT_H_
