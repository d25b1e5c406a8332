// What Kafka promises, and what any consumer group should do: checks that need only one run.

#ifndef FAULT_CHECK_LOG_CHECKS_H_
#define FAULT_CHECK_LOG_CHECKS_H_

#include <cstdint>
#include <vector>

#include "fault/check/ledger.h"
#include "fault/check/violation.h"

namespace ksim::fault {

// Durability, isolation, atomicity and no-skip: at most one violation of each for a partition.
std::vector<Violation> CheckLogs(const Ledger& ledger);

// Records that a producer was told were stored and that are gone, whatever it was promised.
int64_t CountLostWrites(const Ledger& ledger);

}  // namespace ksim::fault

#endif  // FAULT_CHECK_LOG_CHECKS_H_
