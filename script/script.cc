#include "script/script.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "fault/phrases.h"
#include "fault/read_file.h"
#include "kafka/status_macros.h"

namespace ksim::script {
namespace {

using fault::Mistake;
using fault::Word;

bool Is(const Word& word, std::string_view keyword) {
  return !word.quoted && absl::EqualsIgnoreCase(word.text, keyword);
}

// For a command of one keyword and one number.
std::optional<Mistake> ReadNumber(const std::vector<Word>& words, uint64_t& number) {
  if (words.size() < 2 || !absl::SimpleAtoi(words[1].text, &number))
    return Mistake{1, "expected a whole number from 0 to 2^64 - 1"};
  if (words.size() > 2) return Mistake{2, "expected the end of the line"};
  return std::nullopt;
}

std::optional<Mistake> ReadVersion(const std::vector<Word>& words) {
  if (!Is(words[0], "ksim"))
    return Mistake{0, absl::StrCat("a script starts with its version: \"ksim ", kVersion, "\"")};
  uint64_t version = 0;
  if (auto mistake = ReadNumber(words, version)) return mistake;
  if (version == kVersion) return std::nullopt;
  return Mistake{1, absl::StrCat("this ksim reads version ", kVersion, ", not ", version)};
}

std::optional<Mistake> ReadCommand(const std::vector<Word>& words, Script& script) {
  if (Is(words[0], "seed")) {
    if (script.seed) return Mistake{0, "the script has a seed already"};
    return ReadNumber(words, script.seed.emplace());
  }
  auto parsed = fault::ParsePhrase(words, {"seed"});
  if (auto* mistake = std::get_if<Mistake>(&parsed)) return std::move(*mistake);
  script.faults.push_back(std::get<fault::Spec>(std::move(parsed)));
  return std::nullopt;
}

absl::Status Error(std::string_view name, size_t line, size_t column, std::string_view message) {
  return absl::InvalidArgumentError(absl::StrCat(name, ":", line, ":", column, ": ", message));
}

size_t Characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

absl::StatusOr<Script> Parse(std::string_view text, std::string_view name) {
  if (text.size() > kMaxBytes)
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": a script has at most ", kMaxBytes >> 20, " MiB"));
  if (absl::StrContains(text, '\0'))
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": this is binary or UTF-16; a script is UTF-8 text"));
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  const std::string lines =
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}});
  Script script;
  bool versioned = false;
  size_t number = 0;
  for (const std::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    const auto split = fault::SplitWords(line);
    if (const auto* mistake = std::get_if<Mistake>(&split))
      return Error(name, number, mistake->word, mistake->message);
    const auto& words = std::get<std::vector<Word>>(split);
    if (words.empty()) continue;
    const std::optional<Mistake> mistake =
        std::exchange(versioned, true) ? ReadCommand(words, script) : ReadVersion(words);
    if (!mistake) continue;
    const size_t column =
        mistake->word < words.size() ? words[mistake->word].column : Characters(line) + 1;
    return Error(name, number, column, mistake->message);
  }
  if (!versioned) return Error(name, 1, 1, "the script is empty");
  return script;
}

absl::StatusOr<Script> Read(const std::string& path) {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  KSIM_ASSIGN_OR_RETURN(
      const std::string text,
      fault::ReadFile(std::filesystem::path(directory == nullptr ? "" : directory) / path,
                      kMaxBytes));
  return Parse(text, path);
}

std::string ToString(const Script& script, std::string_view comment) {
  std::string text = absl::StrCat("ksim ", kVersion, "\n");
  for (const std::string_view line :
       absl::StrSplit(comment, absl::ByAnyChar("\r\n"), absl::SkipEmpty()))
    absl::StrAppend(&text, "# ", absl::StrReplaceAll(line, {{std::string_view("\0", 1), " "}}),
                    "\n");
  if (script.seed) absl::StrAppend(&text, "seed ", *script.seed, "\n");
  for (const fault::Spec& spec : script.faults) absl::StrAppend(&text, fault::ToString(spec), "\n");
  return text;
}

}  // namespace ksim::script
