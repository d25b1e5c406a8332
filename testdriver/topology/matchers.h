// GoogleTest's view of what an OutputTopic returns.
//
// Under any matcher, a mismatch gives the stream time for which each window, suppression or join is
// still waiting. RecordsAre also names the first record that differs.

#ifndef TESTDRIVER_TOPOLOGY_MATCHERS_H_
#define TESTDRIVER_TOPOLOGY_MATCHERS_H_

#include <algorithm>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "testdriver/topology/harness.h"

namespace ksim::streams {

template <typename K, typename V>
void PrintTo(const TypedRecord<K, V>& record, std::ostream* out) {
  const auto text = [](const auto& part) { return part ? testing::PrintToString(*part) : "null"; };
  *out << text(record.key) << '=' << text(record.value);
  if (record.timestamp) *out << " at " << absl::ToUnixMillis(*record.timestamp) << " ms";
  if (record.partition) *out << " in partition " << *record.partition;
  for (const Header& header : record.headers)
    *out << ", " << header.key << ": " << text(header.value);
}

template <typename T>
void PrintTo(const ReadResult<T>& result, std::ostream* out) {
  *out << testing::PrintToString(static_cast<const std::vector<T>&>(result));
  for (const std::string& held : result.harness->DescribeHeld()) *out << "\n  (" << held << ')';
}

// Exactly these records, in order. A timestamp, a partition or headers count only where given.
template <typename K, typename V>
class RecordsAre {
 public:
  using is_gtest_matcher = void;

  explicit RecordsAre(std::vector<TypedRecord<K, V>> expected) : expected_(std::move(expected)) {}
  RecordsAre(std::initializer_list<TypedRecord<K, V>> expected) : expected_(expected) {}
  RecordsAre() = default;

  bool MatchAndExplain(const TypedRecords<K, V>& actual, std::ostream* out) const {
    const auto [wanted, got] = std::ranges::mismatch(expected_, actual, Matches);
    if (wanted == expected_.end() && got == actual.end()) return true;
    if (out == nullptr) return false;
    *out << "where record " << wanted - expected_.begin() << " is "
         << (got == actual.end() ? "missing" : testing::PrintToString(*got)) << " and should be "
         << (wanted == expected_.end() ? "absent" : testing::PrintToString(*wanted));
    return false;
  }
  void DescribeTo(std::ostream* out) const { *out << "is " << testing::PrintToString(expected_); }
  void DescribeNegationTo(std::ostream* out) const {
    *out << "is not " << testing::PrintToString(expected_);
  }

 private:
  static bool Matches(const TypedRecord<K, V>& wanted, const TypedRecord<K, V>& got) {
    return wanted.key == got.key && wanted.value == got.value &&
           (!wanted.timestamp || wanted.timestamp == got.timestamp) &&
           (!wanted.partition || wanted.partition == got.partition) &&
           (wanted.headers.empty() || wanted.headers == got.headers);
  }

  std::vector<TypedRecord<K, V>> expected_;
};

}  // namespace ksim::streams

#endif  // TESTDRIVER_TOPOLOGY_MATCHERS_H_
