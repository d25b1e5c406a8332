#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "live/rdkafka/admin_calls.h"
#include "live/rdkafka/clients.h"
#include "live/rdkafka/partition_list.h"

namespace ksim::live::rdkafka {
namespace {

using Partitions = std::vector<TopicPartition>;
using Request = AdminCalls::Request;
using ConfigResource = Unique<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>;

constexpr std::string_view kInternalTopics[] = {"__consumer_offsets", "__share_group_state",
                                                "__transaction_state"};

BrokerId IdOf(const rd_kafka_Node_t* node) {
  return node == nullptr ? kNoBroker : rd_kafka_Node_id(node);
}

std::vector<BrokerId> IdsOf(std::span<const rd_kafka_Node_t*> nodes) {
  std::vector<BrokerId> ids;
  for (const rd_kafka_Node_t* node : nodes) ids.push_back(IdOf(node));
  return ids;
}

TopicDescription ToDescription(const rd_kafka_TopicDescription_t* native) {
  TopicDescription topic{.id = rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(native))};
  const auto partitions = Items(rd_kafka_TopicDescription_partitions, native);
  topic.partitions.resize(partitions.size());
  for (const auto* partition : partitions) {
    topic.partitions.at(rd_kafka_TopicPartitionInfo_partition(partition)) = {
        .leader = IdOf(rd_kafka_TopicPartitionInfo_leader(partition)),
        .replicas = IdsOf(Items(rd_kafka_TopicPartitionInfo_replicas, partition)),
        .in_sync_replicas = IdsOf(Items(rd_kafka_TopicPartitionInfo_isr, partition))};
  }
  return topic;
}

MemberDescription ToDescription(const rd_kafka_MemberDescription_t* native) {
  MemberDescription member{
      .member_id = std::string(Text(rd_kafka_MemberDescription_consumer_id(native))),
      .client_id = std::string(Text(rd_kafka_MemberDescription_client_id(native))),
      .assignment = ToPartitions(
          rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(native)))};
  const std::string_view instance = Text(rd_kafka_MemberDescription_group_instance_id(native));
  if (!instance.empty()) member.instance_id = instance;
  return member;
}

GroupDescription ToDescription(const rd_kafka_ConsumerGroupDescription_t* native) {
  GroupDescription group{
      .state = rd_kafka_consumer_group_state_name(rd_kafka_ConsumerGroupDescription_state(native)),
      .protocol = absl::AsciiStrToLower(
          rd_kafka_consumer_group_type_name(rd_kafka_ConsumerGroupDescription_type(native))),
      .assignor = std::string(Text(rd_kafka_ConsumerGroupDescription_partition_assignor(native))),
      .coordinator = IdOf(rd_kafka_ConsumerGroupDescription_coordinator(native))};
  // librdkafka has no names for KIP-848's Assigning and Reconciling.
  if (group.protocol == "consumer" && group.state == "Unknown") group.state = "Reconciling";
  for (size_t i = 0; i < rd_kafka_ConsumerGroupDescription_member_count(native); ++i) {
    group.members.push_back(ToDescription(rd_kafka_ConsumerGroupDescription_member(native, i)));
  }
  std::ranges::sort(group.members, {}, &MemberDescription::member_id);
  return group;
}

ConfigResource TopicResource(const std::string& topic) {
  return ConfigResource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
}

Partitions Distinct(Partitions partitions) {
  std::ranges::sort(partitions);
  partitions.erase(std::unique(partitions.begin(), partitions.end()), partitions.end());
  return partitions;
}

class RdKafkaAdmin final : public Admin {
 public:
  RdKafkaAdmin(Env& env, const client::ClientSettings& settings) : calls_(env, settings) {}

  absl::Status Open() { return calls_.Open(); }

  absl::StatusOr<std::vector<std::string>> ListTopics() override {
    KSIM_ASSIGN_OR_RETURN(const Metadata metadata, calls_.AllTopics());
    std::vector<std::string> topics;
    for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
      if (std::ranges::count(kInternalTopics, topic.topic) == 0) topics.emplace_back(topic.topic);
    }
    std::ranges::sort(topics);
    return topics;
  }

  absl::StatusOr<TopicDescription> DescribeTopic(const std::string& topic) override {
    const Request request{.what = "describing topic " + topic};
    const char* name = topic.c_str();
    const Unique<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> names(
        rd_kafka_TopicCollection_of_topic_names(&name, 1));
    TopicDescription description;
    KSIM_RETURN_IF_ERROR(calls_.Call(
        request,
        [&](auto* client, auto* options, auto* queue) {
          rd_kafka_DescribeTopics(client, names.get(), options, queue);
        },
        [&](const auto* result) -> absl::Status {
          for (const auto* found : Items(rd_kafka_DescribeTopics_result_topics, result)) {
            KSIM_RETURN_IF_ERROR(Check(rd_kafka_TopicDescription_error(found), request));
            description = ToDescription(found);
          }
          return absl::OkStatus();
        }));
    return description;
  }

  absl::Status CreateTopic(const std::string& topic, const TopicOptions& options) override {
    const Request request{.what = "creating topic " + topic, .changes = true};
    const bool placed = !options.replicas.empty();
    if (placed && (options.partitions != -1 || options.replication_factor != -1)) {
      return KafkaError(ErrorCode::kInvalidRequest,
                        request.what + " with both its replicas and their counts");
    }
    if (options.partitions == 0 || options.partitions < -1) {
      return KafkaError(ErrorCode::kInvalidPartitions, request.what);
    }
    if (options.replication_factor < -1) {
      return KafkaError(ErrorCode::kInvalidReplicationFactor, request.what);
    }
    char reason[256] = "";
    const Unique<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> created(rd_kafka_NewTopic_new(
        topic.c_str(), placed ? static_cast<int>(options.replicas.size()) : options.partitions,
        options.replication_factor, reason, sizeof(reason)));
    if (!created) return handle().Status(RD_KAFKA_RESP_ERR__INVALID_ARG, request.what, reason);
    int32_t partition = 0;
    for (std::vector<BrokerId> replicas : options.replicas) {
      const rd_kafka_resp_err_t code = rd_kafka_NewTopic_set_replica_assignment(
          created.get(), partition++, replicas.data(), replicas.size(), reason, sizeof(reason));
      KSIM_RETURN_IF_ERROR(handle().Status(code, request.what, reason));
    }
    for (const auto& [key, value] : options.config) {
      rd_kafka_NewTopic_set_config(created.get(), key.c_str(), value.c_str());
    }
    return ChangeTopic(request, rd_kafka_CreateTopics, created.get(),
                       rd_kafka_CreateTopics_result_topics);
  }

  absl::Status GrowTopic(const std::string& topic, int32_t total_partitions) override {
    const Request request{.what = "growing topic " + topic, .changes = true};
    char reason[256] = "";
    const Unique<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> grown(
        rd_kafka_NewPartitions_new(topic.c_str(), std::max(total_partitions, 0), reason,
                                   sizeof(reason)));
    if (!grown) return handle().Status(RD_KAFKA_RESP_ERR_INVALID_PARTITIONS, request.what, reason);
    return ChangeTopic(request, rd_kafka_CreatePartitions, grown.get(),
                       rd_kafka_CreatePartitions_result_topics);
  }

  absl::Status DeleteTopic(const std::string& topic) override {
    const Unique<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> deleted(
        rd_kafka_DeleteTopic_new(topic.c_str()));
    return ChangeTopic({.what = "deleting topic " + topic, .changes = true}, rd_kafka_DeleteTopics,
                       deleted.get(), rd_kafka_DeleteTopics_result_topics);
  }

  absl::StatusOr<Config> DescribeTopicConfig(const std::string& topic) override {
    const Request request{.what = "describing the settings of topic " + topic};
    const ConfigResource resource = TopicResource(topic);
    if (!resource) return KafkaError(ErrorCode::kInvalidTopicException, request.what);
    Config config;
    KSIM_RETURN_IF_ERROR(CallWithOne(
        request, rd_kafka_DescribeConfigs, resource.get(),
        rd_kafka_DescribeConfigs_result_resources, [&](const auto* found) {
          for (const auto* entry : Items(rd_kafka_ConfigResource_configs, found)) {
            config[rd_kafka_ConfigEntry_name(entry)] = Text(rd_kafka_ConfigEntry_value(entry));
          }
          return Check(found, request);
        }));
    return config;
  }

  absl::Status AlterTopicConfig(const std::string& topic, const Config& set,
                                const std::vector<std::string>& unset) override {
    const Request request{.what = "changing the settings of topic " + topic, .changes = true};
    const ConfigResource resource = TopicResource(topic);
    if (!resource) return KafkaError(ErrorCode::kInvalidTopicException, request.what);
    const auto add = [&](const std::string& key, rd_kafka_AlterConfigOpType_t type,
                         const char* value) {
      const Error error(
          rd_kafka_ConfigResource_add_incremental_config(resource.get(), key.c_str(), type, value));
      return Check(error.get(), request);
    };
    for (const auto& [key, value] : set) {
      KSIM_RETURN_IF_ERROR(add(key, RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET, value.c_str()));
    }
    for (const std::string& key : unset) {
      KSIM_RETURN_IF_ERROR(add(key, RD_KAFKA_ALTER_CONFIG_OP_TYPE_DELETE, nullptr));
    }
    return CallWithOne(request, rd_kafka_IncrementalAlterConfigs, resource.get(),
                       rd_kafka_IncrementalAlterConfigs_result_resources,
                       [&](const auto* altered) { return Check(altered, request); });
  }

  absl::Status ElectPreferredLeaders(const Partitions& partitions) override {
    if (partitions.empty()) return absl::OkStatus();
    const Request request{.what = "electing the preferred leader", .changes = true};
    const Unique<rd_kafka_ElectLeaders_t, rd_kafka_ElectLeaders_destroy> election(
        rd_kafka_ElectLeaders_new(RD_KAFKA_ELECTION_TYPE_PREFERRED,
                                  ToList(Distinct(partitions)).get()));
    return calls_.Call(
        request,
        [&](auto* client, auto* options, auto* queue) {
          rd_kafka_ElectLeaders(client, election.get(), options, queue);
        },
        [&](const auto* result) -> absl::Status {
          for (const auto* outcome : Items(rd_kafka_ElectLeaders_result_partitions, result)) {
            const rd_kafka_error_t* error = rd_kafka_topic_partition_result_error(outcome);
            if (rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR_ELECTION_NOT_NEEDED) continue;
            const auto* partition = rd_kafka_topic_partition_result_partition(outcome);
            KSIM_RETURN_IF_ERROR(handle().Status(error, Of(request, *partition)));
          }
          return absl::OkStatus();
        });
  }

  absl::StatusOr<std::map<TopicPartition, Offset>> ListOffsets(const Partitions& partitions,
                                                               OffsetQuery query) override {
    std::map<TopicPartition, Offset> offsets;
    if (partitions.empty()) return offsets;
    const Request request{.what = "listing offsets", .needs_leaders = Distinct(partitions)};
    const PartitionList list = ToList(request.needs_leaders, query.timestamp_ms);
    KSIM_RETURN_IF_ERROR(calls_.Call(
        request,
        [&](auto* client, auto* options, auto* queue) {
          const Error never(rd_kafka_AdminOptions_set_isolation_level(
              options, query.read_committed ? RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED
                                            : RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED));
          rd_kafka_ListOffsets(client, list.get(), options, queue);
        },
        [&](const auto* result) -> absl::Status {
          for (const auto* info : Items(rd_kafka_ListOffsets_result_infos, result)) {
            const auto& found = *rd_kafka_ListOffsetsResultInfo_topic_partition(info);
            KSIM_RETURN_IF_ERROR(handle().Status(found.err, Of(request, found)));
            offsets[{found.topic, found.partition}] = std::max<Offset>(found.offset, -1);
          }
          return absl::OkStatus();
        }));
    return offsets;
  }

  absl::StatusOr<Offset> DeleteRecords(const TopicPartition& partition, Offset offset) override {
    const Request request{.what = "deleting records", .needs_leaders = {partition}};
    const Unique<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> deletion(
        rd_kafka_DeleteRecords_new(ToList({partition}, offset).get()));
    Offset log_start = 0;
    KSIM_RETURN_IF_ERROR(calls_.Call(
        request,
        [&](auto* client, auto* options, auto* queue) {
          rd_kafka_DeleteRecords_t* only = deletion.get();
          rd_kafka_DeleteRecords(client, &only, 1, options, queue);
        },
        [&](const auto* result) {
          const auto* list = rd_kafka_DeleteRecords_result_offsets(result);
          for (const auto& element : Elements(list)) log_start = element.offset;
          return FirstError(handle(), list, "deleting records of");
        }));
    return log_start;
  }

  absl::StatusOr<std::vector<std::string>> ListGroups() override {
    const Request request{.what = "listing groups"};
    std::vector<std::string> groups;
    KSIM_RETURN_IF_ERROR(
        calls_.Call(request, rd_kafka_ListConsumerGroups, [&](const auto* result) -> absl::Status {
          for (const auto* error : Items(rd_kafka_ListConsumerGroups_result_errors, result)) {
            KSIM_RETURN_IF_ERROR(Check(error, request));
          }
          for (const auto* group : Items(rd_kafka_ListConsumerGroups_result_valid, result)) {
            groups.emplace_back(rd_kafka_ConsumerGroupListing_group_id(group));
          }
          return absl::OkStatus();
        }));
    std::ranges::sort(groups);
    return groups;
  }

  absl::StatusOr<GroupDescription> DescribeGroup(const std::string& group) override {
    const Request request{.what = "describing group " + group};
    GroupDescription description;
    KSIM_RETURN_IF_ERROR(CallWithOne(
        request, rd_kafka_DescribeConsumerGroups, group.c_str(),
        rd_kafka_DescribeConsumerGroups_result_groups, [&](const auto* found) -> absl::Status {
          KSIM_RETURN_IF_ERROR(Check(rd_kafka_ConsumerGroupDescription_error(found), request));
          description = ToDescription(found);
          return absl::OkStatus();
        }));
    // That is how brokers say so in the request's older versions.
    if (description.state == "Dead") return KafkaError(ErrorCode::kGroupIdNotFound, request.what);
    return description;
  }

  absl::Status DeleteGroup(const std::string& group) override {
    const Unique<rd_kafka_DeleteGroup_t, rd_kafka_DeleteGroup_destroy> deleted(
        rd_kafka_DeleteGroup_new(group.c_str()));
    return CallOnGroup({.what = "deleting group " + group, .changes = true}, rd_kafka_DeleteGroups,
                       deleted.get(), rd_kafka_DeleteGroups_result_groups)
        .status();
  }

  absl::StatusOr<Offsets> ListGroupOffsets(const std::string& group) override {
    KSIM_RETURN_IF_ERROR(calls_.PrepareForOffsetFetch());
    const Unique<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy>
        listing(rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), nullptr));
    return CallOnGroup({.what = "listing the offsets of group " + group},
                       rd_kafka_ListConsumerGroupOffsets, listing.get(),
                       rd_kafka_ListConsumerGroupOffsets_result_groups);
  }

  absl::Status ResetGroupOffsets(const std::string& group, const Offsets& offsets) override {
    if (offsets.empty()) return absl::OkStatus();
    const Unique<rd_kafka_AlterConsumerGroupOffsets_t, rd_kafka_AlterConsumerGroupOffsets_destroy>
        reset(rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), OffsetsToList(offsets).get()));
    return CallOnGroup({.what = "resetting the offsets of group " + group, .changes = true},
                       rd_kafka_AlterConsumerGroupOffsets, reset.get(),
                       rd_kafka_AlterConsumerGroupOffsets_result_groups)
        .status();
  }

  absl::Status DeleteGroupOffsets(const std::string& group, const Partitions& partitions) override {
    if (partitions.empty()) return absl::OkStatus();
    const Unique<rd_kafka_DeleteConsumerGroupOffsets_t, rd_kafka_DeleteConsumerGroupOffsets_destroy>
        deletion(rd_kafka_DeleteConsumerGroupOffsets_new(group.c_str(), ToList(partitions).get()));
    return CallOnGroup({.what = "deleting the offsets of group " + group, .changes = true},
                       rd_kafka_DeleteConsumerGroupOffsets, deletion.get(),
                       rd_kafka_DeleteConsumerGroupOffsets_result_groups)
        .status();
  }

 private:
  const Handle& handle() const { return calls_.handle(); }

  static std::string Of(const Request& request, const rd_kafka_topic_partition_t& partition) {
    return absl::StrCat(request.what, " of ", partition.topic, "/", partition.partition);
  }

  absl::Status Check(const rd_kafka_error_t* error, const Request& request) const {
    return handle().Status(error, request.what);
  }
  absl::Status Check(const rd_kafka_ConfigResource_t* resource, const Request& request) const {
    return handle().Status(rd_kafka_ConfigResource_error(resource), request.what,
                           Text(rd_kafka_ConfigResource_error_string(resource)));
  }

  // Most of librdkafka's requests take an array, and give one back through `results`.
  template <typename Send, typename Subject, typename Results, typename Read>
  absl::Status CallWithOne(const Request& request, Send send, Subject* subject, Results results,
                           Read read) {
    return calls_.Call(
        request,
        [&](auto* client, auto* options, auto* queue) {
          send(client, &subject, 1, options, queue);
        },
        [&](const auto* result) -> absl::Status {
          for (const auto* item : Items(results, result)) KSIM_RETURN_IF_ERROR(read(item));
          return absl::OkStatus();
        });
  }

  template <typename Send, typename Subject, typename Results>
  absl::Status ChangeTopic(const Request& request, Send send, Subject* subject, Results results) {
    return CallWithOne(request, send, subject, results, [&](const auto* topic) {
      return handle().Status(rd_kafka_topic_result_error(topic), request.what,
                             Text(rd_kafka_topic_result_error_string(topic)));
    });
  }

  template <typename Send, typename Subject, typename Results>
  absl::StatusOr<Offsets> CallOnGroup(const Request& request, Send send, Subject* subject,
                                      Results results) {
    Offsets offsets;
    KSIM_RETURN_IF_ERROR(
        CallWithOne(request, send, subject, results, [&](const auto* group) -> absl::Status {
          KSIM_RETURN_IF_ERROR(Check(rd_kafka_group_result_error(group), request));
          const auto* list = rd_kafka_group_result_partitions(group);
          offsets = ToOffsets(list);
          return FirstError(handle(), list, request.what + " for");
        }));
    return offsets;
  }

  AdminCalls calls_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Admin>> NewAdmin(Env& env, const client::ClientSettings& settings) {
  auto admin = std::make_unique<RdKafkaAdmin>(env, settings);
  KSIM_RETURN_IF_ERROR(admin->Open());
  return admin;
}

}  // namespace ksim::live::rdkafka
