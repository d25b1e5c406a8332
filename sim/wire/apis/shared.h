// Descriptions that several APIs share.

#ifndef SIM_WIRE_APIS_SHARED_H_
#define SIM_WIRE_APIS_SHARED_H_

#include <cstdint>
#include <string>
#include <vector>

#include "sim/protocol/group_messages.h"
#include "sim/wire/exchange.h"

namespace ksim::sim::wire {

// What a client may do, as bits of Kafka's AclOperation. ksim has no ACLs, so it is everything.
enum class Resource : int32_t { kTopic = 3576, kGroup = 3400, kCluster = 8096 };

inline int32_t AuthorizedOperations(Resource resource, bool wanted) {
  return wanted ? static_cast<int32_t>(resource) : INT32_MIN;
}

// Reads an array of names, and asks the broker about each.
template <typename RequestType>
std::vector<CallRef<RequestType>> AskEach(Exchange& exchange, Fields& in) {
  std::vector<std::string> names;
  in(names);
  std::vector<CallRef<RequestType>> calls;
  calls.reserve(names.size());
  for (std::string& name : names) calls.push_back(exchange.Ask(RequestType{std::move(name)}));
  return calls;
}

// A broker's id, host and port.
inline void Node(Fields& out, const Directory& directory, BrokerId broker) {
  if (broker == kNoBroker) return out(int32_t{-1}, std::string(), int32_t{-1});
  out(broker, directory.host, directory.ports.at(broker));
}

// A partition's error, in a response that may name topics by id.
template <typename Result>
ErrorCode ErrorOf(const Result& result) {
  const bool by_unknown_id = result.error == ErrorCode::kUnknownTopicOrPartition &&
                             TopicIds::IsUnknown(result.partition.topic);
  return by_unknown_id ? ErrorCode::kUnknownTopicId : result.error;
}

inline void PartitionErrors(Fields& out, const std::vector<PartitionResult>& results,
                            Naming naming = Naming::kName) {
  out.ByTopic(results, naming, [&](const PartitionResult& result) {
    out(result.partition.partition, ErrorOf(result));
  });
}

inline void Position(Fields& f, PartitionOffset& offset, int16_t leader_epoch_since) {
  f(offset.partition.partition, offset.position.offset);
  f.Since(leader_epoch_since, offset.position.leader_epoch);
  // Null is read as empty, and empty is written.
  f.reading() ? f(OrNull{offset.position.metadata}) : f(offset.position.metadata);
}

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_APIS_SHARED_H_
