// Tells what a stretch of history did to one topic, in plain sentences.

#ifndef CLI_NARRATOR_H_
#define CLI_NARRATOR_H_

#include <cstddef>
#include <iosfwd>
#include <string>
#include <string_view>

#include "sim/history/history.h"

namespace ksim::cli {

class Narrator {
 public:
  // The story starts after what `history` holds now. `group` is the one that reads `topic`.
  Narrator(const History& history, std::string topic, std::string group)
      : history_(history),
        next_(history.events().size()),
        topic_(std::move(topic)),
        group_(std::move(group)) {}

  // Writes a line for each event of note since the last call.
  void Tell(std::ostream& out);

 private:
  // Empty for an event that is not part of the story.
  std::string Sentence(const event::Appended& appended) const;
  std::string Sentence(const event::Delivered& delivered) const;
  std::string Sentence(const event::Committed& committed) const;
  std::string Sentence(const event::GroupChanged& group) const;
  static std::string Sentence(const event::NodeChanged& node);
  static std::string Sentence(const event::FaultFired& fault);

  const History& history_;
  size_t next_;
  std::string topic_;
  std::string group_;
};

// Writes `text` after `margin`, wrapped to fit a terminal.
void Say(std::ostream& out, std::string_view margin, std::string_view text);

}  // namespace ksim::cli

#endif  // CLI_NARRATOR_H_
