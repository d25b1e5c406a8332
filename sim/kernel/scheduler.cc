#include "sim/kernel/scheduler.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace ksim::sim {

void Timer::Arm(Time deadline, uint64_t order) {
  Cancel();
  if (deadline >= kNever) return;
  deadline_ = std::max(deadline, host_->now());
  order_ = order;
  host_->scheduler().Insert(*this);
}

void Timer::ArmAt(Time deadline) { Arm(deadline, host_->scheduler().next_order_++); }

void Timer::ArmIn(Time delay) { ArmAt(host_->now() + delay); }

void Timer::ArmShuffled(Time deadline) {
  Arm(deadline, host_->random().Next() | uint64_t{1} << 63);
}

void Timer::Cancel() {
  if (slot_ == kDeferred) std::erase(host_->deferred_, this);
  if (slot_ >= 0) host_->scheduler().Remove(*this);
  slot_ = kIdle;
}

void Host::At(Time deadline, Callback callback) {
  if (dead() || deadline >= kNever) return;
  std::vector<Timer*>& spare = scheduler_.spare_;
  if (spare.empty()) spare.push_back(&scheduler_.pool_.emplace_back(*this, nullptr));
  Timer& timer = *spare.back();
  spare.pop_back();
  timer.host_ = this;
  timer.callback_ = std::move(callback);
  timer.pooled_ = true;
  timer.ArmAt(deadline);
}

void Host::Stall() {
  if (running()) state_ = State::kStalled;
}

void Host::Resume() {
  if (stalled()) state_ = State::kRunning;
  RequeueDeferred();
}

void Host::Kill() {
  state_ = State::kDead;
  RequeueDeferred();
}

// They keep their past deadlines, and so their order.
void Host::RequeueDeferred() {
  for (Timer* timer : std::exchange(deferred_, {})) scheduler_.Insert(*timer);
}

Scheduler::Scheduler(uint64_t seed, Time start) : seed_(seed), start_(start), now_(start) {
  NewHost("world");
}

Scheduler::~Scheduler() { Clear(); }

Host& Scheduler::NewHost(const std::string& name, int life) {
  return hosts_.emplace_back(*this, name, Random(seed_.Fork(name).Next() + life));
}

bool Scheduler::Step(Time limit) {
  if (!failure_.empty()) return false;
  const Time next = heap_.empty() ? kNever : heap_.front().deadline;
  if (pacer_ != nullptr && now_ < std::min(next, limit)) {
    pacer_->Wait(std::min(next, limit));
    return true;
  }
  if (heap_.empty() || next > limit) return false;
  Timer& timer = *heap_.front().timer;
  Remove(timer);
  AdvanceTo(timer.deadline_);
  if (timer.host_->stalled()) {
    timer.slot_ = Timer::kDeferred;
    timer.host_->deferred_.push_back(&timer);
  } else {
    Fire(timer);
  }
  return true;
}

void Scheduler::Fire(Timer& timer) {
  const bool alive = !timer.host_->dead();
  Charge(*timer.host_, 1);
  if (timer.pooled_) {
    Callback callback = std::move(timer.callback_);
    spare_.push_back(&timer);
    if (alive) callback();
  } else if (alive) {
    timer.callback_();
  }
}

void Scheduler::RunUntil(Time limit) {
  while (Step(limit)) {
  }
  if (failure_.empty()) AdvanceTo(limit);
}

void Scheduler::AdvanceTo(Time time) {
  if (time <= now_) return;
  now_ = time;
  steps_now_ = 0;
}

void Scheduler::Clear() {
  for (Host& host : hosts_) host.Kill();
  for (const Entry& entry : heap_) entry.timer->slot_ = Timer::kIdle;
  heap_.clear();
  for (Timer& timer : pool_) timer.callback_ = nullptr;
}

void Scheduler::Fail(std::string message) {
  if (failure_.empty()) failure_ = std::move(message);
}

void Scheduler::FailBusy(const Host& host) {
  Fail(absl::StrCat("process \"", host.name(),
                    "\" never blocks: it keeps running while virtual time stands still. A loop "
                    "must wait in Poll, Sleep or WaitForStop"));
}

void Scheduler::Insert(Timer& timer) {
  heap_.emplace_back();
  Place(heap_.size() - 1, {timer.deadline_, timer.order_, &timer});
}

void Scheduler::Remove(Timer& timer) {
  const auto slot = static_cast<size_t>(std::exchange(timer.slot_, Timer::kIdle));
  const Entry last = heap_.back();
  heap_.pop_back();
  if (slot < heap_.size()) Place(slot, last);
}

// Sifts `entry` up or down from the vacant `slot`.
void Scheduler::Place(size_t slot, const Entry& entry) {
  const auto fill = [&](const Entry& with) {
    heap_[slot] = with;
    with.timer->slot_ = static_cast<int32_t>(slot);
  };
  for (; slot > 0 && entry < heap_[(slot - 1) / 2]; slot = (slot - 1) / 2)
    fill(heap_[(slot - 1) / 2]);
  for (size_t child = 2 * slot + 1; child < heap_.size(); slot = child, child = 2 * slot + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1] < heap_[child]) ++child;
    if (!(heap_[child] < entry)) break;
    fill(heap_[child]);
  }
  fill(entry);
}

}  // namespace ksim::sim
