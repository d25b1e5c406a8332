#include "fault/phrases.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kafka/config.h"

namespace ksim::fault {
namespace {

struct Phrase {
  std::string_view kind;
  std::string_view pattern;  // Capitals stand for a value.
};

// In the order of Kind.
constexpr Phrase kPhrases[] = {
    {"Kill", "kill PROCESS"},
    {"Stop", "stop PROCESS"},
    {"Stall", "stall PROCESS"},
    {"LosePower", "cut the power of PROCESS"},
    {"LoseDisk", "wipe the disk of PROCESS"},
    {"FillDisk", "fill the disk of PROCESS"},
    {"FailDisk", "break the disk of PROCESS"},
    {"SkewClock", "skew the clock of PROCESS by SHIFT"},
    {"ScaleUp", "add a copy of PROCESS"},
    {"FailPoint", "fail PROCESS"},
    {"CrashBroker", "crash BROKER"},
    {"ShutdownBroker", "shut down BROKER"},
    {"StallBroker", "stall BROKER"},
    {"BrokerLosesPower", "cut the power of BROKER"},
    {"BrokerLosesDisk", "wipe the disk of BROKER"},
    {"Outage", "crash every broker"},
    {"RollingRestart", "restart every broker in turn"},
    {"MoveLeader", "move the leader of PARTITION"},
    {"MoveCoordinator", "move the coordinator of NAME"},
    {"Partition", "cut NAME off from PEER"},
    {"OneWayPartition", "block NAME towards PEER"},
    {"Isolate", "isolate NAME"},
    {"SlowLink", "delay NAME and PEER by DELAY"},
    {"ResetConnections", "reset the connections of NAME"},
    {"Drop", "drop REQUEST"},
    {"Hold", "hold REQUEST"},
    {"Refuse", "refuse with ERROR REQUEST"},
    {"LoseReply", "lose the reply to REQUEST"},
    {"HoldReply", "hold the reply to REQUEST"},
    {"PoisonPill", "write a poison pill to NAME"},
    {"DuplicateRecord", "write a duplicate to NAME"},
    {"OversizedRecord", "write an oversized record to NAME"},
    {"DependencyDown", "take NAME down"},
    {"DependencySlow", "slow NAME by DELAY"},
};
static_assert(std::size(kPhrases) == kKindCount);

constexpr Request kRequests[] = {
#define KSIM_ELEMENT(name, key) Request::k##name,
    KSIM_FOR_EACH_REQUEST(KSIM_ELEMENT)
#undef KSIM_ELEMENT
};

constexpr int kLastErrorCode = 255;
constexpr absl::Duration kLongestTime = absl::Hours(24 * 365 * 100);

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

std::string Name(std::string_view name) {
  const bool plain = !name.empty() && std::ranges::all_of(name, [](char letter) {
    return absl::ascii_isalnum(letter) || absl::StrContains("-_./+", letter);
  });
  return plain ? std::string(name) : Quoted(name);
}

// As opposed to a time.
bool StartsAName(char letter) { return absl::ascii_isalpha(letter) || letter == '_'; }

std::string Occurrence(const Spec& spec) {
  const Trigger& trigger = spec.trigger;
  std::string text = trigger.on_request() ? std::string(RequestName(trigger.request))
                                          : "point " + Quoted(trigger.point);
  if (trigger.nth != 1) absl::StrAppend(&text, " number ", trigger.nth);
  if (std::string topic = trigger.topic; !topic.empty()) {
    if (trigger.partition) absl::StrAppend(&topic, "/", *trigger.partition);
    absl::StrAppend(&text, " for ", StartsAName(topic[0]) ? Name(topic) : Quoted(topic));
  }
  const bool implied =
      ActsOnProcess(spec.kind) && trigger.process == spec.target && !trigger.broker;
  if (!trigger.process.empty() && !implied) absl::StrAppend(&text, " from ", Name(trigger.process));
  if (trigger.broker) absl::StrAppend(&text, " to broker-", *trigger.broker);
  if (trigger.times != 1) absl::StrAppend(&text, ", ", trigger.times, " times");
  return text;
}

bool ParseTime(const std::string& text, absl::Duration& time) {
  return absl::ParseDuration(absl::AsciiStrToLower(text), &time) &&
         absl::AbsDuration(time) <= kLongestTime;
}

// Tries each phrase in turn, and remembers what would have let one get furthest.
class Parser {
 public:
  Parser(std::span<const Word> words, std::set<std::string> wanted)
      : words_(words), wanted_(std::move(wanted)) {}

  std::variant<Spec, Mistake> Parse() {
    for (int kind = 0; kind < kKindCount; ++kind) {
      next_ = 0;
      spec_ = {.kind = static_cast<Kind>(kind)};
      if (Pattern(kPhrases[kind].pattern) && Tail()) return spec_;
    }
    return Mistake{furthest_, Complaint()};
  }

 private:
  // Takes the next word if `accepts` does.
  template <typename Accepts>
  bool Take(std::string_view wanted, Accepts accepts) {
    if (next_ < words_.size() && accepts(words_[next_])) {
      ++next_;
      return true;
    }
    if (next_ > furthest_) wanted_.clear();
    furthest_ = std::max(furthest_, next_);
    if (next_ == furthest_) wanted_.emplace(wanted);
    return false;
  }

  bool Keyword(std::string_view keyword) {
    return Take(keyword, [&](const Word& word) {
      return !word.quoted && absl::EqualsIgnoreCase(word.text, keyword);
    });
  }
  bool Text(std::string_view wanted, std::string& text,
            bool (*fits)(const std::string&) = nullptr) {
    return Take(wanted, [&](const Word& word) {
      text = word.text;
      return !text.empty() && (fits == nullptr || fits(text));
    });
  }
  bool Count(int& count) {
    return Take("a count from 1",
                [&](const Word& word) { return absl::SimpleAtoi(word.text, &count) && count > 0; });
  }
  bool Time(absl::Duration& time, bool is_signed = false) {
    return Take("a time such as 5s or 1m30s", [&](const Word& word) {
      return ParseTime(word.text, time) && (is_signed || time >= absl::ZeroDuration());
    });
  }
  bool Process(std::string& name) {
    return Text("a process", name,
                [](const std::string& text) { return !text.starts_with("broker-"); });
  }
  bool Broker(std::string& name) {
    return Text("a broker such as broker-1", name,
                [](const std::string& text) { return BrokerNamed(text).has_value(); });
  }

  bool Pattern(std::string_view pattern) {
    for (const std::string_view part : absl::StrSplit(pattern, ' ')) {
      if (!Part(part)) return false;
    }
    return true;
  }

  bool Part(std::string_view part) {
    if (part == "PROCESS") return Process(spec_.target);
    if (part == "BROKER") return Broker(spec_.target);
    if (part == "NAME") return Text("a name", spec_.target);
    if (part == "PEER") return Text("a name", spec_.peer);
    if (part == "SHIFT" || part == "DELAY") return Time(spec_.amount, part == "SHIFT");
    if (part == "REQUEST")
      return OnRequest(ActsOnReply(spec_.kind) ? Trigger::kAfter : Trigger::kBefore);
    if (part == "ERROR") return Refusal();
    if (part != "PARTITION") return Keyword(part);
    return Text("a partition such as orders/0", spec_.target,
                [](const std::string& text) { return PartitionNamed(text).has_value(); });
  }

  bool Refusal() {
    for (int code = -1; code <= kLastErrorCode; ++code) {
      spec_.refusal = static_cast<ErrorCode>(code);
      const std::string name = ErrorName(spec_.refusal);
      if (IsRefusal(spec_.refusal) && !absl::StrContains(name, ' ') && Keyword(name)) return true;
    }
    return false;
  }

  bool OnRequest(Trigger::Type type) {
    Trigger& trigger = spec_.trigger;
    trigger.type = type;
    const auto* request = std::ranges::find_if(
        kRequests, [&](Request candidate) { return Keyword(RequestName(candidate)); });
    if (request == std::end(kRequests)) return false;
    trigger.request = *request;
    if (Keyword("number") && !Count(trigger.nth)) return false;
    if (NamesTopic() && Keyword("for") && Text("a topic", trigger.topic)) {
      if (const std::optional<TopicPartition> partition = PartitionNamed(trigger.topic)) {
        trigger.topic = partition->topic;
        trigger.partition = partition->partition;
      }
    }
    if (Keyword("from") && !Text("a process", trigger.process)) return false;
    if (std::string broker; Keyword("to")) {
      if (!Broker(broker)) return false;
      trigger.broker = BrokerNamed(broker);
    }
    const bool repeats = ActsOnRequest(spec_.kind) && next_ < words_.size() &&
                         absl::ascii_isdigit(words_[next_].text[0]);
    return !repeats || (Count(trigger.times) && Keyword("times"));
  }

  // "for" also starts the duration, so a topic whose name starts with a digit must be quoted.
  bool NamesTopic() const {
    if (next_ + 1 >= words_.size()) return false;
    const Word& word = words_[next_ + 1];
    return word.quoted || StartsAName(word.text[0]);
  }

  bool OnPoint() {
    Trigger& trigger = spec_.trigger;
    trigger.type = Trigger::kPoint;
    return Text("the name of a point", trigger.point) &&
           (!Keyword("number") || Count(trigger.nth)) &&
           (!Keyword("from") || Process(trigger.process));
  }

  bool When() {
    Trigger& trigger = spec_.trigger;
    if (ActsOnRequest(spec_.kind)) return true;
    if (spec_.kind == Kind::kFailPoint) return Pattern("at point") && OnPoint();
    if (Keyword("before")) return OnRequest(Trigger::kBefore);
    if (Keyword("after")) return OnRequest(Trigger::kAfter);
    if (Keyword("in")) {
      trigger.type = Trigger::kIn;
    } else if (Keyword("at")) {
      if (Keyword("point")) return OnPoint();
      trigger.type = Trigger::kAt;
    }
    return trigger.type == Trigger::kNow || Time(trigger.time);
  }

  bool Tail() {
    if (!When() || (Keyword("for") && !Time(spec_.duration))) return false;
    return next_ == words_.size() || Take("the end of the line", [](const Word&) { return false; });
  }

  std::string Complaint() const {
    constexpr size_t kMostListed = 8;
    std::vector<std::string_view> keywords;
    std::vector<std::string> listed;
    for (const std::string& wanted : wanted_) {
      const bool is_keyword = !absl::StrContains(wanted, ' ');
      if (is_keyword) keywords.push_back(wanted);
      listed.push_back(is_keyword ? Quoted(wanted) : wanted);
    }
    if (listed.size() > kMostListed) listed = {absl::StrCat("a word such as ", listed.front())};
    const std::string expected = "expected " + absl::StrJoin(listed, " or ");
    if (furthest_ == words_.size()) return "the line ends too soon: " + expected;
    constexpr size_t kMostShown = 60;
    const std::string word = words_[furthest_].text.substr(0, kMostShown);
    const std::string unknown = UnknownName(furthest_ == 0 ? "command" : "word", word, keywords);
    return unknown.ends_with('?') || furthest_ == 0
               ? unknown
               : absl::StrCat(expected, ", not \"", absl::Utf8SafeCHexEscape(word), "\"");
  }

  const std::span<const Word> words_;
  size_t next_ = 0;
  Spec spec_;
  size_t furthest_ = 0;
  std::set<std::string> wanted_;
};

}  // namespace

std::variant<std::vector<Word>, Mistake> SplitWords(std::string_view line) {
  constexpr std::string_view kGaps = " \t,";
  std::vector<Word> words;
  size_t column = 1;
  for (size_t at = 0, counted = 0;
       (at = line.find_first_not_of(kGaps, at)) < line.size() && line[at] != '#';) {
    for (; counted < at; ++counted) column += (line[counted] & 0xc0) != 0x80 ? 1 : 0;
    Word& word = words.emplace_back("", line[at] == '"', column);
    const size_t start = at;
    if (!word.quoted) {
      at = line.find_first_of(kGaps, at);
      word.text = line.substr(start, at - start);
      continue;
    }
    for (++at; at < line.size() && line[at] != '"';) at += line[at] == '\\' ? 2 : 1;
    if (at >= line.size()) return Mistake{column, "this quote is never closed"};
    if (!absl::CUnescape(line.substr(start + 1, at++ - start - 1), &word.text))
      return Mistake{column, "a backslash in this text starts no escape; write \\\\ for one"};
  }
  return words;
}

std::string ToString(const Spec& spec) {
  std::vector<std::string> parts =
      absl::StrSplit(kPhrases[static_cast<int>(spec.kind)].pattern, ' ');
  for (std::string& part : parts) {
    if (!absl::ascii_isupper(part[0])) continue;
    part = part == "REQUEST"                    ? Occurrence(spec)
           : part == "ERROR"                    ? ErrorName(spec.refusal)
           : part == "SHIFT" || part == "DELAY" ? absl::FormatDuration(spec.amount)
                                                : Name(part == "PEER" ? spec.peer : spec.target);
  }
  std::string text = absl::StrJoin(parts, " ");
  const Trigger& trigger = spec.trigger;
  constexpr std::string_view kWhen[] = {
      "", " at ", " in ", " before ", " after ", " at ", " when its condition holds"};
  if (!ActsOnRequest(spec.kind)) {
    text += kWhen[trigger.type];
    if (trigger.type == Trigger::kAt || trigger.type == Trigger::kIn)
      text += absl::FormatDuration(trigger.time);
    if (trigger.on_request() || trigger.type == Trigger::kPoint) text += Occurrence(spec);
  }
  if (spec.duration != absl::InfiniteDuration())
    absl::StrAppend(&text, ", for ", absl::FormatDuration(spec.duration));
  return text;
}

std::variant<Spec, Mistake> ParsePhrase(std::span<const Word> words,
                                        const std::set<std::string>& other_commands) {
  return Parser(words, other_commands).Parse();
}

std::string_view KindName(Kind kind) { return kPhrases[static_cast<int>(kind)].kind; }

std::optional<BrokerId> BrokerNamed(std::string_view name) {
  BrokerId broker = 0;
  if (!absl::ConsumePrefix(&name, "broker-") || !absl::SimpleAtoi(name, &broker) || broker < 1)
    return std::nullopt;
  return broker;
}

std::optional<TopicPartition> PartitionNamed(std::string_view name) {
  const size_t slash = name.rfind('/');
  int32_t index = 0;
  if (slash == std::string_view::npos || !absl::SimpleAtoi(name.substr(slash + 1), &index) ||
      index < 0)
    return std::nullopt;
  return TopicPartition{std::string(name.substr(0, slash)), index};
}

bool IsRefusal(ErrorCode error) {
  return error > ErrorCode::kNone || error == ErrorCode::kUnknownServerError;
}

}  // namespace ksim::fault
