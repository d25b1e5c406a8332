#include <string>

#include "sim/tests/applications.h"
#include "testdriver/testdriver.h"

namespace ksim::fault {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class Faults : public ClusterTest {
 protected:
  Process& StartBilling(const Config& config = {}) {
    orders.Produce({{"a", "1"}, {"b", "2"}, {"c", "3"}});
    return sim.Start("billing", Billing, Merged({{"enable.auto.commit", "false"}}, config));
  }

  // Writes "x", and emits where it went.
  Process& StartWriter(const Config& config = {}) {
    return sim.Start(
        "writer",
        [](Env& env) {
          KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer());
          const absl::StatusOr<Delivery> sent =
              producer->SendAndWait({.topic = "orders", .value = "x"});
          env.Emit("sent", sent.ok() ? std::to_string(sent->offset)
                                     : ErrorName(ErrorCodeOf(sent.status())));
          return absl::OkStatus();
        },
        config);
  }

  std::vector<std::string> Charged() { return sim.history().Emitted("charged"); }

  const Topic orders = sim.CreateTopic("orders");
};

TEST_F(Faults, KillBeforeARequestStopsItBeingSent) {
  sim.Inject(Kill(StartBilling())
                 .Before(Match(Request::kOffsetCommit).Nth(2))
                 .RestartAfter(absl::Seconds(1)));
  sim.Settle();
  EXPECT_THAT(Charged(), ElementsAre("a", "b", "b", "c"));
}

TEST_F(Faults, KillAfterARequestLetsItTakeEffect) {
  sim.Inject(Kill(StartBilling())
                 .After(Match(Request::kOffsetCommit).Nth(2))
                 .RestartAfter(absl::Seconds(1)));
  sim.Settle();
  EXPECT_THAT(Charged(), ElementsAre("a", "b", "c"));
  EXPECT_THAT(sim.history(), Redelivered("orders", {2}));
}

TEST_F(Faults, KillAtAPointStopsThereAndLeavesTheGroupToTimeOut) {
  Process& billing = StartBilling();
  sim.Inject(Kill(billing).AtPoint("charged", 3).RestartAfter(absl::Seconds(1)));
  sim.Settle();
  EXPECT_THAT(Charged(), ElementsAre("a", "b", "c", "c"));
  EXPECT_EQ(billing.restarts(), 1);
  EXPECT_GT(sim.history().All<event::Emitted>().back().time, absl::Seconds(45));
}

TEST_F(Faults, APointCanFail) {
  Process& billing = StartBilling();
  sim.Inject(Fail(billing, "charged", absl::InternalError("disk on fire")));
  sim.Settle();
  EXPECT_THAT(billing.status(), FailsWith("disk on fire"));
  EXPECT_THAT(Charged(), ElementsAre("a"));
}

TEST_F(Faults, AStalledProcessWakesAsAZombie) {
  Process& zombie = StartBilling({{"max.poll.records", "1"}});
  Handle& stall = sim.Inject(Stall(zombie).AtPoint("charged"));
  sim.RunUntil([&] { return stall.fired(); });
  sim.Start("successor", Billing);
  sim.Settle();
  stall.Heal();
  sim.Settle();
  EXPECT_THAT(Charged(), ElementsAre("a", "a", "b", "c"));
  EXPECT_THAT(sim.history(), Emitted("refused", ElementsAre("UNKNOWN_MEMBER_ID")));
  EXPECT_THAT(sim.history(), Committed("billing", {"orders", 0}, 3));
}

TEST_F(Faults, ADroppedRequestIsNotAppliedAndALostReplyIs) {
  Process& writer = StartWriter({{"enable.idempotence", "false"}});
  sim.Inject(Drop(Request::kProduce));
  sim.Settle();
  EXPECT_THAT(orders.Values(), ElementsAre("x"));
  writer.Restart();
  sim.Inject(LoseReply(Request::kProduce));
  sim.Settle();
  EXPECT_THAT(orders.Values(), ElementsAre("x", "x", "x"));
  EXPECT_THAT(sim.history(), Emitted("sent", ElementsAre("0", "2")));
}

TEST_F(Faults, IdempotenceStoresARetryOnce) {
  StartWriter({{"socket.timeout.ms", "5000"}});
  sim.Inject(HoldReply(Request::kProduce).For(absl::Seconds(8)));
  sim.Settle();
  EXPECT_THAT(orders.Values(), ElementsAre("x"));
  EXPECT_THAT(sim.history(), Logged("a request timed out"));
}

TEST_F(Faults, ARefusalStoresNothing) {
  StartWriter({{"retries", "2"}});
  sim.Inject(
      Refuse(Match(Request::kProduce).To("orders", 0).Times(3), ErrorCode::kNotEnoughReplicas));
  sim.Settle();
  EXPECT_THAT(orders.Values(), IsEmpty());
  EXPECT_THAT(sim.history(), Emitted("sent", ElementsAre("NOT_ENOUGH_REPLICAS")));
}

TEST_F(Faults, ACommitReleasedLateMovesTheGroupBack) {
  StartBilling({{"socket.timeout.ms", "5000"}});
  Handle& hold = sim.Inject(Hold(Request::kOffsetCommit));
  sim.Settle();
  EXPECT_EQ(sim.CommittedOffset("billing", {"orders", 0}), 3);
  hold.Heal();
  sim.Settle();
  EXPECT_EQ(sim.CommittedOffset("billing", {"orders", 0}), 1);
}

TEST_F(Faults, AHeldRequestOutlivesItsSender) {
  Process& writer = StartWriter();
  Handle& hold = sim.Inject(Hold(Match(Request::kProduce).From(writer)));
  sim.RunUntil([&] { return hold.fired(); });
  writer.Kill();
  sim.Settle();
  EXPECT_THAT(orders.Values(), IsEmpty());
  hold.Heal();
  sim.Settle();
  EXPECT_THAT(orders.Values(), ElementsAre("x"));
}

TEST_F(Faults, AnOutageShorterThanTheDeliveryTimeoutLosesNothing) {
  sim.Inject(Outage().For(absl::Minutes(4)));
  Process& writer = StartWriter();
  sim.Settle();
  sim.Inject(Outage().For(absl::Minutes(6)));
  writer.Restart();
  sim.Settle();
  EXPECT_THAT(sim.history(), Emitted("sent", ElementsAre("0", "_MSG_TIMED_OUT")));
  EXPECT_THAT(orders.Describe().in_sync_replicas, SizeIs(3));
}

TEST_F(Faults, APartitionHoldsTrafficUntilItHeals) {
  sim.Inject(Partition(StartWriter(), sim.broker(orders.Describe().leader)).For(absl::Seconds(20)));
  sim.RunFor(absl::Seconds(19));
  EXPECT_THAT(orders.Values(), IsEmpty());
  sim.Settle();
  EXPECT_THAT(orders.Values(), ElementsAre("x"));
}

TEST_F(Faults, ADependencyGoesDownAndRemembers) {
  Dependency& db = sim.Dependency("db");
  sim.Inject(Down(db).At(absl::Seconds(1)).For(absl::Seconds(2)));
  sim.Start("saver", [&](Env& env) {
    for (const char* row : {"a", "b", "c"}) {
      if (!db.Call(env, row).ok()) env.Emit("failed", row);
      env.Sleep(absl::Seconds(2));
    }
    return absl::OkStatus();
  });
  sim.Settle();
  EXPECT_THAT(db.effects(), ElementsAre("a", "c"));
  EXPECT_THAT(sim.history(), Emitted("failed", ElementsAre("b")));
}

TEST_F(Faults, ThatMakeNoSenseAreRefused) {
  const auto says = [](const char* text) {
    return testing::ThrowsMessage<SimulationError>(HasSubstr(text));
  };
  EXPECT_THAT([] { Drop(Request::kFetch).In(absl::Seconds(1)); }, says("has a trigger already"));
  EXPECT_THAT([] { Refuse(Request::kFetch, ErrorCode::kNone); }, says("cannot refuse with NONE"));
  EXPECT_THAT([&] { sim.Inject(Drop(Match(Request::kFetch).Nth(0))); }, says("count from 1"));
  EXPECT_THAT([&] { sim.Inject(Outage().At(absl::ZeroDuration())); }, says("too late"));
}

}  // namespace
}  // namespace ksim::fault
