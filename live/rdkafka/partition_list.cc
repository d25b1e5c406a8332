#include "live/rdkafka/partition_list.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace ksim::live::rdkafka {
namespace {

rd_kafka_topic_partition_t& Add(const PartitionList& list, const TopicPartition& partition) {
  return *rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(),
                                            partition.partition);
}

}  // namespace

PartitionList ToList(const std::vector<TopicPartition>& partitions, Offset offset) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
  for (const TopicPartition& partition : partitions) Add(list, partition).offset = offset;
  return list;
}

PartitionList OffsetsToList(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, position] : offsets) {
    rd_kafka_topic_partition_t& element = Add(list, partition);
    element.offset = position.offset;
    rd_kafka_topic_partition_set_leader_epoch(&element, position.leader_epoch);
    if (position.metadata.empty()) continue;
    // The list frees it.
    element.metadata = rd_kafka_mem_malloc(nullptr, position.metadata.size());
    element.metadata_size = position.metadata.size();
    std::memcpy(element.metadata, position.metadata.data(), element.metadata_size);
  }
  return list;
}

std::span<const rd_kafka_topic_partition_t> Elements(const rd_kafka_topic_partition_list_t* list) {
  if (list == nullptr) return {};
  return {list->elems, static_cast<size_t>(list->cnt)};
}

std::vector<TopicPartition> ToPartitions(const rd_kafka_topic_partition_list_t* list) {
  std::vector<TopicPartition> partitions;
  for (const auto& element : Elements(list)) {
    partitions.push_back({element.topic, element.partition});
  }
  std::ranges::sort(partitions);
  return partitions;
}

Offsets ToOffsets(const rd_kafka_topic_partition_list_t* list) {
  Offsets offsets;
  for (const auto& element : Elements(list)) {
    if (element.offset < 0) continue;
    OffsetAndMetadata& position = offsets[{element.topic, element.partition}];
    position.offset = element.offset;
    position.leader_epoch = rd_kafka_topic_partition_get_leader_epoch(&element);
    if (element.metadata != nullptr) {
      position.metadata.assign(static_cast<const char*>(element.metadata), element.metadata_size);
    }
  }
  return offsets;
}

absl::Status FirstError(const Handle& handle, const rd_kafka_topic_partition_list_t* list,
                        std::string_view what) {
  for (const auto& element : Elements(list)) {
    if (element.err == RD_KAFKA_RESP_ERR_NO_ERROR) continue;
    return handle.Status(element.err,
                         absl::StrCat(what, " ", element.topic, "/", element.partition));
  }
  return absl::OkStatus();
}

}  // namespace ksim::live::rdkafka
