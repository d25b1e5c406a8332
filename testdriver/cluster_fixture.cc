#include "testdriver/cluster_fixture.h"

#include <iostream>
#include <sstream>

#include "testdriver/surroundings.h"

namespace ksim {
namespace {

// For every Simulation in a test program, with this fixture or without.
const bool kReporterSet =
    (SetFailureReporter([](const std::string& message) { ADD_FAILURE() << message; }), true);

}  // namespace

ClusterTest::ClusterTest(const SimulationOptions& options)
    : seed(SeedFromEnvironment().value_or(options.seed)), sim(options.WithSeed(seed)) {}

ClusterTest::~ClusterTest() {
  if (!HasFailure()) return;
  std::ostringstream trace;
  sim.history().WriteTrace(trace);
  std::cout << "Seed " << sim.seed() << " gave " << sim.history() << "\n"
            << SaveTrace(trace.view());
}

}  // namespace ksim
