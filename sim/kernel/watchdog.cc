#include "sim/kernel/watchdog.h"

#include <pthread.h>

#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "fmt/base.h"

namespace ksim::sim {
namespace {

constexpr Millis kRound = 100ms;

}  // namespace

// One thread serves all of a program's simulations, since starting one costs as much as a small
// run.
class Watchdog::Patrol {
 public:
  static Patrol& Get() {
    static Patrol& patrol = *new Patrol;
    return patrol;
  }

  void Add(Watchdog* watchdog) {
    const std::scoped_lock lock(mutex_);
    watchdogs_.push_back(watchdog);
    if (!std::exchange(started_, true)) std::thread([this] { Run(); }).detach();
  }

  void Remove(Watchdog* watchdog) {
    const std::scoped_lock lock(mutex_);
    std::erase(watchdogs_, watchdog);
  }

 private:
  // A forked child, such as a death test's, has no thread until it starts its own.
  Patrol() {
    pthread_atfork([] { Get().mutex_.lock(); }, [] { Get().mutex_.unlock(); },
                   [] {
                     Get().started_ = false;
                     Get().mutex_.unlock();
                   });
  }

  void Run() {
    while (true) {
      std::this_thread::sleep_for(kRound);
      const std::scoped_lock lock(mutex_);
      for (Watchdog* watchdog : watchdogs_) watchdog->Inspect();
    }
  }

  std::mutex mutex_;
  std::vector<Watchdog*> watchdogs_;
  bool started_ = false;
};

Watchdog::Watchdog(Scheduler& scheduler, absl::Duration patience)
    : scheduler_(scheduler), patience_(patience) {
  Patrol::Get().Add(this);
}

Watchdog::~Watchdog() { Patrol::Get().Remove(this); }

void Watchdog::Inspect() {
  const Host* host = scheduler_.running_code().load(std::memory_order_acquire);
  const uint64_t activity = scheduler_.activity();
  const bool stuck = std::exchange(last_activity_, activity) == activity && host != nullptr;
  stuck_for_ = stuck ? stuck_for_ + ToAbsl(kRound) : absl::ZeroDuration();
  if (!stuck || stuck_for_ < patience_) return;
  fmt::println(
      stderr,
      "ksim: process \"{}\" never blocks: it has not called its Env for {} of real time. "
      "It is in an endless loop, or waits on a real lock, thread, socket or clock in place "
      "of its Env's. If it is only slow, raise SimulationOptions::hang_timeout.",
      host->name(), absl::FormatDuration(stuck_for_));
  std::abort();
}

}  // namespace ksim::sim
