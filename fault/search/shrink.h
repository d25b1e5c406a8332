// Cuts a failing run down to the faults that matter.

#ifndef FAULT_SEARCH_SHRINK_H_
#define FAULT_SEARCH_SHRINK_H_

#include <functional>

#include "fault/search/job.h"

namespace ksim::fault {

// Returns a run that breaks the same promise, with as few, plain and short faults as it finds in
// the time.
Outcome Shrink(Outcome failure, const std::function<Outcome(const Job&)>& run,
               absl::Duration budget);

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_SHRINK_H_
