// One run of one case: its Env, its cluster, and the moves that many cases make.
//
// Each helper ends the case if it fails. Waits are for conditions, with a limit far above what a
// busy machine needs.

#ifndef CONFORMANCE_CONTRACT_TRIAL_H_
#define CONFORMANCE_CONTRACT_TRIAL_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conformance/contract/check.h"
#include "conformance/contract/suite.h"

namespace ksim::contract {

using Strings = std::vector<std::string>;
using Records = std::vector<Record>;
using Partitions = std::vector<TopicPartition>;
using Brokers = std::vector<BrokerId>;

// A null value reads "null".
Strings Values(const Records& records);
std::vector<Offset> OffsetsOf(const Records& records);
// "0", "1", ...
Strings Numbers(int count);

class Trial {
 public:
  Trial(const Case& entry, Env& env, Cluster& cluster);

  Env& env() { return env_; }
  Cluster& cluster() { return cluster_; }
  Admin& admin();

  // No other case has this name. It is the case's topic, group and transactional id.
  const std::string& name() const { return name_; }
  TopicPartition partition(int32_t index = 0) const { return {name_, index}; }

  // Takes the stage's next step, which must be this one.
  void Do(Action action, BrokerId broker, Where where = Where::current());

  // Runs `body` to its end, under the same name, in a process that a cut link does not reach.
  void Elsewhere(const std::function<void(Trial&)>& body);

  void Await(const std::function<bool()>& condition, Where where = Where::current());
  // Until a line of the log holds `text`.
  void AwaitLog(std::string_view text, Where where = Where::current());

  // Creates the topic name() + `suffix`, and waits until its leaders serve it.
  std::string CreateTopic(const TopicOptions& options = {}, std::string_view suffix = "",
                          Where where = Where::current());
  // Of the case's own topic, partition 0. The ISR is in any order.
  void AwaitLeader(BrokerId leader, Where where = Where::current());
  void AwaitIsr(const Brokers& sorted, Where where = Where::current());
  void AwaitOffset(OffsetQuery query, Offset offset, Where where = Where::current());
  Offset OffsetAt(OffsetQuery query, Where where = Where::current());
  // In the case's own group; -1 if there is none.
  Offset CommittedOffset(Where where = Where::current());
  // A group or transactional id of this case's whose coordinator is `broker`.
  std::string IdCoordinatedBy(BrokerId broker, const std::string& internal_topic);

  Owned<Producer> NewProducer(const Config& config = {}, Where where = Where::current());
  // Initialised, and in its first transaction.
  Owned<Producer> BeginTransaction(const Config& config = {}, Where where = Where::current());
  // In the case's group, committing only when asked, and neither subscribed nor assigned.
  Owned<Consumer> NewConsumer(const Config& config = {}, Where where = Where::current());
  // As NewConsumer, and assigned partition().
  Owned<Consumer> NewAssigned(const Config& config = {}, Where where = Where::current());
  // In no group, and assigned partition().
  Owned<Consumer> NewReader(const Config& config = {}, Where where = Where::current());

  // Sends to a partition of the case's topic, and flushes.
  void Write(Producer& producer, const Strings& values, int32_t index = 0,
             Where where = Where::current());
  void Write(const Strings& values, int32_t index = 0, Where where = Where::current());
  // Creates the case's topic, with these values in its one partition.
  void Fill(const Strings& values, Where where = Where::current());
  absl::StatusOr<Delivery> Send(Producer& producer, std::string_view value);

  // Polls until at least `count` records have come.
  Records Read(Consumer& consumer, size_t count, Where where = Where::current());
  // Polls until the position in partition() has reached `end`.
  Records ReadTo(Consumer& consumer, Offset end, Where where = Where::current());
  // All of partition() that a new reader can see.
  Records ReadAll(const Config& config = {}, Where where = Where::current());
  // Polls until that fails; no record may come first.
  absl::Status AwaitPollError(Consumer& consumer, Where where = Where::current());
  // Polls for a second, in which no record may come.
  void ExpectSilence(Consumer& consumer, Where where = Where::current());

 private:
  Trial(const Stage& stage, std::string name, Env& env, Cluster& cluster);

  PartitionDescription Describe();

  const Stage& stage_;
  const std::string name_;
  Env& env_;
  Cluster& cluster_;
  size_t steps_taken_ = 0;
  Owned<Admin> admin_;
};

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_TRIAL_H_
