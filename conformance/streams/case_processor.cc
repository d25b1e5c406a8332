#include "conformance/streams/case_processor.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "conformance/streams/functions.h"

namespace ksim::conformance {
namespace {

using KeyValueStore = streams::KeyValueStore<std::string, std::string>;
using WindowStore = streams::WindowStore<std::string, std::string>;
using SessionStore = streams::SessionStore<std::string, std::string>;
using VersionedStore = streams::VersionedStore<std::string, std::string>;
using WindowEntries = std::vector<streams::Entry<streams::Windowed<std::string>, std::string>>;

template <typename Entries>
std::string Listed(const Entries& entries, bool starts_only = false) {
  const auto item = [&](std::string* out, const auto& entry) {
    std::string key = KeyText(entry.key);
    if constexpr (std::is_same_v<Entries, WindowEntries>) {
      if (starts_only) key = absl::StrCat(absl::ToUnixMillis(entry.key.window.start));
    }
    absl::StrAppend(out, key, "=", entry.value);
  };
  return absl::StrCat("[", absl::StrJoin(entries, ",", item), "]");
}

// One store call, spelt out in a record's value.
class Command {
 public:
  Command(std::string key, const std::string& text, absl::Time timestamp)
      : key_(std::move(key)), words_(absl::StrSplit(text, ' ')), timestamp_(timestamp) {}

  Text RunOn(KeyValueStore store) const {
    if (Is("range") || Is("reverseRange")) {
      return Listed(store.Range({Word(1), Word(2), Is("reverseRange")}));
    }
    if (Is("prefix")) return Listed(store.WithPrefix(words_.at(1)));
    Text before = store.Get(key_);
    if (Is("delete")) {
      store.Delete(key_);
    } else if (Is("put") || (Is("putIfAbsent") && !before)) {
      Word(1) ? store.Put(key_, *Word(1)) : store.Delete(key_);
    } else if (!Is("get") && !Is("putIfAbsent")) {
      Unknown();
    }
    return Is("put") ? "ok" : before;
  }

  Text RunOn(WindowStore store) const {
    if (Is("get")) return store.Get(key_, Time(1));
    if (Is("fetch") || Is("backwardFetch")) {
      return Listed(store.Range({key_, key_, Is("backwardFetch")}, {Time(1), Time(2)}), true);
    }
    if (Is("fetchKeys")) return Listed(store.Range({Word(1), Word(2)}, {Time(3), Time(4)}));
    if (!Is("put")) Unknown();
    Word(1) ? store.Put(key_, Time(2), *Word(1)) : store.Delete(key_, Time(2));
    return "ok";
  }

  Text RunOn(SessionStore store) const {
    if (Is("get")) return store.Get(key_, {Time(1), Time(2)});
    if (Is("find")) {
      WindowEntries found = store.Fetch(key_, {Time(1), Time(2)});
      std::ranges::stable_sort(found, {}, [](const auto& entry) { return entry.key.window.start; });
      return Listed(found);
    }
    if (Is("remove")) {
      store.Delete(key_, {Time(1), Time(2)});
    } else if (Is("put")) {
      const streams::Window session{Time(2), Time(3)};
      Word(1) ? store.Put(key_, session, *Word(1)) : store.Delete(key_, session);
    } else {
      Unknown();
    }
    return "ok";
  }

  Text RunOn(VersionedStore store) const {
    if (Is("put")) {
      const std::optional<absl::Time> until =
          Word(1) ? store.Put(key_, timestamp_, *Word(1)) : store.Delete(key_, timestamp_);
      if (!until) return "refused";
      return *until == absl::InfiniteFuture() ? "latest" : absl::StrCat(absl::ToUnixMillis(*until));
    }
    if (!Is("get") && !Is("asOf") && !Is("delete")) Unknown();
    const auto version = store.Get(key_, Is("get")    ? absl::InfiniteFuture()
                                         : Is("asOf") ? Time(1)
                                                      : timestamp_);
    if ((Is("delete") && !store.Delete(key_, timestamp_)) || !version) return std::nullopt;
    return absl::StrCat(version->value, "@", absl::ToUnixMillis(version->timestamp));
  }

 private:
  bool Is(std::string_view verb) const { return words_[0] == verb; }
  Text Word(size_t index) const { return words_.at(index) == "-" ? Text() : words_[index]; }
  absl::Time Time(size_t index) const { return absl::FromUnixMillis(std::stoll(words_.at(index))); }
  [[noreturn]] void Unknown() const { ThrowUnknown("command", words_[0]); }

  std::string key_;
  std::vector<std::string> words_;
  absl::Time timestamp_;
};

}  // namespace

CaseProcessor::CaseProcessor(CaseNode node, std::string store_type)
    : node_(std::move(node)), store_type_(std::move(store_type)) {
  const std::map<std::string_view, decltype(on_record_)> catalogue = {
      {"addHeader", &CaseProcessor::AddHeader}, {"batch", &CaseProcessor::Batch},
      {"commands", &CaseProcessor::Commands},   {"dedupe", &CaseProcessor::Dedupe},
      {"describe", &CaseProcessor::Describe},   {"route", &CaseProcessor::Route},
      {"shift", &CaseProcessor::Shift},         {"takeHeader", &CaseProcessor::TakeHeader},
      {"tick", &CaseProcessor::Pass},
  };
  const auto found = catalogue.find(node_["processor"]);
  if (found == catalogue.end()) ThrowUnknown("processor", node_["processor"]);
  on_record_ = found->second;
}

void CaseProcessor::Init(Context& context) {
  if (!node_.Has("every")) return;
  schedule_ = context.Schedule(
      node_.Millis("every"),
      node_["clock"] == "wall" ? streams::Clock::kWallClock : streams::Clock::kStreamTime,
      [&](absl::Time now) {
        node_["processor"] == "batch" ? ReleaseBatch(now, context) : Tick(now, context);
      });
}

void CaseProcessor::Commands(Input& record, Context& context) {
  const Command command(record.key.value(), record.value.value(), record.timestamp);
  const std::string& name = node_["store"];
  record.value = store_type_ == "keyValue"  ? command.RunOn(context.Store<KeyValueStore>(name))
                 : store_type_ == "window"  ? command.RunOn(context.Store<WindowStore>(name))
                 : store_type_ == "session" ? command.RunOn(context.Store<SessionStore>(name))
                                            : command.RunOn(context.Store<VersionedStore>(name));
  context.Forward(record);
}

void CaseProcessor::Dedupe(Input& record, Context& context) {
  if (!record.key || !record.value) return;
  auto seen = context.Store<WindowStore>(node_["store"]);
  const absl::Duration within = node_.Millis("within");
  if (!seen.Fetch(*record.key, {record.timestamp - within, record.timestamp + within}).empty())
    return;
  seen.Put(*record.key, record.timestamp, *record.value);
  context.Forward(record);
}

void CaseProcessor::Batch(Input& record, Context& context) {
  if (!record.key || !record.value) return;
  auto held = context.Store<KeyValueStore>(node_["store"]);
  const Text before = held.Get(*record.key);
  held.Put(*record.key, before ? absl::StrCat(*before, "+", *record.value) : *record.value);
}

void CaseProcessor::ReleaseBatch(absl::Time now, Context& context) {
  auto held = context.Store<KeyValueStore>(node_["store"]);
  for (const auto& [key, value, written] : held.Range()) {
    held.Delete(key);
    context.Forward({key, value, now});
  }
}

void CaseProcessor::Pass(Input& record, Context& context) { context.Forward(record); }

void CaseProcessor::Tick(absl::Time now, Context& context) {
  context.Forward({node_["id"], absl::StrCat(++ticks_), now});
  if (node_.Has("times") && ticks_ == node_.Number("times")) schedule_.Cancel();
}

void CaseProcessor::AddHeader(Input& record, Context& context) {
  record.headers.push_back({node_["name"], MapperNamed(node_["value"])(record.key, record.value)});
  context.Forward(record);
}

void CaseProcessor::TakeHeader(Input& record, Context& context) {
  Text last;
  std::erase_if(record.headers, [&](const Header& header) {
    if (header.key == node_["name"]) last = header.value;
    return header.key == node_["name"];
  });
  record.value = absl::StrCat(Spelt(record.value), "|", Spelt(last));
  context.Forward(record);
}

void CaseProcessor::Route(Input& record, Context& context) {
  const Text by = MapperNamed(node_["by"])(record.key, record.value);
  context.Forward(record, node_.Or("children/" + Spelt(by), ""));
}

void CaseProcessor::Shift(Input& record, Context& context) {
  record.timestamp = std::max(absl::UnixEpoch(), record.timestamp + node_.Millis("by"));
  context.Forward(record);
}

void CaseProcessor::Describe(Input& record, Context& context) {
  const Record* source = context.source();
  if (source == nullptr) throw std::invalid_argument("describe cannot follow a punctuator");
  record.value = absl::StrCat(ToString(source->topic_partition()), "/", source->offset, "/",
                              absl::ToUnixMillis(context.stream_time()));
  context.Forward(record);
}

}  // namespace ksim::conformance
