// The stream runtime on a simulated cluster: its start, its failures and its inputs.

#include "absl/strings/str_cat.h"
#include "conformance/streams/runtime_fixture.h"

namespace ksim::streams {
namespace {

using std::string;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::UnorderedElementsAre;

TEST_F(RuntimeTest, RefusesAMissingSourceByName) {
  sim.CreateTopic("table");
  EXPECT_THAT(Ending(Start(Joiner("tabel"))),
              AllOf(FailsWith("unknown source topic \"tabel\""), FailsWith("\"table\"")));
  EXPECT_EQ(states.back(), State::kError);
}

TEST_F(RuntimeTest, RefusesAJoinThatIsNotCoPartitioned) {
  sim.CreateTopic("table", {.partitions = 3});
  EXPECT_THAT(Ending(Start(Joiner())), FailsWith("in has 1 partitions and table has 3"));
}

TEST_F(RuntimeTest, RefusesStateOnceItsSourceHasGrown) {
  Process& keeper = Start(Keeper());
  sim.Settle();
  Admin([](ksim::Admin& admin) { return admin.GrowTopic("in", 2); });
  EXPECT_THAT(Ending(keeper), FailsWith("in had 1 partitions and has grown"));
  keeper.Restart();
  EXPECT_THAT(Ending(keeper),
              FailsWith("app-rows-changelog has 1 partitions and the topology needs 2"));
}

TEST_F(RuntimeTest, FollowsAGrownSourceWhenItHasNoState) {
  Start(Copier());
  sim.Settle();
  Admin([](ksim::Admin& admin) { return admin.GrowTopic("in", 2); });
  sim.RunFor(absl::Minutes(6));
  in.Produce({{.value = "new", .partition = 1}});
  sim.Settle();
  EXPECT_THAT(out.Values(), ElementsAre("new"));
}

Topology Counter(bool filtered, const string& store) {
  Builder builder;
  auto lines = builder.Stream<string, string>("in");
  (filtered ? lines.Filter([](const string&) { return true; }) : lines)
      .GroupByKey()
      .Count({.name = store})
      .MapValues([](int64_t count) { return std::to_string(count); })
      .ToStream()
      .To("out");
  return builder.Build();
}

TEST_F(RuntimeTest, AChangedTopologyKeepsItsNamedStores) {
  for (const bool filtered : {false, true}) {
    Process& counter = Start(Counter(filtered, "counts"), {}, {}, filtered ? "new" : "old");
    in.Produce({{"a", ""}});
    sim.Settle();
    EXPECT_THAT(sim.Stop(counter), IsOk());
  }
  EXPECT_THAT(out.Values(), ElementsAre("1", "2"));
}

TEST_F(RuntimeTest, AChangedTopologyIsRefusedIfItWouldLoseState) {
  Start(Counter(false, ""));
  sim.Settle();
  EXPECT_THAT(Ending(Start(Counter(true, ""), {}, {}, "two")),
              FailsWith("it had the store KSTREAM-AGGREGATE-STATE-STORE-0000000001"));
}

TEST_F(RuntimeTest, ARenamedStoreDrawsAWarning) {
  Process& counter = Start(Counter(false, "counts"));
  sim.Settle();
  EXPECT_THAT(sim.Stop(counter), IsOk());
  Start(Counter(false, "totals"), {}, {}, "two");
  sim.Settle();
  EXPECT_THAT(sim.history(), Logged("the topology no longer has the store counts"));
}

TEST_F(RuntimeTest, RefusesStoredWindowsOfAnotherSize) {
  const auto windows = [](absl::Duration size) {
    Builder builder;
    builder.Stream<string, string>("in").GroupByKey().WindowedBy(TimeWindows{size}).Count({"n"});
    return builder.Build();
  };
  Start(windows(absl::Seconds(1)));
  sim.Settle();
  EXPECT_THAT(Ending(Start(windows(absl::Seconds(5)), {}, {}, "two")),
              FailsWith("the window size of store n was 1000 ms and is now 5000 ms"));
}

TEST_F(RuntimeTest, AJoinCanBeAddedWhateverItsTopicIsCalled) {
  sim.CreateTopic("a-table").Produce({{"k", "row"}});
  Process& copier = Start(Copier());
  in.Produce({{"k", "before"}});
  sim.Settle();
  Start(Joiner("a-table"), {}, {}, "two");
  sim.Settle();
  EXPECT_THAT(sim.Stop(copier), IsOk());
  in.Produce({{"k", "after"}});
  sim.Settle();
  EXPECT_THAT(out.Values(), ElementsAre("before", "after|row"));
}

TEST_F(RuntimeTest, RefusesAnInstanceThatNeedsAnotherLead) {
  sim.CreateTopic("wider", {.partitions = 2});
  Start(Copier());
  sim.Settle();
  Builder builder;
  builder.StreamOfAll<string, string>({"in", "wider"}).To("out");
  EXPECT_THAT(Ending(Start(builder.Build(), {}, {}, "two")),
              FailsWith("the lead topic of in was in and is now wider"));
}

TEST_F(RuntimeTest, GivesUpOnBrokersThatNeverAnswer) {
  sim.Inject(fault::Outage());
  EXPECT_THAT(Ending(Start(Copier(), {{"task.timeout.ms", "20000"}})),
              FailsWith(ErrorCode::kTimedOut));
}

class NoTransactionsTest : public RuntimeTest {
 protected:
  NoTransactionsTest()
      : RuntimeTest(
            {.brokers = 1, .broker_config = {{"transaction.state.log.replication.factor", "3"}}}) {}
};

TEST_F(NoTransactionsTest, IsRefusedUnderExactlyOnce) {
  EXPECT_THAT(Ending(Start(Copier())), FailsWith("cannot create __transaction_state"));
}

TEST_F(RuntimeTest, AFailureStopsTheInstanceAtItsRecordOnEveryRestart) {
  Process& copier = Start(Copier());
  in.Produce({{"k", "good"}});
  sim.Settle();
  in.Produce({{"k", "bad"}, {"k", "later"}});
  for (int life = 0; life < 2; ++life) {
    EXPECT_THAT(Ending(copier),
                FailsWith("task 0_0, node check, topic in, partition 0, offset 1: a bad value"));
    if (life == 0) {
      EXPECT_THAT(states, ElementsAre(State::kRebalancing, State::kRunning, State::kPendingError,
                                      State::kError));
      copier.Restart();
    }
  }
  EXPECT_THAT(sim.history(), Logged("thread 1: RUNNING -> PENDING_SHUTDOWN"));
  EXPECT_THAT(sim.history(), Committed("app", {"in", 0}, 1));
  EXPECT_THAT(out.Values(), ElementsAre("good"));
}

TEST_F(RuntimeTest, WhatPrecedesAnUnreadableRecordIsCommitted) {
  Builder builder;
  builder.Stream<string, int32_t>("in").To("out");
  in.Produce({{"k", "four"}, {"k", "seven"}});
  EXPECT_THAT(Ending(Start(builder.Build())), FailsWith("offset 1: an int takes 4 bytes, not 5"));
  sim.Settle();
  EXPECT_THAT(out.Values(), ElementsAre("four"));
  EXPECT_THAT(sim.history(), Committed("app", {"in", 0}, 1));
}

TEST_F(RuntimeTest, ADeadLetterLetsTheRestThrough) {
  const Topic dead = sim.CreateTopic("dead");
  in.Produce({{"k", "bad"}, {"k", "later"}});
  Start(Copier(), {{"processing.exception.handler", "resume"},
                   {"errors.dead.letter.queue.topic.name", "dead"}});
  sim.Settle();
  EXPECT_THAT(out.Values(), ElementsAre("later"));
  ASSERT_THAT(dead.Records(), ElementsAre(IsRecord("k", "bad")));
  EXPECT_THAT(dead.Records()[0].headers,
              AllOf(Contains(Header{"__streams.errors.offset", "0"}),
                    Contains(Header{"__streams.errors.message", "a bad value"})));
  EXPECT_THAT(sim.history(), Committed("app", {"in", 0}, 2));
  EXPECT_THAT(instances["one"]->PrometheusMetrics(),
              HasSubstr("# TYPE ksim_streams_dead_letters_total counter\n"
                        "ksim_streams_dead_letters_total{application=\"app\"} 1\n"));
}

TEST_F(RuntimeTest, AReplacedThreadMeetsTheSameRecord) {
  std::vector<absl::Status> failures;
  const auto replace_twice = [&](const absl::Status& failure) {
    failures.push_back(failure);
    return failures.size() < 3 ? FailureResponse::kReplaceThread : FailureResponse::kShutDown;
  };
  in.Produce({{"k", "bad"}});
  EXPECT_THAT(Ending(Start(Copier(), {}, {.on_failure = replace_twice})), Not(IsOk()));
  EXPECT_THAT(failures, AllOf(SizeIs(3), Each(FailsWith("offset 0"))));
}

TEST_F(RuntimeTest, ARecordThatABrokerRefusesIsNeverSkipped) {
  Admin([](ksim::Admin& admin) {
    return admin.AlterTopicConfig("out", {{"max.message.bytes", "200"}});
  });
  in.Produce({{"k", string(1000, 'x')}});
  for (const string guarantee : {"exactly_once_v2", "at_least_once"}) {
    EXPECT_THAT(Ending(Start(Copier(), {{"processing.guarantee", guarantee}}, {}, guarantee)),
                FailsWith("MESSAGE_TOO_LARGE"));
  }
  EXPECT_EQ(sim.CommittedOffset("app", {"in", 0}).value_or(0), 0);
}

TEST_F(RuntimeTest, StopsInBoundedTimeDuringAnOutage) {
  Process& copier = Start(Copier());
  sim.Settle();
  auto& outage = sim.Inject(fault::Outage().Before(Request::kEndTxn));
  in.Produce({{"k", "v"}});
  sim.RunUntil([&] { return outage.fired(); });
  EXPECT_THAT(sim.Stop(copier, absl::Minutes(2)), IsOk());
  EXPECT_EQ(states.back(), State::kNotRunning);
}

TEST_F(RuntimeTest, MergesInputsByTimestampEvenIfOneIsSlowToArrive) {
  const auto at = [](int64_t millis) { return absl::FromUnixMillis(millis); };
  const BrokerId slow = in.Describe().leader % 3 + 1;
  sim.CreateTopic("table", {.replicas = {{slow}}})
      .Produce({{.key = "k", .value = "row", .timestamp = at(200)}});
  in.Produce({{.key = "k", .value = "early", .timestamp = at(100)},
              {.key = "k", .value = "late", .timestamp = at(300)}});
  Process& joiner = Start(Joiner());
  sim.Inject(
      fault::Hold(fault::Match(Request::kFetch).From(joiner).To("table")).For(absl::Seconds(4)));
  sim.Settle();
  EXPECT_THAT(out.Values(), ElementsAre("early|null", "late|row"));
}

TEST_F(RuntimeTest, DoesNotWaitForRecordsThatHaveBeenDeleted) {
  const Topic table = sim.CreateTopic("table");
  Process& joiner = Start(Joiner());
  sim.Settle();
  EXPECT_THAT(sim.Stop(joiner), IsOk());
  table.Produce({{"k", "row"}});
  Admin([](ksim::Admin& admin) { return admin.DeleteRecords({"table", 0}, kEnd).status(); });
  in.Produce({{"k", "v"}});
  joiner.Restart();
  sim.Settle();
  EXPECT_THAT(out.Values(), ElementsAre("v|null"));
}

TEST_F(RuntimeTest, WaitsForAnEmptyInputAsLongAsItIsTold) {
  const Topic table = sim.CreateTopic("table");
  Start(Joiner(), {{"max.task.idle.ms", "5000"}});
  sim.Settle();
  in.Produce({{.key = "k", .value = "v", .timestamp = absl::FromUnixMillis(2)}});
  sim.RunFor(absl::Seconds(3));
  table.Produce({{.key = "k", .value = "row", .timestamp = absl::FromUnixMillis(1)}});
  sim.Settle();
  EXPECT_THAT(out.Values(), ElementsAre("v|row"));
}

TEST_F(RuntimeTest, AFullQueuePausesItsInputAndLosesNothing) {
  sim.CreateTopic("table");
  in.Produce(std::vector<TestRecord>(50, {"k", "v"}));
  Start(Joiner(), {{"max.task.idle.ms", "1000"},
                   {"buffered.records.per.partition", "4"},
                   {"max.poll.records", "5"}});
  sim.RunUntil([&] { return !sim.history().DeliveryCounts({"in", 0}).empty(); });
  sim.RunFor(absl::Milliseconds(500));
  EXPECT_THAT(sim.history().DeliveryCounts({"in", 0}), SizeIs(5));
  sim.Settle();
  EXPECT_THAT(out.Values(), SizeIs(50));
}

TEST_F(RuntimeTest, ASlowBrokerStopsTheReadingOfInput) {
  in.Produce(std::vector<TestRecord>(2000, {"k", string(1000, 'x')}));
  auto& slow = sim.Inject(fault::Hold(fault::Match(Request::kProduce).To("out")));
  Start(Copier(), {{"producer.buffer.memory", "102400"}, {"max.poll.records", "50"}});
  sim.RunUntil([&] { return slow.fired(); });
  sim.RunFor(absl::Seconds(5));
  EXPECT_THAT(sim.history().DeliveryCounts({"in", 0}), SizeIs(testing::Le(200)));
  slow.Heal();
  sim.Settle();
  EXPECT_THAT(out.Values(), SizeIs(2000));
  EXPECT_GE(instances["one"]->Metrics().at("commit-time-ms-total"), 1);
}

TEST_F(RuntimeTest, AJoinThatIdlesForThirtyDaysRestartsWithoutRepeats) {
  sim.CreateTopic("a-table").Produce({{"k", "row"}});
  in.Produce({{"k", "v"}});
  Process& joiner = Start(Joiner("a-table"), {{"poll.ms", "250000"},
                                              {"fetch.wait.max.ms", "250000"},
                                              {"consumer.socket.timeout.ms", "300000"},
                                              {"heartbeat.interval.ms", "90000"},
                                              {"session.timeout.ms", "290000"}});
  sim.RunFor(absl::Hours(24 * 30));
  EXPECT_EQ(sim.CommittedOffset("app", {"in", 0}), 1);
  joiner.Kill();
  joiner.Restart();
  sim.RunFor(absl::Hours(1));
  EXPECT_EQ(states.back(), State::kRunning);
  EXPECT_THAT(sim.history(), Redelivered("in", {}));
}

TEST_F(RuntimeTest, CreatesInternalTopicsAsJavaDoesAndPurgesThem) {
  Builder builder;
  builder.Stream<string, string>("in")
      .GroupBy([](const string& value) { return value; })
      .WindowedBy(TimeWindows{absl::Seconds(1)})
      .Count({.name = "windows"});
  Start(builder.Build());
  in.Produce({{"a", "x"}, {"b", "y"}});
  sim.RunFor(absl::Minutes(1));
  EXPECT_THAT(sim.topic("app-windows-changelog").Records(), SizeIs(2));
  EXPECT_THAT(sim.topic("app-windows-repartition").Records(), IsEmpty());
  Admin([](ksim::Admin& admin) {
    EXPECT_THAT(*admin.ListTopics(),
                UnorderedElementsAre("in", "out", "app-manifest", "app-windows-changelog",
                                     "app-windows-repartition"));
    EXPECT_EQ(admin.DescribeTopicConfig("app-windows-repartition")->at("retention.ms"), "-1");
    const Config changelog = *admin.DescribeTopicConfig("app-windows-changelog");
    EXPECT_EQ(changelog.at("cleanup.policy"), "compact,delete");
    EXPECT_EQ(changelog.at("retention.ms"), "86401000");
    return absl::OkStatus();
  });
}

}  // namespace
}  // namespace ksim::streams
