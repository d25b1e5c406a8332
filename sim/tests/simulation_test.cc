// Processes, time, settling, and what a simulation says when it or its test goes wrong.

#include <sstream>
#include <string>
#include <thread>

#include "gtest/gtest-spi.h"
#include "kafka/files.h"
#include "kafka/sync.h"
#include "sim/tests/applications.h"
#include "testdriver/testdriver.h"

namespace ksim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

auto Says(const std::string& text) {
  return testing::ThrowsMessage<SimulationError>(HasSubstr(text));
}

std::string TraceOf(uint64_t seed) {
  Simulation sim({.seed = seed});
  sim.CreateTopic("orders", {.partitions = 4}).Produce({{"a", "1"}, {"b", "\xff\n"}, {"c", "3"}});
  sim.Start("one", Billing);
  sim.Start("two", Billing);
  sim.Settle();
  std::ostringstream trace;
  sim.history().WriteTrace(trace);
  return trace.str();
}

TEST(Simulation, OneSeedGivesOneTraceOnAnyThread) {
  std::string elsewhere;
  std::thread other([&] { elsewhere = TraceOf(1); });
  const std::string here = TraceOf(1);
  other.join();
  EXPECT_EQ(here, elsewhere);
  EXPECT_NE(here, TraceOf(2));
  EXPECT_THAT(here, HasSubstr(R"("key":"b","value":"\\xff\\n")"));
}

TEST_F(ClusterTest, TimeMovesOnlyAsFarAsAsked) {
  sim.Start("ticker", [](Env& env) {
    while (!env.WaitForStop(absl::Hours(24)))
      env.Emit("day", absl::FormatTime("%F", env.Now(), absl::UTCTimeZone()));
    return absl::OkStatus();
  });
  sim.RunFor(absl::Hours(48));
  EXPECT_EQ(sim.now(), absl::Hours(48));
  EXPECT_THAT(sim.history(), Emitted("day", ElementsAre("2025-01-02", "2025-01-03")));
}

TEST_F(ClusterTest, KillRunsNoDestructorButFreesWhatIsOwned) {
  struct Noisy {
    ~Noisy() {
      log.push_back(
          what + (env.files().WriteAll("late", "x").ok() ? " with its disk" : " without its disk"));
    }
    Env& env;
    std::vector<std::string>& log;
    std::string what;
  };
  std::vector<std::string> log;
  Process& process = sim.Start("p", [&](Env& env) {
    const Noisy on_stack{env, log, "stack"};
    const auto owned = env.Own(std::make_unique<Noisy>(env, log, "owned"));
    env.WaitForStop();
    return absl::OkStatus();
  });
  sim.Settle();
  process.Kill();
  sim.Settle();
  EXPECT_THAT(log, ElementsAre("owned without its disk"));
  EXPECT_TRUE(absl::IsAborted(process.status()));

  log.clear();
  process.Restart();
  EXPECT_THAT(sim.Stop(process), IsOk());
  EXPECT_THAT(log, ElementsAre("owned with its disk", "stack with its disk"));
}

TEST_F(ClusterTest, DiskOutlivesAKillButNotItsLoss) {
  Process& process = sim.Start("p", [](Env& env) {
    const std::string lives = env.files().ReadAll("lives").value_or("") + "x";
    env.Emit("lives", lives);
    KSIM_RETURN_IF_ERROR(env.files().WriteAll("lives", lives));
    env.WaitForStop();
    return absl::OkStatus();
  });
  for (const auto kill : {fault::Kill, fault::LoseDisk}) {
    sim.Inject(kill(process).In(absl::Seconds(1)).RestartAfter(absl::Seconds(1)));
    sim.Settle();
  }
  EXPECT_THAT(sim.history(), Emitted("lives", ElementsAre("x", "xx", "x")));
}

TEST_F(ClusterTest, CallRunsInsideTheProcessAndOtherThreadsAreRefused) {
  const Topic topic = sim.CreateTopic("t");
  Producer* producer = nullptr;
  Process& service = sim.Start("service", [&](Env& env) {
    KSIM_ASSIGN_OR_RETURN(const auto owned, env.NewProducer());
    producer = owned.get();
    env.WaitForStop();
    return absl::OkStatus();
  });
  sim.Settle();
  EXPECT_THAT(
      sim.Call(service,
               [&](Env&) { return producer->SendAndWait({.topic = "t", .value = "in"}).status(); }),
      IsOk());
  absl::Status foreign;
  std::thread([&] { foreign = producer->Send({.topic = "t", .value = "out"}); }).join();
  EXPECT_THAT(foreign, FailsWith("use Env::Spawn or Simulation::Call"));
  EXPECT_THAT(topic.Values(), ElementsAre("in"));
}

TEST_F(ClusterTest, SettleWaitsForSlowWorkAndForTheAutomaticCommit) {
  sim.CreateTopic("orders").Produce({{"a", "1"}, {"b", "2"}});
  sim.Start("slow", [](Env& env) {
    return Consume(env, [&](Consumer&, const Record& order) {
      env.Sleep(absl::Minutes(2));
      env.Emit("charged", *order.key);
      return absl::OkStatus();
    });
  });
  sim.Settle();
  EXPECT_THAT(sim.history(), Emitted("charged", ElementsAre("a", "b")));
  EXPECT_EQ(sim.CommittedOffset("billing", {"orders", 0}), 2);
}

TEST_F(ClusterTest, SettleGivesUpOnAConsumerThatNeverCommitsAndOnAnIdleSleeper) {
  sim.CreateTopic("orders").Produce({{"a", "1"}});
  sim.Start("reader",
            [](Env& env) {
              return Consume(env, [](Consumer&, const Record&) { return absl::OkStatus(); });
            },
            {{"enable.auto.commit", "false"}});
  sim.Start("sleeper", [](Env& env) {
    while (!env.stopping()) env.Sleep(absl::Seconds(10));
    return absl::OkStatus();
  });
  sim.Settle();
  EXPECT_THAT(sim.history(), Redelivered("orders", {}));
  EXPECT_EQ(sim.CommittedOffset("billing", {"orders", 0}), std::nullopt);
  EXPECT_LT(sim.now(), absl::Minutes(2));
}

TEST_F(ClusterTest, SettleSaysWhatIsUnsettled) {
  sim.CreateTopic("orders");
  sim.Start("billing", Billing);
  sim.Inject(fault::Outage());
  EXPECT_THAT(
      [&] { sim.Settle(); },
      Says(R"(not settled after 1h: process "billing" has no coordinator for group "billing")"));
}

TEST_F(ClusterTest, APollLoopWithoutATimeoutLetsTimePass) {
  sim.CreateTopic("orders").Produce({{"a", "1"}});
  EXPECT_THAT(sim.Run([](Env& env) {
    KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer({}));
    KSIM_RETURN_IF_ERROR(consumer->Assign({{"orders", 0}}));
    while (consumer->Poll(absl::ZeroDuration())->empty()) {
    }
    return absl::OkStatus();
  }),
              IsOk());
}

TEST(BadInput, UnknownSettingsAreNamedWithTheNearest) {
  EXPECT_THAT([] { Simulation({.broker_config = {{"num.partition", "3"}}}); },
              Says(R"(did you mean "num.partitions"?)"));
  Simulation sim;
  EXPECT_THAT([&] { sim.CreateTopic("t", {.config = {{"retention.mss", "1"}}}); },
              Says(R"(did you mean "retention.ms"?)"));
  EXPECT_THAT(sim.Run([](Env& env) { return env.NewConsumer({{"group.di", "g"}}).status(); }),
              FailsWith(R"(did you mean "group.id"?)"));
}

TEST(BadInput, MissingTopicsAndBrokersAreNamed) {
  Simulation sim;
  EXPECT_THAT(sim.Run(Billing),
              FailsWith(ErrorCode::kUnknownTopicOrPartition, R"(topic "orders" does not exist)"));
  sim.CreateTopic("orders");
  EXPECT_THAT([&] { sim.topic("order"); },
              Says(R"(unknown topic "order"; did you mean "orders"?)"));
  EXPECT_THAT([&] { sim.topic("orders").Records(1); }, Says("there is no partition orders/1"));
  EXPECT_THAT([&] { sim.broker(0); }, Says("numbered from 1 to 3"));
  EXPECT_THAT([&] { sim.CreateTopic("orders"); }, Says("TOPIC_ALREADY_EXISTS"));
}

TEST(BadInput, AnErrorThatNobodyReadFailsTheTest) {
  const auto run = [](bool read) {
    Simulation sim;
    Process& process =
        sim.Start("billing", [](Env&) -> absl::Status { throw std::runtime_error("oops"); });
    sim.Settle();
    if (read) {
      EXPECT_THAT(process.status(), FailsWith("oops"));
    }
  };
  run(true);
  EXPECT_NONFATAL_FAILURE(run(false), R"(process "billing" failed: uncaught exception: oops)");
}

TEST(BadInput, AFaultThatNeverFiresFailsTheTest) {
  Simulation sim;
  sim.Inject(fault::Drop(fault::Match(Request::kProduce).To("orders")));
  EXPECT_THAT([&] { sim.Settle(); }, Says("a fault never fired: drop Produce for orders"));
  EXPECT_NONFATAL_FAILURE(Simulation().Inject(fault::Outage().AtPoint("nowhere")),
                          R"(a fault never fired: crash every broker at point "nowhere")");
}

TEST(BadInput, LocksTakenInTwoOrdersAreADeadlock) {
  Simulation sim;
  sim.Start("bank", [](Env& env) {
    Mutex a(env);
    Mutex b(env);
    const auto take = [&](Mutex& first, Mutex& second) {
      const std::scoped_lock outer(first);
      env.Sleep(absl::Seconds(1));
      const std::scoped_lock inner(second);
    };
    const auto one = env.Spawn("deposit", [&] { take(a, b); });
    const auto two = env.Spawn("withdraw", [&] { take(b, a); });
    env.WaitForStop();
    return absl::OkStatus();
  });
  EXPECT_THAT([&] { sim.RunFor(absl::Seconds(2)); },
              testing::AllOf(Says(R"(process "bank" is deadlocked)"),
                             Says(R"("deposit" waits for a mutex)"),
                             Says(R"("withdraw" waits for a mutex)")));
}

TEST(BadInput, WaitingOnAChannelThatNobodyFeedsIsADeadlock) {
  Simulation sim;
  sim.Start("lonely", [](Env& env) {
    Channel<int>(env).Receive();
    return absl::OkStatus();
  });
  EXPECT_THAT([&] { sim.Settle(); },
              Says(R"(process "lonely" is deadlocked: thread "main" waits for a channel)"));
}

TEST(BadInput, ALoopThatNeverBlocksIsStopped) {
  Simulation sim;
  sim.Start("spinner", [](Env& env) {
    while (!env.stopping()) {
    }
    return absl::OkStatus();
  });
  EXPECT_THAT([&] { sim.Settle(); }, Says(R"(process "spinner" never blocks)"));
}

TEST(BadInputDeathTest, CodeThatNeverCallsItsEnvIsNamed) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto hang = [] {
    Simulation sim({.hang_timeout = absl::Milliseconds(100)});
    sim.Start("sleeper", [](Env&) -> absl::Status {
      while (true) std::this_thread::sleep_for(std::chrono::seconds(1));
    });
    sim.Settle();
  };
  EXPECT_DEATH(hang(), R"(process "sleeper" never blocks)");
}

TEST(BadInput, SimulatedCodeCannotRunTheSimulation) {
  Simulation sim;
  EXPECT_THAT(sim.Run([&](Env&) {
    sim.Settle();
    return absl::OkStatus();
  }),
              FailsWith("made a call that runs the simulation"));
}

TEST_F(ClusterTest, MatchersRejectWhatDidNotHappen) {
  const Topic orders = sim.CreateTopic("orders").Produce({{"a", std::nullopt}});
  sim.Start("billing", Billing, {{"ssl.ca.location", "secret.pem"}});
  sim.Settle();
  EXPECT_THAT(sim.history(), testing::AllOf(Committed("billing", {"orders", 0}, 1),
                                            Logged("the simulator ignores ssl.ca.location")));
  EXPECT_THAT(sim.history(), testing::Not(testing::AnyOf(
                                 Committed("billing", {"orders", 0}, 2), Logged("secret.pem"),
                                 Redelivered("orders", {0}), Redelivered("mistyped", {}),
                                 Emitted("charged", IsEmpty()))));
  EXPECT_THAT(orders.Records(), ElementsAre(testing::AllOf(IsRecord("a", std::nullopt),
                                                           testing::Not(IsRecord("a", "")))));
  EXPECT_THAT(absl::InternalError("x"),
              testing::Not(testing::AnyOf(IsOk(), FailsWith("y"), FailsWith(ErrorCode::kState))));
}

}  // namespace
}  // namespace ksim
