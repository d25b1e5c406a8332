// Checks an application's topics at its start, and creates the internal ones.

#ifndef STREAMS_RUNTIME_TOPICS_H_
#define STREAMS_RUNTIME_TOPICS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "streams/processor/deployment.h"
#include "streams/runtime/failures.h"

namespace ksim::streams::internal {

// What decides whether a checkpoint on a topic can be trusted.
struct TopicFacts {
  std::string id;
  int32_t partitions = 0;
  absl::Duration tombstone_retention;
};

// For the changelogs and the topics of global tables.
using RestorableTopics = std::map<std::string, TopicFacts>;

// Also sets the deployment's layout. Waits up to `task.timeout.ms` for the brokers at each step.
absl::StatusOr<RestorableTopics> PrepareTopics(Deployment& deployment, const StopFlag& stop);

// FailedPrecondition if the brokers have not known the topic for some seconds.
absl::StatusOr<TopicDescription> DescribeSource(Env& env, Admin& admin, const StopFlag& stop,
                                                const std::string& topic);

using Ends = std::map<TopicPartition, Offset>;

// The partitions' high watermarks. A leader that is cut off from the controller goes on answering
// after it was replaced, so new clients are asked again while the ends are `too_short`. If they all
// agree, which takes some seconds, a log was truncated.
absl::StatusOr<Ends> FindEnds(Deployment& deployment, Admin& admin,
                              const std::vector<TopicPartition>& partitions,
                              absl::FunctionRef<bool(const Ends&)> too_short);

}  // namespace ksim::streams::internal

#endif  // STREAMS_RUNTIME_TOPICS_H_
