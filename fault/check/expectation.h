// What is the same about one output in every run without faults, however those runs differ in
// timing, batching and who does the work. Only that much can be demanded of a run with faults.

#ifndef FAULT_CHECK_EXPECTATION_H_
#define FAULT_CHECK_EXPECTATION_H_

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "fault/check/outputs.h"

namespace ksim::fault {

using Bytes = std::optional<std::string>;

// An effect's or a record's content.
struct Item {
  static Item Of(const auto& source) { return {Bytes(source.key), Bytes(source.value)}; }

  Bytes key;
  Bytes value;

  friend auto operator<=>(const Item&, const Item&) = default;
};

// A digest of the topics that an output is made from.
struct Intake {
  Intake(const Ledger& ledger, const std::set<std::string>& topics);

  std::vector<size_t> contents;  // Sorted hashes.
  size_t offsets = 0;
};

// The latest effect for each key, where that is not a deletion.
std::map<Bytes, const Effect*> LatestByKey(const Output& output);

// The first record of `topic` that the output does not quote, or null.
const Record* Unquoted(const Ledger& ledger, const Output& output, const std::string& topic,
                       const std::set<Item>& excused);

struct Expectation {
  Expectation(const Expectation&) = delete;
  struct Count {
    int least = 0;
    int most = 0;
  };

  struct Expected {
    Count count;
    std::optional<Item> origin;  // The input that it comes from.
    int lane = -1;               // In `lanes`.
  };

  // From the plainest run. The others then narrow it.
  Expectation(const Ledger& ledger, const Outputs& outputs, const OutputName& name);
  void Narrow(const Ledger& ledger, const Output& output);

  // An item that should have come after another of its lane, and did not; or null.
  const Item* OutOfOrder(const Output& output, bool unkeyed_too) const;

  std::set<std::string> inputs;
  Intake intake;
  bool transactional;
  bool idempotent;
  bool acks_all;
  // Emitted events from processes that also write to a topic or dependency only tell of that work.
  bool commentary;

  bool same_intake = true;
  bool same_offsets = true;

  std::map<Item, Expected> items;
  bool same_items = true;
  std::map<Bytes, int> key_counts;
  bool same_key_counts = true;
  std::map<Bytes, Bytes> latest;  // Less the keys that varied.
  bool same_latest = true;
  std::set<std::string> quoted;  // Inputs whose every record the output quotes.

  // The effects of one key's records, in order. The first lane has those without a key.
  std::vector<std::vector<const Item*>> lanes{1};
  bool same_keyed_order = true;
  bool same_order = true;
};

}  // namespace ksim::fault

#endif  // FAULT_CHECK_EXPECTATION_H_
