// One broker's copy of a partition, as leader or as follower.
//
// Followers fetch as in Kafka, but a fetch that finds nothing waits at the leader without a
// timeout, so an idle partition costs nothing.

#ifndef SIM_BROKER_REPLICA_H_
#define SIM_BROKER_REPLICA_H_

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "sim/broker/log/log.h"
#include "sim/broker/metadata.h"
#include "sim/broker/purgatory.h"
#include "sim/history/events.h"

namespace ksim::sim {

class Broker;

struct FollowerFetch {
  PartitionId partition;
  BrokerId follower;
  int life;
  int32_t leader_epoch;
  int32_t last_epoch;
  Offset offset;
  int64_t metadata_version;  // The leader puts it aside until it knows as much.
};

struct LeaderData {
  PartitionId partition;
  int32_t leader_epoch;
  bool answers_fetch;  // Otherwise it only brings the two offsets, and the fetch still waits.
  Offset high_watermark;
  Offset log_start;
  std::optional<EpochEnd> diverging;
  std::optional<Offset> restart_at;  // The follower's log ends outside the leader's.
  std::vector<StoredBatch> batches;
};

class Replica {
 public:
  struct Appended {
    ErrorCode error = ErrorCode::kNone;
    Offset base_offset = -1;
    Offset end_offset = -1;
    int64_t append_time_ms = -1;
  };

  Replica(Broker& broker, Log& log, std::shared_ptr<const TopicState> topic);
  ~Replica();

  void SetTopic(std::shared_ptr<const TopicState> topic);
  void SetState(std::shared_ptr<const PartitionState> state);

  const PartitionState& state() const { return *state_; }
  const TopicConfig& config() const { return topic_->config; }
  event::Partition name() const { return {topic_->name, state_->id.index}; }
  Log& log() const { return log_; }
  bool leads() const { return leads_; }
  // Told when the high watermark or the leader changes.
  Watchers& watchers() { return watchers_; }
  // A producer's lowest batch that has failed verification since its last append, or null.
  const RecordBatch* FirstUnverified(ProducerEpoch producer) const;
  void NoteUnverified(const BatchRef& batch);
  // For the partition's coordinator, if it has one.
  void OnHighWatermark(Callback callback) { on_high_watermark_ = std::move(callback); }

  // The rest is for a leader. -1 passes as any epoch.
  ErrorCode CheckEpoch(int32_t leader_epoch) const;
  bool has_enough_in_sync() const { return state_->in_sync.size() >= state_->MinInSync(config()); }
  // A new leader's high watermark may be behind its predecessor's for a moment (KIP-207).
  bool high_watermark_is_current() const { return log_.high_watermark() >= epoch_start_; }

  // Checks only the batch's producer. A repeated batch gets its first offsets.
  Appended Append(const BatchRef& batch);
  // What became of an append that ended at `end_offset`, once that is known.
  std::optional<ErrorCode> Outcome(int32_t leader_epoch, Offset end_offset) const;
  void DeleteBefore(Offset offset);
  // Takes in the followers that have caught up and that the controller would accept.
  void ExpandInSync();
  // Whether replication has nothing left to do, among the brokers that are up.
  bool caught_up() const;

  void OnFollowerFetch(const FollowerFetch& fetch);
  void OnLeaderData(LeaderData& data);
  void OnInSyncAnswer(int32_t partition_epoch);

 private:
  struct Follower {
    BrokerId id;
    int life = -1;
    Offset log_end = -1;
    bool waiting = false;  // Its fetch is at the log's end.
    Time caught_up_at;
    Time answered_at{0};
    Offset end_when_answered = -1;
    Offset told_high_watermark = 0;
  };

  void Lead(bool new_epoch);
  void Fetch();
  void Answer(Follower& follower, LeaderData data);
  void SendRecords(Follower& follower);
  LeaderData News() const;
  void TellWaitingFollowers();
  bool CountsAsInSync(BrokerId broker) const;
  void AdvanceHighWatermark();
  void ProposeInSync(BrokerList in_sync);
  bool Lags(const Follower& follower) const;
  void ShrinkInSync();
  void WatchLag();

  void Truncate(Offset offset);
  void ScheduleCleaning();
  void Clean();
  void RecordRemoval(event::Removed::Cause cause, Offset from, Offset to);

  Broker& broker_;
  Log& log_;
  std::shared_ptr<const TopicState> topic_;
  std::shared_ptr<const PartitionState> state_;
  Watchers watchers_;
  std::map<int64_t, BatchRef> unverified_;  // By producer id.
  Callback on_high_watermark_;
  Timer cleaning_timer_;

  bool leads_ = false;
  Offset epoch_start_ = 0;
  std::vector<Follower> followers_;
  std::optional<BrokerList> proposed_in_sync_;
  Timer lag_timer_;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_REPLICA_H_
