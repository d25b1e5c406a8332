// Subscriptions by regular expression.

#ifndef SIM_PROTOCOL_TOPIC_PATTERN_H_
#define SIM_PROTOCOL_TOPIC_PATTERN_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ksim::sim {

// As brokers read one: RE2's syntax, matched against the whole name.
class TopicPattern {
 public:
  // Nothing if `regex` is not valid.
  static std::optional<TopicPattern> Compile(const std::string& regex);

  bool Matches(std::string_view topic) const;

 private:
  struct Compiled;

  std::shared_ptr<const Compiled> compiled_;
};

// As librdkafka reads one: POSIX's extended syntax, matched anywhere in the name.
class PosixPattern {
 public:
  // Nothing if `regex` is not valid.
  static std::optional<PosixPattern> Compile(const std::string& regex);

  bool FoundIn(std::string_view topic) const;

 private:
  struct Compiled;

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_TOPIC_PATTERN_H_
