// What a test of a topology includes: both drivers, their matchers, and GoogleTest.
// docs/streams.md has examples.

#ifndef TESTDRIVER_TOPOLOGY_TOPOLOGY_H_
#define TESTDRIVER_TOPOLOGY_TOPOLOGY_H_

#include "gmock/gmock.h"                         // IWYU pragma: export
#include "gtest/gtest.h"                         // IWYU pragma: export
#include "testdriver/topology/cluster_driver.h"  // IWYU pragma: export
#include "testdriver/topology/driver.h"          // IWYU pragma: export
#include "testdriver/topology/matchers.h"        // IWYU pragma: export

#endif  // TESTDRIVER_TOPOLOGY_TOPOLOGY_H_
