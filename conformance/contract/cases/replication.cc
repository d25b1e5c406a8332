// Replicas, elections and coordinators, as brokers fail and return.

#include <algorithm>
#include <atomic>

#include "absl/cleanup/cleanup.h"
#include "conformance/contract/member.h"
#include "conformance/contract/trial.h"

namespace ksim::contract {
namespace {

using enum Action;
using enum ErrorCode;

const Config kMinIsrOne = {{"min.insync.replicas", "1"}};
const Config kUnclean = Merged(kMinIsrOne, {{"unclean.leader.election.enable", "true"}});
const Config kAcksOne = {{"acks", "1"}};

void CreateOn(Trial& t, const Brokers& replicas, const Config& config = {}) {
  t.CreateTopic({.config = config, .replicas = {replicas}});
}

// Sends from a thread of its own for as long as `disturb` runs. Each record must be stored once.
void ExpectExactlyOnceThrough(Trial& t, const std::function<void()>& disturb) {
  CreateOn(t, {1, 2, 3});
  const auto producer = t.NewProducer();
  t.Write(*producer, {"0"});
  int sent = 1;
  absl::Status status;
  {
    std::atomic<bool> done = false;
    const auto sender = t.env().Spawn("sender", [&] {
      for (; !done; t.env().Sleep(absl::Milliseconds(20))) {
        status.Update(producer->Send({.topic = t.name(), .value = std::to_string(sent++)}));
      }
    });
    const absl::Cleanup stop = [&] { done = true; };
    disturb();
  }
  Ok(status);
  Ok(producer->Flush());
  True(Values(t.ReadAll()) == Numbers(sent));
}

// Broker 2 is stalled, but the reply to its last fetch would still carry the next write to it.
void OutwaitFollowersFetch(Trial& t) { t.env().Sleep(absl::Seconds(2)); }

// Leaves "kept" on both replicas and "lost" on broker 1 alone, where `reader` has seen it. Then
// broker 2 is elected uncleanly, and takes two records of its own.
void DivergeUnder(Trial& t, Consumer& reader) {
  t.Write({"kept"});
  t.Do(kStall, 2);
  t.AwaitIsr({1});
  t.Write({"lost"});
  Equal(Values(t.Read(reader, 2)), {"kept", "lost"});
  t.Do(kShutdown, 1);
  t.Do(kResume, 2);
  t.AwaitLeader(2);
  t.Write({"new", "newer"});
}

CONTRACT(Replication, TheMinimumIsrIsCappedAtTheReplicaCount) {
  t.CreateTopic({.replication_factor = 1});
  Equal(Ok(t.Send(*t.NewProducer(), "a")).offset, 0);
}

CONTRACT(Replication, ElectingALeaderThatLeadsChangesNothing) {
  CreateOn(t, {2, 3, 1});
  Ok(t.admin().ElectPreferredLeaders({t.partition()}));
  t.Write({"a"});
  Equal(t.ReadAll().at(0).leader_epoch, 0);
}

CONTRACT(Replication, ReassignmentMovesTheData) {
  CreateOn(t, {1, 2});
  const auto producer = t.NewProducer();
  t.Write(*producer, {"a"});
  Ok(t.cluster().Reassign(t.partition(), {3, 2}));
  t.AwaitIsr({2, 3});
  t.AwaitLeader(3);
  t.Write(*producer, {"b"});
  Equal(Values(t.ReadAll()), {"a", "b"});
}

CONTRACT_ON(Crash1Restart1, Failover, TheNextReplicaLeadsInANewEpochWithEveryAckedRecord) {
  CreateOn(t, {1, 3, 2});
  t.Write({"a"});
  t.Do(kCrash, 1);
  t.AwaitLeader(3);
  t.Write({"b"});
  const Records records = t.ReadAll();
  Equal(Values(records), {"a", "b"});
  Equal(records[0].leader_epoch, 0);
  Equal(records[1].leader_epoch, 1);
}

CONTRACT_ON(Crash1Restart1, Failover, AnIdempotentProducerStoresEachRecordOnce) {
  ExpectExactlyOnceThrough(t, [&] {
    t.Do(kCrash, 1);
    t.AwaitLeader(2);
  });
}

CONTRACT_ON(Crash1Restart1, Failover, TheNewLeaderRecognisesARetry) {
  CreateOn(t, {1, 2, 3});
  const auto link = t.cluster().NewLink();
  // The retry waits until the old leader has gone.
  const auto producer = t.NewProducer(
      Merged(link->config(), {{"retry.backoff.ms", "10000"}, {"retry.backoff.max.ms", "10000"}}));
  link->LoseNextReply(Request::kProduce);
  absl::StatusOr<Delivery> delivery;
  Ok(producer->Send({.topic = t.name(), .value = "a"},
                    [&](const auto& report) { delivery = report; }));
  t.AwaitOffset(OffsetQuery::Latest(), 1);
  t.Do(kCrash, 1);
  Ok(producer->Flush());
  Equal(Ok(delivery).offset, 0);
  Equal(Values(t.ReadAll()), {"a"});
}

CONTRACT_ON(Crash1Restart1, Failover, AReaderFollowsTheLeaderAndLogsTheFailure) {
  CreateOn(t, {1, 2, 3});
  t.Write({"a"});
  const auto reader = t.NewReader();
  t.Read(*reader, 1);
  t.Do(kCrash, 1);
  t.Write({"b"});
  Equal(Values(t.Read(*reader, 1)), {"b"});
  t.AwaitLog("connection failed");
}

CONTRACT_ON(Crash1Restart1, Failover, AReturningBrokerCatchesUpButLeadsOnlyWhenElected) {
  CreateOn(t, {1, 2, 3});
  t.Do(kCrash, 1);
  t.AwaitIsr({2, 3});
  t.Write({"missed"});
  Fails(t.admin().ElectPreferredLeaders({t.partition()}), kPreferredLeaderNotAvailable);
  t.Do(kRestart, 1);
  t.AwaitIsr({1, 2, 3});
  t.AwaitLeader(2);
  Ok(t.admin().ElectPreferredLeaders({t.partition()}));
  t.AwaitLeader(1);
  Equal(Values(t.ReadAll()), {"missed"});
}

CONTRACT_ON(Crash1Restart1, Failover, BelowTheMinimumIsrAcksAllIsRefused) {
  CreateOn(t, {2, 1});
  t.Do(kCrash, 1);
  t.AwaitIsr({2});
  // The leader may hear of the smaller ISR after the broker that was asked.
  t.env().Sleep(absl::Seconds(2));
  Fails(t.Send(*t.NewProducer({{"retries", "0"}}), "refused"), kNotEnoughReplicas);
  t.Do(kRestart, 1);
  Equal(Ok(t.Send(*t.NewProducer(), "a")).offset, 0);
}

CONTRACT_ON(Crash1Restart1, Failover, BelowTheMinimumIsrAcksOneIsStoredButHidden) {
  CreateOn(t, {2, 1});
  t.Do(kCrash, 1);
  t.AwaitIsr({2});
  Equal(Ok(t.Send(*t.NewProducer(kAcksOne), "a")).offset, 0);
  const auto reader = t.NewReader();
  t.ExpectSilence(*reader);
  Equal(t.OffsetAt(OffsetQuery::Latest()), 0);
  t.Do(kRestart, 1);
  Equal(Values(t.Read(*reader, 1)), {"a"});
}

CONTRACT_ON(Crash1Restart1, Failover, ALoneReplicaGoesOfflineAndReturnsWithItsData) {
  CreateOn(t, {1});
  t.Write({"a"});
  t.Do(kCrash, 1);
  t.AwaitLeader(kNoBroker);
  Fails(t.Send(*t.NewProducer({{"delivery.timeout.ms", "1000"}}), "expired"), kMsgTimedOut);
  t.Do(kRestart, 1);
  t.Write({"b"});
  Equal(Values(t.ReadAll()), {"a", "b"});
}

CONTRACT_ON(Crash1Restart1, Failover, ANewTopicCountsADeadBrokerButKeepsItOutOfTheIsr) {
  CreateOn(t, {1, 2, 3});
  t.Do(kCrash, 1);
  t.AwaitIsr({2, 3});
  const std::string topic = t.CreateTopic({}, "-new");
  const PartitionDescription partition = Ok(t.admin().DescribeTopic(topic)).partitions.at(0);
  Equal(partition.replicas.size(), 3);
  True(std::ranges::is_permutation(partition.in_sync_replicas, Brokers{2, 3}));
}

void ExpectGroupOutlivesItsCoordinator(Trial& t, const Config& config) {
  CreateOn(t, {2, 3, 1});
  const std::string group = t.IdCoordinatedBy(1, "__consumer_offsets");
  Member member(t, Merged(config, {{"group.id", group}}));
  PollUntilEachOwns(t, {&member}, 1);
  Ok(member->Commit({{t.partition(), {0, "before"}}}));
  const std::string member_id = member->group_metadata().member_id;
  Equal(Ok(t.admin().DescribeGroup(group)).coordinator, 1);
  t.Do(kCrash, 1);
  t.AwaitLog("lost the coordinator");
  Equal(Ok(t.admin().ListGroupOffsets(group)), {{t.partition(), {0, "before"}}});
  PollUntil(t, {&member}, [&] { return member->Commit({{t.partition(), 1}}).ok(); });
  Equal(Ok(t.admin().DescribeGroup(group)).members.at(0).member_id, member_id);
}

CONTRACT_ON(Crash1Restart1, Failover, AClassicGroupOutlivesItsCoordinator) {
  ExpectGroupOutlivesItsCoordinator(t, {});
}

CONTRACT_ON(Crash1Restart1, Failover, AKip848GroupOutlivesItsCoordinator) {
  ExpectGroupOutlivesItsCoordinator(t, {{"group.protocol", "consumer"}});
}

CONTRACT_ON(Crash1Restart1, Failover, AnOpenTransactionOutlivesItsCoordinatorAndLeader) {
  CreateOn(t, {1, 2, 3});
  const auto producer =
      t.BeginTransaction({{"transactional.id", t.IdCoordinatedBy(1, "__transaction_state")},
                          {"transaction.timeout.ms", "200000"}});
  t.Write(*producer, {"a"});
  t.Do(kCrash, 1);
  t.AwaitLeader(2);
  Equal(t.OffsetAt(OffsetQuery::LastStable()), 0);
  t.Write(*producer, {"b"});
  Ok(producer->CommitTransaction());
  Equal(Values(t.Read(*t.NewReader(), 2)), {"a", "b"});
}

CONTRACT_ON(Crash1Restart1, Failover, FencingOutlivesTheCoordinator) {
  CreateOn(t, {2, 3, 1});
  const Config config = {{"transactional.id", t.IdCoordinatedBy(1, "__transaction_state")}};
  const auto zombie = t.BeginTransaction(config);
  t.Write(*zombie, {"zombie"});
  const auto successor = t.BeginTransaction(config);
  t.Do(kCrash, 1);
  Fails(zombie->CommitTransaction(), kProducerFenced, Damage::kFatal);
}

CONTRACT_ON(Shutdown1Restart1, Shutdown, HandsOverLeadershipBeforeItEnds) {
  CreateOn(t, {1, 2, 3});
  t.Do(kShutdown, 1);
  const PartitionDescription partition = Ok(t.admin().DescribeTopic(t.name())).partitions.at(0);
  Equal(partition.leader, 2);
  Equal(partition.in_sync_replicas, {2, 3});
}

CONTRACT_ON(Shutdown1Restart1, Shutdown, ARollingRestartStoresEachRecordOnce) {
  ExpectExactlyOnceThrough(t, [&] {
    t.Do(kShutdown, 1);
    t.Do(kRestart, 1);
    t.AwaitIsr({1, 2, 3});
  });
}

CONTRACT_ON(Shutdown1Restart1, Shutdown, AbortedRecordsAndTheLogStartSurviveIt) {
  CreateOn(t, {1});
  t.Write({"deleted", "kept"});
  const auto producer = t.BeginTransaction();
  t.Write(*producer, {"aborted"});
  Ok(producer->AbortTransaction());
  t.AwaitOffset(OffsetQuery::LastStable(), 4);
  Ok(t.admin().DeleteRecords(t.partition(), 1));
  t.Do(kShutdown, 1);
  t.Do(kRestart, 1);
  Equal(Values(t.ReadAll()), {"kept"});
}

CONTRACT_ON(Stall2Crash1Resume2Restart1, Truncation, AcksOneLosesWhatNoFollowerHad) {
  CreateOn(t, {1, 2}, kMinIsrOne);
  t.Write({"kept"});
  const auto producer = t.NewProducer(kAcksOne);
  t.Do(kStall, 2);
  OutwaitFollowersFetch(t);
  Equal(Ok(t.Send(*producer, "lost")).offset, 1);
  t.Do(kCrash, 1);
  t.Do(kResume, 2);
  t.AwaitLeader(2);
  Equal(Ok(t.Send(*producer, "new")).offset, 1);
  t.Do(kRestart, 1);
  t.AwaitIsr({1, 2});
  Ok(t.admin().ElectPreferredLeaders({t.partition()}));
  t.AwaitLeader(1);
  Equal(Values(t.ReadAll()), {"kept", "new"});
}

CONTRACT_ON(Stall2Crash1Resume2Restart1, Truncation, AcksAllWaitsAndLosesNothing) {
  CreateOn(t, {1, 2}, kMinIsrOne);
  const auto producer = t.NewProducer();
  t.Write(*producer, {"a"});
  const auto reader = t.NewReader();
  t.Read(*reader, 1);
  t.Do(kStall, 2);
  Ok(producer->Send({.topic = t.name(), .value = "b"}));
  Fails(producer->Flush(absl::Seconds(1)), kTimedOut);
  t.ExpectSilence(*reader);
  t.Do(kCrash, 1);
  t.Do(kResume, 2);
  Ok(producer->Flush());
  Equal(Values(t.ReadAll()), {"a", "b"});
}

CONTRACT_ON(Stall2Shutdown1Resume2Restart1, Election, AnUncleanOneRewindsAReader) {
  CreateOn(t, {1, 2}, kUnclean);
  const auto reader = t.NewReader();
  DivergeUnder(t, *reader);
  const Records records = t.Read(*reader, 2);
  Equal(Values(records), {"new", "newer"});
  Equal(OffsetsOf(records), {1, 2});
}

CONTRACT_ON(Stall2Shutdown1Resume2Restart1, Election, AnUncleanOneIsAnErrorUnderTheErrorPolicy) {
  CreateOn(t, {1, 2}, kUnclean);
  const auto reader = t.NewReader({{"auto.offset.reset", "error"}});
  Ok(reader->Seek(t.partition(), 0));
  DivergeUnder(t, *reader);
  Fails(t.AwaitPollError(*reader), kAutoOffsetReset);
}

CONTRACT_ON(Stall2Shutdown1Resume2Restart1, Election, WithoutUncleanOnesAStaleReplicaNeverLeads) {
  CreateOn(t, {1, 2}, kMinIsrOne);
  t.Do(kStall, 2);
  t.AwaitIsr({1});
  t.Write({"a"});
  t.Do(kShutdown, 1);
  t.Do(kResume, 2);
  t.AwaitLeader(kNoBroker);
  t.Do(kRestart, 1);
  t.AwaitLeader(1);
  Equal(Values(t.ReadAll()), {"a"});
}

CONTRACT_ON(Stall2Shutdown1Resume2Restart1, Election, AReplicaThatLeftBelowTheMinimumIsEligible) {
  CreateOn(t, {1, 2});
  t.Write({"a"});
  t.Do(kStall, 2);
  t.AwaitIsr({1});
  t.Do(kShutdown, 1);
  t.Do(kResume, 2);
  t.AwaitLeader(2);
  t.Do(kRestart, 1);
  Equal(Values(t.Read(*t.NewReader(), 1)), {"a"});
}

}  // namespace
}  // namespace ksim::contract
