// Committed offsets: storing, reading, deleting and expiring them.

#include <algorithm>
#include <utility>

#include "sim/broker/groups/group_shard.h"
#include "sim/broker/utf16.h"

namespace ksim::sim {
namespace {

constexpr int16_t kValueVersion = 3;

std::string OffsetKey(std::string_view group_id, const TopicPartition& partition) {
  return GroupKey(GroupRecord::kOffset, group_id)
      .String(partition.topic)
      .Int<int32_t>(partition.partition)
      .Take();
}

std::string OffsetValue(const OffsetAndMetadata& position, Time now) {
  ByteWriter value;
  value.Int<int16_t>(kValueVersion)
      .Int<int64_t>(position.offset)
      .Int<int32_t>(position.leader_epoch);
  return value.String(position.metadata).Int<int64_t>(WallMillis(now)).Take();
}

// In spite of the setting's name, Kafka counts UTF-16 units.
bool TooLong(std::string_view utf8, int64_t limit) {
  return utf8.size() > INT16_MAX || std::ssize(Utf16(utf8)) > limit;
}

}  // namespace

void GroupShard::LoadOffset(std::string_view group_id, ByteReader& key, const Record& record,
                            int64_t producer_id) {
  const TopicPartition partition{key.String(), key.Int<int32_t>()};
  if (!record.value) return ApplyOffset(group_id, partition, std::nullopt);
  ByteReader value(*record.value);
  value.Int<int16_t>();
  StoredOffset stored{.position = value.Int<int64_t>(), .record_offset = record.offset};
  stored.position.leader_epoch = value.Int<int32_t>();
  stored.position.metadata = value.String();
  stored.committed_at = FromWallMillis(value.Int<int64_t>());
  ApplyOffset(group_id, partition, std::move(stored), producer_id);
}

void GroupShard::ApplyOffset(std::string_view group_id, const TopicPartition& partition,
                             std::optional<StoredOffset> stored, int64_t producer_id) {
  if (stored) {
    Group& group = FindOrCreate(group_id);
    if (producer_id < 0)
      RecordCommit(group_id, partition, stored->position.offset, /*transactional=*/false);
    (producer_id < 0 ? group.offsets : pending_[producer_id][std::string(group_id)])[partition] =
        *std::move(stored);
    return;
  }
  if (Group* group = Find(group_id)) group->offsets.erase(partition);
  for (auto& [id, by_group] : pending_) {
    if (const auto pending = by_group.find(group_id); pending != by_group.end())
      pending->second.erase(partition);
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the original may be the key that goes.
void GroupShard::DeleteOffset(std::string_view group_id, TopicPartition partition) {
  journal_.Add(OffsetKey(group_id, partition), std::nullopt);
  ApplyOffset(group_id, partition, std::nullopt);
}

void GroupShard::RecordCommit(std::string_view group_id, const TopicPartition& partition,
                              Offset offset, bool transactional) {
  if (loading_) return;
  History& history = broker_.history();
  history.Record(
      event::Committed{history.Intern(group_id), history.Intern(partition), offset, transactional});
  ScheduleExpiry(broker_.now() + broker_.config().offsets_retention);
}

template <typename RequestType>
void GroupShard::Commit(const CallRef<RequestType>& call, ProducerEpoch transaction) {
  const RequestType& request = call->request;
  const std::string& group_id = request.member.group_id;
  const Committer committer{request.member, request.version, transaction.valid()};
  ErrorCode refusal = ErrorCode::kNone;
  if (const Group* group = Find(group_id)) {
    refusal = group->membership->AdmitCommit(committer, request.partitions);
  } else if (request.member.generation >= 0) {
    refusal =
        committer.knows_kip848() ? ErrorCode::kGroupIdNotFound : ErrorCode::kIllegalGeneration;
  }
  if (refusal == ErrorCode::kNone && !journal_.writable())
    refusal = ErrorCode::kCoordinatorNotAvailable;

  PartitionResults results;
  std::vector<const PartitionOffset*> accepted;
  for (const PartitionOffset& offset : request.partitions) {
    ErrorCode error =
        broker_.FindPartition(offset.partition) ? refusal : ErrorCode::kUnknownTopicOrPartition;
    if (error == ErrorCode::kNone &&
        TooLong(offset.position.metadata, broker_.config().offset_metadata_max_bytes)) {
      error = ErrorCode::kOffsetMetadataTooLarge;
    }
    results.partitions.push_back({offset.partition, error});
    if (error != ErrorCode::kNone) continue;
    accepted.push_back(&offset);
    journal_.Add(OffsetKey(group_id, offset.partition),
                 OffsetValue(offset.position, broker_.now()));
  }
  if (accepted.empty()) return call->Reply(std::move(results));
  const Replica::Appended appended = journal_.Append(transaction);
  if (appended.error != ErrorCode::kNone) return call->Refuse(appended.error);
  Offset record_offset = appended.base_offset;
  for (const PartitionOffset* offset : accepted) {
    ApplyOffset(group_id, offset->partition,
                StoredOffset{offset->position, broker_.now(), record_offset++}, transaction.id);
  }
  journal_.ReplyAfterCommit(call, std::move(results));
}

void GroupShard::Handle(const CallRef<OffsetCommitRequest>& call) { Commit(call, {}); }

void GroupShard::Handle(const CallRef<TxnOffsetCommitRequest>& call) {
  Commit(call, call->request.producer);
}

void GroupShard::EndTransaction(int64_t producer_id, bool commit) {
  const auto ended = pending_.extract(producer_id);
  if (!ended || !commit) return;
  for (auto& [group_id, offsets] : ended.mapped()) {
    for (auto& [partition, stored] : offsets) {
      StoredOffset& current =
          FindOrCreate(group_id).offsets.try_emplace(partition, stored).first->second;
      if (current.record_offset > stored.record_offset) continue;
      RecordCommit(group_id, partition, stored.position.offset, /*transactional=*/true);
      current = std::move(stored);
    }
  }
}

bool GroupShard::HasPendingOffset(std::string_view group_id,
                                  const TopicPartition* partition) const {
  return std::ranges::any_of(pending_, [&](const auto& transaction) {
    const auto pending = transaction.second.find(group_id);
    return pending != transaction.second.end() &&
           (partition ? pending->second.contains(*partition) : !pending->second.empty());
  });
}

void GroupShard::Handle(const CallRef<OffsetFetchRequest>& call) {
  const OffsetFetchRequest& request = call->request;
  if (const ErrorCode error = AdmitFetch(request.member); error != ErrorCode::kNone)
    return call->Refuse(error);
  const Group* group = Find(request.member.group_id);
  OffsetFetchResponse response;
  const auto add = [&](const TopicPartition& partition) {
    PartitionOffset& found = response.partitions.emplace_back(partition);
    if (request.require_stable && HasPendingOffset(request.member.group_id, &partition)) {
      found.error = ErrorCode::kUnstableOffsetCommit;
    } else if (group != nullptr && group->offsets.contains(partition)) {
      found.position = group->offsets.at(partition).position;
    }
  };
  for (const TopicPartition& partition : request.partitions) add(partition);
  if (request.all_partitions && group != nullptr) {
    for (const auto& [partition, stored] : group->offsets) add(partition);
  }
  journal_.ReplyAfterCommit(call, std::move(response));
}

void GroupShard::Handle(const CallRef<OffsetDeleteRequest>& call) {
  const Group* group = Find(call->request.group_id);
  if (group == nullptr) return call->Refuse(ErrorCode::kGroupIdNotFound);
  if (!group->membership->empty() && group->membership->protocol_type() != "consumer")
    return call->Refuse(ErrorCode::kNonEmptyGroup);
  if (!journal_.writable()) return call->Refuse(ErrorCode::kCoordinatorNotAvailable);
  PartitionResults results;
  for (const TopicPartition& partition : call->request.partitions) {
    const ErrorCode error = !broker_.FindPartition(partition) ? ErrorCode::kUnknownTopicOrPartition
                            : group->membership->SubscribesTo(partition.topic)
                                ? ErrorCode::kGroupSubscribedToTopic
                                : ErrorCode::kNone;
    if (error == ErrorCode::kNone) DeleteOffset(call->request.group_id, partition);
    results.partitions.push_back({partition, error});
  }
  journal_.Append();
  journal_.ReplyAfterCommit(call, std::move(results));
}

void GroupShard::OnTopicDeleted(std::string_view topic) {
  const auto purge = [&](const std::string& group_id, const GroupOffsets& offsets) {
    for (auto next = offsets.lower_bound({std::string(topic), 0});
         next != offsets.end() && next->first.topic == topic;) {
      DeleteOffset(group_id, (next++)->first);
    }
  };
  for (const auto& [group_id, group] : groups_) purge(group_id, group.offsets);
  for (const auto& [producer_id, by_group] : pending_) {
    for (const auto& [group_id, offsets] : by_group) purge(group_id, offsets);
  }
  journal_.Append();
}

void GroupShard::ScheduleExpiry(Time earliest) {
  expiry_timer_.ArmBy(NextSweep(earliest, broker_.config().offsets_check_interval));
}

void GroupShard::Expire() {
  const Time now = broker_.now();
  for (auto next_group = groups_.begin(); next_group != groups_.end();) {
    auto& [group_id, group] = *next_group++;
    for (auto next = group.offsets.begin(); next != group.offsets.end();) {
      const auto& [partition, stored] = *next++;
      const Time expiry = group.membership->RetainedFrom(partition.topic, stored.committed_at) +
                          broker_.config().offsets_retention;
      if (expiry <= now && !HasPendingOffset(group_id, &partition)) {
        DeleteOffset(group_id, partition);
      } else {
        ScheduleExpiry(std::max(expiry - 1us, now));
      }
    }
    if (group.offsets.empty() && group.membership->empty() && !HasPendingOffset(group_id))
      Erase(group_id);
  }
  journal_.Append();
}

}  // namespace ksim::sim
