// Faults in words. One phrase describes a fault in a history and stands for it in a script:
//
//   kill billing before OffsetCommit number 2, for 5s

#ifndef FAULT_PHRASES_H_
#define FAULT_PHRASES_H_

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "fault/spec.h"

namespace ksim::fault {

// A word of a phrase. One that was quoted is never a keyword.
struct Word {
  std::string text;
  bool quoted = false;
  size_t column = 0;
};

struct Mistake {
  size_t word;  // Its index, or the number of words if one is missing.
  std::string message;
};

// Splits a line at spaces, tabs and commas, up to a # that starts a word. Double quotes keep a word
// together, with C's escapes. A mistake's `word` is its column. Columns count characters from 1.
std::variant<std::vector<Word>, Mistake> SplitWords(std::string_view line);

std::string ToString(const Spec& spec);
// Keywords, requests and error names may be in any letter case.
// `other_commands` are offered for a first word that is misspelt.
std::variant<Spec, Mistake> ParsePhrase(std::span<const Word> words,
                                        const std::set<std::string>& other_commands = {});

// As in `Kind`, without the k: "CrashBroker".
std::string_view KindName(Kind kind);
// The number in "broker-2".
std::optional<BrokerId> BrokerNamed(std::string_view name);
// "orders/0"
std::optional<TopicPartition> PartitionNamed(std::string_view name);
// Whether a broker can answer with it.
bool IsRefusal(ErrorCode error);

}  // namespace ksim::fault

#endif  // FAULT_PHRASES_H_
