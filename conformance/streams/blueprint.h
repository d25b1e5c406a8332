// Builds a case's topology with the public DSL.

#ifndef CONFORMANCE_STREAMS_BLUEPRINT_H_
#define CONFORMANCE_STREAMS_BLUEPRINT_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "conformance/streams/case_node.h"
#include "streams/streams.h"

namespace ksim::conformance {

struct NamedStore {
  std::string type;  // As a `store` node has it.
  bool counts = false;
  bool shows_timestamps = false;
};

struct Blueprint {
  streams::Topology topology;
  std::map<std::string, NamedStore> stores;
};

// Throws std::exception for a mistake in the nodes.
Blueprint BuildBlueprint(const std::vector<CaseNode>& nodes);

}  // namespace ksim::conformance

#endif  // CONFORMANCE_STREAMS_BLUEPRINT_H_
