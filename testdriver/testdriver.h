// What a test of a Kafka application includes: the simulation, its faults, the search, and
// matchers. Stream topologies also have a driver of their own, in testdriver/topology/.

#ifndef TESTDRIVER_TESTDRIVER_H_
#define TESTDRIVER_TESTDRIVER_H_

#include "fault/fault.h"                 // IWYU pragma: export
#include "gmock/gmock.h"                 // IWYU pragma: export
#include "gtest/gtest.h"                 // IWYU pragma: export
#include "sim/simulation.h"              // IWYU pragma: export
#include "testdriver/cluster_fixture.h"  // IWYU pragma: export
#include "testdriver/explore.h"          // IWYU pragma: export
#include "testdriver/matchers.h"         // IWYU pragma: export

#endif  // TESTDRIVER_TESTDRIVER_H_
