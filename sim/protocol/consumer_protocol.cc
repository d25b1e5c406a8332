#include "sim/protocol/consumer_protocol.h"

#include <algorithm>
#include <map>

namespace ksim::sim {

void WritePartitions(ByteWriter& out, const std::vector<TopicPartition>& partitions) {
  std::map<std::string_view, std::vector<int32_t>> by_topic;
  for (const TopicPartition& partition : partitions)
    by_topic[partition.topic].push_back(partition.partition);
  out.Count(by_topic.size());
  for (const auto& [topic, indexes] : by_topic) {
    out.String(topic).Count(indexes.size());
    for (const int32_t index : indexes) out.Int<int32_t>(index);
  }
}

std::vector<TopicPartition> ReadPartitions(ByteReader& in) {
  constexpr size_t kMaxTopicName = 249;
  std::vector<TopicPartition> partitions;
  for (size_t topics = in.Count(); topics > 0 && in.ok(); --topics) {
    const std::string topic = in.String().substr(0, kMaxTopicName);
    for (size_t count = in.Count(); count > 0 && in.ok(); --count)
      partitions.push_back({topic, in.Int<int32_t>()});
  }
  std::ranges::sort(partitions);
  return partitions;
}

std::string EncodeSubscription(const Subscription& subscription) {
  ByteWriter out;
  out.Int<int16_t>(2).Count(subscription.topics.size());
  for (const std::string& topic : subscription.topics) out.String(topic);
  out.Bytes(std::nullopt);
  WritePartitions(out, subscription.owned);
  return out.Int<int32_t>(subscription.generation).Take();
}

std::optional<Subscription> DecodeSubscription(std::string_view bytes) {
  ByteReader in(bytes);
  const auto version = in.Int<int16_t>();
  Subscription subscription;
  for (size_t count = in.Count(); count > 0 && in.ok(); --count)
    subscription.topics.push_back(in.String());
  in.Bytes();  // User data.
  if (version >= 1) subscription.owned = ReadPartitions(in);
  if (version >= 2) subscription.generation = in.Int<int32_t>();
  if (!in.ok()) return std::nullopt;
  return subscription;
}

std::string EncodeAssignment(const std::vector<TopicPartition>& partitions) {
  ByteWriter out;
  WritePartitions(out.Int<int16_t>(0), partitions);
  return out.Bytes(std::nullopt).Take();
}

std::vector<TopicPartition> DecodeAssignment(std::string_view bytes) {
  ByteReader in(bytes);
  in.Int<int16_t>();
  std::vector<TopicPartition> partitions = ReadPartitions(in);
  if (!in.ok()) partitions.clear();
  return partitions;
}

}  // namespace ksim::sim
