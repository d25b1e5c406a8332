#include "testdriver/topology/driver.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "streams/processor/task.h"
#include "streams/state/abort.h"
#include "testdriver/topology/driver_env.h"
#include "testdriver/topology/memory_topics.h"

namespace ksim::streams {
namespace {

using internal::AbortIfError;
using internal::Task;

internal::Settings SettingsOf(const Topology& topology, const DriverOptions& options) {
  if (!topology.status().ok()) throw TopologyFailure(topology.status());
  Config config = options.config;
  config.emplace("application.id", "test");
  if (!options.production_timing) config.emplace("statestore.cache.max.bytes", "0");
  absl::StatusOr<internal::Settings> settings = internal::CheckSettings(config);
  if (!settings.ok()) throw TopologyFailure(settings.status());
  int32_t fewest = options.partitions;
  for (const auto& [topic, count] : options.topic_partitions) fewest = std::min(fewest, count);
  if (fewest < 1) throw std::invalid_argument("a topic needs at least one partition");
  return *std::move(settings);
}

}  // namespace

// Inside, failures travel as Abort.
class TopologyDriver::Core {
 public:
  Core(Topology topology, DriverOptions options)
      : topology_(std::move(topology)),
        options_(std::move(options)),
        settings_(SettingsOf(topology_, options_)),
        env_(options_.start),
        topics_(env_, options_.partitions, settings_.exactly_once) {
    Guarded([&] { LayOut(); });
    Restart(LocalState::kKept, /*commit=*/false);
  }

  ~Core() {
    if (!failure_.ok()) return;
    for (const std::unique_ptr<Task>& task : tasks_) task->Close().IgnoreError();
  }

  internal::DriverEnv& env() { return env_; }
  const internal::MemoryTopics& topics() const { return topics_; }
  const internal::Deployment& deployment() const { return *deployment_; }

  void Write(const ProducerRecord& record) {
    if (std::ranges::count(inputs_, record.topic) == 0) {
      throw std::invalid_argument(
          UnknownName("source topic", record.topic, {inputs_.begin(), inputs_.end()}));
    }
    const absl::Status status = topics_.Append(record).status();
    if (!status.ok()) throw std::invalid_argument(std::string(status.message()));
    Guarded([&] { Work(); });
  }

  std::vector<Record> Read(const std::string& name) {
    if (!topics_.all().contains(name) && !routes_by_record_) {
      std::vector<std::string_view> known;
      for (const auto& [topic, contents] : topics_.all()) known.push_back(topic);
      throw std::invalid_argument(UnknownName("topic", name, known));
    }
    internal::MemoryTopics::Topic& topic = topics_.Find(name);
    const auto unread = static_cast<ptrdiff_t>(std::exchange(topic.read, topic.records.size()));
    return {topic.records.begin() + unread, topic.records.end()};
  }

  void AdvanceWallClock(absl::Duration duration) {
    if (duration < absl::ZeroDuration() || duration == absl::InfiniteDuration()) {
      throw std::invalid_argument("the wall clock can only advance, by a finite time");
    }
    Guarded([&] {
      for (const absl::Time end = env_.Now() + duration; env_.Now() < end;) {
        absl::Time next = HasUncommittedWork() ? std::min(end, next_commit_) : end;
        for (const std::unique_ptr<Task>& task : tasks_) {
          next = std::min(next, task->NextWallClockPunctuation().value_or(end));
        }
        env_.Sleep(next - env_.Now());
        Work();
      }
    });
  }

  void CommitNow() {
    Guarded([&] {
      Commit();
      Work();
    });
  }

  void Restart(LocalState state, bool commit) {
    if (commit && failure_.ok()) {
      Guarded([&] {
        Commit();
        for (const std::unique_ptr<Task>& task : tasks_) AbortIfError(task->Close());
      });
    }
    topics_.AbortTransaction();
    tasks_.clear();
    deployment_.reset();
    if (state == LocalState::kLost) env_.WipeDisk();
    failure_ = absl::OkStatus();
    Guarded([&] {
      Start();
      Work();
    });
  }

  std::vector<std::string> DescribeHeld() {
    std::vector<std::string> lines;
    if (!failure_.ok()) return lines;
    for (const std::unique_ptr<Task>& task : tasks_) {
      for (std::string& line : task->DescribeHeld()) lines.push_back(std::move(line));
    }
    if (HasUncommittedWork()) {
      lines.push_back(absl::StrCat("there is work that the next commit, in ",
                                   absl::FormatDuration(next_commit_ - env_.Now()),
                                   ", will release"));
    }
    return lines;
  }

 private:
  template <typename Body>
  void Guarded(const Body& body) {
    if (failure_.ok()) failure_ = internal::Caught(body);
    if (!failure_.ok()) throw TopologyFailure(failure_);
  }

  void LayOut() {
    for (const auto& [topic, count] : options_.topic_partitions) topics_.Find(topic, count);
    inputs_ = internal::ExternalTopics(topology_);
    std::map<std::string, int32_t> counts;
    for (const std::string& topic : inputs_) counts[topic] = *topics_.PartitionCount(topic);
    absl::StatusOr<internal::Layout> layout = internal::LayOut(topology_, settings_, counts);
    AbortIfError(layout.status());
    layout_ = *std::move(layout);

    for (const auto& [topic, made] : layout_.internal_topics) topics_.Find(topic, made.partitions);
    if (!settings_.dead_letter_topic.empty()) topics_.Find(settings_.dead_letter_topic);
    for (const internal::NodeSpec& node : topology_.graph().nodes) {
      if (!node.sink || node.internal) continue;
      routes_by_record_ |= node.sink->route != nullptr;
      if (!node.sink->route) topics_.Find(node.sink->topic);
    }
  }

  void Start() {
    deployment_.emplace(env_, topology_, settings_, options_.hooks);
    deployment_->layout = layout_;
    AbortIfError(deployment_->OpenState());
    LoadGlobalTables();
    for (size_t subtopology = 0; subtopology < layout_.leads.size(); ++subtopology) {
      for (int32_t partition = 0; partition < layout_.TaskCount(subtopology); ++partition) {
        StartTask({subtopology, partition});
      }
    }
    for (const std::unique_ptr<Task>& task : tasks_) task->ShareMemoryAmong(tasks_.size());
    next_commit_ = env_.Now() + settings_.commit_interval;
  }

  void StartTask(internal::TaskId id) {
    absl::StatusOr<std::unique_ptr<Task>> opened = Task::Open(*deployment_, topics_, id);
    AbortIfError(opened.status());
    Task& task = *tasks_.emplace_back(*std::move(opened));
    for (const std::shared_ptr<internal::Store>& store : task.stores()) {
      if (!store->spec().options.logged) continue;
      const std::string changelog = internal::ChangelogTopic(settings_, store->spec().name);
      Restore(*store, {&topics_.Find(changelog).partitions[id.partition], 1});
    }
    for (const Task::Input& input : task.inputs()) committed_[input.partition];
    AbortIfError(task.Start(committed_));
  }

  void LoadGlobalTables() {
    for (const auto& [topic, store] : topology_.graph().global_tables) {
      Restore(*deployment_->global_stores.at(store.name), topics_.Find(topic).partitions);
    }
  }

  void Restore(internal::Store& store, absl::Span<const std::vector<const Record*>> partitions) {
    const bool global = deployment_->global_stores.contains(store.spec().name);
    std::vector<Offset>& offsets = store.checkpoint().offsets;
    offsets.resize(partitions.size());
    for (size_t i = 0; i < partitions.size(); ++i) {
      for (; std::cmp_less(offsets[i], partitions[i].size()); ++offsets[i]) {
        const Record& record = *partitions[i][offsets[i]];
        if (!record.key || (global && !deployment_->AdmitsGlobalRecord(store.spec(), record)))
          continue;
        store.Restore(*record.key, record.value, internal::ToMillis(record.timestamp));
        ++deployment_->counters.restored;
      }
    }
    if (store.uncommitted_bytes() > 0) store.Commit();
  }

  void Work() {
    while (true) {
      LoadGlobalTables();
      bool progressed = false;
      for (const std::unique_ptr<Task>& task : tasks_) progressed |= Turn(*task);
      if (progressed) continue;
      for (const std::unique_ptr<Task>& task : tasks_) AbortIfError(task->PunctuateByWallClock());
      if (!HasUncommittedWork()) return;
      if (!options_.production_timing || env_.Now() >= next_commit_) {
        Commit();
      } else if (!HasUnreadInput()) {
        return;
      }
    }
  }

  bool Turn(Task& task) {
    for (Task::Input& input : task.inputs()) {
      const std::vector<const Record*>& records = RecordsOf(input);
      while (std::cmp_less(input.position, records.size())) task.Add(*records[input.position]);
    }
    for (Task::Input& input : task.inputs()) input.end = input.position;
    const absl::StatusOr<int64_t> processed = task.Process(std::numeric_limits<int64_t>::max());
    if (task.intact() && (!processed.ok() || task.WantsCommitNow())) Commit();
    AbortIfError(processed.status());
    return *processed > 0;
  }

  const std::vector<const Record*>& RecordsOf(const Task::Input& input) {
    return topics_.Find(input.partition.topic).partitions[input.partition.partition];
  }

  bool HasUnreadInput() {
    return std::ranges::any_of(tasks_, [&](const std::unique_ptr<Task>& task) {
      return std::ranges::any_of(task->inputs(), [&](const Task::Input& input) {
        return std::cmp_less(input.position, RecordsOf(input).size());
      });
    });
  }

  bool HasUncommittedWork() const { return std::ranges::any_of(tasks_, &Task::HasUncommittedWork); }

  void Commit() {
    std::vector<Task*> tasks;
    for (const std::unique_ptr<Task>& task : tasks_) {
      if (!task->HasUncommittedWork()) continue;
      AbortIfError(task->PrepareCommit());
      tasks.push_back(task.get());
    }
    topics_.CommitTransaction();
    for (Task* task : tasks) {
      for (auto& [partition, offset] : task->offsets()) committed_[partition] = std::move(offset);
      AbortIfError(task->CommitStores(env_.Now()));
      task->MarkCommitted();
    }
    ++deployment_->counters.commits;
    next_commit_ = env_.Now() + settings_.commit_interval;
  }

  const Topology topology_;
  const DriverOptions options_;
  const internal::Settings settings_;
  internal::DriverEnv env_;
  internal::MemoryTopics topics_;
  internal::Layout layout_;
  std::vector<std::string> inputs_;
  bool routes_by_record_ = false;
  Offsets committed_;

  std::optional<internal::Deployment> deployment_;
  std::vector<std::unique_ptr<Task>> tasks_;
  absl::Time next_commit_;
  absl::Status failure_;
};

TopologyDriver::TopologyDriver(Topology topology, DriverOptions options)
    : core_(std::make_unique<Core>(std::move(topology), std::move(options))) {}
TopologyDriver::~TopologyDriver() = default;

void TopologyDriver::Write(const ProducerRecord& record) { core_->Write(record); }
std::vector<Record> TopologyDriver::Read(const std::string& topic) { return core_->Read(topic); }
void TopologyDriver::AdvanceWallClock(absl::Duration duration) {
  core_->AdvanceWallClock(duration);
}
void TopologyDriver::Restart(LocalState state) { core_->Restart(state, /*commit=*/true); }
void TopologyDriver::Crash(LocalState state) { core_->Restart(state, /*commit=*/false); }
void TopologyDriver::Commit() { core_->CommitNow(); }
std::vector<std::string> TopologyDriver::DescribeHeld() { return core_->DescribeHeld(); }
absl::Time TopologyDriver::now() const { return core_->env().Now(); }
const std::vector<std::string>& TopologyDriver::log() const { return core_->env().log(); }

std::vector<std::string> TopologyDriver::topics() const {
  std::vector<std::string> names;
  for (const auto& [name, topic] : core_->topics().all()) names.push_back(name);
  return names;
}

std::map<std::string, int64_t> TopologyDriver::Metrics() const {
  return core_->deployment().counters.Snapshot();
}

internal::StoreHandle TopologyDriver::FindStore(const std::string& name, internal::StoreType type) {
  internal::StoreHandle handle(*core_->deployment().StorePartitions(name).first, type, {});
  handle.Follow([this, name] { return core_->deployment().StorePartitions(name).second; });
  return handle;
}

}  // namespace ksim::streams
