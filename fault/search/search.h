// Searches for faults that break a scenario. Tests use it through KSIM_EXPLORE, in
// testdriver/explore.h; docs/search.md is the guide.
//
// Each call throws SimulationError if its options make no sense.

#ifndef FAULT_SEARCH_SEARCH_H_
#define FAULT_SEARCH_SEARCH_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fault/search/options.h"  // IWYU pragma: export

namespace ksim::fault {

struct Finding {
  std::string promise;  // As in fault/check/violation.h, or a checker's name.
  std::string detail;
  std::string story;  // A few lines on the record that it concerns.
  uint64_t seed = 0;
  std::vector<Spec> faults;  // With the seed, these bring it about.
  size_t faults_before_shrinking = 0;
  std::string trace;  // JSON Lines. Empty if the run died without leaving one.
};

std::ostream& operator<<(std::ostream& out, const Finding& finding);

struct SearchResult {
  std::optional<Finding> finding;  // The first.
  uint64_t runs = 0;
  uint64_t failures = 0;
  std::map<Kind, uint64_t> fired;
  uint64_t faults = 0;
  uint64_t busy_faults = 0;  // Those that struck during a transaction or a rebalance.
  std::string demands;       // A line for each output and checker.
  absl::Duration elapsed;    // Real time, without shrinking.
};

// All but the finding.
std::ostream& operator<<(std::ostream& out, const SearchResult& result);

// How one program takes part in a search.
struct Conduct {
  // It takes every `shards`th run.
  uint64_t shard = 0;
  uint64_t shards = 1;
  bool keep_going = false;  // After a failure, to count them all.
  std::ostream* progress = nullptr;
};

// Runs in worker processes, so the scenario cannot change the caller's memory. The result does not
// depend on their number.
SearchResult Search(const Scenario& scenario, const SearchOptions& options = {},
                    const Conduct& conduct = {});

// One run with these faults and all the checkers, in this process, as suits a debugger.
std::optional<Finding> Reproduce(const Scenario& scenario, const SearchOptions& options,
                                 uint64_t seed, const std::vector<Spec>& faults);

struct Axis {
  std::string name;
  std::vector<std::string> values;
};

// Searches once for each combination of values, which `scenario` is given under the axes' names.
// Writes a row of CSV for each run, whether or not it breaks a promise.
void Sweep(const std::vector<Axis>& axes,
           const std::function<void(Simulation&, const Config&)>& scenario,
           const SearchOptions& options, std::ostream& csv);

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_SEARCH_H_
