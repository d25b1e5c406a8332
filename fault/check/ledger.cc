#include "fault/check/ledger.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "sim/world.h"

namespace ksim::fault {
namespace {

using Batch = Ledger::Batch;

// A broker that compresses a batch anew stores a copy.
Seen<event::Sent> SendOf(const Ledger::Partition& partition, const sim::RecordBatch& stored) {
  for (const auto& sent : std::views::reverse(partition.sends)) {
    const sim::RecordBatch& batch = *sent->batch;
    const bool is_copy = batch.codec != stored.codec && batch.producer == stored.producer &&
                         batch.base_sequence == stored.base_sequence &&
                         batch.base_timestamp_ms == stored.base_timestamp_ms &&
                         batch.record_count == stored.record_count;
    if (&batch == &stored || is_copy) return sent;
  }
  return {};
}

// A newer leader writes over what it never had, and a deposed one writes in vain.
void Append(Ledger::Partition& partition, Seen<event::Appended> appended) {
  Batch& batch = partition.batches.emplace_back(appended);
  if (!appended->batch->control) batch.sent = SendOf(partition, *appended->batch);
  std::vector<Batch*>& log = partition.log;
  if (!log.empty() && log.back()->appended->leader_epoch > appended->leader_epoch) return;
  while (!log.empty() && log.back()->appended->offsets.first >= appended->offsets.first)
    log.pop_back();
  log.push_back(&batch);
}

bool Holds(const sim::Log& log, const event::Appended& appended, bool compacted) {
  const Offset offset = appended.offsets.first;
  if (offset >= log.end_offset()) return false;
  if (offset < log.start_offset() || compacted) return true;
  const auto entries = log.Between(offset, offset + 1);
  return !entries.empty() && entries.front().batch == appended.batch;
}

// A leader that wrote over a batch may itself have been deposed by one that still had it.
void Reinstate(const sim::Log& leader, Ledger::Partition& partition) {
  for (Batch& batch : partition.batches) {
    const event::Range offsets = batch.appended->offsets;
    if (partition.BatchAt(offsets.first) == &batch || offsets.first < leader.start_offset() ||
        offsets.first >= leader.end_offset())
      continue;
    const auto entries = leader.Between(offsets.first, offsets.first + 1);
    if (entries.empty() || entries.front().base_offset != offsets.first ||
        entries.front().leader_epoch != batch.appended->leader_epoch)
      continue;
    const auto first_of = [](const Batch* other) { return other->appended->offsets.first; };
    std::erase_if(partition.log, [&](const Batch* other) {
      return first_of(other) <= offsets.last() && offsets.first <= other->appended->offsets.last();
    });
    partition.log.insert(std::ranges::lower_bound(partition.log, offsets.first, {}, first_of),
                         &batch);
  }
}

void CompareWithLogs(sim::Cluster& cluster, Ledger::Partition& partition) {
  const TopicPartition name{std::string(partition.name.topic), partition.name.index};
  const sim::Log* leader = cluster.FindLog(name);
  if (leader == nullptr) return;
  Reinstate(*leader, partition);
  std::erase_if(partition.log, [&](const Batch* batch) {
    return !Holds(*leader, *batch->appended.what, partition.compacted);
  });
  for (const BrokerId broker : cluster.controller().FindPartition(name)->in_sync) {
    const sim::Log& replica = *cluster.FindLog(name, broker);
    for (const Batch* batch : std::views::reverse(partition.log)) {
      const Offset offset = batch->appended->offsets.first;
      if (offset < leader->high_watermark() &&
          !Holds(replica, *batch->appended.what, partition.compacted))
        partition.divergence = {broker, offset};
    }
  }
}

void DecideFates(Ledger::Partition& partition) {
  std::map<int64_t, Batch::Fate> next_marker;
  for (Batch* batch : std::views::reverse(partition.log)) {
    const sim::RecordBatch& contents = *batch->appended->batch;
    if (contents.control)
      next_marker[contents.producer.id] =
          sim::ReadMarker(contents).commit ? Batch::kReadable : Batch::kAborted;
    batch->fate =
        contents.transactional || contents.control
            ? next_marker.try_emplace(contents.producer.id, Batch::kUndecided).first->second
            : Batch::kReadable;
  }
}

void ReadRecords(Ledger::Partition& partition) {
  for (const Batch* batch : partition.log) {
    if (batch->fate != Batch::kReadable || batch->appended->batch->control) continue;
    sim::BatchReader reader({batch->appended->batch, batch->appended->offsets.first});
    while (!reader.done()) {
      Record& record = partition.records.emplace_back(Record(), batch).record;
      reader.Next(record);
      record.topic = partition.name.topic;
      record.partition = partition.name.index;
    }
  }
}

}  // namespace

const Batch* Ledger::Partition::BatchAt(Offset offset) const {
  const auto found = std::ranges::lower_bound(
      log, offset, {}, [](const Batch* batch) { return batch->appended->offsets.last(); });
  return found != log.end() && Covers((*found)->appended->offsets, offset) ? *found : nullptr;
}

bool Ledger::Partition::Owes(Offset offset) const {
  return std::ranges::all_of(groups, [&](const auto& entry) {
    const Reading& reading = entry.second;
    const auto has_it = [&](const auto& read) { return Covers(read->offsets, offset); };
    return offset >= reading.start &&
           (!compacted || std::ranges::any_of(reading.deliveries, has_it));
  });
}

int64_t Ledger::CountUnread() const {
  int64_t count = 0;
  for (const auto& [name, partition] : partitions_) {
    if (partition.groups.empty()) continue;
    std::set<Offset> read;
    for (const auto& [group, reading] : partition.groups) {
      for (const auto& delivery : reading.deliveries) {
        for (Offset at = delivery->offsets.first; at <= delivery->offsets.last(); ++at)
          read.insert(at);
      }
    }
    count += std::ranges::count_if(partition.records, [&](const Stored& stored) {
      return !read.contains(stored.record.offset);
    });
  }
  return count;
}

Ledger::Ledger(sim::World& world) : history_(world.history()) {
  size_t index = 0;
  for (const Event& event : history_.events()) Index(event, index++);
  for (auto& [name, partition] : partitions_) {
    partition.name = name;
    CompareWithLogs(world.cluster(), partition);
    partition.unclean &= partition.log.size() < partition.batches.size();
    DecideFates(partition);
    ReadRecords(partition);
  }
}

void Ledger::Index(const Event& event, size_t index) {
  const auto note = [&]<typename What>(const What& what, Partition& partition) {
    if constexpr (std::is_same_v<What, event::Appended>) {
      Append(partition, {&what, index});
    } else if constexpr (std::is_same_v<What, event::Sent>) {
      partition.sends.push_back({&what, index});
    } else if constexpr (std::is_same_v<What, event::Acknowledged>) {
      partition.acknowledgements.push_back({&what, index});
    } else if constexpr (std::is_same_v<What, event::Delivered>) {
      partition.groups[what.group].deliveries.push_back({&what, index});
    } else if constexpr (std::is_same_v<What, event::Committed>) {
      partition.groups[what.group].commits.push_back({&what, index});
    } else if constexpr (std::is_same_v<What, event::SkippedToEnd>) {
      Reading& reading = partition.groups[what.group];
      if (reading.deliveries.empty() && reading.commits.empty()) reading.start = what.offset;
    } else if constexpr (std::is_same_v<What, event::PartitionChanged>) {
      partition.unclean |= what.unclean;
    } else if constexpr (std::is_same_v<What, event::Removed>) {
      partition.compacted |= what.cause == event::Removed::kCompaction;
      if (what.cause == event::Removed::kDeleteRecords)
        partition.deleted_before = what.offsets.last() + 1;
    }
  };
  std::visit(
      [&](const auto& what) {
        if constexpr (requires { what.partition; }) {
          if (!what.partition.topic.starts_with("__")) note(what, partitions_[what.partition]);
        }
      },
      event.what);
  const auto* topic = std::get_if<event::TopicChanged>(&event.what);
  if (topic != nullptr && topic->change == event::TopicChanged::kDeleted)
    std::erase_if(partitions_,
                  [&](const auto& entry) { return entry.first.topic == topic->topic; });
}

}  // namespace ksim::fault
