// The controller's decisions, as it publishes them to brokers.

#ifndef SIM_BROKER_METADATA_H_
#define SIM_BROKER_METADATA_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "sim/broker/config.h"
#include "sim/protocol/topic_messages.h"

namespace ksim::sim {

using BrokerList = absl::InlinedVector<BrokerId, 4>;

inline bool Contains(const BrokerList& brokers, BrokerId broker) {
  return std::ranges::find(brokers, broker) != brokers.end();
}

inline BrokerList Without(BrokerList brokers, BrokerId broker) {
  brokers.erase(std::remove(brokers.begin(), brokers.end(), broker), brokers.end());
  return brokers;
}

// Unlike a name, it never comes back after its topic is deleted.
struct PartitionId {
  TopicId topic;
  int32_t index;

  friend auto operator<=>(const PartitionId&, const PartitionId&) = default;
};

struct TopicState {
  TopicId id;
  std::string_view name;  // Interned in the history.
  int32_t partitions;
  Config settings;  // Its own.
  TopicConfig config;
};

struct PartitionState {
  // Kafka caps the minimum at the replica count.
  size_t MinInSync(const TopicConfig& config) const {
    return std::min<size_t>(config.min_in_sync_replicas, replicas.size());
  }

  PartitionId id;
  BrokerList replicas;
  BrokerList in_sync;
  BrokerList eligible;  // KIP-966: out of the in-sync set, yet sure to hold every committed record.
  BrokerList target;    // The replicas that a reassignment is heading for.
  BrokerList adding;    // Those of them that are new.
  BrokerId leader = kNoBroker;
  BrokerId last_leader = kNoBroker;
  int32_t leader_epoch = 0;
  int32_t partition_epoch = 0;
};

struct BrokerState {
  bool active() const { return !fenced && !shutting_down; }

  int life = 0;  // Which start of the broker is registered.
  bool fenced = false;
  bool shutting_down = false;
};

struct MetadataDelta {
  int64_t version = 0;
  bool complete = false;  // Whether it holds everything, for a broker that has just started.
  std::vector<BrokerState> brokers;  // Broker 1 first. Empty if none has changed.
  std::vector<TopicId> deleted_topics;
  std::vector<std::shared_ptr<const TopicState>> topics;
  std::vector<std::shared_ptr<const PartitionState>> partitions;
};

bool IsValidTopicName(std::string_view name);

}  // namespace ksim::sim

#endif  // SIM_BROKER_METADATA_H_
