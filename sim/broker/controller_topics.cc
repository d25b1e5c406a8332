// The controller's handling of topics: creating, growing, configuring and deleting them.

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sim/broker/controller.h"

namespace ksim::sim {
namespace {

bool Refused(const ErrorResponse& response) { return response.error != ErrorCode::kNone; }

// Metrics cannot tell "a.b" from "a_b", so Kafka refuses to have both.
bool Collide(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](char x, char y) { return (x == '.' ? '_' : x) == (y == '.' ? '_' : y); });
}

std::string EditList(std::string_view list, std::string_view items, bool append) {
  std::vector<std::string_view> edited = absl::StrSplit(list, ',', absl::SkipEmpty());
  for (const std::string_view item : absl::StrSplit(items, ',')) {
    if (!append) std::erase(edited, item);
    if (append && std::ranges::count(edited, item) == 0) edited.push_back(item);
  }
  return absl::StrJoin(edited, ",");
}

}  // namespace

bool IsValidTopicName(std::string_view name) {
  return !name.empty() && name.size() <= 249 && name != "." && name != ".." &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
         });
}

ErrorResponse Controller::PlanTopic(const CreateTopicsRequest& request,
                                    std::vector<std::vector<BrokerId>>& placement) {
  const TopicOptions& options = request.options;
  if (!IsValidTopicName(request.topic)) {
    return {ErrorCode::kInvalidTopicException,
            "a topic's name has 1 to 249 letters, digits, '.', '_' and '-'"};
  }
  if (FindTopic(request.topic) != nullptr)
    return {ErrorCode::kTopicAlreadyExists,
            absl::StrCat("Topic '", request.topic, "' already exists.")};
  if (request.topic.find_first_of("._") != std::string::npos) {
    for (const auto& [other, id] : topic_ids_) {
      if (Collide(other, request.topic))
        return {ErrorCode::kInvalidTopicException, absl::StrCat("it collides with ", other)};
    }
  }
  const absl::StatusOr<TopicConfig> config = CheckTopicConfig(config_, options.config);
  if (!config.ok()) return {ErrorCode::kInvalidConfig, std::string(config.status().message())};

  placement = options.replicas;
  if (placement.empty()) {
    const auto or_default = [](int32_t count, int64_t otherwise) {
      return count == -1 ? static_cast<int32_t>(otherwise) : count;
    };
    return Place(or_default(options.partitions, config_.default_partitions),
                 or_default(options.replication_factor, config_.default_replication_factor),
                 placement);
  }
  if (options.partitions != -1 || options.replication_factor != -1)
    return {ErrorCode::kInvalidRequest, "give either the replicas or their counts"};
  return CheckPlacement(placement, placement.front().size());
}

CreateTopicsResponse Controller::CreateTopic(const CreateTopicsRequest& request) {
  std::vector<std::vector<BrokerId>> placement;
  if (ErrorResponse planned = PlanTopic(request, placement); Refused(planned))
    return {planned.error, std::move(planned.message)};
  CreateTopicsResponse created{
      .partition_count = static_cast<int32_t>(placement.size()),
      .replication_factor = static_cast<int16_t>(placement.front().size())};
  if (request.validate_only) return created;

  const Config& settings = request.options.config;
  const TopicId id = created.id = next_topic_id_++;
  const std::string_view name = history_.Intern(request.topic);
  topic_ids_[name] = id;
  StageTopic(topics_[id],
             {id, name, created.partition_count, settings, *CheckTopicConfig(config_, settings)},
             event::TopicChanged::kCreated);
  AddPartitions(topics_[id], placement);
  Publish();
  return created;
}

ErrorResponse Controller::CreatePartitions(const CreatePartitionsRequest& request) {
  const TopicState* found = FindTopic(request.topic);
  if (found == nullptr) return {ErrorCode::kUnknownTopicOrPartition};
  if (request.count <= found->partitions) {
    return {ErrorCode::kInvalidPartitions,
            absl::StrCat("the topic has ", found->partitions, " partitions, and can only grow")};
  }
  Topic& topic = topics_.at(found->id);
  const size_t replicas = topic.partitions.front()->replicas.size();
  const int32_t added = request.count - found->partitions;
  auto placement = request.replicas.value_or(std::vector<std::vector<BrokerId>>());
  if (request.replicas && std::ssize(placement) != added)
    return {ErrorCode::kInvalidReplicaAssignment, "each new partition needs one list of replicas"};
  ErrorResponse placed = request.replicas ? CheckPlacement(placement, replicas)
                                          : Place(added, static_cast<int32_t>(replicas), placement);
  if (Refused(placed) || request.validate_only) return placed;
  TopicState grown = *found;
  grown.partitions = request.count;
  StageTopic(topic, std::move(grown), event::TopicChanged::kGrown);
  AddPartitions(topic, placement);
  Publish();
  return {};
}

ErrorResponse Controller::AlterConfig(const IncrementalAlterConfigsRequest& request) {
  const TopicState* found = FindTopic(request.topic);
  if (found == nullptr) return {ErrorCode::kUnknownTopicOrPartition};
  TopicState altered = *found;
  altered.settings = request.unset_the_rest ? request.set : Merged(altered.settings, request.set);
  for (const Config* edits : {&request.append, &request.subtract}) {
    for (const auto& [key, items] : *edits) {
      if (key != "cleanup.policy" && !key.ends_with(".throttled.replicas"))
        return {ErrorCode::kInvalidConfig, absl::StrCat(key, " is not a list")};
      const DescribeConfigsResponse now = DescribeTopicSettings(config_, altered.settings);
      altered.settings[key] = EditList(Merged(Merged(now.defaults, now.from_broker), now.own)[key],
                                       items, edits == &request.append);
    }
  }
  for (const std::string& key : request.unset) {
    if (request.set.contains(key))
      return {ErrorCode::kInvalidRequest, absl::StrCat(key, " is named twice")};
    altered.settings.erase(key);
  }
  const absl::StatusOr<TopicConfig> config = CheckTopicConfig(config_, altered.settings);
  if (!config.ok()) return {ErrorCode::kInvalidConfig, std::string(config.status().message())};
  if (request.validate_only) return {};

  Topic& topic = topics_.at(found->id);
  const bool minimum_changed =
      std::exchange(altered.config, *config).min_in_sync_replicas != config->min_in_sync_replicas;
  StageTopic(topic, std::move(altered), event::TopicChanged::kConfigured);
  for (const auto& partition : topic.partitions) {
    // Eligibility rested on the old minimum.
    if (!minimum_changed || partition->eligible.empty()) continue;
    PartitionState wanted = *partition;
    wanted.eligible.clear();
    Change(std::move(wanted));
  }
  if (config->unclean_election)
    rebalance_timer_.ArmBy(NextSweep(host_.now(), config_.leader_rebalance_interval));
  Publish();
  return {};
}

ErrorResponse Controller::DeleteTopic(const DeleteTopicsRequest& request) {
  const TopicState* found = FindTopic(request.topic);
  if (found == nullptr) return {ErrorCode::kUnknownTopicOrPartition};
  history_.Record(event::TopicChanged{found->name, event::TopicChanged::kDeleted, 0});
  staged_.deleted_topics.push_back(found->id);
  topic_ids_.erase(found->name);
  topics_.erase(staged_.deleted_topics.back());
  Publish();
  return {};
}

ErrorResponse Controller::CheckReplicas(const std::vector<BrokerId>& replicas) const {
  const std::set<BrokerId> distinct(replicas.begin(), replicas.end());
  if (!replicas.empty() && distinct.size() == replicas.size() && *distinct.begin() >= 1 &&
      *distinct.rbegin() <= std::ssize(brokers_))
    return {};
  return {ErrorCode::kInvalidReplicaAssignment,
          absl::StrCat("a partition needs distinct brokers from 1 to ", brokers_.size())};
}

ErrorResponse Controller::CheckPlacement(const std::vector<std::vector<BrokerId>>& placement,
                                         size_t replication_factor) const {
  for (const std::vector<BrokerId>& replicas : placement) {
    if (ErrorResponse checked = CheckReplicas(replicas); Refused(checked)) return checked;
    if (replicas.size() != replication_factor)
      return {ErrorCode::kInvalidReplicaAssignment, "partitions differ in their replica counts"};
    if (std::ranges::none_of(replicas,
                             [&](BrokerId broker) { return brokers_[broker - 1].active(); })) {
      return {ErrorCode::kInvalidReplicaAssignment, "all of a partition's brokers are down"};
    }
  }
  return {};
}

// Stripes from a random start, as KRaft does. Brokers that are down are used last.
ErrorResponse Controller::Place(int32_t partitions, int32_t replication_factor,
                                std::vector<std::vector<BrokerId>>& placement) {
  std::vector<BrokerId> live;
  std::vector<BrokerId> down;
  for (BrokerId broker = 1; broker <= std::ssize(brokers_); ++broker)
    (brokers_[broker - 1].active() ? live : down).push_back(broker);
  if (replication_factor <= 0 || replication_factor > std::ssize(brokers_) || live.empty()) {
    return {ErrorCode::kInvalidReplicationFactor,
            absl::StrCat("a replication factor of ", replication_factor, " cannot be met by ",
                         brokers_.size(), " brokers")};
  }
  if (partitions <= 0)
    return {ErrorCode::kInvalidPartitions, "a topic needs at least one partition"};
  if (partitions > kMaxPartitionsPerRequest) {
    return {ErrorCode::kPolicyViolation,
            absl::StrCat("one request may add at most ", kMaxPartitionsPerRequest, " partitions")};
  }
  const size_t start = host_.random().Below(live.size());
  placement.resize(partitions);
  for (size_t index = 0; index < placement.size(); ++index) {
    for (size_t i = 0; std::cmp_less(i, replication_factor); ++i) {
      placement[index].push_back(i < live.size() ? live[(start + index + i) % live.size()]
                                                 : down[i - live.size()]);
    }
  }
  return {};
}

void Controller::AddPartitions(Topic& topic, const std::vector<std::vector<BrokerId>>& placement) {
  for (const std::vector<BrokerId>& replicas : placement) {
    PartitionState state{.id = {topic.state->id, static_cast<int32_t>(topic.partitions.size())},
                         .replicas = {replicas.begin(), replicas.end()}};
    for (const BrokerId broker : replicas) {
      if (brokers_[broker - 1].active()) state.in_sync.push_back(broker);
    }
    state.leader = state.last_leader = state.in_sync.front();
    topic.partitions.emplace_back();
    Stage(topic, std::move(state), /*unclean=*/false);
  }
}

void Controller::StageTopic(Topic& topic, TopicState state, event::TopicChanged::Change change) {
  history_.Record(event::TopicChanged{state.name, change, state.partitions});
  topic.state = std::make_shared<const TopicState>(std::move(state));
  staged_.topics.push_back(topic.state);
}

}  // namespace ksim::sim
