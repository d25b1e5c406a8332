// A topology laid out over real topics: its tasks, and the internal topics that it needs.

#ifndef STREAMS_PROCESSOR_LAYOUT_H_
#define STREAMS_PROCESSOR_LAYOUT_H_

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kafka/admin.h"
#include "streams/processor/topology.h"
#include "streams/settings.h"

namespace ksim::streams::internal {

struct TaskId {
  size_t subtopology = 0;
  int32_t partition = 0;

  friend auto operator<=>(const TaskId&, const TaskId&) = default;
};

// "0_3"
std::string ToString(TaskId id);

struct SourceTopic {
  NodeId node = 0;
  size_t subtopology = 0;
  int32_t partitions = 0;
  bool internal = false;
};

struct Layout {
  // The partitions that a task reads.
  std::vector<TopicPartition> InputsOf(TaskId id) const;
  int32_t TaskCount(size_t subtopology) const { return sources.at(leads[subtopology]).partitions; }

  std::map<std::string, SourceTopic, std::less<>> sources;
  // For each sub-topology, the source that the group assigns: the first with most partitions.
  std::vector<std::string> leads;
  std::map<std::string, TopicOptions> internal_topics;
};

// The topics that the topology reads and does not make itself, those of global tables included.
std::vector<std::string> ExternalTopics(const Topology& topology);

std::string InternalTopic(const Settings& settings, std::string_view name);
std::string ChangelogTopic(const Settings& settings, std::string_view store);

// `partitions` has a count for each of ExternalTopics. Refuses joins that are not co-partitioned.
absl::StatusOr<Layout> LayOut(const Topology& topology, const Settings& settings,
                              const std::map<std::string, int32_t>& partitions);

}  // namespace ksim::streams::internal

#endif  // STREAMS_PROCESSOR_LAYOUT_H_
