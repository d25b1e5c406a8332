// One partition of a sub-topology: its inputs, merged by timestamp, its nodes and its stores.
//
// A task knows no client, so the runtime and the test driver run the same one. It is opened, has
// its stores restored, and is started. A commit is PrepareCommit, then Kafka's commit of
// offsets(), then CommitStores. After any failure it is thrown away, which rolls it back.

#ifndef STREAMS_PROCESSOR_TASK_H_
#define STREAMS_PROCESSOR_TASK_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "streams/processor/deployment.h"
#include "streams/processor/node.h"

namespace ksim::streams::internal {

class Task final : private TaskContext {
 public:
  struct Input {
    bool empty() const { return queue.empty(); }

    TopicPartition partition;
    NodeId source = 0;
    Offset position = 0;  // Of the next record to fetch. The task's owner keeps this up to date.
    // Where the partition ended after the task's latest record was fetched, once someone has asked.
    std::optional<Offset> end{};
    bool paused = false;

    std::deque<Record> queue{};
    size_t queued_bytes = 0;
    // The first in the queue, once it is deserialised.
    struct Head {
      Object key;
      Object value;
      Millis timestamp;
    };
    std::optional<Head> head{};
    Millis time = kNoTime;
    Offset committed = 0;
  };

  // Null while another thread still has one of its stores open.
  static absl::StatusOr<std::unique_ptr<Task>> Open(Deployment& deployment, Output& output,
                                                    TaskId id);

  Task(Deployment& deployment, Output& output, TaskId id);
  ~Task() override;

  std::vector<Input>& inputs() { return inputs_; }
  const std::vector<std::shared_ptr<Store>>& stores() const { return stores_; }

  // `start` has an offset for each input.
  absl::Status Start(const Offsets& start);
  void Add(Record record);

  // Processes up to `limit` records, and returns how many. It stops early when it must wait for
  // an empty input, or when a commit is wanted.
  absl::StatusOr<int64_t> Process(int64_t limit);
  // The empty inputs whose `end` must be known before it can go on.
  std::vector<Input*> InputsInDoubt();
  absl::Status PunctuateByWallClock();
  std::optional<absl::Time> NextWallClockPunctuation() const;

  // Whether the failure of Process came between records, so that what preceded it can be committed.
  bool intact() const { return intact_; }
  bool HasUncommittedWork() const;
  bool WantsCommitNow() const;
  // Its shares of the instance's memory for the record cache and for uncommitted writes.
  void ShareMemoryAmong(size_t tasks);

  // Empties the record cache, and sends the changelogs.
  absl::Status PrepareCommit();
  Offsets offsets() const;
  // Once all that was sent has been delivered. `owned_at` is when the task was surely this one's.
  absl::Status CommitStores(std::optional<absl::Time> owned_at);
  void MarkCommitted();
  absl::Status Close();

  // A line for each node that holds results back.
  std::vector<std::string> DescribeHeld();

 private:
  class Sink;
  struct ChangelogProgress {
    absl::Status status;
    std::optional<Offset> next;
  };

  Env& env() override { return deployment_.env; }
  std::string name() const override { return ToString(id_); }
  int32_t partition() const override { return id_.partition; }
  Millis stream_time() const override { return stream_time_; }
  const Record* source() const override { return source_; }
  void Deliver(Node& node, const Element& element) override;
  void OnBehalfOf(Node& node, const Record* source, const std::function<void()>& work) override;
  std::shared_ptr<Store> FindStore(std::string_view name) override;
  bool IsGlobal(std::string_view store) const override;
  Millis& DurableTime(std::string_view name) override;
  void Schedule(std::shared_ptr<Punctuation> punctuation) override;
  void RequestCommit() override { commit_requested_ = true; }
  void CountDropped() override { ++deployment_.counters.dropped; }
  bool caching() const override { return deployment_.settings.cache_bytes > 0; }
  void CountCached(size_t bytes) override { cached_bytes_ += bytes; }

  void BuildNodes();
  void DecodeHead(Input& input);
  void Pop(Input& input);
  Input* NextInput();
  bool MayPassEmptyInputs();
  void ProcessHead(Input& input);
  void Punctuate(Clock clock, Millis now);
  void FlushCaches();
  template <typename Work>
  void Handled(BadRecord::Stage stage, const std::string& node, const Work& work);
  absl::Status ForEachNode(std::string_view step, void (Node::*call)());

  Deployment& deployment_;
  Output& output_;
  const TaskId id_;
  std::vector<Input> inputs_;
  std::vector<std::shared_ptr<Store>> stores_;
  // Shared with delivery callbacks, which may outlive the task.
  std::vector<std::shared_ptr<ChangelogProgress>> changelogs_;
  std::map<std::string, int64_t> durable_;
  std::map<NodeId, std::unique_ptr<Node>> nodes_;
  std::vector<std::shared_ptr<Punctuation>> punctuations_;

  const Record* source_ = nullptr;
  Millis stream_time_ = kNoTime;
  std::optional<absl::Duration> idle_since_;
  size_t cached_bytes_ = 0;
  size_t cache_limit_bytes_ = 0;
  size_t uncommitted_limit_bytes_ = 0;
  bool uncommitted_output_ = false;
  bool commit_requested_ = false;
  bool intact_ = true;
  absl::Status aborted_;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_PROCESSOR_TASK_H_
