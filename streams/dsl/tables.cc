// Tables from topics and streams, and the operators that work on one row at a time.

#include "absl/strings/str_cat.h"
#include "streams/dsl/table_node.h"

namespace ksim::streams::internal {
namespace {

class UpsertNode final : public TableNode {
 public:
  using TableNode::TableNode;

  void Process(const Element& in) override {
    if (in.key == nullptr) return task().CountDropped();
    const Lookup old = state().sends_old_values ? Read(state().key.encode(in.key)) : Lookup();
    Update({in.key, in.value, in.timestamp, in.headers, old.value.get()});
  }
};

// Gives a row's new value, or null, from its key and its value, which is not null.
using RowMapper = std::function<Object(Ref key, const Object& value)>;

Object Borrowed(Ref object) { return {Object(), object}; }

Object Mapped(const RowMapper& map, Ref key, const Object& value) {
  return value ? map(key, value) : nullptr;
}

class RowNode final : public TableNode {
 public:
  RowNode(std::shared_ptr<const TableState> state, RowMapper map, bool omits_idle_tombstones)
      : TableNode(std::move(state)),
        map_(std::move(map)),
        omits_idle_tombstones_(omits_idle_tombstones) {}

  void Process(const Element& in) override {
    const Object value = Mapped(map_, in.key, Borrowed(in.value));
    Object old;
    if (state().sends_old_values) {
      old = state().stored ? Read(state().key.encode(in.key)).value
                           : Mapped(map_, in.key, Borrowed(in.old_value));
      if (omits_idle_tombstones_ && !value && !old) return;
    }
    Update({in.key, value.get(), in.timestamp, in.headers, old.get(), in.latest});
  }

 private:
  RowMapper map_;
  bool omits_idle_tombstones_;
};

TableFlow AddRowOperator(const TableFlow& in, const RowMapper& map, const Storage& storage,
                         bool filters) {
  const std::string_view kind = filters ? "KTABLE-FILTER" : "KTABLE-MAPVALUES";
  const bool stored = !storage.name.empty() || storage.history;
  const auto state = TableState::New(
      *in.graph, storage, in.key,
      storage.name.empty() && stored ? in.graph->NewName(absl::StrCat(kind, "-STATE-STORE")) : "");
  // In a versioned table, a tombstone ends a version whatever the latest value is.
  Flow flow = AddNode(in, kind, FactoryOf<RowNode>(state, map, filters && !in.versioned));
  state->sends_old_values = filters && in.ask_for_old_values(/*insist=*/false);
  if (stored) {
    Materialize(flow, *state);
    TableFlow out = TableInStore(flow, state);
    out.closing_time = in.closing_time;
    return out;
  }

  flow.value = storage.value;
  TableFlow out{flow, in.versioned};
  out.closing_time = in.closing_time;
  out.ask_for_old_values = [state, ask = in.ask_for_old_values](bool insist) {
    return state->sends_old_values |= ask(insist);
  };
  out.view = [map, view = in.view] {
    View parent = view();
    parent.open = [map, open = parent.open](TaskContext& task) -> Getter {
      return [map, get = open(task)](Ref key, Millis as_of) {
        const Lookup row = get(key, as_of);
        return Lookup{Mapped(map, key, row.value), row.timestamp};
      };
    };
    return parent;
  };
  return out;
}

TableFlow AddUpserts(const Flow& in, const Storage& storage, const std::string& store_name) {
  const auto state = TableState::New(*in.graph, storage, in.key, store_name);
  const Flow flow = AddNode(in, "KTABLE-SOURCE", FactoryOf<UpsertNode>(state));
  if (!storage.name.empty()) Materialize(flow, *state);
  return TableInStore(flow, state);
}

std::string StoreName(Graph& graph, const Storage& storage, std::string_view stem) {
  return storage.name.empty() ? graph.NewName(absl::StrCat(stem, "-STATE-STORE")) : storage.name;
}

}  // namespace

TableFlow AddTable(const Flow& in, const Storage& storage, std::string_view store_stem) {
  const std::string name = StoreName(*in.graph, storage, store_stem);
  return AddUpserts(Partitioned(in, name), storage, name);
}

TableFlow AddTableSource(const std::shared_ptr<Graph>& graph, SourceSpec source,
                         const Storage& storage) {
  const std::string name = StoreName(*graph, storage, source.topics.front());
  return AddUpserts(AddSource(graph, std::move(source)), storage, name);
}

View AddGlobalTable(Graph& graph, std::string topic, const Codec& key, const Storage& storage) {
  const StoreSpec store =
      TableState::New(graph, storage, key, StoreName(graph, storage, topic))->store;
  if (storage.history) graph.Refuse(absl::StrCat("global table ", topic, " cannot be versioned"));
  graph.global_tables.push_back({std::move(topic), store});
  return ViewOfStore(store, key);
}

TableFlow AddTableFilter(const TableFlow& in, Predicate keep, const Storage& storage) {
  const auto filter = [keep = std::move(keep)](Ref key, const Object& value) {
    return keep(key, value.get()) ? value : nullptr;
  };
  return AddRowOperator(in, filter, storage, /*filters=*/true);
}

TableFlow AddTableMap(const TableFlow& in, Function map, const Storage& storage) {
  const auto map_row = [map = std::move(map)](Ref key, const Object& value) {
    return map(key, value.get(), nullptr);
  };
  return AddRowOperator(in, map_row, storage, /*filters=*/false);
}

}  // namespace ksim::streams::internal
