#include "sim/client/partitioner.h"

#include <zlib.h>

#include "kafka/partitioner.h"

namespace ksim::sim {
namespace {

int32_t Crc32Partition(std::string_view key, int32_t partition_count) {
  return static_cast<int32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size()) %
                              partition_count);
}

// As sarama has it: the hash is taken as signed, and its sign dropped.
int32_t Fnv1aPartition(std::string_view key, int32_t partition_count) {
  uint32_t hash = 0x811c9dc5;
  for (const char byte : key) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x01000193;
  return static_cast<int32_t>(std::abs(int64_t{static_cast<int32_t>(hash)}) % partition_count);
}

}  // namespace

Partitioner::Partitioner(const client::ProducerSettings& settings)
    : scatters_null_keys_(settings.partitioner.ends_with("random")),
      scatters_empty_keys_(settings.partitioner == "consistent_random"),
      sticky_linger_(FromAbsl(settings.sticky_linger)) {
  if (settings.partitioner.starts_with("murmur2")) hash_ = Murmur2Partition;
  if (settings.partitioner.starts_with("consistent")) hash_ = Crc32Partition;
  if (settings.partitioner.starts_with("fnv1a")) hash_ = Fnv1aPartition;
}

int32_t Partitioner::Choose(NullableBytes key, const TopicMetadata& topic, Host& host) {
  const auto count = static_cast<int32_t>(topic.partitions.size());
  const bool scatter = key ? key->empty() && scatters_empty_keys_ : scatters_null_keys_;
  if (hash_ != nullptr && !scatter) return hash_(key.value_or(""), count);
  const auto has_leader = [&] {
    return sticky_ < count && topic.partitions[sticky_].leader != kNoBroker;
  };
  if (key.has_value() && hash_ == nullptr) return host.random().Below(count);
  if (host.now() >= sticky_until_ || !has_leader()) {
    sticky_ = host.random().Below(count);
    if (!has_leader()) sticky_ = host.random().Below(count);
    sticky_until_ = host.now() + sticky_linger_;
  }
  return sticky_;
}

}  // namespace ksim::sim
