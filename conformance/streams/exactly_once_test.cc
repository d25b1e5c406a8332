// Under exactly_once_v2, every kind of store and join gives what it gives without faults.

#include <cstdlib>
#include <random>

#include "absl/strings/str_cat.h"
#include "streams/streams.h"
#include "testdriver/testdriver.h"

namespace ksim::streams {
namespace {

using std::string;
using Text = std::optional<string>;
// For each topic and key, its values in order. Only the last counts in a topic of a table whose
// updates depend on when commits fall.
using Results = std::map<string, std::map<string, std::vector<Text>>>;

constexpr const char* kInputs[] = {"rows", "versions", "names", "left", "right"};
constexpr const char* kSequences[] = {"inner",      "outer",  "lookup",  "as-of",    "global",
                                      "suppressed", "closed", "sliding", "sessions", "numbered"};
constexpr const char* kTables[] = {"counts", "hopping", "regrouped",
                                   "tables", "foreign", "cogrouped"};

string Both(const Text& left, const Text& right) {
  return left.value_or("null") + "|" + right.value_or("null");
}

class Number : public Processor<string, string> {
  void Process(const Input& record, Context& context) override {
    auto numbers = context.Store<KeyValueStore<string, int64_t>>("numbers");
    numbers.Put(*record.key, numbers.Get(*record.key).value_or(0) + 1);
    context.Forward({record.key, absl::StrCat(*numbers.Get(*record.key)), record.timestamp});
  }
};

Topology Everything() {
  const auto ms = [](int count) { return absl::Milliseconds(count); };
  const auto head = [](const string& value) { return value.substr(0, 1); };
  Builder builder;
  const auto rows = builder.Table<string, string>("rows");
  const auto versions = builder.Table<string, string>("versions", {}, {.history = absl::Hours(1)});
  const auto left = builder.Stream<string, string>("left");
  const auto right = builder.Stream<string, string>("right");
  const auto grouped = left.GroupByKey();

  left.Join(right, Both, {ms(60), ms(60), ms(10)}).To("inner");
  left.OuterJoin(right, Both, {ms(5), ms(20), ms(10)}).To("outer");
  left.LeftJoin(rows, Both).To("lookup");
  left.LeftJoin(versions, Both, {.grace = ms(150)}).To("as-of");
  left.Join(builder.GlobalTable<string, string>("names"), head, Both).To("global");
  grouped.WindowedBy(TimeWindows{.size = ms(70), .grace = ms(30)})
      .Count()
      .Suppress()
      .ToStream()
      .To("suppressed");
  grouped.WindowedBy(TimeWindows{ms(150)}, Emit::kOnClose).Reduce(Both).ToStream().To("closed");
  grouped.WindowedBy(SlidingWindows{ms(120)}, Emit::kOnClose).Count().ToStream().To("sliding");
  grouped.WindowedBy(SessionWindows{ms(15)}, Emit::kOnClose).Reduce(Both).ToStream().To("sessions");
  builder.AddKeyValueStore<string, int64_t>("numbers", {.options = {.in_memory = true}});
  right.ProcessValues(Number(), {"numbers"}).To("numbered");

  left.GroupBy(head).Count().ToStream().To("counts");
  grouped.WindowedBy(TimeWindows{ms(200), ms(100)}).Count().ToStream().To("hopping");
  rows.GroupBy([](const string& value) { return std::pair(value.substr(0, 1), value); })
      .Count()
      .ToStream()
      .To("regrouped");
  rows.OuterJoin(versions, Both).ToStream().To("tables");
  rows.LeftJoinByForeignKey(versions, head, Both).ToStream().To("foreign");
  grouped.Cogroup<string>(Both)
      .With(right.GroupByKey(), Both)
      .Aggregate("")
      .ToStream()
      .To("cogrouped");
  return builder.Build();
}

class Trial {
 public:
  explicit Trial(uint64_t seed, const Config& config = {})
      : sim({.seed = seed}), config_(Merged({{"application.id", "app"}}, config)) {
    for (const auto topics : {absl::MakeConstSpan(kInputs), absl::MakeConstSpan(kSequences),
                              absl::MakeConstSpan(kTables)}) {
      for (const char* topic : topics) sim.CreateTopic(topic, {.partitions = 2});
    }
    sim.topic("names").Produce({{"a", "Ada"}, {"b", "Bob"}, {"c", "Cy"}});
    const absl::Time now = sim.topic("names").Records().at(0).timestamp;
    today_ = absl::UnixEpoch() + absl::Floor(now - absl::UnixEpoch(), absl::Hours(24));
    victim = &Start("victim");
    Feed();
    sim.Settle();
  }

  Process& Start(const string& name) {
    return sim.Start(name, AsApplication(Everything(), config_));
  }

  // Feeds the rest, with any fault that was injected landing on the way.
  Results Finish() {
    while (wave_ < 5) {
      Feed();
      sim.RunFor(absl::Milliseconds(wave_ == 4 ? 100'000 : 150));
    }
    sim.Settle();
    Results results;
    for (const auto topics : {absl::MakeConstSpan(kSequences), absl::MakeConstSpan(kTables)}) {
      for (const char* topic : topics) {
        for (const Record& record : sim.topic(topic).Records()) {
          std::vector<Text>& values = results[topic][string(*record.key)];
          if (topics.data() == kTables) values.clear();
          values.emplace_back(record.value);
          if (topics.data() == kTables && !record.value) results[topic].erase(string(*record.key));
        }
      }
    }
    return results;
  }

  Simulation sim;
  Process* victim = nullptr;

 private:
  // Records are written in the order of their timestamps, so that this is the only order in which
  // a task can process them. One in each wave is then late for most windows.
  void Feed() {
    const auto at = [&](int offset) {
      return today_ + absl::Milliseconds(1000 + 100 * wave_ + offset);
    };
    int offset = 0;
    for (const string topic : {"rows", "versions", "left", "right"}) {
      std::vector<TestRecord> records;
      for (int i = 0; i < 5; ++i, offset += 4) {
        const string key(1, "abcd"[(i + wave_ + offset / 20) % 4]);
        const string value = absl::StrCat(string(1, "abc"[(i + 2 * wave_) % 3]), wave_, i);
        const bool deletes = topic == "rows" && i == 2;
        records.push_back({.key = key, .value = deletes ? Text() : value, .timestamp = at(offset)});
      }
      if (topic == "left")
        records.push_back({.key = "a", .value = "b-late", .timestamp = at(-250)});
      sim.topic(topic).Produce(records);
    }
    ++wave_;
  }

  const Config config_;
  // Brokers forget a producer whose timestamps are days old, and would then store its retry twice.
  absl::Time today_;
  int wave_ = 0;
};

const Results& WithoutFaults() {
  static const Results results = Trial(1).Finish();
  return results;
}

void ExpectNoTrace(const string& what, const std::function<void(Trial&)>& disturb,
                   uint64_t seed = 2) {
  Trial trial(seed);
  disturb(trial);
  const Results results = trial.Finish();
  for (const auto& [topic, expected] : WithoutFaults()) {
    ASSERT_TRUE(results.contains(topic)) << topic << " is empty after " << what;
    EXPECT_EQ(results.at(topic), expected) << topic << " differs after " << what;
  }
  EXPECT_TRUE(trial.victim->running()) << what;
}

// Which commits a fault strikes. The first after a pause holds only a record or two.
constexpr int kCommits[] = {1, 2, 3};

// The requests of a commit, in order.
void ForEachStep(const std::function<void(const string&, const fault::Match&)>& test) {
  test("a changelog write", fault::Match(Request::kProduce).To("app-numbers-changelog"));
  for (const Request request : {Request::kAddPartitionsToTxn, Request::kAddOffsetsToTxn,
                                Request::kTxnOffsetCommit, Request::kEndTxn}) {
    for (const int nth : kCommits) {
      test(absl::StrCat(RequestName(request), " ", nth), fault::Match(request).Nth(nth));
    }
  }
}

TEST(ExactlyOnce, EveryOperatorHasResultsWhichNoSeedChanges) {
  EXPECT_EQ(WithoutFaults().size(), std::size(kSequences) + std::size(kTables));
  ExpectNoTrace("nothing", [](Trial&) {});
}

TEST(ExactlyOnce, TheComparisonCatchesTheRepeatsOfAtLeastOnce) {
  const Config config = {{"processing.guarantee", "at_least_once"}, {"commit.interval.ms", "100"}};
  EXPECT_EQ(Trial(2, config).Finish(), WithoutFaults());
  std::vector<Results> after_kills;
  for (const int nth : kCommits) {
    Trial trial(2, config);
    const fault::Match commit = fault::Match(Request::kOffsetCommit).Nth(nth);
    trial.sim.Inject(fault::Kill(*trial.victim).Before(commit).RestartAfter(absl::Seconds(1)));
    after_kills.push_back(trial.Finish());
  }
  EXPECT_THAT(after_kills, testing::Contains(testing::Ne(WithoutFaults())));
}

TEST(ExactlyOnce, AKillAtEachStepOfACommit) {
  ForEachStep([](const string& step, const fault::Match& request) {
    ExpectNoTrace("a kill before " + step, [&](Trial& trial) {
      trial.sim.Inject(fault::Kill(*trial.victim).Before(request).RestartAfter(absl::Seconds(1)));
    });
    ExpectNoTrace("a kill after " + step, [&](Trial& trial) {
      trial.sim.Inject(fault::Kill(*trial.victim).After(request).RestartAfter(absl::Seconds(1)));
    });
  });
}

TEST(ExactlyOnce, AKillOrALostDiskBetweenKafkasCommitAndTheStores) {
  using Blow = fault::Fault (*)(const Process&);
  for (const Blow blow :
       std::initializer_list<Blow>{fault::Kill, fault::LosePower, fault::LoseDisk}) {
    for (const int nth : kCommits) {
      ExpectNoTrace(absl::StrCat("a blow at commit ", nth), [&](Trial& trial) {
        trial.sim.Inject(
            blow(*trial.victim).AtPoint("streams-after-kafka-commit", nth).For(absl::Seconds(1)));
      });
    }
  }
}

TEST(ExactlyOnce, ALostReplyOrALateRequestAtEachStep) {
  ForEachStep([](const string& step, const fault::Match& request) {
    ExpectNoTrace("a lost reply to " + step,
                  [&](Trial& trial) { trial.sim.Inject(fault::LoseReply(request)); });
    ExpectNoTrace("a late " + step, [&](Trial& trial) {
      trial.sim.Inject(fault::Hold(request).For(absl::Seconds(30)));
    });
  });
}

TEST(ExactlyOnce, AZombieAtEachStep) {
  ForEachStep([](const string& step, const fault::Match& request) {
    ExpectNoTrace("a stall before " + step, [&](Trial& trial) {
      trial.sim.Inject(fault::Stall(*trial.victim).Before(request).For(absl::Seconds(80)));
      trial.Start("successor");
    });
  });
}

TEST(ExactlyOnce, RebalancesAndBrokerCrashes) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    ExpectNoTrace(
        "a rebalance",
        [&](Trial& trial) {
          trial.Start("second");
          trial.sim.Inject(fault::Crash(trial.sim.broker(static_cast<BrokerId>(seed)))
                               .After(fault::Match(Request::kProduce).From(*trial.victim).Nth(2))
                               .For(absl::Seconds(30)));
          trial.sim.Inject(fault::Refuse(fault::Match(Request::kTxnOffsetCommit).Nth(4),
                                         ErrorCode::kIllegalGeneration));
        },
        seed);
  }
}

// Three faults that overlap, on two instances. KSIM_SEEDS widens the search.
TEST(ExactlyOnce, FaultsAtRandom) {
  const char* wanted = std::getenv("KSIM_SEEDS");
  const uint64_t seeds = wanted == nullptr ? 20 : std::stoull(wanted);
  for (uint64_t seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    const auto disturb = [seed](Trial& trial) {
      std::mt19937_64 random(seed);
      Process& second = trial.Start("second");
      if (random() % 2 == 0) trial.sim.Settle();
      const Broker broker = trial.sim.broker(static_cast<BrokerId>(1 + random() % 3));
      for (const std::vector<fault::Fault>& choices :
           {std::vector{fault::Kill(*trial.victim), fault::LosePower(*trial.victim),
                        fault::LoseDisk(*trial.victim), fault::Stall(*trial.victim)},
            std::vector{fault::Kill(second), fault::Stall(second),
                        fault::Partition(second, broker)},
            std::vector{fault::Crash(broker), fault::Stall(broker), fault::Shutdown(broker)}}) {
        const absl::Duration delay = absl::Milliseconds(random() % 500);
        const absl::Duration length = absl::Milliseconds(random() % 70'000);
        trial.sim.Inject(choices[random() % choices.size()].In(delay).For(length));
      }
    };
    ExpectNoTrace(absl::StrCat("the faults of seed ", seed), disturb, seed);
  }
}

}  // namespace
}  // namespace ksim::streams
