// The stateless operators of streams, and the wiring that all operators share.

#include <set>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "streams/dsl/wiring.h"

namespace ksim::streams::internal {
namespace {

class TransformerNode final : public Node {
 public:
  explicit TransformerNode(std::shared_ptr<const Transformer> transform)
      : transform_(std::move(transform)) {}

  void Process(const Element& in) override {
    (*transform_)(in.key, in.value,
                  [&](Ref key, Ref value) { Forward({key, value, in.timestamp, in.headers}); });
  }

 private:
  std::shared_ptr<const Transformer> transform_;
};

class BranchNode final : public Node {
 public:
  explicit BranchNode(Predicate matches) : matches_(std::move(matches)) {}

  void Process(const Element& in) override {
    task().Deliver(*children()[matches_(in.key, in.value) ? 0 : 1], in);
  }

 private:
  Predicate matches_;
};

class PassNode final : public Node {
 public:
  explicit PassNode(size_t input) : input_(input) {}

  void Process(const Element& in) override {
    Element tagged = in;
    tagged.input = input_;
    Forward(tagged);
  }

 private:
  size_t input_;
};

Flow AddPass(const Flow& in, std::string_view kind, size_t input = 0) {
  return AddNode(in, kind, FactoryOf<PassNode>(input));
}

bool InOneGraph(const Flow& first, const Flow& second) {
  if (first.graph == second.graph) return true;
  first.graph->Refuse("an operator has inputs from two builders");
  return false;
}

void AddParent(const Flow& child, const Flow& parent) {
  if (!InOneGraph(child, parent)) return;
  child.graph->nodes[child.node].parents.push_back(parent.node);
  child.graph->nodes[parent.node].children.push_back(child.node);
}

}  // namespace

void ThrowNullArgument(size_t index) {
  throw std::invalid_argument(absl::StrCat("argument ", index + 1,
                                           " of the function is null; declare it as std::optional "
                                           "to handle nulls, or leave out a key that is not used"));
}

Flow AddSource(const std::shared_ptr<Graph>& graph, SourceSpec source) {
  Flow flow{graph, 0, source.key, source.value};
  flow.node = graph->Add({.name = graph->NewName("KSTREAM-SOURCE"), .source = std::move(source)});
  return flow;
}

void AddSink(const Flow& in, SinkSpec sink, std::string name) {
  std::string generated = in.graph->NewName("KSTREAM-SINK");
  in.graph->Add({.name = std::move(name.empty() ? generated : name),
                 .parents = {in.node},
                 .sink = std::move(sink)});
}

Flow AddNode(const Flow& in, std::string_view kind, NodeFactory make,
             std::vector<std::string> stores) {
  Flow out = in;
  out.node =
      in.graph->Add({in.graph->NewName(kind), {in.node}, std::move(stores), std::move(make)});
  return out;
}

Flow AddTransformer(const Flow& in, std::string_view kind, Transformer transformer) {
  return AddNode(in, kind,
                 FactoryOf<TransformerNode>(std::make_shared<Transformer>(std::move(transformer))));
}

Flow AddFilter(const Flow& in, Predicate keep) {
  return AddTransformer(in, "KSTREAM-FILTER",
                        [keep = std::move(keep)](Ref key, Ref value, Emitter emit) {
                          if (keep(key, value)) emit(key, value);
                        });
}

std::pair<Flow, Flow> AddBranch(const Flow& in, Predicate matches) {
  const Flow branch = AddNode(in, "KSTREAM-BRANCH", FactoryOf<BranchNode>(std::move(matches)));
  return {AddPass(branch, "KSTREAM-BRANCHCHILD"), AddPass(branch, "KSTREAM-BRANCHCHILD")};
}

Flow AddMerge(const Flow& first, const Flow& second) {
  Flow merged = AddPass(first, "KSTREAM-MERGE");
  AddParent(merged, second);
  merged.rekeyed |= second.rekeyed;
  return merged;
}

Flow AddRepartition(const Flow& in, std::string name, std::optional<int32_t> partitions,
                    ErasedPartitioner partitioner) {
  Graph& graph = *in.graph;
  if (name.empty()) name = graph.NewName("KSTREAM-REPARTITION");
  const std::string topic = name + "-repartition";
  if (partitions.value_or(1) < 1)
    graph.Refuse(absl::StrCat(topic, " needs at least one partition"));
  AddSink(in, {topic, nullptr, in.key, in.value, std::move(partitioner), true}, "");
  graph.nodes.back().internal = true;
  if (!graph.repartitions.emplace(topic, Repartition{graph.nodes.size() - 1, partitions}).second) {
    graph.Refuse(absl::StrCat("two repartition topics are named \"", name, "\""));
  }
  graph.NewName("KSTREAM-FILTER");  // Java has a node here, and later names must match its own.
  Flow out = AddSource(in.graph, {{topic}, in.key, in.value});
  graph.nodes.back().internal = true;
  return out;
}

Flow AddToStream(const TableFlow& in) { return AddPass(in, "KTABLE-TOSTREAM"); }

Flow AddConfluence(const std::vector<Flow>& inputs, std::string_view kind, NodeFactory make,
                   std::vector<std::string> stores) {
  std::vector<Flow> tagged;
  tagged.reserve(inputs.size());
  for (const Flow& input : inputs) {
    tagged.push_back(AddPass(input, absl::StrCat(kind, "-INPUT"), tagged.size()));
  }
  Flow out = AddNode(tagged.front(), kind, std::move(make), std::move(stores));
  for (size_t i = 1; i < tagged.size(); ++i) {
    AddParent(out, tagged[i]);
    Copartition(tagged.front(), tagged[i]);
  }
  return out;
}

void Copartition(const Flow& first, const Flow& second) {
  if (InOneGraph(first, second)) first.graph->copartitioned.emplace_back(first.node, second.node);
}

Flow Partitioned(const Flow& in, const std::string& name) {
  if (in.rekeyed) return AddRepartition(in, name);
  Copartition(in, in);  // Merged topics with different counts would give one key to two tasks.
  return in;
}

void KeepNullKeysAbove(const Flow& flow) {
  Graph& graph = *flow.graph;
  std::set<NodeId> pending = {flow.node};
  while (!pending.empty()) {
    NodeSpec& node = graph.nodes[pending.extract(std::prev(pending.end())).value()];
    pending.insert(node.parents.begin(), node.parents.end());
    if (node.sink) node.sink->drops_null_keys = false;
    if (node.source && node.internal) {
      pending.insert(graph.repartitions.at(node.source->topics.front()).sink);
    }
  }
}

std::vector<std::string> Concatenated(std::vector<std::string> first,
                                      const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace ksim::streams::internal
