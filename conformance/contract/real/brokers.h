// Brokers that listen on loopback ports: Apache Kafka's, or ksim's own.

#ifndef CONFORMANCE_CONTRACT_REAL_BROKERS_H_
#define CONFORMANCE_CONTRACT_REAL_BROKERS_H_

#include <string>
#include <vector>

#include "conformance/contract/cluster.h"

namespace ksim::contract {

class Brokers {
 public:
  virtual ~Brokers() = default;

  virtual absl::Status Start(const Config& broker_config) = 0;
  virtual absl::Status Perform(Step step) const = 0;
  virtual absl::Status Reassign(const TopicPartition& partition,
                                const std::vector<BrokerId>& replicas) const = 0;
  absl::Status AwaitMetadata(const std::string& topic) const;

  // For scratch files.
  const std::string& directory() const { return directory_; }
  // Of brokers 1, 2, ...
  const std::vector<int>& ports() const { return ports_; }
  std::string bootstrap_servers() const;

 protected:
  std::string directory_;
  std::vector<int> ports_;
};

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_REAL_BROKERS_H_
