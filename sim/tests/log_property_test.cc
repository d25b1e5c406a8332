// The replicated log, through random failovers.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/tests/chaos.h"
#include "testdriver/testdriver.h"

namespace ksim {
namespace {

using ::testing::Contains;
using ::testing::IsEmpty;

constexpr int32_t kPartitions = 2;

using Place = std::pair<int32_t, Offset>;
using Violations = std::set<std::string>;

struct Witness {
  std::set<std::string> acknowledged;
  std::map<Place, std::string> acknowledged_at;
  std::vector<std::pair<Place, std::string>> read;
};

absl::Status Write(Env& env, const Config& config, Witness& witness) {
  KSIM_ASSIGN_OR_RETURN(auto producer,
                        env.NewProducer(Merged({{"delivery.timeout.ms", "0"}}, config)));
  for (int i = 0;
       !env.WaitForStop(absl::Milliseconds(env.Random() % 8 == 0 ? env.Random() % 3000 : 2)); ++i) {
    const std::string value = absl::StrCat(absl::Dec(i, absl::kZeroPad8));
    KSIM_RETURN_IF_ERROR(
        producer->Send({.topic = "t", .value = value, .partition = i % kPartitions},
                       [&, value](const auto& delivery) {
                         if (delivery.ok()) witness.acknowledged.insert(value);
                         if (delivery.ok() && delivery->offset >= 0)
                           witness.acknowledged_at[{delivery->partition, delivery->offset}] = value;
                       }));
  }
  return producer->Flush();
}

absl::Status Read(Env& env, Witness& witness) {
  KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer({}));
  KSIM_RETURN_IF_ERROR(consumer->Assign({{"t", 0}, {"t", 1}}));
  while (!env.stopping()) {
    KSIM_ASSIGN_OR_RETURN(const auto records, consumer->Poll(absl::Seconds(5)));
    for (const Record& record : records)
      witness.read.push_back({{record.partition, record.offset}, std::string(*record.value)});
  }
  return absl::OkStatus();
}

std::map<Place, std::string> ByPlace(const std::vector<Record>& records) {
  std::map<Place, std::string> values;
  for (const Record& record : records) values[{record.partition, record.offset}] = *record.value;
  return values;
}

Violations Check(const Topic& topic, const Witness& witness) {
  Violations found;
  std::map<Place, std::string> log = ByPlace(topic.Records());
  std::set<std::string> stored;
  std::map<int32_t, std::string> latest;
  for (const auto& [place, value] : log) {
    if (!stored.insert(value).second) found.insert("stored twice");
    if (std::exchange(latest[place.first], value) > value) found.insert("out of order");
  }
  if (!std::ranges::includes(stored, witness.acknowledged)) found.insert("acknowledged and lost");
  if (witness.read.size() != log.size()) found.insert("not read exactly once");
  for (const auto& [place, value] : witness.acknowledged_at) {
    if (log[place] != value) found.insert("not at its acknowledged offset");
  }
  for (const auto& [place, value] : witness.read) {
    if (log[place] != value) found.insert("read and then lost");
  }
  for (int32_t partition = 0; partition < kPartitions; ++partition) {
    if (topic.Describe(partition).in_sync_replicas.size() != 3)
      found.insert("a replica stayed out of sync");
    for (BrokerId broker = 1; broker <= 3; ++broker) {
      if (ByPlace(topic.RecordsOn(broker, partition)) != ByPlace(topic.Records(partition)))
        found.insert("replicas differ");
    }
  }
  return found;
}

Violations RunSeed(uint64_t seed, const Config& producer_config = {},
                   const Config& topic_config = {}) {
  Witness witness;
  Simulation sim({.seed = seed});
  sim::Random random(seed);
  const Topic topic = sim.CreateTopic("t", {.partitions = kPartitions, .config = topic_config});
  Process& writer =
      sim.Start("writer", [&](Env& env) { return Write(env, producer_config, witness); });
  sim.Start("reader", [&](Env& env) { return Read(env, witness); });
  RunThroughFailovers(sim, random, absl::Minutes(2));
  const absl::Status written = sim.Stop(writer);
  sim.Settle();
  Violations found = Check(topic, witness);
  if (!written.ok()) found.emplace(written.message());
  if (witness.acknowledged.size() < 50) found.insert("hardly anything was written");
  return found;
}

Violations Search(const Config& producer_config, const Config& topic_config) {
  Violations found;
  for (uint64_t seed = 1; seed <= 40; ++seed)
    found.merge(RunSeed(seed, producer_config, topic_config));
  return found;
}

TEST(Log, KeepsEveryAcknowledgedWriteOnceAndInOrder) {
  for (uint64_t seed = 1; seed <= SeedCount(60); ++seed)
    ASSERT_THAT(RunSeed(seed), IsEmpty()) << "seed " << seed;
}

// The same checks must fail where Kafka promises less.

TEST(Log, LosesWritesUnderAcksOne) {
  EXPECT_THAT(Search({{"acks", "1"}}, {}), Contains("acknowledged and lost"));
}

TEST(Log, StoresRetriesTwiceWithoutIdempotence) {
  EXPECT_THAT(Search({{"enable.idempotence", "false"}}, {}), Contains("stored twice"));
}

TEST(Log, TakesBackWhatWasReadAfterAnUncleanElection) {
  EXPECT_THAT(Search({{"enable.idempotence", "false"}},
                     {{"min.insync.replicas", "1"}, {"unclean.leader.election.enable", "true"}}),
              Contains("read and then lost"));
}

}  // namespace
}  // namespace ksim
