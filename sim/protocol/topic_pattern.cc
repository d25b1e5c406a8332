#include "sim/protocol/topic_pattern.h"

#include <regex.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace ksim::sim {

namespace {

// regcomp expands counted repeats, and back-references take exponential time. The brokers' RE2
// refuses the second, and the first beyond a thousand.
bool IsTame(std::string_view regex) {
  constexpr int64_t kMaxExpandedSize = 4096;
  std::vector<int64_t> sizes = {0};  // Of each open group.
  int64_t last = 0;
  for (size_t i = 0; i < regex.size() && sizes.back() <= kMaxExpandedSize; ++i) {
    const char letter = regex[i];
    if (letter == '\\' && ++i < regex.size() && absl::ascii_isdigit(regex[i])) return false;
    if (letter == '(') {
      sizes.push_back(0);
    } else if (letter == ')' && sizes.size() > 1) {
      last = sizes.back() + 1;
      sizes.pop_back();
      sizes.back() += last;
    } else if (letter == '{' || letter == '+') {
      const size_t end = letter == '+' ? i : std::min(regex.find('}', i), regex.size());
      int32_t most = 2;
      for (const std::string_view bound :
           absl::StrSplit(regex.substr(i + 1, end - i - (letter == '{' ? 1 : 0)), ',')) {
        if (int32_t count = 0; absl::SimpleAtoi(bound, &count)) most = std::max(most, count);
      }
      sizes.back() += last * (most - 1);
      last *= most;
      i = end;
    } else {
      sizes.back() += 1;
      if (letter != '*' && letter != '?') last = 1;
    }
  }
  return regex.size() <= kMaxExpandedSize && sizes.back() <= kMaxExpandedSize;
}

}  // namespace

struct TopicPattern::Compiled {
  explicit Compiled(const std::string& text)
      : valid(regcomp(&regex, text.c_str(), REG_EXTENDED) == 0) {}
  ~Compiled() {
    if (valid) regfree(&regex);
  }

  regex_t regex{};
  bool valid;
};

std::optional<TopicPattern> TopicPattern::Compile(const std::string& regex) {
  if (!IsTame(regex)) return std::nullopt;
  TopicPattern pattern;
  // Java wraps each pattern in a group that does not capture.
  pattern.compiled_ = std::make_shared<const Compiled>(
      absl::StrReplaceAll(regex, {{"\\\\", "\\\\"}, {"\\d", "[0-9]"}, {"(?:", "("}}));
  return pattern.compiled_->valid ? std::optional(pattern) : std::nullopt;
}

ptrdiff_t TopicPattern::Match(std::string_view topic) const {
  regmatch_t match{};
  return regexec(&compiled_->regex, std::string(topic).c_str(), 1, &match, 0) == 0
             ? match.rm_eo - match.rm_so
             : -1;
}

}  // namespace ksim::sim
