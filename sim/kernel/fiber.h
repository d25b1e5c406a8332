// Simulated threads. A blocking call parks its fiber, and the scheduler goes on.

#ifndef SIM_KERNEL_FIBER_H_
#define SIM_KERNEL_FIBER_H_

#include <string>
#include <string_view>
#include <vector>

#include "sim/kernel/context.h"
#include "sim/kernel/scheduler.h"

namespace ksim::sim {

class WaitQueue;

// What a parked fiber waits for, which decides whether a run is settled or deadlocked.
struct Wait {
  enum Kind : uint8_t {
    kIdle,    // For work or a stop request to arrive.
    kSleep,   // For time to pass.
    kKafka,   // For an answer that is due.
    kSignal,  // For another thread's notification.
    kLock,    // For another thread to unlock or to end.
  };

  Kind kind;
  std::string_view what;
};

class Fiber {
 public:
  // Starts at this instant. `body` must not throw.
  Fiber(Host& host, std::string name, absl::AnyInvocable<void() &&> body);
  ~Fiber();

  // Null outside simulated code.
  static Fiber* current();

  Host& host() const { return host_; }
  const std::string& name() const { return name_; }
  bool finished() const { return context_.finished(); }
  const Wait& wait() const { return wait_; }
  Time parked_at() const { return parked_at_; }
  // kNever if only another fiber or an event can wake it.
  Time wakes_at() const { return wake_.deadline(); }

  // Leaves the queue that it waits in, if any, without waking.
  void StopWaiting();

  // These two are called by the fiber itself.
  void Park(Time deadline, Wait wait);
  // Stops here while its host is stalled, and for good once it is dead or the run has failed.
  void Checkpoint() {
    if (!host_.running() || !host_.scheduler().failure().empty())
      Park(host_.now(), {Wait::kSleep, "its turn"});
  }

 private:
  friend class WaitQueue;

  void Run();

  Host& host_;
  std::string name_;
  Context context_;
  Timer wake_;
  Wait wait_{Wait::kSleep, "its start"};
  Time parked_at_;
  WaitQueue* queue_ = nullptr;
};

class WaitQueue {
 public:
  WaitQueue() = default;
  WaitQueue(const WaitQueue&) = delete;
  WaitQueue& operator=(const WaitQueue&) = delete;
  ~WaitQueue() { NotifyAll(); }

  // Parks the current fiber until it is notified, or until the deadline.
  void Park(Time deadline, Wait wait);

  // Parks until `condition` holds, and returns it. Outside a fiber, as when a dead process's
  // objects are destroyed, it does not wait.
  template <typename Condition>
  bool Await(Time deadline, Wait wait, Condition condition) {
    while (!condition()) {
      const Fiber* fiber = Fiber::current();
      if (fiber == nullptr || fiber->host().now() >= deadline) return false;
      Park(deadline, wait);
    }
    return true;
  }

  void NotifyAll();
  bool empty() const { return fibers_.empty(); }

 private:
  friend class Fiber;

  std::vector<Fiber*> fibers_;
};

}  // namespace ksim::sim

#endif  // SIM_KERNEL_FIBER_H_
