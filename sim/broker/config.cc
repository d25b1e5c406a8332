#include "sim/broker/config.h"

#include <algorithm>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "kafka/status_macros.h"

namespace ksim::sim {
namespace {

template <typename Target>
struct Setting {
  std::string_view name;
  std::string_view allowed;  // As for CheckValue.
  std::string_view initial;
  // Null for a setting that changes nothing in a simulation. False for a bad value.
  bool (*apply)(Target&, std::string_view);
  std::string_view broker_name{};  // Under which brokers set a topic's default.
};

// Sets a flag, a number, or a time in `kUnitMillis`, where -1 means never.
template <auto kField, int64_t kUnitMillis = 1, typename Target>
bool Set(Target& target, std::string_view text) {
  auto& field = target.*kField;
  using Field = std::remove_reference_t<decltype(field)>;
  if constexpr (std::is_same_v<Field, bool>) {
    return absl::SimpleAtob(text, &field);
  } else if constexpr (std::is_same_v<Field, Time>) {
    int64_t count = 0;
    if (!absl::SimpleAtoi(text, &count)) return false;
    field = count < 0 ? kNever : FromMillis(count * kUnitMillis);
    return true;
  } else {
    return absl::SimpleAtoi(text, &field);
  }
}

bool SetCleanupPolicy(TopicConfig& config, std::string_view text) {
  config.deletes = config.compacts = false;
  for (std::string_view policy : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    policy = absl::StripAsciiWhitespace(policy);
    if (policy != "delete" && policy != "compact") return false;
    (policy == "delete" ? config.deletes : config.compacts) = true;
  }
  return true;
}

bool SetCleanableRatio(TopicConfig& config, std::string_view text) {
  double& ratio = config.min_cleanable_ratio;
  return absl::SimpleAtod(text, &ratio) && ratio >= 0 && ratio <= 1;
}

bool SetCodec(TopicConfig& config, std::string_view text) {
  config.codec = text == "producer" ? std::nullopt : std::optional(CodecNamed(text));
  return true;
}

bool SetTimestampType(TopicConfig& config, std::string_view text) {
  config.log_append_time = text == "LogAppendTime";
  return true;
}

constexpr std::string_view kFlag = "true|false";
constexpr std::string_view kInt = "0..2147483647";
constexpr std::string_view kPositiveInt = "1..2147483647";
constexpr std::string_view kLong = "0..9223372036854775807";
constexpr std::string_view kPositiveLong = "1..9223372036854775807";
constexpr std::string_view kLongOrNever = "-1..9223372036854775807";
constexpr std::string_view kMaxLong = "9223372036854775807";

using T = TopicConfig;
constexpr Setting<T> kTopicSettings[] = {
    {"cleanup.policy", "", "delete", SetCleanupPolicy, "log.cleanup.policy"},
    {"compression.gzip.level", "-1..9", "-1", nullptr, "compression.gzip.level"},
    {"compression.lz4.level", "1..17", "9", nullptr, "compression.lz4.level"},
    {"compression.type", "producer|uncompressed|gzip|snappy|lz4|zstd", "producer", SetCodec,
     "compression.type"},
    {"compression.zstd.level", "-131072..22", "3", nullptr, "compression.zstd.level"},
    {"delete.retention.ms", kLong, "86400000", Set<&T::delete_retention>,
     "log.cleaner.delete.retention.ms"},
    {"file.delete.delay.ms", kLong, "60000", nullptr, "log.segment.delete.delay.ms"},
    {"flush.messages", kPositiveLong, kMaxLong, Set<&T::flush_messages>,
     "log.flush.interval.messages"},
    {"flush.ms", kLong, kMaxLong, Set<&T::flush_interval>, "log.flush.interval.ms"},
    {"follower.replication.throttled.replicas", "", "", nullptr},
    {"index.interval.bytes", kInt, "4096", nullptr, "log.index.interval.bytes"},
    {"leader.replication.throttled.replicas", "", "", nullptr},
    {"local.retention.bytes", "-2..9223372036854775807", "-2", nullptr,
     "log.local.retention.bytes"},
    {"local.retention.ms", "-2..9223372036854775807", "-2", nullptr, "log.local.retention.ms"},
    {"max.compaction.lag.ms", kPositiveLong, kMaxLong, Set<&T::max_compaction_lag>,
     "log.cleaner.max.compaction.lag.ms"},
    {"max.message.bytes", kInt, "1048588", Set<&T::max_message_bytes>, "message.max.bytes"},
    {"message.timestamp.after.max.ms", kLong, "3600000", Set<&T::timestamp_after_max>,
     "log.message.timestamp.after.max.ms"},
    {"message.timestamp.before.max.ms", kLong, kMaxLong, Set<&T::timestamp_before_max>,
     "log.message.timestamp.before.max.ms"},
    {"message.timestamp.type", "CreateTime|LogAppendTime", "CreateTime", SetTimestampType,
     "log.message.timestamp.type"},
    {"min.cleanable.dirty.ratio", "", "0.5", SetCleanableRatio, "log.cleaner.min.cleanable.ratio"},
    {"min.compaction.lag.ms", kLong, "0", Set<&T::min_compaction_lag>,
     "log.cleaner.min.compaction.lag.ms"},
    {"min.insync.replicas", kPositiveInt, "1", Set<&T::min_in_sync_replicas>,
     "min.insync.replicas"},
    {"preallocate", kFlag, "false", nullptr, "log.preallocate"},
    {"remote.storage.enable", "false", "false", nullptr},
    {"retention.bytes", "-9223372036854775808..9223372036854775807", "-1", Set<&T::retention_bytes>,
     "log.retention.bytes"},
    {"retention.ms", kLongOrNever, "604800000", Set<&T::retention>, "log.retention.ms"},
    {"segment.bytes", "1048576..2147483647", "1073741824", Set<&T::segment_bytes>,
     "log.segment.bytes"},
    {"segment.index.bytes", "4..2147483647", "10485760", nullptr, "log.index.size.max.bytes"},
    {"segment.jitter.ms", kLong, "0", nullptr, "log.roll.jitter.ms"},
    {"segment.ms", kPositiveLong, "604800000", Set<&T::segment_time>, "log.roll.ms"},
    {"unclean.leader.election.enable", kFlag, "false", Set<&T::unclean_election>,
     "unclean.leader.election.enable"},
};

using B = BrokerConfig;
constexpr Setting<B> kBrokerSettings[] = {
    {"auto.create.topics.enable", kFlag, "true", Set<&B::auto_create_topics>},
    {"auto.leader.rebalance.enable", kFlag, "true", Set<&B::auto_leader_rebalance>},
    {"broker.heartbeat.interval.ms", kPositiveInt, "2000", Set<&B::heartbeat_interval>},
    {"broker.session.timeout.ms", kPositiveInt, "9000", Set<&B::session_timeout>},
    {"connections.max.idle.ms", kLongOrNever, "600000", Set<&B::connection_max_idle>},
    {"default.replication.factor", "1..32767", "1", Set<&B::default_replication_factor>},
    {"fetch.max.bytes", "1024..2147483647", "57671680", Set<&B::fetch_max_bytes>},
    {"group.consumer.assignment.interval.ms", kInt, "1000", Set<&B::consumer_assignment_interval>},
    {"group.consumer.heartbeat.interval.ms", kPositiveInt, "5000",
     Set<&B::consumer_heartbeat_interval>},
    {"group.consumer.max.size", kPositiveInt, "2147483647", Set<&B::consumer_group_max_size>},
    {"group.consumer.min.heartbeat.interval.ms", kPositiveInt, "5000", nullptr},
    {"group.consumer.min.session.timeout.ms", kPositiveInt, "45000", nullptr},
    {"group.consumer.session.timeout.ms", kPositiveInt, "45000", Set<&B::consumer_session_timeout>},
    {"group.initial.rebalance.delay.ms", kInt, "3000", Set<&B::initial_rebalance_delay>},
    {"group.max.session.timeout.ms", kInt, "1800000", Set<&B::max_session_timeout>},
    {"group.max.size", kPositiveInt, "2147483647", Set<&B::group_max_size>},
    {"group.min.session.timeout.ms", kInt, "6000", Set<&B::min_session_timeout>},
    {"leader.imbalance.check.interval.seconds", kPositiveInt, "300",
     Set<&B::leader_rebalance_interval, 1000>},
    {"log.cleaner.backoff.ms", kPositiveLong, "15000", Set<&B::cleaner_backoff>},
    {"log.initial.task.delay.ms", kLong, "30000", nullptr},
    {"log.retention.check.interval.ms", kPositiveLong, "300000", Set<&B::retention_check_interval>},
    {"num.partitions", kPositiveInt, "1", Set<&B::default_partitions>},
    {"offset.metadata.max.bytes", "0..32767", "4096", Set<&B::offset_metadata_max_bytes>},
    {"offsets.commit.timeout.ms", kPositiveInt, "5000", Set<&B::offsets_commit_timeout>},
    {"offsets.retention.check.interval.ms", kPositiveLong, "600000",
     Set<&B::offsets_check_interval>},
    {"offsets.retention.minutes", kPositiveInt, "10080", Set<&B::offsets_retention, 60'000>},
    {"offsets.topic.num.partitions", kPositiveInt, "50", Set<&B::offsets_partitions>},
    {"offsets.topic.replication.factor", "1..32767", "3", Set<&B::offsets_replication_factor>},
    {"producer.id.expiration.check.interval.ms", kPositiveInt, "600000",
     Set<&B::producer_id_check_interval>},
    {"producer.id.expiration.ms", kPositiveInt, "86400000", Set<&B::producer_id_expiration>},
    {"replica.lag.time.max.ms", "2..2147483647", "30000", Set<&B::replica_lag_max>},
    {"socket.request.max.bytes", kPositiveInt, "104857600", Set<&B::request_max_bytes>},
    {"transaction.abort.timed.out.transaction.cleanup.interval.ms", kPositiveInt, "10000",
     Set<&B::transaction_abort_interval>},
    {"transaction.max.timeout.ms", kPositiveInt, "900000", Set<&B::transaction_max_timeout>},
    {"transaction.remove.expired.transaction.cleanup.interval.ms", kPositiveInt, "3600000",
     Set<&B::transactional_id_check_interval>},
    {"transaction.state.log.min.isr", kPositiveInt, "2", Set<&B::transactions_min_in_sync>},
    {"transaction.state.log.num.partitions", kPositiveInt, "50", Set<&B::transactions_partitions>},
    {"transaction.state.log.replication.factor", "1..32767", "3",
     Set<&B::transactions_replication_factor>},
    {"transactional.id.expiration.ms", kPositiveInt, "604800000",
     Set<&B::transactional_id_expiration>},
};

template <typename Target>
absl::Status Apply(const Setting<Target>& setting, std::string_view name, std::string_view text,
                   Target& target) {
  std::string value(absl::StripAsciiWhitespace(text));
  if (setting.allowed == kFlag) absl::AsciiStrToLower(&value);
  KSIM_RETURN_IF_ERROR(CheckValue(name, value, setting.allowed));
  if (setting.apply == nullptr || setting.apply(target, value)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the setting \"", name, "\" cannot be \"", value, "\""));
}

template <typename Target, size_t kCount>
Target Defaults(const Setting<Target> (&settings)[kCount]) {
  Target target{};
  for (const Setting<Target>& setting : settings) {
    if (setting.apply != nullptr) setting.apply(target, setting.initial);
  }
  return target;
}

}  // namespace

absl::StatusOr<BrokerConfig> CheckBrokerConfig(const Config& config) {
  BrokerConfig broker = Defaults(kBrokerSettings);
  broker.topic = Defaults(kTopicSettings);
  broker.given = config;
  for (const auto& [name, value] : config) {
    const auto* own = std::ranges::find(kBrokerSettings, name, &Setting<B>::name);
    const auto* inherited = name.empty()
                                ? std::end(kTopicSettings)
                                : std::ranges::find(kTopicSettings, name, &Setting<T>::broker_name);
    if (own != std::end(kBrokerSettings)) {
      KSIM_RETURN_IF_ERROR(Apply(*own, name, value, broker));
    } else if (inherited != std::end(kTopicSettings)) {
      KSIM_RETURN_IF_ERROR(Apply(*inherited, name, value, broker.topic));

    } else {
      std::vector<std::string_view> known;
      for (const auto& setting : kBrokerSettings) known.push_back(setting.name);
      for (const auto& setting : kTopicSettings) known.push_back(setting.broker_name);
      return absl::InvalidArgumentError(UnknownName("broker setting", name, known));
    }
  }
  return broker;
}

absl::StatusOr<TopicConfig> CheckTopicConfig(const BrokerConfig& broker, const Config& config) {
  TopicConfig topic = broker.topic;
  for (const auto& [name, value] : config) {
    const auto* setting = std::ranges::find(kTopicSettings, name, &Setting<T>::name);
    if (setting == std::end(kTopicSettings)) {
      std::vector<std::string_view> known;
      for (const auto& other : kTopicSettings) known.push_back(other.name);
      return absl::InvalidArgumentError(UnknownName("topic setting", name, known));
    }
    KSIM_RETURN_IF_ERROR(Apply(*setting, name, value, topic));
  }
  if (topic.min_compaction_lag > topic.max_compaction_lag) {
    return absl::InvalidArgumentError("min.compaction.lag.ms exceeds max.compaction.lag.ms");
  }
  return topic;
}

DescribeConfigsResponse DescribeTopicSettings(const BrokerConfig& broker, const Config& own) {
  DescribeConfigsResponse settings{.own = own};
  for (const auto& setting : kTopicSettings) {
    settings.defaults.emplace(setting.name, setting.initial);
    if (const auto given = broker.given.find(setting.broker_name); given != broker.given.end())
      settings.from_broker.emplace(setting.name, given->second);
  }
  return settings;
}

DescribeConfigsResponse DescribeBrokerSettings(const BrokerConfig& broker) {
  DescribeConfigsResponse settings{.from_broker = broker.given};
  for (const auto& setting : kBrokerSettings)
    settings.defaults.emplace(setting.name, setting.initial);
  for (const auto& setting : kTopicSettings) {
    if (!setting.broker_name.empty())
      settings.defaults.emplace(setting.broker_name, setting.initial);
  }
  return settings;
}

}  // namespace ksim::sim
