// A fault as plain data, which can be drawn at random, written down and read back. Tests build one
// with fault/fault.h.

#ifndef FAULT_SPEC_H_
#define FAULT_SPEC_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "kafka/error.h"
#include "kafka/record.h"
#include "sim/protocol/request.h"  // IWYU pragma: export

namespace ksim::fault {

// fault/fault.h says what each does.
enum class Kind : uint8_t {
  kKill,
  kStop,
  kStall,
  kLosePower,
  kLoseDisk,
  kFillDisk,
  kFailDisk,
  kSkewClock,
  kScaleUp,
  kFailPoint,

  kCrashBroker,
  kShutdownBroker,
  kStallBroker,
  kBrokerLosesPower,
  kBrokerLosesDisk,
  kOutage,
  kRollingRestart,
  kMoveLeader,
  kMoveCoordinator,

  kPartition,
  kOneWayPartition,
  kIsolate,
  kSlowLink,
  kResetConnections,

  kDrop,
  kHold,
  kRefuse,
  kLoseReply,
  kHoldReply,

  kPoisonPill,
  kDuplicateRecord,
  kOversizedRecord,

  kDependencyDown,
  kDependencySlow,
};

inline constexpr int kKindCount = static_cast<int>(Kind::kDependencySlow) + 1;

constexpr bool ActsOnProcess(Kind kind) { return kind <= Kind::kFailPoint; }
constexpr bool ActsOnOneBroker(Kind kind) {
  return kind >= Kind::kCrashBroker && kind <= Kind::kBrokerLosesDisk;
}
constexpr bool ActsOnRequest(Kind kind) { return kind >= Kind::kDrop && kind <= Kind::kHoldReply; }
constexpr bool ActsOnNetwork(Kind kind) {
  return kind >= Kind::kPartition && kind <= Kind::kResetConnections;
}
constexpr bool ActsOnRecords(Kind kind) {
  return kind >= Kind::kPoisonPill && kind <= Kind::kOversizedRecord;
}
constexpr bool ActsOnDependency(Kind kind) { return kind >= Kind::kDependencyDown; }
constexpr bool ActsOnReply(Kind kind) {
  return kind == Kind::kLoseReply || kind == Kind::kHoldReply;
}

struct Trigger {
  enum Type : uint8_t { kNow, kAt, kIn, kBefore, kAfter, kPoint, kWhen };

  bool on_request() const { return type == kBefore || type == kAfter; }

  Type type = kNow;
  absl::Duration time{};
  Request request = Request::kProduce;
  std::string point{};
  std::function<bool()> condition{};

  // Which requests or points count. With neither a process nor a broker, the fault's target's do.
  std::string process{};
  std::optional<BrokerId> broker{};
  std::string topic{};
  std::optional<int32_t> partition{};
  int nth = 1;
  int times = 1;
};

struct Spec {
  Kind kind = Kind::kKill;
  std::string target{};  // A machine, dependency, topic, partition ("orders/0") or group.
  std::string peer{};    // The other end of a link.
  absl::Duration amount{};
  ErrorCode refusal = ErrorCode::kNone;
  absl::Status point_failure = absl::UnavailableError("injected failure");
  Trigger trigger{};
  absl::Duration duration = absl::InfiniteDuration();
};

}  // namespace ksim::fault

#endif  // FAULT_SPEC_H_
