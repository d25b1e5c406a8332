// The APIs that make, grow and delete topics, and move their partitions.

#include <algorithm>
#include <map>
#include <utility>

#include "sim/wire/apis/apis.h"
#include "sim/wire/apis/configs.h"

namespace ksim::sim::wire {
namespace {

// Kafka refuses a topic that a request names more than once, and answers for it once.
template <typename Entry, typename NameOf, typename Ask>
void AskOnceEach(std::vector<Entry>& entries, NameOf name_of, Ask ask) {
  std::map<std::string, int> mentions;
  for (const Entry& entry : entries) ++mentions[name_of(entry)];
  for (Entry& entry : entries) {
    const int count = std::exchange(mentions[name_of(entry)], 0);
    if (count > 0) ask(entry, count > 1 ? ErrorCode::kInvalidRequest : ErrorCode::kNone);
  }
}

struct NewTopic {
  CreateTopicsRequest request;
  ErrorCode flaw = ErrorCode::kNone;
};

void Describe(Fields& in, NewTopic& topic) {
  TopicOptions& options = topic.request.options;
  int16_t replication_factor = -1;
  std::vector<std::pair<int32_t, std::vector<BrokerId>>> placement;
  std::vector<std::pair<std::string, NullableString>> settings;
  in(topic.request.topic, options.partitions, replication_factor);
  in.Array(placement, [&](auto& partition) { in(partition.first, partition.second); });
  in.Array(settings, [&](auto& setting) { in(setting.first, setting.second); });

  options.replication_factor = replication_factor;
  std::ranges::sort(placement);
  for (auto& [index, replicas] : placement) {
    if (index != std::ssize(options.replicas)) topic.flaw = ErrorCode::kInvalidReplicaAssignment;
    options.replicas.push_back(std::move(replicas));
  }
  for (const auto& [name, value] : settings) {
    if (!value) topic.flaw = ErrorCode::kInvalidConfig;
    options.config[name] = value.value_or("");
  }
}

}  // namespace

Reply CreateTopics(Exchange& exchange, Fields& in) {
  const BrokerConfig& config = exchange.directory().cluster.config();
  std::vector<NewTopic> topics;
  bool validate_only = false;
  int64_t partitions = 0;
  in.Array(topics, [&](NewTopic& topic) {
    Describe(in, topic);
    const TopicOptions& options = topic.request.options;
    partitions += !options.replicas.empty()  ? std::ssize(options.replicas)
                  : options.partitions == -1 ? config.default_partitions
                                             : std::max(options.partitions, 0);
  });
  in(/*timeout_ms=*/int32_t{}, validate_only);
  std::vector<CallRef<CreateTopicsRequest>> calls;
  AskOnceEach(
      topics, [](const NewTopic& topic) { return topic.request.topic; },
      [&](NewTopic& topic, ErrorCode refusal) {
        if (partitions > Controller::kMaxPartitionsPerRequest)
          refusal = ErrorCode::kPolicyViolation;
        topic.request.validate_only = validate_only;
        calls.push_back(exchange.Ask(std::move(topic.request),
                                     refusal == ErrorCode::kNone ? topic.flaw : refusal));
      });

  return [calls = std::move(calls), &exchange, &config](Fields& out) {
    out.ThrottleTime();
    out.Array(calls, [&](const CallRef<CreateTopicsRequest>& call) {
      const CreateTopicsResponse& created = call->response;
      out(call->request.topic);
      out.Since(7, exchange.directory().UuidOf(created.id));
      out(created.error, OrNull{created.message});
      if (out.version() < 5) return;
      std::vector<Setting> settings;
      if (created.error == ErrorCode::kNone)
        settings = ListSettings(DescribeTopicSettings(config, call->request.options.config));
      out(created.partition_count, created.replication_factor);
      out.Array(settings, [&](const Setting& setting) {
        out(setting.name, setting.value, /*read_only=*/false, setting.source, /*sensitive=*/false);
      });
    });
  };
}

Reply DeleteTopics(Exchange& exchange, Fields& in) {
  struct Doomed {
    NullableString name;
    Uuid id;
    CallRef<DeleteTopicsRequest> call;
  };
  std::vector<Doomed> topics;
  std::vector<std::string> names;
  in.Before(6, names);
  if (in.version() >= 6) in.Array(topics, [&](Doomed& topic) { in(topic.name, topic.id); });
  in(/*timeout_ms=*/int32_t{});
  for (std::string& name : names) topics.push_back({std::move(name)});
  const auto name_of = [&](const Doomed& topic) {
    return topic.name ? *topic.name : exchange.ids().NameOf(topic.id);
  };
  AskOnceEach(topics, name_of, [&](Doomed& topic, ErrorCode refusal) {
    const std::string name = name_of(topic);
    if (topic.name.has_value() == (topic.id != Uuid())) refusal = ErrorCode::kInvalidRequest;
    if (refusal == ErrorCode::kNone && !topic.name && TopicIds::IsUnknown(name))
      refusal = ErrorCode::kUnknownTopicId;
    if (refusal == ErrorCode::kNone) topic = {name, exchange.ids().IdOf(name)};
    topic.call = exchange.Ask(DeleteTopicsRequest{name}, refusal);
  });
  std::erase_if(topics, [](const Doomed& topic) { return !topic.call; });

  return [topics = std::move(topics)](Fields& out) {
    out.ThrottleTime();
    out.Array(topics, [&](const Doomed& topic) {
      out(topic.name);
      out.Since(6, topic.id);
      out(topic.call->response.error);
      out.Since(5, OrNull{topic.call->response.message});
    });
  };
}

Reply CreatePartitions(Exchange& exchange, Fields& in) {
  std::vector<CreatePartitionsRequest> requests;
  bool validate_only = false;
  in.Array(requests, [&](CreatePartitionsRequest& request) {
    in(request.topic, request.count);
    if (!in.Array(
            request.replicas.emplace(), [&](auto& brokers) { in(brokers); }, /*nullable=*/true))
      request.replicas.reset();
  });
  in(/*timeout_ms=*/int32_t{}, validate_only);
  std::vector<CallRef<CreatePartitionsRequest>> calls;
  AskOnceEach(
      requests, [](const CreatePartitionsRequest& request) { return request.topic; },
      [&](CreatePartitionsRequest& request, ErrorCode refusal) {
        request.validate_only = validate_only;
        calls.push_back(exchange.Ask(std::move(request), refusal));
      });

  return [calls = std::move(calls)](Fields& out) {
    out.ThrottleTime();
    out.Array(calls, [&](const auto& call) {
      out(call->request.topic, call->response.error, OrNull{call->response.message});
    });
  };
}

Reply ElectLeaders(Exchange& exchange, Fields& in) {
  ElectLeadersRequest request;
  in.Since(1, request.unclean);
  request.all_partitions = !in.Partitions(request.partitions, Naming::kName, /*nullable=*/true);
  in(/*timeout_ms=*/int32_t{});

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    out.Since(1, call->response.error);
    out.ByTopic(call->response.partitions, Naming::kName, [&](const PartitionResult& result) {
      out(result.partition.partition, result.error, NullableString());
    });
  };
}

Reply AlterPartitionReassignments(Exchange& exchange, Fields& in) {
  AlterPartitionReassignmentsRequest request;
  in(/*timeout_ms=*/int32_t{});
  in.ByTopic(request.partitions, Naming::kName,
             [&](auto& wanted) { in(wanted.partition.partition, wanted.replicas); });

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    out(call->response.error, NullableString());
    out.ByTopic(call->response.partitions, Naming::kName, [&](const Reassignment& result) {
      out(result.partition.partition, result.error, OrNull{result.message});
    });
  };
}

Reply ListPartitionReassignments(Exchange& exchange, Fields& in) {
  ListPartitionReassignmentsRequest request;
  in(/*timeout_ms=*/int32_t{});
  request.all_partitions = !in.Partitions(request.partitions, Naming::kName, /*nullable=*/true);

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime();
    out(call->response.error, NullableString());
    out.ByTopic(call->response.partitions, Naming::kName, [&](const Reassignment& listed) {
      out(listed.partition.partition, listed.replicas, listed.adding, listed.removing);
    });
  };
}

}  // namespace ksim::sim::wire
