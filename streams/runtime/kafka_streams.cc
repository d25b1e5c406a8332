#include "streams/runtime/kafka_streams.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <ostream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "kafka/sync.h"
#include "streams/runtime/manifest.h"
#include "streams/runtime/stream_thread.h"
#include "streams/state/abort.h"

namespace ksim::streams {
namespace internal {

// Owns all that the application's threads use, so that a killed process can free it.
class Instance {
 public:
  Instance(Env& env, Topology topology, Settings settings, Hooks hooks)
      : deployment_(env, std::move(topology), std::move(settings), std::move(hooks)),
        env_(env),
        stop_(env),
        globals_(deployment_, topics_),
        mutex_(env) {}

  const Deployment& deployment() const { return deployment_; }
  State state() const { return state_; }
  void RequestStop() { stop_.Raise(); }

  absl::Status Start() {
    Change([&] { Enter(State::kRebalancing); });
    const absl::Status status = Prepare();
    if (!status.ok()) {
      if (!stop_.raised() || !IsTransient(status)) Fail(status);
      Change([&] { Finish(); });
      return failure_;
    }
    const int count = deployment_.layout.leads.empty() ? 0 : deployment_.settings.threads;
    workers_.resize(count);
    running_.resize(count);
    alive_ = count + (globals_.busy() ? 1 : 0);
    if (count == 0) Change([&] { Enter(State::kRunning); });
    if (globals_.busy()) Spawn("global", [this] { Fail(FollowGlobalTables(/*forever=*/true)); });
    for (int index = 0; index < count; ++index) {
      Spawn(absl::StrCat("stream-", index + 1), [this, index] { Work(index); });
    }
    return absl::OkStatus();
  }

  absl::Status Wait() {
    const std::scoped_lock lock(mutex_);
    mutex_.Await([&] { return state_ == State::kNotRunning || state_ == State::kError; });
    return failure_;
  }

  void Join() {
    for (const std::unique_ptr<Thread>& thread : threads_) thread->Join();
  }

 private:
  absl::Status Prepare() {
    KSIM_RETURN_IF_ERROR(deployment_.OpenState());
    KSIM_ASSIGN_OR_RETURN(topics_, PrepareTopics(deployment_, stop_));
    const std::vector<GlobalTableSpec>& tables = deployment_.topology.graph().global_tables;
    if (tables.empty()) return absl::OkStatus();
    KSIM_ASSIGN_OR_RETURN(const auto admin, env_.NewAdmin(deployment_.settings.admin));
    for (const GlobalTableSpec& table : tables) {
      KSIM_RETURN_IF_ERROR(Retried(env_, stop_, deployment_.settings.task_timeout,
                                   [&] { return globals_.Begin({JobFor(table)}, *admin); }));
    }
    return FollowGlobalTables(/*forever=*/false);
  }

  Restorer::Job JobFor(const GlobalTableSpec& table) {
    Restorer::Job job{deployment_.global_stores.at(table.store.name)};
    for (int32_t partition = 0; partition < topics_.at(table.topic).partitions; ++partition) {
      job.partitions.push_back({table.topic, partition});
    }
    job.follow = [this, &table](const Record& record) {
      return deployment_.AdmitsGlobalRecord(table.store, record);
    };
    return job;
  }

  absl::Status FollowGlobalTables(bool forever) {
    const auto is_behind = [&](const auto& entry) { return globals_.IsBehind(*entry.second); };
    while (!stop_.raised() &&
           (forever || std::ranges::any_of(deployment_.global_stores, is_behind))) {
      KSIM_RETURN_IF_ERROR(Retried(env_, stop_, deployment_.settings.task_timeout,
                                   [&] { return globals_.Step(deployment_.settings.poll); }));
    }
    return absl::OkStatus();
  }

  void Spawn(std::string name, std::function<void()> body) {
    threads_.push_back(env_.Spawn(std::move(name), [this, body = std::move(body)] {
      body();
      Change([&] {
        if (state_ < State::kPendingShutdown) Enter(State::kPendingShutdown);
        if (--alive_ == 0) Finish();
      });
    }));
  }

  void Work(int index) {
    while (true) {
      workers_[index] = std::make_unique<StreamThread>(
          deployment_, topics_, stop_, index + 1,
          [this, index](bool running) { NoteRunning(index, running); });
      const absl::Status status = workers_[index]->Run();
      if (status.ok()) return;
      ++deployment_.counters.failed_threads;
      const auto& on_failure = deployment_.hooks.on_failure;
      if (!on_failure || on_failure(status) == FailureResponse::kShutDown || stop_.raised() ||
          absl::IsDataLoss(status)) {
        return Fail(status);
      }
      env_.Log(Severity::kError, absl::StrCat("replacing a thread: ", status.message()));
      NoteRunning(index, false);
      if (env_.WaitForStop(absl::Seconds(1))) return;
    }
  }

  void NoteRunning(int index, bool running) {
    Change([&] {
      running_[index] = running;
      if (state_ >= State::kPendingShutdown) return;
      Enter(std::ranges::count(running_, false) == 0 ? State::kRunning : State::kRebalancing);
    });
  }

  void Fail(absl::Status status) {
    if (status.ok()) return;
    if (absl::IsDataLoss(status) && deployment_.directory != nullptr &&
        deployment_.directory->MarkDamaged().ok()) {
      status =
          WithContext(status, "the state directory is damaged, and the next start rebuilds it");
    }
    env_.Log(Severity::kError, status.message());
    stop_.Raise();
    Change([&] {
      failure_.Update(status);
      Enter(State::kPendingError);
    });
  }

  template <typename Body>
  void Change(const Body& body) {
    const std::scoped_lock lock(mutex_);
    body();
  }

  void Finish() {
    Enter(failure_.ok() ? State::kNotRunning : State::kError);
    mutex_.NotifyAll();
  }

  void Enter(State to) {
    const State from = state_.exchange(to);
    if (from == to) return;
    env_.Log(Severity::kInfo, absl::StrCat(deployment_.settings.application_id, ": ",
                                           StateName(from), " -> ", StateName(to)));
    if (deployment_.hooks.on_state_change) deployment_.hooks.on_state_change(from, to);
  }

  Deployment deployment_;
  Env& env_;
  StopFlag stop_;
  RestorableTopics topics_;
  Restorer globals_;
  std::vector<std::unique_ptr<StreamThread>> workers_;

  Mutex mutex_;
  std::atomic<State> state_ = State::kCreated;
  std::vector<bool> running_;
  int alive_ = 0;
  absl::Status failure_;

  std::vector<std::unique_ptr<Thread>> threads_;
};

}  // namespace internal

std::string_view StateName(State state) {
  constexpr std::string_view kNames[] = {
      "CREATED",     "REBALANCING",   "RUNNING", "PENDING_SHUTDOWN",
      "NOT_RUNNING", "PENDING_ERROR", "ERROR"};
  return kNames[static_cast<size_t>(state)];
}

std::ostream& operator<<(std::ostream& out, State state) { return out << StateName(state); }

absl::StatusOr<KafkaStreams> KafkaStreams::Start(Env& env, Topology topology, const Config& config,
                                                 Hooks hooks) {
  KSIM_RETURN_IF_ERROR(topology.status());
  KSIM_ASSIGN_OR_RETURN(internal::Settings settings, internal::CheckSettings(config));
  Owned<internal::Instance> instance = env.Own(std::make_unique<internal::Instance>(
      env, std::move(topology), std::move(settings), std::move(hooks)));
  KSIM_RETURN_IF_ERROR(instance->Start());
  return KafkaStreams(std::move(instance));
}

KafkaStreams::KafkaStreams(Owned<internal::Instance> instance) : instance_(std::move(instance)) {}
KafkaStreams::KafkaStreams(KafkaStreams&&) noexcept = default;

KafkaStreams::~KafkaStreams() {
  if (instance_ == nullptr) return;
  instance_->RequestStop();
  instance_->Join();
}

absl::Status KafkaStreams::Wait() { return instance_->Wait(); }

absl::Status KafkaStreams::Close() {
  instance_->RequestStop();
  return Wait();
}

State KafkaStreams::state() const { return instance_->state(); }

const internal::Deployment& KafkaStreams::deployment() const { return instance_->deployment(); }

absl::Status KafkaStreams::QueryHandle(
    std::string_view store, internal::StoreType type,
    const std::function<void(internal::StoreHandle)>& read) const {
  const internal::Deployment& deployment = instance_->deployment();
  return internal::Caught([&] {
    auto [spec, partitions] = deployment.StorePartitions(store);
    // Asked second: a thread leaves this state before it opens a store that is yet to be restored.
    if (const State now = state(); now != State::kRunning) {
      throw internal::Abort{absl::UnavailableError(
          absl::StrCat("store ", store, " cannot be read in the state ", StateName(now)))};
    }
    if (deployment.settings.exactly_once && !deployment.global_stores.contains(store)) {
      for (std::shared_ptr<internal::Store>& partition : partitions) {
        partition = partition->CommittedView();
      }
    }
    read({*spec, type, std::move(partitions)});
  });
}

std::map<std::string, int64_t> KafkaStreams::Metrics() const {
  std::map<std::string, int64_t> metrics = instance_->deployment().counters.Snapshot();
  metrics["running"] = state() == State::kRunning ? 1 : 0;
  return metrics;
}

std::string KafkaStreams::PrometheusMetrics() const {
  std::string text;
  for (const auto& [metric, value] : Metrics()) {
    const std::string name = "ksim_streams_" + absl::StrReplaceAll(metric, {{"-", "_"}});
    absl::StrAppend(&text, "# TYPE ", name, name.ends_with("_total") ? " counter\n" : " gauge\n",
                    name, "{application=\"", instance_->deployment().settings.application_id,
                    "\"} ", value, "\n");
  }
  return text;
}

absl::Status Run(Env& env, Topology topology, const Config& config, Hooks hooks) {
  KSIM_ASSIGN_OR_RETURN(KafkaStreams streams,
                        KafkaStreams::Start(env, std::move(topology), config, std::move(hooks)));
  return streams.Wait();
}

Application AsApplication(Topology topology, Config config, Hooks hooks) {
  return [topology = std::move(topology), config = std::move(config),
          hooks = std::move(hooks)](Env& env) { return Run(env, topology, config, hooks); };
}

ConfigurableApplication Configurable(Topology topology, Config defaults, Hooks hooks) {
  return [topology = std::move(topology), defaults = std::move(defaults),
          hooks = std::move(hooks)](Config& file) -> absl::StatusOr<Application> {
    KSIM_RETURN_IF_ERROR(topology.status());
    const Config config = Merged(defaults, file);
    KSIM_ASSIGN_OR_RETURN(file, ClientConfig(config));
    return AsApplication(topology, config, hooks);
  };
}

absl::StatusOr<Config> ClientConfig(const Config& config) {
  KSIM_ASSIGN_OR_RETURN(internal::Settings settings, internal::CheckSettings(config));
  return std::move(settings.common);
}

absl::Status ResetApplication(Env& env, const Config& config) {
  KSIM_ASSIGN_OR_RETURN(const internal::Settings settings, internal::CheckSettings(config));
  return internal::Reset(env, settings);
}

}  // namespace ksim::streams
