// A test's handle on a topic: it writes as a client, and reads straight from the logs.

#ifndef SIM_TOPIC_H_
#define SIM_TOPIC_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kafka/admin.h"
#include "kafka/record.h"

namespace ksim {
namespace sim {
class World;
}  // namespace sim

struct TestRecord {
  std::optional<std::string> key{};
  std::optional<std::string> value{};
  Headers headers{};
  std::optional<int32_t> partition{};
  std::optional<absl::Time> timestamp{};
};

struct FeedOptions {
  absl::Duration over = absl::Minutes(1);
  int bursts = 10;
};

class Topic {
 public:
  Topic(sim::World& world, std::string name) : world_(&world), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  int32_t partitions() const;
  // As the controller has it.
  PartitionDescription Describe(int32_t partition = 0) const;

  // Runs until all are acknowledged: a few milliseconds, if the cluster is well. No fault picks
  // these requests.
  Topic Produce(const std::vector<TestRecord>& records) const;
  // Returns at once, and writes them in the background as time moves: in even bursts, the first now
  // and the last after `options.over`. Each is stamped with its burst's time unless it has a stamp.
  Topic Feed(std::vector<TestRecord> records, const FeedOptions& options = {}) const;

  // What a read_committed consumer would read, partition by partition.
  std::vector<Record> Records() const;
  std::vector<Record> Records(int32_t partition) const;
  // Their values, with "" for null.
  std::vector<std::string> Values() const;
  // All that one broker's replica holds, aborted and unreplicated records included.
  std::vector<Record> RecordsOn(BrokerId broker, int32_t partition = 0) const;

 private:
  sim::World* world_;
  std::string name_;
};

}  // namespace ksim

#endif  // SIM_TOPIC_H_
