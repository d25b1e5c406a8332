// The group coordinator, through random failovers while members come, go and die.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sim/tests/chaos.h"
#include "testdriver/testdriver.h"

namespace ksim {
namespace {

using ::testing::Contains;
using ::testing::IsEmpty;

constexpr int32_t kPartitions = 6;

using Violations = std::set<std::string>;

struct Witness {
  // Who had a commit accepted for each partition, in each generation.
  std::map<std::pair<int32_t, int32_t>, std::set<std::string>> committers;
  std::map<int32_t, std::set<Offset>> handled;
  std::map<std::string, std::vector<TopicPartition>> assignments;
};

enum class Bug { kNone, kCommitsAhead, kCommitsForOthers };

struct Protocol {
  const char* name;
  std::vector<Config> configs;  // Each start of a member picks one.
  bool static_members = false;
};

absl::Status ConsumeUntilError(Env& env, const Config& config, const std::string& name, Bug bug,
                               Witness& witness) {
  const Config usual = {
      {"group.id", "g"}, {"enable.auto.commit", "false"}, {"max.poll.records", "3"}};
  KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer(Merged(usual, config)));
  KSIM_RETURN_IF_ERROR(consumer->Subscribe({"t"}));
  while (!env.stopping()) {
    KSIM_ASSIGN_OR_RETURN(const auto records, consumer->Poll(absl::Seconds(5)));
    witness.assignments[name] = consumer->assignment();
    if (records.empty()) continue;
    Offsets offsets;
    for (const Record& record : records) {
      witness.handled[record.partition].insert(record.offset);
      offsets[record.topic_partition()] = record.offset + (bug == Bug::kCommitsAhead ? 2 : 1);
    }
    if (bug == Bug::kCommitsForOthers) offsets.try_emplace({"t", 0}, 0);
    const GroupMetadata member = consumer->group_metadata();
    if (!consumer->Commit(offsets).ok()) continue;
    for (const auto& [partition, position] : offsets) {
      witness.committers[{member.generation, partition.partition}].insert(name);
    }
  }
  return absl::OkStatus();
}

// A new coordinator fences a static member whose id its predecessor had yet to store. A group
// that has turned classic no longer knows a KIP-848 member that was stalled.
absl::Status Member(Env& env, const Protocol& protocol, const std::string& name, Bug bug,
                    Witness& witness) {
  Config config = protocol.configs[env.Random() % protocol.configs.size()];
  if (protocol.static_members) config["group.instance.id"] = name;
  absl::Status status;
  do {
    status = ConsumeUntilError(env, config, name, bug, witness);
  } while (ErrorCodeOf(status) == ErrorCode::kFencedInstanceId ||
           ErrorCodeOf(status) == ErrorCode::kGroupIdNotFound);
  return status;
}

absl::Status Feed(Env& env) {
  KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer({{"delivery.timeout.ms", "0"}}));
  while (!env.WaitForStop(absl::Milliseconds(700))) {
    KSIM_RETURN_IF_ERROR(
        producer->Send({.topic = "t", .value = "x", .partition = env.Random() % kPartitions}));
  }
  return producer->Flush();
}

Violations Check(Simulation& sim, const Witness& witness) {
  Violations found;
  for (const auto& [when, members] : witness.committers) {
    if (members.size() > 1) found.insert("two owners in one generation");
  }
  std::multiset<int32_t> owned;
  for (const auto& [name, assignment] : witness.assignments) {
    if (assignment.size() != kPartitions / witness.assignments.size()) found.insert("unbalanced");
    for (const TopicPartition& partition : assignment) owned.insert(partition.partition);
  }
  for (int32_t partition = 0; partition < kPartitions; ++partition) {
    const auto end = std::ssize(sim.topic("t").Records(partition));
    if (owned.count(partition) != 1) found.insert("not exactly one owner");
    if (std::ssize(witness.handled.at(partition)) != end) found.insert("skipped");
    if (sim.CommittedOffset("g", {"t", partition}) != end) found.insert("not committed to the end");
  }
  return found;
}

Violations RunSeed(uint64_t seed, const Protocol& protocol, Bug bug = Bug::kNone) {
  Witness witness;
  Simulation sim({.seed = seed});
  sim::Random random(seed);
  const Topic topic = sim.CreateTopic("t", {.partitions = kPartitions});
  Process& feeder = sim.Start("feeder", Feed);
  for (const std::string name : {"a", "b", "c"}) {
    Process& member =
        sim.Start(name, [&, name](Env& env) { return Member(env, protocol, name, bug, witness); });
    // KIP-848 refuses a static member while its killed predecessor's session lasts.
    const bool may_kill =
        !protocol.static_members || !protocol.configs[0].contains("group.protocol");
    sim.Inject((may_kill && random.Below(2) == 0 ? fault::Kill(member) : fault::Stall(member))
                   .In(MillisBelow(random, 100'000))
                   .For(MillisBelow(random, 70'000)));
  }
  RunThroughFailovers(sim, random, absl::Minutes(2));
  EXPECT_THAT(sim.Stop(feeder), IsOk());
  sim.Settle();
  // Once all is well, a commit is sure to be accepted.
  for (int32_t partition = 0; partition < kPartitions; ++partition)
    topic.Produce({{.value = "last", .partition = partition}});
  sim.Settle();
  sim.RunFor(absl::Seconds(6));
  Violations found = Check(sim, witness);

  // What was committed outlives the coordinator.
  sim.Inject(fault::Crash(sim.GroupCoordinator("g")));
  sim.Settle();
  found.merge(Check(sim, witness));
  return found;
}

void PrintTo(const Protocol& protocol, std::ostream* out) { *out << protocol.name; }

class Group : public testing::TestWithParam<Protocol> {};

TEST_P(Group, GivesEachPartitionOneOwnerAndSkipsNothing) {
  for (uint64_t seed = 1; seed <= SeedCount(15); ++seed) {
    ASSERT_THAT(RunSeed(seed, GetParam()), IsEmpty()) << "seed " << seed;
  }
}

const Protocol kEager = {"Eager", {Config()}};
const Config kCooperative = {{"partition.assignment.strategy", "cooperative-sticky"}};
const Config kConsumerProtocol = {{"group.protocol", "consumer"}};

INSTANTIATE_TEST_SUITE_P(
    Protocols, Group,
    testing::Values(kEager, Protocol{"Cooperative", {kCooperative}},
                    Protocol{"Static", {Config()}, true}, Protocol{"Kip848", {kConsumerProtocol}},
                    Protocol{"StaticKip848", {kConsumerProtocol}, true},
                    Protocol{"MixedEager", {kConsumerProtocol, Config()}},
                    Protocol{"MixedCooperative", {kConsumerProtocol, kCooperative}},
                    Protocol{"MixedStatic", {kConsumerProtocol, kCooperative}, true}),
    testing::PrintToStringParamName());

TEST(GroupChecks, CatchPlantedBugs) {
  Violations found;
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    found.merge(RunSeed(seed, kEager, Bug::kCommitsAhead));
    found.merge(RunSeed(seed, kEager, Bug::kCommitsForOthers));
  }
  EXPECT_THAT(found, Contains("skipped"));
  EXPECT_THAT(found, Contains("two owners in one generation"));
  EXPECT_THAT(found, Contains("not committed to the end"));
}

}  // namespace
}  // namespace ksim
