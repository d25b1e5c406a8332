// The Env of a topology driver: a clock that the test sets, a disk in memory, and no clients.

#ifndef TESTDRIVER_TOPOLOGY_DRIVER_ENV_H_
#define TESTDRIVER_TOPOLOGY_DRIVER_ENV_H_

#include <deque>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kafka/env.h"
#include "sim/kernel/disk.h"
#include "sim/kernel/random.h"

namespace ksim::streams::internal {

class DriverEnv final : public Env, private Executor {
 public:
  explicit DriverEnv(absl::Time start) : start_(start) {}

  void WipeDisk() {
    disk_.Wipe();
    files_ = disk_.Mount();
  }
  const std::vector<std::string>& log() const { return log_; }

  absl::StatusOr<Owned<Consumer>> NewConsumer(const Config&) override { return Lacks("clients"); }
  absl::StatusOr<Owned<Producer>> NewProducer(const Config&) override { return Lacks("clients"); }
  absl::StatusOr<Owned<Admin>> NewAdmin(const Config&) override { return Lacks("clients"); }
  std::unique_ptr<Thread> Spawn(std::string, absl::AnyInvocable<void() &&>) override {
    throw std::logic_error(std::string(Lacks("threads").message()));
  }
  std::unique_ptr<Monitor> NewMonitor() override {
    throw std::logic_error(std::string(Lacks("locks").message()));
  }

  absl::Time Now() override { return start_ + uptime_; }
  absl::Duration Uptime() override { return uptime_; }
  void Sleep(absl::Duration duration) override {
    uptime_ += std::max(duration, absl::ZeroDuration());
  }
  bool stopping() override { return stopping_; }
  void RequestStop() override { stopping_ = true; }
  bool WaitForStop(absl::Duration timeout) override {
    if (!stopping_) Sleep(timeout);
    return stopping_;
  }

  Executor& background() override { return *this; }
  uint64_t Random() override { return random_.Next(); }
  FileSystem& files() override { return *files_; }
  void Emit(std::string_view name, std::string_view detail) override {
    log_.push_back(absl::StrCat(name, detail.empty() ? "" : " ", detail));
  }
  void Log(Severity, std::string_view message) override { log_.emplace_back(message); }
  absl::Status Point(std::string_view) override { return absl::OkStatus(); }

 private:
  static absl::Status Lacks(std::string_view what) {
    return absl::UnimplementedError(
        absl::StrCat("the topology driver has no ", what, "; run this topology in a Simulation"));
  }

  void FreeIfKilled(const std::shared_ptr<Ownership>&) override {}
  void Schedule(absl::AnyInvocable<void() &&> job) override { jobs_.push_back(std::move(job)); }
  void RunPending() override {
    for (; !jobs_.empty(); jobs_.pop_front()) std::move(jobs_.front())();
  }

  const absl::Time start_;
  absl::Duration uptime_;
  bool stopping_ = false;
  sim::Random random_{1};
  sim::Disk disk_;
  std::unique_ptr<FileSystem> files_ = disk_.Mount();
  std::deque<absl::AnyInvocable<void() &&>> jobs_;
  std::vector<std::string> log_;
};

}  // namespace ksim::streams::internal

#endif  // TESTDRIVER_TOPOLOGY_DRIVER_ENV_H_
