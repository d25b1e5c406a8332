// The transaction coordinator, through random failovers, kills and lost or late requests.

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

using Violations = std::set<std::string>;

enum class Bug { kNone, kCommitsOffsetsOutside, kCommitsHalfway };

// Copies each input to both outputs, in one transaction with its offset; some it aborts first.
absl::Status CopyUntilError(Env& env, Bug bug) {
  KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer());
  KSIM_RETURN_IF_ERROR(producer->InitTransactions());
  KSIM_ASSIGN_OR_RETURN(auto consumer,
                        env.NewConsumer({{"group.id", "g"}, {"enable.auto.commit", "false"}}));
  KSIM_RETURN_IF_ERROR(consumer->Subscribe({"in"}));
  while (!env.stopping()) {
    KSIM_ASSIGN_OR_RETURN(const auto records, consumer->Poll(absl::Seconds(5)));
    if (records.empty()) continue;
    if (env.Random() % 4 == 0) {
      KSIM_RETURN_IF_ERROR(producer->BeginTransaction());
      KSIM_RETURN_IF_ERROR(producer->SendAndWait({.topic = "left", .value = "aborted"}).status());
      KSIM_RETURN_IF_ERROR(producer->AbortTransaction());
    }
    KSIM_RETURN_IF_ERROR(producer->BeginTransaction());
    for (const Record& record : records)
      KSIM_RETURN_IF_ERROR(producer->Send({.topic = "left", .value = record.value}));
    if (bug == Bug::kCommitsHalfway) {
      KSIM_RETURN_IF_ERROR(producer->CommitTransaction());
      KSIM_RETURN_IF_ERROR(producer->BeginTransaction());
    }
    env.Sleep(absl::Milliseconds(200));
    for (const Record& record : records)
      KSIM_RETURN_IF_ERROR(producer->Send({.topic = "right", .value = record.value}));
    if (bug != Bug::kCommitsOffsetsOutside)
      KSIM_RETURN_IF_ERROR(
          producer->SendOffsetsToTransaction(consumer->positions(), consumer->group_metadata()));
    KSIM_RETURN_IF_ERROR(producer->CommitTransaction());
    if (bug != Bug::kCommitsOffsetsOutside) continue;
    env.Sleep(absl::Milliseconds(200));
    KSIM_RETURN_IF_ERROR(consumer->Commit());
  }
  return absl::OkStatus();
}

absl::Status Feed(Env& env) {
  KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer({{"delivery.timeout.ms", "0"}}));
  for (int i = 0; !env.WaitForStop(absl::Milliseconds(300)); ++i) {
    KSIM_RETURN_IF_ERROR(
        producer->Send({.topic = "in", .value = absl::StrCat(i), .partition = i % 2}));
  }
  return producer->Flush();
}

absl::Status Watch(Env& env, std::multiset<std::string>& seen) {
  KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer({}));
  KSIM_RETURN_IF_ERROR(consumer->Assign({{"left", 0}}));
  while (!env.stopping()) {
    KSIM_ASSIGN_OR_RETURN(const auto records, consumer->Poll(absl::Seconds(5)));
    for (const Record& record : records) seen.emplace(*record.value);
  }
  return absl::OkStatus();
}

std::multiset<std::string> ValuesOf(const Topic& topic) {
  const std::vector<std::string> values = topic.Values();
  return {values.begin(), values.end()};
}

Violations RunSeed(uint64_t seed, Bug bug = Bug::kNone) {
  std::multiset<std::string> seen;
  Simulation sim({.seed = seed});
  sim::Random random(seed);
  const Topic in = sim.CreateTopic("in", {.partitions = 2});
  const Topic left = sim.CreateTopic("left");
  const Topic right = sim.CreateTopic("right", {.partitions = 2});
  Process& feeder = sim.Start("feeder", Feed);
  sim.Start("watcher", [&](Env& env) { return Watch(env, seen); });
  for (const std::string name : {"a", "b"}) {
    const auto copy = [bug](Env& env) {
      while (!CopyUntilError(env, bug).ok()) env.Sleep(absl::Seconds(1));
      return absl::OkStatus();
    };
    Process& copier =
        sim.Start(name, copy, {{"transactional.id", name}, {"transaction.timeout.ms", "10000"}});
    sim.Inject((random.Below(2) == 0 ? fault::Kill(copier) : fault::Stall(copier))
                   .In(MillisBelow(random, 100'000))
                   .For(MillisBelow(random, 70'000)));
  }
  for (const Request kind : {Request::kAddPartitionsToTxn, Request::kProduce,
                             Request::kTxnOffsetCommit, Request::kEndTxn}) {
    if (bug == Bug::kCommitsOffsetsOutside && kind == Request::kTxnOffsetCommit) continue;
    const fault::Match request = fault::Match(kind).Nth(1 + random.Below(8));
    sim.Inject(random.Below(2) == 0 ? fault::LoseReply(request)
                                    : fault::Hold(request).For(MillisBelow(random, 15'000)));
  }
  RunThroughFailovers(sim, random, absl::Minutes(2));
  sim.RunFor(absl::Minutes(1));
  Violations found;
  if (const absl::Status fed = sim.Stop(feeder); !fed.ok()) found.emplace(fed.message());
  sim.Settle();
  if (ValuesOf(left) != ValuesOf(right)) found.insert("torn");
  if (ValuesOf(right) != ValuesOf(in)) found.insert("not exactly once");
  if (seen != ValuesOf(left) || seen.contains("aborted"))
    found.insert("read what was not committed");
  return found;
}

TEST(Transactions, AreAtomicAndTakeEffectExactlyOnce) {
  for (uint64_t seed = 1; seed <= SeedCount(30); ++seed)
    ASSERT_THAT(RunSeed(seed), IsEmpty()) << "seed " << seed;
}

TEST(TransactionChecks, CatchPlantedBugs) {
  Violations found;
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    found.merge(RunSeed(seed, Bug::kCommitsOffsetsOutside));
    found.merge(RunSeed(seed, Bug::kCommitsHalfway));
  }
  EXPECT_THAT(found, Contains("not exactly once"));
  EXPECT_THAT(found, Contains("torn"));
}

}  // namespace
}  // namespace ksim
