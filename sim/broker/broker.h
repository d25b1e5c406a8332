// One life of a broker: its view of the cluster, its replicas, and its coordinators.

#ifndef SIM_BROKER_BROKER_H_
#define SIM_BROKER_BROKER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sim/broker/controller.h"
#include "sim/broker/purgatory.h"
#include "sim/broker/replica.h"
#include "sim/history/history.h"
#include "sim/protocol/call.h"
#include "sim/protocol/channel.h"

namespace ksim::sim {

class Broker;
class GroupShard;
class TransactionShard;

using BrokerDisk = std::map<PartitionId, Log>;

// The rest of the cluster, as a broker sees it.
class Peers {
 public:
  virtual ~Peers() = default;

  virtual const BrokerConfig& config() const = 0;
  virtual History& history() = 0;
  virtual Transport& transport() = 0;
  virtual Controller& controller() = 0;
  virtual int64_t NewProducerId() = 0;

  // Null while it is down. To be used only by what is sent to its host.
  virtual Broker* FindBroker(BrokerId broker) = 0;
  // The controller is 0.
  virtual Link& link(BrokerId from, BrokerId to) = 0;
};

// The partition of an internal topic that holds a group or a transactional id.
int32_t CoordinatorPartition(std::string_view key, int32_t partitions);

class Broker final : public Server {
 public:
  struct Topic {
    struct Partition {
      std::shared_ptr<const PartitionState> state;
      std::unique_ptr<Replica> replica;
    };

    std::shared_ptr<const TopicState> state;
    std::vector<Partition> partitions;
    std::shared_ptr<const TopicMetadata> described;  // A cache.
  };

  template <typename Thing>
  struct Found {
    Thing* thing = nullptr;
    ErrorCode error = ErrorCode::kNone;
  };

  // It listens once it has been sent the cluster's metadata.
  Broker(Peers& peers, Host& host, BrokerId id, int life, BrokerDisk& disk);
  ~Broker() override;

  BrokerId id() const { return id_; }
  int life() const { return life_; }
  Host& host() const { return host_; }
  Time now() const { return host_.now(); }
  const BrokerConfig& config() const { return config_; }
  History& history() const { return history_; }
  Purgatory& purgatory() { return purgatory_; }
  int64_t NewProducerId() { return peers_.NewProducerId(); }
  // Producers last seen by then had expired at the latest sweep.
  int64_t producers_expired_through_ms() const;

  // requests/dispatch.cc
  void Handle(const std::shared_ptr<Call>& call) override;

  void Apply(const MetadataDelta& delta);
  int64_t metadata_version() const { return metadata_version_; }
  const std::vector<BrokerState>& brokers() const { return brokers_; }
  const std::map<std::string_view, Topic*>& topics() const { return topics_by_name_; }
  Topic* FindTopic(std::string_view name) const;
  const PartitionState* FindPartition(const TopicPartition& partition) const;
  Replica* FindReplica(PartitionId id) const;
  // `leader_epoch` is what the client takes to be current, or -1.
  Found<Replica> FindLeader(const TopicPartition& partition, int32_t leader_epoch = -1) const;

  // The leader, if `error` says that a client has asked the wrong broker.
  CurrentLeader Redirect(const TopicPartition& partition, ErrorCode error) const;

  // The internal partition for `key`, if its topic exists.
  std::optional<TopicPartition> CoordinatorPartitionOf(std::string_view topic,
                                                       std::string_view key) const;
  Found<GroupShard> FindGroupShard(std::string_view group_id);
  Found<TransactionShard> FindTransactionShard(std::string_view transactional_id);
  const std::map<int32_t, std::unique_ptr<GroupShard>>& group_shards() const {
    return group_shards_;
  }
  const std::map<int32_t, std::unique_ptr<TransactionShard>>& transaction_shards() const {
    return transaction_shards_;
  }

  // Kafka keeps separate connections for these, so that one cannot hold up the other.
  enum class Purpose : uint8_t { kMarkers, kVerification };
  Channel& ChannelTo(BrokerId broker, Purpose purpose);

  // Runs `ask` on the controller, and then, back here, the callback that it returns.
  void AskController(absl::AnyInvocable<Callback(Controller&)> ask);
  // Starts creating a topic with the defaults for its name.
  void AutoCreate(const std::string& topic);

  // Call when a follower may have become acceptable without a new fetch of its own.
  void ExpandInSyncSets();

  // For replicas.
  bool CanReach(BrokerId broker) const;
  void SendFetch(BrokerId leader, const FollowerFetch& fetch);
  void SendData(BrokerId follower, int life, LeaderData data);
  void AlterInSync(std::shared_ptr<const PartitionState> seen, BrokerList in_sync,
                   std::vector<int> lives);

  // What it is still busy with, or empty.
  std::string Unsettled() const;

 private:
  void ApplyTopic(const std::shared_ptr<const TopicState>& state);
  void ApplyPartition(const std::shared_ptr<const PartitionState>& state);
  void DeleteTopic(TopicId id);
  void OnFollowerFetch(const FollowerFetch& fetch);
  template <typename Shard>
  Found<Shard> FindShard(std::map<int32_t, std::unique_ptr<Shard>>& shards,
                         std::optional<TopicPartition> partition);
  void UnloadShard(const Topic& topic, int32_t index);

  Peers& peers_;
  const BrokerConfig& config_;
  History& history_;
  Host& host_;
  const BrokerId id_;
  const int life_;
  BrokerDisk& disk_;

  int64_t metadata_version_ = -1;
  std::vector<BrokerState> brokers_;
  std::vector<std::unique_ptr<Topic>> topics_;  // By id.
  std::map<std::string_view, Topic*> topics_by_name_;
  std::vector<FollowerFetch> early_fetches_;

  Purgatory purgatory_;
  ChannelOptions channel_options_;
  std::map<std::pair<BrokerId, Purpose>, Channel> channels_;
  std::map<int32_t, std::unique_ptr<GroupShard>> group_shards_;
  std::map<int32_t, std::unique_ptr<TransactionShard>> transaction_shards_;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_BROKER_H_
