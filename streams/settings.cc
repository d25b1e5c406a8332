#include "streams/settings.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "kafka/client/keys.h"
#include "kafka/client/settings.h"
#include "kafka/error.h"
#include "kafka/status_macros.h"

namespace ksim::streams::internal {
namespace {

struct Key {
  std::string_view name;
  std::string_view values;  // As CheckValue takes them.
  std::string_view default_value;
};

constexpr std::string_view kAmount = "0..1000000000000000";
constexpr std::string_view kPositive = "1..2147483647";
constexpr std::string_view kHandlers = "fail|resume";

constexpr Key kKeys[] = {
    {"application.id", "", ""},
    {"buffered.records.per.partition", kPositive, "20000"},
    {"commit.interval.ms", kAmount, "100"},
    {"deserialization.exception.handler", kHandlers, "fail"},
    {"errors.dead.letter.queue.topic.name", "", ""},
    {"max.task.idle.ms", "-1..1000000000000000", "0"},
    {"num.stream.threads", "1..1024", "1"},
    {"poll.ms", kPositive, "100"},
    {"processing.exception.handler", kHandlers, "fail"},
    {"processing.guarantee", "exactly_once_v2|at_least_once", "exactly_once_v2"},
    {"production.exception.handler", kHandlers, "fail"},
    {"repartition.purge.interval.ms", kAmount, "30000"},
    {"replication.factor", "-1..32767", "-1"},
    {"state.cleanup.delay.ms", "1..1000000000000000", "600000"},
    {"state.dir", "", "/tmp/ksim-streams"},
    {"statestore.cache.max.bytes", kAmount, "10485760"},
    {"statestore.uncommitted.max.bytes", kAmount, "67108864"},
    {"task.timeout.ms", kAmount, "300000"},
    {"windowstore.changelog.additional.retention.ms", kAmount, "86400000"},
};

// Java's keys that have no counterpart, and client keys that the runtime sets itself.
constexpr std::pair<std::string_view, std::string_view> kExplanations[] = {
    {"cache.max.bytes.buffering", "its name is statestore.cache.max.bytes"},
    {"default.key.serde", "serdes follow from the topology's types"},
    {"default.timestamp.extractor", "give each source its extractor, in Consumed"},
    {"default.value.serde", "serdes follow from the topology's types"},
    {"enable.auto.commit", "the runtime commits by itself"},
    {"group.id", "the group is named by application.id"},
    {"num.standby.replicas", "there are no standby tasks"},
    {"topology.optimization", "topologies run as they are written"},
    {"transactional.id", "the runtime gives each thread its own"},
};

// The user's settings for clients, by prefix.
struct ClientConfigs {
  Config all, consumer, main_consumer, restore_consumer, producer, admin, topic;
};

constexpr std::pair<std::string_view, Config ClientConfigs::*> kPrefixes[] = {
    {"admin.", &ClientConfigs::admin},
    {"consumer.", &ClientConfigs::consumer},
    {"main.consumer.", &ClientConfigs::main_consumer},
    {"producer.", &ClientConfigs::producer},
    {"restore.consumer.", &ClientConfigs::restore_consumer},
    {"topic.", &ClientConfigs::topic},
};

// Java's handler classes stand for their effects.
std::string_view CanonicalValue(const Key& key, std::string_view value) {
  if (key.values != kHandlers) return value;
  if (absl::StrContains(value, "errors.LogAndContinue")) return "resume";
  return absl::StrContains(value, "errors.LogAndFail") ? "fail" : value;
}

absl::Status AddClientSetting(std::string_view name, const std::string& value,
                              ClientConfigs& clients) {
  Config* config = &clients.all;
  for (const auto& [prefix, member] : kPrefixes) {
    if (config != &clients.all || !name.starts_with(prefix) || client::FindKey(name)) continue;
    name.remove_prefix(prefix.size());
    config = &(clients.*member);
  }
  for (const auto& [key, advice] : kExplanations) {
    if (name != key) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the setting \"", name, "\" does not apply here: ", advice));
  }
  (*config)[std::string(name)] = value;
  if (config == &clients.topic) return absl::OkStatus();

  absl::Status status =
      client::Canonical({{std::string(name), value}}, client::Role::kAny).status();
  if (!status.message().starts_with("unknown")) return status;
  std::vector<std::string_view> known;
  for (const Key& key : kKeys) known.push_back(key.name);
  for (const client::Key& key : client::AllKeys()) known.push_back(key.name);
  return absl::InvalidArgumentError(UnknownName("setting", name, known));
}

// Later layers win, whichever of a setting's names they use.
absl::StatusOr<Config> Layered(client::Role role, std::initializer_list<Config> layers) {
  Config config;
  for (const Config& layer : layers) {
    KSIM_ASSIGN_OR_RETURN(const Config canonical, client::Canonical(layer, role));
    config = Merged(std::move(config), canonical);
  }
  return config;
}

absl::Status ConfigureClients(const ClientConfigs& user, Settings& settings) {
  using client::Role;
  const Config reading = {{"allow.auto.create.topics", "false"},
                          {"auto.offset.reset", "earliest"},
                          {"max.poll.records", "1000"},
                          {"queued.max.messages.kbytes", "16384"}};
  Config fixed = {{"enable.auto.commit", "false"}};
  Config writing = {
      {"linger.ms", "100"}, {"partitioner", "murmur2_random"}, {"buffer.memory", "33554432"}};
  if (settings.exactly_once) {
    fixed["isolation.level"] = "read_committed";
    writing["transaction.timeout.ms"] = "10000";
  } else {
    writing["delivery.timeout.ms"] = "120000";
  }
  KSIM_ASSIGN_OR_RETURN(
      settings.consumer,
      Layered(Role::kConsumer, {reading, user.all, user.consumer, user.main_consumer, fixed}));
  settings.consumer["group.id"] = settings.application_id;
  settings.offset_reset = settings.consumer["auto.offset.reset"];
  if (const auto protocol = settings.consumer.find("group.protocol");
      protocol == settings.consumer.end() || protocol->second == "classic") {
    settings.consumer.emplace("partition.assignment.strategy", "cooperative-sticky");
  }

  fixed["auto.offset.reset"] = "earliest";
  fixed["isolation.level"] = "read_committed";
  KSIM_ASSIGN_OR_RETURN(
      settings.restore_consumer,
      Layered(Role::kConsumer, {reading, user.all, user.consumer, user.restore_consumer, fixed}));
  settings.restore_consumer.erase("group.instance.id");
  KSIM_ASSIGN_OR_RETURN(settings.producer,
                        Layered(Role::kProducer, {writing, user.all, user.producer}));
  KSIM_ASSIGN_OR_RETURN(
      settings.admin,
      Layered(Role::kAny, {{{"default.api.timeout.ms", "5000"}}, user.all, user.admin}));
  settings.topic = user.topic;
  settings.common = user.all;

  KSIM_RETURN_IF_ERROR(client::CheckConsumerConfig({}, settings.consumer).status());
  Config producer = settings.producer;
  if (settings.exactly_once) producer["transactional.id"] = settings.application_id;
  return client::CheckProducerConfig({}, producer).status();
}

}  // namespace

absl::Status CheckName(std::string_view what, std::string_view name) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("._-", c); };
  if (name.size() <= 249 && name.find_first_not_of('.') != std::string_view::npos &&
      std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      what, " \"", name, "\" must be 1 to 249 letters, digits, dots, dashes and underscores"));
}

absl::StatusOr<Settings> CheckSettings(const Config& config) {
  Config own;
  ClientConfigs clients;
  for (const auto& [name, value] : config) {
    const Key* key = std::ranges::find(kKeys, name, &Key::name);
    if (key == std::end(kKeys)) {
      KSIM_RETURN_IF_ERROR(AddClientSetting(name, value, clients));
      continue;
    }
    own[name] = CanonicalValue(*key, value);
    KSIM_RETURN_IF_ERROR(CheckValue(name, own[name], key->values));
  }
  Settings settings;
  settings.exactly_once =
      !own.contains("processing.guarantee") || own["processing.guarantee"] == "exactly_once_v2";
  if (!settings.exactly_once) own.emplace("commit.interval.ms", "30000");
  for (const Key& key : kKeys) own.emplace(key.name, key.default_value);
  const auto number = [&](const char* key) {
    int64_t value = 0;
    return absl::SimpleAtoi(own.at(key), &value) ? value : 0;
  };
  const auto millis = [&](const char* key) { return absl::Milliseconds(number(key)); };

  settings.application_id = own.at("application.id");
  KSIM_RETURN_IF_ERROR(CheckName("the setting application.id", settings.application_id));
  settings.threads = static_cast<int32_t>(number("num.stream.threads"));
  settings.commit_interval = millis("commit.interval.ms");
  settings.poll = millis("poll.ms");
  settings.max_task_idle = millis("max.task.idle.ms");
  settings.task_timeout = millis("task.timeout.ms");
  settings.buffered_records = number("buffered.records.per.partition");
  if (own.at("state.dir").empty()) return absl::InvalidArgumentError("state.dir cannot be empty");
  settings.state_directory = absl::StrCat(own.at("state.dir"), "/", settings.application_id);
  settings.state_cleanup_delay = millis("state.cleanup.delay.ms");
  settings.cache_bytes = number("statestore.cache.max.bytes");
  settings.uncommitted_bytes = number("statestore.uncommitted.max.bytes");
  settings.replication_factor = static_cast<int32_t>(number("replication.factor"));
  settings.purge_interval = millis("repartition.purge.interval.ms");
  settings.extra_changelog_retention = millis("windowstore.changelog.additional.retention.ms");
  settings.resume_after_deserialization = own.at("deserialization.exception.handler") == "resume";
  settings.resume_after_processing = own.at("processing.exception.handler") == "resume";
  settings.resume_after_production = own.at("production.exception.handler") == "resume";
  settings.dead_letter_topic = own.at("errors.dead.letter.queue.topic.name");
  if (!settings.dead_letter_topic.empty()) {
    KSIM_RETURN_IF_ERROR(CheckName("the dead-letter topic", settings.dead_letter_topic));
  }
  KSIM_RETURN_IF_ERROR(ConfigureClients(clients, settings));
  return settings;
}

}  // namespace ksim::streams::internal
