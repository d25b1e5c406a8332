#include "cli/narrator.h"

#include <ostream>
#include <utility>

#include "absl/strings/str_split.h"
#include "fmt/format.h"

namespace ksim::cli {
namespace {

constexpr size_t kWidth = 80;

std::string Offsets(const event::Range& range) {
  return range.count == 1 ? fmt::format("offset {}", range.first)
                          : fmt::format("offsets {}-{}", range.first, range.last());
}

std::string Clock(absl::Duration time) {
  const int64_t millis = absl::ToInt64Milliseconds(time);
  return fmt::format("{:>4}:{:02}.{:03}  ", millis / 60'000, millis / 1000 % 60, millis % 1000);
}

}  // namespace

void Narrator::Tell(std::ostream& out) {
  std::string last;
  for (; next_ < history_.events().size(); ++next_) {
    const Event& event = history_.events()[next_];
    const std::string sentence = std::visit(
        [&](const auto& what) -> std::string {
          if constexpr (requires { Sentence(what); }) return Sentence(what);
          return "";
        },
        event.what);
    if (!sentence.empty() && std::exchange(last, sentence) != sentence)
      Say(out, Clock(event.time), sentence);
  }
}

std::string Narrator::Sentence(const event::Appended& appended) const {
  if (appended.partition.topic != topic_) return "";
  return fmt::format("broker {} stores {} of {}", appended.broker, Offsets(appended.offsets),
                     topic_);
}

std::string Narrator::Sentence(const event::Delivered& delivered) const {
  if (delivered.partition.topic != topic_) return "";
  return fmt::format("{} reads {}", delivered.process, Offsets(delivered.offsets));
}

std::string Narrator::Sentence(const event::Committed& committed) const {
  if (committed.partition.topic != topic_) return "";
  return fmt::format("group {} commits offset {}", committed.group, committed.offset);
}

std::string Narrator::Sentence(const event::GroupChanged& group) const {
  if (group.group != group_ || !group.reason.ends_with("timed out")) return "";
  return fmt::format("group {} drops a member whose session has timed out", group_);
}

std::string Narrator::Sentence(const event::NodeChanged& node) {
  if (node.change == event::NodeChanged::kStarted) {
    return node.node.starts_with("broker-") ? "the brokers start again"
                                            : fmt::format("{} starts", node.node);
  }
  return node.error.empty() ? "" : fmt::format("{} stops: {}", node.node, node.error);
}

std::string Narrator::Sentence(const event::FaultFired& fault) {
  return "FAULT: " + fault.description;
}

void Say(std::ostream& out, std::string_view margin, std::string_view text) {
  std::string line(margin);
  for (const std::string_view word : absl::StrSplit(text, ' ')) {
    if (line.size() > margin.size() && line.size() + 1 + word.size() > kWidth) {
      out << std::exchange(line, std::string(margin.size(), ' ')) << "\n";
    }
    if (line.size() > margin.size()) line += ' ';
    line += word;
  }
  out << line << "\n";
}

}  // namespace ksim::cli
