// A test file as a user would write one. compile_cost.py times it, and plants wrong types in it.

#include "testdriver/topology/topology.h"

namespace {

using namespace ksim::streams;  // NOLINT(google-build-using-namespace)
using std::string;
using testing::ElementsAre;
using testing::Pair;

Topology SpendingPerRegion() {
  Builder builder;
  const auto regions = builder.Table<string, string>("regions");
  builder.Stream<string, int64_t>("payments")
      .Filter([](int64_t cents) { return cents > 0; })
      .Join(regions, [](int64_t cents, const string& region) { return std::pair(region, cents); })
      .Map([](const std::pair<string, int64_t>& payment) { return payment; })
      .GroupByKey()
      .WindowedBy(TimeWindows{.size = absl::Minutes(1), .grace = absl::Seconds(5)})
      .Reduce([](int64_t sum, int64_t cents) { return sum + cents; }, {.name = "spending"})
      .Suppress({.name = "final"})
      .ToStream()
      .SelectKey([](const Windowed<string>& minute, int64_t) { return minute.key; })
      .MapValues([](int64_t cents) { return static_cast<double>(cents) / 100; })
      .To("spending");
  return builder.Build();
}

TEST(SpendingPerRegion, GivesEachMinuteOnceItHasClosed) {
  TopologyDriver driver(SpendingPerRegion());
  auto payments = driver.Input<string, int64_t>("payments");
  auto spending = driver.Output<string, double>("spending");
  driver.Input<string, string>("regions").Pipe("ada", "north");
  payments.Pipe("ada", 150, absl::FromUnixSeconds(10));
  payments.Pipe("ada", 100, absl::FromUnixSeconds(20));
  payments.Pipe("ada", 999, absl::FromUnixSeconds(65));
  EXPECT_THAT(spending.ReadKeyValues(), ElementsAre(Pair("north", 2.5)));
}

}  // namespace
