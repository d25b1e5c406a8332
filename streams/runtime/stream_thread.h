// One member of the application's consumer group: polls, restores, processes and commits.
//
// Every transient failure has one remedy. The tasks are thrown away with their uncommitted work,
// the open transaction is ended, and the tasks start again from what Kafka has, as after a crash.

#ifndef STREAMS_RUNTIME_STREAM_THREAD_H_
#define STREAMS_RUNTIME_STREAM_THREAD_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "streams/processor/deployment.h"
#include "streams/runtime/failures.h"
#include "streams/runtime/task_set.h"
#include "streams/runtime/thread_output.h"

namespace ksim::streams::internal {

class StreamThread {
 public:
  // `on_running` hears whenever the thread comes to have all its tasks running, or ceases to.
  StreamThread(Deployment& deployment, const RestorableTopics& topics, const StopFlag& stop,
               int index, std::function<void(bool)> on_running);

  // Until a stop or a lasting failure. Closes its clients either way.
  absl::Status Run();

 private:
  // Kafka Streams' thread states.
  enum class Phase : uint8_t {
    kStarting,
    kPartitionsAssigned,
    kPartitionsRevoked,
    kRunning,
    kPendingShutdown,
    kDead,
  };

  absl::Status Connect();
  RebalanceListener Listener();
  void OnRevoked(const std::vector<TopicPartition>& partitions);
  void NoteListenerFailure(const absl::Status& status);

  absl::Status Loop();
  absl::Status Step();
  absl::Status Poll();
  absl::Status OnPollError(const absl::Status& status);
  absl::Duration PollTimeout() const;
  absl::Status BringUpTasks();
  absl::Status Process();

  bool HasUncommittedWork() const;
  absl::Status CommitIfDue();
  // With `everything`, the offsets and checkpoints of idle tasks too.
  absl::Status Commit(bool everything);
  void PurgeRepartitionTopics();
  absl::Status DeleteUnusedStores();

  // OK for a transient failure, which it logs.
  absl::Status Tolerated(const absl::Status& status);
  void RollBack();
  absl::Status Shutdown(absl::Status status);
  void Enter(Phase phase);

  Deployment& deployment_;
  Env& env_;
  const Settings& settings_;
  const RestorableTopics& topics_;
  const StopFlag& stop_;
  const int index_;
  const std::function<void(bool)> on_running_;

  Owned<Admin> admin_;
  Owned<Consumer> consumer_;
  std::optional<ThreadOutput> output_;
  std::optional<TaskSet> tasks_;

  Phase phase_ = Phase::kStarting;
  bool assigned_ = false;
  bool output_ready_ = false;
  bool progressed_ = false;
  absl::Status listener_failure_;
  std::optional<absl::Duration> topic_missing_since_;

  // By the Env's uptime.
  absl::Duration next_commit_;
  absl::Duration next_full_commit_;
  absl::Duration next_purge_;
  absl::Duration next_cleanup_;
  std::map<TopicPartition, Offset> purgeable_;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_RUNTIME_STREAM_THREAD_H_
