// All that a run's processes did to the world outside them, and the input that led to each act.

#ifndef FAULT_CHECK_OUTPUTS_H_
#define FAULT_CHECK_OUTPUTS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fault/check/ledger.h"

namespace ksim::fault {

struct OutputName {
  enum Type : uint8_t { kTopic, kCalls, kRows, kEmits };

  Type type;
  std::string name;

  friend auto operator<=>(const OutputName&, const OutputName&) = default;
};

// "topic invoices"
std::string ToString(const OutputName& output);

// A readable record, a dependency's call or row, or what was given to Env::Emit.
struct Effect {
  NullableBytes key;
  NullableBytes value;
  std::string_view process;
  size_t event;
  bool setup;  // Whether a consumer did this before it had been given a record.
};

struct Output {
  std::vector<Effect> effects;  // In order; a topic's, partition by partition.
  std::set<std::string_view> writers;
  // For a topic: whether all its writers have these settings.
  bool transactional = true;
  bool idempotent = true;
  bool acks_all = true;
};

class Outputs {
 public:
  explicit Outputs(const Ledger& ledger);

  const std::map<OutputName, Output>& all() const { return outputs_; }
  // Empty if nothing was written to it.
  const Output& operator[](const OutputName& name) const;
  // The topics that the output's writers read, less those that they write themselves.
  std::set<std::string> InputsOf(const Output& output) const;
  // Whether its writers were given any record twice, other than to restore their own state.
  bool HadRedelivery(const Output& output) const;

 private:
  bool Writes(const Output& output, std::string_view topic) const;

  const Ledger& ledger_;
  std::map<OutputName, Output> outputs_;
};

// Finds the input records that an effect speaks of, by the words that only they contain.
class Tracer {
 public:
  Tracer(const Ledger& ledger, const std::set<std::string>& topics);

  // One of each content.
  const std::vector<const Record*>& records() const { return records_; }
  // Those whose whole value, or whose own key, the effect contains.
  std::vector<const Record*> Quoted(const Effect& effect) const;
  // One that it quotes or, failing that, shares a word with; or null.
  const Record* Origin(const Effect& effect) const;

 private:
  std::vector<const Record*> Sharing(const Effect& effect) const;

  std::vector<const Record*> records_;
  std::unordered_map<std::string_view, const Record*> by_word_;  // Null for a common word.
  std::unordered_map<std::string_view, int> key_counts_;
};

}  // namespace ksim::fault

#endif  // FAULT_CHECK_OUTPUTS_H_
