// How the simulator grows: with the size of a cluster, with idle time, and with the size of a log.

#include <malloc.h>

#include <cstdint>
#include <string>

#include "benchmark/benchmark.h"
#include "sim/simulation.h"

namespace {

absl::Status Consume(ksim::Env& env, const ksim::Config& config) {
  KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer(ksim::Merged({{"group.id", "g"}}, config)));
  KSIM_RETURN_IF_ERROR(consumer->Subscribe({"t"}));
  while (!env.stopping()) KSIM_RETURN_IF_ERROR(consumer->Poll(absl::Seconds(1)).status());
  return absl::OkStatus();
}

absl::Status Fill(ksim::Env& env, int64_t records, int32_t partitions, size_t value_bytes) {
  KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer());
  const std::string value(value_bytes, 'x');
  for (int64_t i = 0; i < records; ++i) {
    KSIM_RETURN_IF_ERROR(
        producer->Send({.topic = "t", .value = value, .partition = i % partitions}));
  }
  return producer->Flush();
}

// Ten partitions for each member, with a record each, which must be read and committed.
void LargeGroup(benchmark::State& state, const ksim::Config& config) {
  const auto members = static_cast<int>(state.range(0));
  const int32_t partitions = 10 * members;
  for ([[maybe_unused]] auto iteration : state) {
    ksim::Simulation sim({.brokers = 30});
    sim.CreateTopic("t", {.partitions = partitions});
    sim.Start("producer", [&](ksim::Env& env) { return Fill(env, partitions, partitions, 100); });
    for (int i = 0; i < members; ++i) {
      sim.Start("member-" + std::to_string(i),
                [&](ksim::Env& env) { return Consume(env, config); });
    }
    sim.Settle();
    for (int32_t partition = 0; partition < partitions; ++partition) {
      if (sim.CommittedOffset("g", {"t", partition}) != 1)
        return state.SkipWithError("a record was not committed");
    }
  }
}

// Times the week alone, in which the records and the committed offsets expire.
void IdleWeek(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    state.PauseTiming();
    ksim::Simulation sim;
    const ksim::Topic topic = sim.CreateTopic("t", {.partitions = 100});
    sim.Start("producer", [](ksim::Env& env) { return Fill(env, 1000, 100, 100); });
    ksim::Process& member = sim.Start("member", [](ksim::Env& env) { return Consume(env, {}); });
    sim.Settle();
    const absl::Status stopped = sim.Stop(member);
    state.ResumeTiming();
    sim.RunFor(absl::Hours(7 * 24) + absl::Minutes(20));
    state.PauseTiming();
    if (!stopped.ok() || !topic.Records().empty() || sim.CommittedOffset("g", {"t", 0}))
      return state.SkipWithError("nothing expired");
    state.ResumeTiming();
  }
}

int64_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

// Reports the heap, history included, over the bytes of the values.
void LargeLog(benchmark::State& state) {
  const int64_t records = state.range(0);
  const auto replicas = static_cast<int32_t>(state.range(1));
  for ([[maybe_unused]] auto iteration : state) {
    const int64_t before = HeapBytes();
    ksim::Simulation sim({.brokers = 5});
    sim.CreateTopic("t", {.partitions = 32, .replication_factor = replicas});
    if (!sim.Run([&](ksim::Env& env) { return Fill(env, records, 32, 100); }).ok())
      return state.SkipWithError("a write failed");
    sim.Settle();
    state.counters["heap/values"] =
        static_cast<double>(HeapBytes() - before) / static_cast<double>(100 * records);
  }
}

// The history's worst case: each record is a batch, a poll and a commit of its own.
void OneAtATime(benchmark::State& state) {
  constexpr int64_t kRecords = 100'000;
  const auto exchange = [](ksim::Env& env) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer());
    KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer({{"group.id", "g"}}));
    KSIM_RETURN_IF_ERROR(consumer->Assign({{"t", 0}}));
    for (int64_t i = 0; i < kRecords; ++i) {
      KSIM_RETURN_IF_ERROR(
          producer->SendAndWait({.topic = "t", .value = std::string(100, 'x')}).status());
      KSIM_RETURN_IF_ERROR(consumer->Poll(absl::Minutes(1)).status());
      KSIM_RETURN_IF_ERROR(consumer->Commit());
    }
    return absl::OkStatus();
  };
  for ([[maybe_unused]] auto iteration : state) {
    const int64_t before = HeapBytes();
    ksim::Simulation sim;
    sim.CreateTopic("t");
    if (!sim.Run(exchange).ok() || sim.CommittedOffset("g", {"t", 0}) != kRecords)
      return state.SkipWithError("a record was not committed");
    state.counters["bytes/event"] = sizeof(ksim::Event);
    state.counters["events/record"] = static_cast<double>(sim.history().events().size()) / kRecords;
    state.counters["heap/record"] = static_cast<double>(HeapBytes() - before) / kRecords;
  }
}

void Sizes(benchmark::Benchmark* job) { job->Arg(100)->Arg(1000)->Unit(benchmark::kMillisecond); }

BENCHMARK_CAPTURE(LargeGroup, range, ksim::Config())->Apply(Sizes);
BENCHMARK_CAPTURE(LargeGroup, cooperative,
                  ksim::Config{{"partition.assignment.strategy", "cooperative-sticky"}})
    ->Apply(Sizes);
BENCHMARK_CAPTURE(LargeGroup, consumer_protocol, ksim::Config{{"group.protocol", "consumer"}})
    ->Apply(Sizes);
BENCHMARK(IdleWeek)->Iterations(50)->Unit(benchmark::kMillisecond);
BENCHMARK(OneAtATime)->Iterations(1)->Unit(benchmark::kMillisecond);
BENCHMARK(LargeLog)
    ->Args({1'000'000, 1})
    ->Args({1'000'000, 5})
    ->Args({10'000'000, 3})
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);

}  // namespace

BENCHMARK_MAIN();
