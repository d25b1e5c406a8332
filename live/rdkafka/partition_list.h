// Between ksim's partitions and offsets and librdkafka's lists.

#ifndef LIVE_RDKAFKA_PARTITION_LIST_H_
#define LIVE_RDKAFKA_PARTITION_LIST_H_

#include <span>
#include <vector>

#include "live/rdkafka/handle.h"

namespace ksim::live::rdkafka {

using PartitionList =
    Unique<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

// Every element gets `offset`.
PartitionList ToList(const std::vector<TopicPartition>& partitions,
                     Offset offset = RD_KAFKA_OFFSET_INVALID);
PartitionList OffsetsToList(const Offsets& offsets);

// `list` may be null.
std::span<const rd_kafka_topic_partition_t> Elements(const rd_kafka_topic_partition_list_t* list);
// Sorted.
std::vector<TopicPartition> ToPartitions(const rd_kafka_topic_partition_list_t* list);
// Leaves out the elements that have no offset.
Offsets ToOffsets(const rd_kafka_topic_partition_list_t* list);

// The first element's error, as "`what` orders/0: NAME".
absl::Status FirstError(const Handle& handle, const rd_kafka_topic_partition_list_t* list,
                        std::string_view what);

}  // namespace ksim::live::rdkafka

#endif  // LIVE_RDKAFKA_PARTITION_LIST_H_
