#include "examples/word_count/word_count.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "examples/word_count/same_everywhere.h"
#include "testdriver/testdriver.h"
#include "testdriver/topology/cluster_driver.h"
#include "testdriver/topology/driver.h"

namespace word_count {
namespace {

namespace fault = ksim::fault;
using ksim::Logged;
using ksim::Process;
using ksim::Request;
using testing::Not;
using Counts = std::map<std::string, int64_t>;

TEST(Topologies, BothCountWords) {
  for (const auto& topology : {OnTheDsl(), OnTheProcessorApi()}) {
    ksim::streams::TopologyDriver driver(topology, {.partitions = 3});
    ExpectCountsToOutliveTheDisk(driver);
  }
}

TEST(Topologies, CountTheSameOnAFaultyCluster) {
  ksim::Simulation sim;
  sim.Inject(fault::LoseReply(Request::kEndTxn));
  sim.Inject(fault::Crash(sim.broker(1)).After(Request::kProduce).For(absl::Seconds(30)));
  const absl::Status status = sim.Run([](ksim::Env& env) {
    ksim::streams::ClusterDriver driver(env, OnTheProcessorApi(), {.partitions = 3});
    ExpectCountsToOutliveTheDisk(driver);
    return absl::OkStatus();
  });
  EXPECT_THAT(status, ksim::IsOk());
}

class WordCountTest : public ksim::ClusterTest {
 protected:
  explicit WordCountTest(uint64_t seed = 1) : ClusterTest({.seed = seed}) {
    sim.CreateTopic(kInputTopic, {.partitions = 4});
    sim.CreateTopic(kOutputTopic, {.partitions = 4});
  }

  // A line in each partition.
  void Feed() {
    std::vector<ksim::TestRecord> lines;
    for (int32_t partition = 0; partition < 4; ++partition) {
      const std::string own = absl::StrCat("w", partition);
      lines.push_back({.value = absl::StrCat("a b ", own, " a"), .partition = partition});
      for (const std::string& word : {own, {"a"}, {"a"}, {"b"}}) ++expected[word];
    }
    sim.topic(kInputTopic).Produce(lines);
  }

  Process& Started(const std::string& name, const ksim::Config& settings = {}) {
    Process& process = sim.Start(name, WordCount(settings));
    Feed();
    sim.Settle();
    return process;
  }

  // Each word's counts must also go up one at a time, unless `repeats` are allowed.
  Counts SettledCounts(bool repeats = false) {
    sim.Settle();
    Counts counts;
    for (const ksim::Record& record : sim.topic(kOutputTopic).Records()) {
      const int64_t count = *ksim::streams::DefaultSerde<int64_t>::Get().deserialize(*record.value);
      const int64_t before = std::exchange(counts[std::string(*record.key)], count);
      EXPECT_TRUE(repeats || count == before + 1) << record << " follows " << before;
    }
    return counts;
  }

  Counts expected;
};

TEST_F(WordCountTest, TasksMoveWithTheirStateAsInstancesComeAndGo) {
  Process& first = Started("first");
  Started("second");
  EXPECT_THAT(sim.history(), Logged("revoked"));
  EXPECT_THAT(sim.history(), Logged("restored"));
  EXPECT_THAT(sim.Stop(first), ksim::IsOk());
  Feed();
  EXPECT_EQ(SettledCounts(), expected);
}

TEST_F(WordCountTest, ALostDiskIsRestoredFromTheChangelog) {
  Process& counter = Started("counter");
  sim.Inject(fault::LoseDisk(counter).RestartAfter(absl::Seconds(1)));
  Feed();
  EXPECT_EQ(SettledCounts(), expected);
}

// Whether a client asks the deposed broker is a matter of chance.
class DeposedBroker : public WordCountTest, public testing::WithParamInterface<uint64_t> {
 protected:
  DeposedBroker() : WordCountTest(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(Seeds, DeposedBroker, testing::Range<uint64_t>(1, 7));

TEST_P(DeposedBroker, NeitherCutsARestoreShortNorRewindsAnInput) {
  Process& counter = Started("counter");
  // Clients still reach broker 1, which never learns that it has been replaced.
  for (const fault::Node& node : {fault::Node::Controller(), {sim.broker(2)}, {sim.broker(3)}})
    sim.Inject(fault::Partition(sim.broker(1), node).For(absl::Hours(1)));
  for (int round = 0; round < 12; ++round) {
    Feed();
    sim.RunFor(absl::Minutes(4));
    sim.Inject(fault::LoseDisk(counter).RestartAfter(absl::Seconds(1)));
  }
  Feed();
  EXPECT_EQ(SettledCounts(), expected);
}

TEST_P(DeposedBroker, DoesNotTakeARollbackBehindItsLastCommit) {
  Started("counter", {{"session.timeout.ms", "600000"}, {"max.poll.interval.ms", "600000"}});
  sim.Inject(fault::Isolate(sim.GroupCoordinator("streams-wordcount")).For(absl::Minutes(8)));
  sim.RunFor(absl::Seconds(10));
  // The producer finds the successor, while the consumer stays where it is.
  sim.Inject(fault::Refuse(Request::kTxnOffsetCommit, ksim::ErrorCode::kNotCoordinator));
  Feed();
  sim.RunFor(absl::Minutes(2));
  sim.Inject(fault::Refuse(Request::kTxnOffsetCommit, ksim::ErrorCode::kIllegalGeneration));
  Feed();
  EXPECT_EQ(SettledCounts(), expected);
}

TEST_F(WordCountTest, RidesOutAFourMinuteOutage) {
  Process& counter = Started("counter");
  sim.Inject(fault::Outage().Before(Request::kEndTxn).For(absl::Minutes(4)));
  Feed();
  sim.Settle();
  Feed();
  EXPECT_EQ(SettledCounts(), expected);
  EXPECT_TRUE(counter.running());
}

TEST_F(WordCountTest, CountsExactlyThroughCrashesOfInstancesAndBrokers) {
  Process& first = Started("first");
  Process& second = Started("second");
  for (ksim::BrokerId broker = 1; broker <= 3; ++broker) {
    sim.Inject(
        fault::Kill(broker == 2 ? second : first).Before(Request::kEndTxn).For(absl::Seconds(5)));
    sim.Inject(fault::Crash(sim.broker(broker)).In(absl::Milliseconds(50)).For(absl::Seconds(20)));
    Feed();
    EXPECT_EQ(SettledCounts(), expected);
  }
}

TEST_F(WordCountTest, OvercountsAfterACrashUnderAtLeastOnce) {
  Process& counter = Started("counter", {{"processing.guarantee", "at_least_once"}});
  EXPECT_EQ(SettledCounts(), expected);
  sim.Inject(fault::Kill(counter).Before(Request::kOffsetCommit).RestartAfter(absl::Seconds(1)));
  Feed();
  const Counts counts = SettledCounts(/*repeats=*/true);
  for (const auto& [word, count] : expected) EXPECT_GE(counts.at(word), count) << word;
  EXPECT_GT(counts.at("a"), expected.at("a"));
}

TEST_F(WordCountTest, StartsFromTheBeginningAfterAReset) {
  Process& counter = Started("counter");
  const auto reset = [](ksim::Env& env) {
    return ksim::streams::ResetApplication(env, WithDefaults({}));
  };
  EXPECT_THAT(sim.Run(reset), ksim::FailsWith("needs every instance to have left"));
  EXPECT_THAT(sim.Stop(counter), ksim::IsOk());
  const size_t written = sim.topic(kOutputTopic).Records().size();
  EXPECT_THAT(sim.Run(reset), ksim::IsOk());
  EXPECT_THAT(sim.history(), Not(Logged("rebuilding")));
  counter.Restart();
  EXPECT_EQ(SettledCounts(/*repeats=*/true), expected);
  EXPECT_EQ(sim.topic(kOutputTopic).Records().size(), 2 * written);
  EXPECT_THAT(sim.history(), Logged("the topic has been made anew"));
}

}  // namespace
}  // namespace word_count
