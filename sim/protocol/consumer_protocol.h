// The bytes that classic consumers put inside JoinGroup and SyncGroup.

#ifndef SIM_PROTOCOL_CONSUMER_PROTOCOL_H_
#define SIM_PROTOCOL_CONSUMER_PROTOCOL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kafka/record.h"
#include "sim/protocol/bytes.h"

namespace ksim::sim {

struct Subscription {
  std::vector<std::string> topics;
  std::vector<TopicPartition> owned;
  int32_t generation = -1;  // In which `owned` was granted.
};

std::string EncodeSubscription(const Subscription& subscription);
std::optional<Subscription> DecodeSubscription(std::string_view bytes);

std::string EncodeAssignment(const std::vector<TopicPartition>& partitions);
// Sorted. Empty for bytes that are no assignment.
std::vector<TopicPartition> DecodeAssignment(std::string_view bytes);

// Partitions listed under their topics.
void WritePartitions(ByteWriter& out, const std::vector<TopicPartition>& partitions);
std::vector<TopicPartition> ReadPartitions(ByteReader& in);

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_CONSUMER_PROTOCOL_H_
