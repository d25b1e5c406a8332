// Kafka's default timers of a day and a week. Each fires at the first sweep after it is due.

#include "sim/protocol/consumer_protocol.h"
#include "sim/tests/requests/raw_client.h"

namespace ksim::sim {
namespace {

using enum ErrorCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr absl::Duration kDay = absl::Hours(24);
constexpr absl::Duration kWeek = absl::Hours(7 * 24);
constexpr absl::Duration kMinute = absl::Minutes(1);

class LongTimers : public testing::Test {
 protected:
  void RunTo(absl::Duration time) { sim_.RunFor(time - sim_.now()); }

  // Joins alone, with the longest session that brokers allow.
  GroupMetadata Join(RawClient& client) {
    const JoinGroupResponse joined =
        client.AskGroup(JoinGroupRequest{.version = 3,
                                         .member = {kGroup},
                                         .session_timeout_ms = 1'800'000,
                                         .protocols = {{"range", EncodeSubscription({{"t"}})}}});
    const GroupMetadata member{kGroup, joined.generation, joined.member_id};
    EXPECT_EQ(client.AskGroup(SyncGroupRequest{member}).error, kNone);
    return member;
  }

  Simulation sim_;
};

TEST_F(LongTimers, RecordsLastAWeekAndTheirOffsetsGoOn) {
  RawClient client(sim_);
  client.Produce({"a"});
  RunTo(kWeek - kMinute);
  EXPECT_THAT(client.values(), ElementsAre("a"));
  RunTo(kWeek + 6 * kMinute);
  EXPECT_EQ(client.ListOffset(ListOffsetsRequest::kEarliest), 1);
  for (BrokerId id = 1; id <= 3; ++id) EXPECT_THAT(sim_.topic("t").RecordsOn(id), IsEmpty());
  EXPECT_EQ(client.Produce({"b"}).base_offset, 1);
}

TEST_F(LongTimers, ARecordLastsAsLongAsTheNewestOfItsSegment) {
  RawClient client(sim_);
  for (const int day : {1, 7, 9}) {
    RunTo(day * kDay);
    client.Produce({"day " + std::to_string(day)});
  }
  RunTo(14 * kDay - kMinute);
  EXPECT_THAT(client.values(), ElementsAre("day 1", "day 7", "day 9"));
  RunTo(14 * kDay + 6 * kMinute);
  EXPECT_THAT(client.values(), ElementsAre("day 9"));
}

TEST_F(LongTimers, ATombstoneLastsADayFromItsFirstCleaning) {
  RawClient client(
      sim_,
      {{"cleanup.policy", "compact"}, {"segment.ms", "60000"}, {"min.cleanable.dirty.ratio", "0"}});
  const auto roll_and_clean = [&](absl::Duration time) {
    RunTo(time);
    client.Produce({"filler", "other"});
    sim_.RunFor(kMinute);
    return sim_.topic("t").Records().front().key == "k";
  };
  client.Produce({"a", "k"});
  client.Produce({std::nullopt, "k"});
  EXPECT_TRUE(roll_and_clean(kWeek));
  EXPECT_EQ(sim_.topic("t").Records().front().offset, 1);
  EXPECT_TRUE(roll_and_clean(kWeek + kDay - 2 * kMinute));
  EXPECT_FALSE(roll_and_clean(kWeek + kDay + 2 * kMinute));
}

TEST_F(LongTimers, AnOutsidersOffsetLastsAWeekFromItsCommit) {
  RawClient client(sim_);
  RunTo(kDay);
  ASSERT_EQ(client.Commit(5), kNone);
  RunTo(kDay + kWeek - kMinute);
  EXPECT_EQ(client.Committed(), 5);
  RunTo(kDay + kWeek + 11 * kMinute);
  EXPECT_EQ(client.Committed(), -1);
}

TEST_F(LongTimers, AGroupsOffsetsLastAWeekFromItsLastMemberThroughFailover) {
  RawClient client(sim_);
  const GroupMetadata member = Join(client);
  ASSERT_EQ(client.Commit(5, member), kNone);
  while (sim_.now() < kWeek + kDay) {
    sim_.RunFor(25 * kMinute);
    ASSERT_EQ(client.AskGroup(HeartbeatRequest{member}).error, kNone);
  }
  const absl::Duration emptied = sim_.now() + 30 * kMinute;
  RunTo(emptied + 3 * kDay);
  sim_.GroupCoordinator(kGroup).Crash();
  RunTo(emptied + kWeek - kMinute);
  EXPECT_EQ(client.Committed(), 5);
  RunTo(emptied + kWeek + 11 * kMinute);
  EXPECT_EQ(client.Committed(), -1);
  EXPECT_EQ(client.AskGroup(DescribeGroupsRequest{kGroup}).error, kGroupIdNotFound);
}

TEST_F(LongTimers, AProducerIsRememberedForADayAlsoByANewLeader) {
  RawClient client(sim_);
  const Write write{.value = "a", .producer = {7, 0}, .sequence = 0};
  client.Produce(write);
  sim_.broker(1).Crash();
  RunTo(kDay - kMinute);
  EXPECT_EQ(client.Produce(write).base_offset, 0);
  RunTo(kDay + 11 * kMinute);
  EXPECT_EQ(client.Produce(write).base_offset, 1);
}

TEST_F(LongTimers, AnIdleTransactionalIdLastsAWeekThroughFailover) {
  RawClient client(sim_);
  const ProducerEpoch producer = client.AskTransaction(InitProducerIdRequest{}).producer;
  RunTo(3 * kDay);
  sim_.TransactionCoordinator(kTransactionalId).Crash();
  RunTo(kWeek - kMinute);
  EXPECT_EQ(client.AskTransaction(DescribeTransactionsRequest{}).producer, producer);
  RunTo(kWeek + 61 * kMinute);
  EXPECT_EQ(
      client.AskTransaction(AddOffsetsToTxnRequest{.producer = producer, .group_id = kGroup}).error,
      kInvalidProducerIdMapping);
  EXPECT_GT(client.AskTransaction(InitProducerIdRequest{}).producer.id, producer.id);
}

}  // namespace
}  // namespace ksim::sim
