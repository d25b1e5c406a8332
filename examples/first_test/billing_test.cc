#include "testdriver/testdriver.h"

absl::Status Billing(ksim::Env& env) {
  KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer({{"group.id", "billing"}}));
  KSIM_RETURN_IF_ERROR(consumer->Subscribe({"orders"}));
  while (!env.stopping()) {
    KSIM_ASSIGN_OR_RETURN(auto orders, consumer->Poll(absl::Seconds(1)));
    for (const ksim::Record& order : orders) env.Emit("charged", *order.key);
    KSIM_RETURN_IF_ERROR(consumer->Commit());
  }
  return absl::OkStatus();
}

TEST(Billing, ChargesTwiceWhenKilledBeforeItsCommit) {
  ksim::Simulation sim;
  sim.CreateTopic("orders").Produce({{"a", "10"}, {"b", "20"}});
  ksim::Process& billing = sim.Start("billing", Billing);
  sim.Inject(ksim::fault::Kill(billing)
                 .Before(ksim::Request::kOffsetCommit)
                 .RestartAfter(absl::Seconds(5)));
  sim.Settle();

  EXPECT_THAT(sim.history(), ksim::Redelivered("orders", {0, 1}));
  EXPECT_THAT(sim.history().Emitted("charged"), testing::ElementsAre("a", "b", "a", "b"));
}

std::vector<ksim::TestRecord> Orders() {
  return {{"a", "10"}, {"b", "20"}, {"c", "30"}, {"d", "40"}, {"e", "50"}, {"f", "60"}};
}

KSIM_EXPLORE(Billing, LosesNoOrder, {.seeds = 500}) {
  sim.CreateTopic("orders", {.partitions = 2}).Feed(Orders());
  sim.Start("billing", Billing);
}
