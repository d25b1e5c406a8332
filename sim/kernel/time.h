// Virtual time: microseconds since the simulation began, for instants and intervals alike.
// The kernel does arithmetic on every event, which absl::Duration would make several times dearer.

#ifndef SIM_KERNEL_TIME_H_
#define SIM_KERNEL_TIME_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "absl/time/time.h"

namespace ksim::sim {

using Time = std::chrono::microseconds;
using Millis = std::chrono::milliseconds;
using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// Small enough that a few of them can be added.
inline constexpr Time kNever = Time::max() / 8;

// The wall clock at time zero: 2025-01-01 00:00:00 UTC.
inline constexpr Millis kWallClockStart{1'735'689'600'000};

// Rounds up, so that a wait is never cut short.
inline Time FromAbsl(absl::Duration duration) {
  const Time time(absl::ToInt64Microseconds(duration + absl::Nanoseconds(999)));
  return std::clamp(time, Time(0), kNever);
}
inline absl::Duration ToAbsl(Time time) { return absl::Microseconds(time.count()); }

// A setting in milliseconds, where the largest numbers mean never.
inline Time FromMillis(int64_t millis) {
  return millis >= kNever / 1ms ? kNever : Time(Millis(millis));
}
inline int32_t ToMillis(Time time) {
  return static_cast<int32_t>(std::min<int64_t>(time / 1ms, INT32_MAX));
}

inline int64_t WallMillis(Time time) { return (kWallClockStart + time) / 1ms; }
// Takes any timestamp that a record may claim.
inline Time FromWallMillis(int64_t millis) {
  return FromMillis(std::max<int64_t>(millis, -kNever / 2ms) - kWallClockStart.count());
}

inline Time RealTime() {
  return std::chrono::floor<Time>(std::chrono::system_clock::now().time_since_epoch()) -
         kWallClockStart;
}

// The first sweep after `time`, of sweeps that run every `interval`.
inline Time NextSweep(Time time, Time interval) {
  return time >= kNever ? kNever : (time / interval + 1) * interval;
}

}  // namespace ksim::sim

#endif  // SIM_KERNEL_TIME_H_
