// The kinds of request that simulated brokers answer.

#ifndef SIM_PROTOCOL_REQUEST_H_
#define SIM_PROTOCOL_REQUEST_H_

#include <cstdint>
#include <string_view>

// X(name, Kafka's API key)
#define KSIM_FOR_EACH_REQUEST(X)     \
  X(Produce, 0)                      \
  X(Fetch, 1)                        \
  X(ListOffsets, 2)                  \
  X(Metadata, 3)                     \
  X(OffsetCommit, 8)                 \
  X(OffsetFetch, 9)                  \
  X(FindCoordinator, 10)             \
  X(JoinGroup, 11)                   \
  X(Heartbeat, 12)                   \
  X(LeaveGroup, 13)                  \
  X(SyncGroup, 14)                   \
  X(DescribeGroups, 15)              \
  X(ListGroups, 16)                  \
  X(CreateTopics, 19)                \
  X(DeleteTopics, 20)                \
  X(DeleteRecords, 21)               \
  X(InitProducerId, 22)              \
  X(OffsetForLeaderEpoch, 23)        \
  X(AddPartitionsToTxn, 24)          \
  X(AddOffsetsToTxn, 25)             \
  X(EndTxn, 26)                      \
  X(WriteTxnMarkers, 27)             \
  X(TxnOffsetCommit, 28)             \
  X(DescribeConfigs, 32)             \
  X(CreatePartitions, 37)            \
  X(DeleteGroups, 42)                \
  X(ElectLeaders, 43)                \
  X(IncrementalAlterConfigs, 44)     \
  X(AlterPartitionReassignments, 45) \
  X(ListPartitionReassignments, 46)  \
  X(OffsetDelete, 47)                \
  X(DescribeProducers, 61)           \
  X(DescribeTransactions, 65)        \
  X(ListTransactions, 66)            \
  X(ConsumerGroupHeartbeat, 68)      \
  X(ConsumerGroupDescribe, 69)

namespace ksim {

// kProduce, kFetch, kOffsetCommit, ...
enum class Request : int16_t {
#define KSIM_ENUMERATOR(name, key) k##name = (key),
  KSIM_FOR_EACH_REQUEST(KSIM_ENUMERATOR)
#undef KSIM_ENUMERATOR
};

constexpr std::string_view RequestName(Request request) {
  switch (request) {
#define KSIM_CASE(name, key) \
  case Request::k##name:     \
    return #name;
    KSIM_FOR_EACH_REQUEST(KSIM_CASE)
#undef KSIM_CASE
  }
  return "unknown request";
}

}  // namespace ksim

#endif  // SIM_PROTOCOL_REQUEST_H_
