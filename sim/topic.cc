#include "sim/topic.h"

#include "sim/protocol/abort_filter.h"
#include "sim/world.h"

namespace ksim {
namespace {

void Read(const sim::Log& log, const TopicPartition& partition, bool read_committed,
          std::vector<Record>& records) {
  const Offset start = log.start_offset();
  const Offset end = read_committed ? log.last_stable_offset() : log.end_offset();
  sim::AbortFilter aborted(log.producers().AbortedBetween(start, end));
  for (const sim::Log::Entry& entry : log.Between(start, end)) {
    if ((aborted.IsAborted(entry) && read_committed) || entry.batch->control) continue;
    for (sim::BatchReader reader(entry, partition); !reader.done();) {
      reader.Next(records.emplace_back());
      if (records.back().offset < start) records.pop_back();
    }
  }
}

}  // namespace

int32_t Topic::partitions() const { return world_->RequireTopic(name_).partitions; }

PartitionDescription Topic::Describe(int32_t partition) const {
  world_->RequireLog({name_, partition});
  const sim::PartitionState& state =
      *world_->cluster().controller().FindPartition({name_, partition});
  return {state.leader,
          {state.replicas.begin(), state.replicas.end()},
          {state.in_sync.begin(), state.in_sync.end()}};
}

Topic Topic::Produce(const std::vector<TestRecord>& records) const {
  world_->RequireTopic(name_);
  world_->RunAsTest([&](Env& env) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer({{"message.max.bytes", "1000000000"}}));
    for (const TestRecord& record : records) {
      KSIM_RETURN_IF_ERROR(producer->Send(
          {name_, record.key, record.value, record.headers, record.partition, record.timestamp}));
    }
    return producer->Flush();
  });
  return *this;
}

std::vector<Record> Topic::Records() const {
  std::vector<Record> records;
  for (int32_t index = 0, count = partitions(); index < count; ++index) {
    Read(world_->RequireLog({name_, index}), {name_, index}, /*read_committed=*/true, records);
  }
  return records;
}

std::vector<Record> Topic::Records(int32_t partition) const {
  std::vector<Record> records;
  Read(world_->RequireLog({name_, partition}), {name_, partition}, /*read_committed=*/true,
       records);
  return records;
}

std::vector<std::string> Topic::Values() const {
  std::vector<std::string> values;
  for (const Record& record : Records()) values.emplace_back(record.value.value_or(""));
  return values;
}

std::vector<Record> Topic::RecordsOn(BrokerId broker, int32_t partition) const {
  std::vector<Record> records;
  Read(world_->RequireLog({name_, partition}, broker), {name_, partition}, /*read_committed=*/false,
       records);
  return records;
}

}  // namespace ksim
