// One run, as a worker process is asked for it and reports on it.

#ifndef FAULT_SEARCH_JOB_H_
#define FAULT_SEARCH_JOB_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "fault/spec.h"

namespace ksim::fault {

struct Fired {
  Spec spec;  // Its trigger picks the same site again.
  absl::Duration time{};
  bool busy = false;  // Whether a transaction or a rebalance was under way.
};

struct Job {
  enum Plan : uint8_t {
    kSurvey,   // Learn from runs without faults, and list the sites.
    kRandom,   // The seed picks the faults.
    kListed,   // `faults` fire at their triggers.
    kRetimed,  // Each fires at the first such site from its time on, whatever the site's number.
  };

  Plan plan = kListed;
  uint64_t seed = 1;
  std::vector<Fired> faults{};
  bool twice = false;   // Compare two runs.
  bool traced = false;  // Return the trace.
  bool tallied = false;
};

struct Outcome {
  bool failed() const { return !promise.empty(); }

  uint64_t seed = 0;
  std::vector<Fired> fired{};
  std::string promise{};  // The one that was broken, if any.
  std::string detail{};
  std::string story{};
  std::string trace{};

  // If `tallied`.
  int64_t lost_writes = 0;
  int64_t lost = 0;
  int64_t duplicated = 0;
  absl::Duration recovery{};

  // Of a survey.
  std::string mistake{};  // In the options.
  std::string demands{};
  std::vector<Fired> kills{};
};

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_JOB_H_
