// A topology's nodes and stores, as the DSL adds them.

#ifndef STREAMS_PROCESSOR_GRAPH_H_
#define STREAMS_PROCESSOR_GRAPH_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "streams/processor/node.h"
#include "streams/state/store_spec.h"

namespace ksim::streams::internal {

// An index into Graph::nodes. Every node comes after its parents.
using NodeId = size_t;

struct SourceSpec {
  std::vector<std::string> topics{};
  Codec key{};
  Codec value{};
  std::function<Millis(Ref key, Ref value, const Record&)> timestamp{};
};

struct SinkSpec {
  std::string topic{};
  std::function<std::string(Ref key, Ref value)> route{};  // In place of `topic`.
  Codec key{};
  Codec value{};
  std::function<int32_t(Ref key, Ref value, int32_t partitions)> partitioner{};
  bool drops_null_keys = false;
};

struct NodeSpec {
  std::string name{};
  std::vector<NodeId> parents{};
  std::vector<std::string> stores{};
  // Exactly one of these three is set.
  std::function<std::unique_ptr<Node>()> make{};
  std::optional<SourceSpec> source{};
  std::optional<SinkSpec> sink{};
  // For the two ends of a repartition topic, whose name then lacks the application id.
  bool internal = false;
  std::vector<NodeId> children{};
};

struct Repartition {
  NodeId sink = 0;
  std::optional<int32_t> partitions{};
};

struct GlobalTableSpec {
  std::string topic;
  StoreSpec store;
};

struct Graph {
  // Java's generated names: the prefix and a ten-digit counter.
  std::string NewName(std::string_view prefix);
  static bool IsGenerated(std::string_view name);

  NodeId Add(NodeSpec node);
  void AddStore(StoreSpec store);
  // Keeps the first mistake, for Builder::Build to report.
  void Refuse(std::string_view mistake);

  std::vector<NodeSpec> nodes;
  std::map<std::string, StoreSpec, std::less<>> stores;
  std::vector<GlobalTableSpec> global_tables;
  std::map<std::string, Repartition> repartitions;  // By topic.
  // Pairs of nodes whose source topics must have equal partition counts.
  std::vector<std::pair<NodeId, NodeId>> copartitioned;
  int32_t names_made = 0;
  absl::Status status;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_PROCESSOR_GRAPH_H_
