#include "testdriver/topology/memory_topics.h"

#include "absl/strings/str_cat.h"
#include "kafka/partitioner.h"

namespace ksim::streams::internal {
namespace {

// A producer's default `message.max.bytes`.
constexpr size_t kLargestRecordBytes = 1'000'000;

}  // namespace

MemoryTopics::Topic& MemoryTopics::Find(std::string_view name, std::optional<int32_t> partitions) {
  auto found = topics_.find(name);
  if (found == topics_.end()) {
    found = topics_.emplace(name, Topic()).first;
    found->second.partitions.resize(partitions.value_or(default_partitions_));
  }
  return found->second;
}

absl::StatusOr<int32_t> MemoryTopics::PartitionCount(const std::string& topic) {
  return static_cast<int32_t>(Find(topic).partitions.size());
}

absl::StatusOr<MemoryTopics::Pending> MemoryTopics::Prepare(const ProducerRecord& record) {
  if (!topics_.contains(record.topic)) {
    KSIM_RETURN_IF_ERROR(CheckName("the topic name", record.topic));
  }
  Topic& topic = Find(record.topic);
  const auto count = static_cast<int32_t>(topic.partitions.size());
  const int32_t partition = record.partition ? *record.partition
                            : record.key     ? Murmur2Partition(*record.key, count)
                                             : topic.next_partition++ % count;
  if (partition < 0 || partition >= count) {
    return KafkaError(ErrorCode::kInvalidArg,
                      absl::StrCat(record.topic, " has no partition ", partition));
  }
  const std::string_view key = record.key.value_or("");
  const auto bytes = std::make_shared<std::string>(absl::StrCat(key, record.value.value_or("")));
  if (bytes->size() > kLargestRecordBytes) {
    return KafkaError(ErrorCode::kMessageTooLarge, absl::StrCat("sending to ", record.topic));
  }
  Record stored{
      .topic = topics_.find(record.topic)->first,
      .partition = partition,
      .timestamp = absl::FromUnixMillis(absl::ToUnixMillis(record.timestamp.value_or(env_.Now()))),
      .headers = record.headers,
      .storage = bytes};
  if (record.key) stored.key = std::string_view(*bytes).substr(0, key.size());
  if (record.value) stored.value = std::string_view(*bytes).substr(key.size());
  return Pending{&topic, std::move(stored), nullptr};
}

const Record* MemoryTopics::Place(Pending pending) {
  Record& record = pending.topic->records.emplace_back(std::move(pending.record));
  std::vector<const Record*>& partition = pending.topic->partitions[record.partition];
  record.offset = static_cast<Offset>(partition.size());
  partition.push_back(&record);
  if (pending.done) std::move(pending.done)(Delivery{record.partition, record.offset});
  return &record;
}

absl::StatusOr<const Record*> MemoryTopics::Append(const ProducerRecord& record) {
  KSIM_ASSIGN_OR_RETURN(Pending pending, Prepare(record));
  return Place(std::move(pending));
}

absl::Status MemoryTopics::Send(const ProducerRecord& record, DeliveryCallback done) {
  KSIM_ASSIGN_OR_RETURN(Pending pending, Prepare(record));
  pending.done = std::move(done);
  if (transactional_) {
    pending_.push_back(std::move(pending));
  } else {
    Place(std::move(pending));
  }
  return absl::OkStatus();
}

void MemoryTopics::CommitTransaction() {
  for (Pending& pending : pending_) Place(std::move(pending));
  pending_.clear();
}

}  // namespace ksim::streams::internal
