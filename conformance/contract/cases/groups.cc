// Consumer groups: classic eager, cooperative and static members, and KIP-848.

#include <algorithm>

#include "conformance/contract/member.h"
#include "conformance/contract/trial.h"

namespace ksim::contract {
namespace {

using enum ErrorCode;

const Config kCooperative = {{"partition.assignment.strategy", "cooperative-sticky"}};
const Config kKip848 = {{"group.protocol", "consumer"}};
const Config kStatic = {{"group.instance.id", "one"}};

bool Lost(const Member& member) {
  return std::ranges::any_of(member.events,
                             [](const auto& event) { return event.starts_with("lost"); });
}

// A second member takes two of four partitions, and the first keeps the others throughout.
void ExpectOnlyMovedPartitionsRevoked(Trial& t, const Config& config) {
  t.CreateTopic({.partitions = 4});
  Member first(t, config);
  PollUntilEachOwns(t, {&first}, 4);
  Member second(t, config);
  PollUntilEachOwns(t, {&first, &second}, 2);
  Equal(second.events.size(), 1);
  Equal(first.events, {"+0,1,2,3", "-" + second.events[0].substr(1)});
}

void ExpectLeaverReplaced(Trial& t, const Config& config) {
  t.CreateTopic({.partitions = 2});
  Member stayer(t, config);
  Member leaver(t, config);
  PollUntilEachOwns(t, {&stayer, &leaver}, 1);
  const int32_t freed = leaver->assignment()[0].partition;
  Ok(leaver->Close());
  Equal(leaver.events.back(), "-" + std::to_string(freed));
  Equal(Ok(t.admin().DescribeGroup(t.name())).members.size(), 1);
  PollUntilEachOwns(t, {&stayer}, 2);
}

void ExpectSilentMemberReplaced(Trial& t, const Config& config) {
  t.CreateTopic();
  const auto link = t.cluster().NewLink();
  Member silent(t, Merged(Merged(config, link->config()), {{"reconnect.backoff.max.ms", "500"}}));
  PollUntilEachOwns(t, {&silent}, 1);
  link->SetCut(true);
  t.Elsewhere([&](Trial& other) {
    Member successor(other, config);
    PollUntilEachOwns(other, {&successor}, 1);
  });
  link->SetCut(false);
  PollUntil(t, {&silent}, [&] { return Lost(silent); });
}

void ExpectSlowMemberEvicted(Trial& t, const Config& config) {
  t.Fill({"a"});
  Member slow(t, Merged(config, {{"max.poll.interval.ms", "10000"}}));
  PollUntil(t, {&slow}, [&] { return !slow.records.empty(); });
  t.Await([&] { return Ok(t.admin().DescribeGroup(t.name())).members.empty(); });
  Fails(t.AwaitPollError(*slow.consumer), kMaxPollExceeded);
  PollUntil(t, {&slow}, [&] { return slow.records.size() == 2; });
  Equal(slow.events, {"+0", "lost 0", "+0"});
  Equal(OffsetsOf(slow.records), {0, 0});
}

void ExpectSiblingsFollow(Trial& t, const Config& config) {
  t.CreateTopic({.partitions = 2});
  const std::string sibling = t.CreateTopic({.partitions = 2}, "-sibling");
  const RebalanceListener listener = {.siblings = [&](const TopicPartition& lead) {
    return Partitions{{sibling, lead.partition}};
  }};
  Member first(t, config, {}, listener);
  PollUntilEachOwns(t, {&first}, 4);
  Member second(t, config, {}, listener);
  PollUntilEachOwns(t, {&first, &second}, 2);
  const int32_t index = second->assignment()[0].partition;
  Equal(second->assignment(), {t.partition(index), {sibling, index}});
  Ok(t.NewProducer()->SendAndWait({.topic = sibling, .value = "a", .partition = index}));
  PollUntil(t, {&first, &second}, [&] { return !second.records.empty() && second->Commit().ok(); });
  Equal(Ok(t.admin().ListGroupOffsets(t.name())), {{{sibling, index}, 1}});
}

void ExpectPatternFindsNewTopics(Trial& t, const Config& config) {
  const std::string first = t.CreateTopic({}, "-in-1");
  t.CreateTopic({}, "-out");
  Member member(t, Merged(config, {{"topic.metadata.refresh.interval.ms", "2000"}}),
                {"^" + t.name() + "-in-.*"});
  PollUntilEachOwns(t, {&member}, 1);
  const std::string second = t.CreateTopic({}, "-in-2");
  PollUntilEachOwns(t, {&member}, 2);
  Equal(member->assignment(), {{first, 0}, {second, 0}});
}

// What a member gets for a pattern that ends in \d, of topics that end in "1" and in "d".
std::string MatchOfADigitClass(Trial& t, const Config& config) {
  t.CreateTopic({}, "-1");
  t.CreateTopic({}, "-d");
  Member member(t, config, {"^" + t.name() + "-\\d"});
  PollUntilEachOwns(t, {&member}, 1);
  return member->assignment().front().topic.substr(t.name().size());
}

void ExpectStaticMemberReturnsUnnoticed(Trial& t, const Config& config) {
  t.CreateTopic({.partitions = 2});
  Member other(t, config);
  Member before(t, Merged(config, kStatic));
  PollUntilEachOwns(t, {&other, &before}, 1);
  const Partitions owned = before->assignment();
  const Strings events = other.events;
  Ok(before->Close());
  Member after(t, Merged(config, kStatic));
  PollUntilEachOwns(t, {&other, &after}, 1);
  Equal(after->assignment(), owned);
  Equal(other.events, events);
}

CONTRACT(Eager, ALoneMemberGetsEverythingInGenerationOne) {
  t.CreateTopic({.partitions = 3});
  t.Write({"a"}, 2);
  Member member(t);
  PollUntil(t, {&member}, [&] { return !member.records.empty(); });
  Equal(member.events, {"+0,1,2"});
  Equal(member->group_metadata().generation, 1);
  t.AwaitLog("assigned " + t.name() + "/0");
}

CONTRACT(Eager, ANewcomerRevokesEverything) {
  t.CreateTopic({.partitions = 4});
  Member first(t, {{"client.id", "a"}});
  PollUntilEachOwns(t, {&first}, 4);
  Member second(t, {{"client.id", "b"}});
  PollUntilEachOwns(t, {&first, &second}, 2);
  Equal(first.events, {"+0,1,2,3", "-0,1,2,3", "+0,1"});
  Equal(second.events, {"+2,3"});
  Equal(second->group_metadata().generation, 2);
}

CONTRACT(Eager, RangeGivesEveryRemainderToTheFirstMember) {
  const Strings topics = {t.CreateTopic(), t.CreateTopic({}, "-2")};
  Member first(t, {{"client.id", "a"}}, topics);
  Member second(t, {{"client.id", "b"}}, topics);
  PollUntil(t, {&first, &second}, [&] {
    const int32_t generation = first->group_metadata().generation;
    return first.owned() == 2 && generation == second->group_metadata().generation;
  });
  Equal(second.owned(), 0);
}

CONTRACT(Eager, RoundRobinAlternates) {
  t.CreateTopic({.partitions = 4});
  Member first(t, {{"client.id", "a"}, {"partition.assignment.strategy", "roundrobin"}});
  Member second(t, {{"client.id", "b"}, {"partition.assignment.strategy", "roundrobin"}});
  PollUntilEachOwns(t, {&first, &second}, 2);
  Equal(first->assignment(), {t.partition(0), t.partition(2)});
}

CONTRACT(Eager, ALeaverIsReplaced) { ExpectLeaverReplaced(t, {}); }
CONTRACT(Eager, ASilentMemberIsReplaced) {
  ExpectSilentMemberReplaced(t, {{"session.timeout.ms", "10000"}});
}
CONTRACT(Eager, ASlowMemberIsEvicted) {
  ExpectSlowMemberEvicted(t, {{"session.timeout.ms", "10000"}});
}
CONTRACT(Eager, SiblingsFollowTheirLead) { ExpectSiblingsFollow(t, {}); }
CONTRACT(Eager, APatternFindsNewTopics) { ExpectPatternFindsNewTopics(t, {}); }

CONTRACT(Eager, APatternIsPosix) { Equal(MatchOfADigitClass(t, {}), "-d"); }

CONTRACT(Eager, AnEvictedMemberCannotCommit) {
  t.CreateTopic();
  Member slow(t, {{"session.timeout.ms", "10000"}, {"max.poll.interval.ms", "10000"}});
  PollUntilEachOwns(t, {&slow}, 1);
  Member successor(t);
  PollUntilEachOwns(t, {&successor}, 1);
  Fails(slow->Commit({{t.partition(), 1}}), kUnknownMemberId);
}

CONTRACT(Eager, ACommitInOnRevokedHandsOverExactly) {
  t.Fill({"a", "b"});
  absl::Status committed = absl::UnknownError("not revoked");
  Member first(t, {{"client.id", "b"}}, {},
               {.on_revoked = [&](const Partitions&) { committed = first->Commit(); }});
  PollUntil(t, {&first}, [&] { return first.records.size() == 2; });
  Member second(t, {{"client.id", "a"}});
  PollUntil(t, {&first, &second}, [&] { return second.owned() == 1; });
  Ok(committed);
  t.Write({"c"});
  PollUntil(t, {&first, &second}, [&] { return !second.records.empty(); });
  Equal(Values(second.records), {"c"});
}

CONTRACT(Eager, ASeekOrPauseInOnAssignedDecidesTheStart) {
  t.CreateTopic({.partitions = 2});
  t.Write({"a", "b"}, 0);
  t.Write({"c"}, 1);
  Member member(t, {}, {}, {.on_assigned = [&](const Partitions&) {
                  Ok(member->Seek(t.partition(0), 1));
                  Ok(member->Pause({t.partition(1)}));
                  Fails(member->Poll(absl::ZeroDuration()), kState);
                }});
  Equal(Values(t.Read(*member.consumer, 1)), {"b"});
  t.ExpectSilence(*member.consumer);
}

CONTRACT(Eager, ASeekRevivesAPartitionWhoseResetFailed) {
  t.CreateTopic({.partitions = 2});
  t.Write({"a"}, 0);
  Ok(t.admin().ResetGroupOffsets(t.name(), {{t.partition(1), 0}}));
  Member member(t, {{"auto.offset.reset", "error"}});
  Fails(t.AwaitPollError(*member.consumer), kAutoOffsetReset);
  t.Write({"b"}, 1);
  Equal(Values(t.Read(*member.consumer, 1)), {"b"});
  Ok(member->Seek(t.partition(0), kBeginning));
  Equal(Values(t.Read(*member.consumer, 1)), {"a"});
  t.ExpectSilence(*member.consumer);
}

CONTRACT(Eager, APauseDoesNotSurviveARebalance) {
  t.CreateTopic();
  Member first(t, {{"client.id", "a"}});
  PollUntilEachOwns(t, {&first}, 1);
  Ok(first->Pause({t.partition()}));
  t.Write({"a"});
  Member second(t, {{"client.id", "b"}});
  PollUntil(t, {&first, &second}, [&] { return !first.records.empty(); });
  Equal(first.events, {"+0", "-0", "+0"});
}

// With several brokers, librdkafka can assign from the metadata of one that lags, and keep to that.
CONTRACT_ON(OneBroker, Eager, NewPartitionsAreAssigned) {
  t.CreateTopic();
  Member member(t, {{"topic.metadata.refresh.interval.ms", "1000"}});
  PollUntilEachOwns(t, {&member}, 1);
  Ok(t.admin().GrowTopic(t.name(), 3));
  PollUntilEachOwns(t, {&member}, 3);
}

CONTRACT(Eager, ANewSubscriptionReplacesTheOld) {
  t.CreateTopic();
  const std::string other = t.CreateTopic({}, "-other");
  Member member(t);
  PollUntilEachOwns(t, {&member}, 1);
  Ok(member->Subscribe({other}));
  PollUntil(t, {&member}, [&] { return member->assignment() == Partitions{{other, 0}}; });
}

CONTRACT(Eager, UnsubscribingEmptiesTheGroupAndAllowsAssign) {
  t.Fill({"a"});
  Member member(t);
  PollUntilEachOwns(t, {&member}, 1);
  Ok(member->Unsubscribe());
  PollUntil(t, {&member}, [&] { return Ok(t.admin().DescribeGroup(t.name())).state == "Empty"; });
  Equal(member.events, {"+0", "-0"});
  Ok(member->Assign({t.partition()}));
  Equal(Values(t.Read(*member.consumer, 1)), {"a"});
}

CONTRACT_ON(OneBroker, Eager, AMissingTopicIsAnErrorUntilItExists) {
  Member member(t, {{"topic.metadata.refresh.interval.ms", "1000"},
                    {"topic.metadata.propagation.max.ms", "0"}});
  Fails(t.AwaitPollError(*member.consumer), kUnknownTopicOrPartition);
  t.Fill({"a"});
  t.Await([&] { return !member->Poll(absl::Milliseconds(100)).value_or(Records()).empty(); });
}

CONTRACT_ON(OneBroker, Eager, TheJavaPresetCreatesASubscribedTopic) {
  Member member(t, {{"preset", "java"}, {"topic.metadata.refresh.interval.ms", "1000"}});
  t.Await([&] { return member->Poll(absl::Milliseconds(100)).ok() && member.owned() == 1; });
}

CONTRACT(Eager, ASessionTimeoutBelowTheBrokersBoundIsRefused) {
  t.CreateTopic();
  Member member(t, {{"session.timeout.ms", "1000"}});
  Fails(t.AwaitPollError(*member.consumer), kInvalidSessionTimeout);
}

CONTRACT(Eager, AMemberWithNoCommonAssignorIsRefused) {
  t.CreateTopic();
  Member first(t, {{"partition.assignment.strategy", "range"}});
  PollUntilEachOwns(t, {&first}, 1);
  Member second(t, {{"partition.assignment.strategy", "roundrobin"}});
  Fails(t.AwaitPollError(*second.consumer), kInconsistentGroupProtocol);
}

CONTRACT(Cooperative, OnlyMovedPartitionsAreRevoked) {
  ExpectOnlyMovedPartitionsRevoked(t, kCooperative);
}
CONTRACT(Cooperative, ALeaverIsReplaced) { ExpectLeaverReplaced(t, kCooperative); }
CONTRACT(Cooperative, ASlowMemberIsEvicted) {
  ExpectSlowMemberEvicted(t, Merged(kCooperative, {{"session.timeout.ms", "10000"}}));
}
CONTRACT(Cooperative, SiblingsFollowTheirLead) { ExpectSiblingsFollow(t, kCooperative); }

CONTRACT(Cooperative, AKeptPartitionKeepsItsUncommittedPlace) {
  t.CreateTopic({.partitions = 2});
  t.Write({"old"}, 0);
  t.Write({"old"}, 1);
  Member first(t, kCooperative);
  PollUntil(t, {&first}, [&] { return first.records.size() == 2; });
  Member second(t, kCooperative);
  PollUntilEachOwns(t, {&first, &second}, 1);
  t.Write({"new"}, first->assignment()[0].partition);
  PollUntil(t, {&first, &second},
            [&] { return first.records.size() > 2 && !second.records.empty(); });
  Equal(Values(first.records), {"old", "old", "new"});
  Equal(Values(second.records), {"old"});
}

CONTRACT(Static, AMemberReturnsUnnoticed) { ExpectStaticMemberReturnsUnnoticed(t, {}); }

CONTRACT(Static, AClosedMemberStaysUntilItsSessionEnds) {
  t.CreateTopic();
  Member member(t, Merged(kStatic, {{"session.timeout.ms", "12000"}}));
  PollUntilEachOwns(t, {&member}, 1);
  Ok(member->Close());
  Equal(Ok(t.admin().DescribeGroup(t.name())).members.at(0).instance_id, "one");
  t.Await([&] { return Ok(t.admin().DescribeGroup(t.name())).members.empty(); });
}

CONTRACT(Static, ATwinFencesTheOlderMember) {
  t.CreateTopic();
  Member older(t, kStatic);
  PollUntilEachOwns(t, {&older}, 1);
  Member twin(t, kStatic);
  PollUntilEachOwns(t, {&twin}, 1);
  Fails(t.AwaitPollError(*older.consumer), kFencedInstanceId, Damage::kFatal);
  Fails(t.AwaitPollError(*older.consumer), kFencedInstanceId, Damage::kFatal);
}

CONTRACT(Kip848, AMemberReadsAndCommits) {
  t.Fill({"a", "b"});
  Member member(t, kKip848);
  PollUntil(t, {&member}, [&] { return member.records.size() == 2; });
  Ok(member->Commit());
  Equal(t.CommittedOffset(), 2);
  const GroupDescription group = Ok(t.admin().DescribeGroup(t.name()));
  Equal(group.protocol, "consumer");
  Equal(group.assignor, "uniform");
  Equal(group.state, "Stable");
  Equal(group.members.at(0).assignment, {t.partition()});
}

CONTRACT(Kip848, OnlyMovedPartitionsAreRevoked) { ExpectOnlyMovedPartitionsRevoked(t, kKip848); }
CONTRACT(Kip848, ALeaverIsReplaced) { ExpectLeaverReplaced(t, kKip848); }
CONTRACT(Kip848, ASilentMemberIsReplaced) { ExpectSilentMemberReplaced(t, kKip848); }
CONTRACT(Kip848, ASlowMemberIsEvicted) { ExpectSlowMemberEvicted(t, kKip848); }
CONTRACT(Kip848, SiblingsFollowTheirLead) { ExpectSiblingsFollow(t, kKip848); }
CONTRACT(Kip848, APatternFindsNewTopics) { ExpectPatternFindsNewTopics(t, kKip848); }
CONTRACT(Kip848, APatternIsRe2) { Equal(MatchOfADigitClass(t, kKip848), "-1"); }

CONTRACT(Kip848, AStaticMemberReturnsUnnoticed) { ExpectStaticMemberReturnsUnnoticed(t, kKip848); }

CONTRACT(Kip848, AGroupMigratesThereAndBackOneMemberAtATime) {
  t.CreateTopic({.partitions = 2});
  const auto protocol = [&] { return Ok(t.admin().DescribeGroup(t.name())).protocol; };
  Member classic(t, kCooperative);
  PollUntilEachOwns(t, {&classic}, 2);
  Member modern(t, kKip848);
  PollUntilEachOwns(t, {&classic, &modern}, 1);
  Equal(protocol(), "consumer");
  Equal(classic.events.size(), 2);
  Ok(modern->Close());
  PollUntilEachOwns(t, {&classic}, 2);
  Equal(protocol(), "classic");
}

CONTRACT(Kip848, RangeKeepsTopicsAligned) {
  const Strings topics = {t.CreateTopic({.partitions = 2}), t.CreateTopic({.partitions = 2}, "-2")};
  const Config config = Merged(kKip848, {{"group.remote.assignor", "range"}});
  Member first(t, config, topics);
  Member second(t, config, topics);
  PollUntilEachOwns(t, {&first, &second}, 2);
  Equal(first->assignment()[0].partition, first->assignment()[1].partition);
}

CONTRACT(Kip848, ATwinIsRefusedInsteadOfFencing) {
  t.CreateTopic();
  Member older(t, Merged(kKip848, kStatic));
  PollUntilEachOwns(t, {&older}, 1);
  Member twin(t, Merged(kKip848, kStatic));
  Fails(t.AwaitPollError(*twin.consumer), kUnreleasedInstanceId, Damage::kFatal);
  Ok(older->Commit({{t.partition(), 0}}));
}

CONTRACT(Kip848, AnUnknownAssignorIsFatal) {
  t.CreateTopic();
  Member member(t, Merged(kKip848, {{"group.remote.assignor", "nonesuch"}}));
  Fails(t.AwaitPollError(*member.consumer), kUnsupportedAssignor, Damage::kFatal);
}

}  // namespace
}  // namespace ksim::contract
