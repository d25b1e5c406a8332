#include "streams/processor/topology.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "streams/settings.h"

namespace ksim::streams {
namespace internal {

std::string Graph::NewName(std::string_view prefix) {
  return absl::StrCat(prefix, "-", absl::Dec(names_made++, absl::kZeroPad10));
}

bool Graph::IsGenerated(std::string_view name) {
  return name.find("-00000") != std::string_view::npos;
}

NodeId Graph::Add(NodeSpec node) {
  for (const NodeId parent : node.parents) nodes[parent].children.push_back(nodes.size());
  nodes.push_back(std::move(node));
  return nodes.size() - 1;
}

void Graph::AddStore(StoreSpec store) {
  const std::string name = store.name;
  if (!stores.emplace(name, std::move(store)).second) {
    Refuse(absl::StrCat("two stores are named \"", name, "\""));
  }
}

void Graph::Refuse(std::string_view mistake) { status.Update(absl::InvalidArgumentError(mistake)); }

namespace {

void CheckCodecs(Graph& graph, std::string_view owner, const Codec& key, const Codec& value) {
  for (const Codec* codec : {&key, &value}) {
    if (codec->usable()) continue;
    graph.Refuse(absl::StrCat(owner, " has no serde for its ", codec == &key ? "keys" : "values",
                              " of type ", TypeName(*codec->type),
                              "; pass one, or specialise DefaultSerde"));
  }
}

void CheckStore(Graph& graph, const StoreSpec& store) {
  const std::string owner = absl::StrCat("store ", store.name);
  graph.status.Update(CheckName("the store name", store.name));
  CheckCodecs(graph, owner, store.key, store.value);
  if (store.retention < store.window_size || store.window_size < 0) {
    graph.Refuse(absl::StrCat(owner, " has a retention of ", store.retention,
                              " ms, which is negative or shorter than its windows"));
  }
}

void Check(Graph& graph) {
  std::set<std::string_view> names;
  std::set<std::string_view> topics;
  const auto check_source = [&](const std::string& topic) {
    graph.status.Update(CheckName("the topic name", topic));
    if (!topics.insert(topic).second) {
      graph.Refuse(absl::StrCat("two sources read the topic \"", topic, "\""));
    }
  };
  std::vector<std::string_view> known_stores;
  for (const auto& [name, store] : graph.stores) {
    known_stores.push_back(name);
    CheckStore(graph, store);
  }
  for (const auto& [topic, store] : graph.global_tables) {
    check_source(topic);
    CheckStore(graph, store);
    if (std::ranges::count(known_stores, store.name) > 0) {
      graph.Refuse(absl::StrCat("two stores are named \"", store.name, "\""));
    }
    known_stores.push_back(store.name);
  }
  for (const NodeSpec& node : graph.nodes) {
    if (!names.insert(node.name).second) {
      graph.Refuse(absl::StrCat("two nodes are named \"", node.name, "\""));
    }
    for (const std::string& store : node.stores) {
      if (std::ranges::count(known_stores, store) > 0) continue;
      graph.Refuse(absl::StrCat(node.name, ": ", UnknownName("store", store, known_stores)));
    }
    if (node.source) {
      if (node.source->topics.empty()) graph.Refuse(absl::StrCat(node.name, " reads no topic"));
      std::ranges::for_each(node.source->topics, check_source);
      CheckCodecs(graph, absl::StrCat("topic ", absl::StrJoin(node.source->topics, ", ")),
                  node.source->key, node.source->value);
    } else if (node.sink) {
      if (!node.sink->route) graph.status.Update(CheckName("the topic name", node.sink->topic));
      CheckCodecs(graph, node.sink->route ? node.name : absl::StrCat("topic ", node.sink->topic),
                  node.sink->key, node.sink->value);
    }
  }
  if (topics.empty()) graph.Refuse("the topology reads no topic");
}

std::vector<Subtopology> Split(const Graph& graph) {
  std::vector<NodeId> leader(graph.nodes.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto unite = [&](NodeId a, NodeId b) {
    std::ranges::replace(leader, NodeId{std::max(leader[a], leader[b])},
                         NodeId{std::min(leader[a], leader[b])});
  };
  std::map<std::string, NodeId> first_user;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    for (const NodeId parent : graph.nodes[id].parents) unite(id, parent);
    for (const std::string& store : graph.nodes[id].stores) {
      if (graph.stores.contains(store)) unite(id, first_user.emplace(store, id).first->second);
    }
  }
  std::map<NodeId, Subtopology> by_leader;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) by_leader[leader[id]].nodes.push_back(id);
  for (const auto& [store, user] : first_user) by_leader[leader[user]].stores.push_back(store);
  std::vector<Subtopology> subtopologies;
  subtopologies.reserve(by_leader.size());
  for (auto& [first, subtopology] : by_leader) subtopologies.push_back(std::move(subtopology));
  return subtopologies;
}

std::string NamesOf(const Graph& graph, const std::vector<NodeId>& ids) {
  if (ids.empty()) return "none";
  return absl::StrJoin(ids, ", ",
                       [&](std::string* out, NodeId id) { *out += graph.nodes[id].name; });
}

}  // namespace
}  // namespace internal

Topology::Topology(internal::Graph graph) {
  internal::Check(graph);
  std::vector<internal::Subtopology> subtopologies = internal::Split(graph);
  parts_ = std::make_shared<Parts>(Parts{std::move(graph), std::move(subtopologies)});
}

std::string Topology::Describe() const {
  std::string text = "Topologies:\n";
  for (size_t index = 0; index < subtopologies().size(); ++index) {
    absl::StrAppend(&text, "  Sub-topology: ", index, "\n");
    for (const internal::NodeId id : subtopologies()[index].nodes) {
      const internal::NodeSpec& node = graph().nodes[id];
      if (node.source) {
        absl::StrAppend(&text, "    Source: ", node.name, " (topics: [",
                        absl::StrJoin(node.source->topics, ", "), "])\n");
      } else if (node.sink) {
        absl::StrAppend(&text, "    Sink: ", node.name,
                        " (topic: ", node.sink->route ? "chosen by record" : node.sink->topic,
                        ")\n");
      } else {
        absl::StrAppend(&text, "    Processor: ", node.name, " (stores: [",
                        absl::StrJoin(node.stores, ", "), "])\n");
      }
      if (!node.sink)
        absl::StrAppend(&text, "      --> ", internal::NamesOf(graph(), node.children), "\n");
      if (!node.source)
        absl::StrAppend(&text, "      <-- ", internal::NamesOf(graph(), node.parents), "\n");
    }
  }
  for (const auto& [topic, store] : graph().global_tables) {
    absl::StrAppend(&text, "  Global table: ", store.name, " (topic: ", topic, ")\n");
  }
  return text;
}

std::string Topology::DescribeAsMermaid() const {
  std::string shapes;
  std::string edges;
  std::map<std::string, size_t> numbers;
  const auto quoted = [](const std::string& label) {
    return absl::StrCat("\"", absl::StrReplaceAll(label, {{"\"", "#quot;"}}), "\"");
  };
  const auto shape = [&](std::string_view open, const std::string& name, std::string_view close) {
    const std::string drawn = absl::StrCat(open, quoted(name), close);
    const auto [entry, added] = numbers.emplace(drawn, numbers.size());
    if (added) absl::StrAppend(&edges, "  x", entry->second, drawn, "\n");
    return absl::StrCat("x", entry->second);
  };
  const auto topic = [&](const std::string& name) { return shape("[/", name, "/]"); };
  const auto store = [&](const std::string& name) { return shape("[(", name, ")]"); };
  const auto edge = [&](const std::string& from, std::string_view line, const std::string& to) {
    absl::StrAppend(&edges, "  ", from, line, to, "\n");
  };

  for (size_t index = 0; index < subtopologies().size(); ++index) {
    absl::StrAppend(&shapes, "  subgraph s", index, "[\"Sub-topology ", index, "\"]\n");
    for (const internal::NodeId id : subtopologies()[index].nodes) {
      const internal::NodeSpec& node = graph().nodes[id];
      const std::string self = absl::StrCat("n", id);
      absl::StrAppend(&shapes, "    ", self, "[", quoted(node.name), "]\n");
      if (node.source) {
        for (const std::string& name : node.source->topics) edge(topic(name), " --> ", self);
      }
      for (const internal::NodeId child : node.children)
        edge(self, " --> ", absl::StrCat("n", child));
      for (const std::string& name : node.stores) edge(self, " -.- ", store(name));
      if (node.sink && !node.sink->route) edge(self, " --> ", topic(node.sink->topic));
    }
    shapes += "  end\n";
  }
  for (const internal::GlobalTableSpec& table : graph().global_tables) {
    const std::string from = topic(table.topic);
    edge(from, " --> ", store(table.store.name));
  }
  return absl::StrCat("flowchart TB\n", shapes, edges);
}

}  // namespace ksim::streams
