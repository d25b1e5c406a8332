#include "testdriver/topology/driver.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest-spi.h"
#include "kafka/partitioner.h"
#include "streams/json_serde.h"
#include "testdriver/topology/matchers.h"

namespace ksim::streams {
namespace {

using std::string;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::ThrowsMessage;
using Counts = RecordsAre<string, int64_t>;
using Texts = RecordsAre<string, string>;

absl::Time At(int64_t millis) { return absl::FromUnixMillis(millis); }

auto FailsWith(const string& text) { return ThrowsMessage<std::exception>(HasSubstr(text)); }

Topology ClicksPerUser() {
  Builder builder;
  builder.Stream<string, string>("clicks")
      .Filter([](const string& page) { return page != "/health"; })
      .GroupByKey()
      .Count({.name = "clicks-per-user"})
      .ToStream()
      .To("totals");
  return builder.Build();
}

TEST(ClicksPerUser, CountsAllButHealthChecks) {
  TopologyDriver driver(ClicksPerUser(), {.partitions = 3});
  auto clicks = driver.Input<string, string>("clicks");
  auto totals = driver.Output<string, int64_t>("totals");
  clicks.Pipe("ada", "/home");
  clicks.Pipe("ada", "/health");
  driver.Restart(LocalState::kLost);
  clicks.Pipe("ada", "/cart");
  EXPECT_THAT(totals.ReadKeyValues(), ElementsAre(Pair("ada", 1), Pair("ada", 2)));
  EXPECT_EQ((driver.Store<KeyValueStore<string, int64_t>>("clicks-per-user").Get("ada")), 2);
}

TEST(Driver, RestoresOnlyWhatTheDiskLacks) {
  TopologyDriver driver(ClicksPerUser(), {.partitions = 4});
  const auto store = driver.Store<KeyValueStore<string, int64_t>>("clicks-per-user");
  for (const char* user : {"c", "a", "b", "d"})
    driver.Input<string, string>("clicks").Pipe(user, "/");
  driver.Restart(LocalState::kKept);
  EXPECT_EQ(driver.Metrics().at("restore-total"), 0);
  driver.Crash(LocalState::kLost);
  EXPECT_EQ(driver.Metrics().at("restore-total"), 4);
  string keys;
  for (const auto& entry : store.Range({.from = "b", .reverse = true, .limit = 2}))
    keys += entry.key;
  EXPECT_EQ(keys, "dc");
}

TEST(Driver, ProductionTimingHoldsUpdatesUntilTheCommit) {
  TopologyDriver driver(ClicksPerUser(), {.production_timing = true});
  auto totals = driver.Output<string, int64_t>("totals");
  for (int i = 0; i < 3; ++i) driver.Input<string, string>("clicks").Pipe("ada", "/");
  driver.AdvanceWallClock(absl::Milliseconds(99));
  EXPECT_THAT(totals.Read(), IsEmpty());
  EXPECT_THAT(driver.DescribeHeld(), ElementsAre(HasSubstr("next commit, in 1ms")));
  driver.AdvanceWallClock(absl::Milliseconds(1));
  EXPECT_THAT(totals.Read(), (Counts{{"ada", 3}}));
}

TEST(Driver, ACrashRepeatsOutputOnlyUnderAtLeastOnce) {
  for (const bool once : {true, false}) {
    const Config config = {{"processing.guarantee", once ? "exactly_once_v2" : "at_least_once"},
                           {"statestore.cache.max.bytes", "0"}};
    TopologyDriver driver(ClicksPerUser(), {.config = config, .production_timing = true});
    driver.Input<string, string>("clicks").Pipe("ada", "/");
    driver.Crash(LocalState::kKept);
    driver.Commit();
    EXPECT_EQ((driver.Output<string, int64_t>("totals").Read().size()), once ? 1 : 2);
  }
}

TEST(Driver, FullBuffersForceAFlushAndACommit) {
  TopologyDriver driver(ClicksPerUser(), {.config = {{"statestore.cache.max.bytes", "1000"},
                                                     {"statestore.uncommitted.max.bytes", "2000"}},
                                          .production_timing = true});
  for (int i = 0; i < 100; ++i) driver.Input<string, string>("clicks").Pipe(absl::StrCat(i), "/");
  EXPECT_GT((driver.Output<string, int64_t>("totals").Read().size()), 80);
}

TEST(Windows, EachPartitionHasItsOwnTimeAndAMismatchSaysWhatIsAwaited) {
  Builder builder;
  builder.Stream<string, string>("clicks")
      .GroupByKey()
      .WindowedBy(TimeWindows{.size = absl::Minutes(1), .grace = absl::Seconds(5)})
      .Count({.name = "clicks-per-minute"})
      .Suppress({.name = "final"})
      .ToStream()
      .To("minutes");
  TopologyDriver driver(builder.Build(), {.partitions = 2});
  auto clicks = driver.Input<string, string>("clicks");
  auto minutes = driver.Output<Windowed<string>, int64_t>(
      "minutes", TimeWindowedSerde<string>(absl::Minutes(1)));
  const RecordsAre<Windowed<string>, int64_t> first_minute = {
      {.key = Windowed<string>{"a", {At(0), At(60'000)}},
       .value = 1,
       .partition = Murmur2Partition("a", 2)}};

  clicks.Pipe({"a", "/", At(10'000), {}, 0});
  driver.AdvanceWallClock(absl::Hours(1));
  clicks.Pipe({"b", "/", At(200'000), {}, 1});
  testing::StringMatchResultListener explanation;
  EXPECT_FALSE(testing::ExplainMatchResult(first_minute, minutes.Read(), &explanation));
  EXPECT_THAT(explanation.str(), HasSubstr("record 0 is missing and should be a@0/60000=1"));
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(minutes.Read(), first_minute),
                          "until stream time 65000 ms, and has seen 10000");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(minutes.ReadKeyValues(), testing::SizeIs(1)),
                          "until stream time 65000 ms, and has seen 10000");
  clicks.Pipe({"c", "/", At(65'000), {}, 0});
  EXPECT_THAT(minutes.Read(), first_minute);

  clicks.Pipe({"a", "/late", At(20'000), {}, 0});
  EXPECT_EQ(driver.Metrics().at("dropped-records-total"), 1);
}

TEST(Windows, TheCacheLetsNoUpdateOvertakeTheRecordThatClosesItsWindow) {
  Builder builder;
  builder.Stream<string, string>("in")
      .GroupByKey()
      .WindowedBy(TimeWindows{.size = absl::Milliseconds(10), .grace = absl::Milliseconds(5)})
      .Count()
      .Suppress()
      .ToStream()
      .SelectKey([](const Windowed<string>& key, int64_t) { return ToString(key.window); })
      .To("out");
  TopologyDriver driver(builder.Build(), {.production_timing = true});
  const auto in = driver.Input<string, string>("in");
  in.Pipe("k", "", At(1));
  driver.Commit();
  for (const int64_t time : {11, 2, 15}) in.Pipe("k", "", At(time));
  driver.Commit();
  EXPECT_THAT((driver.Output<string, int64_t>("out").Read()), (Counts{{"0/10", 2}}));
}

TEST(Joins, SayWhatTheyWaitFor) {
  Builder builder;
  const auto pair = [](const string& left, const std::optional<string>&) { return left; };
  auto left = builder.Stream<string, string>("left");
  left.LeftJoin(builder.Stream<string, string>("right"), pair, {.after = absl::Milliseconds(10)});
  left.LeftJoin(builder.Table<string, string>("rows", {}, {.history = absl::Hours(1)}), pair,
                {.grace = absl::Milliseconds(20)});
  left.GroupByKey().WindowedBy(SessionWindows{absl::Milliseconds(30)}, Emit::kOnClose).Count();
  TopologyDriver driver(builder.Build());
  driver.Input<string, string>("left").Pipe("k", "v", At(100));
  EXPECT_THAT(driver.DescribeHeld(), ElementsAre(HasSubstr("time 111 ms"), HasSubstr("time 120 ms"),
                                                 HasSubstr("100/100 until stream time 131 ms")));
}

TEST(Joins, ReleaseUnmatchedRecordsAsKafkaStreamsDoesOrPromptly) {
  for (const bool prompt : {false, true}) {
    Builder builder;
    builder.Stream<string, string>("left")
        .LeftJoin(builder.Stream<string, string>("right"),
                  [](const string& left, const std::optional<string>&) { return left; },
                  {.after = absl::Milliseconds(10)}, {.prompt = prompt})
        .To("out");
    TopologyDriver driver(builder.Build());
    const auto left = driver.Input<string, string>("left");
    for (const int64_t time : {0, 5, 10, 11, 16}) left.Pipe("k", absl::StrCat(time), At(time));
    EXPECT_EQ(driver.Read("out").size(), prompt ? 2 : 1);
    EXPECT_THAT(driver.DescribeHeld(), ElementsAre(HasSubstr("until stream time 21 ms")));
    left.Pipe("k", "21", At(21));
    EXPECT_EQ(driver.Read("out").size(), prompt ? 1 : 2);
  }
}

Topology JoinOfOrders(bool repartition) {
  Builder builder;
  auto orders = builder.Stream<string, string>("orders");
  (repartition ? orders.Repartition() : orders)
      .Join(builder.Table<string, string>("users"),
            [](const string& order, const string& user) { return user + ":" + order; })
      .To("out");
  return builder.Build();
}

TEST(Joins, NeedCoPartitionedTopicsOrARepartition) {
  const DriverOptions uneven = {.topic_partitions = {{"orders", 2}, {"users", 3}}};
  EXPECT_THAT([&] { TopologyDriver driver(JoinOfOrders(false), uneven); },
              FailsWith("orders has 2 partitions and users has 3"));
  TopologyDriver driver(JoinOfOrders(true), uneven);
  for (const string key : {"a", "b", "c", "d", "e"}) {
    driver.Input<string, string>("users").Pipe(key, key);
    driver.Input<string, string>("orders").Pipe(key, "1");
    EXPECT_THAT((driver.Output<string, string>("out").Read()), (Texts{{key, key + ":1"}}));
  }
}

TEST(Aggregations, NeedTheirMergedTopicsCoPartitionedToo) {
  Builder builder;
  builder.StreamOfAll<string, string>({"a", "b"}).GroupByKey().Count();
  EXPECT_THAT([&] { TopologyDriver driver(builder.Build(), {.topic_partitions = {{"b", 2}}}); },
              FailsWith("a has 1 partitions and b has 2"));
}

TEST(Windows, AWindowedTableCanBeStoredAgainAndStillSuppressed) {
  Builder builder;
  builder.Stream<string, string>("in")
      .GroupByKey()
      .WindowedBy(TimeWindows{absl::Milliseconds(10)})
      .Count()
      .MapValues([](int64_t count) { return 2 * count; }, {.name = "doubled"})
      .Suppress()
      .ToStream()
      .To("out");
  TopologyDriver driver(builder.Build());
  for (const int64_t time : {1, 2, 10}) driver.Input<string, string>("in").Pipe("k", "", At(time));
  EXPECT_EQ(driver.Read("out").size(), 1);
  EXPECT_EQ((driver.Store<KeyValueStore<Windowed<string>, int64_t>>("doubled").Get(
                {"k", {At(0), At(10)}})),
            4);
}

struct Order {
  string customer;
  int64_t cents = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, customer, cents)

TEST(Joins, ByForeignKeyCrossPartitions) {
  Builder builder;
  auto orders = builder.Table<int64_t, Order>("orders", {.value = JsonSerde<Order>()});
  auto names = builder.Table<string, string>("customers");
  orders
      .JoinByForeignKey(
          names, [](const Order& order) { return order.customer; },
          [](const Order& order, const string& name) { return absl::StrCat(name, order.cents); },
          {.name = "bills"})
      .ToStream()
      .To("out");
  TopologyDriver driver(builder.Build(), {.topic_partitions = {{"orders", 3}, {"customers", 5}}});
  const auto bills = driver.Store<KeyValueStore<int64_t, string>>("bills");
  auto input = driver.Input<int64_t, Order>("orders", {}, JsonSerde<Order>());
  for (int64_t id = 0; id < 9; ++id) input.Pipe(id, Order{absl::StrCat(id % 3), id});
  for (const string id : {"0", "1", "2"})
    driver.Input<string, string>("customers").Pipe(id, id + "=");
  input.Pipe(4, Order{"2", 40});
  driver.Input<string, string>("customers").Pipe("1", std::nullopt);
  string rows;
  for (const auto& bill : bills.Range()) rows += bill.value + " ";
  EXPECT_EQ(rows, "0=0 2=2 0=3 2=40 2=5 0=6 2=8 ");

  EXPECT_THAT(([&] { driver.Input<int64_t, string>("orders").Pipe(1, "{"); }),
              FailsWith("parse error"));
}

// Forwards a key's first record in each hour.
class Deduplicate : public Processor<string, string> {
  void Init(Context& context) override {
    context.Schedule(absl::Hours(1), Clock::kWallClock, [&context](absl::Time) {
      auto seen = context.Store<KeyValueStore<string, int64_t>>("seen");
      for (const auto& entry : seen.Range()) seen.Delete(entry.key);
    });
  }

  void Process(const Input& record, Context& context) override {
    auto seen = context.Store<KeyValueStore<string, int64_t>>("seen");
    if (!record.key || seen.Get(*record.key)) return;
    seen.Put(*record.key, context.source()->offset);
    context.Forward(record);
  }
};

TEST(Processors, UseStoresAndTheWallClock) {
  Builder builder;
  builder.AddKeyValueStore<string, int64_t>("seen", {.options = {.in_memory = true}});
  builder.Stream<string, string>("alerts").ProcessValues(Deduplicate(), {"seen"}).To("pages");
  TopologyDriver driver(builder.Build());
  auto alerts = driver.Input<string, string>("alerts");
  alerts.Pipe("disk", "1");
  driver.Restart(LocalState::kKept);
  alerts.Pipe("disk", "2");
  driver.AdvanceWallClock(absl::Minutes(150));
  alerts.Pipe("disk", "3");
  EXPECT_THAT((driver.Output<string, string>("pages").Read()),
              (Texts{{"disk", "1"}, {"disk", "3"}}));
  EXPECT_EQ(driver.Metrics().at("punctuate-total"), 2);
}

TEST(Processors, AreToldWhenAStoreIsOfAnotherType) {
  Builder builder;
  builder.AddKeyValueStore<string, string>("seen");
  builder.Stream<string, string>("alerts").Process(Deduplicate(), {"seen"});
  TopologyDriver driver(builder.Build());
  EXPECT_THAT(([&] { driver.Input<string, string>("alerts").Pipe("k", "v"); }),
              FailsWith("store seen is a key-value store from std::string to std::string, not"));
}

Topology Doubler() {
  Builder builder;
  builder.Stream<string, int64_t>("in")
      .Named("numbers")
      .MapValues([](int64_t size) {
        if (size < 0) throw std::domain_error("negative");
        return string(2 * size, 'x');
      })
      .Named("double")
      .To("out", {.name = "write"});
  return builder.Build();
}

TEST(BadRecords, FailWithTheirPlaceOnEveryRestart) {
  TopologyDriver driver(Doubler(), {.partitions = 2});
  driver.Input<string, int64_t>("in").Pipe({.value = 1, .partition = 1});
  const auto at_offset_one = FailsWith(
      "deserialization failed in task 0_1, node numbers, topic in, partition 1, offset 1: a long "
      "takes 8 bytes, not 3");
  EXPECT_THAT(([&] { driver.Input<string, string>("in").Pipe({.value = "bad", .partition = 1}); }),
              at_offset_one);
  EXPECT_THAT([&] { driver.Restart(LocalState::kKept); }, at_offset_one);
}

TEST(BadRecords, ANullIsAFailureUnlessTheFunctionTakesOne) {
  TopologyDriver driver(Doubler());
  EXPECT_THAT(
      ([&] { driver.Input<string, int64_t>("in").Pipe("k", std::nullopt); }),
      FailsWith(
          "node double, topic in, partition 0, offset 0: argument 1 of the function is null"));
}

class CatchAll : public Processor<string, string> {
  void Process(const Input& record, Context& context) override {
    try {
      context.Forward(record);
    } catch (...) {
      context.env().Emit("caught");
    }
  }
};

TEST(BadRecords, AProcessorCannotSwallowAFailureDownstream) {
  Builder builder;
  builder.Stream<string, string>("in").Process(CatchAll()).ForEach([](const string&) { throw 7; });
  TopologyDriver driver(builder.Build());
  EXPECT_THAT(([&] { driver.Input<string, string>("in").Pipe("k", "v"); }),
              FailsWith("an exception of type int"));
  EXPECT_THAT(driver.log(), ElementsAre("caught"));
}

TEST(BadRecords, AHookDecidesForEachStage) {
  std::vector<string> seen;
  const auto note = [&](const BadRecord& bad) {
    seen.push_back(absl::StrCat(bad.node, "@", bad.record->offset, " ", bad.exception));
    return BadRecord::Response::kResume;
  };
  TopologyDriver driver(Doubler(), {.config = {{"errors.dead.letter.queue.topic.name", "dead"}},
                                    .hooks = {.on_bad_record = note}});
  driver.Input<string, string>("in").Pipe("k", "bad");
  for (const int64_t size : {-1, 600'000, 1}) driver.Input<string, int64_t>("in").Pipe("k", size);
  EXPECT_THAT(seen, ElementsAre("numbers@0 std::invalid_argument", "double@1 std::domain_error",
                                "write@2 std::invalid_argument"));
  EXPECT_EQ(driver.Read("dead").size(), 3);
  EXPECT_THAT((driver.Output<string, string>("out").Read()), (Texts{{"k", "xx"}}));
}

TEST(Sinks, TakeAPartitionerAndRefuseAWrongChoice) {
  Builder builder;
  int64_t sum = 0;
  builder.StreamOfAll<string, int32_t>({"a", "b"})
      .Peek([&sum](int32_t number) { sum += number; })
      .To("out",
          {.partitioner = [](const string*, const int32_t* value, int32_t) { return *value; }});
  TopologyDriver driver(builder.Build(), {.topic_partitions = {{"b", 2}, {"out", 3}}});
  driver.Input<string, int32_t>("b").Pipe({.value = 2, .partition = 1});
  EXPECT_EQ(driver.Read("out").at(0).partition, 2);
  EXPECT_THAT(([&] { driver.Input<string, int32_t>("a").PipeValue(3); }),
              FailsWith("chose partition 3 of out, which has 3"));
  EXPECT_EQ(sum, 5);
}

TEST(Driver, NamesWhatATestMisspells) {
  TopologyDriver driver(ClicksPerUser());
  EXPECT_THAT([&] { driver.Write({.topic = "click"}); }, FailsWith("\"clicks\""));
  EXPECT_THAT([&] { driver.Read("total"); }, FailsWith("\"totals\""));
  EXPECT_THAT(([&] { driver.Store<KeyValueStore<string, int64_t>>("clicks-per-usr"); }),
              FailsWith("\"clicks-per-user\""));
}

}  // namespace
}  // namespace ksim::streams
