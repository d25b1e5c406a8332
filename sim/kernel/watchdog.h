// Catches simulated code that spins, or blocks the real thread, without ever calling its Env.
// Nothing can interrupt such code, so the watchdog names its process and aborts the program.

#ifndef SIM_KERNEL_WATCHDOG_H_
#define SIM_KERNEL_WATCHDOG_H_

#include "absl/time/time.h"
#include "sim/kernel/scheduler.h"

namespace ksim::sim {

class Watchdog {
 public:
  // `patience` is real time. Time spent stopped in a debugger does not count.
  Watchdog(Scheduler& scheduler, absl::Duration patience);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

 private:
  class Patrol;

  void Inspect();

  Scheduler& scheduler_;
  absl::Duration patience_;
  absl::Duration stuck_for_;
  uint64_t last_activity_ = 0;
};

}  // namespace ksim::sim

#endif  // SIM_KERNEL_WATCHDOG_H_
