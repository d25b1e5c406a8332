#include "sim/threads.h"

#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ksim::sim {
namespace {

absl::Status RunCatching(absl::AnyInvocable<void() &&> body) {
  try {
    std::move(body)();
    return absl::OkStatus();
  } catch (const std::exception& exception) {
    return absl::InternalError(absl::StrCat("uncaught exception: ", exception.what()));
  } catch (...) {
    return absl::InternalError("uncaught exception");
  }
}

std::string DescribeWait(const Fiber& fiber) {
  return absl::StrCat("thread \"", fiber.name(), "\" waits for ", fiber.wait().what);
}

}  // namespace

class Threads::SimulatedThread final : public Thread {
 public:
  struct State {
    const Fiber* running = nullptr;
    WaitQueue joiners;
  };

  SimulatedThread(Threads& threads, std::shared_ptr<State> state)
      : threads_(threads), state_(std::move(state)) {}
  ~SimulatedThread() override { SimulatedThread::Join(); }

  void Join() override {
    if (state_->running != nullptr && Fiber::current() != nullptr)
      threads_.AwaitRelease(state_->joiners, state_->running, "a thread to end");
  }

 private:
  Threads& threads_;
  std::shared_ptr<State> state_;
};

class Threads::SimulatedMonitor final : public Monitor {
 public:
  explicit SimulatedMonitor(Threads& threads) : threads_(threads) {}

  void Lock() override {
    if (Fiber::current() == nullptr) return;
    threads_.host_.scheduler().Charge(threads_.host_, 1);
    Fiber::current()->Checkpoint();
    if (holder_ != nullptr) threads_.AwaitRelease(lockers_, holder_, "a mutex");
    holder_ = Fiber::current();
  }

  void Unlock() override {
    if (holder_ != Fiber::current()) return;
    holder_ = nullptr;
    lockers_.NotifyAll();
  }

  void Wait(absl::Duration timeout) override {
    Unlock();
    waiters_.Park(threads_.host_.now() + FromAbsl(timeout),
                  {Wait::kSignal, "a channel or condition"});
    Lock();
  }

  void NotifyAll() override { waiters_.NotifyAll(); }

 private:
  Threads& threads_;
  const Fiber* holder_ = nullptr;
  WaitQueue lockers_;
  WaitQueue waiters_;
};

std::unique_ptr<Thread> Threads::Spawn(std::string name, absl::AnyInvocable<void() &&> body) {
  const auto state = std::make_shared<SimulatedThread::State>();
  if (host_.dead()) return std::make_unique<SimulatedThread>(*this, state);
  const auto strand = strands_.emplace(strands_.end());
  strand->fiber = std::make_unique<Fiber>(
      host_, std::move(name), [this, strand, state, body = std::move(body)]() mutable {
        if (absl::Status status = RunCatching(std::move(body)); !status.ok())
          on_exception_(std::move(status));
        state->running = nullptr;
        state->joiners.NotifyAll();
        host_.After(0us, [this, strand] {
          by_fiber_.erase(strand->fiber.get());
          strands_.erase(strand);
        });
      });
  state->running = strand->fiber.get();
  by_fiber_[state->running] = &*strand;
  return std::make_unique<SimulatedThread>(*this, state);
}

std::unique_ptr<Monitor> Threads::NewMonitor() { return std::make_unique<SimulatedMonitor>(*this); }

void Threads::Abandon() {
  // A queue that one waits in may be on another's stack.
  for (const Strand& strand : strands_) strand.fiber->StopWaiting();
  by_fiber_ = {};
  strands_.clear();
}

Threads::Strand* Threads::Find(const Fiber* fiber) const {
  const auto found = by_fiber_.find(fiber);
  return found == by_fiber_.end() ? nullptr : found->second;
}

void Threads::AwaitRelease(WaitQueue& queue, const Fiber* const& holder, std::string_view what) {
  Strand* const self = Find(Fiber::current());
  while (holder != nullptr) {
    std::string chain = absl::StrCat("thread \"", Fiber::current()->name(), "\" waits for ", what);
    const Strand* next = Find(holder);
    for (size_t steps = 0;
         next != nullptr && next != self && next->waits_for != nullptr && steps < strands_.size();
         ++steps) {
      absl::StrAppend(&chain, ", while ", DescribeWait(*next->fiber));
      next = Find(*next->waits_for);
    }
    if (next != nullptr && next == self)
      host_.scheduler().Fail(absl::StrCat("process \"", host_.name(), "\" is deadlocked: ", chain));
    if (self != nullptr) self->waits_for = &holder;
    queue.Park(kNever, {Wait::kLock, what});
    if (self != nullptr) self->waits_for = nullptr;
  }
}

std::string Threads::Deadlock() const {
  std::string waits;
  for (const Strand& strand : strands_) {
    const Fiber& fiber = *strand.fiber;
    if (fiber.finished()) continue;
    if (fiber.wakes_at() != kNever ||
        (fiber.wait().kind != Wait::kSignal && fiber.wait().kind != Wait::kLock))
      return "";
    absl::StrAppend(&waits, waits.empty() ? "" : ", and ", DescribeWait(fiber));
  }
  return waits.empty() || !host_.running()
             ? ""
             : absl::StrCat("process \"", host_.name(), "\" is deadlocked: ", waits);
}

}  // namespace ksim::sim
