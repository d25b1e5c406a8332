// The stream runtime on a simulated cluster: its state, and how that is queried, moved and rebuilt.

#include "absl/strings/str_cat.h"
#include "conformance/streams/runtime_fixture.h"

namespace ksim::streams {
namespace {

using std::string;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::SizeIs;

constexpr const char* kStateDirectory = "/tmp/ksim-streams/app";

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

TEST_F(RuntimeTest, ALargeRestoreGoesToDiskInBatches) {
  constexpr int kRows = 40;
  Process& keeper = Start(Keeper(), {{"max.poll.records", "1"}});
  for (int row = 0; row < kRows; ++row) in.Produce({{absl::StrCat(row), string(500'000, 'x')}});
  sim.Settle();
  EXPECT_THAT(sim.Stop(keeper), IsOk());

  Process& successor = Start(Keeper(), {}, {}, "two");
  const auto metric = [&](const string& name) { return instances["two"]->Metrics().at(name); };
  sim.RunUntil([&] { return instances.contains("two") && metric("restore-total") >= kRows / 2; });
  EXPECT_GT(metric("restore-remaining-records"), 0);
  successor.Kill();
  successor.Restart();
  sim.Settle();
  EXPECT_THAT(metric("restore-total"), AllOf(testing::Gt(0), testing::Lt(kRows * 2 / 3)));
  EXPECT_EQ(metric("restore-remaining-records"), 0);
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

}  // namespace
}  // namespace ksim::streams
