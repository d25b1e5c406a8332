// A fixture with a simulated cluster, `sim`.
//
// KSIM_SEED in the environment replaces the seed. A test that fails prints its seed and the end of
// its history, and under Bazel leaves the whole trace and its timeline page in its outputs.

#ifndef TESTDRIVER_CLUSTER_FIXTURE_H_
#define TESTDRIVER_CLUSTER_FIXTURE_H_

#include "gtest/gtest.h"
#include "sim/simulation.h"

namespace ksim {

class ClusterTest : public ::testing::Test {
 protected:
  explicit ClusterTest(const SimulationOptions& options = {});
  ~ClusterTest() override;

  const uint64_t seed;
  Simulation sim;
};

}  // namespace ksim

#endif  // TESTDRIVER_CLUSTER_FIXTURE_H_
