// How a reader leaves out aborted transactions.

#ifndef SIM_PROTOCOL_ABORT_FILTER_H_
#define SIM_PROTOCOL_ABORT_FILTER_H_

#include <cstdint>
#include <set>
#include <vector>

#include "sim/protocol/log_messages.h"

namespace ksim::sim {

// Tells, of batches met in log order, which belong to aborted transactions.
class AbortFilter {
 public:
  explicit AbortFilter(std::vector<AbortedTransaction> aborted);

  bool IsAborted(const StoredBatch& stored);

 private:
  std::vector<AbortedTransaction> ahead_;  // Latest first.
  std::set<int64_t> aborting_;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_ABORT_FILTER_H_
