// Brings stores up to date from their topics, a batch at a time, so that other work can go on.

#ifndef STREAMS_RUNTIME_RESTORER_H_
#define STREAMS_RUNTIME_RESTORER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "streams/processor/commit_metadata.h"
#include "streams/processor/deployment.h"
#include "streams/runtime/topics.h"

namespace ksim::streams::internal {

class Restorer {
 public:
  struct Job {
    std::shared_ptr<Store> store;
    std::vector<TopicPartition> partitions;  // Of one topic.
    // For a global table: reading goes on past the end, and takes only the records that pass this.
    std::function<bool(const Record&)> follow{};
    CommitMetadata last_commit{};
  };

  Restorer(Deployment& deployment, const RestorableTopics& topics)
      : deployment_(deployment), topics_(topics) {}
  Restorer(const Restorer&) = delete;
  ~Restorer() { deployment_.counters.restore_remaining -= remaining_; }

  // Wipes the stores whose checkpoints cannot be trusted. Each job's goal is its topic's end now.
  absl::Status Begin(std::vector<Job> jobs, Admin& admin);
  // Blocks up to `timeout` for a batch.
  absl::Status Step(absl::Duration timeout);
  void Cancel(const Store& store);

  bool IsBehind(const Store& store) const;
  bool busy() const { return !readings_.empty(); }

 private:
  struct Reading : Job {
    std::vector<Offset> goals;
    Offset records = 0;
    bool behind = true;
  };

  bool FallsShort(const Job& job, const Ends& ends) const;
  std::string_view Distrust(const Reading& reading, const std::vector<Offset>& starts) const;
  void Prepare(Reading& reading, const std::vector<Offset>& starts);
  absl::Status AssignReadings();
  void Apply(const std::vector<Record>& records);
  void CheckProgress(Reading& reading);
  void CommitIfBatchIsFull();
  void ReportRemaining();

  Deployment& deployment_;
  const RestorableTopics& topics_;
  Owned<Consumer> consumer_;  // Only while there is something to read.
  std::vector<Reading> readings_;
  std::map<TopicPartition, Reading*> by_partition_;
  bool reassign_ = false;
  std::vector<TopicPartition> unsought_;
  Offset remaining_ = 0;  // Its share of the instance's gauge.
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_RUNTIME_RESTORER_H_
