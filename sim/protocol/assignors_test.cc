#include "sim/protocol/assignors.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sim/kernel/random.h"

namespace ksim::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

using Members = std::vector<Subscription>;

const Subscription kBoth = {.topics = {"a", "b"}};

bool Subscribes(const Subscription& member, const std::string& topic) {
  return std::ranges::count(member.topics, topic) > 0;
}

Members Owning(Members members, const Plan& plan) {
  for (size_t i = 0; i < members.size(); ++i) members[i].owned = plan[i];
  return members;
}

// How many partitions leave their owners.
size_t Moves(const Members& members, const Plan& plan) {
  size_t moves = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    for (const TopicPartition& owned : members[i].owned)
      moves += std::ranges::count(plan[i], owned) == 0 ? 1 : 0;
  }
  return moves;
}

TEST(Assignors, RangeAlignsTopicsAndFavoursTheFirst) {
  EXPECT_EQ(AssignRange({kBoth, kBoth}, {{"a", 3}, {"b", 3}}),
            (Plan{{{"a", 0}, {"a", 1}, {"b", 0}, {"b", 1}}, {{"a", 2}, {"b", 2}}}));
}

TEST(Assignors, RoundRobinGoesOnAcrossTopicsAndSkipsOutsiders) {
  EXPECT_EQ(AssignRoundRobin({kBoth, kBoth, {.topics = {"a"}}}, {{"a", 4}, {"b", 2}}),
            (Plan{{{"a", 0}, {"a", 3}, {"b", 1}}, {{"a", 1}, {"b", 0}}, {{"a", 2}}}));
}

TEST(Assignors, StickyBelievesTheLaterClaimAndNoImpossibleOne) {
  const Members members = {{{"a"}, {{"a", -1}, {"a", 0}, {"a", 9}, {"b", 0}, {"gone", 0}}, 1},
                           {{"a"}, {{"a", 0}}, 2}};
  EXPECT_EQ(AssignSticky(members, {{"a", 2}, {"b", 1}}), (Plan{{{"a", 1}}, {{"a", 0}}}));
}

TEST(Assignors, StickyMovesOnlyANewcomersShare) {
  const PartitionCounts topics = {{"a", 17}, {"b", 8}};
  Members members;
  while (members.size() < 30) {
    members.push_back(kBoth);
    const Plan plan = AssignSticky(members, topics);
    EXPECT_EQ(Moves(members, plan), members.size() == 1 ? 0 : 25 / members.size());
    members = Owning(members, plan);
  }
  while (members.size() > 1) {
    members.erase(members.begin());
    const Plan plan = AssignSticky(members, topics);
    EXPECT_EQ(Moves(members, plan), 0);
    members = Owning(members, plan);
  }
  EXPECT_THAT(members[0].owned, SizeIs(25));
}

// Each partition of a subscribed topic has one owner, who subscribes to it.
void ExpectComplete(const Members& members, const PartitionCounts& topics, const Plan& plan) {
  std::multiset<TopicPartition> granted;
  std::set<TopicPartition> wanted;
  for (size_t i = 0; i < members.size(); ++i) {
    EXPECT_TRUE(std::ranges::is_sorted(plan[i]));
    for (const TopicPartition& partition : plan[i]) {
      EXPECT_TRUE(Subscribes(members[i], partition.topic));
      granted.insert(partition);
    }
    for (const std::string& topic : members[i].topics) {
      for (int32_t index = 0; index < topics.at(topic); ++index) wanted.insert({topic, index});
    }
  }
  EXPECT_TRUE(std::ranges::equal(granted, wanted));
}

// Nobody could take a partition from a member that has two more.
void ExpectBalanced(const Members& members, const Plan& plan) {
  for (const std::vector<TopicPartition>& share : plan) {
    for (size_t i = 0; i < members.size(); ++i) {
      for (const TopicPartition& partition : share)
        EXPECT_FALSE(share.size() > plan[i].size() + 1 && Subscribes(members[i], partition.topic));
    }
  }
}

TEST(Assignors, HoldForAnySubscriptions) {
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const PartitionCounts topics = {{"a", random.Below(12)}, {"b", random.Below(12)}, {"c", 1}};
    Members members(random.Below(7));
    for (Subscription& member : members) {
      for (const auto& [topic, count] : topics) {
        if (random.Below(3) > 0) member.topics.push_back(topic);
        if (random.Below(2) > 0) member.owned.push_back({topic, random.Below(12)});
      }
    }
    for (const auto assignor : {AssignRange, AssignRoundRobin, AssignSticky})
      ExpectComplete(members, topics, assignor(members, topics));
    const Plan sticky = AssignSticky(members, topics);
    ExpectBalanced(members, sticky);
    EXPECT_EQ(AssignSticky(Owning(members, sticky), topics), sticky);
  }
}

TEST(ConsumerProtocol, RoundTripsAndRefusesWhatIsCutShort) {
  const std::vector<TopicPartition> owned = {{"a", 0}, {"a", 2}, {"b", 1}};
  const std::string bytes = EncodeSubscription({{"a", "b"}, owned, 7});
  const Subscription decoded = DecodeSubscription(bytes).value();
  EXPECT_THAT(decoded.topics, ElementsAre("a", "b"));
  EXPECT_EQ(decoded.owned, owned);
  EXPECT_EQ(decoded.generation, 7);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(DecodeSubscription(bytes.substr(0, size)));

  EXPECT_EQ(DecodeAssignment(EncodeAssignment(owned)), owned);
  EXPECT_THAT(DecodeAssignment(EncodeAssignment(owned).substr(0, 20)), IsEmpty());
}

}  // namespace
}  // namespace ksim::sim
