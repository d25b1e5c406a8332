#include "kafka/client/keys.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "kafka/status_macros.h"

namespace ksim::client {
namespace {

using enum Role;

constexpr std::string_view kBoolean = "true|false";

constexpr Key kKeys[] = {
    {"acks", kProducer, "-1..1000", "-1"},
    {"allow.auto.create.topics", kAny, kBoolean, "false"},
    {"api.version.fallback.ms", kAny, "0..604800000"},
    {"api.version.request", kAny, kBoolean},
    {"api.version.request.timeout.ms", kAny, "1..300000"},
    {"auto.commit.interval.ms", kConsumer, "0..86400000", "5000"},
    {"auto.offset.reset", kConsumer, "earliest|latest|error", "latest"},
    {"batch.num.messages", kProducer, "1..1000000", "10000"},
    {"batch.size", kProducer, "1..2147483647", "1000000"},
    {"bootstrap.servers", kAny, ""},
    {"broker.address.family", kAny, "any|v4|v6"},
    {"broker.address.ttl", kAny, "0..86400000"},
    {"broker.version.fallback", kAny, ""},
    {"check.crcs", kConsumer, kBoolean},
    {"client.dns.lookup", kAny, "use_all_dns_ips|resolve_canonical_bootstrap_servers_only"},
    {"client.id", kAny, ""},
    {"client.rack", kAny, ""},
    {"compression.level", kProducer, "-1..12"},
    {"compression.type", kProducer, "none|gzip|snappy|lz4|zstd", "none"},
    {"connections.max.idle.ms", kAny, "0..2147483647"},
    {"coordinator.query.interval.ms", kConsumer, "1..3600000"},
    {"debug", kAny, ""},
    {"default.api.timeout.ms", kAny, "1..2147483647", "60000", true},
    {"delivery.timeout.ms", kProducer, "0..2147483647", "300000"},
    {"enable.auto.commit", kConsumer, kBoolean, "true"},
    {"enable.auto.offset.store", kConsumer, kBoolean},
    {"enable.gapless.guarantee", kProducer, kBoolean},
    {"enable.idempotence", kProducer, kBoolean, "false"},
    {"enable.metrics.push", kAny, kBoolean},
    {"enable.random.seed", kAny, kBoolean},
    {"enable.sasl.oauthbearer.unsecure.jwt", kAny, kBoolean},
    {"enable.ssl.certificate.verification", kAny, kBoolean},
    {"fetch.error.backoff.ms", kConsumer, "0..300000", "500"},
    {"fetch.max.bytes", kConsumer, "0..2147483135", "52428800"},
    {"fetch.message.max.bytes", kConsumer, "1..1000000000", "1048576"},
    {"fetch.min.bytes", kConsumer, "1..100000000", "1"},
    {"fetch.queue.backoff.ms", kConsumer, "0..300000"},
    {"fetch.wait.max.ms", kConsumer, "0..300000", "500"},
    {"group.id", kConsumer, ""},
    {"group.instance.id", kConsumer, ""},
    {"group.protocol", kConsumer, "classic|consumer", "classic"},
    {"group.remote.assignor", kConsumer, ""},
    {"heartbeat.interval.ms", kConsumer, "1..3600000", "3000"},
    {"https.ca.location", kAny, ""},
    {"https.ca.pem", kAny, ""},
    {"internal.termination.signal", kAny, "0..128"},
    {"isolation.level", kConsumer, "read_uncommitted|read_committed", "read_committed"},
    {"linger.ms", kProducer, "0..900000", "5"},
    {"log.connection.close", kAny, kBoolean},
    {"log.thread.name", kAny, kBoolean},
    {"log_level", kAny, "0..7"},
    {"max.block.ms", kProducer, "0..2147483647", "60000", true},
    {"max.in.flight.requests.per.connection", kAny, "1..1000000", "1000000"},
    {"max.poll.interval.ms", kConsumer, "1..86400000", "300000"},
    {"max.poll.records", kConsumer, "1..2147483647", "500", true},
    {"message.copy.max.bytes", kAny, "0..1000000000"},
    {"message.max.bytes", kAny, "1000..1000000000", "1000000"},
    {"metadata.max.age.ms", kAny, "1..86400000"},
    {"metadata.recovery.rebootstrap.trigger.ms", kAny, "0..2147483647"},
    {"metadata.recovery.strategy", kAny, "none|rebootstrap"},
    {"partition.assignment.strategy", kConsumer, "", "range,roundrobin"},
    {"partitioner", kProducer,
     "murmur2_random|murmur2|consistent_random|consistent|fnv1a_random|fnv1a|random",
     "consistent_random"},
    {"plugin.library.paths", kAny, ""},
    {"preset", kAny, "ksim|librdkafka|java", "ksim", true},
    {"queue.buffering.backpressure.threshold", kProducer, "1..1000000"},
    {"queue.buffering.max.kbytes", kProducer, "1..2147483647", "1048576"},
    {"queue.buffering.max.messages", kProducer, "0..2147483647", "100000"},
    {"queued.max.messages.kbytes", kConsumer, "1..2097151", "65536"},
    {"queued.min.messages", kConsumer, "1..10000000", "100000"},
    {"receive.message.max.bytes", kAny, "1000..2147483647"},
    {"reconnect.backoff.max.ms", kAny, "0..3600000", "10000"},
    {"reconnect.backoff.ms", kAny, "0..3600000", "100"},
    {"request.timeout.ms", kProducer, "1..900000", "30000"},
    {"retries", kProducer, "0..2147483647", "2147483647"},
    {"retry.backoff.max.ms", kAny, "1..300000", "1000"},
    {"retry.backoff.ms", kAny, "1..300000", "100"},
    {"sasl.kerberos.keytab", kAny, ""},
    {"sasl.kerberos.kinit.cmd", kAny, ""},
    {"sasl.kerberos.min.time.before.relogin", kAny, "0..86400000"},
    {"sasl.kerberos.principal", kAny, ""},
    {"sasl.kerberos.service.name", kAny, ""},
    {"sasl.mechanism", kAny, ""},
    {"sasl.oauthbearer.assertion.algorithm", kAny, "RS256|ES256"},
    {"sasl.oauthbearer.assertion.claim.aud", kAny, ""},
    {"sasl.oauthbearer.assertion.claim.exp.seconds", kAny, "1..2147483647"},
    {"sasl.oauthbearer.assertion.claim.iss", kAny, ""},
    {"sasl.oauthbearer.assertion.claim.jti.include", kAny, kBoolean},
    {"sasl.oauthbearer.assertion.claim.nbf.seconds", kAny, "0..2147483647"},
    {"sasl.oauthbearer.assertion.claim.sub", kAny, ""},
    {"sasl.oauthbearer.assertion.file", kAny, ""},
    {"sasl.oauthbearer.assertion.jwt.template.file", kAny, ""},
    {"sasl.oauthbearer.assertion.private.key.file", kAny, ""},
    {"sasl.oauthbearer.assertion.private.key.passphrase", kAny, ""},
    {"sasl.oauthbearer.assertion.private.key.pem", kAny, ""},
    {"sasl.oauthbearer.client.credentials.client.id", kAny, ""},
    {"sasl.oauthbearer.client.credentials.client.secret", kAny, ""},
    {"sasl.oauthbearer.client.id", kAny, ""},
    {"sasl.oauthbearer.client.secret", kAny, ""},
    {"sasl.oauthbearer.config", kAny, ""},
    {"sasl.oauthbearer.extensions", kAny, ""},
    {"sasl.oauthbearer.grant.type", kAny,
     "client_credentials|urn:ietf:params:oauth:grant-type:jwt-bearer"},
    {"sasl.oauthbearer.metadata.authentication.type", kAny, "none|azure_imds"},
    {"sasl.oauthbearer.method", kAny, "default|oidc"},
    {"sasl.oauthbearer.scope", kAny, ""},
    {"sasl.oauthbearer.sub.claim.name", kAny, ""},
    {"sasl.oauthbearer.token.endpoint.url", kAny, ""},
    {"sasl.password", kAny, ""},
    {"sasl.username", kAny, ""},
    {"security.protocol", kAny, "plaintext|ssl|sasl_plaintext|sasl_ssl"},
    {"session.timeout.ms", kConsumer, "1..3600000", "45000"},
    {"socket.connection.setup.timeout.ms", kAny, "1000..2147483647", "30000"},
    {"socket.keepalive.enable", kAny, kBoolean},
    {"socket.max.fails", kAny, "0..1000000"},
    {"socket.nagle.disable", kAny, kBoolean},
    {"socket.receive.buffer.bytes", kAny, "0..100000000"},
    {"socket.send.buffer.bytes", kAny, "0..100000000"},
    {"socket.timeout.ms", kAny, "10..300000", "60000"},
    {"ssl.ca.certificate.stores", kAny, ""},
    {"ssl.ca.location", kAny, ""},
    {"ssl.ca.pem", kAny, ""},
    {"ssl.certificate.location", kAny, ""},
    {"ssl.certificate.pem", kAny, ""},
    {"ssl.cipher.suites", kAny, ""},
    {"ssl.crl.location", kAny, ""},
    {"ssl.curves.list", kAny, ""},
    {"ssl.endpoint.identification.algorithm", kAny, "none|https"},
    {"ssl.engine.id", kAny, ""},
    {"ssl.engine.location", kAny, ""},
    {"ssl.key.location", kAny, ""},
    {"ssl.key.password", kAny, ""},
    {"ssl.key.pem", kAny, ""},
    {"ssl.keystore.location", kAny, ""},
    {"ssl.keystore.password", kAny, ""},
    {"ssl.providers", kAny, ""},
    {"ssl.sigalgs.list", kAny, ""},
    {"statistics.interval.ms", kAny, "0..86400000"},
    {"sticky.partitioning.linger.ms", kProducer, "0..900000", "10"},
    {"topic.blacklist", kAny, ""},
    {"topic.metadata.propagation.max.ms", kAny, "0..3600000", "30000"},
    {"topic.metadata.refresh.fast.interval.ms", kAny, "1..60000"},
    {"topic.metadata.refresh.interval.ms", kAny, "-1..3600000", "300000"},
    {"topic.metadata.refresh.sparse", kAny, kBoolean},
    {"transaction.timeout.ms", kProducer, "1000..2147483647", "60000"},
    {"transactional.id", kProducer, ""},
};
static_assert(std::ranges::is_sorted(kKeys, {}, &Key::name));

using Pair = std::pair<std::string_view, std::string_view>;

// librdkafka's second names, and Java's.
constexpr Pair kAliases[] = {
    {"buffer.memory", "queue.buffering.max.kbytes"},
    {"compression.codec", "compression.type"},
    {"fetch.max.wait.ms", "fetch.wait.max.ms"},
    {"max.in.flight", "max.in.flight.requests.per.connection"},
    {"max.partition.fetch.bytes", "fetch.message.max.bytes"},
    {"max.request.size", "message.max.bytes"},
    {"message.send.max.retries", "retries"},
    {"message.timeout.ms", "delivery.timeout.ms"},
    {"metadata.broker.list", "bootstrap.servers"},
    {"queue.buffering.max.ms", "linger.ms"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"request.required.acks", "acks"},
    {"sasl.mechanisms", "sasl.mechanism"},
    {"send.buffer.bytes", "socket.send.buffer.bytes"},
};

// Keys, by prefix, that have no counterpart.
constexpr Pair kExplanations[] = {
    {"delivery.report.only.error", "pass a callback only for the records that need one"},
    {"enable.partition.eof", "compare Consumer::Position with Admin::ListOffsets"},
    {"interceptor.classes", "Java classes cannot be loaded"},
    {"key.deserializer", "records are bytes; decode them in the application"},
    {"key.serializer", "records are bytes; encode them in the application"},
    {"metric", "Java's metrics reporters cannot be loaded"},
    {"partitioner.class", "set partitioner, or give each record its partition"},
    {"sasl.jaas.config", "set sasl.username and sasl.password"},
    {"ssl.keystore.type", "set ssl.certificate.location and ssl.key.location to PEM files"},
    {"ssl.truststore.", "set ssl.ca.location to a PEM file"},
    {"value.deserializer", "records are bytes; decode them in the application"},
    {"value.serializer", "records are bytes; encode them in the application"},
};

absl::Status UnknownKey(std::string_view name) {
  for (const auto& [prefix, advice] : kExplanations) {
    if (name.starts_with(prefix)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the setting \"", name, "\" does not apply here: ", advice));
    }
  }
  std::vector<std::string_view> known;
  for (const Key& key : kKeys) known.push_back(key.name);
  for (const auto& [alias, target] : kAliases) known.push_back(alias);
  return absl::InvalidArgumentError(UnknownName("setting", name, known));
}

std::string_view CanonicalName(std::string_view name) {
  const auto* alias = std::ranges::find(kAliases, name, &Pair::first);
  return alias == std::end(kAliases) ? name : alias->second;
}

std::string CanonicalValue(std::string_view name, const Key& key, std::string_view text) {
  if (key.name == "partition.assignment.strategy") {
    return absl::StrReplaceAll(text, {{" ", ""},
                                      {"org.apache.kafka.clients.consumer.", ""},
                                      {"CooperativeStickyAssignor", "cooperative-sticky"},
                                      {"RangeAssignor", "range"},
                                      {"RoundRobinAssignor", "roundrobin"}});
  }
  if (key.values.empty()) return std::string(text);
  std::string value(absl::StripAsciiWhitespace(text));
  if (key.name != "sasl.oauthbearer.assertion.algorithm") absl::AsciiStrToLower(&value);
  if (key.name == "acks" && value == "all") return "-1";
  if (key.name == "auto.offset.reset") {
    if (value == "smallest" || value == "beginning") return "earliest";
    if (value == "largest" || value == "end") return "latest";
    if (value == "none") return "error";
  }
  if (int64_t bytes = 0; name == "buffer.memory" && absl::SimpleAtoi(value, &bytes)) {
    return absl::StrCat(bytes / 1024);
  }
  return value;
}

}  // namespace

absl::Span<const Key> AllKeys() { return kKeys; }

const Key* FindKey(std::string_view name) {
  const Key* key = std::ranges::lower_bound(kKeys, name, {}, &Key::name);
  return key != std::end(kKeys) && key->name == name ? key : nullptr;
}

absl::StatusOr<Config> Canonical(const Config& config, Role role) {
  Config canonical;
  for (const auto& [name, text] : config) {
    const Key* key = FindKey(CanonicalName(name));
    if (key == nullptr) return UnknownKey(name);
    const std::string value = CanonicalValue(name, *key, text);
    KSIM_RETURN_IF_ERROR(CheckValue(name, value, key->values));
    if (key->role != kAny && key->role != role) continue;
    if (const auto [entry, added] = canonical.emplace(key->name, value); entry->second != value) {
      return absl::InvalidArgumentError(
          absl::StrCat("the setting \"", key->name, "\" has two values, under its two names"));
    }
  }
  return canonical;
}

}  // namespace ksim::client
