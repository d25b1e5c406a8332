// One librdkafka client: its configuration, its log, and its errors as statuses.

#ifndef LIVE_RDKAFKA_HANDLE_H_
#define LIVE_RDKAFKA_HANDLE_H_

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kafka/env.h"
#include "librdkafka/rdkafka.h"

namespace ksim::live::rdkafka {

template <auto kDestroy>
struct Destroyer {
  template <typename T>
  void operator()(T* object) const {
    kDestroy(object);
  }
};

template <typename T, auto kDestroy>
using Unique = std::unique_ptr<T, Destroyer<kDestroy>>;

using Error = Unique<rd_kafka_error_t, rd_kafka_error_destroy>;
using Queue = Unique<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using Topic = Unique<rd_kafka_topic_t, rd_kafka_topic_destroy>;
using Metadata = Unique<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

// For calls that librdkafka makes only with a group. It is never joined or committed to.
inline constexpr const char* kPlaceholderGroup = "ksim-no-group";

// Rounds up, and gives librdkafka's -1 for a timeout too long to count.
int Milliseconds(absl::Duration timeout);

inline std::string_view Text(const char* nullable) { return nullable == nullptr ? "" : nullable; }

// Its topics, queues, messages and events must be destroyed first, or the destructor hangs.
class Handle {
 public:
  // Callbacks find `owner` again through OwnerOf.
  Handle(Env& env, void* owner) : env_(env), owner_(owner) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  // `customize` may add callbacks.
  absl::Status Open(rd_kafka_type_t type, const Config& native,
                    absl::FunctionRef<void(rd_kafka_conf_t*)> customize);

  template <typename Owner>
  static Owner& OwnerOf(void* opaque) {
    return *static_cast<Owner*>(static_cast<Handle*>(opaque)->owner_);
  }

  rd_kafka_t* get() const { return client_; }

  // "`what` (`detail`): NAME", or OK. A fatal error is reported under the code that caused it.
  absl::Status Status(rd_kafka_resp_err_t code, std::string_view what, std::string_view detail = "",
                      Damage damage = Damage::kNone) const;
  absl::Status Status(const rd_kafka_error_t* error, std::string_view what) const;
  bool failed_fatally() const;
  // As it was logged; empty if no connection has failed.
  std::string last_connection_failure() const;

 private:
  static void OnLog(const rd_kafka_t* client, int level, const char* facility, const char* text);
  std::string WithoutSecrets(std::string_view text) const;

  Env& env_;
  void* const owner_;
  std::vector<std::string> secrets_;
  mutable std::mutex mutex_;
  std::string last_connection_failure_;
  rd_kafka_t* client_ = nullptr;
};

}  // namespace ksim::live::rdkafka

#endif  // LIVE_RDKAFKA_HANDLE_H_
