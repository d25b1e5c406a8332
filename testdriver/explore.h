// A test that searches for the faults that break it. docs/search.md is the guide.
//
//   KSIM_EXPLORE(Billing, LosesNoOrder, {.seeds = 500}) {
//     sim.CreateTopic("orders").Feed(Orders());
//     sim.Start("billing", Billing);
//   }
//
// The body runs once for every seed, in worker processes, with a new `sim`. The options are a
// fault::SearchOptions, and may be left out. An EXPECT or ASSERT that fails in the body is a
// finding too; call `sim.Settle()` before it.

#ifndef TESTDRIVER_EXPLORE_H_
#define TESTDRIVER_EXPLORE_H_

#include "fault/search/search.h"  // IWYU pragma: export

#define KSIM_EXPLORE(suite, name, ...)                                                         \
  static void KsimExplore##suite##name(::ksim::Simulation& sim);                               \
  [[maybe_unused]] static const bool kKsimExplore##suite##name =                               \
      ::ksim::RegisterExploration(#suite, #name, __FILE__, __LINE__, KsimExplore##suite##name, \
                                  [] { return ::ksim::fault::SearchOptions(__VA_ARGS__); });   \
  static void KsimExplore##suite##name([[maybe_unused]] ::ksim::Simulation& sim)

namespace ksim {

// What KSIM_EXPLORE does, for tests that are made in a loop. Call it before RUN_ALL_TESTS.
bool RegisterExploration(const std::string& suite, const std::string& name, const char* file,
                         int line, const fault::Scenario& scenario,
                         const std::function<fault::SearchOptions()>& options);

}  // namespace ksim

#endif  // TESTDRIVER_EXPLORE_H_
