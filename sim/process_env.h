// The Env of one life of a simulated process.

#ifndef SIM_PROCESS_ENV_H_
#define SIM_PROCESS_ENV_H_

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "kafka/client/backend.h"
#include "kafka/files.h"
#include "sim/client/context.h"
#include "sim/threads.h"

namespace ksim {
class Process;
}  // namespace ksim

namespace ksim::sim {

class World;

class ProcessEnv final : public client::BackendEnv, Executor {
 public:
  // `on_exit` gets what `application` returns, or an exception that escapes any thread.
  ProcessEnv(World& world, Process& process, Host& host, Config config,
             const Application& application, absl::AnyInvocable<void(absl::Status)> on_exit);
  ~ProcessEnv() override;

  Host& host() const { return context_.host; }
  bool stop_requested() const { return stopping_; }
  void SetClockSkew(absl::Duration skew) { context_.clock_skew = absl::ToChronoMicroseconds(skew); }
  // Frees what the process owned. Its host must be dead, and none of its threads running.
  void TearDown();
  std::string Deadlock() const { return threads_.Deadlock(); }
  void Inspect(Inspection& inspection, Time last_progress) const;

  absl::Time Now() override;
  absl::Duration Uptime() override;
  void Sleep(absl::Duration duration) override;
  bool stopping() override;
  void RequestStop() override;
  bool WaitForStop(absl::Duration timeout) override;
  std::unique_ptr<Thread> Spawn(std::string name, absl::AnyInvocable<void() &&> body) override;
  std::unique_ptr<Monitor> NewMonitor() override { return threads_.NewMonitor(); }
  Executor& background() override { return *this; }
  uint64_t Random() override;
  FileSystem& files() override { return *files_; }
  void Emit(std::string_view name, std::string_view detail) override;
  void Log(Severity severity, std::string_view message) override;
  absl::Status Point(std::string_view name) override;

 private:
  using Owners = std::vector<std::shared_ptr<Ownership>>;

  void Schedule(absl::AnyInvocable<void() &&> job) override;
  void RunPending() override;

  absl::StatusOr<std::unique_ptr<client::ConsumerBackend>> NewConsumerBackend(
      const client::ConsumerSettings& settings) override;
  absl::StatusOr<std::unique_ptr<client::ProducerBackend>> NewProducerBackend(
      const client::ProducerSettings& settings) override;
  absl::StatusOr<std::unique_ptr<Admin>> NewAdminBackend(
      const client::ClientSettings& settings) override;
  void FreeIfKilled(const std::shared_ptr<Ownership>& ownership) override {
    Remember(owned_, ownership);
  }
  void FreeClientIfKilled(const std::shared_ptr<Ownership>& ownership) override {
    Remember(clients_, ownership);
  }

  static void Remember(Owners& owners, const std::shared_ptr<Ownership>& ownership);
  // Counts a call that does not block, and stops a thread that makes no other.
  void Step(int64_t cost = 1);
  // The calling fiber, if it may block. Any other caller of a live process fails the run.
  Fiber* Blocker(std::string_view call);

  World& world_;
  Process& process_;
  ClientContext context_;
  const Time started_at_;
  sim::Random random_;
  absl::AnyInvocable<void(absl::Status)> on_exit_;
  std::unique_ptr<FileSystem> files_;
  bool stopping_ = false;
  WaitQueue stop_waiters_;
  std::list<absl::AnyInvocable<void() &&>> jobs_;
  Owners owned_;
  Owners clients_;
  Threads threads_;
  std::unique_ptr<Thread> main_;
};

}  // namespace ksim::sim

#endif  // SIM_PROCESS_ENV_H_
