#include "fault/check/log_checks.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "fmt/format.h"

namespace ksim::fault {
namespace {

using Batch = Ledger::Batch;
using Partition = Ledger::Partition;

std::vector<Seen<event::Acknowledged>> LostWrites(const Partition& partition) {
  std::set<std::pair<const sim::RecordBatch*, Offset>> stored;
  for (const Batch* batch : partition.log) {
    if (batch->sent.what == nullptr) continue;
    stored.emplace(batch->sent->batch.get(), batch->appended->offsets.first);
    stored.emplace(batch->sent->batch.get(), -1);
  }
  std::vector<Seen<event::Acknowledged>> lost;
  for (const auto& told : partition.acknowledgements) {
    if (told->error == ErrorCode::kNone &&
        !stored.contains({told->batch.get(), told->offsets.first}))
      lost.push_back(told);
  }
  return lost;
}

std::optional<Violation> CheckDurability(const Partition& partition) {
  for (const auto& told : LostWrites(partition)) {
    const auto sent = std::ranges::find(partition.sends, told->batch,
                                        [](const auto& send) { return send->batch; });
    if (sent == partition.sends.end() || (*sent)->acks != -1) continue;
    const RecordName record{partition.name, told->offsets.first};
    return Violation{promise::kDurability,
                     fmt::format("{} was told under acks=all that {} is stored, and it is gone",
                                 told->process, ToString(record)),
                     record,
                     {told.index}};
  }
  const auto [broker, offset] = partition.divergence;
  if (broker == kNoBroker) return std::nullopt;
  const RecordName record{partition.name, offset};
  return Violation{promise::kDurability,
                   fmt::format("broker-{} is in sync, and differs from its leader at {}", broker,
                               ToString(record)),
                   record};
}

// Without a retry of the application's own, an idempotent producer's batch is stored once.
std::optional<Violation> CheckIdempotence(const Partition& partition) {
  std::map<const event::Sent*, const Batch*> first;
  for (const Batch* batch : partition.log) {
    if (batch->sent.what == nullptr || !batch->sent->batch->producer.valid()) continue;
    const auto [earlier, is_first] = first.emplace(batch->sent.what, batch);
    if (is_first) continue;
    const RecordName record{partition.name, batch->appended->offsets.first};
    return Violation{promise::kNoDuplicate,
                     fmt::format("an idempotent batch of {} is stored again at {}",
                                 batch->sent->process, ToString(record)),
                     record,
                     {earlier->second->appended.index, batch->appended.index}};
  }
  return std::nullopt;
}

std::optional<Violation> CheckReads(const Partition& partition) {
  for (const auto& [group, reading] : partition.groups) {
    for (const auto& read : reading.deliveries) {
      const RecordName record{partition.name, read->offsets.first};
      const Batch* batch = partition.BatchAt(record.offset);
      const auto broken = [&](std::string_view promise, std::string_view which) {
        return Violation{
            promise,
            fmt::format("{} read {}, which {}", read->process, ToString(record), which),
            record,
            {read.index}};
      };
      if (batch == nullptr || batch->appended->leader_epoch != read->leader_epoch)
        return broken(promise::kDurability, "was then taken back");
      if (read->read_committed && batch->fate != Batch::kReadable)
        return broken(promise::kIsolation, "was never committed");
    }
  }
  return std::nullopt;
}

// Where a group starts is its own choice. From there on, it must get all that it goes past.
std::optional<Violation> CheckSkips(const Partition& partition, std::string_view group,
                                    const Ledger::Reading& reading) {
  if (group.empty() || reading.deliveries.empty() || partition.compacted) return std::nullopt;
  std::vector<event::Range> read;
  Offset passed = reading.commits.empty() ? 0 : reading.commits.back()->offset;
  for (const auto& delivery : reading.deliveries) {
    read.push_back(delivery->offsets);
    passed = std::max(passed, delivery->offsets.last());
  }
  std::ranges::sort(read, {}, &event::Range::first);
  const Offset start =
      std::max(reading.deliveries.front()->offsets.first, partition.deleted_before);
  auto next = read.begin();
  for (const auto& [stored, batch] : partition.records) {
    while (next != read.end() && next->last() < stored.offset) ++next;
    if (stored.offset < start || stored.offset >= passed ||
        (next != read.end() && Covers(*next, stored.offset)))
      continue;
    const RecordName record{partition.name, stored.offset};
    return Violation{
        promise::kNoSkip,
        fmt::format("group {} went past {} and was never given it", group, ToString(record)),
        record};
  }
  return std::nullopt;
}

std::optional<Violation> CheckAtomicity(const Ledger& ledger) {
  std::map<int64_t, Seen<event::TransactionEnded>> outcomes;
  size_t index = 0;
  for (const Event& event : ledger.history().events()) {
    if (const auto* ended = std::get_if<event::TransactionEnded>(&event.what))
      outcomes[ended->transaction] = {ended, index};
    ++index;
  }
  std::map<int64_t, const Batch*> firsts;
  for (const auto& [name, partition] : ledger.partitions()) {
    for (const Batch* batch : partition.log) {
      if (batch->sent.what == nullptr || batch->sent->transaction == 0 ||
          batch->fate == Batch::kUndecided || partition.unclean)
        continue;
      const Batch* first = firsts.emplace(batch->sent->transaction, batch).first->second;
      const bool committed = batch->fate == Batch::kReadable;
      const auto told = outcomes.find(batch->sent->transaction);
      const bool misled = told != outcomes.end() && told->second->committed != committed;
      if (!misled && first->fate == batch->fate) continue;
      const RecordName record{name, batch->appended->offsets.first};
      return Violation{
          promise::kAtomicity,
          fmt::format("a transaction of {} is torn: {} is {}, but {}", batch->sent->process,
                      ToString(record), committed ? "committed" : "aborted",
                      misled ? "its producer was told otherwise" : "another part of it is not"),
          record,
          {misled ? told->second.index : first->appended.index}};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Violation> CheckLogs(const Ledger& ledger) {
  std::vector<Violation> found;
  const auto note = [&](std::optional<Violation> violation) {
    if (violation) found.push_back(*std::move(violation));
  };
  for (const auto& [name, partition] : ledger.partitions()) {
    // After an unclean election, Kafka promises nothing of the past.
    if (partition.unclean) continue;
    note(CheckDurability(partition));
    note(CheckIdempotence(partition));
    note(CheckReads(partition));
    for (const auto& [group, reading] : partition.groups)
      note(CheckSkips(partition, group, reading));
  }
  note(CheckAtomicity(ledger));
  return found;
}

int64_t CountLostWrites(const Ledger& ledger) {
  int64_t records = 0;
  for (const auto& [name, partition] : ledger.partitions()) {
    for (const auto& told : LostWrites(partition)) records += told->offsets.count;
  }
  return records;
}

}  // namespace ksim::fault
