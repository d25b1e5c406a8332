// The word count's own binary, on Apache Kafka. tools/kafka/test runs this.

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "conformance/contract/real/kafka_process.h"
#include "examples/word_count/same_everywhere.h"
#include "examples/word_count/word_count.h"
#include "gtest/gtest.h"
#include "live/live.h"
#include "testdriver/topology/cluster_driver.h"

namespace word_count {
namespace {

using ksim::contract::Action;
using ksim::contract::KafkaProcess;
using Counts = std::map<std::string, int64_t>;

class Instance {
 public:
  Instance(const KafkaProcess& kafka, const std::string& name)
      : properties_(absl::StrCat(kafka.directory(), "/", name, ".properties")) {
    std::ofstream(properties_) << "bootstrap.servers=" << kafka.bootstrap_servers()
                               << "\nsession.timeout.ms=6000\nheartbeat.interval.ms=500"
                               << "\nstate.dir=" << kafka.directory() << "/" << name << "\n";
    Start();
  }
  Instance(const Instance&) = delete;
  ~Instance() { End(SIGKILL); }

  void Start() {
    std::string program = "bazel-bin/examples/word_count/word_count";
    char* arguments[] = {program.data(), properties_.data(), nullptr};
    ABSL_CHECK_EQ(posix_spawn(&pid_, program.c_str(), nullptr, nullptr, arguments, environ), 0);
  }

  // Returns its wait status.
  int End(int signal) {
    int status = -1;
    if (pid_ != 0 && kill(pid_, signal) == 0) waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

 private:
  std::string properties_;
  pid_t pid_ = 0;
};

class RealKafkaTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(
        kafka.Start({{"broker.heartbeat.interval.ms", "500"},
                     {"broker.session.timeout.ms", "3000"},
                     {"default.replication.factor", "3"},
                     {"group.initial.rebalance.delay.ms", "0"},
                     {"min.insync.replicas", "2"},
                     {"transaction.abort.timed.out.transaction.cleanup.interval.ms", "1000"}}),
        absl::OkStatus());
  }

  void Feed(int lines) {
    for (int i = 0; i < lines; ++i) {
      const std::string word = absl::StrCat("w", i % 100);
      ++expected[word];
      ++expected["all"];
      ASSERT_EQ(producer->Send({.topic = kInputTopic, .value = word + " ALL", .partition = i % 4}),
                absl::OkStatus());
    }
    ASSERT_EQ(producer->Flush(), absl::OkStatus());
  }

  // Reads until `done`. Each word's counts must go up one at a time.
  void ReadUntil(const std::function<bool()>& done) {
    for (const absl::Duration deadline = env->Uptime() + absl::Minutes(3); !done();) {
      ASSERT_LT(env->Uptime(), deadline) << "\"all\" is at " << counts["all"];
      for (const ksim::Record& record :
           reader->Poll(absl::Milliseconds(10)).value_or(std::vector<ksim::Record>())) {
        ASSERT_EQ(*ksim::streams::DefaultSerde<int64_t>::Get().deserialize(*record.value),
                  ++counts[std::string(*record.key)])
            << record;
      }
    }
  }

  // Returns while the instances are in the middle of a burst.
  void FeedAndReadSome() {
    const int64_t before = counts["all"];
    Feed(100'000);
    ReadUntil([&] { return counts["all"] > before; });
  }

  KafkaProcess kafka{"word-count", 3};
  std::unique_ptr<ksim::Env> env =
      *ksim::live::NewEnv({{"bootstrap.servers", kafka.bootstrap_servers()}});
  ksim::Owned<ksim::Producer> producer = *env->NewProducer();
  ksim::Owned<ksim::Consumer> reader = *env->NewConsumer({});
  Counts expected;
  Counts counts;
};

TEST_F(RealKafkaTest, CountsExactlyThroughKillsAndStopsCleanly) {
  for (const char* topic : {kInputTopic, kOutputTopic}) {
    ASSERT_EQ(env->NewAdmin().value()->CreateTopic(topic, {.partitions = 4}), absl::OkStatus());
    ASSERT_EQ(kafka.AwaitMetadata(topic), absl::OkStatus());
  }
  ASSERT_EQ(
      reader->Assign({{kOutputTopic, 0}, {kOutputTopic, 1}, {kOutputTopic, 2}, {kOutputTopic, 3}}),
      absl::OkStatus());
  const auto exact = [&] { return counts == expected; };
  Instance first(kafka, "first");
  Instance second(kafka, "second");
  Feed(1000);
  ASSERT_NO_FATAL_FAILURE(ReadUntil(exact));

  ASSERT_NO_FATAL_FAILURE(FeedAndReadSome());
  first.End(SIGKILL);
  ASSERT_NO_FATAL_FAILURE(ReadUntil(exact));

  first.Start();
  ASSERT_NO_FATAL_FAILURE(FeedAndReadSome());
  ASSERT_EQ(kafka.Perform({Action::kCrash, 2}), absl::OkStatus());
  Feed(1000);
  ASSERT_NO_FATAL_FAILURE(ReadUntil(exact));

  EXPECT_EQ(second.End(SIGINT), 0);
  Feed(1000);
  ASSERT_NO_FATAL_FAILURE(ReadUntil(exact));
  EXPECT_EQ(first.End(SIGINT), 0);
}

TEST(RealKafka, RunsTheTopologyDriversTestBody) {
  KafkaProcess kafka("same-everywhere", 1);
  ASSERT_EQ(kafka.Start({{"group.initial.rebalance.delay.ms", "0"}}), absl::OkStatus());
  const auto env = *ksim::live::NewEnv({{"bootstrap.servers", kafka.bootstrap_servers()}});
  ksim::streams::ClusterDriver driver(*env, OnTheProcessorApi(),
                                      {.config = {{"state.dir", kafka.directory()}},
                                       .partitions = 3,
                                       .patience = absl::Minutes(2)});
  ExpectCountsToOutliveTheDisk(driver);
}

}  // namespace
}  // namespace word_count
