#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "live/rdkafka/clients.h"
#include "live/rdkafka/handle.h"

namespace ksim::live::rdkafka {
namespace {

// Long enough for a broker that was started beside the application.
constexpr absl::Duration kPatience = absl::Seconds(8);
constexpr int kAttemptMs = 250;

struct LastFailure {
  rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__TIMED_OUT;
  std::string reason;

  bool permanent() const {
    return code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
  }
};

void OnError(rd_kafka_t* /*client*/, int code, const char* reason, void* opaque) {
  auto& last = Handle::OwnerOf<LastFailure>(opaque);
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || last.permanent()) return;
  last = {static_cast<rd_kafka_resp_err_t>(code), reason};
}

}  // namespace

absl::Status AwaitBroker(Env& env, const client::ClientSettings& settings) {
  LastFailure last;
  Handle handle(env, &last);
  KSIM_RETURN_IF_ERROR(handle.Open(RD_KAFKA_PRODUCER, settings.native, [](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_error_cb(conf, OnError);
  }));
  const absl::Duration deadline = env.Uptime() + std::min(kPatience, settings.api_timeout);
  do {
    // The client learns the cluster's id from the first metadata that a broker gives it.
    if (char* id = rd_kafka_clusterid(handle.get(), kAttemptMs)) {
      rd_kafka_mem_free(handle.get(), id);
      return absl::OkStatus();
    }
    if (env.stopping()) return absl::OkStatus();
    rd_kafka_poll(handle.get(), 1);
  } while (!last.permanent() && env.Uptime() < deadline);
  // A broker that hangs up, as a TLS port does on plain text, is only logged.
  if (last.reason.empty()) last.reason = handle.last_connection_failure();
  if (absl::StrContains(last.reason, "APIVERSION_QUERY")) {
    last.reason += "; check that security.protocol suits this port";
  }
  const std::string_view cause = last.code == RD_KAFKA_RESP_ERR__AUTHENTICATION ? "SASL failed with"
                                 : last.code == RD_KAFKA_RESP_ERR__SSL          ? "TLS failed with"
                                                                                : "cannot reach";
  return handle.Status(last.code,
                       absl::StrCat(cause, " Kafka at ", settings.native.at("bootstrap.servers")),
                       last.reason);
}

}  // namespace ksim::live::rdkafka
