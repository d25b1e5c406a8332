#include "fault/check/violation.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "fault/check/ledger.h"
#include "fmt/format.h"

namespace ksim::fault {
namespace {

constexpr size_t kMostLines = 14;

std::string Place(const event::Partition& partition, const event::Range& range) {
  return ToString({partition, range.first}) +
         (range.count > 1 ? absl::StrCat("-", range.last()) : "");
}

struct Sentence {
  std::string operator()(const event::Appended& e) const {
    if (!e.batch->control)
      return fmt::format("broker-{} stores {}", e.broker, Place(e.partition, e.offsets));
    return fmt::format("broker-{} marks a transaction {} at {}", e.broker,
                       sim::ReadMarker(*e.batch).commit ? "committed" : "aborted",
                       Place(e.partition, e.offsets));
  }
  std::string operator()(const event::Acknowledged& e) const {
    if (e.error == ErrorCode::kNone)
      return fmt::format("{} is told that {} is stored", e.process, Place(e.partition, e.offsets));
    return fmt::format(
        "{} fails to write {} to {}: {}", e.process,
        e.offsets.count == 1 ? "a record" : absl::StrCat(e.offsets.count, " records"),
        e.partition.topic, ErrorName(e.error));
  }
  std::string operator()(const event::Removed& e) const {
    constexpr std::string_view kWhy[] = {"truncates", "loses with its power", "expires", "deletes",
                                         "compacts"};
    return fmt::format("broker-{} {} {}", e.broker, kWhy[e.cause], Place(e.partition, e.offsets));
  }
  std::string operator()(const event::Delivered& e) const {
    return fmt::format("{} reads {}", e.process, Place(e.partition, e.offsets));
  }
  std::string operator()(const event::SkippedToEnd& e) const {
    return fmt::format("{} skips to the end, {}", e.process, ToString({e.partition, e.offset}));
  }
  std::string operator()(const event::Committed& e) const {
    return fmt::format("group {} commits {}", e.group, ToString({e.partition, e.offset}));
  }
  std::string operator()(const event::TransactionEnded& e) const {
    return fmt::format("{} is told that its transaction is {}", e.process,
                       e.committed ? "committed" : "aborted");
  }
  std::string operator()(const event::SideEffect& e) const {
    if (e.row)
      return fmt::format("{} sets {} to {} in {}", e.process, Shown(*e.row), Shown(e.effect),
                         e.dependency);
    return fmt::format("{} has {} do {}", e.process, e.dependency, Shown(e.effect));
  }
  std::string operator()(const event::Emitted& e) const {
    return fmt::format("{} emits {} {}", e.process, e.name, Shown(e.detail));
  }
  std::string operator()(const event::NodeChanged& e) const {
    return fmt::format("{} fails: {}", e.node, absl::Utf8SafeCHexEscape(e.error));
  }
  std::string operator()(const event::FaultFired& e) const { return "FAULT: " + e.description; }
};

std::string SentenceFor(const Event& event) {
  return std::visit(
      [&](const auto& what) -> std::string {
        if constexpr (requires { Sentence()(what); }) return Sentence()(what);
        return (std::ostringstream() << event).str();
      },
      event.what);
}

// Picks the events that bear on one record.
class Biographer {
 public:
  explicit Biographer(const RecordName& record) : record_(record) {}

  bool operator()(const event::Appended& e) const { return About(e); }
  bool operator()(const event::Removed& e) const {
    return About(e) && e.cause != event::Removed::kCompaction;
  }
  bool operator()(const event::Delivered& e) {
    if (e.partition != record_.partition || e.offsets.last() < record_.offset) return false;
    // Who goes on beyond it is worth one line.
    return readers_.insert(e.process).second || About(e);
  }
  bool operator()(const event::SkippedToEnd& e) const {
    return e.partition == record_.partition && e.offset > record_.offset;
  }
  bool operator()(const event::Committed& e) {
    const bool past = e.offset > record_.offset;
    return e.partition == record_.partition &&
           std::exchange(committed_past_[e.group], past) != past;
  }
  bool operator()(const auto& /*other*/) const { return false; }

 private:
  bool About(const auto& e) const {
    return e.partition == record_.partition && Covers(e.offsets, record_.offset);
  }

  RecordName record_;
  std::set<std::string_view> readers_;
  std::map<std::string_view, bool> committed_past_;
};

bool IsMishap(const Event& event) {
  if (const auto* node = std::get_if<event::NodeChanged>(&event.what)) return !node->error.empty();
  if (const auto* write = std::get_if<event::Acknowledged>(&event.what))
    return write->error != ErrorCode::kNone && write->error != ErrorCode::kPurgeQueue;
  return false;
}

}  // namespace

std::string ToString(const RecordName& record) {
  return absl::StrCat(record.partition.topic, "/", record.partition.index, "@", record.offset);
}

std::string Shown(NullableBytes bytes) {
  constexpr size_t kMostBytes = 48;
  if (!bytes) return "null";
  return absl::StrCat("\"", absl::CHexEscape(bytes->substr(0, kMostBytes)),
                      bytes->size() > kMostBytes ? "...\"" : "\"");
}

Story Tell(const History& history, const Violation& violation) {
  constexpr int kMostMishaps = 3;
  std::optional<Biographer> biographer(violation.record);
  std::vector<std::string> lines;
  Story story{.since = history.events().back().time};
  int mishaps = 0;
  size_t index = 0;
  std::optional<absl::Duration> last_fault;
  std::optional<absl::Duration> last_evidence;
  for (const Event& event : history.events()) {
    const bool evidence = std::ranges::count(violation.evidence, index++) > 0;
    const bool fault = std::holds_alternative<event::FaultFired>(event.what);
    const bool about = biographer && std::visit(*biographer, event.what);
    if (!evidence && !fault && !about && !(IsMishap(event) && ++mishaps <= kMostMishaps)) continue;
    if (fault) last_fault = event.time;
    if (evidence) last_evidence = event.time;
    lines.push_back(
        fmt::format("{:>9.3f}s  {}\n", absl::ToDoubleSeconds(event.time), SentenceFor(event)));
  }
  story.since = last_evidence.value_or(last_fault.value_or(story.since));
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i < kMostLines / 2 || i + kMostLines / 2 >= lines.size()) {
      story.text += lines[i];
    } else if (i == kMostLines / 2) {
      story.text += fmt::format("{:>10}  ({} more)\n", "...", lines.size() - kMostLines);
    }
  }
  return story;
}

}  // namespace ksim::fault
