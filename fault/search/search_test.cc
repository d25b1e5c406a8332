#include "fault/search/search.h"

#include <algorithm>
#include <csignal>
#include <set>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "fault/report/page.h"
#include "testdriver/testdriver.h"

namespace ksim::fault {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;

using Handler = std::function<absl::Status(Env&, Dependency& db, Producer&, const Record&)>;

struct Shop {
  Handler handle = [](Env& env, Dependency& db, Producer&, const Record& order) {
    return db.Call(env, std::string(*order.value));
  };
  bool commits_first = false;
  Config config{};
  TopicOptions input{.partitions = 2};
  int instances = 1;

  void operator()(Simulation& sim) const {
    sim.CreateTopic("invoices");
    const Topic orders = sim.CreateTopic("orders", input);
    for (int instance = 1; instance <= instances; ++instance) {
      sim.Start(
          absl::StrCat("shop-", instance),
          [shop = *this, &db = sim.Dependency("db")](Env& env) { return shop.Run(env, db); },
          config);
    }
    sim.RunFor(absl::Seconds(5));
    std::vector<TestRecord> records;
    records.reserve(12);
    for (int number = 0; number < 12; ++number)
      records.push_back({absl::StrCat("k", number % 2), absl::StrCat("order", number)});
    orders.Feed(records, {.over = absl::Seconds(15), .bursts = 3});
  }

  absl::Status Run(Env& env, Dependency& db) const {
    KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer());
    KSIM_ASSIGN_OR_RETURN(auto consumer,
                          env.NewConsumer({{"group.id", "shop"}, {"enable.auto.commit", "false"}}));
    KSIM_RETURN_IF_ERROR(consumer->Subscribe({"orders"}));
    while (!env.stopping()) {
      KSIM_ASSIGN_OR_RETURN(const auto orders, consumer->Poll(absl::Seconds(1)));
      if (commits_first) KSIM_RETURN_IF_ERROR(consumer->Commit());
      for (const Record& order : orders) KSIM_RETURN_IF_ERROR(handle(env, db, *producer, order));
      KSIM_RETURN_IF_ERROR(producer->Flush());
      KSIM_RETURN_IF_ERROR(consumer->Commit());
    }
    return absl::OkStatus();
  }
};

// Does `act` when the dependency fails.
Shop OnFailure(const std::function<void(Env&)>& act) {
  return {[act](Env& env, Dependency& db, Producer&, const Record& order) {
    const absl::Status status = db.Call(env, std::string(*order.value));
    if (!status.ok()) act(env);
    return status;
  }};
}

std::string Verdict(const Scenario& scenario, const SearchOptions& options = {.seeds = 60}) {
  const SearchResult result = Search(scenario, options);
  return result.finding ? testing::PrintToString(*result.finding) : "sound";
}

auto Breaks(std::string_view promise, const std::string& text = "") {
  return AllOf(StartsWith(absl::StrCat("Broken promise: ", promise, "\n")), HasSubstr(text));
}

KSIM_EXPLORE(Explore, TakesAssertionsAndOptions, {.seeds = 30, .at_least_once = {"db"}}) {
  Shop{.instances = 2}(sim);
  sim.Settle();
  EXPECT_GE(sim.Dependency("db").effects().size(), 12);
}

TEST(Search, ShrinksALossToOneFaultAndTellsTheRecordsStory) {
  const SearchResult result = Search(Shop{.commits_first = true});
  ASSERT_TRUE(result.finding);
  EXPECT_EQ(result.finding->promise, "no-loss");
  EXPECT_THAT(result.finding->detail, HasSubstr("yet group shop has committed past orders/"));
  EXPECT_THAT(result.finding->faults, SizeIs(1));
  EXPECT_THAT(result.finding->story, AllOf(HasSubstr("shop-1 reads"), HasSubstr("FAULT: ")));
  EXPECT_THAT(TimelinePage(result.finding->trace, "x").value(),
              HasSubstr(R"("event":"violation")"));
}

TEST(Search, GivesOneResultWithAnyNumberOfWorkers) {
  const Shop shop{.commits_first = true};
  EXPECT_EQ(Verdict(shop, {.workers = 1}), Verdict(shop, {.workers = 5}));
}

TEST(Search, SplitsItsSeedsAmongShards) {
  const SearchOptions options{.seeds = 21, .first_seed = 100};
  const SearchResult whole = Search(Shop(), options);
  const SearchResult even = Search(Shop(), options, {.shard = 0, .shards = 2});
  const SearchResult odd = Search(Shop(), options, {.shard = 1, .shards = 2});
  EXPECT_THAT((std::vector{even.runs, odd.runs}), ElementsAre(11, 10));
  EXPECT_EQ(even.faults + odd.faults, whole.faults);
  EXPECT_THAT(testing::PrintToString(whole),
              AllOf(HasSubstr("Kill "), HasSubstr("calls to db: at least once")));
}

TEST(Search, EndsWhenItsBudgetIsSpent) {
  EXPECT_EQ(Search(Shop(), {.seeds = 1000, .budget = absl::Nanoseconds(1)}).runs, 1);
}

TEST(Search, DrawsOnlyTheFaultsThatItIsGiven) {
  const SearchResult result = Search(
      Shop(), {.seeds = 20, .only = {Kind::kSkewClock, Kind::kScaleUp, Kind::kDuplicateRecord}});
  EXPECT_THAT(result.fired,
              ElementsAre(testing::Key(Kind::kSkewClock), testing::Key(Kind::kScaleUp),
                          testing::Key(Kind::kDuplicateRecord)));
  EXPECT_FALSE(result.finding) << *result.finding;
}

TEST(Search, KillsAtEveryRequestAndPointInTurn) {
  const SearchResult sound = Search(Shop(), {.mode = Mode::kKillEverywhere});
  EXPECT_FALSE(sound.finding);
  EXPECT_GT(sound.runs, 2 * 12);
  EXPECT_EQ(sound.fired.at(Kind::kKill), sound.runs);
  EXPECT_THAT(Verdict(Shop{.commits_first = true}, {.mode = Mode::kKillEverywhere}),
              Breaks("no-loss", "kill shop-1 after OffsetCommit"));
}

TEST(Search, NamesTheFirstEventThatIsNotDeterministic) {
  const SearchOptions options{.seeds = 5, .mode = Mode::kDeterminism};
  EXPECT_EQ(Verdict(Shop(), options), "sound");
  const Shop by_real_clock{[](Env& env, Dependency&, Producer&, const Record&) {
    env.Emit("stamp", absl::StrCat(absl::GetCurrentTimeNanos()));
    return absl::OkStatus();
  }};
  EXPECT_THAT(Verdict(by_real_clock, options), Breaks("determinism", R"("name":"stamp")"));
}

TEST(Search, TakesACrashOrAnExitForAFindingAndShrinksIt) {
  const SearchResult result = Search(OnFailure([](Env&) { std::raise(SIGABRT); }));
  ASSERT_TRUE(result.finding);
  EXPECT_EQ(result.finding->detail, "the run crashed: Aborted");
  EXPECT_THAT(result.finding->faults, SizeIs(1));
  EXPECT_THAT(result.finding->trace, HasSubstr(R"("event":"fault")"));
  EXPECT_THAT(Verdict(OnFailure([](Env&) { std::_Exit(3); })), Breaks("no-crash", "status 3"));
  EXPECT_THAT(Verdict(OnFailure([](Env&) { throw std::logic_error("oops"); })),
              Breaks("no-crash", "oops"));
}

TEST(Search, TakesAHangForAFinding) {
  const Shop hangs = OnFailure([](Env&) { absl::SleepFor(absl::Hours(1)); });
  EXPECT_THAT(Verdict(hangs, {.cluster = {.hang_timeout = absl::Milliseconds(500)},
                              .shrink_budget = absl::ZeroDuration()}),
              Breaks("no-hang", "process \"shop-1\" never blocks"));
  EXPECT_THAT(
      Verdict([](Simulation&) { absl::SleepFor(absl::Hours(1)); },
              {.run_timeout = absl::Milliseconds(100), .shrink_budget = absl::ZeroDuration()}),
      Breaks("no-hang", "run_timeout"));
}

TEST(Search, SaysSoIfNoFaultIsNeeded) {
  const Shop broken{
      [](Env&, Dependency&, Producer&, const Record&) { return absl::InternalError("typo"); }};
  EXPECT_THAT(Verdict(broken), AllOf(Breaks("progress", "typo"), HasSubstr("without any fault")));
}

TEST(Search, RefusesOptionsThatMakeNoSense) {
  const auto refuses = [](const Scenario& scenario, const SearchOptions& options, const char* why) {
    EXPECT_THAT([&] { Search(scenario, options); },
                testing::ThrowsMessage<SimulationError>(HasSubstr(why)));
  };
  refuses(Shop(), {.seeds = 0}, "at least 1");
  refuses(Shop(), {.exactly_once = {"bd"}}, "unknown output \"bd\"");
  refuses(Shop(), {.only = {Kind::kFillDisk}}, "anything to act on");
  refuses(Shop(), {.cluster = {.brokers = 0}}, "1 to 1000 brokers");
  refuses([](Simulation&) {}, {}, "starts no process");
}

TEST(Reproduce, RefusesAScriptWhoseFaultNeverFires) {
  EXPECT_THAT([] { Reproduce(Shop(), {}, 1, {{.target = "nobody"}}); },
              testing::ThrowsMessage<SimulationError>(HasSubstr("never fired: kill nobody")));
}

TEST(Checkers, HoldAnOutputToWhatIsDeclared) {
  const Shop at_most{.commits_first = true};
  EXPECT_THAT(Verdict(Shop(), {.exactly_once = {"db"}}), Breaks("no-duplicate"));
  EXPECT_THAT(Verdict(Shop(), {.at_most_once = {"db"}}), Breaks("no-duplicate"));
  EXPECT_EQ(Verdict(at_most, {.seeds = 60, .at_most_once = {"db"}, .only = {Kind::kKill}}),
            "sound");
  EXPECT_EQ(Verdict(at_most, {.seeds = 60, .ignore = {"no-loss"}}), "sound");
}

TEST(Checkers, SeeARecordOvertakenByAnotherOfItsKey) {
  const Handler forward = [](Env& env, Dependency&, Producer& producer, const Record& order) {
    env.Sleep(absl::Microseconds(300));
    return producer.Send({"invoices", order.key, order.value});
  };
  const SearchOptions options{.in_order = {"invoices"}, .only = {Kind::kRefuse}};
  EXPECT_THAT(
      Verdict(Shop{forward, false, {{"enable.idempotence", "false"}, {"linger.ms", "0"}}}, options),
      Breaks("order", "has overtaken"));
  EXPECT_EQ(Verdict(Shop{forward, false, {{"linger.ms", "0"}}}, options), "sound");
}

TEST(Checkers, MayBeTheUsersOwn) {
  const Scenario scenario = [](Simulation& sim) {
    Shop()(sim);
    sim.AddChecker("twelve", [](Simulation& settled) {
      return settled.Dependency("db").effects().size() == 12 ? absl::OkStatus()
                                                             : absl::InternalError("too many");
    });
  };
  EXPECT_THAT(Verdict(scenario), Breaks("twelve", "too many"));
  EXPECT_EQ(Verdict(scenario, {.seeds = 20, .ignore = {"twelve"}}), "sound");
}

// Writes a number every 50 ms, and reads nothing.
void Counter(Simulation& sim, const Config& config, const TopicOptions& topic = {}) {
  sim.CreateTopic("numbers", topic);
  const auto count = [](Env& env) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer({{"delivery.timeout.ms", "0"}}));
    for (int number = 0; number < 40; ++number, env.Sleep(absl::Milliseconds(50)))
      KSIM_RETURN_IF_ERROR(producer->Send({.topic = "numbers", .value = absl::StrCat(number)}));
    return producer->Flush();
  };
  sim.Start("counter", count, config);
}

TEST(Checkers, RaiseNoAlarmAtWhatTheConfigurationAllows) {
  EXPECT_EQ(Verdict([](Simulation& sim) { Counter(sim, {{"acks", "1"}}); }, {}), "sound");
  EXPECT_EQ(Verdict([](Simulation& sim) { Counter(sim, {{"enable.idempotence", "false"}}); }, {}),
            "sound");
  const TopicOptions unclean{
      .config = {{"unclean.leader.election.enable", "true"}, {"min.insync.replicas", "1"}}};
  EXPECT_EQ(Verdict([&](Simulation& sim) { Counter(sim, {}, unclean); }, {}), "sound");
  EXPECT_EQ(Verdict(Shop(), {.seeds = 60, .cluster = {.brokers = 1}}), "sound");
  EXPECT_EQ(Verdict(Shop{.config = {{"auto.offset.reset", "latest"}}},
                    {.seeds = 60, .only = {Kind::kSlowLink, Kind::kHoldReply}}),
            "sound");
}

TEST(Stalls, InMidSendKeepAConnectionsRequestsInOrder) {
  const auto at_produce = [](Kind kind, const char* target, Trigger::Type type, int nth) {
    return Spec{.kind = kind,
                .target = target,
                .trigger = {.type = type, .process = "counter", .nth = nth},
                .duration = absl::Seconds(1)};
  };
  EXPECT_FALSE(Reproduce([](Simulation& sim) { Counter(sim, {}); }, {}, 108,
                         {at_produce(Kind::kCrashBroker, "broker-3", Trigger::kBefore, 4),
                          at_produce(Kind::kStall, "counter", Trigger::kAfter, 5),
                          at_produce(Kind::kStall, "counter", Trigger::kBefore, 11)}));
}

TEST(Sweep, WritesARowForEachValueAndSeed) {
  std::ostringstream csv;
  Sweep(
      {{"acks", {"1", "all"}}, {"enable.idempotence", {"false"}}},
      [](Simulation& sim, const Config& values) { Counter(sim, values); },
      {.seeds = 40, .only = {Kind::kIsolate, Kind::kLoseReply}}, csv);
  const std::vector<std::string> rows = absl::StrSplit(csv.str(), '\n', absl::SkipEmpty());
  ASSERT_THAT(rows, SizeIs(81));
  EXPECT_EQ(
      rows[0],
      "acks,enable.idempotence,seed,faults,lost_writes,lost,duplicated,recovery_s,broken_promise");
  std::set<std::string> lossy, repeating;
  for (const std::string& row : std::span(rows).subspan(1)) {
    const std::vector<std::string> fields = absl::StrSplit(row, ',');
    if (fields[4] != "0" && fields[5] != "0") lossy.insert(fields[0]);
    if (fields[6] != "0") repeating.insert(fields[0]);
  }
  EXPECT_THAT(lossy, ElementsAre("1"));
  EXPECT_THAT(repeating, ElementsAre("1", "all"));
}

TEST(Page, NamesTheLineOfADamagedTrace) {
  const std::string header = "{\"event\":\"trace\",\"version\":1}\n";
  const std::pair<std::string, const char*> cases[] = {
      {"", "t:1: the trace is empty"},
      {"{}", "t:1: this is no ksim trace"},
      {R"({"event":"trace","version":2})", "t:1: this ksim reads version 1, not 2"},
      {header + "\n{\"event\":\"lo", "t:3: this line is no JSON object"},
      {header + R"({"event":"log"})", R"(t:2: "time_us" is missing)"},
      {header + R"({"event":"log","time_us":-1})", "t:2: time runs backwards"},
      {header + R"({"event":"fault","time_us":1,"description":7})",
       R"(t:2: "description" must be text)"},
  };
  for (const auto& [trace, error] : cases) EXPECT_THAT(TimelinePage(trace, "t"), FailsWith(error));
}

TEST(Page, ReadsATraceAsEditorsSaveItAndKeepsItsTextInert) {
  const auto page = [](const char* start, const char* end) {
    return TimelinePage(
               absl::StrCat(start, R"({"event":"trace","version":1})", end,
                            R"({"event":"log","time_us":1,"message":"</script>@TRACE@"})", end),
               "<b>")
        .value();
  };
  EXPECT_EQ(page("\xef\xbb\xbf", " \r\n\r\n"), page("", "\n"));
  EXPECT_THAT(page("", "\n"), AllOf(HasSubstr("\\u003c/script>@TRACE@"), HasSubstr("\\u003cb>")));
}

}  // namespace
}  // namespace ksim::fault
