#include "sim/kernel/fiber.h"

#include <utility>

namespace ksim::sim {
namespace {

thread_local Fiber* running_fiber = nullptr;

}  // namespace

Fiber::Fiber(Host& host, std::string name, absl::AnyInvocable<void() &&> body)
    : host_(host),
      name_(std::move(name)),
      context_(std::move(body)),
      wake_(host, [this] { Run(); }),
      parked_at_(host.now()) {
  wake_.ArmShuffled(host.now());
}

Fiber::~Fiber() { StopWaiting(); }

void Fiber::StopWaiting() {
  if (queue_ != nullptr) std::erase(std::exchange(queue_, nullptr)->fibers_, this);
}

Fiber* Fiber::current() { return running_fiber; }

void Fiber::Run() {
  StopWaiting();
  std::atomic<const Host*>& running_code = host_.scheduler().running_code();
  Fiber* const outer = std::exchange(running_fiber, this);
  running_code.store(&host_, std::memory_order_release);
  context_.Resume();
  running_code.store(nullptr, std::memory_order_release);
  running_fiber = outer;
}

void Fiber::Park(Time deadline, Wait wait) {
  wait_ = wait;
  parked_at_ = host_.now();
  wake_.ArmShuffled(deadline);
  context_.Suspend();
}

void WaitQueue::Park(Time deadline, Wait wait) {
  Fiber* fiber = Fiber::current();
  if (fiber == nullptr) return;
  fibers_.push_back(fiber);
  fiber->queue_ = this;
  fiber->Park(deadline, wait);
}

void WaitQueue::NotifyAll() {
  for (Fiber* fiber : fibers_) {
    fiber->queue_ = nullptr;
    fiber->wake_.ArmShuffled(fiber->host().now());
  }
  fibers_.clear();
}

}  // namespace ksim::sim
