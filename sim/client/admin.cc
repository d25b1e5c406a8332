// The simulated admin client.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/client/clients.h"
#include "sim/client/coordinator.h"

namespace ksim::sim {
namespace {

using Partitions = std::vector<TopicPartition>;

std::string Topic(std::string_view doing, std::string_view topic) {
  return absl::StrCat(doing, " topic \"", topic, "\"");
}
std::string Group(std::string_view doing, std::string_view group) {
  return absl::StrCat(doing, " group \"", group, "\"");
}

template <typename Response>
absl::Status Check(const Response& response, std::string_view what) {
  const ErrorCode error = FirstError(response);
  if (error == ErrorCode::kNone) return absl::OkStatus();
  std::string detail;
  if constexpr (requires { response.message; }) detail = response.message;
  if constexpr (requires { response.partitions; }) {
    for (const auto& result : response.partitions) {
      if (detail.empty() && response.error == ErrorCode::kNone && result.error == error)
        detail = ToString(result.partition);
    }
  }
  return KafkaError(error, detail.empty() ? std::string(what) : absl::StrCat(what, ": ", detail));
}

class SimulatedAdmin final : public Admin {
 public:
  SimulatedAdmin(ClientContext& context, const client::ClientSettings& settings)
      : context_(context),
        timeout_(FromAbsl(settings.api_timeout)),
        view_(context, settings, nullptr) {}

  absl::StatusOr<std::vector<std::string>> ListTopics() override {
    KSIM_ASSIGN_OR_RETURN(const MetadataResponse metadata,
                          AskAny(MetadataRequest(), "listing topics", Deadline()));
    std::vector<std::string> names;
    for (const auto& topic : metadata.topics) {
      if (!IsInternalTopic(topic->name)) names.push_back(topic->name);
    }
    return names;
  }

  absl::StatusOr<TopicDescription> DescribeTopic(const std::string& topic) override {
    KSIM_ASSIGN_OR_RETURN(const auto metadata, Describe(topic, Deadline()));
    return TopicDescription{absl::StrCat(metadata->id),
                            {metadata->partitions.begin(), metadata->partitions.end()}};
  }

  absl::Status CreateTopic(const std::string& topic, const TopicOptions& options) override {
    return AskAny(CreateTopicsRequest{topic, options}, Topic("creating", topic), Deadline())
        .status();
  }

  absl::Status GrowTopic(const std::string& topic, int32_t total_partitions) override {
    return AskAny(CreatePartitionsRequest{topic, total_partitions}, Topic("growing", topic),
                  Deadline())
        .status();
  }

  absl::Status DeleteTopic(const std::string& topic) override {
    return AskAny(DeleteTopicsRequest{topic}, Topic("deleting", topic), Deadline()).status();
  }

  absl::StatusOr<Config> DescribeTopicConfig(const std::string& topic) override {
    KSIM_ASSIGN_OR_RETURN(const auto config, AskAny(DescribeConfigsRequest{topic},
                                                    Topic("describing", topic), Deadline()));
    return Merged(Merged(config.defaults, config.from_broker), config.own);
  }

  absl::Status AlterTopicConfig(const std::string& topic, const Config& set,
                                const std::vector<std::string>& unset) override {
    return AskAny(IncrementalAlterConfigsRequest{topic, set, unset}, Topic("configuring", topic),
                  Deadline())
        .status();
  }

  absl::Status ElectPreferredLeaders(const Partitions& partitions) override {
    KSIM_RETURN_IF_ERROR(context_.CheckCaller());
    PartitionResults results = SendToAny(ElectLeadersRequest{.partitions = partitions}, Deadline());
    std::erase_if(results.partitions, [](const PartitionResult& result) {
      return result.error == ErrorCode::kElectionNotNeeded;
    });
    return Check(results, "electing leaders");
  }

  absl::StatusOr<std::map<TopicPartition, Offset>> ListOffsets(const Partitions& partitions,
                                                               OffsetQuery query) override {
    return AskLeaders(partitions, "listing offsets", [&](const Partitions& led) {
      ListOffsetsRequest request{.read_committed = query.read_committed};
      for (const TopicPartition& partition : led)
        request.partitions.push_back({partition, query.timestamp_ms});
      return request;
    });
  }

  absl::StatusOr<Offset> DeleteRecords(const TopicPartition& partition, Offset offset) override {
    const auto request = [&](const Partitions& /*led*/) {
      return DeleteRecordsRequest{.partitions = {{partition, offset}}};
    };
    KSIM_ASSIGN_OR_RETURN(const auto starts, AskLeaders({partition}, "deleting records", request));
    return starts.at(partition);
  }

  absl::StatusOr<std::vector<std::string>> ListGroups() override {
    const Time deadline = Deadline();
    KSIM_ASSIGN_OR_RETURN(
        const MetadataResponse metadata,
        AskAny(MetadataRequest{std::vector<std::string>()}, "listing groups", deadline));
    std::set<std::string> groups;
    for (const BrokerId broker : metadata.brokers) {
      const ListGroupsResponse response = SendTo(broker, ListGroupsRequest(), deadline);
      KSIM_RETURN_IF_ERROR(Check(response, absl::StrCat("listing the groups of broker ", broker)));
      for (const ListGroupsResponse::Group& group : response.groups) groups.insert(group.group_id);
    }
    return std::vector(groups.begin(), groups.end());
  }

  absl::StatusOr<GroupDescription> DescribeGroup(const std::string& group) override {
    absl::StatusOr<DescribeGroupResponse> found =
        AskCoordinator(group, ConsumerGroupDescribeRequest{group}, "describing");
    const bool classic = ErrorCodeOf(found.status()) == ErrorCode::kGroupIdNotFound;
    if (classic) found = AskCoordinator(group, DescribeGroupsRequest{group}, "describing");
    KSIM_RETURN_IF_ERROR(found.status());
    return GroupDescription{found->state,
                            classic ? "classic" : "consumer",
                            found->assignor,
                            coordinators_.at(group).broker(),
                            {found->members.begin(), found->members.end()}};
  }

  absl::Status DeleteGroup(const std::string& group) override {
    return AskCoordinator(group, DeleteGroupsRequest{group}, "deleting").status();
  }

  absl::StatusOr<Offsets> ListGroupOffsets(const std::string& group) override {
    KSIM_ASSIGN_OR_RETURN(
        const OffsetFetchResponse response,
        AskCoordinator(group, OffsetFetchRequest{.member = {group}, .all_partitions = true},
                       "reading the offsets of"));
    Offsets offsets;
    for (const PartitionOffset& found : response.partitions)
      offsets[found.partition] = found.position;
    return offsets;
  }

  absl::Status ResetGroupOffsets(const std::string& group, const Offsets& offsets) override {
    OffsetCommitRequest request{.member = {group}};
    for (const auto& [partition, position] : offsets) {
      if (position.offset < 0)
        return KafkaError(ErrorCode::kInvalidArg, absl::StrCat("cannot reset ", ToString(partition),
                                                               " to offset ", position.offset));
      request.partitions.push_back({partition, position});
    }
    return AskCoordinator(group, std::move(request), "resetting the offsets of").status();
  }

  absl::Status DeleteGroupOffsets(const std::string& group, const Partitions& partitions) override {
    return AskCoordinator(group, OffsetDeleteRequest{group, partitions}, "deleting offsets of")
        .status();
  }

 private:
  Time now() const { return context_.host.now(); }
  Time Deadline() const { return now() + timeout_; }

  template <typename RequestType, typename Send>
  typename RequestType::Response Exchange(const RequestType& request, Time deadline, Send send) {
    const Future<typename RequestType::Response> result;
    send([result](const RequestType& /*request*/, typename RequestType::Response& response) {
      result.Set(std::move(response));
    });
    auto* response = result.Await(deadline, "an Admin call");
    return response != nullptr && now() < deadline ? std::move(*response)
                                                   : ErrorFor(request, ErrorCode::kTimedOut);
  }

  template <typename RequestType>
  typename RequestType::Response SendTo(BrokerId broker, const RequestType& request,
                                        Time deadline) {
    return Exchange(request, deadline, [&](OnResponseTo<RequestType> done) {
      view_.channel(broker).Send(request, deadline - now(), std::move(done));
    });
  }

  template <typename RequestType>
  typename RequestType::Response SendToAny(const RequestType& request, Time deadline) {
    while (true) {
      auto response = Exchange(request, deadline, [&](OnResponseTo<RequestType> done) {
        view_.WithAnyBroker(
            [this, request, deadline, done = std::move(done)](Channel& line) mutable {
              if (now() < deadline) line.Send(request, deadline - now(), std::move(done));
            });
      });
      // A change whose answer was lost may have been made, so only questions are asked twice.
      constexpr bool kQuestion = RequestType::kKind == Request::kMetadata ||
                                 RequestType::kKind == Request::kDescribeConfigs;
      if (response.error != kNeverSent && !(kQuestion && response.error == ErrorCode::kTransport))
        return response;
    }
  }

  template <typename RequestType>
  absl::StatusOr<typename RequestType::Response> AskAny(const RequestType& request,
                                                        std::string_view what, Time deadline) {
    KSIM_RETURN_IF_ERROR(context_.CheckCaller());
    auto response = SendToAny(request, deadline);
    KSIM_RETURN_IF_ERROR(Check(response, what));
    return response;
  }

  template <typename RequestType>
  absl::StatusOr<typename RequestType::Response> AskCoordinator(const std::string& group,
                                                                RequestType request,
                                                                std::string_view doing) {
    KSIM_RETURN_IF_ERROR(context_.CheckCaller());
    Coordinator& coordinator =
        coordinators_.try_emplace(group, view_, group, /*transactional=*/false).first->second;
    const Time deadline = Deadline();
    auto response = Exchange(request, deadline, [&](OnResponseTo<RequestType> done) {
      coordinator.SendPersistently(request, deadline, std::move(done));
    });
    KSIM_RETURN_IF_ERROR(Check(response, Group(doing, group)));
    return response;
  }

  absl::StatusOr<std::shared_ptr<const TopicMetadata>> Describe(const std::string& topic,
                                                                Time deadline) {
    const std::string what = Topic("describing", topic);
    KSIM_ASSIGN_OR_RETURN(const MetadataResponse metadata,
                          AskAny(MetadataRequest{std::vector{topic}}, what, deadline));
    KSIM_RETURN_IF_ERROR(KafkaError(metadata.topics.front()->error, what));
    return metadata.topics.front();
  }

  // Follows leaders as they move, until each partition has its answer.
  template <typename MakeRequest>
  absl::StatusOr<std::map<TopicPartition, Offset>> AskLeaders(const Partitions& partitions,
                                                              std::string_view what,
                                                              MakeRequest make_request) {
    const Time deadline = Deadline();
    std::map<TopicPartition, Offset> offsets;
    for (int attempts = 1;; ++attempts) {
      std::map<std::string, std::shared_ptr<const TopicMetadata>> topics;
      std::map<BrokerId, Partitions> by_leader;
      for (const TopicPartition& partition : partitions) {
        if (offsets.contains(partition)) continue;
        std::shared_ptr<const TopicMetadata>& topic = topics[partition.topic];
        if (!topic) {
          KSIM_ASSIGN_OR_RETURN(topic, Describe(partition.topic, deadline));
        }
        if (partition.partition < 0 || partition.partition >= std::ssize(topic->partitions)) {
          return KafkaError(ErrorCode::kUnknownTopicOrPartition,
                            absl::StrCat(what, ": ", ToString(partition)));
        }
        by_leader[topic->partitions[partition.partition].leader].push_back(partition);
      }
      bool again = by_leader.erase(kNoBroker) > 0;
      for (const auto& [leader, led] : by_leader) {
        for (const OffsetsResponse::Partition& result :
             SendTo(leader, make_request(led), deadline).partitions) {
          const bool moving = Unreachable(result.error) ||
                              result.error == ErrorCode::kNotLeaderOrFollower ||
                              result.error == ErrorCode::kOffsetNotAvailable ||
                              result.error == ErrorCode::kUnknownTopicOrPartition;
          again |= moving;
          if (moving) continue;
          KSIM_RETURN_IF_ERROR(
              KafkaError(result.error, absl::StrCat(what, ": ", ToString(result.partition))));
          offsets[result.partition] = result.offset;
        }
      }
      if (!again) return offsets;
      Future<bool>().Await(std::min(deadline, now() + view_.Backoff(attempts)), "an Admin call");
      if (now() >= deadline) return KafkaError(ErrorCode::kTimedOut, what);
    }
  }

  ClientContext& context_;
  const Time timeout_;
  ClusterView view_;
  std::map<std::string, Coordinator> coordinators_;
};

}  // namespace

std::unique_ptr<Admin> NewSimulatedAdmin(ClientContext& context,
                                         const client::ClientSettings& settings) {
  return std::make_unique<SimulatedAdmin>(context, settings);
}

}  // namespace ksim::sim
