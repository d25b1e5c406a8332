// The brokers' machines and their controller, and what can be done to them from outside.

#ifndef SIM_BROKER_CLUSTER_H_
#define SIM_BROKER_CLUSTER_H_

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "sim/broker/broker.h"
#include "sim/broker/controller.h"

namespace ksim::sim {

class Cluster final : Peers, Fleet {
 public:
  // Brokers are numbered from 1, and are up at once.
  Cluster(Scheduler& scheduler, Transport& transport, History& history, BrokerConfig config,
          int brokers);
  ~Cluster() override;

  int size() const { return static_cast<int>(machines_.size()); }
  const BrokerConfig& config() const override { return config_; }
  Controller& controller() override { return controller_; }
  Broker* FindBroker(BrokerId broker) override;
  // The log of the partition's leader or, while it has none, of its last one. Null if there is no
  // such partition.
  const Log* FindLog(const TopicPartition& partition);
  const Log* FindLog(const TopicPartition& partition, BrokerId broker);

  // Each does nothing to a broker that is in no state for it.
  void Crash(BrokerId broker);
  void LosePower(BrokerId broker);
  void LoseDisk(BrokerId broker);
  // Hands its partitions over first, so it takes a moment.
  void Shutdown(BrokerId broker);
  void Restart(BrokerId broker);
  void Stall(BrokerId broker);
  void Resume(BrokerId broker);
  // Call after a link was cut or repaired.
  void OnNetworkChanged();

  // Whether every broker that is running and in contact knows all of the controller's decisions.
  bool MetadataIsCurrent();
  // What is still going on, or empty.
  std::string Unsettled();

 private:
  struct Machine {
    std::string name;
    BrokerDisk disk;
    std::unique_ptr<Broker> broker;
    int life = -1;
    bool stopped_cleanly = true;
    bool shutting_down = false;
    bool restart_when_down = false;
  };

  History& history() override { return history_; }
  Transport& transport() override { return transport_; }
  int64_t NewProducerId() override { return next_producer_id_++; }
  Link& link(BrokerId from, BrokerId to) override;
  Status StatusOf(BrokerId broker) override;
  void Publish(BrokerId broker, const std::shared_ptr<const MetadataDelta>& delta) override;

  void Start(BrokerId broker);
  void Stop(BrokerId broker, event::NodeChanged::Change how);
  void Record(BrokerId broker, event::NodeChanged::Change change);

  Scheduler& scheduler_;
  Transport& transport_;
  History& history_;
  const BrokerConfig config_;
  std::deque<Machine> machines_;
  std::vector<Link*> links_;
  std::vector<std::unique_ptr<Broker>> stopped_;  // Until the event that stopped them is over.
  Controller controller_;
  int64_t next_producer_id_ = 0;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_CLUSTER_H_
