// The tasks that the group has given one thread, and their way from assigned to running.

#ifndef STREAMS_RUNTIME_TASK_SET_H_
#define STREAMS_RUNTIME_TASK_SET_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "streams/processor/task.h"
#include "streams/runtime/restorer.h"

namespace ksim::streams::internal {

class TaskSet {
 public:
  TaskSet(Deployment& deployment, const RestorableTopics& topics, Consumer& consumer, Admin& admin,
          Output& output)
      : deployment_(deployment),
        consumer_(consumer),
        admin_(admin),
        output_(output),
        restorer_(deployment, topics) {}

  // For the rebalance listener. Remove commits nothing.
  absl::Status Assign(const std::vector<TopicPartition>& partitions);
  absl::Status Remove(const std::vector<TopicPartition>& partitions);
  // Drops all uncommitted work. The tasks start again from what Kafka has.
  void RollBack();
  // Once Kafka has confirmed a commit.
  void NoteCommitted(const Offsets& offsets);

  // Opens the assigned tasks, and looks up where they start. May be called again after a failure.
  absl::Status OpenAssigned();
  // Restores a batch, blocking up to `timeout` for it, and starts the tasks that are ready.
  absl::Status Restore(absl::Duration timeout);

  // Hands a poll's records to their tasks.
  absl::Status Add(std::vector<Record> records);
  // Finds out whether inputs that are empty here are so on the brokers too.
  absl::Status LookUpEnds();
  // Pauses the inputs whose queues are full, and resumes those that have room again.
  absl::Status ApplyBackPressure();

  const std::vector<Task*>& running() const { return running_; }
  bool has_unopened() const;
  bool all_running() const { return running_.size() == slots_.size(); }
  // Whether a task has started at an offset that could be lost unless it is committed soon.
  bool TakeWantsFirstCommit() { return std::exchange(wants_first_commit_, false); }

 private:
  struct Slot {
    std::unique_ptr<Task> task;  // Null until it is opened.
    Offsets start;
    bool running = false;
  };

  // Where an input started, until a record from there on has come.
  struct Unreached {
    Offset start = 0;
    bool exists = false;  // Whether brokers have confirmed that the log reaches it.
  };

  TaskId TaskOf(std::string_view topic, int32_t partition) const;
  absl::StatusOr<Offsets> StartingOffsets(const std::vector<TopicPartition>& partitions);
  absl::Status Start(TaskId id, Slot& slot);
  absl::StatusOr<Offset> FirstWanted(const TopicPartition& partition, Offset delivered);
  void Drop(Slot& slot);
  void ListRunning();

  Deployment& deployment_;
  Consumer& consumer_;
  Admin& admin_;
  Output& output_;
  Restorer restorer_;
  std::map<TaskId, Slot> slots_;
  Offsets committed_;  // By this thread, since it was given each partition.
  std::map<TaskId, std::unique_ptr<Task>> opening_;
  std::map<TopicPartition, Unreached> unreached_;
  std::vector<Task*> running_;
  bool wants_first_commit_ = false;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_RUNTIME_TASK_SET_H_
