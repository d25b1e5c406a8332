#include "examples/word_count/word_count.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "streams/streams.h"

namespace word_count {
namespace {

namespace streams = ksim::streams;

// A record without a value has no words.
std::vector<std::string> Words(const std::optional<std::string>& line) {
  return absl::StrSplit(absl::AsciiStrToLower(line.value_or("")), ' ', absl::SkipEmpty());
}

class SplitLines : public streams::Processor<std::string, std::string> {
  void Process(const Input& line, Context& context) override {
    for (const std::string& word : Words(line.value)) context.Forward({word, word, line.timestamp});
  }
};

class CountWords : public streams::Processor<std::string, std::string, std::string, int64_t> {
  void Process(const Input& word, Context& context) override {
    auto counts = context.Store<streams::KeyValueStore<std::string, int64_t>>(kStore);
    const int64_t count = counts.Get(*word.key).value_or(0) + 1;
    counts.Put(*word.key, count);
    context.Forward({word.key, count, word.timestamp});
  }
};

}  // namespace

streams::Topology OnTheDsl() {
  streams::Builder builder;
  builder.Stream<std::string, std::string>(kInputTopic)
      .FlatMapValues(Words)
      .GroupBy([](const std::string& word) { return word; })
      .Count({.name = kStore})
      .ToStream()
      .To(kOutputTopic);
  return builder.Build();
}

streams::Topology OnTheProcessorApi() {
  streams::Builder builder;
  builder.AddKeyValueStore<std::string, int64_t>(kStore);
  builder.Stream<std::string, std::string>(kInputTopic)
      .Process(SplitLines())
      .Repartition({.name = kStore})
      .Process(CountWords(), {kStore})
      .To(kOutputTopic);
  return builder.Build();
}

ksim::Config WithDefaults(const ksim::Config& settings) {
  return ksim::Merged(
      {{"application.id", "streams-wordcount"}, {"statestore.cache.max.bytes", "0"}}, settings);
}

ksim::Application WordCount(const ksim::Config& settings) {
  return streams::AsApplication(OnTheDsl(), WithDefaults(settings));
}

}  // namespace word_count
