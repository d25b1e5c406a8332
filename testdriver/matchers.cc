#include "testdriver/matchers.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace ksim {
namespace {

using ::testing::Matcher;
using ::testing::MatchResultListener;
using ::testing::PrintToString;

template <typename Subject>
class Described final : public ::testing::MatcherInterface<const Subject&> {
 public:
  using Check = std::function<bool(const Subject&, MatchResultListener&)>;

  Described(std::string description, Check check)
      : description_(std::move(description)), check_(std::move(check)) {}

  bool MatchAndExplain(const Subject& subject, MatchResultListener* listener) const override {
    return check_(subject, *listener);
  }
  void DescribeTo(std::ostream* out) const override { *out << description_; }

 private:
  std::string description_;
  Check check_;
};

template <typename Subject>
Matcher<const Subject&> That(std::string description, typename Described<Subject>::Check check) {
  return Matcher<const Subject&>(new Described<Subject>(std::move(description), std::move(check)));
}

std::string List(const std::vector<Offset>& offsets) {
  return offsets.empty() ? "none" : absl::StrJoin(offsets, ", ");
}

}  // namespace

Matcher<const History&> Redelivered(const std::string& topic, const std::vector<Offset>& offsets) {
  return Redelivered(TopicPartition{topic, 0}, offsets);
}

Matcher<const History&> Redelivered(const TopicPartition& partition,
                                    const std::vector<Offset>& offsets) {
  return That<History>(
      absl::StrCat("repeats these offsets of ", ToString(partition), ": ", List(offsets)),
      [=](const History& history, MatchResultListener& why) {
        const std::map<Offset, int> counts = history.DeliveryCounts(partition);
        std::vector<Offset> repeated;
        for (const auto& [offset, count] : counts) {
          if (count > 1) repeated.push_back(offset);
        }
        // A mistyped name must not pass for a run without repeats.
        why << (counts.empty() ? "\nwhere no group read " + ToString(partition)
                               : "\nwhich repeats: " + List(repeated));
        return !counts.empty() && std::ranges::is_permutation(repeated, offsets);
      });
}

Matcher<const History&> Committed(const std::string& group, const TopicPartition& partition,
                                  Offset offset) {
  return That<History>(
      absl::StrCat("has group ", group, " last commit ", offset, " for ", ToString(partition)),
      [=](const History& history, MatchResultListener& why) {
        std::vector<Offset> commits;
        for (const auto& commit : history.All<event::Committed>()) {
          if (commit.group == group &&
              commit.partition == event::Partition{partition.topic, partition.partition})
            commits.push_back(commit.offset);
        }
        why << "\nwhere its commits were: " << List(commits);
        return !commits.empty() && commits.back() == offset;
      });
}

Matcher<const History&> Emitted(const std::string& name,
                                const Matcher<const std::vector<std::string>&>& details) {
  return That<History>(
      absl::StrCat("has \"", name, "\" events whose list ",
                   ::testing::DescribeMatcher<const std::vector<std::string>&>(details)),
      [=](const History& history, MatchResultListener& why) {
        const std::vector<std::string> emitted = history.Emitted(name);
        why << "\nwhere they were " << PrintToString(emitted);
        return details.Matches(emitted);
      });
}

Matcher<const History&> Logged(const std::string& text) {
  return That<History>(
      "logs " + PrintToString(text), [=](const History& history, MatchResultListener& /*why*/) {
        return std::ranges::any_of(history.All<event::Logged>(), [&](const event::Logged& line) {
          return absl::StrContains(line.message, text);
        });
      });
}

Matcher<const Record&> IsRecord(NullableBytes key, NullableBytes value) {
  const auto print = [](NullableBytes bytes) { return bytes ? PrintToString(*bytes) : "null"; };
  return That<Record>(
      absl::StrCat("is ", print(key), "=", print(value)),
      [key = std::optional<std::string>(key), value = std::optional<std::string>(value)](
          const Record& record, MatchResultListener& /*why*/) {
        return record.key == key && record.value == value;
      });
}

namespace testdriver_internal {

bool StatusMatcher::MatchAndExplain(const absl::Status& status, std::ostream* explanation) const {
  if (explanation != nullptr)
    *explanation << (status.ok() ? "which is OK" : "which says: ") << status.message();
  return (code_ ? ErrorCodeOf(status) == *code_ : !status.ok()) &&
         absl::StrContains(status.message(), text_);
}

void StatusMatcher::DescribeTo(std::ostream* out) const {
  *out << (code_ == ErrorCode::kNone ? "is OK"
           : code_                   ? "fails with " + ErrorName(*code_)
                                     : "fails");
  if (!text_.empty()) *out << ", saying " << PrintToString(text_);
}

void StatusMatcher::DescribeNegationTo(std::ostream* out) const {
  *out << "not (";
  DescribeTo(out);
  *out << ")";
}

}  // namespace testdriver_internal
}  // namespace ksim
