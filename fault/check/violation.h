// A broken promise, and how to tell of it.

#ifndef FAULT_CHECK_VIOLATION_H_
#define FAULT_CHECK_VIOLATION_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/history/history.h"

namespace ksim::fault {

// The names under which promises are reported and ignored.
namespace promise {
inline constexpr std::string_view kDurability = "durability";
inline constexpr std::string_view kIsolation = "isolation";
inline constexpr std::string_view kAtomicity = "atomicity";
inline constexpr std::string_view kNoSkip = "no-skip";
inline constexpr std::string_view kNoLoss = "no-loss";
inline constexpr std::string_view kNoDuplicate = "no-duplicate";
inline constexpr std::string_view kOrder = "order";
inline constexpr std::string_view kSameResult = "same-result";
inline constexpr std::string_view kCommits = "commits";
inline constexpr std::string_view kProgress = "progress";
// These four cannot be ignored.
inline constexpr std::string_view kNoCrash = "no-crash";
inline constexpr std::string_view kNoHang = "no-hang";
inline constexpr std::string_view kDeterminism = "determinism";
inline constexpr std::string_view kAssertion = "assertion";

inline constexpr std::string_view kAll[] = {kDurability, kIsolation,   kAtomicity, kNoSkip,
                                            kNoLoss,     kNoDuplicate, kOrder,     kSameResult,
                                            kCommits,    kProgress};
}  // namespace promise

struct RecordName {
  event::Partition partition;
  Offset offset;
};

// Its views and indexes point into the run's history.
struct Violation {
  std::string_view promise;
  std::string detail;
  std::optional<RecordName> record{};
  std::vector<size_t> evidence{};  // Events that show it.
};

// "orders/0@7"
std::string ToString(const RecordName& record);
// In quotes, escaped, and cut short.
std::string Shown(NullableBytes bytes);

struct Story {
  std::string text;      // A few lines, each with its time.
  absl::Duration since;  // The moment to look at.
};

// What happened to the violation's record, among the faults.
Story Tell(const History& history, const Violation& violation);

}  // namespace ksim::fault

#endif  // FAULT_CHECK_VIOLATION_H_
