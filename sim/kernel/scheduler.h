// The event queue and the virtual clock. The clock jumps from one timer to the next.

#ifndef SIM_KERNEL_SCHEDULER_H_
#define SIM_KERNEL_SCHEDULER_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "sim/kernel/random.h"
#include "sim/kernel/time.h"

namespace ksim::sim {

class Host;
class Scheduler;

using Callback = absl::AnyInvocable<void()>;

// Runs a callback on a host, at most once each time that it is armed. Timers for one instant fire
// in the order of arming. The callback may destroy its timer, as its last act.
class Timer {
 public:
  Timer(Host& host, Callback callback) : host_(&host), callback_(std::move(callback)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Cancel(); }

  // Replaces any earlier deadline. kNever cancels.
  void ArmAt(Time deadline);
  void ArmIn(Time delay);
  // Keeps a deadline that is earlier.
  void ArmBy(Time deadline) {
    if (!armed() || deadline < deadline_) ArmAt(deadline);
  }
  // After the ordinary timers of that instant, in an order that the host's seed picks.
  void ArmShuffled(Time deadline);
  void Cancel();

  bool armed() const { return slot_ != kIdle; }
  Time deadline() const { return armed() ? deadline_ : kNever; }

 private:
  friend class Host;
  friend class Scheduler;

  static constexpr int32_t kIdle = -1;
  static constexpr int32_t kDeferred = -2;  // Came due while its host was stalled.

  void Arm(Time deadline, uint64_t order);

  Host* host_;
  Callback callback_;
  Time deadline_{0};
  uint64_t order_ = 0;
  int32_t slot_ = kIdle;  // Its place in the scheduler's heap.
  bool pooled_ = false;
};

// One life of a process or broker; a restart gets a new one. Its timers wait while it is stalled,
// and never fire once it is dead.
class Host {
 public:
  Host(Scheduler& scheduler, std::string name, Random random)
      : scheduler_(scheduler), name_(std::move(name)), random_(random) {}

  Scheduler& scheduler() const { return scheduler_; }
  const std::string& name() const { return name_; }
  Random& random() { return random_; }
  Time now() const;

  void At(Time deadline, Callback callback);
  void After(Time delay, Callback callback) { At(now() + delay, std::move(callback)); }

  bool running() const { return state_ == State::kRunning; }
  bool stalled() const { return state_ == State::kStalled; }
  bool dead() const { return state_ == State::kDead; }
  void Stall();
  void Resume();
  void Kill();

 private:
  friend class Scheduler;
  friend class Timer;

  enum class State : uint8_t { kRunning, kStalled, kDead };

  void RequeueDeferred();

  Scheduler& scheduler_;
  std::string name_;
  Random random_;
  State state_ = State::kRunning;
  std::vector<Timer*> deferred_;
};

// Keeps the clock from jumping, while it must follow the wall clock.
class Pacer {
 public:
  virtual ~Pacer() = default;

  // Waits for the outside world, and moves the clock with AdvanceTo, at most to `until`.
  virtual void Wait(Time until) = 0;
};

class Scheduler {
 public:
  explicit Scheduler(uint64_t seed, Time start = {});
  ~Scheduler();

  Time now() const { return now_; }
  // Zero, unless the run began at the real time.
  Time start() const { return start_; }
  const Random& seed() const { return seed_; }

  // The host lives as long as the scheduler. `life` counts the restarts of `name`.
  Host& NewHost(const std::string& name, int life = 0);
  // The host of what belongs to no machine. It never stalls or dies.
  Host& world() { return hosts_.front(); }

  // Fires the next timer that is due by `limit`. False if there is none, or the run has failed.
  bool Step(Time limit);
  // Fires all that are due by `limit`, and moves the clock there.
  void RunUntil(Time limit);
  // Never moves it back. No timer may be due before `time`.
  void AdvanceTo(Time time);
  void SetPacer(Pacer* pacer) { pacer_ = pacer; }
  bool paced() const { return pacer_ != nullptr; }
  // Drops every pending one-off callback, so that what they hold goes before its owners do.
  void Clear();

  // Ends the run. The first failure stands.
  void Fail(std::string message);
  const std::string& failure() const { return failure_; }

  // Counts work done at this instant, and fails the run, naming `host`, when there is no end to it.
  void Charge(const Host& host, int64_t steps) {
    activity_.store(activity_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    if ((steps_now_ += steps) > kMaxStepsPerInstant) FailBusy(host);
  }

  // For the watchdog, which reads them from another thread.
  uint64_t activity() const { return activity_.load(std::memory_order_relaxed); }
  std::atomic<const Host*>& running_code() { return running_code_; }

 private:
  friend class Host;
  friend class Timer;

  static constexpr int64_t kMaxStepsPerInstant = 20'000'000;

  struct Entry {
    Time deadline;
    uint64_t order;
    Timer* timer;

    bool operator<(const Entry& other) const {
      return deadline != other.deadline ? deadline < other.deadline : order < other.order;
    }
  };

  void Insert(Timer& timer);
  void Remove(Timer& timer);
  void Place(size_t slot, const Entry& entry);
  void Fire(Timer& timer);
  void FailBusy(const Host& host);

  Random seed_;
  const Time start_;
  Time now_;
  Pacer* pacer_ = nullptr;
  uint64_t next_order_ = 0;
  int64_t steps_now_ = 0;
  std::string failure_;
  std::atomic<uint64_t> activity_ = 0;
  std::atomic<const Host*> running_code_ = nullptr;
  std::deque<Host> hosts_;
  std::vector<Entry> heap_;
  std::deque<Timer> pool_;
  std::vector<Timer*> spare_;
};

inline Time Host::now() const { return scheduler_.now(); }

}  // namespace ksim::sim

#endif  // SIM_KERNEL_SCHEDULER_H_
