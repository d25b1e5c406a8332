// Runs a topology on the test's thread, with no cluster: the production tasks and stores, RocksDB
// on a disk in memory, and topics that are plain lists. Each call returns once the topology has
// done all it can. docs/streams.md has examples.

#ifndef TESTDRIVER_TOPOLOGY_DRIVER_H_
#define TESTDRIVER_TOPOLOGY_DRIVER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "testdriver/topology/harness.h"  // IWYU pragma: export

namespace ksim::streams {

struct DriverOptions {
  // The application's settings. `application.id` defaults to "test".
  Config config{};
  // Of every topic that is not internal, unless `topic_partitions` has it.
  int32_t partitions = 1;
  std::map<std::string, int32_t> topic_partitions{};
  // By default each call ends with a commit, and the record cache is off unless `config` sizes it.
  // With this, the cache is as in production and commits come by the wall clock; under exactly-once
  // nothing can be read before its commit.
  bool production_timing = false;
  absl::Time start = absl::UnixEpoch();
  Hooks hooks{};  // Only on_bad_record is called.
};

class TopologyDriver final : public Harness {
 public:
  // Throws TopologyFailure for whatever an application would refuse at its start.
  explicit TopologyDriver(Topology topology, DriverOptions options = {});
  ~TopologyDriver() override;

  void Write(const ProducerRecord& record) override;
  // In the order written, across partitions. Internal topics can be read too.
  std::vector<Record> Read(const std::string& topic) override;
  void AdvanceWallClock(absl::Duration duration) override;
  void Restart(LocalState state) override;
  std::vector<std::string> DescribeHeld() override;

  // As Restart, but without the commit: what was processed since the last one is processed again.
  void Crash(LocalState state);
  void Commit();

  absl::Time now() const;
  // Sorted: every topic that has been read or written.
  std::vector<std::string> topics() const;
  // Since the last start.
  std::map<std::string, int64_t> Metrics() const;
  // What processors and the runtime gave to Env::Emit and Env::Log.
  const std::vector<std::string>& log() const;

 private:
  class Core;

  internal::StoreHandle FindStore(const std::string& name, internal::StoreType type) override;

  std::unique_ptr<Core> core_;
};

}  // namespace ksim::streams

#endif  // TESTDRIVER_TOPOLOGY_DRIVER_H_
