// Aggregations over tumbling, hopping, sliding and session windows.

#ifndef STREAMS_DSL_WINDOWED_NODES_H_
#define STREAMS_DSL_WINDOWED_NODES_H_

#include <functional>
#include <memory>
#include <string>

#include "streams/dsl/table_node.h"

namespace ksim::streams::internal {

struct WindowedPlan {
  std::shared_ptr<TableState> state;
  NodeFactory make;
  std::function<Millis(Ref key)> closing_time;
};

// Checks the windows, and describes their node and its store, which is named `name`.
WindowedPlan PlanWindows(const Flow& in, const Windowing& windowing, Aggregator aggregator,
                         Storage storage, const std::string& name);

}  // namespace ksim::streams::internal

#endif  // STREAMS_DSL_WINDOWED_NODES_H_
