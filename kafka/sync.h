// A mutex and a channel for threads from Env::Spawn. std::mutex and std::condition_variable would
// block the one real thread that runs a simulation.

#ifndef KAFKA_SYNC_H_
#define KAFKA_SYNC_H_

#include <cstddef>
#include <deque>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/time/time.h"
#include "kafka/env.h"

namespace ksim {

// Use with std::scoped_lock.
class Mutex {
 public:
  explicit Mutex(Env& env) : env_(env), monitor_(env.NewMonitor()) {}

  void lock() { monitor_->Lock(); }      // NOLINT(readability-identifier-naming)
  void unlock() { monitor_->Unlock(); }  // NOLINT(readability-identifier-naming)

  // Blocks, unlocked, until `condition` holds or the timeout passes, and returns the condition.
  // Hold the lock; whoever changes the condition calls NotifyAll.
  template <typename Condition>
  bool Await(Condition condition, absl::Duration timeout = absl::InfiniteDuration()) {
    if (condition()) return true;
    const absl::Duration deadline = env_.Uptime() + timeout;
    do {
      monitor_->Wait(deadline - env_.Uptime());
      if (condition()) return true;
    } while (env_.Uptime() < deadline);
    return false;
  }
  void NotifyAll() { monitor_->NotifyAll(); }

 private:
  Env& env_;
  std::unique_ptr<Monitor> monitor_;
};

// A first-in, first-out queue between threads.
template <typename T>
class Channel {
 public:
  explicit Channel(Env& env, size_t capacity = std::numeric_limits<size_t>::max())
      : mutex_(env), capacity_(capacity == 0 ? 1 : capacity) {}

  // Blocks while the channel is full. False once it is closed.
  bool Send(T value) {
    const std::scoped_lock lock(mutex_);
    if (!mutex_.Await([&] { return closed_ || queue_.size() < capacity_; }) || closed_)
      return false;
    queue_.push_back(std::move(value));
    mutex_.NotifyAll();
    return true;
  }

  // Blocks for the next value. Nothing after the timeout, or once the channel is closed and empty.
  std::optional<T> Receive(absl::Duration timeout = absl::InfiniteDuration()) {
    const std::scoped_lock lock(mutex_);
    mutex_.Await([&] { return closed_ || !queue_.empty(); }, timeout);
    if (queue_.empty()) return std::nullopt;
    std::optional<T> value = std::move(queue_.front());
    queue_.pop_front();
    mutex_.NotifyAll();
    return value;
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    mutex_.NotifyAll();
  }

 private:
  Mutex mutex_;
  size_t capacity_;
  std::deque<T> queue_;
  bool closed_ = false;
};

}  // namespace ksim

#endif  // KAFKA_SYNC_H_
