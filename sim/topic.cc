#include "sim/topic.h"

#include <algorithm>
#include <utility>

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

// It outlasts the faults of a search.
absl::StatusOr<Owned<Producer>> NewTestProducer(Env& env) {
  return env.NewProducer({{"message.max.bytes", "1000000000"}, {"delivery.timeout.ms", "3600000"}});
}

absl::Status Send(Producer& producer, const std::string& topic, const TestRecord& record) {
  return producer.Send(
      {topic, record.key, record.value, record.headers, record.partition, record.timestamp});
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
    KSIM_ASSIGN_OR_RETURN(auto producer, NewTestProducer(env));
    for (const TestRecord& record : records) KSIM_RETURN_IF_ERROR(Send(*producer, name_, record));
    return producer->Flush();
  });
  return *this;
}

Topic Topic::Feed(std::vector<TestRecord> records, const FeedOptions& options) const {
  world_->RequireTopic(name_);
  if (options.bursts < 1 || options.over < absl::ZeroDuration() ||
      options.over == absl::InfiniteDuration()) {
    world_->Throw("Feed needs at least one burst, and a finite time that is not negative");
  }
  world_->StartHelper(
      [topic = name_, records = std::move(records), options](Env& env) mutable -> absl::Status {
        KSIM_ASSIGN_OR_RETURN(auto producer, NewTestProducer(env));
        // From a whole second, so that the stamps are the same under every seed.
        const absl::Time start = absl::FromUnixSeconds(absl::ToUnixSeconds(env.Now()));
        const int64_t bursts = std::min<int64_t>(options.bursts, std::ssize(records));
        for (int64_t i = 0; i < std::ssize(records); ++i) {
          const int64_t burst = i * bursts / std::ssize(records);
          const absl::Duration due = options.over * burst / std::max<int64_t>(bursts - 1, 1);
          if (due > env.Uptime()) env.Sleep(due - env.Uptime());
          if (!records[i].timestamp) records[i].timestamp = start + due;
          KSIM_RETURN_IF_ERROR(Send(*producer, topic, records[i]));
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
