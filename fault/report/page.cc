#include "fault/report/page.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "nlohmann/json.hpp"
#include "sim/history/history.h"

namespace ksim::fault {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kPage =
#include "fault/report/page.inc"
    ;

// The fields that the page draws from; # marks a number and * a list. It lists any other event.
constexpr std::pair<std::string_view, std::string_view> kFields[] = {
    {"node", "node change"},
    {"partition", "partition #leader"},
    {"appended", "#broker partition #offset #count"},
    {"delivered", "process group partition #offset #count"},
    {"committed", "group partition #offset"},
    {"group", "group state"},
    {"assignment", "process change *partitions"},
    {"transaction", "transactional_id state"},
    {"fault", "description"},
    {"fault_ended", "description"},
    {"violation", "promise detail #since_us"},
};

std::string CheckFields(const Json& event, std::string_view fields) {
  for (std::string_view field : absl::StrSplit(fields, ' ')) {
    const bool number = absl::ConsumePrefix(&field, "#");
    const bool list = absl::ConsumePrefix(&field, "*");
    const auto value = event.find(field);
    if (value == event.end()) return absl::StrCat("\"", field, "\" is missing");
    if (number ? value->is_number_integer() : list ? value->is_array() : value->is_string())
      continue;
    return absl::StrCat("\"", field, "\" must be ",
                        number ? "a whole number"
                        : list ? "a list"
                               : "text");
  }
  return "";
}

std::string CheckHeader(const Json& header) {
  if (!CheckFields(header, "event #version").empty() || header["event"] != "trace")
    return R"(this is no ksim trace, which starts with {"event":"trace","version":...})";
  if (header["version"] == kTraceVersion) return "";
  return absl::StrCat("this ksim reads version ", kTraceVersion, ", not ",
                      header["version"].dump());
}

std::string CheckEvent(const Json& event, int64_t& time) {
  if (std::string damage = CheckFields(event, "event #time_us"); !damage.empty()) return damage;
  const int64_t before = std::exchange(time, event["time_us"].get<int64_t>());
  if (time < before) return "time runs backwards";
  const auto* known = std::ranges::find(kFields, event["event"].get<std::string_view>(),
                                        [](const auto& entry) { return entry.first; });
  return known == std::end(kFields) ? "" : CheckFields(event, known->second);
}

// In JSON a < can stand only in a string, and without one nothing can end the script element.
std::string Inert(std::string_view json) { return absl::StrReplaceAll(json, {{"<", "\\u003c"}}); }

}  // namespace

absl::StatusOr<std::string> TimelinePage(std::string_view trace, std::string_view name) {
  if (trace.size() > kMaxTraceBytes) {
    return absl::InvalidArgumentError(absl::StrCat(name, ": a trace of more than ",
                                                   kMaxTraceBytes >> 20, " MiB cannot be drawn"));
  }
  std::string events;
  bool began = false;
  int64_t time = 0;
  size_t number = 0;
  for (std::string_view line : absl::StrSplit(trace, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xef\xbb\xbf"));
    if (line.empty()) continue;
    const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    // The parser takes a NUL for the end, and skips a byte order mark.
    const bool whole = json.is_object() && line.front() == '{' && line.find('\0') == line.npos;
    const std::string damage = !whole  ? "this line is no JSON object in UTF-8; is it cut short?"
                               : began ? CheckEvent(json, time)
                                       : CheckHeader(json);
    if (!damage.empty())
      return absl::InvalidArgumentError(absl::StrCat(name, ":", number, ": ", damage));
    if (std::exchange(began, true)) absl::StrAppend(&events, events.empty() ? "" : ",\n", line);
  }
  if (!began) return absl::InvalidArgumentError(absl::StrCat(name, ":1: the trace is empty"));
  const std::string title = Json(name).dump(-1, ' ', false, Json::error_handler_t::replace);
  return absl::StrReplaceAll(
      kPage,
      {{"@TRACE@", Inert(absl::StrCat(R"({"title":)", title, R"(,"events":[)", events, "]}"))}});
}

}  // namespace ksim::fault
