#include "testdriver/explore.h"

#include <cstdlib>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest-spi.h"
#include "script/script.h"
#include "testdriver/surroundings.h"

namespace ksim {
namespace {

// Turns the failed assertions of a scenario into an exception, which a search takes for a finding.
void RunAsserting(const fault::Scenario& scenario, Simulation& sim) {
  ::testing::TestPartResultArray results;
  {
    const ::testing::ScopedFakeTestPartResultReporter catcher(&results);
    scenario(sim);
  }
  for (int index = 0; index < results.size(); ++index) {
    const ::testing::TestPartResult& result = results.GetTestPartResult(index);
    if (result.failed())
      throw std::runtime_error(absl::StrCat(result.file_name() ? result.file_name() : "", ":",
                                            result.line_number(), ": ", result.summary()));
  }
}

[[noreturn]] void Refuse(const char* variable, std::string_view wanted) {
  throw SimulationError(
      absl::StrCat(variable, " is \"", std::getenv(variable), "\", but must be ", wanted));
}

fault::SearchOptions UnderEnvironment(fault::SearchOptions options) {
  if (const char* text = std::getenv("KSIM_SEEDS")) {
    const std::vector<std::string_view> ends = absl::StrSplit(text, "..");
    const bool range = ends.size() == 2;
    if (ends.size() > 2 || !absl::SimpleAtoi(ends.back(), &options.seeds) ||
        (range &&
         (!absl::SimpleAtoi(ends[0], &options.first_seed) || options.seeds < options.first_seed)))
      Refuse("KSIM_SEEDS", "a count, or a range such as 1000..2000");
    if (range) options.seeds -= options.first_seed - 1;
    options.budget = absl::InfiniteDuration();
  }
  if (const char* text = std::getenv("KSIM_BUDGET");
      text && !absl::ParseDuration(text, &options.budget))
    Refuse("KSIM_BUDGET", "a time such as 90s or 2h");
  if (const char* text = std::getenv("KSIM_WORKERS");
      text && !absl::SimpleAtoi(text, &options.workers))
    Refuse("KSIM_WORKERS", "a number of processes");
  if (const std::optional<uint64_t> seed = SeedFromEnvironment()) {
    options.first_seed = *seed;
    options.seeds = 1;
    options.budget = absl::InfiniteDuration();
  }
  return options;
}

// A script's text has a line break, and a path does not.
script::Script ScriptIn(const std::string& setting) {
  absl::StatusOr<script::Script> script = setting.find('\n') != std::string::npos
                                              ? script::Parse(setting, "KSIM_REPLAY")
                                              : script::Read(setting);
  if (!script.ok()) throw SimulationError(std::string(script.status().message()));
  return *std::move(script);
}

std::string ReplayCommand(const std::string& test, const script::Script& script) {
  const std::string setting = absl::StrCat(
      "KSIM_REPLAY=$'",
      absl::StrReplaceAll(ToString(script), {{"\\", "\\\\"}, {"'", "\\'"}, {"\n", "\\n"}}), "'");
  const char* target = std::getenv("TEST_TARGET");
  if (target == nullptr)
    return absl::StrCat(setting, " ", program_invocation_name, " --gtest_filter=", test);
  return absl::StrCat("./bazelw test ", target, " --test_filter=", test,
                      " --test_sharding_strategy=disabled --test_env=", setting);
}

class Exploration final : public ::testing::Test {
 public:
  struct Definition {
    std::string test;
    const char* file;
    int line;
    fault::Scenario scenario;
    std::function<fault::SearchOptions()> options;
    fault::Conduct conduct;
  };

  explicit Exploration(Definition definition) : definition_(std::move(definition)) {}

  void TestBody() override {
    const fault::SearchOptions options = UnderEnvironment(definition_.options());
    const fault::Scenario scenario = [this](Simulation& sim) {
      RunAsserting(definition_.scenario, sim);
    };
    if (const char* setting = std::getenv("KSIM_REPLAY")) {
      const script::Script script = ScriptIn(setting);
      return Report(fault::Reproduce(scenario, options, script.seed.value_or(options.first_seed),
                                     script.faults));
    }
    const fault::SearchResult result = fault::Search(scenario, options, definition_.conduct);
    std::cout << result;
    Report(result.finding);
  }

 private:
  void Report(const std::optional<fault::Finding>& finding) const {
    if (!finding) return;
    const script::Script script{finding->seed, finding->faults};
    std::ostringstream text;
    text << *finding << "To replay it:\n  " << ReplayCommand(definition_.test, script) << "\n";
    text << SaveOutput(".ksim", "The script, for sim.Replay,",
                       ToString(script, absl::StrCat(finding->promise, ": ", finding->detail)));
    if (!finding->trace.empty()) text << SaveTrace(finding->trace);
    ADD_FAILURE_AT(definition_.file, definition_.line) << text.str();
  }

  const Definition definition_;
};

}  // namespace

// GoogleTest deals tests out to Bazel's shards in turn, so each shard gets one part of each search.
bool RegisterExploration(const std::string& suite, const std::string& name, const char* file,
                         int line, const fault::Scenario& scenario,
                         const std::function<fault::SearchOptions()>& options) {
  const char* text = std::getenv("TEST_TOTAL_SHARDS");
  uint64_t shards = 0;
  if (text == nullptr || !absl::SimpleAtoi(text, &shards) || shards == 0) shards = 1;
  for (uint64_t shard = 0; shard < shards; ++shard) {
    const Exploration::Definition definition{
        absl::StrCat(suite, ".", name),
        file,
        line,
        scenario,
        options,
        {.shard = shard, .shards = shards, .progress = &std::cout}};
    ::testing::RegisterTest(
        suite.c_str(), (shards == 1 ? name : absl::StrCat(name, "/", shard)).c_str(), nullptr,
        nullptr, file, line,
        [definition]() -> ::testing::Test* { return new Exploration(definition); });
  }
  return true;
}

}  // namespace ksim
