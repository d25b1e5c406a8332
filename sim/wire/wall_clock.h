// Keeps a simulation's clock to the real one, by waiting for sockets where it would jump.

#ifndef SIM_WIRE_WALL_CLOCK_H_
#define SIM_WIRE_WALL_CLOCK_H_

#include <algorithm>
#include <chrono>
#include <utility>

#include "sim/kernel/scheduler.h"
#include "sim/wire/sockets.h"

namespace ksim::sim::wire {

class WallClock final : public Pacer {
 public:
  WallClock(Scheduler& scheduler, asio::io_context& io)
      : scheduler_(scheduler), io_(io), time_(scheduler.now()) {}

  void Wait(Time until) override {
    until_ = until;
    const Time ahead = until - Read();
    const size_t handled =
        ahead > 0us ? io_.run_one_for(std::min(ahead, kLongestWait)) : io_.poll_one();
    if (handled == 0) CatchUp();
  }

  // The first thing that a socket's handler does.
  void CatchUp() { scheduler_.AdvanceTo(std::min(Read(), until_)); }

 private:
  // So that RunUntil notices a condition that another thread has made true.
  static constexpr Time kLongestWait = 20ms;

  // Follows the system's clock forwards, as after a laptop's sleep, but never backwards.
  Time Read() {
    const auto steady = std::chrono::floor<Time>(std::chrono::steady_clock::now());
    time_ = std::max(RealTime(), time_ + (steady - std::exchange(steady_, steady)));
    return time_;
  }

  Scheduler& scheduler_;
  asio::io_context& io_;
  Time time_;
  Time until_{0};
  std::chrono::time_point<std::chrono::steady_clock, Time> steady_ =
      std::chrono::floor<Time>(std::chrono::steady_clock::now());
};

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_WALL_CLOCK_H_
