#include "conformance/streams/functions.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace ksim::conformance {
namespace {

using In = const Text&;
using Argument = const std::string&;

template <typename Result>
using Catalogue = std::map<std::string_view, Result (*)(In, In, Argument)>;

template <typename Result>
std::function<Result(In, In)> Bound(const Catalogue<Result>& catalogue, std::string_view what,
                                    const std::string& spec) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(spec, absl::MaxSplits('=', 1));
  const auto found = catalogue.find(parts.first);
  if (found == catalogue.end()) ThrowUnknown(what, spec);
  return [call = found->second, x = parts.second](In a, In b) { return call(a, b, x); };
}

bool Contains(In text, Argument part) { return text && absl::StrContains(*text, part); }

Text Joined(In a, std::string_view between, In b) {
  return absl::StrCat(Spelt(a), between, Spelt(b));
}

Text Decimal(int64_t number) { return absl::StrCat(number); }

Text Modulo(In value, Argument x) {
  const int64_t divisor = std::stoll(x);
  if (divisor == 0) throw std::invalid_argument("mod=0");
  return Decimal(NumberIn(value) % divisor);
}

}  // namespace

void ThrowUnknown(std::string_view what, std::string_view name) {
  throw std::invalid_argument(absl::StrCat("unknown ", what, " \"", name, "\""));
}

std::string Spelt(const Text& text) { return text.value_or("null"); }

int64_t NumberIn(const Text& text) {
  if (!text) return 0;
  const size_t digits = text->size() - (text->find_last_not_of("0123456789") + 1);
  return digits == 0 ? 0 : std::stoll(text->substr(text->size() - std::min<size_t>(digits, 9)));
}

Text Unpoisoned(const Text& text, const std::string& poison) {
  if (Contains(text, poison)) throw std::runtime_error(absl::StrCat(kPoisoned, " ", *text));
  return text;
}

std::string KeyText(const streams::Windowed<std::string>& key) {
  return absl::StrCat(key.key, "@", ToString(key.window));
}

Binary MapperNamed(const std::string& spec) {
  const Catalogue<Text> mappers = {
      {"key", [](In k, In, Argument) { return k; }},
      {"value", [](In, In v, Argument) { return v; }},
      {"null", [](In, In, Argument) { return Text(); }},
      {"const", [](In, In, Argument x) { return Text(x); }},
      {"pair", [](In k, In v, Argument) { return Joined(k, ":", v); }},
      {"upper", [](In, In v, Argument) { return v ? absl::AsciiStrToUpper(*v) : v; }},
      {"append", [](In, In v, Argument x) { return v ? *v + x : v; }},
      {"head",
       [](In, In v, Argument) { return Contains(v, ":") ? v->substr(0, v->find(':')) : Text(); }},
      {"tail", [](In, In v, Argument) { return v ? v->substr(v->find(':') + 1) : v; }},
      {"keyHead", [](In k, In, Argument) { return k ? k->substr(0, k->find_first_of(":@")) : k; }},
      {"mod", [](In, In v, Argument x) { return Modulo(v, x); }},
      {"nullOn", [](In, In v, Argument x) { return Contains(v, x) ? Text() : v; }},
      {"failOn", [](In, In v, Argument x) { return Unpoisoned(v, x); }},
  };
  return Bound(mappers, "mapper", spec);
}

Binary CombinerNamed(const std::string& spec) {
  const Catalogue<Text> combiners = {
      {"both", [](In a, In b, Argument) { return Joined(a, "|", b); }},
      {"concat", [](In a, In b, Argument x) { return Joined(a, x, b); }},
      {"first", [](In a, In, Argument) { return a; }},
      {"last", [](In, In b, Argument) { return b; }},
      {"sum", [](In a, In b, Argument) { return Decimal(NumberIn(a) + NumberIn(b)); }},
      {"minus", [](In a, In b, Argument) { return Decimal(NumberIn(a) - NumberIn(b)); }},
      {"max", [](In a, In b, Argument) { return Decimal(std::max(NumberIn(a), NumberIn(b))); }},
      {"clearOn",
       [](In a, In b, Argument x) { return Contains(b, x) ? Text() : Joined(a, "+", b); }},
      {"failOn", [](In a, In b, Argument x) { return Joined(a, "+", Unpoisoned(b, x)); }},
  };
  return Bound(combiners, "combiner", spec);
}

Predicate PredicateNamed(const std::string& spec) {
  const Catalogue<bool> predicates = {
      {"notNull", [](In, In v, Argument) { return v.has_value(); }},
      {"hasKey", [](In k, In, Argument) { return k.has_value(); }},
      {"keyIs", [](In k, In, Argument x) { return k == x; }},
      {"contains", [](In, In v, Argument x) { return Contains(v, x); }},
      {"atLeast", [](In, In v, Argument x) { return NumberIn(v) >= std::stoll(x); }},
      {"even", [](In, In v, Argument) { return NumberIn(v) % 2 == 0; }},
  };
  return Bound(predicates, "predicate", spec);
}

Splitter SplitterNamed(const std::string& spec) {
  if (spec == "twice") return [](In value) { return std::vector{value, value}; };
  if (spec != "words") ThrowUnknown("splitter", spec);
  return [](In value) {
    const std::vector<std::string> words =
        absl::StrSplit(value.value_or(""), ' ', absl::SkipEmpty());
    return std::vector<Text>(words.begin(), words.end());
  };
}

}  // namespace ksim::conformance
