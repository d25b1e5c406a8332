// What a search tries, and what it demands. docs/search.md is the guide.

#ifndef FAULT_SEARCH_OPTIONS_H_
#define FAULT_SEARCH_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "fault/spec.h"      // IWYU pragma: export
#include "sim/simulation.h"  // IWYU pragma: export

namespace ksim::fault {

// Sets a simulation up, and may run it. It is called once for every run. An exception from it is a
// finding. Unless it ends settled the search then calls Settle, so what its processes refer to must
// outlive it.
using Scenario = std::function<void(Simulation&)>;

enum class Mode : uint8_t {
  kRandom,          // Each seed picks its own faults.
  kKillEverywhere,  // One kill at each request and point in turn, all under `first_seed`.
  kDeterminism,     // As kRandom, but runs each seed twice and compares the histories.
};

struct SearchOptions {
  uint64_t seeds = 200;
  uint64_t first_seed = 1;
  // Real time. With a budget the search goes on until it is spent, whatever `seeds` says.
  absl::Duration budget = absl::InfiniteDuration();
  Mode mode = Mode::kRandom;

  // Each names topics, dependencies or emitted events. Others are held to what the settings of
  // their writers promise.
  std::vector<std::string> exactly_once{};
  std::vector<std::string> at_least_once{};
  std::vector<std::string> at_most_once{};
  std::vector<std::string> in_order{};
  // Those, or promises such as "no-skip".
  std::vector<std::string> ignore{};

  // In place of the default mix, in addition to it, and taken out of it.
  std::vector<Kind> only{};
  std::vector<Kind> also{};
  std::vector<Kind> without{};
  int most_faults = 8;  // In one run.

  SimulationOptions cluster{};  // Its seed is not used.

  int workers = 0;  // Processes; 0 is one for each core.
  // Real time, for one run and for cutting a finding down.
  absl::Duration run_timeout = absl::Minutes(2);
  absl::Duration shrink_budget = absl::Seconds(20);
};

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_OPTIONS_H_
