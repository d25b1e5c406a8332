// Env is all that application code sees of the world: Kafka, time, threads, chance and files.
// Code that takes these only from its Env runs unchanged in a simulation and on real Kafka.
//
//   absl::Status Billing(ksim::Env& env) {
//     KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer({{"group.id", "billing"}}));
//     KSIM_RETURN_IF_ERROR(consumer->Subscribe({"orders"}));
//     while (!env.stopping()) {
//       KSIM_ASSIGN_OR_RETURN(auto orders, consumer->Poll(absl::Seconds(1)));
//       for (const ksim::Record& order : orders) env.Emit("charged", *order.key);
//       KSIM_RETURN_IF_ERROR(consumer->Commit());
//     }
//     return absl::OkStatus();
//   }
//
// A call that is said to block lets virtual time advance and other threads run; no other does.
// An Env is thread-safe, and outlives all that it made.

#ifndef KAFKA_ENV_H_
#define KAFKA_ENV_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/admin.h"          // IWYU pragma: export
#include "kafka/config.h"         // IWYU pragma: export
#include "kafka/consumer.h"       // IWYU pragma: export
#include "kafka/error.h"          // IWYU pragma: export
#include "kafka/owned.h"          // IWYU pragma: export
#include "kafka/producer.h"       // IWYU pragma: export
#include "kafka/record.h"         // IWYU pragma: export
#include "kafka/status_macros.h"  // IWYU pragma: export

namespace ksim {

class FileSystem;

// The destructor joins.
class Thread {
 public:
  virtual ~Thread() = default;

  // Blocks until the thread's function has returned. May be called again.
  virtual void Join() = 0;
};

// A lock with one condition. kafka/sync.h builds Mutex and Channel on it.
class Monitor {
 public:
  virtual ~Monitor() = default;

  virtual void Lock() = 0;
  virtual void Unlock() = 0;
  // Unlocks, blocks until notified, timed out or woken for no reason, and locks again.
  virtual void Wait(absl::Duration timeout) = 0;
  virtual void NotifyAll() = 0;
};

// Runs a library's background jobs, such as RocksDB's flushes. Jobs must not block on the Env.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual void Schedule(absl::AnyInvocable<void() &&> job) = 0;
  // Call where the caller holds none of the library's locks. A simulation runs the scheduled jobs
  // here, so that their timing cannot steer it; a live Env has threads, and returns at once.
  virtual void RunPending() = 0;
};

enum class Severity : uint8_t { kInfo, kWarning, kError };

class Env {
 public:
  virtual ~Env() = default;

  // `config` is laid over the Env's own settings, which name the brokers. An unknown key or a bad
  // value is InvalidArgument.
  virtual absl::StatusOr<Owned<Consumer>> NewConsumer(const Config& config) = 0;
  virtual absl::StatusOr<Owned<Producer>> NewProducer(const Config& config = {}) = 0;
  virtual absl::StatusOr<Owned<Admin>> NewAdmin(const Config& config = {}) = 0;

  // The wall clock, which may jump.
  virtual absl::Time Now() = 0;
  // A steady clock, from the start of the process.
  virtual absl::Duration Uptime() = 0;
  // Blocks. Stands for work that takes time: Simulation::Settle waits for it.
  virtual void Sleep(absl::Duration duration) = 0;

  // Whether the process has been asked to shut down, by Ctrl-C or by a test.
  virtual bool stopping() = 0;
  virtual void RequestStop() = 0;
  // Blocks, idle, until stopping() or the timeout, and returns stopping().
  virtual bool WaitForStop(absl::Duration timeout = absl::InfiniteDuration()) = 0;

  [[nodiscard]] virtual std::unique_ptr<Thread> Spawn(std::string name,
                                                      absl::AnyInvocable<void() &&> body) = 0;
  virtual std::unique_ptr<Monitor> NewMonitor() = 0;
  virtual Executor& background() = 0;

  // 64 random bits; from the seed in a simulation. Not for cryptography.
  virtual uint64_t Random() = 0;
  virtual FileSystem& files() = 0;

  // Records an event of the application's own in a simulation's history; a log line live.
  virtual void Emit(std::string_view name, std::string_view detail = "") = 0;
  virtual void Log(Severity severity, std::string_view message) = 0;
  // Names a place where a test can kill or stall the process, or have this call fail. Live, it
  // does nothing and returns OK.
  virtual absl::Status Point(std::string_view name) = 0;

  // A killed process runs no destructors, so what its stacks held is never freed. An object
  // handed to Own is, newest first and before the clients, once the process's network and disk
  // are cut. Its destructor then finds that calls fail and waits return at once.
  template <typename T>
  Owned<T> Own(std::unique_ptr<T> object) {
    auto ownership = std::make_shared<Ownership>(object.get());
    FreeIfKilled(ownership);
    return Owned<T>(object.release(), OwnedDeleter{std::move(ownership)});
  }

 protected:
  virtual void FreeIfKilled(const std::shared_ptr<Ownership>& ownership) = 0;
};

// A process's main function.
using Application = std::function<absl::Status(Env&)>;

}  // namespace ksim

#endif  // KAFKA_ENV_H_
