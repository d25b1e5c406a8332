// Subscriptions by regular expression.

#ifndef SIM_PROTOCOL_TOPIC_PATTERN_H_
#define SIM_PROTOCOL_TOPIC_PATTERN_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ksim::sim {

class TopicPattern {
 public:
  // Nothing if `regex` is not a valid POSIX extended expression, \d, \w and \s aside.
  static std::optional<TopicPattern> Compile(const std::string& regex);

  // librdkafka matches anywhere in a name, and brokers match the whole of it.
  bool FoundIn(std::string_view topic) const { return Match(topic) >= 0; }
  bool Matches(std::string_view topic) const { return Match(topic) == std::ssize(topic); }

 private:
  struct Compiled;

  // The length of the longest match at the first place with one, or -1.
  ptrdiff_t Match(std::string_view topic) const;

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_TOPIC_PATTERN_H_
