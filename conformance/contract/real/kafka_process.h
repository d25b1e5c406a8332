// Real brokers, run through tools/kafka/kafka.

#ifndef CONFORMANCE_CONTRACT_REAL_KAFKA_PROCESS_H_
#define CONFORMANCE_CONTRACT_REAL_KAFKA_PROCESS_H_

#include <string>
#include <vector>

#include "conformance/contract/real/brokers.h"

namespace ksim::contract {

class KafkaProcess final : public Brokers {
 public:
  // Finds free ports, and a folder under $KSIM_KAFKA_DIR, where tools/kafka/test cleans up.
  KafkaProcess(std::string_view name, int brokers);
  KafkaProcess(const KafkaProcess&) = delete;
  ~KafkaProcess() override;

  absl::Status Start(const Config& broker_config) override;
  absl::Status Perform(Step step) const override;
  absl::Status Reassign(const TopicPartition& partition,
                        const std::vector<BrokerId>& replicas) const override;
  absl::Status RunTool(const std::string& java_class, std::vector<std::string> arguments) const;

  // For a further listener.
  int spare_port() const { return ports_.back() + 2; }
};

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_REAL_KAFKA_PROCESS_H_
