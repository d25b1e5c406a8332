#include "fault/check/group_checks.h"

#include <algorithm>
#include <optional>

#include "fmt/format.h"

namespace ksim::fault {
namespace {

using Partition = Ledger::Partition;
using Reading = Ledger::Reading;

// Just over the default auto.commit.interval.ms.
constexpr absl::Duration kPrompt = absl::Seconds(6);

const Reading& ReadingOf(const Partition& partition, std::string_view group) {
  static const Reading& none = *new Reading;
  const auto found = partition.groups.find(group);
  return found == partition.groups.end() ? none : found->second;
}

// The first record beyond all that the group has read.
std::optional<Offset> FirstUnread(const Partition& partition, const Reading& reading) {
  Offset next = std::max(partition.deleted_before, reading.start);
  for (const auto& read : reading.deliveries) next = std::max(next, read->offsets.last() + 1);
  for (const auto& [record, batch] : partition.records) {
    if (record.offset >= next) return record.offset;
  }
  return std::nullopt;
}

bool CommitsPromptly(const Ledger& ledger, const Reading& reading) {
  auto commit = reading.commits.begin();
  return std::ranges::all_of(reading.deliveries, [&](const auto& read) {
    while (commit != reading.commits.end() && (*commit)->offset <= read->offsets.last()) ++commit;
    return commit != reading.commits.end() &&
           ledger.TimeOf(commit->index) <= ledger.TimeOf(read.index) + kPrompt;
  });
}

bool CommitsOneShort(const Reading& reading) {
  return reading.deliveries.empty() ||
         (!reading.commits.empty() &&
          reading.commits.back()->offset == reading.deliveries.back()->offsets.last());
}

// The last event after which a commit could rightly fail.
size_t LastUpset(const History& history) {
  size_t index = history.events().size();
  while (--index > 0) {
    const auto& what = history.events()[index].what;
    if (std::holds_alternative<event::FaultFired>(what) ||
        std::holds_alternative<event::FaultEnded>(what) ||
        std::holds_alternative<event::GroupChanged>(what) ||
        std::holds_alternative<event::AssignmentChanged>(what) ||
        std::holds_alternative<event::NodeChanged>(what))
      break;
  }
  return index;
}

std::optional<Violation> CheckStuckCommits(const Ledger& ledger, const Reading& reading,
                                           size_t last_upset) {
  size_t since = last_upset;
  Offset highest = -1;
  for (const auto& commit : reading.commits) {
    if (commit->offset > highest) since = std::max(since, commit.index);
    highest = std::max(highest, commit->offset);
  }
  const auto first = std::ranges::find_if(reading.deliveries, [&](const auto& read) {
    return read.index > since && read->offsets.last() >= highest;
  });
  if (first == reading.deliveries.end() ||
      ledger.TimeOf(reading.deliveries.back().index) < ledger.TimeOf(first->index) + 2 * kPrompt)
    return std::nullopt;
  const RecordName record{(*first)->partition, std::max<Offset>(highest, 0)};
  return Violation{promise::kCommits,
                   fmt::format("group {} goes on reading, but no longer commits: it is stuck at {}",
                               (*first)->group, ToString(record)),
                   record,
                   {first->index, reading.deliveries.back().index}};
}

std::optional<Violation> CheckOffByOne(const Reading& reading) {
  for (const auto& commit : reading.commits) {
    bool had_it = false;
    for (const auto& read : reading.deliveries) {
      if (read.index < commit.index) had_it = read->offsets.last() == commit->offset;
      if (read.index < commit.index || !had_it || read->offsets.first != commit->offset) continue;
      const RecordName record{commit->partition, commit->offset};
      return Violation{promise::kCommits,
                       fmt::format("group {} commits the offset of its last record, not that of "
                                   "the next, so it is given {} again",
                                   commit->group, ToString(record)),
                       record,
                       {commit.index, read.index}};
    }
  }
  return std::nullopt;
}

}  // namespace

void GroupHabits::Learn(const Ledger& ledger) {
  if (!std::exchange(learnt_, true)) {
    for (const auto& [name, partition] : ledger.partitions()) {
      for (const auto& [group, reading] : partition.groups) {
        if (!group.empty() && !reading.deliveries.empty())
          habits_[{std::string(group), std::string(name.topic)}];
      }
    }
  }
  for (auto& [who, habits] : habits_) {
    for (const auto& [name, partition] : ledger.partitions()) {
      if (name.topic != who.second) continue;
      const Reading& reading = ReadingOf(partition, who.first);
      habits.reads_all &= !FirstUnread(partition, reading);
      habits.commits_promptly &= CommitsPromptly(ledger, reading);
      habits.commits_one_short &= CommitsOneShort(reading);
    }
  }
}

std::vector<Violation> GroupHabits::Check(const Ledger& ledger) const {
  std::vector<Violation> found;
  const size_t last_upset = LastUpset(ledger.history());
  for (const auto& [who, habits] : habits_) {
    for (const auto& [name, partition] : ledger.partitions()) {
      if (name.topic != who.second || partition.unclean) continue;
      const Reading& reading = ReadingOf(partition, who.first);
      std::optional<Violation> violation;
      if (const std::optional<Offset> unread =
              habits.reads_all ? FirstUnread(partition, reading) : std::nullopt) {
        const RecordName record{name, *unread};
        violation = {
            promise::kProgress,
            fmt::format("all has healed, and group {} never reads {}", who.first, ToString(record)),
            record};
      }
      if (!violation && habits.commits_promptly)
        violation = CheckStuckCommits(ledger, reading, last_upset);
      if (!violation && habits.commits_one_short) violation = CheckOffByOne(reading);
      if (violation) found.push_back(*std::move(violation));
    }
  }
  return found;
}

absl::Duration RecoveryTime(const Ledger& ledger) {
  absl::Duration longest;
  for (const auto& ended : ledger.history().All<event::FaultEnded>()) {
    for (const auto& [name, partition] : ledger.partitions()) {
      Offset backlog = -1;
      for (const auto& [record, batch] : partition.records) {
        if (ledger.TimeOf(batch->appended.index) <= ended.time) backlog = record.offset;
      }
      for (const auto& [group, reading] : partition.groups) {
        const auto done = std::ranges::find_if(
            reading.deliveries, [&](const auto& read) { return read->offsets.last() >= backlog; });
        if (backlog >= 0 && !group.empty() && done != reading.deliveries.end())
          longest = std::max(longest, ledger.TimeOf(done->index) - ended.time);
      }
    }
  }
  return longest;
}

}  // namespace ksim::fault
