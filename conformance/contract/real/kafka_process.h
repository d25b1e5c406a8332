// Real brokers, run through tools/kafka/kafka.

#ifndef CONFORMANCE_CONTRACT_REAL_KAFKA_PROCESS_H_
#define CONFORMANCE_CONTRACT_REAL_KAFKA_PROCESS_H_

#include <string>
#include <vector>

#include "conformance/contract/cluster.h"

namespace ksim::contract {

class KafkaProcess {
 public:
  // Finds free ports, and a folder under $KSIM_KAFKA_DIR, where tools/kafka/test cleans up.
  KafkaProcess(std::string_view name, int brokers);
  KafkaProcess(const KafkaProcess&) = delete;
  ~KafkaProcess();

  absl::Status Start(const Config& broker_config);
  absl::Status Perform(Step step) const;
  absl::Status RunTool(const std::string& java_class, std::vector<std::string> arguments) const;
  absl::Status Reassign(const TopicPartition& partition,
                        const std::vector<BrokerId>& replicas) const;
  absl::Status AwaitMetadata(const std::string& topic) const;

  const std::string& directory() const { return directory_; }
  // Of brokers 1, 2, ...
  const std::vector<int>& ports() const { return ports_; }
  // For a further listener.
  int spare_port() const { return ports_.back() + 2; }
  std::string bootstrap_servers() const;

 private:
  std::string directory_;
  std::vector<int> ports_;
};

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_REAL_KAFKA_PROCESS_H_
