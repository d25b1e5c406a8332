#include "sim/protocol/topic_pattern.h"

#include <regex.h>

#include "absl/strings/str_replace.h"

namespace ksim::sim {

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
