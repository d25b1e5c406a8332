// GoogleTest matchers for histories, records and statuses. They are compiled once, here, so that a
// test that uses them compiles quickly.

#ifndef TESTDRIVER_MATCHERS_H_
#define TESTDRIVER_MATCHERS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "sim/history/history.h"

namespace ksim {

// Exactly these offsets were handed to some consumer group more than once. The first form is for a
// topic's partition 0.
::testing::Matcher<const History&> Redelivered(const std::string& topic,
                                               const std::vector<Offset>& offsets);
::testing::Matcher<const History&> Redelivered(const TopicPartition& partition,
                                               const std::vector<Offset>& offsets);

// The group's latest commit for the partition is `offset`.
::testing::Matcher<const History&> Committed(const std::string& group,
                                             const TopicPartition& partition, Offset offset);

// The details that were given to Env::Emit under `name`, in order.
::testing::Matcher<const History&> Emitted(
    const std::string& name, const ::testing::Matcher<const std::vector<std::string>&>& details);

// Some process or client logged a message that contains `text`.
::testing::Matcher<const History&> Logged(const std::string& text);

::testing::Matcher<const Record&> IsRecord(NullableBytes key, NullableBytes value);

namespace testdriver_internal {

class StatusMatcher {
 public:
  using is_gtest_matcher = void;

  StatusMatcher(std::optional<ErrorCode> code, std::string text)
      : code_(code), text_(std::move(text)) {}

  bool MatchAndExplain(const absl::Status& status, std::ostream* explanation) const;
  template <typename T>
  bool MatchAndExplain(const absl::StatusOr<T>& result, std::ostream* explanation) const {
    return MatchAndExplain(result.status(), explanation);
  }
  void DescribeTo(std::ostream* out) const;
  void DescribeNegationTo(std::ostream* out) const;

 private:
  std::optional<ErrorCode> code_;
  std::string text_;
};

}  // namespace testdriver_internal

// For absl::Status and absl::StatusOr.
inline testdriver_internal::StatusMatcher IsOk() { return {ErrorCode::kNone, ""}; }
inline testdriver_internal::StatusMatcher FailsWith(ErrorCode code, std::string text = "") {
  return {code, std::move(text)};
}
inline testdriver_internal::StatusMatcher FailsWith(std::string text) {
  return {std::nullopt, std::move(text)};
}

}  // namespace ksim

#endif  // TESTDRIVER_MATCHERS_H_
