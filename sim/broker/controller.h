// The controller: an oracle with KRaft's rules and timing, but no Raft. It never fails, sees at
// once when a broker's heartbeats would stop, and acts when its session would have run out.
// Brokers learn its decisions over the network.

#ifndef SIM_BROKER_CONTROLLER_H_
#define SIM_BROKER_CONTROLLER_H_

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sim/broker/election.h"
#include "sim/broker/metadata.h"
#include "sim/history/history.h"
#include "sim/kernel/scheduler.h"

namespace ksim::sim {

// The brokers, as the controller sees them.
class Fleet {
 public:
  struct Status {
    int life;
    bool in_contact;
    bool stopped_cleanly;  // The last time that it stopped.
  };

  virtual ~Fleet() = default;

  virtual Status StatusOf(BrokerId broker) = 0;
  virtual void Publish(BrokerId broker, const std::shared_ptr<const MetadataDelta>& delta) = 0;
};

class Controller {
 public:
  static constexpr int32_t kMaxPartitionsPerRequest = 10'000;

  // Every broker starts out registered.
  Controller(Host& host, History& history, const BrokerConfig& config, Fleet& fleet, int brokers);

  Host& host() const { return host_; }
  int64_t version() const { return version_; }
  const std::vector<BrokerState>& brokers() const { return brokers_; }
  std::shared_ptr<const MetadataDelta> Snapshot() const;
  const TopicState* FindTopic(std::string_view name) const;
  const TopicState* FindTopic(TopicId id) const;
  std::vector<TopicPartition> AllPartitions() const;
  const PartitionState* FindPartition(const TopicPartition& partition) const;
  std::vector<std::string_view> TopicNames() const;
  // What it is about to do, or empty.
  std::string Unsettled() const;

  // Call when a broker's Status may have changed.
  void Reconsider(BrokerId broker);
  void BeginShutdown(BrokerId broker);
  void Fence(BrokerId broker);
  // A leader's request. `lives` has the life of each of `in_sync`, as that leader knows it.
  void AlterInSync(const PartitionState& seen, const BrokerList& in_sync,
                   const std::vector<int>& lives);
  ErrorCode ElectLeader(const TopicPartition& partition, bool unclean);
  // Null `replicas` cancel the reassignment that is under way.
  ErrorResponse Reassign(const TopicPartition& partition,
                         const std::optional<std::vector<BrokerId>>& replicas);

  // controller_topics.cc
  CreateTopicsResponse CreateTopic(const CreateTopicsRequest& request);
  ErrorResponse CreatePartitions(const CreatePartitionsRequest& request);
  ErrorResponse AlterConfig(const IncrementalAlterConfigsRequest& request);
  ErrorResponse DeleteTopic(const DeleteTopicsRequest& request);

 private:
  struct Topic {
    std::shared_ptr<const TopicState> state;
    std::vector<std::shared_ptr<const PartitionState>> partitions;
  };

  void OnSessionTimer(BrokerId broker);
  void Register(BrokerId broker, const Fleet::Status& status);
  void Unfence(BrokerId broker);
  void RemoveFromInSyncSets(BrokerId broker, BrokerId unsafe = kNoBroker);
  void RebalanceLeaders();
  // Holds an election on `wanted`, and stages the result if it differs from what stands.
  void Change(PartitionState wanted, Election election = Election::kIfNeeded,
              BrokerId unsafe = kNoBroker);
  void Stage(Topic& topic, PartitionState state, bool unclean);
  void Publish();

  ErrorResponse CheckReplicas(const std::vector<BrokerId>& replicas) const;
  ErrorResponse CheckPlacement(const std::vector<std::vector<BrokerId>>& placement,
                               size_t replication_factor) const;
  ErrorResponse PlanTopic(const CreateTopicsRequest& request,
                          std::vector<std::vector<BrokerId>>& placement);
  ErrorResponse Place(int32_t partitions, int32_t replication_factor,
                      std::vector<std::vector<BrokerId>>& placement);
  void AddPartitions(Topic& topic, const std::vector<std::vector<BrokerId>>& placement);
  void StageTopic(Topic& topic, TopicState state, event::TopicChanged::Change change);

  Host& host_;
  History& history_;
  const BrokerConfig& config_;
  Fleet& fleet_;

  std::vector<BrokerState> brokers_;
  std::deque<Timer> session_timers_;
  std::map<std::string_view, TopicId> topic_ids_;
  std::map<TopicId, Topic> topics_;
  TopicId next_topic_id_ = 0;
  int64_t version_ = 0;
  MetadataDelta staged_;
  Timer rebalance_timer_;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_CONTROLLER_H_
