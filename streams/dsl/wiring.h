// What the files that implement plan.h share.

#ifndef STREAMS_DSL_WIRING_H_
#define STREAMS_DSL_WIRING_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "streams/dsl/plan.h"

namespace ksim::streams::internal {

template <typename N, typename... Arguments>
NodeFactory FactoryOf(Arguments... arguments) {
  return [... arguments = std::move(arguments)] { return std::make_unique<N>(arguments...); };
}

// Adds a node that tells its inputs apart by Element::input. The result has the first's serdes.
Flow AddConfluence(const std::vector<Flow>& inputs, std::string_view kind, NodeFactory make,
                   std::vector<std::string> stores);

// Requires equal partition counts of the topics that feed the two.
void Copartition(const Flow& first, const Flow& second);

// `in` with each key in one task: through a repartition topic, if its keys have changed.
Flow Partitioned(const Flow& in, const std::string& name);

// A left or outer join has a result for a record without a key, so it must not be dropped before.
void KeepNullKeysAbove(const Flow& flow);

std::vector<std::string> Concatenated(std::vector<std::string> first,
                                      const std::vector<std::string>& second);

}  // namespace ksim::streams::internal

#endif  // STREAMS_DSL_WIRING_H_
