// Runs a topology on the whole runtime and a cluster, behind the topology driver's interface. The
// Env may be a simulated process's, under any faults, or a live one.
//
// It creates the topics that are missing. Each call blocks until every input is committed.

#ifndef TESTDRIVER_TOPOLOGY_CLUSTER_DRIVER_H_
#define TESTDRIVER_TOPOLOGY_CLUSTER_DRIVER_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "testdriver/topology/harness.h"  // IWYU pragma: export

namespace ksim::streams {

struct ClusterOptions {
  // The application's settings. By default its id is "test", it has no record cache, and it commits
  // every 10 ms.
  Config config{};
  int32_t partitions = 1;  // Of the topics that it creates.
  // How long one call may wait before it throws TopologyFailure.
  absl::Duration patience = absl::Minutes(10);
};

class ClusterDriver final : public Harness {
 public:
  ClusterDriver(Env& env, Topology topology, ClusterOptions options = {});

  void Write(const ProducerRecord& record) override;
  // Partition by partition.
  std::vector<Record> Read(const std::string& topic) override;
  void AdvanceWallClock(absl::Duration duration) override;
  void Restart(LocalState state) override;

 private:
  using Ends = std::map<TopicPartition, Offset>;

  internal::StoreHandle FindStore(const std::string& name, internal::StoreType type) override;

  void CreateTopics();
  void Start();
  void Settle();
  absl::StatusOr<bool> IsSettled();
  absl::StatusOr<Ends> EndsOf(const std::vector<std::string>& topics);
  // Repeats `attempt` until it returns true, also through its failures.
  void Await(std::string_view what, absl::FunctionRef<absl::StatusOr<bool>()> attempt);

  Env& env_;
  const Topology topology_;
  ClusterOptions options_;
  Config clients_;
  Owned<Admin> admin_;
  Owned<Producer> producer_;
  std::optional<KafkaStreams> streams_;
  Ends read_;
};

}  // namespace ksim::streams

#endif  // TESTDRIVER_TOPOLOGY_CLUSTER_DRIVER_H_
