#include "streams/processor/layout.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"

namespace ksim::streams::internal {
namespace {

std::vector<std::string> TopicsOf(const NodeSpec& source, const Settings& settings) {
  if (!source.internal) return source.source->topics;
  return {InternalTopic(settings, source.source->topics.front())};
}

// The topics whose records reach any of `pending` within its sub-topology.
std::set<std::string> TopicsAbove(std::vector<NodeId> pending, const Graph& graph,
                                  const Settings& settings) {
  std::set<std::string> topics;
  std::set<NodeId> seen;
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const NodeSpec& node = graph.nodes[id];
    pending.insert(pending.end(), node.parents.begin(), node.parents.end());
    if (!node.source) continue;
    for (const std::string& topic : TopicsOf(node, settings)) topics.insert(topic);
  }
  return topics;
}

// Sets of topics that must have equal counts. Every source is in exactly one.
std::vector<std::set<std::string>> JoinedTopics(const Graph& graph, const Settings& settings,
                                                const Layout& layout) {
  std::vector<std::set<std::string>> sets;
  sets.reserve(layout.sources.size());
  for (const auto& [topic, source] : layout.sources) sets.push_back({topic});
  for (const auto& [left, right] : graph.copartitioned) {
    std::set<std::string> joined = TopicsAbove({left, right}, graph, settings);
    std::erase_if(sets, [&](const std::set<std::string>& set) {
      if (std::ranges::find_first_of(set, joined) == set.end()) return false;
      joined.insert(set.begin(), set.end());
      return true;
    });
    sets.push_back(std::move(joined));
  }
  return sets;
}

void ChooseLeads(Layout& layout) {
  std::ranges::fill(layout.leads, "");
  for (const auto& [topic, source] : layout.sources) {
    std::string& lead = layout.leads[source.subtopology];
    if (lead.empty() || source.partitions > layout.sources.at(lead).partitions) lead = topic;
  }
}

// A repartition topic takes the count of what it is joined with, or else that of its writers.
absl::Status CountPartitions(const Topology& topology, const Settings& settings, Layout& layout) {
  const Graph& graph = topology.graph();
  std::vector<std::set<std::string>> undecided;
  for (std::set<std::string>& set : JoinedTopics(graph, settings, layout)) {
    const auto decided = std::ranges::find_if(
        set, [&](const std::string& topic) { return layout.sources.at(topic).partitions > 0; });
    if (decided == set.end()) {
      undecided.push_back(std::move(set));
      continue;
    }
    const int32_t count = layout.sources.at(*decided).partitions;
    for (const std::string& topic : set) {
      int32_t& partitions = layout.sources.at(topic).partitions;
      if (partitions == 0) partitions = count;
      if (partitions == count) continue;
      return absl::FailedPreconditionError(
          absl::StrCat("topics that are joined or grouped together must be co-partitioned, but ",
                       *decided, " has ", count, " partitions and ", topic, " has ", partitions,
                       "; repartition one of them first"));
    }
  }
  const auto writers_of = [&](const std::string& topic) {
    const NodeSpec& source = graph.nodes[layout.sources.at(topic).node];
    const NodeId sink = graph.repartitions.at(source.source->topics.front()).sink;
    const std::string upstream = *TopicsAbove({sink}, graph, settings).begin();
    return layout.TaskCount(layout.sources.at(upstream).subtopology);
  };
  for (bool grown = true; std::exchange(grown, false);) {
    ChooseLeads(layout);
    for (const std::set<std::string>& set : undecided) {
      int32_t count = 0;
      for (const std::string& topic : set) count = std::max(count, writers_of(topic));
      for (const std::string& topic : set) {
        grown |= std::exchange(layout.sources.at(topic).partitions, count) != count;
      }
    }
  }
  return absl::OkStatus();
}

Config ChangelogConfig(const StoreSpec& store, const Settings& settings) {
  const std::string kept =
      absl::StrCat(store.retention + absl::ToInt64Milliseconds(settings.extra_changelog_retention));
  switch (store.kind) {
    case StoreKind::kWindow:
    case StoreKind::kSession:
      return {{"cleanup.policy", "compact,delete"}, {"retention.ms", kept}};
    case StoreKind::kVersioned:
      return {{"cleanup.policy", "compact"}, {"min.compaction.lag.ms", kept}};
    case StoreKind::kKeyValue:
      break;
  }
  return {{"cleanup.policy", "compact"}};
}

void AddInternalTopics(const Topology& topology, const Settings& settings, Layout& layout) {
  const auto add = [&](const std::string& topic, int32_t partitions, Config config) {
    config["message.timestamp.type"] = "CreateTime";
    layout.internal_topics[topic] = {partitions, settings.replication_factor,
                                     Merged(std::move(config), settings.topic)};
  };
  for (const auto& [topic, source] : layout.sources) {
    if (!source.internal) continue;
    add(topic, source.partitions,
        {{"cleanup.policy", "delete"}, {"retention.ms", "-1"}, {"segment.bytes", "52428800"}});
  }
  for (size_t index = 0; index < layout.leads.size(); ++index) {
    for (const std::string& name : topology.subtopologies()[index].stores) {
      const StoreSpec& store = topology.graph().stores.at(name);
      if (!store.options.logged) continue;
      add(ChangelogTopic(settings, name), layout.TaskCount(index),
          ChangelogConfig(store, settings));
    }
  }
}

}  // namespace

std::string ToString(TaskId id) { return absl::StrCat(id.subtopology, "_", id.partition); }

std::vector<TopicPartition> Layout::InputsOf(TaskId id) const {
  std::vector<TopicPartition> inputs;
  for (const auto& [topic, source] : sources) {
    if (source.subtopology != id.subtopology) continue;
    if (id.partition < source.partitions || topic == leads[id.subtopology]) {
      inputs.push_back({topic, id.partition});
    }
  }
  return inputs;
}

std::vector<std::string> ExternalTopics(const Topology& topology) {
  std::vector<std::string> topics;
  for (const NodeSpec& node : topology.graph().nodes) {
    if (!node.source || node.internal) continue;
    topics.insert(topics.end(), node.source->topics.begin(), node.source->topics.end());
  }
  for (const GlobalTableSpec& table : topology.graph().global_tables) topics.push_back(table.topic);
  return topics;
}

std::string InternalTopic(const Settings& settings, std::string_view name) {
  return absl::StrCat(settings.application_id, "-", name);
}

std::string ChangelogTopic(const Settings& settings, std::string_view store) {
  return InternalTopic(settings, absl::StrCat(store, "-changelog"));
}

absl::StatusOr<Layout> LayOut(const Topology& topology, const Settings& settings,
                              const std::map<std::string, int32_t>& partitions) {
  const Graph& graph = topology.graph();
  Layout layout;
  layout.leads.resize(topology.subtopologies().size());
  for (size_t index = 0; index < layout.leads.size(); ++index) {
    for (const NodeId id : topology.subtopologies()[index].nodes) {
      const NodeSpec& node = graph.nodes[id];
      if (!node.source) continue;
      for (const std::string& topic : TopicsOf(node, settings)) {
        const int32_t count =
            node.internal
                ? graph.repartitions.at(node.source->topics.front()).partitions.value_or(0)
                : partitions.at(topic);
        if (layout.sources.emplace(topic, SourceTopic{id, index, count, node.internal}).second) {
          continue;
        }
        return absl::InvalidArgumentError(
            absl::StrCat("two sources read the topic \"", topic, "\""));
      }
    }
  }
  KSIM_RETURN_IF_ERROR(CountPartitions(topology, settings, layout));
  AddInternalTopics(topology, settings, layout);
  return layout;
}

}  // namespace ksim::streams::internal
