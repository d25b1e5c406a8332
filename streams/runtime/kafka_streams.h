// Runs a topology on an Env, as one instance of a stream application. Instances that share an
// `application.id` share its tasks. docs/streams.md lists the settings.

#ifndef STREAMS_RUNTIME_KAFKA_STREAMS_H_
#define STREAMS_RUNTIME_KAFKA_STREAMS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/env.h"
#include "streams/hooks.h"
#include "streams/processor/topology.h"
#include "streams/state/stores.h"

namespace ksim::streams {
namespace internal {
class Instance;
struct Deployment;
}  // namespace internal

// For a process that does more than run one topology. Otherwise, see Run and AsApplication.
class KafkaStreams {
 public:
  // Checks the topology, the settings and the topics, and loads the global tables; this blocks.
  // The instance then works on threads of its own.
  static absl::StatusOr<KafkaStreams> Start(Env& env, Topology topology, const Config& config,
                                            Hooks hooks = {});

  KafkaStreams(KafkaStreams&&) noexcept;
  // Closes.
  ~KafkaStreams();

  // Blocks until the instance has stopped, because its Env is stopping or with its failure.
  absl::Status Wait();
  // Commits, leaves the group, and waits.
  absl::Status Close();

  // The rest may be called from any thread.

  State state() const;

  // Calls `read` with the partitions of a store that this instance has, for the length of the
  // call. S is one of the types in streams/state/stores.h. Under exactly-once it shows only what
  // is committed. Unavailable unless the state is kRunning.
  template <typename S, typename Reader>
  absl::Status Query(std::string_view store, Reader read) const {
    return QueryHandle(store, S::Type(), [&](internal::StoreHandle handle) {
      const S typed(std::move(handle));
      read(typed);
    });
  }

  std::map<std::string, int64_t> Metrics() const;
  std::string PrometheusMetrics() const;

  // For ksim's own test drivers.
  const internal::Deployment& deployment() const;

 private:
  explicit KafkaStreams(Owned<internal::Instance> instance);

  absl::Status QueryHandle(std::string_view store, internal::StoreType type,
                           const std::function<void(internal::StoreHandle)>& read) const;

  Owned<internal::Instance> instance_;
};

// Starts, and waits.
absl::Status Run(Env& env, Topology topology, const Config& config, Hooks hooks = {});
Application AsApplication(Topology topology, Config config, Hooks hooks = {});

// For live::Main: the application, with a properties file's settings laid over `defaults`.
using ConfigurableApplication = std::function<absl::StatusOr<Application>(Config& file)>;
ConfigurableApplication Configurable(Topology topology, Config defaults, Hooks hooks = {});

// Checks a stream application's settings, and returns those that are for every client, as a live
// Env takes them.
absl::StatusOr<Config> ClientConfig(const Config& config);

// Has the next start read its inputs afresh: deletes the application's group, its internal topics,
// and its state directory on this machine. Refused while an instance is in the group. Output
// topics are left alone.
absl::Status ResetApplication(Env& env, const Config& config);

}  // namespace ksim::streams

#endif  // STREAMS_RUNTIME_KAFKA_STREAMS_H_
