// The contract suite on the simulator. Each case gets a cluster of its own, under several seeds.

#include <sstream>

#include "absl/strings/str_cat.h"
#include "conformance/contract/check.h"
#include "conformance/contract/suite.h"
#include "fault/fault.h"
#include "gtest/gtest.h"
#include "sim/tests/chaos.h"

namespace ksim::contract {
namespace {

constexpr absl::Duration kMoment = absl::Milliseconds(100);

// Carries all of the process's clients.
class SimulatedLink final : public Link {
 public:
  SimulatedLink(Simulation& sim, Process& process, Env& env, int brokers)
      : sim_(sim), process_(process), env_(env), brokers_(brokers) {}
  ~SimulatedLink() override { SetCut(false); }

  // The client gives up on a held request well before its transaction would time out.
  Config config() const override { return {{"socket.timeout.ms", "3000"}}; }

  void HoldNext(Request request) override { held_ = &sim_.Inject(fault::Hold(Next(request))); }

  absl::Status Release() override {
    if (held_ == nullptr || !held_->fired()) {
      return absl::FailedPreconditionError("no request was held");
    }
    held_->Heal();
    env_.Sleep(kMoment);
    return absl::OkStatus();
  }

  void LoseNextReply(Request request) override { sim_.Inject(fault::LoseReply(Next(request))); }

  void SetCut(bool cut) override {
    for (fault::Handle* partition : std::exchange(cuts_, {})) partition->Heal();
    for (BrokerId id = 1; cut && id <= brokers_; ++id) {
      cuts_.push_back(&sim_.Inject(fault::Partition(process_, sim_.broker(id))));
    }
  }

 private:
  fault::Match Next(Request request) const {
    return fault::Match(static_cast<ksim::Request>(request)).From(process_);
  }

  Simulation& sim_;
  Process& process_;
  Env& env_;
  const int brokers_;
  fault::Handle* held_ = nullptr;
  std::vector<fault::Handle*> cuts_;
};

class SimulatedCluster final : public Cluster {
 public:
  SimulatedCluster(const Case& entry, uint64_t seed)
      : entry_(entry),
        sim_({.seed = seed,
              .brokers = entry.stage->brokers,
              .broker_config = Merged(Ok(ReadProperties("conformance/contract/broker.properties")),
                                      entry.stage->broker_config)}) {}

  // Returns the failure, or nothing.
  std::string RunCase() {
    std::string failure;
    process_ = &sim_.Start("case", [&](Env& env) {
      env_ = &env;
      failure = Run(entry_, env, *this);
      return absl::OkStatus();
    });
    sim_.RunUntil([&] { return env_ != nullptr && !process_->running(); });
    if (failure.empty()) return "";
    return (std::ostringstream() << failure << "\n" << sim_.history()).str();
  }

  absl::Status Perform(Step step) override {
    constexpr void (Broker::* kActions[])() const = {
        &Broker::Crash, &Broker::Shutdown, &Broker::Restart, &Broker::Stall, &Broker::Resume};
    const Broker broker = sim_.broker(step.broker);
    (broker.*kActions[static_cast<int>(step.action)])();
    while (step.action == Action::kShutdown && broker.up()) env_->Sleep(kMoment);
    return absl::OkStatus();
  }

  absl::Status Reassign(const TopicPartition& partition,
                        const std::vector<BrokerId>& replicas) override {
    sim_.Reassign(partition, replicas);
    return absl::OkStatus();
  }

  absl::Status AwaitMetadata(const std::string& /*topic*/) override {
    env_->Sleep(kMoment);
    return absl::OkStatus();
  }

  std::unique_ptr<Link> NewLink() override {
    return std::make_unique<SimulatedLink>(sim_, *process_, *env_, entry_.stage->brokers);
  }

  void RunElsewhere(const std::function<void(Env&)>& body) override {
    bool done = false;
    sim_.Start(absl::StrCat("elsewhere-", ++others_), [&](Env& env) {
      body(env);
      done = true;
      return absl::OkStatus();
    });
    while (!done) env_->Sleep(kMoment);
  }

  std::vector<std::string> Logged() override {
    std::vector<std::string> lines;
    for (const auto& logged : sim_.history().All<event::Logged>()) lines.push_back(logged.message);
    return lines;
  }

  std::string ScratchDirectory() override { return "/scratch"; }

 private:
  const Case& entry_;
  Simulation sim_;
  Process* process_ = nullptr;
  Env* env_ = nullptr;
  int others_ = 0;
};

class Simulated : public testing::Test {
 public:
  explicit Simulated(const Case& entry) : entry_(entry) {}

 private:
  void TestBody() override {
    for (uint64_t seed = 1; seed <= SeedCount(20); ++seed) {
      const std::string failure = SimulatedCluster(entry_, seed).RunCase();
      ASSERT_TRUE(failure.empty()) << "seed " << seed << ": " << failure;
    }
  }

  const Case& entry_;
};

}  // namespace
}  // namespace ksim::contract

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (const ksim::contract::Case& entry : ksim::contract::AllCases()) {
    testing::RegisterTest(entry.area.c_str(), entry.name.c_str(), nullptr, nullptr, __FILE__,
                          __LINE__, [&entry] { return new ksim::contract::Simulated(entry); });
  }
  return RUN_ALL_TESTS();
}
