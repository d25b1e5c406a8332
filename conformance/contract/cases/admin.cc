// Managing topics and groups, and Kafka's refusals.

#include <algorithm>

#include "conformance/contract/member.h"
#include "conformance/contract/trial.h"

namespace ksim::contract {
namespace {

using enum ErrorCode;

void AwaitSetting(Trial& t, const std::string& key, std::string_view value,
                  Where where = Where::current()) {
  t.Await([&] { return Ok(t.admin().DescribeTopicConfig(t.name())).at(key) == value; }, where);
}

void AwaitGone(Trial& t) {
  t.Await([&] {
    return ErrorCodeOf(t.admin().DescribeTopic(t.name()).status()) == kUnknownTopicOrPartition;
  });
}

CONTRACT(Topics, ANewOneIsListedAndInternalOnesAreNot) {
  t.CreateTopic();
  t.CommittedOffset();
  const Strings topics = Ok(t.admin().ListTopics());
  True(std::ranges::is_sorted(topics));
  Equal(std::ranges::count(topics, t.name()), 1);
  Equal(std::ranges::count(topics, "__consumer_offsets"), 0);
}

CONTRACT(Topics, LeadersAreSpreadAndAllReplicasStartInSync) {
  t.CreateTopic({.partitions = 3});
  Brokers leaders;
  for (const PartitionDescription& partition : Ok(t.admin().DescribeTopic(t.name())).partitions) {
    True(std::ranges::is_permutation(partition.replicas, Brokers{1, 2, 3}));
    Equal(partition.in_sync_replicas, partition.replicas);
    Equal(partition.leader, partition.replicas[0]);
    leaders.push_back(partition.leader);
  }
  True(std::ranges::is_permutation(leaders, Brokers{1, 2, 3}));
}

CONTRACT(Topics, ReplicasCanBePlaced) {
  t.CreateTopic({.replicas = {{3, 1}, {2, 3}}});
  const TopicDescription topic = Ok(t.admin().DescribeTopic(t.name()));
  Equal(topic.partitions.at(0).replicas, {3, 1});
  Equal(topic.partitions.at(1).leader, 2);
}

CONTRACT(Topics, ADuplicateIsRefused) {
  Fails(t.admin().CreateTopic(t.CreateTopic()), kTopicAlreadyExists);
}

CONTRACT(Topics, IllegalNamesAreRefused) {
  for (const std::string& name : Strings{"a b", ".", "..", "", std::string(250, 'x')}) {
    Fails(t.admin().CreateTopic(name), kInvalidTopicException);
  }
}

CONTRACT(Topics, ADotCollidesWithAnUnderscore) {
  t.CreateTopic({}, ".a");
  Fails(t.admin().CreateTopic(t.name() + "_a"), kInvalidTopicException);
}

CONTRACT(Topics, ImpossibleCountsAreRefused) {
  Fails(t.admin().CreateTopic(t.name(), {.partitions = 0}), kInvalidPartitions);
  Fails(t.admin().CreateTopic(t.name(), {.replication_factor = 0}), kInvalidReplicationFactor);
  Fails(t.admin().CreateTopic(t.name(), {.replication_factor = 4}), kInvalidReplicationFactor);
}

CONTRACT(Topics, ImpossiblePlacementsAreRefused) {
  Fails(t.admin().CreateTopic(t.name(), {.replicas = {{1, 1}}}), kInvalidReplicaAssignment);
  Fails(t.admin().CreateTopic(t.name(), {.replicas = {{1, 9}}}), kInvalidReplicaAssignment);
  Fails(t.admin().CreateTopic(t.name(), {.replicas = {{1, 2}, {3}}}), kInvalidReplicaAssignment);
  Fails(t.admin().CreateTopic(t.name(), {.partitions = 1, .replicas = {{1}}}), kInvalidRequest);
}

CONTRACT(Topics, BadSettingsAreRefusedAndCreateNothing) {
  for (const Config& config : std::vector<Config>{{{"no.such.key", "1"}},
                                                  {{"retention.ms", "soon"}},
                                                  {{"cleanup.policy", "shred"}},
                                                  {{"segment.bytes", "1000"}}}) {
    Fails(t.admin().CreateTopic(t.name(), {.config = config}), kInvalidConfig);
  }
  Fails(t.admin().DescribeTopic(t.name()), kUnknownTopicOrPartition);
}

CONTRACT(Topics, EveryCallOnAMissingOneFailsAndCreatesNothing) {
  Fails(t.admin().DescribeTopic(t.name()), kUnknownTopicOrPartition);
  Fails(t.admin().ListOffsets({t.partition()}, OffsetQuery::Latest()), kUnknownTopicOrPartition);
  Fails(t.admin().DescribeTopicConfig(t.name()), kUnknownTopicOrPartition);
  Fails(t.admin().AlterTopicConfig(t.name(), {{"retention.ms", "1"}}), kUnknownTopicOrPartition);
  Fails(t.admin().GrowTopic(t.name(), 2), kUnknownTopicOrPartition);
  Fails(t.admin().ElectPreferredLeaders({t.partition()}), kUnknownTopicOrPartition);
  Fails(t.admin().DeleteTopic(t.name()), kUnknownTopicOrPartition);
}

CONTRACT(Topics, GrowingKeepsTheData) {
  t.Fill({"a"});
  Ok(t.admin().GrowTopic(t.name(), 3));
  t.Await([&] { return Ok(t.admin().DescribeTopic(t.name())).partitions.size() == 3; });
  Equal(Values(t.ReadAll()), {"a"});
}

CONTRACT(Topics, ShrinkingIsRefused) {
  t.CreateTopic({.partitions = 2});
  Fails(t.admin().GrowTopic(t.name(), 2), kInvalidPartitions);
  Fails(t.admin().GrowTopic(t.name(), 1), kInvalidPartitions);
}

CONTRACT(Topics, SettingsShowOwnAndInheritedValues) {
  t.CreateTopic({.config = {{"retention.ms", "5000000"}}});
  const Config config = Ok(t.admin().DescribeTopicConfig(t.name()));
  Equal(config.at("retention.ms"), "5000000");
  Equal(config.at("min.insync.replicas"), "2");
  Equal(config.at("cleanup.policy"), "delete");
  Equal(config.at("max.message.bytes"), "1048588");
  Equal(config.at("delete.retention.ms"), "86400000");
}

CONTRACT(Topics, SettingsCanBeSetAndUnset) {
  t.CreateTopic({.config = {{"retention.ms", "5000000"}, {"segment.ms", "7000000"}}});
  Ok(t.admin().AlterTopicConfig(t.name(), {{"max.message.bytes", "200"}}, {"retention.ms"}));
  AwaitSetting(t, "max.message.bytes", "200");
  AwaitSetting(t, "retention.ms", "604800000");
  AwaitSetting(t, "segment.ms", "7000000");
  const auto producer = t.NewProducer();
  t.Await([&] {
    return ErrorCodeOf(t.Send(*producer, std::string(500, 'x')).status()) == kMessageTooLarge;
  });
}

CONTRACT(Topics, ABadChangeIsRefusedWhole) {
  t.CreateTopic();
  Fails(t.admin().AlterTopicConfig(t.name(), {{"retention.ms", "1"}, {"segment.ms", "never"}}),
        kInvalidConfig);
  Equal(Ok(t.admin().DescribeTopicConfig(t.name())).at("retention.ms"), "604800000");
}

CONTRACT(Topics, ARecreatedOneIsEmptyAndHasANewId) {
  t.Fill({"a", "b"});
  const std::string id = Ok(t.admin().DescribeTopic(t.name())).id;
  Ok(t.admin().DeleteTopic(t.name()));
  AwaitGone(t);
  t.CreateTopic();
  t.Await([&] {
    const auto topic = t.admin().DescribeTopic(t.name());
    return topic.ok() && topic->id != id;
  });
  Equal(Ok(t.Send(*t.NewProducer(), "c")).offset, 0);
}

CONTRACT(Topics, DeletingOneDropsItsCommittedOffsets) {
  t.CreateTopic();
  Ok(t.NewConsumer()->Commit({{t.partition(), 1}}));
  Ok(t.admin().DeleteTopic(t.name()));
  t.Await([&] { return t.CommittedOffset() == -1; });
}

CONTRACT(Topics, OffsetsAreListedPerPartition) {
  t.CreateTopic({.partitions = 2});
  t.Write({"a", "b"}, 1);
  const Partitions both = {t.partition(0), t.partition(1)};
  Equal(Ok(t.admin().ListOffsets(both, OffsetQuery::Latest())), {{both[0], 0}, {both[1], 2}});
  Equal(Ok(t.admin().ListOffsets(both, OffsetQuery::Earliest())), {{both[0], 0}, {both[1], 0}});
  Fails(t.admin().ListOffsets({t.partition(2)}, OffsetQuery::Latest()), kUnknownTopicOrPartition);
}

CONTRACT(Topics, ACallTimesOutWhenNoBrokerAnswers) {
  const auto link = t.cluster().NewLink();
  link->SetCut(true);
  const auto admin =
      Ok(t.env().NewAdmin(Merged(link->config(), {{"default.api.timeout.ms", "500"}})));
  Fails(admin->ListTopics(), kTimedOut);
  Fails(admin->CreateTopic(t.name()), kTimedOut);
  Fails(admin->DescribeGroup(t.name()), kTimedOut);
}

CONTRACT(Groups, AStableOneIsListedAndDescribed) {
  t.CreateTopic({.partitions = 2});
  Member member(t, {{"client.id", "billing"}});
  PollUntilEachOwns(t, {&member}, 2);
  Equal(std::ranges::count(Ok(t.admin().ListGroups()), t.name()), 1);
  const GroupDescription group = Ok(t.admin().DescribeGroup(t.name()));
  Equal(group.state, "Stable");
  Equal(group.protocol, "classic");
  Equal(group.assignor, "range");
  Equal(group.members.size(), 1);
  Equal(group.members[0].member_id, member->group_metadata().member_id);
  Equal(group.members[0].client_id, "billing");
  Equal(group.members[0].instance_id, std::nullopt);
  Equal(group.members[0].assignment, member->assignment());
}

CONTRACT(Groups, OneWaitingForAMemberIsPreparingToRebalance) {
  t.CreateTopic({.partitions = 2});
  Member busy(t);
  PollUntilEachOwns(t, {&busy}, 2);
  Member newcomer(t);
  PollUntil(t, {&newcomer},
            [&] { return Ok(t.admin().DescribeGroup(t.name())).state == "PreparingRebalance"; });
  PollUntilEachOwns(t, {&busy, &newcomer}, 1);
}

CONTRACT(Groups, AMissingOneIsNotFoundButHasNoOffsets) {
  t.CreateTopic();
  Fails(t.admin().DescribeGroup(t.name()), kGroupIdNotFound);
  Fails(t.admin().DeleteGroup(t.name()), kGroupIdNotFound);
  Fails(t.admin().DeleteGroupOffsets(t.name(), {t.partition()}), kGroupIdNotFound);
  Equal(Ok(t.admin().ListGroupOffsets(t.name())), {});
}

CONTRACT(Groups, OnlyAnEmptyOneCanBeDeleted) {
  t.CreateTopic();
  Member member(t);
  PollUntilEachOwns(t, {&member}, 1);
  Ok(member->Commit({{t.partition(), 1}}));
  Fails(t.admin().DeleteGroup(t.name()), kNonEmptyGroup);
  Ok(member->Close());
  Ok(t.admin().DeleteGroup(t.name()));
  Equal(t.CommittedOffset(), -1);
  Fails(t.admin().DescribeGroup(t.name()), kGroupIdNotFound);
}

CONTRACT(Groups, OnlyAnEmptyOneCanBeReset) {
  t.Fill({"a", "b"});
  Member member(t);
  PollUntilEachOwns(t, {&member}, 1);
  Fails(t.admin().ResetGroupOffsets(t.name(), {{t.partition(), 1}}), kUnknownMemberId);
  Ok(member->Close());
  Ok(t.admin().ResetGroupOffsets(t.name(), {{t.partition(), 1}}));
  Equal(Values(t.Read(*t.NewAssigned(), 1)), {"b"});
}

CONTRACT(Groups, ASubscribedTopicsOffsetsCannotBeDeleted) {
  t.CreateTopic();
  const TopicPartition other{t.CreateTopic({}, "-other"), 0};
  Member member(t);
  PollUntilEachOwns(t, {&member}, 1);
  Ok(member->Commit({{t.partition(), 1}, {other, 1}}));
  Fails(t.admin().DeleteGroupOffsets(t.name(), {t.partition()}), kGroupSubscribedToTopic);
  Ok(t.admin().DeleteGroupOffsets(t.name(), {other}));
  Equal(Ok(t.admin().ListGroupOffsets(t.name())), {{t.partition(), 1}});
}

CONTRACT(Groups, LagIsTheEndLessTheCommit) {
  t.Fill(Numbers(5));
  Ok(t.NewConsumer()->Commit({{t.partition(), 2}}));
  True(Ok(t.admin().Lag(t.name())).at(t.partition()) == PartitionLag{2, 5, 3});
  Equal(Ok(t.admin().DescribeGroup(t.name())).state, "Empty");
}

}  // namespace
}  // namespace ksim::contract
