// Small topologies on a simulated cluster, for the tests of the stream runtime.

#ifndef CONFORMANCE_STREAMS_RUNTIME_FIXTURE_H_
#define CONFORMANCE_STREAMS_RUNTIME_FIXTURE_H_

#include <stdexcept>

#include "kafka/files.h"
#include "streams/streams.h"
#include "testdriver/testdriver.h"

namespace ksim::streams {

using Rows = KeyValueStore<std::string, std::string>;

// Copies `in` to `out`, and fails on the value "bad".
inline Topology Copier() {
  Builder builder;
  builder.Stream<std::string, std::string>("in")
      .Peek([](const std::string& value) {
        if (value == "bad") throw std::runtime_error("a bad value");
      })
      .Named("check")
      .To("out");
  return builder.Build();
}

// Keeps `in` in the store "rows".
inline Topology Keeper() {
  Builder builder;
  builder.Table<std::string, std::string>("in", {}, {.name = "rows"}).ToStream().To("out");
  return builder.Build();
}

inline Topology Joiner(const std::string& table = "table") {
  Builder builder;
  builder.Stream<std::string, std::string>("in")
      .LeftJoin(builder.Table<std::string, std::string>(table, {}, {.name = "rows"}),
                [](const std::string& left, const std::optional<std::string>& right) {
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
                 const std::string& name = "one") {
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
  std::string RowsOf(Process& process) {
    std::string rows;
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
  std::map<std::string, KafkaStreams*> instances;
  std::vector<State> states;
};

}  // namespace ksim::streams

#endif  // CONFORMANCE_STREAMS_RUNTIME_FIXTURE_H_
