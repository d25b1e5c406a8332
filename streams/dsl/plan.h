// The DSL without its types: each function adds an operator's nodes and stores to a graph.

#ifndef STREAMS_DSL_PLAN_H_
#define STREAMS_DSL_PLAN_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "streams/dsl/functions.h"
#include "streams/dsl/options.h"
#include "streams/processor/graph.h"
#include "streams/windows.h"

namespace ksim::streams::internal {

// Where a stream's or a table's records come out of the graph.
struct Flow {
  void Rename(std::string name) const { graph->nodes[node].name = std::move(name); }

  std::shared_ptr<Graph> graph{};
  NodeId node = 0;
  Codec key{};
  Codec value{};
  // Its keys have changed since they were partitioned.
  bool rekeyed = false;
};

// Materialized, without its type.
struct Storage {
  template <typename V>
  static Storage Of(const Materialized<V>& from, const Codec& inherited) {
    return {from.name,   CodecOr(from.serde, inherited), from.options, from.cached, from.retention,
            from.history};
  }

  std::string name{};
  Codec value{};
  StoreOptions options{};
  bool cached = true;
  std::optional<absl::Duration> retention{};
  std::optional<absl::Duration> history{};
};

struct Lookup {
  Object value{};
  Millis timestamp = kNoTime;
};

// How a join reads a table's rows. `as_of` counts only if the table is versioned.
using Getter = std::function<Lookup(Ref key, Millis as_of)>;
struct View {
  std::vector<std::string> stores;
  std::function<Getter(TaskContext&)> open;
};

struct TableFlow : Flow {
  bool versioned = false;
  // Asks it to send each update's old value, and returns whether it will. With `insist` it will,
  // even if that takes a store.
  std::function<bool(bool insist)> ask_for_old_values{};
  // Adds a store if it has none to read from.
  std::function<View()> view{};
  // For a windowed table, when the window of a key closes.
  std::function<Millis(Ref key)> closing_time{};
};

// Streams.

using Emitter = absl::FunctionRef<void(Ref key, Ref value)>;
using Transformer = std::function<void(Ref key, Ref value, Emitter emit)>;
using NodeFactory = std::function<std::unique_ptr<Node>()>;
using ErasedPartitioner = std::function<int32_t(Ref key, Ref value, int32_t partitions)>;

Flow AddSource(const std::shared_ptr<Graph>& graph, SourceSpec source);
void AddSink(const Flow& in, SinkSpec sink, std::string name);
// These keep the input's serdes and partitioning. `kind` is the stem of the node's name.
Flow AddNode(const Flow& in, std::string_view kind, NodeFactory make,
             std::vector<std::string> stores = {});
Flow AddTransformer(const Flow& in, std::string_view kind, Transformer transformer);
Flow AddFilter(const Flow& in, Predicate keep);
// What matches, and the rest.
std::pair<Flow, Flow> AddBranch(const Flow& in, Predicate matches);
Flow AddMerge(const Flow& first, const Flow& second);
Flow AddRepartition(const Flow& in, std::string name, std::optional<int32_t> partitions = {},
                    ErasedPartitioner partitioner = nullptr);

// Tables.

TableFlow AddTable(const Flow& in, const Storage& storage, std::string_view store_stem);
TableFlow AddTableSource(const std::shared_ptr<Graph>& graph, SourceSpec source,
                         const Storage& storage);
View AddGlobalTable(Graph& graph, std::string topic, const Codec& key, const Storage& storage);
Flow AddToStream(const TableFlow& in);
TableFlow AddTableFilter(const TableFlow& in, Predicate keep, const Storage& storage);
TableFlow AddTableMap(const TableFlow& in, Function map, const Storage& storage);
TableFlow AddSuppression(const TableFlow& in, const Suppressed& suppressed);

// Aggregations.

struct Grouping {
  Flow flow;
  std::string name;
  // Aggregations of one named grouping share its repartition topic.
  std::shared_ptr<std::optional<Flow>> repartitioned = std::make_shared<std::optional<Flow>>();
};

struct Windowing {
  std::variant<std::monostate, TimeWindows, SlidingWindows, SessionWindows> windows{};
  Emit emit = Emit::kOnUpdate;
  WindowedKeys keys{};
};

struct Aggregator {
  // Null for a reduction, whose functions then get a null aggregate at first.
  Object initial{};
  std::vector<Function> add{};  // For each input: (key, value, aggregate).
  Function subtract{};          // For a table: likewise.
  Function merge{};             // For sessions: (key, earlier, later).
};

Aggregator Counter();

TableFlow AddAggregation(const std::vector<Grouping>& inputs, const Windowing& windowing,
                         Aggregator aggregator, const Storage& storage);

struct Regrouping {
  TableFlow table;
  std::function<std::pair<Object, Object>(Ref key, Ref value)> select;
  Codec key;
  Codec value;
  std::string name;
};

TableFlow AddTableAggregation(const Regrouping& in, Aggregator aggregator, const Storage& storage);

// Joins. A joiner takes (key, left, right).

enum class JoinKind : uint8_t { kInner, kLeft, kOuter };

struct Joining {
  JoinKind kind;
  Function joiner;
  Codec result;
};

Flow AddStreamJoin(const Flow& left, const Flow& right, const Joining& joining,
                   const JoinWindows& windows, const Joined& joined);
Flow AddStreamTableJoin(const Flow& left, const TableFlow& right, const Joining& joining,
                        const Joined& joined);
Flow AddGlobalJoin(const Flow& left, const View& right, Function select_key,
                   const Joining& joining);
TableFlow AddTableJoin(const TableFlow& left, const TableFlow& right, const Joining& joining,
                       const Storage& storage);
TableFlow AddForeignKeyJoin(const TableFlow& left, const TableFlow& right, Function select_key,
                            const Joining& joining, const Storage& storage);

}  // namespace ksim::streams::internal

#endif  // STREAMS_DSL_PLAN_H_
