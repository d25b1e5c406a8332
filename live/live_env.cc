#include "live/live_env.h"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "kafka/client/backend.h"
#include "kafka/sync.h"
#include "live/live.h"
#include "live/local_files.h"
#include "live/rdkafka/clients.h"
#include "live/threads.h"

namespace ksim::live {
namespace {

void LogToStderr(Severity severity, std::string_view message) {
  constexpr const char* kNames[] = {"INFO", "WARN", "ERROR"};
  const std::string line =
      absl::StrCat(absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ ", absl::Now(), absl::UTCTimeZone()),
                   kNames[static_cast<int>(severity)], " ", message, "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
}

class LiveEnv final : public client::BackendEnv {
 public:
  LiveEnv(Config config, Options options)
      : BackendEnv(std::move(config)), log_(options.log ? std::move(options.log) : LogToStderr) {}

  absl::Time Now() override { return absl::Now(); }
  absl::Duration Uptime() override {
    return absl::FromChrono(std::chrono::steady_clock::now() - started_);
  }
  void Sleep(absl::Duration duration) override { absl::SleepFor(duration); }

  bool stopping() override { return stopping_; }
  void RequestStop() override {
    const std::scoped_lock lock(stop_mutex_);
    stopping_ = true;
    stop_mutex_.NotifyAll();
  }
  bool WaitForStop(absl::Duration timeout) override {
    const std::scoped_lock lock(stop_mutex_);
    return stop_mutex_.Await([this] { return stopping(); }, timeout);
  }

  std::unique_ptr<Thread> Spawn(std::string name, absl::AnyInvocable<void() &&> body) override {
    return StartThread(std::move(name), std::move(body));
  }
  std::unique_ptr<Monitor> NewMonitor() override { return NewThreadMonitor(); }
  Executor& background() override { return *background_; }

  uint64_t Random() override {
    const std::scoped_lock lock(random_mutex_);
    return random_();
  }
  FileSystem& files() override { return *files_; }

  void Emit(std::string_view name, std::string_view detail) override {
    log_(Severity::kInfo, absl::StrCat(name, detail.empty() ? "" : ": ", detail));
  }
  void Log(Severity severity, std::string_view message) override { log_(severity, message); }
  absl::Status Point(std::string_view /*name*/) override { return absl::OkStatus(); }

 private:
  static std::mt19937_64 SeededGenerator() {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }

  absl::StatusOr<std::unique_ptr<client::ConsumerBackend>> NewConsumerBackend(
      const client::ConsumerSettings& settings) override {
    return rdkafka::NewConsumer(*this, settings);
  }
  absl::StatusOr<std::unique_ptr<client::ProducerBackend>> NewProducerBackend(
      const client::ProducerSettings& settings) override {
    return rdkafka::NewProducer(*this, settings);
  }
  absl::StatusOr<std::unique_ptr<Admin>> NewAdminBackend(
      const client::ClientSettings& settings) override {
    return rdkafka::NewAdmin(*this, settings);
  }

  // The operating system frees what a killed process held.
  void FreeIfKilled(const std::shared_ptr<Ownership>& /*ownership*/) override {}
  void FreeClientIfKilled(const std::shared_ptr<Ownership>& /*ownership*/) override {}

  const std::function<void(Severity, std::string_view)> log_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::atomic<bool> stopping_ = false;
  Mutex stop_mutex_{*this};
  std::mutex random_mutex_;
  std::mt19937_64 random_ = SeededGenerator();
  const std::unique_ptr<FileSystem> files_ = NewLocalFileSystem();
  // Last, since its destructor waits for jobs that may use the rest.
  const std::unique_ptr<Executor> background_ = NewThreadPool();
};

}  // namespace

Config WithDefaultBrokers(Config config) {
  if (!config.contains("metadata.broker.list")) {
    config.emplace("bootstrap.servers", "localhost:9092");
  }
  return config;
}

absl::StatusOr<std::unique_ptr<Env>> NewEnv(const Config& config, Options options) {
  Config complete = WithDefaultBrokers(config);
  KSIM_RETURN_IF_ERROR(client::CheckAdminConfig(complete, {}).status());
  return std::make_unique<LiveEnv>(std::move(complete), std::move(options));
}

}  // namespace ksim::live
