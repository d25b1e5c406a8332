#include "live/threads.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace ksim::live {
namespace {

class SystemThread final : public Thread {
 public:
  SystemThread(std::string name, absl::AnyInvocable<void() &&> body)
      : thread_([name = std::move(name), body = std::move(body)]() mutable {
          constexpr size_t kLongestName = 15;
          pthread_setname_np(pthread_self(), name.substr(0, kLongestName).c_str());
          std::move(body)();
        }) {}
  ~SystemThread() override { Join(); }

  void Join() override {
    const std::scoped_lock lock(mutex_);
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::mutex mutex_;
  std::thread thread_;
};

class SystemMonitor final : public Monitor {
 public:
  void Lock() override { mutex_.lock(); }
  void Unlock() override { mutex_.unlock(); }
  void Wait(absl::Duration timeout) override {
    std::unique_lock lock(mutex_, std::adopt_lock);
    // A longer wait could overflow the clock, and waking early is allowed.
    changed_.wait_for(lock, absl::ToChronoNanoseconds(
                                std::clamp(timeout, absl::ZeroDuration(), absl::Hours(24))));
    lock.release();
  }
  void NotifyAll() override { changed_.notify_all(); }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
};

class ThreadPool final : public Executor {
 public:
  ~ThreadPool() override {
    {
      const std::scoped_lock lock(mutex_);
      closing_ = true;
    }
    changed_.notify_all();
    workers_.clear();
  }

  void Schedule(absl::AnyInvocable<void() &&> job) override {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    if (!closing_ && jobs_.size() > idle_ && workers_.size() < kMaxWorkers) {
      workers_.push_back(StartThread("ksim-background", [this] { Work(); }));
    }
    changed_.notify_one();
  }
  void RunPending() override {}

 private:
  // Enough that long compactions do not hold up a flush.
  static constexpr size_t kMaxWorkers = 4;

  void Work() {
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_;
      changed_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
      --idle_;
      if (jobs_.empty()) return;
      absl::AnyInvocable<void() &&> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<absl::AnyInvocable<void() &&>> jobs_;
  size_t idle_ = 0;
  bool closing_ = false;
  std::vector<std::unique_ptr<Thread>> workers_;
};

}  // namespace

std::unique_ptr<Thread> StartThread(std::string name, absl::AnyInvocable<void() &&> body) {
  return std::make_unique<SystemThread>(std::move(name), std::move(body));
}

std::unique_ptr<Monitor> NewThreadMonitor() { return std::make_unique<SystemMonitor>(); }

std::unique_ptr<Executor> NewThreadPool() { return std::make_unique<ThreadPool>(); }

}  // namespace ksim::live
