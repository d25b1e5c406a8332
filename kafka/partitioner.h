// Which partition a key goes to.

#ifndef KAFKA_PARTITIONER_H_
#define KAFKA_PARTITIONER_H_

#include <cstdint>
#include <string_view>

namespace ksim {

// Java's partitioner, and the default here.
int32_t Murmur2Partition(std::string_view key, int32_t partition_count);

}  // namespace ksim

#endif  // KAFKA_PARTITIONER_H_
