#include "kafka/client/settings.h"

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <utility>

#include "absl/log/absl_check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "kafka/client/keys.h"
#include "kafka/status_macros.h"

namespace ksim::client {
namespace {

// One client's settings: what the user set, over the preset's defaults, over librdkafka's.
class Reader {
 public:
  static absl::StatusOr<Reader> Of(const Config& base, const Config& config, Role role) {
    KSIM_ASSIGN_OR_RETURN(Config inherited, Canonical(base, role));
    KSIM_ASSIGN_OR_RETURN(const Config own, Canonical(config, role));
    return Reader(Merged(std::move(inherited), own));
  }

  bool IsSet(std::string_view key) const { return set_.contains(key); }

  // The first default given for a key stands.
  void Default(std::initializer_list<std::pair<std::string_view, std::string_view>> defaults) {
    for (const auto& [key, value] : defaults) values_.emplace(key, value);
  }
  void Override(std::string_view key, std::string value) {
    values_.insert_or_assign(std::string(key), std::move(value));
  }

  std::string_view Text(std::string_view key) {
    if (const auto found = values_.find(key); found != values_.end()) {
      read_.push_back(key);
      return found->second;
    }
    return FindKey(key)->native_default;
  }
  std::optional<std::string> OptionalText(std::string_view key) {
    const std::string_view text = Text(key);
    return text.empty() ? std::nullopt : std::optional<std::string>(text);
  }
  bool Flag(std::string_view key) { return Text(key) == "true"; }
  int32_t Number(std::string_view key) {
    int32_t number = 0;
    ABSL_CHECK(absl::SimpleAtoi(Text(key), &number)) << key;
    return number;
  }
  absl::Duration Millis(std::string_view key) { return absl::Milliseconds(Number(key)); }

  absl::Status Finish(ClientSettings& settings) && {
    settings.client_id = Text("client.id");
    settings.socket_timeout = Millis("socket.timeout.ms");
    settings.connection_setup_timeout = Millis("socket.connection.setup.timeout.ms");
    settings.reconnect_backoff = Millis("reconnect.backoff.ms");
    settings.reconnect_backoff_max = Millis("reconnect.backoff.max.ms");
    settings.retry_backoff = Millis("retry.backoff.ms");
    settings.retry_backoff_max = Millis("retry.backoff.max.ms");
    const absl::Duration refresh = Millis("topic.metadata.refresh.interval.ms");
    settings.metadata_refresh_interval =
        refresh > absl::ZeroDuration() ? refresh : absl::InfiniteDuration();
    settings.metadata_propagation_max = Millis("topic.metadata.propagation.max.ms");
    settings.api_timeout = Millis("default.api.timeout.ms");
    settings.allow_auto_create_topics = Flag("allow.auto.create.topics");
    if (settings.reconnect_backoff > settings.reconnect_backoff_max) {
      return absl::InvalidArgumentError("reconnect.backoff.ms exceeds reconnect.backoff.max.ms");
    }
    for (const auto& [key, value] : set_) {
      if (std::ranges::find(read_, key) == read_.end()) settings.live_only_keys.push_back(key);
    }
    std::erase_if(values_, [](const auto& entry) { return FindKey(entry.first)->added_by_ksim; });
    settings.native = std::move(values_);
    return absl::OkStatus();
  }

 private:
  explicit Reader(Config set) : set_(std::move(set)), values_(set_) {
    if (Text("preset") == "java") {
      Default({{"reconnect.backoff.ms", "50"}, {"reconnect.backoff.max.ms", "1000"}});
    }
  }

  Config set_;
  Config values_;
  std::vector<std::string_view> read_;
};

absl::Status ReadGroup(Reader& reader, ConsumerSettings& settings) {
  settings.group_id = reader.Text("group.id");
  settings.instance_id = reader.OptionalText("group.instance.id");
  settings.consumer_protocol = reader.Text("group.protocol") == "consumer";
  settings.remote_assignor = reader.OptionalText("group.remote.assignor");
  settings.session_timeout = reader.Millis("session.timeout.ms");
  settings.heartbeat_interval = reader.Millis("heartbeat.interval.ms");
  settings.max_poll_interval = reader.Millis("max.poll.interval.ms");
  if (settings.consumer_protocol) {
    for (const char* key :
         {"session.timeout.ms", "heartbeat.interval.ms", "partition.assignment.strategy"}) {
      if (!reader.IsSet(key)) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          "the setting \"", key,
          "\" does not apply under group.protocol=consumer, where the broker decides"));
    }
    settings.cooperative = true;
    return absl::OkStatus();
  }
  if (settings.max_poll_interval < settings.session_timeout) {
    return absl::InvalidArgumentError("max.poll.interval.ms must be at least session.timeout.ms");
  }
  constexpr std::string_view kKey = "partition.assignment.strategy";
  if (reader.Text("preset") == "java") reader.Default({{kKey, "range"}});
  settings.assignors = absl::StrSplit(reader.Text(kKey), ',');
  for (const std::string& assignor : settings.assignors) {
    KSIM_RETURN_IF_ERROR(CheckValue(kKey, assignor, "range|roundrobin|cooperative-sticky"));
    settings.cooperative |= assignor == "cooperative-sticky";
  }
  if (settings.cooperative && settings.assignors.size() > 1) {
    return absl::InvalidArgumentError(
        "partition.assignment.strategy cannot mix cooperative-sticky with eager assignors");
  }
  return absl::OkStatus();
}

void ReadCommits(Reader& reader, ConsumerSettings& settings) {
  constexpr std::string_view kStore = "enable.auto.offset.store";
  if (settings.group_id.empty()) reader.Override("enable.auto.commit", "false");
  settings.auto_commit = reader.Flag("enable.auto.commit");
  settings.auto_commit_interval = reader.Millis("auto.commit.interval.ms");
  if (reader.Text(kStore) == "false") {
    settings.offset_store = OffsetStore::kByApplication;
  } else if (reader.Text("preset") == "librdkafka") {
    settings.offset_store = OffsetStore::kHandOver;
  }
  reader.Override(kStore, "false");
  settings.close_commits_last_poll = reader.Text("preset") == "java";
  const std::string_view reset = reader.Text("auto.offset.reset");
  settings.offset_reset = reset == "earliest" ? OffsetReset::kEarliest
                          : reset == "latest" ? OffsetReset::kLatest
                                              : OffsetReset::kError;
}

absl::Status ReadGuarantees(Reader& reader, ProducerSettings& settings) {
  constexpr std::string_view kInFlight = "max.in.flight.requests.per.connection";
  const bool native = reader.Text("preset") == "librdkafka";
  settings.acks = static_cast<int16_t>(reader.Number("acks"));
  settings.retries = reader.Number("retries");
  settings.transactional_id = reader.OptionalText("transactional.id");
  settings.transaction_timeout = reader.Millis("transaction.timeout.ms");
  settings.renew_epoch_after_resend = !native;

  // As in Java, asking for weaker delivery turns off idempotence that nobody asked for.
  const bool possible = settings.acks == -1 && settings.retries > 0;
  const bool by_default = settings.transactional_id || (possible && !native);
  reader.Default({{"enable.idempotence", by_default ? "true" : "false"}});
  settings.idempotent = reader.Flag("enable.idempotence");
  if (settings.idempotent) reader.Default({{kInFlight, "5"}});
  settings.max_in_flight = reader.Number(kInFlight);
  if (settings.transactional_id && !settings.idempotent) {
    return absl::InvalidArgumentError("transactional.id needs enable.idempotence=true");
  }
  if (settings.idempotent && (!possible || settings.max_in_flight > 5)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "idempotence needs acks=all, retries above 0 and ", kInFlight, " of at most 5"));
  }
  return absl::OkStatus();
}

absl::Status ReadTimeouts(Reader& reader, ProducerSettings& settings) {
  constexpr std::string_view kDelivery = "delivery.timeout.ms";
  constexpr std::string_view kSocket = "socket.timeout.ms";
  if (settings.transactional_id) {
    const int32_t limit_ms = reader.Number("transaction.timeout.ms");
    reader.Default({{kDelivery, absl::StrCat(limit_ms)},
                    {kSocket, absl::StrCat(std::clamp(limit_ms - 100, 900, 300'000))}});
    if (reader.Number(kDelivery) > limit_ms || reader.Number(kSocket) + 100 > limit_ms) {
      return absl::InvalidArgumentError(
          "transaction.timeout.ms must be at least delivery.timeout.ms, and 100 above "
          "socket.timeout.ms");
    }
  }
  if (reader.Text("preset") == "java") reader.Default({{kDelivery, "120000"}});
  settings.linger = reader.Millis("linger.ms");
  settings.request_timeout = reader.Millis("request.timeout.ms");
  settings.delivery_timeout =
      reader.Number(kDelivery) == 0 ? absl::InfiniteDuration() : reader.Millis(kDelivery);
  settings.max_block = reader.Millis("max.block.ms");
  if (settings.delivery_timeout <= settings.linger) {
    return absl::InvalidArgumentError("delivery.timeout.ms must exceed linger.ms");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ConsumerSettings> CheckConsumerConfig(const Config& base, const Config& config) {
  KSIM_ASSIGN_OR_RETURN(Reader reader, Reader::Of(base, config, Role::kConsumer));
  if (reader.Text("preset") == "ksim") {
    // librdkafka would stall for a second whenever its prefetch queue fills.
    reader.Default({{"auto.offset.reset", "earliest"}, {"fetch.queue.backoff.ms", "10"}});
  } else if (reader.Text("preset") == "java") {
    reader.Default({{"allow.auto.create.topics", "true"},
                    {"check.crcs", "true"},
                    {"fetch.queue.backoff.ms", "10"},
                    {"isolation.level", "read_uncommitted"}});
  }
  ConsumerSettings settings;
  KSIM_RETURN_IF_ERROR(ReadGroup(reader, settings));
  ReadCommits(reader, settings);
  settings.max_poll_records = reader.Number("max.poll.records");
  settings.read_committed = reader.Text("isolation.level") == "read_committed";
  settings.fetch_max_wait = reader.Millis("fetch.wait.max.ms");
  settings.fetch_error_backoff = reader.Millis("fetch.error.backoff.ms");
  settings.fetch_min_bytes = reader.Number("fetch.min.bytes");
  settings.fetch_max_bytes = reader.Number("fetch.max.bytes");
  settings.partition_fetch_max_bytes = reader.Number("fetch.message.max.bytes");
  settings.prefetch_records = reader.Number("queued.min.messages");
  settings.prefetch_bytes = int64_t{1024} * reader.Number("queued.max.messages.kbytes");
  if (settings.fetch_max_bytes < reader.Number("message.max.bytes")) {
    return absl::InvalidArgumentError("fetch.max.bytes must be at least message.max.bytes");
  }
  KSIM_RETURN_IF_ERROR(std::move(reader).Finish(settings));
  return settings;
}

absl::StatusOr<ProducerSettings> CheckProducerConfig(const Config& base, const Config& config) {
  KSIM_ASSIGN_OR_RETURN(Reader reader, Reader::Of(base, config, Role::kProducer));
  if (reader.Text("preset") == "librdkafka")
    reader.Default({{"max.block.ms", "0"}, {"partitioner", "consistent_random"}});
  if (reader.Text("preset") == "java") {
    reader.Default({{"batch.size", "16384"},
                    {"max.in.flight.requests.per.connection", "5"},
                    {"message.max.bytes", "1048576"},
                    {"queue.buffering.max.kbytes", "32768"},
                    {"queue.buffering.max.messages", "0"}});
  }
  reader.Default({{"allow.auto.create.topics", "true"}, {"partitioner", "murmur2_random"}});
  ProducerSettings settings;
  KSIM_RETURN_IF_ERROR(ReadGuarantees(reader, settings));
  KSIM_RETURN_IF_ERROR(ReadTimeouts(reader, settings));
  settings.partitioner = reader.Text("partitioner");
  settings.sticky_linger = reader.Millis("sticky.partitioning.linger.ms");
  settings.compression = reader.Text("compression.type");
  settings.batch_bytes = reader.Number("batch.size");
  settings.batch_records = reader.Number("batch.num.messages");
  settings.max_request_bytes = reader.Number("message.max.bytes");
  const int32_t buffer_records = reader.Number("queue.buffering.max.messages");
  settings.buffer_records =
      buffer_records == 0 ? std::numeric_limits<int64_t>::max() : buffer_records;
  settings.buffer_bytes = int64_t{1024} * reader.Number("queue.buffering.max.kbytes");
  KSIM_RETURN_IF_ERROR(std::move(reader).Finish(settings));
  return settings;
}

absl::StatusOr<ClientSettings> CheckAdminConfig(const Config& base, const Config& config) {
  KSIM_ASSIGN_OR_RETURN(Reader reader, Reader::Of(base, config, Role::kAny));
  reader.Override("allow.auto.create.topics", "false");
  ClientSettings settings;
  KSIM_RETURN_IF_ERROR(std::move(reader).Finish(settings));
  return settings;
}

}  // namespace ksim::client
