// The APIs of Kafka's wire protocol that ksim serves.
//
// Each is one function, which describes its request, asks the broker, and returns the description
// of its response. It holds only what depends on the wire: versions, ids, addresses, and requests
// that name several topics or groups. All other rules are the broker's.

#ifndef SIM_WIRE_APIS_APIS_H_
#define SIM_WIRE_APIS_APIS_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "sim/wire/exchange.h"

// X(name, key, lowest version, highest version, first flexible version)
// As in Kafka 4, Produce is listed from version 0, without which older librdkafka will not
// compress.
#define KSIM_FOR_EACH_API(X)                  \
  X(Produce, 0, 0, 13, 9)                     \
  X(Fetch, 1, 4, 18, 12)                      \
  X(ListOffsets, 2, 1, 11, 6)                 \
  X(Metadata, 3, 0, 13, 9)                    \
  X(OffsetCommit, 8, 2, 10, 8)                \
  X(OffsetFetch, 9, 1, 10, 6)                 \
  X(FindCoordinator, 10, 0, 6, 3)             \
  X(JoinGroup, 11, 0, 9, 6)                   \
  X(Heartbeat, 12, 0, 4, 4)                   \
  X(LeaveGroup, 13, 0, 5, 4)                  \
  X(SyncGroup, 14, 0, 5, 4)                   \
  X(DescribeGroups, 15, 0, 6, 5)              \
  X(ListGroups, 16, 0, 5, 3)                  \
  X(ApiVersions, 18, 0, 5, 3)                 \
  X(CreateTopics, 19, 2, 7, 5)                \
  X(DeleteTopics, 20, 1, 6, 4)                \
  X(DeleteRecords, 21, 0, 2, 2)               \
  X(InitProducerId, 22, 0, 5, 2)              \
  X(OffsetForLeaderEpoch, 23, 2, 4, 4)        \
  X(AddPartitionsToTxn, 24, 0, 3, 3)          \
  X(AddOffsetsToTxn, 25, 0, 4, 3)             \
  X(EndTxn, 26, 0, 5, 3)                      \
  X(WriteTxnMarkers, 27, 1, 1, 1)             \
  X(TxnOffsetCommit, 28, 0, 5, 3)             \
  X(DescribeConfigs, 32, 1, 4, 4)             \
  X(AlterConfigs, 33, 0, 2, 2)                \
  X(CreatePartitions, 37, 0, 3, 2)            \
  X(DeleteGroups, 42, 0, 3, 2)                \
  X(ElectLeaders, 43, 0, 2, 2)                \
  X(IncrementalAlterConfigs, 44, 0, 1, 1)     \
  X(AlterPartitionReassignments, 45, 0, 0, 0) \
  X(ListPartitionReassignments, 46, 0, 0, 0)  \
  X(OffsetDelete, 47, 0, 0, INT16_MAX)        \
  X(DescribeCluster, 60, 0, 2, 0)             \
  X(DescribeProducers, 61, 0, 0, 0)           \
  X(DescribeTransactions, 65, 0, 0, 0)        \
  X(ListTransactions, 66, 0, 2, 0)            \
  X(ConsumerGroupHeartbeat, 68, 0, 1, 0)      \
  X(ConsumerGroupDescribe, 69, 0, 1, 0)

namespace ksim::sim::wire {

#define KSIM_DECLARE(name, ...) Reply name(Exchange& exchange, Fields& in);
KSIM_FOR_EACH_API(KSIM_DECLARE)
#undef KSIM_DECLARE

struct Api {
  std::string_view name;
  Reply (*decode)(Exchange& exchange, Fields& in);
  int16_t key;
  int16_t min_version;
  int16_t max_version;
  int16_t first_flexible;
};

#define KSIM_ENTRY(name, ...) Api{#name, name, __VA_ARGS__},
inline constexpr std::array kApis = {KSIM_FOR_EACH_API(KSIM_ENTRY)};
#undef KSIM_ENTRY

// The answer, in version 0, to an ApiVersions request that is too new.
Reply RefuseApiVersions(const Api& api_versions);

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_APIS_APIS_H_
