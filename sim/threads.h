// The threads of one life of a process, their locks, and the detection of deadlocks among them.

#ifndef SIM_THREADS_H_
#define SIM_THREADS_H_

#include <list>
#include <memory>
#include <string>
#include <unordered_map>

#include "kafka/env.h"
#include "sim/kernel/fiber.h"

namespace ksim::sim {

class Threads {
 public:
  // `on_exception` hears of one that escapes a thread.
  Threads(Host& host, absl::AnyInvocable<void(absl::Status)> on_exception)
      : host_(host), on_exception_(std::move(on_exception)) {}

  std::unique_ptr<Thread> Spawn(std::string name, absl::AnyInvocable<void() &&> body);
  std::unique_ptr<Monitor> NewMonitor();
  // Frees every stack, unwinding none. Not for the threads themselves to call.
  void Abandon();

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const Strand& strand : strands_) {
      if (!strand.fiber->finished()) visit(*strand.fiber);
    }
  }
  // A description, if every thread waits for another with no timeout.
  std::string Deadlock() const;

 private:
  class SimulatedThread;
  class SimulatedMonitor;

  struct Strand {
    std::unique_ptr<Fiber> fiber;
    const Fiber* const* waits_for = nullptr;  // The holder of a lock, or a thread being joined.
  };

  // Parks on `queue` until `holder` is null, and fails the run if that closes a cycle.
  void AwaitRelease(WaitQueue& queue, const Fiber* const& holder, std::string_view what);
  Strand* Find(const Fiber* fiber) const;

  Host& host_;
  absl::AnyInvocable<void(absl::Status)> on_exception_;
  std::list<Strand> strands_;
  std::unordered_map<const Fiber*, Strand*> by_fiber_;
};

}  // namespace ksim::sim

#endif  // SIM_THREADS_H_
