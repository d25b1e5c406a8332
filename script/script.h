// ksim's script language. A script states its version, and then has one command a line:
//
//   ksim 1
//   seed 17
//   kill billing after OffsetCommit number 2, for 5s   # Any fault of fault/phrases.h.
//
// docs/search.md has the reference.

#ifndef SCRIPT_SCRIPT_H_
#define SCRIPT_SCRIPT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "fault/spec.h"

namespace ksim::script {

inline constexpr int kVersion = 1;
inline constexpr size_t kMaxBytes = size_t{16} << 20;

struct Script {
  std::optional<uint64_t> seed{};
  std::vector<fault::Spec> faults{};
};

// An error starts with "NAME:LINE:COLUMN: ".
absl::StatusOr<Script> Parse(std::string_view text, std::string_view name);
// Under `bazel run`, a relative path is relative to where the user stands.
absl::StatusOr<Script> Read(const std::string& path);

// What Parse reads back. Each line of `comment` becomes one.
std::string ToString(const Script& script, std::string_view comment = "");

}  // namespace ksim::script

#endif  // SCRIPT_SCRIPT_H_
