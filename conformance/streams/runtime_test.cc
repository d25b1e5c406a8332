// The stream runtime on a simulated cluster: its start, its failures, its state and its queries.

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "kafka/files.h"
#include "streams/streams.h"
#include "testdriver/testdriver.h"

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
using Rows = KeyValueStore<string, string>;

constexpr const char* kStateDirectory = "/tmp/ksim-streams/app";

// Copies `in` to `out`, and fails on the value "bad".
Topology Copier() {
  Builder builder;
  builder.Stream<string, string>("in")
      .Peek([](const string& value) {
        if (value == "bad") throw std::runtime_error("a bad value");
      })
      .Named("check")
      .To("out");
  return builder.Build();
}

// Keeps `in` in the store "rows".
Topology Keeper() {
  Builder builder;
  builder.Table<string, string>("in", {}, {.name = "rows"}).ToStream().To("out");
  return builder.Build();
}

Topology Joiner(const string& table = "table") {
  Builder builder;
  builder.Stream<string, string>("in")
      .LeftJoin(builder.Table<string, string>(table, {}, {.name = "rows"}),
                [](const string& left, const std::optional<string>& right) {
                  return left + "|" + right.value_or("null");
                })
      .To("out");
  return builder.Build();
}

class RuntimeTest : public ClusterTest {
 protected:
  explicit RuntimeTest(const SimulationOptions& options = {}, int32_t partitions = 1)
      : ClusterTest(options),
        in(sim.CreateTopic("in", {partitions})),
        out(sim.CreateTopic("out", {partitions})) {}

  // Also makes `instances[name]` its latest life.
  Process& Start(const Topology& topology, const Config& config = {}, Hooks hooks = {},
                 const string& name = "one") {
    hooks.on_state_change = [this](State, State to) { states.push_back(to); };
    return sim.Start(name, [=, this](Env& env) -> absl::Status {
      KSIM_ASSIGN_OR_RETURN(
          KafkaStreams streams,
          KafkaStreams::Start(env, topology, Merged({{"application.id", "app"}}, config), hooks));
      instances[name] = &streams;
      return streams.Wait();
    });
  }

  absl::Status Ending(Process& process) {
    sim.RunFor(absl::Milliseconds(1));
    sim.RunUntil([&] { return !process.running(); });
    return process.status();
  }

  // "key=value " for each row that the process has.
  string RowsOf(Process& process) {
    string rows;
    const auto read = [&](const Rows& store) {
      for (const auto& entry : store.Range()) rows += entry.key + "=" + entry.value + " ";
    };
    EXPECT_THAT(
        sim.Call(process,
                 [&](Env&) { return instances[process.name()]->Query<Rows>("rows", read); }),
        IsOk());
    return rows;
  }

  void Admin(const std::function<absl::Status(ksim::Admin&)>& action) {
    EXPECT_THAT(sim.Run([&](Env& env) { return action(*env.NewAdmin().value()); }), IsOk());
  }

  // Changes the disk of a process that is running, then kills it and starts it again.
  void RestartAfter(Process& process, const std::function<absl::Status(FileSystem&)>& damage) {
    EXPECT_THAT(sim.Call(process, [&](Env& env) { return damage(env.files()); }), IsOk());
    process.Kill();
    process.Restart();
  }

  Topic in;
  Topic out;
  std::map<string, KafkaStreams*> instances;
  std::vector<State> states;
};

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

TEST_F(RuntimeTest, RefusesAnInstanceWithAnotherLead) {
  sim.CreateTopic("a-table");
  Start(Copier());
  sim.Settle();
  EXPECT_THAT(Ending(Start(Joiner("a-table"), {}, {}, "two")),
              FailsWith("the lead topic of in was in and is now a-table"));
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

TEST_F(RuntimeTest, AGlobalTableIsLoadedFirstAndThenFollowed) {
  const Topic names = sim.CreateTopic("names", {.partitions = 3});
  names.Produce({{"a", "Ada"}, {"b", "Bob"}});
  in.Produce({{"1", "a"}, {"2", "b"}});
  Builder builder;
  builder.Stream<string, string>("in")
      .Join(
          builder.GlobalTable<string, string>("names", "rows"), [](const string& id) { return id; },
          [](const string&, const string& name) { return name; })
      .To("out");
  Process& joiner = Start(builder.Build());
  sim.Settle();
  names.Produce({{"a", "Alan"}, {"b", std::nullopt}});
  sim.Settle();
  joiner.Kill();
  joiner.Restart();
  in.Produce({{"3", "a"}, {"4", "b"}});
  sim.Settle();
  EXPECT_THAT(out.Values(), ElementsAre("Ada", "Bob", "Alan"));
  EXPECT_EQ(RowsOf(joiner), "a=Alan ");
  EXPECT_EQ(instances["one"]->Metrics().at("restore-total"), 0);
}

TEST_F(RuntimeTest, QueriesSeeOnlyWhatIsCommitted) {
  Process& keeper = Start(Keeper());
  in.Produce({{"a", "1"}});
  sim.Settle();
  auto& held = sim.Inject(fault::Hold(Request::kEndTxn));
  in.Produce({{"a", "2"}});
  sim.RunUntil([&] { return held.fired(); });
  EXPECT_EQ(RowsOf(keeper), "a=1 ");
  held.Heal();
  sim.Settle();
  EXPECT_EQ(RowsOf(keeper), "a=2 ");

  EXPECT_THAT(instances["one"]->Query<Rows>("row", [](const Rows&) {}), FailsWith("\"rows\""));
}

TEST_F(RuntimeTest, ACrashReplaysOnlyTheChangelogsTail) {
  Process& keeper = Start(Keeper());
  in.Produce({{"a", "1"}, {"b", "1"}, {"c", "1"}});
  sim.Settle();
  sim.Inject(fault::Kill(keeper).After(Request::kEndTxn).RestartAfter(absl::Seconds(1)));
  in.Produce({{"a", "2"}});
  sim.Settle();
  EXPECT_EQ(RowsOf(keeper), "a=2 b=1 c=1 ");
  EXPECT_EQ(instances["one"]->Metrics().at("restore-total"), 1);
}

TEST_F(RuntimeTest, ADamagedStateDirectoryIsRebuilt) {
  Process& keeper = Start(Keeper());
  in.Produce({{"a", "1"}});
  sim.Settle();
  for (const string file : {"/rocksdb/CURRENT", "/instance.properties"}) {
    RestartAfter(keeper,
                 [&](FileSystem& files) { return files.WriteAll(kStateDirectory + file, "junk"); });
    sim.Settle();
    EXPECT_EQ(RowsOf(keeper), "a=1 ");
    EXPECT_EQ(instances["one"]->Metrics().at("restore-total"), 1) << file;
  }
  EXPECT_THAT(sim.history(), Logged("rebuilding state directory"));
}

TEST_F(RuntimeTest, LargeStateIsFlushedAndDamageFoundWhileRunningIsMended) {
  constexpr int kRows = 48;  // Three memtables' worth.
  Builder builder;
  builder.Stream<string, string>("in").GroupByKey().Aggregate(
      string(), [](const string&, const string& row) { return row + string(900'000, 'x'); },
      {.name = "rows"});
  Process& keeper = Start(builder.Build());
  for (int row = 0; row < kRows; ++row) {
    in.Produce({{absl::StrCat(row), ""}});
    sim.RunFor(absl::Milliseconds(200));
  }
  int tables = 0;
  RestartAfter(keeper, [&](FileSystem& files) -> absl::Status {
    const string folder = absl::StrCat(kStateDirectory, "/rocksdb/");
    KSIM_ASSIGN_OR_RETURN(const std::vector<string> names, files.List(folder));
    for (const string& name : names) {
      if (!name.ends_with(".sst")) continue;
      string bytes = files.ReadAll(folder + name).value();
      for (size_t at = bytes.size() / 8; at < bytes.size() / 2; at += 64) bytes[at] ^= 1;
      KSIM_RETURN_IF_ERROR(files.WriteAll(folder + name, bytes));
      ++tables;
    }
    return absl::OkStatus();
  });
  EXPECT_GE(tables, 2);
  std::vector<TestRecord> again;
  again.reserve(kRows);
  for (int row = 0; row < kRows; ++row) again.push_back({absl::StrCat(row), ""});
  in.Produce(again);
  EXPECT_THAT(Ending(keeper), FailsWith("the state directory is damaged"));
  keeper.Restart();
  // The rows are whole again, and so too large for their changelog once they have doubled.
  EXPECT_THAT(Ending(keeper), FailsWith("MESSAGE_TOO_LARGE"));
  EXPECT_THAT(sim.history(), Logged("restored 48 records"));
}

TEST_F(RuntimeTest, AStateDirectoryIsLockedAndVersioned) {
  Process& keeper = Start(Keeper());
  sim.Settle();
  EXPECT_THAT(sim.Call(keeper, AsApplication(Keeper(), {{"application.id", "app"}})),
              FailsWith("another instance is using it"));
  RestartAfter(keeper, [](FileSystem& files) {
    return files.WriteAll(absl::StrCat(kStateDirectory, "/instance.properties"), "version=2");
  });
  EXPECT_THAT(Ending(keeper), FailsWith("it has format version 2"));
}

TEST_F(RuntimeTest, StateThatMayHaveMissedATombstoneIsRebuilt) {
  const Config config = {{"topic.delete.retention.ms", "60000"},
                         {"topic.segment.ms", "1000"},
                         {"topic.min.cleanable.dirty.ratio", "0"}};
  Process& first = Start(Keeper(), config);
  in.Produce({{"gone", "1"}});
  sim.Settle();
  EXPECT_THAT(sim.Stop(first), IsOk());
  Process& second = Start(Keeper(), config, {}, "two");
  in.Produce({{"gone", std::nullopt}});
  for (int minute = 0; minute < 4; ++minute) {
    sim.RunFor(absl::Minutes(1));
    in.Produce({{"other", "1"}});
  }
  sim.Settle();
  EXPECT_THAT(sim.Stop(second), IsOk());
  ASSERT_THAT(sim.topic("app-rows-changelog").Records(), Each(IsRecord("other", "1")));
  first.Restart();
  sim.Settle();
  EXPECT_EQ(RowsOf(first), "other=1 ");
}

class PartitionedTest : public RuntimeTest {
 protected:
  PartitionedTest() : RuntimeTest({}, 4) {}

  void WriteToEachPartition(const string& value) {
    for (int32_t i = 0; i < 4; ++i)
      in.Produce({{.key = absl::StrCat(i), .value = value, .partition = i}});
  }
};

TEST_F(PartitionedTest, ThreadsShareTasksUnderEveryGroupProtocol) {
  int round = 0;
  for (const Config& protocol : {Config{}, Config{{"partition.assignment.strategy", "range"}},
                                 Config{{"group.protocol", "consumer"}}}) {
    const string value = absl::StrCat(++round);
    Process& keeper = Start(Keeper(), Merged({{"num.stream.threads", "3"}}, protocol), {}, value);
    WriteToEachPartition(value);
    sim.Settle();
    EXPECT_EQ(RowsOf(keeper),
              absl::StrCat("0=", value, " 1=", value, " 2=", value, " 3=", value, " "));
    EXPECT_THAT(sim.Stop(keeper), IsOk());
  }
  EXPECT_THAT(out.Values(), SizeIs(12));
}

TEST_F(PartitionedTest, RunningTasksGoOnWhileOthersAreRestored) {
  Process& stays = Start(Keeper());
  Process& leaves = Start(Keeper(), {}, {}, "two");
  WriteToEachPartition("old");
  sim.Settle();
  sim.RunFor(absl::Minutes(21));  // Any state that it once had for the other's tasks is deleted.
  auto& held =
      sim.Inject(fault::Hold(fault::Match(Request::kFetch).From(stays).To("app-rows-changelog")));
  EXPECT_THAT(sim.Stop(leaves), IsOk());
  sim.RunUntil([&] { return held.fired(); });
  WriteToEachPartition("new");
  sim.RunFor(absl::Seconds(5));
  EXPECT_EQ(instances["one"]->state(), State::kRebalancing);
  EXPECT_THAT(out.Values(), Contains("new").Times(testing::Ge(2)));
  EXPECT_THAT(instances["one"]->Query<Rows>("rows", [](const Rows&) {}), FailsWith("REBALANCING"));
  held.Heal();
  sim.Settle();
  EXPECT_EQ(RowsOf(stays), "0=new 1=new 2=new 3=new ");
}

TEST_F(PartitionedTest, StateOfTasksThatHaveLeftIsDeletedInTime) {
  Process& stays = Start(Keeper());
  WriteToEachPartition("v");
  sim.Settle();
  for (const int minutes : {1, 21}) {
    Process& visitor = Start(Keeper(), {}, {}, absl::StrCat("visitor", minutes));
    sim.RunFor(absl::Minutes(minutes));
    EXPECT_THAT(sim.Stop(visitor), IsOk());
    sim.Settle();
    EXPECT_EQ(RowsOf(stays), "0=v 1=v 2=v 3=v ");
    EXPECT_EQ(instances["one"]->Metrics().at("restore-total"), minutes == 1 ? 0 : 2);
  }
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
