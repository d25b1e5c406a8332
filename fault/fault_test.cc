#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "kafka/files.h"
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

TEST_F(Faults, AStoppedProcessLeavesItsGroupAndComesBack) {
  Process& billing = StartBilling();
  sim.Inject(
      Stop(billing).When([&] { return Charged().size() == 3; }).RestartAfter(absl::Seconds(1)));
  sim.Settle();
  EXPECT_EQ(billing.restarts(), 1);
  EXPECT_THAT(Charged(), ElementsAre("a", "b", "c"));
  EXPECT_LT(sim.now(), absl::Seconds(45));
}

TEST_F(Faults, AProcessThatIgnoresAStopIsKilled) {
  Process& deaf = sim.Start("deaf", [](Env& env) {
    env.Sleep(absl::InfiniteDuration());
    return absl::OkStatus();
  });
  sim.Inject(Stop(deaf).In(absl::Seconds(1)).RestartAfter(absl::Seconds(1)));
  sim.RunFor(absl::Seconds(31));
  EXPECT_EQ(deaf.restarts(), 0);
  sim.RunFor(absl::Seconds(2));
  EXPECT_EQ(deaf.restarts(), 1);
}

TEST_F(Faults, ACopyJoinsTheGroupForAWhile) {
  sim.Inject(ScaleUp(StartBilling()).In(absl::Seconds(10)).For(absl::Seconds(20)));
  sim.Settle();
  const auto changes = sim.history().All<event::GroupChanged>();
  EXPECT_EQ(std::ranges::max(changes, {}, &event::GroupChanged::members).members, 2);
  EXPECT_EQ(changes.back().members, 1);
}

TEST_F(Faults, ADiskFillsOrFailsAndAClockJumps) {
  Process& scribe = sim.Start("scribe", [](Env& env) {
    for (const absl::Time start = env.Now(); env.Uptime() < absl::Seconds(8);
         env.Sleep(absl::Seconds(2))) {
      const bool wrote = env.files().WriteAll("note", "x").ok();
      const bool read = env.files().ReadAll("note").ok();
      env.Emit("tried", absl::StrCat(wrote, read, " ", absl::FormatDuration(env.Now() - start)));
    }
    return absl::OkStatus();
  });
  sim.Inject(FillDisk(scribe).In(absl::Seconds(1)).For(absl::Seconds(2)));
  sim.Inject(FailDisk(scribe).In(absl::Seconds(3)).For(absl::Seconds(2)));
  sim.Inject(SkewClock(scribe, -absl::Seconds(9)).In(absl::Seconds(3)).For(absl::Seconds(2)));
  sim.Settle();
  EXPECT_THAT(sim.history(), Emitted("tried", ElementsAre("11 0", "01 2s", "00 -5s", "11 6s")));
}

TEST_F(Faults, ABrokerThatLostItsDiskCopiesTheLogAgain) {
  orders.Produce({{"a", "1"}});
  const Broker leader = sim.broker(orders.Describe().leader);
  sim.Inject(LoseDisk(leader).For(absl::Seconds(20)));
  EXPECT_THAT(orders.RecordsOn(leader.id()), IsEmpty());
  sim.Settle();
  EXPECT_THAT(orders.RecordsOn(leader.id()), SizeIs(1));
}

TEST_F(Faults, ARollingRestartLeavesNoPartitionWithoutALeader) {
  sim.Inject(RollingRestart());
  sim.Settle();
  const auto nodes = sim.history().All<event::NodeChanged>();
  EXPECT_EQ(std::ranges::count(nodes, event::NodeChanged::kExited, &event::NodeChanged::change), 3);
  EXPECT_EQ(std::ranges::count(sim.history().All<event::PartitionChanged>(), kNoBroker,
                               &event::PartitionChanged::leader),
            0);
}

TEST_F(Faults, LeadersAndCoordinatorsMove) {
  StartBilling();
  sim.Settle();
  const BrokerId leader = orders.Describe().leader;
  const BrokerId coordinator = sim.GroupCoordinator("billing").id();
  sim.Inject(MoveLeader({"orders", 0}));
  sim.Inject(MoveCoordinator("billing"));
  sim.RunFor(absl::Minutes(10));
  EXPECT_NE(orders.Describe().leader, leader);
  EXPECT_NE(sim.GroupCoordinator("billing").id(), coordinator);
}

TEST_F(Faults, AOneWayPartitionLetsTheRequestThroughAndNotItsReply) {
  const Broker leader = sim.broker(orders.Describe().leader);
  sim.Inject(
      OneWayPartition(leader, StartWriter()).Before(Request::kProduce).For(absl::Seconds(9)));
  sim.RunFor(absl::Seconds(8));
  EXPECT_THAT(orders.Values(), ElementsAre("x"));
  EXPECT_THAT(sim.history(), Emitted("sent", IsEmpty()));
  sim.Settle();
  EXPECT_THAT(sim.history(), Emitted("sent", ElementsAre("0")));
}

TEST_F(Faults, ASlowLinkDelaysBothWays) {
  const Broker leader = sim.broker(orders.Describe().leader);
  sim.Inject(Slow(StartWriter(), leader, absl::Seconds(2)).Before(Request::kProduce));
  sim.Settle();
  EXPECT_EQ(absl::ToInt64Seconds(sim.history().All<event::Emitted>().back().time), 4);
}

TEST_F(Faults, AnIsolatedProcessLosesItsPartitionsAndAResetOneItsConnections) {
  Process& billing = StartBilling();
  sim.Inject(ResetConnections(billing).In(absl::Seconds(5)));
  sim.Settle();
  EXPECT_THAT(sim.history(), Logged("the connection was reset"));
  sim.Inject(Isolate(billing).For(absl::Minutes(1)));
  sim.Settle();
  EXPECT_THAT(sim.history(), Logged("lost orders/0"));
}

TEST_F(Faults, BadRecordsFollowTheLatest) {
  orders.Produce({{"a", "1"}});
  for (const Fault& fault : {Duplicate(orders), PoisonPill(orders), Oversized(orders)}) {
    sim.Inject(fault);
    sim.Settle();
  }
  EXPECT_THAT(orders.Values(), ElementsAre("1", "1", HasSubstr("\xff"), SizeIs(1'020'000)));
}

TEST_F(Faults, ASlowDependencyKeepsItsRowsAndCanFailAfterActing) {
  Dependency& db = sim.Dependency("db");
  sim.Inject(Slow(db, absl::Seconds(10)));
  Process& saver = sim.Start("saver", [&](Env& env) { return db.Put(env, "a", "1"); });
  sim.Inject(Fail(saver, "db.reply"));
  sim.Settle();
  EXPECT_THAT(saver.status(), FailsWith("injected failure"));
  EXPECT_EQ(db.rows().at("a"), "1");
  EXPECT_GT(sim.now(), absl::Seconds(5));
}

TEST_F(Faults, SettleWaitsForWorkBetweenCallsOfADependency) {
  Dependency& db = sim.Dependency("db");
  sim.Start("saver", [&](Env& env) {
    for (const char* row : {"a", "b", "c"}) {
      KSIM_RETURN_IF_ERROR(db.Call(env, row));
      env.Sleep(absl::Seconds(5));
    }
    return absl::OkStatus();
  });
  sim.Settle();
  EXPECT_THAT(db.effects(), SizeIs(3));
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
