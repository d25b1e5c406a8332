// In-sync sets, eligible leader replicas (KIP-966) and reassignment.

#include <vector>

#include "fault/fault.h"
#include "sim/tests/requests/raw_client.h"

namespace ksim::sim {
namespace {

using enum ErrorCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

// The partition is on brokers 1, 2 and 3, and needs two in sync.
class Replication : public testing::Test {
 protected:
  void Do(void (ksim::Broker::*action)() const, BrokerId broker) {
    (sim_.broker(broker).*action)();
    sim_.RunFor(absl::Seconds(15));
  }

  // Leaves broker 3 stale, and then the other two eligible.
  void LoseAllOneByOne(void (ksim::Broker::*stop_second)() const) {
    Do(&ksim::Broker::Shutdown, 3);
    ASSERT_EQ(client_.Produce({"a"}).error, kNone);
    Do(stop_second, 2);
    Do(&ksim::Broker::Crash, 1);
    ASSERT_EQ(client_.leader(), kNoBroker);
  }

  ErrorCode Reassign(const std::optional<std::vector<BrokerId>>& replicas) {
    const AlterPartitionReassignmentsRequest request{{{kPartition, replicas}}};
    const ErrorCode error = client_.Ask(5, request).partitions.at(0).error;
    sim_.RunFor(absl::Seconds(1));
    return error;
  }

  PartitionDescription partition() { return sim_.topic("t").Describe(); }
  bool unclean() {
    return std::ranges::any_of(
        sim_.history().All<event::PartitionChanged>(),
        [](const auto& change) { return change.partition.topic == "t" && change.unclean; });
  }

  Simulation sim_{{.brokers = 5}};
  RawClient client_{sim_};
};

TEST_F(Replication, AFollowerThatLagsIsDroppedAndComesBack) {
  auto& cut = sim_.Inject(fault::Partition(sim_.broker(1), sim_.broker(3)));
  EXPECT_EQ(client_.Produce({"a"}).error, kRequestTimedOut);
  EXPECT_THAT(client_.values(), IsEmpty());
  sim_.RunFor(absl::Seconds(16));
  EXPECT_THAT(partition().in_sync_replicas, ElementsAre(1, 2));
  EXPECT_THAT(client_.values(), ElementsAre("a"));
  cut.Heal();
  sim_.Settle();
  EXPECT_THAT(partition().in_sync_replicas, ElementsAre(1, 2, 3));
}

TEST_F(Replication, ThePreferredLeaderTakesOverWithinFiveMinutes) {
  Do(&ksim::Broker::Shutdown, 1);
  Do(&ksim::Broker::Restart, 1);
  EXPECT_EQ(client_.leader(), 2);
  sim_.RunFor(absl::Minutes(5));
  EXPECT_EQ(client_.leader(), 1);
}

TEST_F(Replication, OnlyAReplicaThatLeftBelowTheMinimumIsEligible) {
  LoseAllOneByOne(&ksim::Broker::Shutdown);
  Do(&ksim::Broker::Restart, 3);
  EXPECT_EQ(client_.leader(), kNoBroker);
  Do(&ksim::Broker::Restart, 2);
  EXPECT_EQ(client_.leader(), 2);
  EXPECT_THAT(client_.values(), ElementsAre("a"));
  EXPECT_FALSE(unclean());
}

TEST_F(Replication, AnUncleanStopEndsEligibilityAndTheLastLeaderIsTheLastResort) {
  LoseAllOneByOne(&ksim::Broker::Crash);
  Do(&ksim::Broker::Restart, 2);
  Do(&ksim::Broker::Restart, 3);
  EXPECT_EQ(client_.leader(), kNoBroker);
  Do(&ksim::Broker::Restart, 1);
  EXPECT_EQ(client_.leader(), 1);
  EXPECT_TRUE(unclean());
}

TEST_F(Replication, TheLastLeaderWaitsForAnEligibleReplica) {
  LoseAllOneByOne(&ksim::Broker::Stall);
  Do(&ksim::Broker::LosePower, 1);
  Do(&ksim::Broker::Restart, 1);
  EXPECT_EQ(client_.leader(), kNoBroker);
  Do(&ksim::Broker::Resume, 2);
  EXPECT_EQ(client_.leader(), 2);
  EXPECT_THAT(client_.values(), ElementsAre("a"));
}

TEST_F(Replication, AnOperatorCanElectAStaleReplica) {
  LoseAllOneByOne(&ksim::Broker::Shutdown);
  const ElectLeadersRequest request{.unclean = true, .partitions = {kPartition}};
  EXPECT_EQ(client_.Ask(5, request).partitions.at(0).error, kEligibleLeadersNotAvailable);
  Do(&ksim::Broker::Restart, 3);
  EXPECT_EQ(client_.Ask(5, request).partitions.at(0).error, kNone);
  Do(&ksim::Broker::Restart, 2);
  EXPECT_EQ(client_.leader(), 3);
  EXPECT_THAT(sim_.topic("t").RecordsOn(2), IsEmpty());
}

TEST_F(Replication, EligibilityEndsOnceEnoughAreInSync) {
  Do(&ksim::Broker::Shutdown, 3);
  Do(&ksim::Broker::Shutdown, 2);
  Do(&ksim::Broker::Restart, 3);
  ASSERT_EQ(client_.Produce({"a"}).error, kNone);
  Do(&ksim::Broker::Shutdown, 3);
  Do(&ksim::Broker::Shutdown, 1);
  Do(&ksim::Broker::Restart, 2);
  EXPECT_EQ(client_.leader(), kNoBroker);
}

TEST_F(Replication, EligibilityEndsWhenTheMinimumChanges) {
  Do(&ksim::Broker::Shutdown, 3);
  Do(&ksim::Broker::Shutdown, 2);
  client_.Ask(1, IncrementalAlterConfigsRequest{"t", {{"min.insync.replicas", "1"}}});
  ASSERT_EQ(client_.Produce({"a"}).error, kNone);
  Do(&ksim::Broker::Shutdown, 1);
  Do(&ksim::Broker::Restart, 2);
  EXPECT_EQ(client_.leader(), kNoBroker);
}

TEST_F(Replication, AMoveWaitsOnlyForTheNewReplicas) {
  Do(&ksim::Broker::Shutdown, 3);
  Do(&ksim::Broker::Shutdown, 4);
  ASSERT_EQ(Reassign({{4, 2, 3}}), kNone);
  EXPECT_THAT(partition().replicas, UnorderedElementsAre(1, 2, 3, 4));
  Do(&ksim::Broker::Restart, 4);
  EXPECT_THAT(partition().replicas, ElementsAre(4, 2, 3));
  EXPECT_EQ(client_.leader(), 4);
}

TEST_F(Replication, ShrinkingWaitsForEveryReplicaThatStays) {
  Do(&ksim::Broker::Shutdown, 3);
  ASSERT_EQ(Reassign({{2, 3}}), kNone);
  EXPECT_THAT(partition().replicas, UnorderedElementsAre(1, 2, 3));
  Do(&ksim::Broker::Restart, 3);
  EXPECT_THAT(partition().replicas, ElementsAre(2, 3));
}

TEST_F(Replication, CancellingAMoveTakesEffectAtOnce) {
  Do(&ksim::Broker::Shutdown, 3);
  Do(&ksim::Broker::Shutdown, 4);
  ASSERT_EQ(Reassign({{4, 5, 1}}), kNone);
  ASSERT_EQ(Reassign(std::nullopt), kNone);
  EXPECT_THAT(partition().replicas, UnorderedElementsAre(1, 2, 3));
  EXPECT_THAT(partition().in_sync_replicas, UnorderedElementsAre(1, 2));
  EXPECT_EQ(Reassign(std::nullopt), kNoReassignmentInProgress);
}

TEST_F(Replication, CancellingCannotDropTheLastReplicaInSync) {
  Do(&ksim::Broker::Shutdown, 4);
  ASSERT_EQ(Reassign({{4, 5}}), kNone);
  for (const BrokerId old : {1, 2, 3}) Do(&ksim::Broker::Shutdown, old);
  EXPECT_EQ(Reassign(std::nullopt), kInvalidReplicaAssignment);
  EXPECT_EQ(client_.leader(), 5);
}

}  // namespace
}  // namespace ksim::sim
