// A checked graph of operators, from Builder::Build. Immutable, and cheap to copy.

#ifndef STREAMS_PROCESSOR_TOPOLOGY_H_
#define STREAMS_PROCESSOR_TOPOLOGY_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "streams/processor/graph.h"

namespace ksim::streams {
namespace internal {

// Nodes that records or stores connect. It runs as one task for each partition of its sources.
struct Subtopology {
  std::vector<NodeId> nodes;
  std::vector<std::string> stores;
};

}  // namespace internal

class Topology {
 public:
  explicit Topology(internal::Graph graph);

  // The first mistake in it, such as a duplicate name. Whatever runs a topology checks this.
  const absl::Status& status() const { return parts_->graph.status; }

  // In the layout of Kafka Streams' TopologyDescription.
  std::string Describe() const;
  std::string DescribeAsMermaid() const;

  const internal::Graph& graph() const { return parts_->graph; }
  const std::vector<internal::Subtopology>& subtopologies() const { return parts_->subtopologies; }

 private:
  struct Parts {
    internal::Graph graph;
    std::vector<internal::Subtopology> subtopologies;
  };

  std::shared_ptr<const Parts> parts_;
};

}  // namespace ksim::streams

#endif  // STREAMS_PROCESSOR_TOPOLOGY_H_
