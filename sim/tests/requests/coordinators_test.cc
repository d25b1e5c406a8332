// Where groups live, and groups that mix the classic protocol with KIP-848's.

#include <string>
#include <vector>

#include "sim/protocol/consumer_protocol.h"
#include "sim/tests/requests/raw_client.h"

namespace ksim::sim {
namespace {

using enum ErrorCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Optional;
using ::testing::SizeIs;

using Partitions = std::vector<TopicPartition>;

// From Kafka's Utils.abs(id.hashCode()) % 50.
TEST(CoordinatorPartition, AgreesWithJava) {
  EXPECT_EQ(CoordinatorPartition("billing", 50), 9);
  EXPECT_EQ(CoordinatorPartition("orders-service", 50), 17);
  EXPECT_EQ(CoordinatorPartition("polygenelubricants", 50), 0);  // Its hash is INT32_MIN.
  EXPECT_EQ(CoordinatorPartition("é", 50), 33);
  EXPECT_EQ(CoordinatorPartition("日本語", 50), 43);
  EXPECT_EQ(CoordinatorPartition("😀x", 50), 39);
}

// It starts as a classic group, whose one member owns the topic's two partitions.
class MixedGroup : public testing::Test {
 protected:
  void SetUp() override {
    client_.Ask(1, CreatePartitionsRequest{"t", 2});
    classic_.member_id = Join({}).member_id;
    ASSERT_EQ(Join({}).error, kNone);
    ASSERT_EQ(Sync({{classic_.member_id, EncodeAssignment(both_)}}), both_);
  }

  JoinGroupResponse Join(const Partitions& owned, const std::string& assignor = "range") {
    JoinGroupResponse response = client_.AskGroup(JoinGroupRequest{
        .member = classic_, .protocols = {{assignor, EncodeSubscription({{"t"}, owned})}}});
    if (response.error == kNone) classic_.generation = response.generation;
    return response;
  }

  Partitions Sync(const std::vector<SyncGroupRequest::Assignment>& plan = {}) {
    return DecodeAssignment(client_.AskGroup(SyncGroupRequest{classic_, plan}).assignment);
  }

  ErrorCode ClassicHeartbeat() { return client_.AskGroup(HeartbeatRequest{classic_}).error; }

  ConsumerGroupHeartbeatResponse Heartbeat(const Partitions& owned = {}) {
    ConsumerGroupHeartbeatResponse response =
        client_.AskGroup(ConsumerGroupHeartbeatRequest{.member = modern_,
                                                       .rebalance_timeout_ms = 300'000,
                                                       .subscribed_topics = {{"t"}},
                                                       .owned = owned});
    modern_.generation = response.member_epoch;
    return response;
  }

  // Until each of the two members owns one partition.
  void Share() {
    Heartbeat();
    Join({});
    ASSERT_THAT(Sync(), ElementsAre(both_[0]));
    ASSERT_THAT(Heartbeat().assignment, Optional(ElementsAre(both_[1])));
  }

  std::string type() { return client_.AskGroup(ListGroupsRequest{}).groups.at(0).type; }

  void FailOver() {
    sim_.GroupCoordinator(kGroup).Shutdown();
    sim_.RunFor(absl::Seconds(1));
  }

  const Partitions both_ = {{"t", 0}, {"t", 1}};
  Simulation sim_;
  RawClient client_{sim_};
  GroupMetadata classic_{kGroup};
  GroupMetadata modern_{kGroup, ConsumerGroupHeartbeatRequest::kJoin, "modern"};
};

TEST_F(MixedGroup, ANewcomerGetsAPartitionOnlyOnceTheClassicMemberHasLetItGo) {
  EXPECT_THAT(Heartbeat().assignment, Optional(IsEmpty()));
  EXPECT_EQ(type(), "consumer");
  EXPECT_EQ(ClassicHeartbeat(), kRebalanceInProgress);
  EXPECT_EQ(client_.Commit(3, classic_), kNone);

  // As a cooperative member, which rejoins with all that it has.
  EXPECT_THAT(Join(both_).leader, IsEmpty());
  EXPECT_THAT(Sync(), ElementsAre(both_[0]));
  EXPECT_THAT(Heartbeat().assignment, Optional(IsEmpty()));
  Join({both_[0]});
  EXPECT_THAT(Sync(), ElementsAre(both_[0]));
  EXPECT_THAT(Heartbeat().assignment, Optional(ElementsAre(both_[1])));
  EXPECT_EQ(ClassicHeartbeat(), kNone);
  EXPECT_EQ(client_.Committed(), 3);
}

TEST_F(MixedGroup, BothMembersOutliveTheCoordinator) {
  Share();
  FailOver();
  EXPECT_EQ(ClassicHeartbeat(), kNone);
  EXPECT_THAT(Heartbeat({both_[1]}).assignment, Optional(ElementsAre(both_[1])));
  EXPECT_EQ(client_.AskGroup(ConsumerGroupDescribeRequest{kGroup}).state, "Stable");
}

TEST_F(MixedGroup, ItTurnsClassicAgainWhenTheLastNewMemberLeaves) {
  Share();
  ASSERT_EQ(client_.Commit(3, classic_), kNone);
  modern_.generation = ConsumerGroupHeartbeatRequest::kLeave;
  Heartbeat();
  EXPECT_EQ(ClassicHeartbeat(), kRebalanceInProgress);
  FailOver();
  EXPECT_EQ(type(), "classic");
  EXPECT_EQ(Join({}).leader, classic_.member_id);
  EXPECT_EQ(client_.Committed(), 3);
}

TEST_F(MixedGroup, ASilentClassicMemberIsReplaced) {
  for (int beat = 0; beat < 10; ++beat) {
    ASSERT_THAT(Heartbeat().assignment, Optional(IsEmpty()));
    sim_.RunFor(absl::Seconds(4.8));
  }
  EXPECT_THAT(Heartbeat().assignment, Optional(SizeIs(2)));
  EXPECT_EQ(ClassicHeartbeat(), kUnknownMemberId);
  EXPECT_EQ(client_.Commit(3, classic_), kUnknownMemberId);
}

TEST_F(MixedGroup, AClassicMemberGetsClassicRefusals) {
  Share();
  EXPECT_EQ(Join({}, "roundrobin").error, kInconsistentGroupProtocol);
  ++classic_.generation;
  EXPECT_EQ(ClassicHeartbeat(), kIllegalGeneration);
  EXPECT_EQ(client_.Commit(3, classic_), kIllegalGeneration);
  EXPECT_EQ(client_.Committed(), -1);
}

}  // namespace
}  // namespace ksim::sim
