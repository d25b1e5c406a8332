#include "live/rdkafka/handle.h"

#include <syslog.h>

#include <algorithm>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace ksim::live::rdkafka {
namespace {

bool IsSecret(std::string_view key) {
  constexpr std::string_view kEndings[] = {"password", "passphrase", "secret", "key.pem",
                                           "oauthbearer.config"};
  return std::ranges::any_of(kEndings, [&](std::string_view end) { return key.ends_with(end); });
}

ErrorCode ToErrorCode(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__FENCED:
      return ErrorCode::kProducerFenced;
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
      return ErrorCode::kUnknownTopicOrPartition;
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
      return ErrorCode::kTimedOut;
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
      return ErrorCode::kPurgeQueue;
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__DESTROY_BROKER:
      return ErrorCode::kTransport;
    case RD_KAFKA_RESP_ERR__CONFLICT:
    case RD_KAFKA_RESP_ERR__PREV_IN_PROGRESS:
      return ErrorCode::kState;
    default:
      return static_cast<ErrorCode>(code);
  }
}

}  // namespace

int Milliseconds(absl::Duration timeout) {
  if (timeout >= absl::Milliseconds(std::numeric_limits<int>::max())) return -1;
  return static_cast<int>(absl::ToInt64Milliseconds(
      absl::Ceil(std::max(timeout, absl::ZeroDuration()), absl::Milliseconds(1))));
}

Handle::~Handle() {
  if (client_ != nullptr) rd_kafka_destroy_flags(client_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

absl::Status Handle::Open(rd_kafka_type_t type, const Config& native,
                          absl::FunctionRef<void(rd_kafka_conf_t*)> customize) {
  for (const auto& [key, value] : native) {
    if (IsSecret(key) && !value.empty()) secrets_.push_back(value);
  }
  if (const auto brokers = native.find("bootstrap.servers");
      brokers == native.end() || brokers->second.empty()) {
    return absl::InvalidArgumentError("the setting \"bootstrap.servers\" names no broker");
  }
  Unique<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  char reason[512] = "";
  for (const auto& [key, value] : native) {
    if (rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), reason, sizeof(reason)) !=
        RD_KAFKA_CONF_OK) {
      return absl::InvalidArgumentError(
          absl::StrCat("the setting \"", key, "\": ", WithoutSecrets(reason)));
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), OnLog);
  // Each of these errors has been logged already, and would be again without a callback.
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int, const char*, void*) {});
  customize(conf.get());
  client_ = rd_kafka_new(type, conf.get(), reason, sizeof(reason));
  if (client_ == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot make a client: ", WithoutSecrets(reason)));
  }
  std::ignore = conf.release();  // The client has taken it.
  return absl::OkStatus();
}

absl::Status Handle::Status(rd_kafka_resp_err_t code, std::string_view what,
                            std::string_view detail, Damage damage) const {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
  char reason[512] = "";
  if (const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client_, reason, sizeof(reason))) {
    code = fatal;
    detail = reason;
    damage = Damage::kFatal;
  }
  const ErrorCode error = ToErrorCode(code);
  if (detail.empty() && ErrorName(error).starts_with("error ")) detail = rd_kafka_err2str(code);
  if (detail.empty()) return KafkaError(error, what, damage);
  return KafkaError(error, absl::StrCat(what, " (", WithoutSecrets(detail), ")"), damage);
}

absl::Status Handle::Status(const rd_kafka_error_t* error, std::string_view what) const {
  if (error == nullptr) return absl::OkStatus();
  const Damage damage = rd_kafka_error_is_fatal(error) != 0             ? Damage::kFatal
                        : rd_kafka_error_txn_requires_abort(error) != 0 ? Damage::kTransaction
                                                                        : Damage::kNone;
  return Status(rd_kafka_error_code(error), what, Text(rd_kafka_error_string(error)), damage);
}

bool Handle::failed_fatally() const {
  char unused[1];
  return rd_kafka_fatal_error(client_, unused, sizeof(unused)) != RD_KAFKA_RESP_ERR_NO_ERROR;
}

std::string Handle::last_connection_failure() const {
  const std::scoped_lock lock(mutex_);
  return last_connection_failure_;
}

void Handle::OnLog(const rd_kafka_t* client, int level, const char* facility, const char* text) {
  auto* handle = static_cast<Handle*>(rd_kafka_opaque(client));
  std::string_view message = text;
  if (const size_t end = message.find("]: ");
      message.starts_with("[thrd:") && end != message.npos) {
    message.remove_prefix(end + 3);
  }
  // librdkafka retries a failed connection, so that is no error of the application's.
  const bool connection = Text(facility) == "FAIL";
  if (connection) {
    const std::scoped_lock lock(handle->mutex_);
    handle->last_connection_failure_ = message;
  }
  const Severity severity = connection || level == LOG_WARNING ? Severity::kWarning
                            : level < LOG_WARNING              ? Severity::kError
                                                               : Severity::kInfo;
  const std::string_view topic = !connection ? Text(facility)
                                 : absl::StrContains(message, "Coordinator")
                                     ? "lost the coordinator"
                                     : "connection failed";
  handle->env_.Log(severity, absl::StrCat(rd_kafka_name(client), ": ", topic, ": ",
                                          handle->WithoutSecrets(message)));
}

std::string Handle::WithoutSecrets(std::string_view text) const {
  std::vector<std::pair<std::string_view, std::string_view>> replacements;
  replacements.reserve(secrets_.size());
  for (const std::string& secret : secrets_) replacements.emplace_back(secret, "[redacted]");
  return absl::StrReplaceAll(text, replacements);
}

}  // namespace ksim::live::rdkafka
