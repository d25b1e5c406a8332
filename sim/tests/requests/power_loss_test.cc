// What a broker's disk keeps. Kafka acknowledges writes that are only in the page cache.

#include <string>
#include <vector>

#include "sim/tests/requests/raw_client.h"

namespace ksim::sim {
namespace {

using enum ErrorCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class PowerLoss : public testing::Test {
 protected:
  void Cycle(const std::vector<BrokerId>& brokers,
             void (ksim::Broker::*stop)() const = &ksim::Broker::LosePower) {
    for (const BrokerId id : brokers) (sim_.broker(id).*stop)();
    sim_.RunFor(absl::Seconds(1));
    for (const BrokerId id : brokers) sim_.broker(id).Restart();
    sim_.Settle();
  }

  Simulation sim_;
};

TEST_F(PowerLoss, TakesRecentWritesWhoseOffsetsAreThenReused) {
  RawClient client(sim_, {}, 1);
  client.Produce({"old"});
  sim_.RunFor(absl::Seconds(31));
  ASSERT_EQ(client.Produce({"recent"}).base_offset, 1);
  Cycle({1});
  EXPECT_EQ(client.Produce({"next"}).base_offset, 1);
  EXPECT_THAT(client.values(), ElementsAre("old", "next"));
}

TEST_F(PowerLoss, IsWorseThanACrash) {
  RawClient client(sim_, {}, 1);
  client.Produce({"a"});
  Cycle({1}, &ksim::Broker::Crash);
  EXPECT_THAT(client.values(), ElementsAre("a"));
}

TEST_F(PowerLoss, SparesWhatAShutdownFlushed) {
  RawClient client(sim_, {}, 1);
  client.Produce({"a"});
  Cycle({1}, &ksim::Broker::Shutdown);
  Cycle({1});
  EXPECT_THAT(client.values(), ElementsAre("a"));
}

TEST_F(PowerLoss, SparesWhatFlushMessagesFlushed) {
  RawClient client(sim_, {{"flush.messages", "2"}}, 1);
  for (const char* value : {"a", "b", "c"}) client.Produce({value});
  Cycle({1});
  EXPECT_THAT(client.values(), ElementsAre("a", "b"));
}

TEST_F(PowerLoss, SparesSegmentsThatHaveRolled) {
  RawClient client(sim_, {{"segment.ms", "1000"}}, 1);
  client.Produce({"a"});
  sim_.RunFor(absl::Seconds(2));
  client.Produce({"b"});
  Cycle({1});
  EXPECT_THAT(client.values(), ElementsAre("a"));
}

TEST_F(PowerLoss, TakesALostBatchsSequenceWithIt) {
  RawClient client(sim_, {}, 1);
  client.Produce({.value = "a", .producer = {7, 0}, .sequence = 0});
  sim_.RunFor(absl::Seconds(31));
  client.Produce({.value = "b", .producer = {7, 0}, .sequence = 1});
  Cycle({1});
  EXPECT_EQ(client.Produce({.value = "c", .producer = {7, 0}, .sequence = 2}).error,
            kOutOfOrderSequenceNumber);
  EXPECT_EQ(client.Produce({.value = "b", .producer = {7, 0}, .sequence = 1}).error, kNone);
  EXPECT_THAT(client.values(), ElementsAre("a", "b"));
}

TEST_F(PowerLoss, OfTheLeaderAloneLosesNothingHoweverSoonItReturns) {
  RawClient client(sim_);
  client.Produce({"a"});
  Cycle({1});
  EXPECT_EQ(client.leader(), 2);
  EXPECT_THAT(client.values(), ElementsAre("a"));
  EXPECT_THAT(sim_.topic("t").RecordsOn(1), SizeIs(1));
}

TEST_F(PowerLoss, OfEveryBrokerLosesAcknowledgedRecordsAndCommits) {
  RawClient client(sim_);
  ASSERT_EQ(client.Produce({"a"}).error, kNone);
  ASSERT_EQ(client.Commit(1), kNone);
  Cycle({1, 2, 3});
  EXPECT_THAT(client.values(), IsEmpty());
  EXPECT_EQ(client.Committed(), -1);
}

}  // namespace
}  // namespace ksim::sim
