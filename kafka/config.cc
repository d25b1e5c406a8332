#include "kafka/config.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "fmt/format.h"
#include "kafka/error.h"

namespace ksim {
namespace {

constexpr size_t kMaxPropertiesBytes = 1 << 20;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

bool EndsInEscape(std::string_view text) {
  return (text.size() - (text.find_last_not_of('\\') + 1)) % 2 == 1;
}

// Consumes the four digits after "\u".
std::optional<uint32_t> ConsumeUtf16Unit(std::string_view& text) {
  const std::string_view digits = text.substr(0, 4);
  uint32_t unit = 0;
  if (digits.size() < 4 || !std::ranges::all_of(digits, absl::ascii_isxdigit) ||
      !absl::SimpleHexAtoi(digits, &unit)) {
    return std::nullopt;
  }
  text.remove_prefix(4);
  return unit;
}

std::optional<std::string> ConsumeUnicodeEscape(std::string_view& text) {
  std::optional<uint32_t> code_point = ConsumeUtf16Unit(text);
  if (code_point && (*code_point & 0xfc00) == 0xd800 && absl::ConsumePrefix(&text, "\\u")) {
    const std::optional<uint32_t> low = ConsumeUtf16Unit(text);
    if (!low || (*low & 0xfc00) != 0xdc00) return std::nullopt;
    code_point = 0x10000 + ((*code_point & 0x3ff) << 10) + (*low & 0x3ff);
  }
  std::string utf8;
  if (!code_point || !absl::CUnescape(fmt::format("\\U{:08x}", *code_point), &utf8)) {
    return std::nullopt;
  }
  return utf8;
}

// Consumes and unescapes `text` up to the first unescaped byte of `stops`, less trailing spaces.
std::optional<std::string> ConsumeField(std::string_view& text, std::string_view stops) {
  std::string field;
  size_t kept = 0;
  while (!text.empty() && stops.find(text.front()) == std::string_view::npos) {
    const bool escaped = text.size() > 1 && absl::ConsumePrefix(&text, "\\");
    const char letter = text.front();
    text.remove_prefix(1);
    if (escaped && letter == 'u') {
      const std::optional<std::string> utf8 = ConsumeUnicodeEscape(text);
      if (!utf8) return std::nullopt;
      field += *utf8;
    } else {
      const size_t control = escaped ? std::string_view("tnrf").find(letter) : std::string::npos;
      field += control == std::string::npos ? letter : "\t\n\r\f"[control];
    }
    if (escaped || !absl::ascii_isspace(letter)) kept = field.size();
  }
  field.resize(kept);
  return field;
}

bool ParseEntry(std::string_view line, Config& config) {
  std::optional<std::string> key = ConsumeField(line, "=: \t\f");
  line = absl::StripLeadingAsciiWhitespace(line);
  if (line.starts_with('=') || line.starts_with(':')) line.remove_prefix(1);
  line = absl::StripLeadingAsciiWhitespace(line);
  std::optional<std::string> value = ConsumeField(line, "");
  if (!key || !value) return false;
  config.insert_or_assign(*std::move(key), *std::move(value));
  return true;
}

}  // namespace

Config Merged(Config base, const Config& overrides) {
  for (const auto& [key, value] : overrides) base.insert_or_assign(key, value);
  return base;
}

absl::StatusOr<Config> ParseProperties(std::string_view text) {
  if (text.size() > kMaxPropertiesBytes) {
    return absl::InvalidArgumentError("a properties file may hold at most 1 MiB");
  }
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("this is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  }
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  // The last newline ends an entry that is still being continued.
  const std::string lines = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}) + "\n";

  Config config;
  std::string entry;
  int number = 0;
  for (std::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    line = absl::StripLeadingAsciiWhitespace(line);
    if (entry.empty() && (line.empty() || line.starts_with('#') || line.starts_with('!'))) continue;
    entry += line;
    if (EndsInEscape(line)) {
      entry.pop_back();
    } else if (!ParseEntry(std::exchange(entry, ""), config)) {
      return absl::InvalidArgumentError(fmt::format(
          R"(line {}: \u needs a character's four hex digits; write a backslash as \\)", number));
    }
  }
  return config;
}

absl::StatusOr<Config> ReadProperties(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) return absl::ErrnoToStatus(errno, "cannot open " + path);
  std::string text(kMaxPropertiesBytes + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (std::ferror(file.get()) != 0) return absl::ErrnoToStatus(errno, "cannot read " + path);
  absl::StatusOr<Config> config = ParseProperties(text);
  if (!config.ok()) return WithContext(config.status(), path);
  return config;
}

absl::Status CheckValue(std::string_view name, std::string_view value, std::string_view allowed) {
  if (allowed.empty()) return absl::OkStatus();
  std::string expected;
  if (const size_t dots = allowed.find(".."); dots != std::string_view::npos) {
    int64_t min = 0;
    int64_t max = 0;
    int64_t number = 0;
    if (absl::SimpleAtoi(allowed.substr(0, dots), &min) &&
        absl::SimpleAtoi(allowed.substr(dots + 2), &max) && absl::SimpleAtoi(value, &number) &&
        min <= number && number <= max) {
      return absl::OkStatus();
    }
    expected = absl::StrCat("a whole number from ", min, " to ", max);
  } else {
    for (const std::string_view choice : absl::StrSplit(allowed, '|')) {
      if (choice == value) return absl::OkStatus();
    }
    expected = "one of " + absl::StrReplaceAll(allowed, {{"|", ", "}});
  }
  return absl::InvalidArgumentError(fmt::format(R"(the setting "{}" is "{}", but must be {})", name,
                                                absl::Utf8SafeCHexEscape(value.substr(0, 64)),
                                                expected));
}

std::string UnknownName(std::string_view what, std::string_view name,
                        const std::vector<std::string_view>& known) {
  name = name.substr(0, 256);
  const std::string lower = absl::AsciiStrToLower(name);
  size_t best = name.size() / 2 + 1;
  std::string suggestion;
  for (const std::string_view candidate : known) {
    const size_t distance = EditDistance(lower, absl::AsciiStrToLower(candidate));
    if (distance < best) {
      best = distance;
      suggestion = absl::StrCat("; did you mean \"", candidate, "\"?");
    }
  }
  return absl::StrCat("unknown ", what, " \"", absl::Utf8SafeCHexEscape(name), "\"", suggestion);
}

}  // namespace ksim
