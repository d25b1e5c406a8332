// A finished run, indexed for the checkers: what became of each batch, and who read and committed
// what. It is worked out from the history and the bytes in the logs, with none of the brokers'
// logic.

#ifndef FAULT_CHECK_LEDGER_H_
#define FAULT_CHECK_LEDGER_H_

#include <cstddef>
#include <deque>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/history/history.h"
#include "sim/protocol/record_batch.h"

namespace ksim::sim {
class World;
}  // namespace ksim::sim

namespace ksim::fault {

// An event of a known type, and its place in the history.
template <typename What>
struct Seen {
  const What* operator->() const { return what; }

  const What* what = nullptr;
  size_t index = 0;
};

inline bool Covers(const event::Range& range, Offset offset) {
  return range.first <= offset && offset <= range.last();
}

class Ledger {
 public:
  struct Batch {
    enum Fate : uint8_t { kLost, kReadable, kAborted, kUndecided };

    Seen<event::Appended> appended;
    Seen<event::Sent> sent;  // Empty if no simulated client wrote it.
    Fate fate = kLost;
  };

  struct Stored {
    Record record;
    const Batch* batch;
  };

  struct Reading {
    std::vector<Seen<event::Delivered>> deliveries;
    std::vector<Seen<event::Committed>> commits;
    Offset start = 0;  // Later, if the group chose to begin at the end.
  };

  struct Partition {
    // The surviving batch that holds the offset, or null.
    const Batch* BatchAt(Offset offset) const;
    // False for a record that Kafka lets a group miss: one from before the group began at the end,
    // or one that it was never given from a log that has been compacted.
    bool Owes(Offset offset) const;

    event::Partition name;
    std::deque<Batch> batches;    // Every append, in the order of time.
    std::vector<Batch*> log;      // Those that survived, by offset.
    std::vector<Stored> records;  // The readable ones, even if they have since been cleaned away.
    std::vector<Seen<event::Sent>> sends;
    std::vector<Seen<event::Acknowledged>> acknowledgements;
    std::map<std::string_view, Reading> groups;  // Consumers without a group are under "".
    bool unclean = false;  // Whether an unclean election may have cost records.
    bool compacted = false;
    Offset deleted_before = 0;  // On request, as opposed to by retention.
    std::pair<BrokerId, Offset> divergence{kNoBroker, 0};  // Of an in-sync replica from its leader.
  };

  explicit Ledger(sim::World& world);

  const History& history() const { return history_; }
  absl::Duration TimeOf(size_t event) const { return history_.events()[event].time; }
  // Without Kafka's internal topics.
  const std::map<event::Partition, Partition>& partitions() const { return partitions_; }
  // Readable records that no consumer was given, in topics that have a consumer.
  int64_t CountUnread() const;

 private:
  void Index(const Event& event, size_t index);

  const History& history_;
  std::map<event::Partition, Partition> partitions_;
};

}  // namespace ksim::fault

#endif  // FAULT_CHECK_LEDGER_H_
