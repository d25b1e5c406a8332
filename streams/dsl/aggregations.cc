// Count, reduce, aggregate and cogroup over streams, and over regrouped tables.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "streams/dsl/table_node.h"
#include "streams/dsl/windowed_nodes.h"

namespace ksim::streams::internal {
namespace {

// A regrouped row's change, in Java's layout: the old value and 0, the new value and 1, or the new
// value's length as a varint, the new value, the old and 2.
struct Change {
  static Change Parse(std::string_view bytes) {
    ByteReader reader(bytes);
    const int64_t kind = reader.LastNumber(1);
    if (kind == 0) return {.removed = reader.rest()};
    if (kind == 1) return {.added = reader.rest()};
    size_t size = 0;
    for (int shift = 0; shift < 35; shift += 7) {
      const auto byte = static_cast<size_t>(reader.Number(1));
      size |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return {reader.Take(size), reader.rest()};
  }

  std::string Serialize() const {
    if (!added || !removed) return WithNumber(added ? *added : *removed, added ? 1 : 0, 1);
    std::string bytes;
    size_t size = added->size();
    for (; size >= 0x80; size >>= 7) bytes += static_cast<char>(size | 0x80);
    bytes += static_cast<char>(size);
    return absl::StrCat(bytes, *added, *removed, "\2");
  }

  NullableBytes added{};
  NullableBytes removed{};
};

class RegroupNode final : public Node {
 public:
  using Select = decltype(Regrouping::select);

  RegroupNode(Select select, Codec key, Codec value)
      : select_(std::move(select)), key_(std::move(key)), value_(std::move(value)) {}

  void Process(const Element& in) override {
    if (!in.latest) return;
    const Member joins = Membership(in.key, in.value);
    const Member leaves = Membership(in.key, in.old_value);
    const auto send = [&](const Member& member, const Change& change) {
      const std::string bytes = change.Serialize();
      Forward({member.group.get(), &bytes, in.timestamp, in.headers});
    };
    if (joins.group && leaves.group &&
        key_.encode(joins.group.get()) == key_.encode(leaves.group.get())) {
      return send(joins, {joins.value, leaves.value});
    }
    if (leaves.group) send(leaves, {.removed = leaves.value});
    if (joins.group) send(joins, {.added = joins.value});
  }

 private:
  struct Member {
    Object group;  // Null for none.
    std::string value;
  };

  Member Membership(Ref key, Ref value) const {
    if (value == nullptr) return {};
    const auto [group, selected] = select_(key, value);
    return selected ? Member{group, value_.encode(selected.get())} : Member();
  }

  Select select_;
  Codec key_;
  Codec value_;
};

class AggregateNode final : public TableNode {
 public:
  // With `changes`, the values are a regrouped table's Changes.
  AggregateNode(std::shared_ptr<const TableState> state, Aggregator aggregator,
                std::optional<Codec> changes)
      : TableNode(std::move(state)),
        aggregator_(std::move(aggregator)),
        changes_(std::move(changes)) {}

  void Process(const Element& in) override {
    if (in.key == nullptr || in.value == nullptr) return task().CountDropped();
    const std::string key = state().key.encode(in.key);
    const Lookup old = Read(key);
    const Object result = changes_ ? Changed(in, old.value) : Added(in, in.value, old.value);
    const Millis timestamp = std::max(in.timestamp, old.timestamp);
    Write(key, {in.key, result.get(), timestamp, in.headers, old.value.get()}, timestamp);
  }

 private:
  Object Added(const Element& in, Ref value, const Object& aggregate) const {
    return aggregator_.add[in.input](in.key, value,
                                     (aggregate ? aggregate : aggregator_.initial).get());
  }

  Object Changed(const Element& in, Object aggregate) const {
    const Change change = Change::Parse(*static_cast<const std::string*>(in.value));
    if (change.removed && aggregate) {
      aggregate =
          aggregator_.subtract(in.key, changes_->Decode(change.removed).get(), aggregate.get());
    }
    return change.added ? Added(in, changes_->Decode(change.added).get(), aggregate) : aggregate;
  }

  Aggregator aggregator_;
  std::optional<Codec> changes_;
};

Flow Partitioned(const Grouping& grouping, const std::string& fallback_name) {
  if (grouping.name.empty()) return Partitioned(grouping.flow, fallback_name);
  if (!*grouping.repartitioned) *grouping.repartitioned = Partitioned(grouping.flow, grouping.name);
  return **grouping.repartitioned;
}

}  // namespace

Aggregator Counter() {
  const auto step = [](int64_t by) -> Function {
    return [by](Ref, Ref, Ref count) { return Boxed<int64_t>(*CopyOf<int64_t>(count) + by); };
  };
  const auto sum = [](Ref, Ref first, Ref second) {
    return Boxed<int64_t>(*CopyOf<int64_t>(first) + *CopyOf<int64_t>(second));
  };
  return {Boxed<int64_t>(0), {step(1)}, step(-1), sum};
}

TableFlow AddAggregation(const std::vector<Grouping>& inputs, const Windowing& windowing,
                         Aggregator aggregator, const Storage& storage) {
  const Flow& first = inputs.front().flow;
  Graph& graph = *first.graph;
  const std::string kind = inputs.size() > 1    ? "COGROUPKSTREAM-AGGREGATE"
                           : aggregator.initial ? "KSTREAM-AGGREGATE"
                                                : "KSTREAM-REDUCE";
  const std::string name =
      storage.name.empty() ? graph.NewName(kind + "-STATE-STORE") : storage.name;
  const std::string node_name = graph.NewName(kind);

  WindowedPlan plan;
  if (std::holds_alternative<std::monostate>(windowing.windows)) {
    plan.state = TableState::New(graph, storage, first.key, name);
    plan.make = FactoryOf<AggregateNode>(plan.state, std::move(aggregator), std::optional<Codec>());
  } else {
    plan = PlanWindows(first, windowing, std::move(aggregator), storage, name);
  }

  std::vector<Flow> flows;
  flows.reserve(inputs.size());
  for (const Grouping& input : inputs) {
    flows.push_back(
        Partitioned(input, inputs.size() > 1 ? absl::StrCat(name, "-", flows.size()) : name));
  }
  Flow flow = flows.front();
  if (flows.size() > 1) {
    flow = AddConfluence(flows, kind, plan.make, {});
  } else {
    flow.node = graph.Add({node_name, {flow.node}, {}, plan.make});
  }
  Materialize(flow, *plan.state);
  TableFlow table = TableInStore(flow, plan.state);
  table.closing_time = plan.closing_time;
  return table;
}

TableFlow AddTableAggregation(const Regrouping& in, Aggregator aggregator, const Storage& storage) {
  Graph& graph = *in.table.graph;
  in.table.ask_for_old_values(/*insist=*/true);
  Flow changes =
      AddNode(in.table, "KTABLE-SELECT", FactoryOf<RegroupNode>(in.select, in.key, in.value));
  changes.key = in.key;
  changes.value = in.value.usable() ? CodecOf<std::string>() : in.value;

  const auto state =
      TableState::New(graph, storage, in.key,
                      storage.name.empty() ? graph.NewName("KTABLE-AGGREGATE-STATE-STORE") : "");
  const Flow flow = AddNode(
      AddRepartition(changes, in.name.empty() ? state->store.name : in.name), "KTABLE-AGGREGATE",
      FactoryOf<AggregateNode>(state, std::move(aggregator), std::optional(in.value)));
  Materialize(flow, *state);
  return TableInStore(flow, state);
}

}  // namespace ksim::streams::internal
