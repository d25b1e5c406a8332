// The topology driver's stand-in for a cluster: partitioned lists, and one transaction at a time.

#ifndef TESTDRIVER_TOPOLOGY_MEMORY_TOPICS_H_
#define TESTDRIVER_TOPOLOGY_MEMORY_TOPICS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "streams/processor/deployment.h"

namespace ksim::streams::internal {

class MemoryTopics final : public Output {
 public:
  struct Topic {
    std::deque<Record> records;  // In the order appended.
    std::vector<std::vector<const Record*>> partitions;
    size_t read = 0;  // How many of them the test has had.
    int32_t next_partition = 0;
  };

  MemoryTopics(Env& env, int32_t default_partitions, bool transactional)
      : env_(env), default_partitions_(default_partitions), transactional_(transactional) {}

  // Makes it, if this is its first use.
  Topic& Find(std::string_view name, std::optional<int32_t> partitions = {});
  const std::map<std::string, Topic, std::less<>>& all() const { return topics_; }

  // Outside any transaction.
  absl::StatusOr<const Record*> Append(const ProducerRecord& record);

  absl::Status Send(const ProducerRecord& record, DeliveryCallback done) override;
  absl::StatusOr<int32_t> PartitionCount(const std::string& topic) override;
  void CommitTransaction();
  void AbortTransaction() { pending_.clear(); }

 private:
  struct Pending {
    Topic* topic;
    Record record;
    DeliveryCallback done;
  };

  absl::StatusOr<Pending> Prepare(const ProducerRecord& record);
  static const Record* Place(Pending pending);

  Env& env_;
  const int32_t default_partitions_;
  const bool transactional_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::vector<Pending> pending_;
};

}  // namespace ksim::streams::internal

#endif  // TESTDRIVER_TOPOLOGY_MEMORY_TOPICS_H_
