// The functions that a case can name, each written NAME or NAME=ARGUMENT. README.md defines them.

#ifndef CONFORMANCE_STREAMS_FUNCTIONS_H_
#define CONFORMANCE_STREAMS_FUNCTIONS_H_

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "streams/streams.h"

namespace ksim::conformance {

using Text = std::optional<std::string>;
// A mapper of a key and a value, or a combiner of two values.
using Binary = std::function<Text(const Text&, const Text&)>;
using Predicate = std::function<bool(const Text&, const Text&)>;
using Splitter = std::function<std::vector<Text>(const Text&)>;

// What a failure that a case asked for says, as opposed to a mistake in the case.
inline constexpr std::string_view kPoisoned = "poisoned value";

// These throw std::invalid_argument for an unknown name.
Binary MapperNamed(const std::string& spec);
Binary CombinerNamed(const std::string& spec);
Predicate PredicateNamed(const std::string& spec);
Splitter SplitterNamed(const std::string& spec);

[[noreturn]] void ThrowUnknown(std::string_view what, std::string_view name);

std::string Spelt(const Text& text);
int64_t NumberIn(const Text& text);
// Throws if `text` contains `poison`.
Text Unpoisoned(const Text& text, const std::string& poison);

inline std::string KeyText(const std::string& key) { return key; }
std::string KeyText(const streams::Windowed<std::string>& key);

}  // namespace ksim::conformance

#endif  // CONFORMANCE_STREAMS_FUNCTIONS_H_
