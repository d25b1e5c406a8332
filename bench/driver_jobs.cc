// The word count on the topology driver, as its peer runs on Kafka Streams' TopologyTestDriver:
// with RocksDB, at least once, reading the counts after each line.

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "examples/word_count/word_count.h"
#include "testdriver/topology/driver.h"

namespace {

constexpr size_t kWordsPerLine = 10;
constexpr int kVocabulary = 50'000;

std::vector<std::string> ZipfLines(size_t count) {
  std::vector<double> weights;
  weights.reserve(kVocabulary);
  for (int rank = 1; rank <= kVocabulary; ++rank) weights.push_back(1.0 / rank);
  std::discrete_distribution<int> rank(weights.begin(), weights.end());
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose.
  std::vector<std::string> lines(count);
  for (std::string& line : lines) {
    for (size_t i = 0; i < kWordsPerLine; ++i) {
      absl::StrAppend(&line, i == 0 ? "w" : " w", absl::Hex(rank(random)), "q");
    }
  }
  return lines;
}

void Drive(benchmark::State& state, size_t line_count) {
  const std::vector<std::string> lines = ZipfLines(line_count);
  for ([[maybe_unused]] const auto iteration : state) {
    ksim::streams::TopologyDriver driver(word_count::OnTheDsl(),
                                         {.config = {{"processing.guarantee", "at_least_once"}}});
    const auto input = driver.Input<std::string, std::string>(word_count::kInputTopic);
    const auto output = driver.Output<std::string, int64_t>(word_count::kOutputTopic);
    for (const std::string& line : lines) {
      input.PipeValue(line);
      if (output.ReadKeyValues().size() != kWordsPerLine) {
        return state.SkipWithError("a line did not give a count for each word");
      }
    }
  }
}

void DriverTest(benchmark::State& state) { Drive(state, 10); }
void DriverFile(benchmark::State& state) { Drive(state, 20'000); }

BENCHMARK(DriverTest)->Unit(benchmark::kMillisecond);
BENCHMARK(DriverFile)->Unit(benchmark::kMillisecond);

}  // namespace
