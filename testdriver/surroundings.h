// What a test takes from its environment, and what it leaves behind when it fails.

#ifndef TESTDRIVER_SURROUNDINGS_H_
#define TESTDRIVER_SURROUNDINGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ksim {

// KSIM_SEED. Throws SimulationError if it is no number.
std::optional<uint64_t> SeedFromEnvironment();

// Writes a file that is named for the running test to Bazel's test outputs or, without Bazel, to
// the temporary folder. Returns a line that starts with `what` and says where it is.
std::string SaveOutput(std::string_view extension, std::string_view what,
                       std::string_view contents);
// The same for a trace and its timeline page.
std::string SaveTrace(std::string_view trace);

}  // namespace ksim

#endif  // TESTDRIVER_SURROUNDINGS_H_
