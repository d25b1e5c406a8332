#include "streams/runtime/stream_thread.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "streams/state/abort.h"
#include "streams/windows.h"

namespace ksim::streams::internal {
namespace {

constexpr int64_t kRecordsPerTurn = 1000;
constexpr absl::Duration kRetryPause = absl::Milliseconds(100);
constexpr absl::Duration kRestorePoll = absl::Milliseconds(10);
// Keeps siblings' offsets from expiring, and checkpoints fresh, however idle the tasks are.
constexpr absl::Duration kFullCommitInterval = absl::Hours(1);
constexpr absl::Duration kLongestTurn = absl::Milliseconds(100);

}  // namespace

StreamThread::StreamThread(Deployment& deployment, const RestorableTopics& topics,
                           const StopFlag& stop, int index, std::function<void(bool)> on_running)
    : deployment_(deployment),
      env_(deployment.env),
      settings_(deployment.settings),
      topics_(topics),
      stop_(stop),
      index_(index),
      on_running_(std::move(on_running)),
      next_commit_(env_.Uptime()),
      next_full_commit_(env_.Uptime() + kFullCommitInterval),
      next_purge_(env_.Uptime() + settings_.purge_interval),
      next_cleanup_(env_.Uptime() + settings_.state_cleanup_delay) {}

absl::Status StreamThread::Run() {
  absl::Status status = Connect();
  if (status.ok()) status = Loop();
  return Shutdown(std::move(status));
}

absl::Status StreamThread::Connect() {
  Config consumer = settings_.consumer;
  if (const auto id = consumer.find("group.instance.id"); id != consumer.end()) {
    absl::StrAppend(&id->second, "-", index_);
  }
  Config producer = settings_.producer;
  if (settings_.exactly_once) {
    producer["transactional.id"] = absl::StrCat(settings_.application_id, "-",
                                                deployment_.directory->process_id(), "-", index_);
  }
  KSIM_ASSIGN_OR_RETURN(admin_, env_.NewAdmin(settings_.admin));
  KSIM_ASSIGN_OR_RETURN(consumer_, env_.NewConsumer(consumer));
  output_.emplace(deployment_, stop_, *admin_, std::move(producer));
  tasks_.emplace(deployment_, topics_, *consumer_, *admin_, *output_);
  return consumer_->Subscribe(deployment_.layout.leads, Listener());
}

RebalanceListener StreamThread::Listener() {
  using Partitions = std::vector<TopicPartition>;
  return {
      .on_assigned =
          [this](const Partitions& partitions) {
            assigned_ = true;
            Enter(Phase::kPartitionsAssigned);
            NoteListenerFailure(tasks_->Assign(partitions));
          },
      .on_revoked = [this](const Partitions& partitions) { OnRevoked(partitions); },
      .on_lost =
          [this](const Partitions& partitions) {
            RollBack();
            OnRevoked(partitions);
          },
      .siblings =
          [&layout = deployment_.layout](const TopicPartition& lead) {
            Partitions inputs =
                layout.InputsOf({layout.sources.at(lead.topic).subtopology, lead.partition});
            std::erase(inputs, lead);
            return inputs;
          },
  };
}

void StreamThread::OnRevoked(const std::vector<TopicPartition>& partitions) {
  assigned_ = false;
  Enter(Phase::kPartitionsRevoked);
  NoteListenerFailure(Commit(/*everything=*/true));
  NoteListenerFailure(tasks_->Remove(partitions));
}

void StreamThread::NoteListenerFailure(const absl::Status& status) {
  if (status.ok()) return;
  RollBack();
  listener_failure_.Update(Tolerated(status));
}

absl::Status StreamThread::Loop() {
  while (!stop_.raised()) {
    const absl::Status status = Step();
    if (status.ok()) continue;
    KSIM_RETURN_IF_ERROR(Tolerated(status));
    RollBack();
    env_.Sleep(kRetryPause);
  }
  return absl::OkStatus();
}

absl::Status StreamThread::Step() {
  if (!output_ready_) KSIM_RETURN_IF_ERROR(output_->Reset());
  output_ready_ = true;
  KSIM_RETURN_IF_ERROR(Poll());
  if (!output_ready_) return absl::OkStatus();
  KSIM_RETURN_IF_ERROR(BringUpTasks());
  KSIM_RETURN_IF_ERROR(Process());
  KSIM_RETURN_IF_ERROR(CommitIfDue());
  return DeleteUnusedStores();
}

absl::Duration StreamThread::PollTimeout() const {
  if (progressed_ || !tasks_->all_running()) return absl::ZeroDuration();
  absl::Duration timeout = settings_.poll;
  if (HasUncommittedWork()) timeout = std::min(timeout, next_commit_ - env_.Uptime());
  for (const Task* task : tasks_->running()) {
    if (const auto due = task->NextWallClockPunctuation()) {
      timeout = std::min(timeout, *due - env_.Now());
    }
  }
  return std::max(timeout, absl::ZeroDuration());
}

absl::Status StreamThread::Poll() {
  absl::StatusOr<std::vector<Record>> records = consumer_->Poll(PollTimeout());
  KSIM_RETURN_IF_ERROR(listener_failure_);
  if (!records.ok()) return OnPollError(records.status());
  return tasks_->Add(*std::move(records));
}

absl::Status StreamThread::OnPollError(const absl::Status& status) {
  if (DamageOf(status) == Damage::kFatal) return absl::InternalError(status.message());
  if (ErrorCodeOf(status) != ErrorCode::kUnknownTopicOrPartition) return Tolerated(status);
  for (const auto& [topic, source] : deployment_.layout.sources) {
    KSIM_RETURN_IF_ERROR(Tolerated(DescribeSource(env_, *admin_, stop_, topic).status()));
  }
  return absl::OkStatus();
}

absl::Status StreamThread::BringUpTasks() {
  if (tasks_->has_unopened()) {
    // The lookups may block for longer than a transaction may stay open.
    if (settings_.exactly_once) KSIM_RETURN_IF_ERROR(Commit(/*everything=*/false));
    KSIM_RETURN_IF_ERROR(Tolerated(tasks_->OpenAssigned()));
    if (tasks_->has_unopened() && !progressed_) env_.Sleep(kRetryPause);
  }
  KSIM_RETURN_IF_ERROR(tasks_->Restore(progressed_ ? absl::ZeroDuration() : kRestorePoll));
  if (tasks_->TakeWantsFirstCommit()) next_full_commit_ = env_.Uptime();
  if (assigned_ && tasks_->all_running()) Enter(Phase::kRunning);
  return absl::OkStatus();
}

absl::Status StreamThread::Process() {
  progressed_ = false;
  KSIM_RETURN_IF_ERROR(Tolerated(tasks_->LookUpEnds()));
  for (Task* task : tasks_->running()) {
    // Short turns, so that slow operators cannot keep a transaction open until it times out.
    const absl::Duration deadline = env_.Uptime() + kLongestTurn;
    for (int64_t done = 0, turn = 1; done < kRecordsPerTurn; done += turn, turn *= 2) {
      const absl::StatusOr<int64_t> processed = task->Process(turn);
      if (!processed.ok() && task->intact() && !IsTransient(processed.status())) {
        // What came before a bad record is good, and a restart should begin at that record.
        Tolerated(Commit(/*everything=*/false)).IgnoreError();
      }
      KSIM_RETURN_IF_ERROR(processed.status());
      progressed_ |= *processed > 0;
      if (*processed < turn || task->WantsCommitNow() || env_.Uptime() >= deadline) break;
    }
    KSIM_RETURN_IF_ERROR(task->PunctuateByWallClock());
  }
  output_->ServeReports();
  return tasks_->ApplyBackPressure();
}

bool StreamThread::HasUncommittedWork() const {
  return std::ranges::any_of(tasks_->running(), &Task::HasUncommittedWork);
}

absl::Status StreamThread::CommitIfDue() {
  const absl::Duration now = env_.Uptime();
  const bool everything = now >= next_full_commit_;
  if (everything || now >= next_commit_ ||
      std::ranges::any_of(tasks_->running(), &Task::WantsCommitNow)) {
    KSIM_RETURN_IF_ERROR(Commit(everything));
  }
  if (!purgeable_.empty() && now >= next_purge_ && !HasUncommittedWork()) PurgeRepartitionTopics();
  return absl::OkStatus();
}

absl::Status StreamThread::Commit(bool everything) {
  const absl::Duration entered = env_.Uptime();
  if (everything) next_full_commit_ = entered + kFullCommitInterval;
  std::vector<Task*> tasks;
  for (Task* task : tasks_->running()) {
    if (!everything && !task->HasUncommittedWork()) continue;
    KSIM_RETURN_IF_ERROR(task->PrepareCommit());
    tasks.push_back(task);
  }
  if (tasks.empty()) return absl::OkStatus();

  const absl::Time began = env_.Now();
  // First, since the offsets' metadata says where each changelog ends.
  KSIM_RETURN_IF_ERROR(output_->Flush());
  Offsets offsets;
  for (const Task* task : tasks) offsets.merge(task->offsets());
  if (settings_.exactly_once) {
    KSIM_RETURN_IF_ERROR(output_->CommitTransaction(offsets, consumer_->group_metadata()));
  } else {
    // The stores follow their changelogs. If only the offsets then fail, nothing need be repeated.
    for (Task* task : tasks) KSIM_RETURN_IF_ERROR(task->CommitStores(std::nullopt));
    if (const absl::Status status = consumer_->Commit(offsets); !status.ok()) {
      next_commit_ = env_.Uptime() + kRetryPause;
      if (everything) next_full_commit_ = next_commit_;
      return Tolerated(status);
    }
  }
  tasks_->NoteCommitted(offsets);
  KSIM_RETURN_IF_ERROR(env_.Point("streams-after-kafka-commit"));
  for (Task* task : tasks) {
    KSIM_RETURN_IF_ERROR(task->CommitStores(began));
    task->MarkCommitted();
  }
  for (const auto& [partition, position] : offsets) {
    if (deployment_.layout.sources.at(partition.topic).internal && position.offset > 0) {
      purgeable_[partition] = position.offset;
    }
  }
  ++deployment_.counters.commits;
  deployment_.counters.commit_microseconds += absl::ToInt64Microseconds(env_.Uptime() - entered);
  topic_missing_since_.reset();
  next_commit_ = env_.Uptime() + settings_.commit_interval;
  return absl::OkStatus();
}

void StreamThread::PurgeRepartitionTopics() {
  for (const auto& [partition, offset] : std::exchange(purgeable_, {})) {
    const absl::Status status = admin_->DeleteRecords(partition, offset).status();
    if (status.ok()) continue;
    env_.Log(Severity::kWarning, absl::StrCat("purging will be tried again: ", status.message()));
    break;
  }
  next_purge_ = env_.Uptime() + settings_.purge_interval;
}

absl::Status StreamThread::DeleteUnusedStores() {
  if (env_.Uptime() < next_cleanup_ || phase_ != Phase::kRunning) return absl::OkStatus();
  next_cleanup_ = env_.Uptime() + settings_.state_cleanup_delay;
  const Millis cutoff = ToMillis(env_.Now() - settings_.state_cleanup_delay);
  return Caught([&] { deployment_.directory->DeleteStoresUnusedSince(cutoff); });
}

absl::Status StreamThread::Tolerated(const absl::Status& status) {
  if (status.ok() || !IsTransient(status)) return status;
  if (absl::IsNotFound(status)) {
    if (!topic_missing_since_) topic_missing_since_ = env_.Uptime();
    if (env_.Uptime() - *topic_missing_since_ > settings_.task_timeout) {
      return absl::FailedPreconditionError(
          absl::StrCat(status.message(), ", for longer than task.timeout.ms"));
    }
  } else {
    topic_missing_since_.reset();
  }
  env_.Log(Severity::kWarning,
           absl::StrCat("thread ", index_, " goes on after: ", status.message()));
  return absl::OkStatus();
}

void StreamThread::RollBack() {
  if (std::exchange(output_ready_, false)) ++deployment_.counters.rollbacks;
  if (phase_ == Phase::kRunning) Enter(Phase::kPartitionsAssigned);
  tasks_->RollBack();
}

absl::Status StreamThread::Shutdown(absl::Status status) {
  Enter(Phase::kPendingShutdown);
  if (tasks_) {
    status.ok() ? NoteListenerFailure(Commit(/*everything=*/true)) : RollBack();
    NoteListenerFailure(tasks_->Remove(consumer_->assignment()));
    status.Update(listener_failure_);
    output_->Close();
    Tolerated(consumer_->Close()).IgnoreError();
  }
  tasks_.reset();
  consumer_.reset();
  output_.reset();
  admin_.reset();
  Enter(Phase::kDead);
  return status;
}

void StreamThread::Enter(Phase phase) {
  constexpr std::string_view kNames[] = {"STARTING", "PARTITIONS_ASSIGNED", "PARTITIONS_REVOKED",
                                         "RUNNING",  "PENDING_SHUTDOWN",    "DEAD"};
  if (phase == phase_ || (phase_ == Phase::kPendingShutdown && phase != Phase::kDead)) return;
  env_.Log(Severity::kInfo, absl::StrCat(settings_.application_id, " thread ", index_, ": ",
                                         kNames[static_cast<size_t>(std::exchange(phase_, phase))],
                                         " -> ", kNames[static_cast<size_t>(phase)]));
  if (phase < Phase::kPendingShutdown) on_running_(phase == Phase::kRunning);
}

}  // namespace ksim::streams::internal
