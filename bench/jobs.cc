// The in-process jobs that kfake also runs (bench/peers/kfake). Each iteration builds and destroys
// a whole simulation with the defaults, and checks its result.

#include <cstdint>
#include <string>

#include "benchmark/benchmark.h"
#include "fault/fault.h"
#include "sim/simulation.h"

namespace {

struct Job {
  int64_t records;
  int32_t partitions;
  absl::Duration outage;
};

absl::Status Exchange(ksim::Producer& producer, ksim::Consumer& consumer, const Job& job) {
  const std::string value(100, 'x');
  for (int64_t i = 0; i < job.records; ++i) {
    KSIM_RETURN_IF_ERROR(
        producer.Send({.topic = "t", .value = value, .partition = i % job.partitions}));
  }
  KSIM_RETURN_IF_ERROR(producer.Flush());
  for (int64_t seen = 0; seen < job.records;) {
    KSIM_ASSIGN_OR_RETURN(const auto records, consumer.Poll(absl::Seconds(1)));
    for (const ksim::Record& record : records) {
      if (record.value != value) return absl::DataLossError("a record has changed");
    }
    seen += std::ssize(records);
  }
  return consumer.Commit();
}

absl::Status Work(ksim::Simulation& sim, ksim::Env& env, const Job& job) {
  KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer());
  KSIM_ASSIGN_OR_RETURN(auto consumer,
                        env.NewConsumer({{"group.id", "g"}, {"enable.auto.commit", "false"}}));
  KSIM_RETURN_IF_ERROR(consumer->Subscribe({"t"}));
  KSIM_RETURN_IF_ERROR(Exchange(*producer, *consumer, job));
  if (job.outage > absl::ZeroDuration()) {
    sim.Inject(ksim::fault::Outage().For(job.outage));
    for (const absl::Time end = env.Now() + job.outage; env.Now() < end;) {
      KSIM_RETURN_IF_ERROR(consumer->Poll(absl::Seconds(1)).status());
    }
    KSIM_RETURN_IF_ERROR(Exchange(*producer, *consumer, job));
  }
  return consumer->Close();
}

void Run(benchmark::State& state, const Job& job) {
  uint64_t seed = 0;
  for ([[maybe_unused]] auto iteration : state) {
    ksim::Simulation sim({.seed = ++seed});
    sim.CreateTopic("t", {.partitions = job.partitions});
    const absl::Status status = sim.Run([&](ksim::Env& env) { return Work(sim, env, job); });
    int64_t committed = 0;
    for (int32_t partition = 0; partition < job.partitions; ++partition) {
      committed += sim.CommittedOffset("g", {"t", partition}).value_or(0);
    }
    if (!status.ok() || committed != job.records * (job.outage > absl::ZeroDuration() ? 2 : 1)) {
      return state.SkipWithError("seed " + std::to_string(seed) + " committed " +
                                 std::to_string(committed) + ": " + status.ToString());
    }
  }
}

void Small(benchmark::State& state) { Run(state, {.records = 100, .partitions = 3}); }
void Outage(benchmark::State& state) {
  Run(state, {.records = 100, .partitions = 3, .outage = absl::Minutes(4)});
}
void Bulk(benchmark::State& state) { Run(state, {.records = 1'000'000, .partitions = 32}); }

BENCHMARK(Small)->Unit(benchmark::kMillisecond);
BENCHMARK(Outage)->Unit(benchmark::kMillisecond);
BENCHMARK(Bulk)->Unit(benchmark::kMillisecond);

}  // namespace

BENCHMARK_MAIN();
