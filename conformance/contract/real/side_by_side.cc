#include "conformance/contract/real/side_by_side.h"

#include <sys/resource.h>

#include <algorithm>
#include <barrier>
#include <iostream>
#include <map>
#include <mutex>
#include <semaphore>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "conformance/contract/check.h"
#include "conformance/contract/real/proxy.h"
#include "conformance/contract/suite.h"
#include "gtest/gtest.h"
#include "live/live.h"

namespace ksim::contract {
namespace {

struct Attempt {
  const Case* entry;
  std::string failure = "it did not run";
};
using Attempts = std::vector<Attempt*>;

// Takes each of a stage's steps once, when every case has asked for it or has ended.
class Lockstep {
 public:
  Lockstep(const Brokers& kafka, const Stage& stage, ptrdiff_t cases)
      : kafka_(kafka), stage_(stage), barrier_(cases, Advance{this}) {}

  absl::Status AwaitStep() {
    barrier_.arrive_and_wait();
    return status_;
  }
  void Leave() { barrier_.arrive_and_drop(); }
  // The last steps heal the cluster, which the next stage needs even if cases failed.
  absl::Status Finish() {
    while (taken_ < stage_.steps.size()) Advance{this}();
    return status_;
  }

 private:
  struct Advance {
    void operator()() const noexcept {
      if (self->taken_ == self->stage_.steps.size()) return;
      self->status_.Update(self->kafka_.Perform(self->stage_.steps[self->taken_++]));
    }

    Lockstep* self;
  };

  const Brokers& kafka_;
  const Stage& stage_;
  size_t taken_ = 0;
  absl::Status status_;
  std::barrier<Advance> barrier_;
};

// One case's view of the shared brokers.
class RealCluster final : public Cluster {
 public:
  RealCluster(const Brokers& kafka, Lockstep& lockstep, const Case& entry)
      : kafka_(kafka), lockstep_(lockstep), entry_(entry) {}

  absl::Status Perform(Step /*step*/) override { return lockstep_.AwaitStep(); }
  absl::Status Reassign(const TopicPartition& partition,
                        const std::vector<BrokerId>& replicas) override {
    return kafka_.Reassign(partition, replicas);
  }
  absl::Status AwaitMetadata(const std::string& topic) override {
    return kafka_.AwaitMetadata(topic);
  }
  std::unique_ptr<Link> NewLink() override { return NewProxy(kafka_.ports()); }
  void RunElsewhere(const std::function<void(Env&)>& body) override { body(*NewEnv()); }
  std::vector<std::string> Logged() override {
    const std::scoped_lock lock(mutex_);
    return log_;
  }
  std::string ScratchDirectory() override {
    return absl::StrCat(kafka_.directory(), "/", entry_.area, entry_.name);
  }

  std::string RunCase() {
    const auto env = NewEnv();
    const std::string failure = Run(entry_, *env, *this);
    std::cerr << absl::StrCat(failure.empty() ? "passed " : "FAILED ", entry_.area, ".",
                              entry_.name, " in ", absl::ToInt64Seconds(env->Uptime()), " s ",
                              failure, "\n");
    return failure.empty() ? "" : absl::StrCat(failure, "\nIts log:\n", absl::StrJoin(log_, "\n"));
  }

 private:
  std::unique_ptr<Env> NewEnv() {
    const auto log = [this](Severity, std::string_view line) {
      const std::scoped_lock lock(mutex_);
      log_.emplace_back(line);
    };
    return Ok(live::NewEnv({{"bootstrap.servers", kafka_.bootstrap_servers()}}, {.log = log}));
  }

  const Brokers& kafka_;
  Lockstep& lockstep_;
  const Case& entry_;
  std::mutex mutex_;
  std::vector<std::string> log_;
};

// Whether all the topic's replicas are in sync, with the preferred ones leading.
bool Rebalanced(Admin& admin, const std::string& topic, size_t brokers) {
  const absl::StatusOr<TopicDescription> description = admin.DescribeTopic(topic);
  if (!description.ok()) return false;
  bool whole = true;
  int32_t index = 0;
  for (const PartitionDescription& partition : description->partitions) {
    if (partition.leader != partition.replicas[0]) {
      admin.ElectPreferredLeaders({{topic, index}}).IgnoreError();
      whole = false;
    }
    whole &= partition.in_sync_replicas.size() == brokers;
    ++index;
  }
  return whole;
}

// Has Kafka create its internal topics, and waits until every broker does its share of them.
void AwaitHealth(const Brokers& kafka) {
  const auto env = Ok(live::NewEnv({{"bootstrap.servers", kafka.bootstrap_servers()}},
                                   {.log = [](Severity, std::string_view) {}}));
  const auto admin = Ok(env->NewAdmin());
  Ok(admin->ListGroupOffsets("health"));
  Ok(Ok(env->NewProducer({{"transactional.id", "health"}}))->InitTransactions());
  for (const char* topic : {"__consumer_offsets", "__transaction_state"}) {
    while (!Rebalanced(*admin, topic, kafka.ports().size())) {
      if (env->Uptime() > absl::Minutes(2)) Fail("the cluster did not become healthy");
      env->Sleep(absl::Milliseconds(200));
    }
  }
}

void RunStage(const Venue& venue, const Brokers& kafka, const Stage& stage,
              const Attempts& attempts) {
  AwaitHealth(kafka);
  Lockstep lockstep(kafka, stage, std::ssize(attempts));
  // Cases in lockstep must all be running.
  std::counting_semaphore<> room(stage.steps.empty() ? venue.cases_at_once : std::ssize(attempts));
  {
    std::vector<std::jthread> threads;
    for (Attempt* attempt : attempts) {
      room.acquire();
      threads.emplace_back([&, attempt] {
        attempt->failure = RealCluster(kafka, lockstep, *attempt->entry).RunCase();
        lockstep.Leave();
        room.release();
      });
    }
  }
  Ok(lockstep.Finish());
}

// The stages, which have the same brokers and settings, take turns on one cluster.
void RunCluster(const Venue& venue, int number, const Attempts& attempts) {
  std::vector<const Stage*> stages;
  for (const Attempt* attempt : attempts) {
    if (std::ranges::count(stages, attempt->entry->stage) == 0) {
      stages.push_back(attempt->entry->stage);
    }
  }
  // Restarts are quickest while there are few topics.
  std::ranges::stable_partition(stages, [](const Stage* stage) { return !stage->steps.empty(); });
  try {
    const auto kafka = venue.new_brokers(absl::StrCat("contract-", number), stages[0]->brokers);
    Ok(kafka->Start(Merged(Ok(ReadProperties("conformance/contract/broker.properties")),
                           stages[0]->broker_config)));
    for (const Stage* stage : stages) {
      Attempts chosen = attempts;
      std::erase_if(chosen, [&](const Attempt* attempt) { return attempt->entry->stage != stage; });
      RunStage(venue, *kafka, *stage, chosen);
    }
  } catch (const std::exception& failure) {
    ADD_FAILURE() << failure.what();
  }
}

class Report : public testing::Test {
 public:
  explicit Report(const Attempt& attempt) : attempt_(attempt) {}

 private:
  void TestBody() override { EXPECT_TRUE(attempt_.failure.empty()) << attempt_.failure; }

  const Attempt& attempt_;
};

class AllClusters final : public testing::Environment {
 public:
  explicit AllClusters(const Venue& venue) : venue_(venue) {
    attempts_.reserve(AllCases().size());
    for (const Case& entry : AllCases()) {
      const Attempt& attempt = attempts_.emplace_back(&entry);
      tests_.push_back(testing::RegisterTest(entry.area.c_str(), entry.name.c_str(), nullptr,
                                             nullptr, __FILE__, __LINE__,
                                             [&attempt] { return new Report(attempt); }));
    }
  }

  void SetUp() override {
    // Every client has a few sockets and pipes for each broker.
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    std::map<std::tuple<int, Config, const Stage*>, Attempts> clusters;
    for (size_t i = 0; i < attempts_.size(); ++i) {
      const Stage& stage = *attempts_[i].entry->stage;
      if (!tests_[i]->should_run()) continue;
      clusters[{stage.brokers, stage.broker_config, venue_.clusters_are_dear ? nullptr : &stage}]
          .push_back(&attempts_[i]);
    }
    std::vector<std::jthread> threads;
    threads.reserve(clusters.size());
    for (const auto& [kind, attempts] : clusters) {
      threads.emplace_back(RunCluster, venue_, static_cast<int>(threads.size()), attempts);
    }
  }

 private:
  const Venue& venue_;
  std::vector<Attempt> attempts_;
  std::vector<const testing::TestInfo*> tests_;
};

}  // namespace

int RunSideBySide(int argc, char** argv, const Venue& venue) {
  testing::InitGoogleTest(&argc, argv);
  testing::AddGlobalTestEnvironment(new AllClusters(venue));
  return RUN_ALL_TESTS();
}

}  // namespace ksim::contract
