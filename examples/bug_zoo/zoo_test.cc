#include "examples/bug_zoo/zoo.h"

#include <iostream>

#include "testdriver/testdriver.h"

namespace bug_zoo {
namespace {

namespace fault = ksim::fault;

std::vector<Exhibit> AllBugs() {
  std::vector<Exhibit> all;
  for (const auto& some : {ConsumerBugs(), ProducerBugs(), RecoveryBugs()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

fault::Scenario ScenarioOf(const Exhibit& exhibit, bool fixed) {
  return [=](ksim::Simulation& sim) { exhibit.scenario(sim, fixed); };
}

// The defaults, with nothing said about the application.
fault::SearchOptions OptionsFor(const Exhibit& exhibit) {
  return {.cluster = {.broker_config = exhibit.broker_config}};
}

const bool kRegistered = [] {
  for (const Exhibit& exhibit : AllBugs()) {
    const auto options = [=] { return OptionsFor(exhibit); };
    ksim::RegisterExploration("Twin", exhibit.name, __FILE__, __LINE__,
                              ScenarioOf(exhibit, /*fixed=*/true), options);
    // These fail, to show what a failure looks like.
    ksim::RegisterExploration("DISABLED_Show", exhibit.name, __FILE__, __LINE__,
                              ScenarioOf(exhibit, /*fixed=*/false), options);
  }
  return true;
}();

std::string NameOf(const testing::TestParamInfo<Exhibit>& test) { return test.param.name; }

class Bug : public testing::TestWithParam<Exhibit> {};
INSTANTIATE_TEST_SUITE_P(, Bug, testing::ValuesIn(AllBugs()), NameOf);

TEST_P(Bug, IsFoundAndShrunk) {
  const fault::Scenario scenario = ScenarioOf(GetParam(), /*fixed=*/false);
  const fault::SearchOptions options = OptionsFor(GetParam());
  const fault::SearchResult result = fault::Search(scenario, options);
  ASSERT_TRUE(result.finding) << result;
  const fault::Finding& finding = *result.finding;
  std::cout << finding;
  EXPECT_THAT(finding.faults.size(), testing::AllOf(testing::Ge(1), testing::Le(3)));
  EXPECT_FALSE(fault::Reproduce(scenario, options, finding.seed, {}));
  EXPECT_TRUE(fault::Reproduce(scenario, options, finding.seed, finding.faults));
}

class RecoveryBug : public Bug {};
INSTANTIATE_TEST_SUITE_P(, RecoveryBug, testing::ValuesIn(RecoveryBugs()), NameOf);

TEST_P(RecoveryBug, SurvivesAnyOneFault) {
  fault::SearchOptions options = OptionsFor(GetParam());
  options.most_faults = 1;
  const fault::SearchResult result =
      fault::Search(ScenarioOf(GetParam(), /*fixed=*/false), options);
  EXPECT_FALSE(result.finding) << *result.finding;
  EXPECT_GT(result.faults, result.runs / 2);
}

}  // namespace

void PrintTo(const Exhibit& exhibit, std::ostream* out) { *out << exhibit.name; }

}  // namespace bug_zoo
