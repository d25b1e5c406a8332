// Runs a case on the topology driver. README.md has the formats.

#ifndef CONFORMANCE_STREAMS_RUN_CASE_H_
#define CONFORMANCE_STREAMS_RUN_CASE_H_

#include <functional>
#include <string>

#include "nlohmann/json.hpp"
#include "testdriver/topology/driver.h"

namespace ksim::conformance {

using Json = nlohmann::json;

// Both throw std::exception for a mistake in the case.
Json ReadCase(const std::string& path);
// Returns an answer shaped like the case's `expect`, which it never reads.
Json RunCase(const Json& test_case,
             const std::function<void(streams::TopologyDriver&)>& after_each_step = nullptr);

}  // namespace ksim::conformance

#endif  // CONFORMANCE_STREAMS_RUN_CASE_H_
