#include "sim/protocol/topic_pattern.h"

#include <regex.h>

#include "re2/re2.h"

namespace ksim::sim {

struct TopicPattern::Compiled : RE2 {
  using RE2::RE2;
};

std::optional<TopicPattern> TopicPattern::Compile(const std::string& regex) {
  TopicPattern pattern;
  pattern.compiled_ = std::make_shared<const Compiled>(regex, RE2::Quiet);
  return pattern.compiled_->ok() ? std::optional(pattern) : std::nullopt;
}

bool TopicPattern::Matches(std::string_view topic) const {
  return RE2::FullMatch(topic, *compiled_);
}

struct PosixPattern::Compiled {
  explicit Compiled(const std::string& text)
      : valid(regcomp(&regex, text.c_str(), REG_EXTENDED | REG_NOSUB) == 0) {}
  ~Compiled() {
    if (valid) regfree(&regex);
  }

  regex_t regex{};
  bool valid;
};

std::optional<PosixPattern> PosixPattern::Compile(const std::string& regex) {
  PosixPattern pattern;
  pattern.compiled_ = std::make_shared<const Compiled>(regex);
  return pattern.compiled_->valid ? std::optional(pattern) : std::nullopt;
}

bool PosixPattern::FoundIn(std::string_view topic) const {
  return regexec(&compiled_->regex, std::string(topic).c_str(), 0, nullptr, 0) == 0;
}

}  // namespace ksim::sim
