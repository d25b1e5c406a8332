#include "streams/runtime/task_set.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace ksim::streams::internal {
namespace {

constexpr absl::Duration kLookupTimeout = absl::Seconds(5);
constexpr size_t kQueueBytes = 8 << 20;

}  // namespace

TaskId TaskSet::TaskOf(std::string_view topic, int32_t partition) const {
  return {deployment_.layout.sources.find(topic)->second.subtopology, partition};
}

absl::Status TaskSet::Assign(const std::vector<TopicPartition>& partitions) {
  for (const auto& [topic, partition] : partitions) {
    const TaskId id = TaskOf(topic, partition);
    // A topic that has grown sends keys to new partitions, away from their state and their joins.
    if (partition >= deployment_.layout.TaskCount(id.subtopology) &&
        (!deployment_.topology.subtopologies()[id.subtopology].stores.empty() ||
         deployment_.layout.InputsOf({id.subtopology, 0}).size() > 1)) {
      return absl::FailedPreconditionError(
          absl::StrCat("the source topic ", topic, " had ",
                       deployment_.layout.TaskCount(id.subtopology), " partitions and has grown"));
    }
    slots_[id];
  }
  return consumer_.Pause(partitions);
}

absl::Status TaskSet::Remove(const std::vector<TopicPartition>& partitions) {
  absl::Status status;
  for (const auto& [topic, partition] : partitions) {
    committed_.erase({topic, partition});
    const auto found = slots_.find(TaskOf(topic, partition));
    if (found == slots_.end()) continue;
    if (found->second.running) status.Update(found->second.task->Close());
    Drop(found->second);
    slots_.erase(found);
  }
  ListRunning();
  return status;
}

void TaskSet::RollBack() {
  for (auto& [id, slot] : slots_) Drop(slot);
  running_.clear();
  consumer_.Pause(consumer_.assignment()).IgnoreError();  // Only a closed consumer refuses.
}

void TaskSet::NoteCommitted(const Offsets& offsets) {
  for (const auto& [partition, position] : offsets) committed_[partition] = position;
}

void TaskSet::Drop(Slot& slot) {
  if (slot.task == nullptr) return;
  for (const std::shared_ptr<Store>& store : slot.task->stores()) restorer_.Cancel(*store);
  slot = {};
}

void TaskSet::ListRunning() {
  running_.clear();
  for (const auto& [id, slot] : slots_) {
    if (slot.running) running_.push_back(slot.task.get());
  }
  for (Task* task : running_)
    task->ShareMemoryAmong(running_.size() * deployment_.settings.threads);
}

bool TaskSet::has_unopened() const {
  return std::ranges::any_of(slots_, [](const auto& entry) { return !entry.second.task; });
}

// Every input gets a definite offset, so that a rollback returns to it and a commit can name it.
absl::StatusOr<Offsets> TaskSet::StartingOffsets(const std::vector<TopicPartition>& partitions) {
  KSIM_ASSIGN_OR_RETURN(Offsets offsets, consumer_.Committed(partitions, kLookupTimeout));
  const std::string& reset = deployment_.settings.offset_reset;
  std::vector<TopicPartition> from_start;
  std::vector<TopicPartition> from_end;
  for (const TopicPartition& partition : partitions) {
    // A coordinator that was cut off and replaced still answers, without the latest commits.
    if (const auto own = committed_.find(partition); own != committed_.end()) {
      OffsetAndMetadata& told = offsets.insert(*own).first->second;
      if (told.offset < own->second.offset) told = own->second;
    }
    if (offsets.contains(partition)) continue;
    if (reset == "earliest" || deployment_.layout.sources.at(partition.topic).internal) {
      from_start.push_back(partition);
    } else if (reset == "latest") {
      from_end.push_back(partition);
      wants_first_commit_ = true;
    } else {
      return KafkaError(ErrorCode::kAutoOffsetReset,
                        absl::StrCat(ToString(partition), " has no committed offset"));
    }
  }
  for (const auto& [uncommitted, query] : {std::pair(from_start, OffsetQuery::Earliest()),
                                           std::pair(from_end, OffsetQuery::LastStable())}) {
    if (uncommitted.empty()) continue;
    KSIM_ASSIGN_OR_RETURN(const auto found, admin_.ListOffsets(uncommitted, query));
    offsets.insert(found.begin(), found.end());
  }
  return offsets;
}

absl::Status TaskSet::OpenAssigned() {
  const absl::Cleanup close_unfinished = [&] { opening_.clear(); };
  std::vector<TopicPartition> partitions;
  for (const auto& [id, slot] : slots_) {
    if (slot.task != nullptr) continue;
    KSIM_ASSIGN_OR_RETURN(std::unique_ptr<Task> task, Task::Open(deployment_, output_, id));
    if (task == nullptr) continue;
    for (const Task::Input& input : task->inputs()) partitions.push_back(input.partition);
    opening_[id] = std::move(task);
  }
  // This waits for the last owner's transaction, so the changelogs' ends must be read after it.
  KSIM_ASSIGN_OR_RETURN(const Offsets offsets, StartingOffsets(partitions));

  std::vector<Restorer::Job> jobs;
  for (const auto& [id, task] : opening_) {
    const CommitMetadata last_commit =
        CommitMetadata::Parse(offsets.at(task->inputs().front().partition).metadata);
    for (const std::shared_ptr<Store>& store : task->stores()) {
      if (!store->spec().options.logged) continue;
      jobs.push_back(
          {.store = store,
           .partitions = {{ChangelogTopic(deployment_.settings, store->spec().name), id.partition}},
           .last_commit = last_commit});
    }
  }
  KSIM_RETURN_IF_ERROR(restorer_.Begin(std::move(jobs), admin_));

  for (auto& [id, task] : opening_) {
    Slot& slot = slots_.at(id);
    for (const Task::Input& input : task->inputs()) {
      slot.start[input.partition] = offsets.at(input.partition);
    }
    slot.task = std::move(task);
  }
  return absl::OkStatus();
}

absl::Status TaskSet::Restore(absl::Duration timeout) {
  KSIM_RETURN_IF_ERROR(restorer_.Step(timeout));
  for (auto& [id, slot] : slots_) {
    if (slot.task == nullptr || slot.running) continue;
    const auto is_behind = [&](const auto& store) { return restorer_.IsBehind(*store); };
    if (std::ranges::none_of(slot.task->stores(), is_behind)) KSIM_RETURN_IF_ERROR(Start(id, slot));
  }
  return absl::OkStatus();
}

absl::Status TaskSet::Start(TaskId id, Slot& slot) {
  KSIM_RETURN_IF_ERROR(slot.task->Start(slot.start));
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, start] : slot.start) {
    KSIM_RETURN_IF_ERROR(consumer_.Seek(partition, start.offset));
    unreached_[partition] = {start.offset};
    partitions.push_back(partition);
  }
  KSIM_RETURN_IF_ERROR(consumer_.Resume(partitions));
  // The group is not subscribed to a sibling, so its offset expires unless it is committed again.
  wants_first_commit_ |= partitions.size() > 1;
  slot.running = true;
  ListRunning();
  deployment_.env.Log(Severity::kInfo, absl::StrCat("task ", ToString(id), " is running"));
  return absl::OkStatus();
}

// A deposed leader calls a start beyond its own end out of range, and the consumer then goes back
// to records that were processed long ago.
absl::StatusOr<Offset> TaskSet::FirstWanted(const TopicPartition& partition, Offset delivered) {
  const auto found = unreached_.find(partition);
  if (found == unreached_.end()) return delivered;
  Unreached& input = found->second;
  if (delivered < input.start && !input.exists) {
    const auto too_short = [&](const Ends& ends) { return ends.at(partition) < input.start; };
    KSIM_ASSIGN_OR_RETURN(const Ends ends, FindEnds(deployment_, admin_, {partition}, too_short));
    input.exists = !too_short(ends);
  }
  if (delivered < input.start && input.exists) return input.start;
  unreached_.erase(found);
  return delivered;
}

absl::Status TaskSet::Add(std::vector<Record> records) {
  Task* task = nullptr;
  Offset first_wanted = 0;
  TopicPartition current;
  for (Record& record : records) {
    if (task == nullptr || record.partition != current.partition || record.topic != current.topic) {
      current = record.topic_partition();
      const auto slot = slots_.find(TaskOf(record.topic, record.partition));
      task = slot != slots_.end() && slot->second.running ? slot->second.task.get() : nullptr;
      if (task != nullptr) {
        KSIM_ASSIGN_OR_RETURN(first_wanted, FirstWanted(current, record.offset));
      }
    }
    // A task that is not running will seek when it starts.
    if (task != nullptr && record.offset >= first_wanted) task->Add(std::move(record));
  }
  // Positions also pass transaction markers, which would otherwise stay behind as lag.
  for (Task* running : running_) {
    for (Task::Input& input : running->inputs()) {
      input.position = consumer_.Position(input.partition).value_or(input.position);
      if (const auto found = unreached_.find(input.partition); found != unreached_.end())
        input.position = std::max(input.position, found->second.start);
    }
  }
  return absl::OkStatus();
}

absl::Status TaskSet::LookUpEnds() {
  std::vector<Task::Input*> inputs;
  std::vector<TopicPartition> partitions;
  for (Task* task : running_) {
    for (Task::Input* input : task->InputsInDoubt()) {
      inputs.push_back(input);
      partitions.push_back(input->partition);
    }
  }
  if (inputs.empty()) return absl::OkStatus();
  KSIM_ASSIGN_OR_RETURN(const auto ends, admin_.ListOffsets(partitions, OffsetQuery::LastStable()));
  std::vector<TopicPartition> lagging;
  for (const Task::Input* input : inputs) {
    if (input->position < ends.at(input->partition)) lagging.push_back(input->partition);
  }
  // If retention has deleted all that an input lacks, no record will come to move its position.
  std::map<TopicPartition, Offset> starts;
  if (!lagging.empty()) {
    KSIM_ASSIGN_OR_RETURN(starts, admin_.ListOffsets(lagging, OffsetQuery::Earliest()));
  }
  for (Task::Input* input : inputs) {
    const Offset end = ends.at(input->partition);
    input->end = starts[input->partition] < end ? end : input->position;
  }
  return absl::OkStatus();
}

absl::Status TaskSet::ApplyBackPressure() {
  for (Task* task : running_) {
    for (Task::Input& input : task->inputs()) {
      // A pause discards what was prefetched, so it lasts until the queue is half empty.
      const size_t scale = input.paused ? 2 : 1;
      const bool full =
          std::cmp_greater(input.queue.size() * scale, deployment_.settings.buffered_records) ||
          input.queued_bytes * scale > kQueueBytes;
      if (full == std::exchange(input.paused, full)) continue;
      KSIM_RETURN_IF_ERROR(full ? consumer_.Pause({input.partition})
                                : consumer_.Resume({input.partition}));
    }
  }
  return absl::OkStatus();
}

}  // namespace ksim::streams::internal
