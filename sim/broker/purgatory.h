// Requests that wait for something to happen to a partition, or for their timeout.

#ifndef SIM_BROKER_PURGATORY_H_
#define SIM_BROKER_PURGATORY_H_

#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "sim/kernel/scheduler.h"

namespace ksim::sim {

class Purgatory {
 public:
  // Returns whether it has answered its request, which it must do once `expired`.
  using Attempt = absl::AnyInvocable<bool(bool expired)>;

  class Waiter {
   public:
    Waiter(Purgatory& purgatory, Attempt attempt)
        : purgatory_(purgatory),
          attempt_(std::move(attempt)),
          timeout_(purgatory.host_, [this] { Try(true); }) {}

    // True if it waits no longer, and is gone unless the caller holds it.
    bool Try(bool expired) {
      if (!attempt_(expired)) return false;
      purgatory_.waiters_.erase(place_);
      return true;
    }

   private:
    friend class Purgatory;

    Purgatory& purgatory_;
    Attempt attempt_;
    Timer timeout_;
    std::list<std::shared_ptr<Waiter>>::iterator place_;
  };

  explicit Purgatory(Host& host) : host_(host) {}

  std::weak_ptr<Waiter> Add(Time timeout, Attempt attempt) {
    const auto place =
        waiters_.insert(waiters_.end(), std::make_shared<Waiter>(*this, std::move(attempt)));
    (*place)->place_ = place;
    (*place)->timeout_.ArmIn(timeout);
    return *place;
  }

 private:
  Host& host_;
  std::list<std::shared_ptr<Waiter>> waiters_;
};

// The waiters that one partition may satisfy.
class Watchers {
 public:
  void Add(std::weak_ptr<Purgatory::Waiter> waiter) {
    if (waiters_.size() == waiters_.capacity())
      std::erase_if(waiters_, [](const auto& old) { return old.expired(); });
    waiters_.push_back(std::move(waiter));
  }

  // An attempt must not add watchers.
  void Notify() {
    std::erase_if(waiters_, [](const std::weak_ptr<Purgatory::Waiter>& weak) {
      const auto waiter = weak.lock();
      return !waiter || waiter->Try(/*expired=*/false);
    });
  }

 private:
  std::vector<std::weak_ptr<Purgatory::Waiter>> waiters_;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_PURGATORY_H_
