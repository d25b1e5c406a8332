// What all of an application's instances, past and present, must agree on. It is kept in the topic
// APPLICATION-manifest, whose records are properties files:
//
//   version=1
//   lead/TOPIC=LEAD      the topic whose partitions decide who reads this one
//   store/NAME=KIND
//   window/NAME=SIZE     of a window store, whose keys hold only the start
//   repartition/NAME=
//
// Two instances with different leads would both read a sibling topic, and no broker would notice.
// And a generated name that has gone from the topology means state or records left behind.

#ifndef STREAMS_RUNTIME_MANIFEST_H_
#define STREAMS_RUNTIME_MANIFEST_H_

#include <string>

#include "absl/status/status.h"
#include "streams/processor/deployment.h"

namespace ksim::streams::internal {

std::string ManifestTopic(const Settings& settings);
TopicOptions ManifestTopicOptions(const Settings& settings);

// Records what is new in this topology, or refuses it with FailedPrecondition. May change the
// layout's leads to those that are recorded.
absl::Status AgreeOnManifest(Deployment& deployment, Admin& admin);

// Deletes the group, the internal topics that the manifest lists, and the state directory.
absl::Status Reset(Env& env, const Settings& settings);

}  // namespace ksim::streams::internal

#endif  // STREAMS_RUNTIME_MANIFEST_H_
