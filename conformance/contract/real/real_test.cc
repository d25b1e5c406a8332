// The contract suite on librdkafka and Apache Kafka. Run it through tools/kafka/test.

#include "conformance/contract/real/kafka_process.h"
#include "conformance/contract/real/side_by_side.h"

int main(int argc, char** argv) {
  const auto new_brokers = [](const std::string& name, int count) {
    return std::make_unique<ksim::contract::KafkaProcess>(name, count);
  };
  return ksim::contract::RunSideBySide(
      argc, argv, {new_brokers, /*clusters_are_dear=*/true, /*cases_at_once=*/24});
}
