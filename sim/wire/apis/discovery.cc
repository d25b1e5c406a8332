// The APIs with which a client finds out what a cluster speaks, and where things are.

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "sim/wire/apis/apis.h"
#include "sim/wire/apis/shared.h"

namespace ksim::sim::wire {
namespace {

constexpr auto kRebootstrapRequired = static_cast<ErrorCode>(129);

struct Feature {
  std::string name;
  int16_t level;
};

// Java's producer picks KIP-890's protocol by these.
std::vector<Feature> Features() {
  return {
      {"eligible.leader.replicas.version", 1}, {"group.version", 1}, {"transaction.version", 2}};
}

bool IsSoftwareName(std::string_view name) {
  const auto inner = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.'; };
  return !name.empty() && absl::ascii_isalnum(name.front()) && absl::ascii_isalnum(name.back()) &&
         std::ranges::all_of(name, inner);
}

Reply ListApis(ErrorCode error, std::vector<Api> apis) {
  return [error, apis = std::move(apis)](Fields& out) {
    out(error);
    out.Array(apis, [&](const Api& api) { out(api.key, api.min_version, api.max_version); });
    out.ThrottleTime(1);
    if (error != ErrorCode::kNone) return;
    const std::vector<Feature> features = Features();
    // Version 3 cannot say that a feature may be off, so Kafka leaves those out.
    out.Tagged(0, out.version() > 3, [&] {
      out.Array(features, [&](const Feature& f) { out(f.name, /*min=*/int16_t{0}, f.level); });
    });
    out.Tagged(1, true, [&] { out(/*features_epoch=*/int64_t{1}); });
    out.Tagged(2, true, [&] {
      out.Array(features, [&](const Feature& f) { out(f.name, f.level, f.level); });
    });
  };
}

bool IsListed(const std::vector<BrokerId>& brokers, BrokerId broker) {
  return std::ranges::count(brokers, broker) > 0;
}

// Any live broker can pass requests on to the controller.
BrokerId ControllerId(const std::vector<BrokerId>& live, BrokerId asked) {
  return live.empty() ? kNoBroker : IsListed(live, asked) ? asked : live.front();
}

void DescribePartitions(Fields& out, const TopicMetadata& topic,
                        const std::vector<BrokerId>& live) {
  int32_t index = 0;
  out.Array(topic.partitions, [&](const TopicMetadata::Partition& partition) {
    const bool led = IsListed(live, partition.leader);
    out(led ? ErrorCode::kNone : ErrorCode::kLeaderNotAvailable, index++,
        led ? partition.leader : kNoBroker);
    out.Since(7, partition.leader_epoch);
    out(partition.replicas, partition.in_sync_replicas);
    std::vector<BrokerId> offline;
    for (const BrokerId replica : partition.replicas) {
      if (!IsListed(live, replica)) offline.push_back(replica);
    }
    out.Since(5, offline);
  });
}

}  // namespace

Reply RefuseApiVersions(const Api& api_versions) {
  return ListApis(ErrorCode::kUnsupportedVersion, {api_versions});
}

Reply ApiVersions(Exchange& exchange, Fields& in) {
  std::string software = "unknown";
  std::string release = "unknown";
  NullableString cluster_id;
  BrokerId broker = kNoBroker;
  in.Since(3, software, release);
  in.Since(5, cluster_id, broker);
  if (!IsSoftwareName(software) || !IsSoftwareName(release) ||
      cluster_id.has_value() != (broker != kNoBroker))
    return ListApis(ErrorCode::kInvalidRequest, {});
  // KIP-1242: the client has reached another broker than it meant to.
  if (cluster_id &&
      (cluster_id != exchange.directory().cluster_id() || broker != exchange.broker()))
    return ListApis(kRebootstrapRequired, {});
  return ListApis(ErrorCode::kNone, {kApis.begin(), kApis.end()});
}

Reply Metadata(Exchange& exchange, Fields& in) {
  MetadataRequest request{.allow_auto_topic_creation = true};
  std::vector<std::string> names;
  const auto describe_topic = [&](std::string& name) {
    Uuid id;
    in.Since(10, id);
    in.version() >= 12 ? in(OrNull{name}) : in(name);
    if (id != Uuid()) name = exchange.ids().NameOf(id);
  };
  const bool listed = in.Array(names, describe_topic, /*nullable=*/in.version() >= 1);
  bool cluster_operations = false;
  bool topic_operations = false;
  in.Since(4, request.allow_auto_topic_creation);
  if (in.version() <= 10) in.Since(8, cluster_operations);
  in.Since(8, topic_operations);
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  // The controller would refuse to create so many at once.
  if (names.size() > Controller::kMaxPartitionsPerRequest)
    request.allow_auto_topic_creation = false;
  if (listed && (in.version() >= 1 || !names.empty())) request.topics = std::move(names);

  return [=, call = exchange.Ask(std::move(request)), &exchange](Fields& out) {
    const Directory& directory = exchange.directory();
    const std::vector<BrokerId>& live = call->response.brokers;
    out.ThrottleTime(3);
    out.Array(live, [&](BrokerId broker) {
      Node(out, directory, broker);
      out.Since(1, /*rack=*/NullableString());
    });
    out.Since(2, directory.cluster_id());
    out.Since(1, ControllerId(live, exchange.broker()));
    out.Array(call->response.topics, [&](const std::shared_ptr<const TopicMetadata>& topic) {
      if (out.version() >= 12 && TopicIds::IsUnknown(topic->name)) {
        out(ErrorCode::kUnknownTopicId, NullableString(), exchange.ids().IdOf(topic->name));
      } else {
        out(topic->error, topic->name);
        out.Since(10, directory.UuidOf(topic->id));
      }
      out.Since(1, IsInternalTopic(topic->name));
      DescribePartitions(out, *topic, live);
      out.Since(8, AuthorizedOperations(Resource::kTopic, topic_operations));
    });
    if (out.version() <= 10)
      out.Since(8, AuthorizedOperations(Resource::kCluster, cluster_operations));
    out.Since(13, call->response.error);
  };
}

Reply DescribeCluster(Exchange& exchange, Fields& in) {
  constexpr int8_t kBrokers = 1;
  constexpr int8_t kControllers = 2;
  bool operations = false;
  int8_t endpoints = kBrokers;
  bool with_fenced = false;
  in(operations);
  in.Since(1, endpoints);
  in.Since(2, with_fenced);
  const ErrorCode refusal = endpoints == kBrokers       ? ErrorCode::kNone
                            : endpoints == kControllers ? ErrorCode::kMismatchedEndpointType
                                                        : ErrorCode::kUnsupportedEndpointType;
  const auto call = exchange.Ask(MetadataRequest{std::vector<std::string>()}, refusal);

  return [=, &exchange](Fields& out) {
    const Directory& directory = exchange.directory();
    const std::vector<BrokerId>& live = call->response.brokers;
    const bool refused = call->response.error != ErrorCode::kNone;
    std::vector<BrokerId> brokers;
    for (const auto& [broker, port] : directory.ports) {
      if (IsListed(live, broker) || (with_fenced && !refused)) brokers.push_back(broker);
    }
    out.ThrottleTime();
    out(call->response.error, NullableString());
    out.Since(1, kBrokers);
    out(refused ? "" : directory.cluster_id(), ControllerId(live, exchange.broker()));
    out.Array(brokers, [&](BrokerId broker) {
      Node(out, directory, broker);
      out(/*rack=*/NullableString());
      out.Since(2, /*fenced=*/!IsListed(live, broker));
    });
    out(AuthorizedOperations(Resource::kCluster, operations && !refused));
  };
}

Reply FindCoordinator(Exchange& exchange, Fields& in) {
  constexpr int8_t kGroup = 0;
  constexpr int8_t kTransaction = 1;
  std::vector<std::string> keys;
  int8_t type = kGroup;
  if (in.version() < 4) in(keys.emplace_back());
  in.Since(1, type);
  in.Since(4, keys);
  const bool known = type == kGroup || type == kTransaction;
  std::vector<CallRef<FindCoordinatorRequest>> calls;
  calls.reserve(keys.size());
  for (std::string& key : keys) {
    calls.push_back(exchange.Ask(FindCoordinatorRequest{std::move(key), type == kTransaction},
                                 known ? ErrorCode::kNone : ErrorCode::kInvalidRequest));
  }

  return [calls = std::move(calls), &exchange](Fields& out) {
    out.ThrottleTime(1);
    if (out.version() < 4) {
      out(calls[0]->response.error);
      out.Since(1, NullableString());
      return Node(out, exchange.directory(), calls[0]->response.broker);
    }
    out.Array(calls, [&](const auto& call) {
      out(call->request.key);
      Node(out, exchange.directory(), call->response.broker);
      out(call->response.error, NullableString());
    });
  };
}

}  // namespace ksim::sim::wire
