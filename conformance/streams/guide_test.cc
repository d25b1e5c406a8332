// The examples of docs/streams.md that need a cluster.

#include "streams/json_serde.h"
#include "testdriver/testdriver.h"
#include "testdriver/topology/topology.h"

namespace ksim::streams {
namespace {

using std::string;

struct Order {
  string customer;
  int64_t cents = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, customer, cents)

Topology Balances() {
  Builder builder;
  builder.Stream<string, Order>("orders", {.value = JsonSerde<Order>()})
      .GroupBy([](const Order& order) { return order.customer; })
      .Aggregate(int64_t{0}, [](const Order& order, int64_t sum) { return sum + order.cents; },
                 {.name = "balances"});
  return builder.Build();
}

absl::Status ReportBalance(Env& env) {
  KSIM_ASSIGN_OR_RETURN(auto streams,
                        KafkaStreams::Start(env, Balances(), {{"application.id", "bank"}}));
  while (streams.state() < State::kPendingShutdown && !env.WaitForStop(absl::Minutes(1))) {
    const absl::Status read =
        streams.Query<KeyValueStore<string, int64_t>>("balances", [&](const auto& balances) {
          env.Emit("balance", std::to_string(balances.Get("ada").value_or(0)));
        });
    if (!read.ok()) env.Log(Severity::kWarning, read.message());
  }
  return streams.Close();
}

TEST(Balances, SurviveAKillInMidCommit) {
  Simulation sim;
  sim.CreateTopic("orders", {.partitions = 3})
      .Produce({{"1", R"({"customer": "ada", "cents": 5})"},
                {"2", R"({"customer": "ada", "cents": 7})"}});
  Process& bank = sim.Start("bank", ReportBalance);
  sim.Inject(
      fault::Kill(bank).AtPoint("streams-after-kafka-commit").RestartAfter(absl::Seconds(1)));
  sim.RunFor(absl::Minutes(3));
  EXPECT_EQ(sim.history().Emitted("balance").back(), "12");
}

TEST(Balances, AddUpOnTheDriver) {
  TopologyDriver driver(Balances(), {.partitions = 3});
  const auto orders = driver.Input<string, Order>("orders", {}, JsonSerde<Order>());
  orders.Pipe("1", Order{"ada", 5});
  orders.Pipe("2", Order{"ada", 7});
  EXPECT_EQ((driver.Store<KeyValueStore<string, int64_t>>("balances").Get("ada")), 12);
}

}  // namespace
}  // namespace ksim::streams
