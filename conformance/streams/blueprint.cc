#include "conformance/streams/blueprint.h"

#include <any>
#include <utility>

#include "conformance/streams/case_processor.h"
#include "conformance/streams/functions.h"

namespace ksim::conformance {
namespace {

using std::string;
using Stream = streams::KStream<string, string>;
using Table = streams::KTable<string, string>;
using WindowedTable = streams::KTable<streams::Windowed<string>, string>;
using GroupedStream = streams::GroupedStream<string, string>;
using GroupedTable = streams::GroupedTable<string, string>;
using GlobalTable = streams::GlobalKTable<string, string>;
using Pair = std::pair<Text, Text>;

constexpr absl::Duration kRetention = absl::Hours(24);

std::function<Pair(const Text&, const Text&)> PairMapper(const CaseNode& node) {
  return [key = MapperNamed(node["key"]), value = MapperNamed(node["value"])](
             const Text& k, const Text& v) { return Pair(key(k, v), value(k, v)); };
}

// The DSL gives an adder the value first, and a combiner takes the aggregate first.
Binary Adder(const string& spec) {
  return [combine = CombinerNamed(spec)](const Text& value, const Text& aggregate) {
    return combine(aggregate, value);
  };
}

template <typename K>
streams::KTable<K, string> InDecimal(const streams::KTable<K, int64_t>& counts) {
  return counts.MapValues([](int64_t count) { return std::to_string(count); });
}

// Calls `with` on the node's windows.
template <typename With>
std::any WithWindows(const CaseNode& node, const With& with) {
  const string& type = node["window/type"];
  const absl::Duration grace = node.Millis("window/grace");
  if (type == "session") return with(streams::SessionWindows{node.Millis("window/gap"), grace});
  const absl::Duration size = node.Millis("window/size");
  if (type == "sliding") return with(streams::SlidingWindows{size, grace});
  if (type != "tumbling" && type != "hopping") ThrowUnknown("window type", type);
  return with(streams::TimeWindows{size, node.OptionalMillis("window/advance"), grace});
}

class BlueprintBuilder {
 public:
  Blueprint Build(const std::vector<CaseNode>& nodes) {
    for (const CaseNode& node : nodes) built_[node["id"]] = Add(node);
    return {builder_.Build(), stores_};
  }

 private:
  const std::any& Input(const CaseNode& node, size_t index = 0) const {
    const string& id = node["inputs/" + std::to_string(index)];
    if (!built_.contains(id)) ThrowUnknown("input", id);
    return built_.at(id);
  }

  template <typename T>
  const T& InputAs(const CaseNode& node, size_t index) const {
    if (const T* input = std::any_cast<T>(&Input(node, index))) return *input;
    throw std::invalid_argument("node " + node["id"] + " has the wrong kind of input");
  }

  template <typename V = string>
  streams::Materialized<V> StoreOf(const CaseNode& node) {
    if (!node.Has("store")) return {};
    const string window = node.Or("window/type", "");
    const string type = window == "session"   ? "session"
                        : !window.empty()     ? "window"
                        : node.Has("history") ? "versioned"
                                              : "keyValue";
    stores_[node["store"]] = {type, std::is_same_v<V, int64_t>, type != "session"};
    return {.name = node["store"],
            .retention = window.empty() ? std::nullopt : std::optional(kRetention),
            .history = node.OptionalMillis("history")};
  }

  std::any Add(const CaseNode& node) {
    if (!node.Has("inputs/0")) return AddRoot(node);
    const std::any& input = Input(node);
    if (node["op"].starts_with("join")) return AddJoin(node);
    if (const auto* in = std::any_cast<Stream>(&input)) return OnStream(*in, node);
    if (const auto* in = std::any_cast<Table>(&input)) return OnTable(*in, node);
    if (const auto* in = std::any_cast<WindowedTable>(&input)) return OnTable(*in, node);
    if (const auto* in = std::any_cast<GroupedTable>(&input)) return OnGroupedTable(*in, node);
    const auto& in = InputAs<GroupedStream>(node, 0);
    if (node["op"] == "cogroup") return AddCogroup(in, node);
    if (!node.Has("window/type")) return OnGroupedStream(in, node);
    const auto emit = node.Flag("emitOnClose") ? streams::Emit::kOnClose : streams::Emit::kOnUpdate;
    return WithWindows(node, [&](const auto& windows) {
      return OnGroupedStream(in.WindowedBy(windows, emit), node);
    });
  }

  std::any AddRoot(const CaseNode& node) {
    const string& op = node["op"];
    if (op == "store") return AddStore(node);
    streams::Consumed<string, string> how;
    if (node.Has("reject")) {
      how.value = streams::DefaultSerde<string>::Get();
      how.value.deserialize = [poison = node["reject"]](std::string_view bytes) {
        return *Unpoisoned(string(bytes), poison);
      };
    }
    if (node.Flag("timeFromValue")) {
      how.timestamp = [](const string*, const string* value, const Record&) {
        return absl::FromUnixMillis(value ? NumberIn(*value) : 0);
      };
    }
    if (op == "stream") return builder_.Stream(node["topic"], how);
    if (op == "table") return builder_.Table(node["topic"], how, StoreOf(node));
    if (op != "globalTable") ThrowUnknown("op without inputs", op);
    return builder_.GlobalTable<string, string>(node["topic"], StoreOf(node).name);
  }

  std::any AddStore(const CaseNode& node) {
    const string& name = node["id"];
    const string& type = node["type"];
    const absl::Duration retention = node.OptionalMillis("retention").value_or(kRetention);
    stores_[name] = {.type = type, .shows_timestamps = type == "versioned"};
    if (type == "keyValue") {
      builder_.AddKeyValueStore<string, string>(name);
    } else if (type == "window") {
      builder_.AddWindowStore<string, string>(
          name, {node.Millis("size"), retention, node.Flag("duplicates")});
    } else if (type == "session") {
      builder_.AddSessionStore<string, string>(name, retention);
    } else if (type == "versioned") {
      builder_.AddVersionedStore<string, string>(name, node.Millis("history"));
    } else {
      ThrowUnknown("store type", type);
    }
    return {};
  }

  std::any OnStream(const Stream& in, const CaseNode& node) {
    const string& op = node["op"];
    const string& id = node["id"];
    if (op == "filter") return in.Filter(PredicateNamed(node["if"])).Named(id);
    if (op == "filterNot") return in.FilterNot(PredicateNamed(node["if"])).Named(id);
    if (op == "selectKey") return in.SelectKey(MapperNamed(node["key"]));
    if (op == "mapValues") return in.MapValues(MapperNamed(node["value"])).Named(id);
    if (op == "map") return in.Map(PairMapper(node));
    if (op == "flatMapValues") return in.FlatMapValues(SplitterNamed(node["split"]));
    if (op == "flatMap") return AddFlatMap(in, node);
    if (op == "split") return AddSplit(in, node);
    if (op == "merge") return in.Merge(InputAs<Stream>(node, 1));
    if (op == "repartition") return in.Repartition({.name = id});
    if (op == "toTable") return in.ToTable(StoreOf(node));
    if (op == "groupByKey") return in.GroupByKey(id);
    if (op == "groupBy") return in.GroupBy(MapperNamed(node["key"]), id);
    if (op == "process") {
      if (!node.Has("store")) return in.Process(CaseProcessor(node, ""));
      return in.Process(CaseProcessor(node, stores_[node["store"]].type), {node["store"]});
    }
    if (op != "to") ThrowUnknown("stream op", op);
    if (node.Has("suffix")) {
      in.To([topic = node["topic"], suffix = MapperNamed(node["suffix"])](
                const Text& k, const Text& v) { return topic + Spelt(suffix(k, v)); },
            {.name = id});
    } else {
      in.To(node["topic"], {.name = id});
    }
    return {};
  }

  static Stream AddFlatMap(const Stream& in, const CaseNode& node) {
    return in.FlatMap([split = SplitterNamed(node["split"]), pair = PairMapper(node)](
                          const Text& key, const Text& value) {
      std::vector<Pair> pairs;
      for (const Text& piece : split(value)) pairs.push_back(pair(key, piece));
      return pairs;
    });
  }

  std::any AddSplit(Stream rest, const CaseNode& node) {
    int index = 0;
    for (const string& test : node.List("branches")) {
      const auto [matching, others] = rest.Branch(PredicateNamed(test));
      built_[node["id"] + "." + std::to_string(index++)] = matching;
      rest = others;
    }
    if (node.Flag("default")) built_[node["id"] + ".default"] = rest;
    return {};
  }

  template <typename K>
  std::any OnTable(const streams::KTable<K, string>& in, const CaseNode& node) {
    const auto on_text = [](const auto& function) {
      return
          [function](const K& key, const string& value) { return function(KeyText(key), value); };
    };
    const string& op = node["op"];
    if (op == "filter") return in.Filter(on_text(PredicateNamed(node["if"])), StoreOf(node));
    if (op == "filterNot") return in.FilterNot(on_text(PredicateNamed(node["if"])), StoreOf(node));
    if (op == "mapValues") return in.MapValues(on_text(MapperNamed(node["value"])), StoreOf(node));
    if (op == "groupBy") return in.GroupBy(on_text(PairMapper(node)));
    if (op == "toStream") return in.ToStream();
    if (op == "toWindowStream") {
      return in.ToStream().SelectKey([](const K& key, const Text&) { return KeyText(key); });
    }
    if (op != "suppress") ThrowUnknown("table op", op);
    streams::Suppressed until{node.OptionalMillis("timeLimit")};
    if (node.Has("maxRecords")) until.max_records = node.Number("maxRecords");
    return in.Suppress(until);
  }

  std::any OnGroupedTable(const GroupedTable& in, const CaseNode& node) {
    const string& op = node["op"];
    if (op == "count") return InDecimal(in.Count(StoreOf<int64_t>(node)));
    if (op == "reduce") {
      return in.Reduce(CombinerNamed(node["add"]), CombinerNamed(node["subtract"]), StoreOf(node));
    }
    if (op != "aggregate") ThrowUnknown("op on a grouped table", op);
    return in.Aggregate(node["init"], Adder(node["add"]), Adder(node["subtract"]), StoreOf(node));
  }

  template <typename K>
  std::any OnGroupedStream(const streams::GroupedStream<string, string, K>& in,
                           const CaseNode& node) {
    const string& op = node["op"];
    if (op == "count") return InDecimal(in.Count(StoreOf<int64_t>(node)));
    if (op == "reduce") return in.Reduce(CombinerNamed(node["add"]), StoreOf(node));
    if (op != "aggregate") ThrowUnknown("op on a grouped stream", op);
    if (!node.Has("merge")) return in.Aggregate(node["init"], Adder(node["add"]), StoreOf(node));
    return in.Aggregate(node["init"], Adder(node["add"]), CombinerNamed(node["merge"]),
                        StoreOf(node));
  }

  std::any AddCogroup(const GroupedStream& first, const CaseNode& node) {
    const std::vector<string> adders = node.List("add");
    auto all = first.Cogroup<string>(Adder(node["add/0"]));
    for (size_t i = 1; i < adders.size(); ++i) {
      all = all.With(InputAs<GroupedStream>(node, i), Adder(adders[i]));
    }
    if (!node.Has("window/type")) return all.Aggregate(node["init"], StoreOf(node));
    return WithWindows(node, [&](const auto& windows) {
      if (!node.Has("merge")) return all.WindowedBy(windows).Aggregate(node["init"], StoreOf(node));
      return all.WindowedBy(windows).Aggregate(node["init"], CombinerNamed(node["merge"]),
                                               StoreOf(node));
    });
  }

  std::any AddJoin(const CaseNode& node) {
    const string& op = node["op"];
    const string& type = node["type"];
    const bool outer = type == "outer" && (op == "joinStreams" || op == "joinTables");
    const bool inner = type == "inner";
    if (!inner && !outer && type != "left") ThrowUnknown("join type", type);
    const Binary joiner = CombinerNamed(node.Or("joiner", "both"));

    if (op == "joinTables" || op == "joinForeignKey") {
      const auto& left = InputAs<Table>(node, 0);
      const auto& right = InputAs<Table>(node, 1);
      const auto store = StoreOf(node);
      if (outer) return left.OuterJoin(right, joiner, store);
      if (op == "joinTables") {
        return inner ? left.Join(right, joiner, store) : left.LeftJoin(right, joiner, store);
      }
      const Binary key = MapperNamed(node["key"]);
      return inner ? left.JoinByForeignKey(right, key, joiner, store)
                   : left.LeftJoinByForeignKey(right, key, joiner, store);
    }
    const auto& left = InputAs<Stream>(node, 0);
    if (op == "joinTable") {
      const auto& right = InputAs<Table>(node, 1);
      const streams::Joined how{.grace = node.OptionalMillis("grace")};
      return inner ? left.Join(right, joiner, how) : left.LeftJoin(right, joiner, how);
    }
    if (op == "joinGlobal") {
      const auto& right = InputAs<GlobalTable>(node, 1);
      const Binary key = MapperNamed(node["key"]);
      return inner ? left.Join(right, key, joiner) : left.LeftJoin(right, key, joiner);
    }
    if (op != "joinStreams") ThrowUnknown("join", op);
    const auto& right = InputAs<Stream>(node, 1);
    const streams::JoinWindows windows{node.Millis("before"), node.Millis("after"),
                                       node.Millis("grace")};
    const streams::Joined how{node.Or("name", "")};
    if (outer) return left.OuterJoin(right, joiner, windows, how);
    return inner ? left.Join(right, joiner, windows, how)
                 : left.LeftJoin(right, joiner, windows, how);
  }

  streams::Builder builder_;
  std::map<string, std::any> built_;
  std::map<string, NamedStore> stores_;
};

}  // namespace

Blueprint BuildBlueprint(const std::vector<CaseNode>& nodes) {
  return BlueprintBuilder().Build(nodes);
}

}  // namespace ksim::conformance
