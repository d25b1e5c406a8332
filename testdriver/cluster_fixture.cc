#include "testdriver/cluster_fixture.h"

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace ksim {
namespace {

// For every Simulation in a test program, with this fixture or without.
const bool kReporterSet =
    (SetFailureReporter([](const std::string& message) { ADD_FAILURE() << message; }), true);

uint64_t ChosenSeed(uint64_t otherwise) {
  const char* text = std::getenv("KSIM_SEED");
  uint64_t seed = otherwise;
  if (text != nullptr && !absl::SimpleAtoi(text, &seed)) {
    throw SimulationError(absl::StrCat("KSIM_SEED is \"", text, "\", but must be a whole number"));
  }
  return seed;
}

SimulationOptions WithSeed(SimulationOptions options, uint64_t seed) {
  options.seed = seed;
  return options;
}

}  // namespace

ClusterTest::ClusterTest(const SimulationOptions& options)
    : seed(ChosenSeed(options.seed)), sim(WithSeed(options, seed)) {}

ClusterTest::~ClusterTest() {
  if (!HasFailure()) return;
  std::cout << "Seed " << seed << " gave " << sim.history() << "\n";
  if (const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR")) {
    const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
    const std::string name = absl::StrReplaceAll(
        absl::StrCat(test.test_suite_name(), ".", test.name(), ".jsonl"), {{"/", "_"}});
    std::ofstream trace(absl::StrCat(outputs, "/", name));
    sim.history().WriteTrace(trace);
    std::cout << "The whole trace is " << name << " in the test's outputs.\n";
  }
}

}  // namespace ksim
