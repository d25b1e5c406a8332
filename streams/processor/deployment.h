// What all the tasks of one application instance share.

#ifndef STREAMS_PROCESSOR_DEPLOYMENT_H_
#define STREAMS_PROCESSOR_DEPLOYMENT_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/env.h"
#include "streams/hooks.h"
#include "streams/processor/layout.h"
#include "streams/processor/topology.h"
#include "streams/settings.h"
#include "streams/state/state_directory.h"

namespace ksim::streams::internal {

// Where tasks write: a thread's producer, or the test driver's topics.
class Output {
 public:
  virtual ~Output() = default;

  // As Producer::Send.
  virtual absl::Status Send(const ProducerRecord& record, DeliveryCallback done) = 0;
  virtual absl::StatusOr<int32_t> PartitionCount(const std::string& topic) = 0;
};

struct Counters {
  std::map<std::string, int64_t> Snapshot() const;

  std::atomic<int64_t> processed = 0;
  std::atomic<int64_t> dropped = 0;
  std::atomic<int64_t> dead_letters = 0;
  std::atomic<int64_t> punctuations = 0;
  std::atomic<int64_t> commits = 0;
  std::atomic<int64_t> commit_microseconds = 0;
  std::atomic<int64_t> restored = 0;
  std::atomic<int64_t> restore_remaining = 0;
  std::atomic<int64_t> rollbacks = 0;
  std::atomic<int64_t> failed_threads = 0;
  std::atomic<int64_t> tasks = 0;
  // The sum of the offsets that the global tables have reached.
  std::atomic<int64_t> global_position = 0;
};

struct Deployment {
  Deployment(Env& env, Topology topology, Settings settings, Hooks hooks);

  // Opens `directory` and the global stores, which have yet to be restored.
  absl::Status OpenState();
  // Call while handling an exception, to complete `bad` from it. Sends the dead letter, if there
  // is an `output`, and throws Abort unless the handler says to resume.
  void HandleBadRecord(BadRecord bad, Output* output);
  // Whether a record of a global table's topic can be read. If not, it goes to HandleBadRecord.
  bool AdmitsGlobalRecord(const StoreSpec& store, const Record& record);
  // The open partitions of a store. Throws std::invalid_argument if the topology has no such store.
  std::pair<const StoreSpec*, std::vector<std::shared_ptr<Store>>> StorePartitions(
      std::string_view name) const;

  Env& env;
  const Topology topology;
  const Settings settings;
  const Hooks hooks;
  Layout layout;
  Counters counters;
  std::unique_ptr<StateDirectory> directory;
  std::map<std::string, std::shared_ptr<Store>, std::less<>> global_stores;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_PROCESSOR_DEPLOYMENT_H_
