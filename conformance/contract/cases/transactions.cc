// Transactions: isolation, markers, fencing, offsets, and requests that arrive late.

#include "conformance/contract/member.h"
#include "conformance/contract/trial.h"

namespace ksim::contract {
namespace {

using enum ErrorCode;

const Config kUncommitted = {{"isolation.level", "read_uncommitted"}};

// Markers are written after EndTxn has been answered.
void AwaitStable(Trial& t, Offset offset, Where where = Where::current()) {
  t.AwaitOffset(OffsetQuery::LastStable(), offset, where);
}

GroupMetadata Outsider(Trial& t) { return {.group_id = t.name()}; }

// Commits "first" with one copy of its EndTxn held back, which arrives once "second" is written.
Owned<Producer> MeetALateCommit(Trial& t, Link& link, const Config& config) {
  t.CreateTopic();
  auto producer = t.BeginTransaction(Merged(link.config(), config));
  t.Write(*producer, {"first"});
  link.HoldNext(Request::kEndTxn);
  Ok(producer->CommitTransaction());
  Ok(producer->BeginTransaction());
  t.Write(*producer, {"second"});
  Ok(link.Release());
  return producer;
}

// The offset that stands when a copy of the first transaction's, 1, arrives after the second's, 2.
Offset MeetALateOffsetCommit(Trial& t, const Config& config) {
  t.CreateTopic();
  const auto link = t.cluster().NewLink();
  const auto producer = t.BeginTransaction(Merged(link->config(), config));
  link->HoldNext(Request::kTxnOffsetCommit);
  Ok(producer->SendOffsetsToTransaction({{t.partition(), 1}}, Outsider(t)));
  Ok(producer->CommitTransaction());
  Ok(producer->BeginTransaction());
  Ok(producer->SendOffsetsToTransaction({{t.partition(), 2}}, Outsider(t)));
  Ok(link->Release());
  Ok(producer->CommitTransaction());
  return Ok(t.NewConsumer()->Committed({t.partition()})).at(t.partition()).offset;
}

CONTRACT(Transaction, RecordsAppearOnlyOnCommit) {
  t.CreateTopic();
  const auto producer = t.BeginTransaction();
  t.Write(*producer, {"a", "b"});
  const auto consumer = t.NewReader();
  t.ExpectSilence(*consumer);
  Equal(t.OffsetAt(OffsetQuery::LastStable()), 0);
  Equal(t.OffsetAt(OffsetQuery::Latest()), 2);
  Ok(producer->CommitTransaction());
  Equal(Values(t.Read(*consumer, 2)), {"a", "b"});
}

CONTRACT(Transaction, AbortedRecordsAreSkippedAndMarkersTakeOffsets) {
  t.CreateTopic();
  const auto producer = t.BeginTransaction();
  t.Write(*producer, {"aborted"});
  Ok(producer->AbortTransaction());
  Ok(producer->BeginTransaction());
  t.Write(*producer, {"committed"});
  Ok(producer->CommitTransaction());
  AwaitStable(t, 4);
  Equal(OffsetsOf(t.ReadAll()), {2});
  Equal(OffsetsOf(t.ReadAll(kUncommitted)), {0, 2});
}

CONTRACT(Transaction, TheJavaPresetReadsUncommitted) {
  t.CreateTopic();
  const auto producer = t.BeginTransaction();
  t.Write(*producer, {"open"});
  const auto consumer = t.NewReader({{"preset", "java"}, {"auto.offset.reset", "earliest"}});
  Equal(Values(t.Read(*consumer, 1)), {"open"});
}

CONTRACT(Transaction, ThePositionPassesTheMarkerSoLagReachesZero) {
  t.CreateTopic();
  const auto producer = t.BeginTransaction();
  t.Write(*producer, {"a", "b", "c"});
  Ok(producer->CommitTransaction());
  const auto consumer = t.NewAssigned();
  Equal(t.ReadTo(*consumer, 4).size(), 3);
  Ok(consumer->Commit({{t.partition(), 3}}));
  Equal(Ok(t.admin().Lag(t.name())).at(t.partition()).lag, 1);
  Ok(consumer->Commit());
  Equal(Ok(t.admin().Lag(t.name())).at(t.partition()).lag, 0);
}

CONTRACT(Transaction, AnOpenOneHidesLaterPlainRecords) {
  t.Fill({"before"});
  const auto producer = t.BeginTransaction();
  t.Write(*producer, {"open"});
  t.Write({"after"});
  const auto consumer = t.NewReader();
  Equal(Values(t.Read(*consumer, 1)), {"before"});
  t.ExpectSilence(*consumer);
  Ok(producer->AbortTransaction());
  Equal(Values(t.Read(*consumer, 1)), {"after"});
}

CONTRACT(Transaction, InterleavedProducersEndSeparately) {
  t.CreateTopic();
  const auto kept = t.BeginTransaction();
  const auto dropped = t.BeginTransaction({{"transactional.id", t.name() + "-2"}});
  for (const char* value : {"a", "b"}) {
    t.Write(*dropped, {"dropped"});
    t.Write(*kept, {value});
  }
  Ok(kept->CommitTransaction());
  Ok(dropped->AbortTransaction());
  AwaitStable(t, 6);
  Equal(OffsetsOf(t.ReadAll()), {1, 3});
}

CONTRACT(Transaction, CommitFlushesAndSpansPartitions) {
  t.CreateTopic({.partitions = 3});
  const auto producer = t.BeginTransaction({{"linger.ms", "50000"}});
  for (const int32_t index : {0, 1, 2}) Ok(producer->Send({.topic = t.name(), .partition = index}));
  Ok(producer->CommitTransaction());
  Member member(t);
  PollUntil(t, {&member}, [&] { return member.records.size() == 3; });
}

CONTRACT(Transaction, AbortPurgesWhatIsUnsent) {
  t.CreateTopic();
  const auto producer = t.BeginTransaction({{"linger.ms", "50000"}});
  ErrorCode reported = kNone;
  Ok(producer->Send({.topic = t.name()},
                    [&](const auto& delivery) { reported = ErrorCodeOf(delivery.status()); }));
  Ok(producer->AbortTransaction());
  Equal(reported, kPurgeQueue);
  Equal(Values(t.ReadAll(kUncommitted)), {});
}

CONTRACT(Transaction, AnEmptyOneWritesNothing) {
  t.CreateTopic();
  const auto producer = t.BeginTransaction();
  Ok(producer->CommitTransaction());
  Ok(producer->BeginTransaction());
  Equal(Ok(t.Send(*producer, "a")).offset, 0);
}

CONTRACT(Transaction, CallsOutOfOrderAreRefused) {
  t.CreateTopic();
  Fails(t.NewProducer()->InitTransactions(), kState);
  const auto producer = t.NewProducer({{"transactional.id", t.name()}});
  Fails(producer->BeginTransaction(), kState);
  Ok(producer->InitTransactions());
  Fails(producer->Send({.topic = t.name()}), kState);
  Fails(producer->CommitTransaction(), kState);
  Ok(producer->BeginTransaction());
  Ok(t.Send(*producer, "a"));
  Ok(producer->CommitTransaction());
}

CONTRACT(Transaction, ASuccessorAbortsAndFencesItsPredecessor) {
  t.CreateTopic();
  const auto zombie = t.BeginTransaction();
  t.Write(*zombie, {"zombie"});
  const auto successor = t.BeginTransaction();
  Fails(zombie->CommitTransaction(), kProducerFenced, Damage::kFatal);
  Fails(zombie->BeginTransaction(), kProducerFenced, Damage::kFatal);
  Equal(Ok(t.Send(*successor, "successor")).offset, 2);
  Ok(successor->CommitTransaction());
  AwaitStable(t, 4);
  Equal(Values(t.ReadAll()), {"successor"});
}

CONTRACT(Transaction, AFencedProducerCannotWrite) {
  t.CreateTopic();
  const auto zombie = t.BeginTransaction();
  t.Write(*zombie, {"a"});
  const auto successor = t.BeginTransaction();
  Fails(t.Send(*zombie, "b"), kProducerFenced, Damage::kFatal);
  Equal(Values(t.ReadAll(kUncommitted)), {"a"});
}

CONTRACT(Transaction, TheBrokerAbortsAfterTheTimeout) {
  t.CreateTopic();
  const auto producer = t.BeginTransaction({{"transaction.timeout.ms", "10000"}});
  t.Write(*producer, {"a"});
  AwaitStable(t, 2);
  Fails(producer->CommitTransaction(), kProducerFenced, Damage::kFatal);
  Equal(Values(t.ReadAll()), {});
}

CONTRACT(Transaction, ATimeoutAboveTheBrokersBoundIsFatal) {
  const auto producer =
      t.NewProducer({{"transactional.id", t.name()}, {"transaction.timeout.ms", "900001"}});
  Fails(producer->InitTransactions(), kInvalidTransactionTimeout, Damage::kFatal);
}

CONTRACT(Transaction, AFailedRecordForcesAnAbortAndTheNextOneWorks) {
  t.CreateTopic({.config = {{"max.message.bytes", "200"}}});
  const auto producer = t.BeginTransaction();
  t.Write(*producer, {"doomed"});
  Fails(t.Send(*producer, std::string(500, 'x')), kMessageTooLarge, Damage::kTransaction);
  Fails(producer->CommitTransaction(), kMessageTooLarge, Damage::kTransaction);
  Ok(producer->AbortTransaction());
  Ok(producer->BeginTransaction());
  t.Write(*producer, {"next"});
  Ok(producer->CommitTransaction());
  Equal(Values(t.Read(*t.NewReader(), 1)), {"next"});
}

CONTRACT(Transaction, ARefusedBatchAlsoFailsTheNextOneUnderTheLibrdkafkaPreset) {
  t.CreateTopic({.config = {{"max.message.bytes", "200"}}});
  const auto producer = t.BeginTransaction({{"preset", "librdkafka"}});
  t.Write(*producer, {"doomed"});
  Fails(t.Send(*producer, std::string(500, 'x')), kMessageTooLarge, Damage::kTransaction);
  Ok(producer->AbortTransaction());
  Ok(producer->BeginTransaction());
  Ok(producer->Send({.topic = t.name(), .value = "next"}));
  Equal(DamageOf(producer->CommitTransaction()), Damage::kTransaction);
}

CONTRACT(Transaction, ATimedOutInitCanBeResumed) {
  const auto link = t.cluster().NewLink();
  link->SetCut(true);
  const auto producer = t.NewProducer(Merged(
      link->config(), {{"transactional.id", t.name()}, {"reconnect.backoff.max.ms", "500"}}));
  Fails(producer->InitTransactions(absl::Milliseconds(500)), kTimedOut);
  link->SetCut(false);
  Ok(producer->InitTransactions());
  Ok(producer->BeginTransaction());
}

CONTRACT(Transaction, ATimedOutCommitCanBeResumed) {
  t.CreateTopic();
  const auto link = t.cluster().NewLink();
  const auto producer =
      t.BeginTransaction(Merged(link->config(), {{"reconnect.backoff.max.ms", "500"}}));
  t.Write(*producer, {"a"});
  link->SetCut(true);
  Fails(producer->CommitTransaction(absl::Milliseconds(500)), kTimedOut);
  link->SetCut(false);
  Ok(producer->CommitTransaction());
  Equal(Values(t.Read(*t.NewReader(), 1)), {"a"});
}

CONTRACT(Transaction, ACommitWhoseReplyIsLostHappensOnce) {
  t.CreateTopic();
  const auto link = t.cluster().NewLink();
  const auto producer = t.BeginTransaction(link->config());
  t.Write(*producer, {"a"});
  link->LoseNextReply(Request::kEndTxn);
  Ok(producer->CommitTransaction());
  t.AwaitLog("taking a new producer epoch");
  Ok(producer->BeginTransaction());
  Equal(Ok(t.Send(*producer, "b")).offset, 2);
}

CONTRACT(Transaction, AnUneventfulOneKeepsItsEpoch) {
  t.CreateTopic();
  const auto producer = t.BeginTransaction();
  for (const std::string& value : Numbers(3)) {
    t.Write(*producer, {value});
    Ok(producer->SendOffsetsToTransaction({{t.partition(), 1}}, Outsider(t)));
    Ok(producer->CommitTransaction());
    Ok(producer->BeginTransaction());
  }
  for (const std::string& line : t.cluster().Logged()) True(!line.ends_with("new producer epoch"));
}

CONTRACT(TransactionOffsets, CountOnlyIfItCommits) {
  t.CreateTopic();
  Member member(t);
  PollUntilEachOwns(t, {&member}, 1);
  const auto producer = t.BeginTransaction();
  Ok(producer->SendOffsetsToTransaction({{t.partition(), {3, "kept"}}}, member->group_metadata()));
  Ok(producer->CommitTransaction());
  Ok(producer->BeginTransaction());
  Ok(producer->SendOffsetsToTransaction({{t.partition(), 9}}, member->group_metadata()));
  Ok(producer->AbortTransaction());
  Equal(Ok(member->Committed({t.partition()})), {{t.partition(), {3, "kept"}}});
}

CONTRACT(TransactionOffsets, PendingOnesHoldUpAReadCommittedSuccessor) {
  t.Fill({"a", "b"});
  const auto producer = t.BeginTransaction();
  Ok(producer->SendOffsetsToTransaction({{t.partition(), 1}}, Outsider(t)));
  Equal(Ok(t.NewConsumer(kUncommitted)->Committed({t.partition()})), {});
  const auto successor = t.NewAssigned();
  Fails(successor->Committed({t.partition()}, absl::Seconds(1)), kTimedOut);
  t.ExpectSilence(*successor);
  Ok(producer->CommitTransaction());
  Equal(Values(t.Read(*successor, 1)), {"b"});
}

CONTRACT(TransactionOffsets, AnOldGenerationMustAbort) {
  t.CreateTopic({.partitions = 2});
  Member first(t);
  PollUntilEachOwns(t, {&first}, 2);
  const GroupMetadata stale = first->group_metadata();
  Member second(t);
  PollUntilEachOwns(t, {&first, &second}, 1);
  const auto producer = t.BeginTransaction();
  Fails(producer->SendOffsetsToTransaction({{t.partition(), 1}}, stale), kIllegalGeneration,
        Damage::kTransaction);
  Ok(producer->AbortTransaction());
  Equal(t.CommittedOffset(), -1);
}

CONTRACT(TransactionOffsets, ADepartedMemberMustAbort) {
  t.CreateTopic();
  Member member(t);
  PollUntilEachOwns(t, {&member}, 1);
  const GroupMetadata departed = member->group_metadata();
  Ok(member->Close());
  Fails(t.BeginTransaction()->SendOffsetsToTransaction({{t.partition(), 1}}, departed),
        kUnknownMemberId, Damage::kTransaction);
}

CONTRACT(TransactionOffsets, WorkForAKip848Member) {
  t.CreateTopic();
  Member member(t, {{"group.protocol", "consumer"}});
  PollUntilEachOwns(t, {&member}, 1);
  const auto producer = t.BeginTransaction();
  Ok(producer->SendOffsetsToTransaction({{t.partition(), 4}}, member->group_metadata()));
  Ok(producer->CommitTransaction());
  t.Await([&] { return t.CommittedOffset() == 4; });
}

CONTRACT(LateRequest, ACommitTearsTheNextTransactionUnderTheLibrdkafkaPreset) {
  const auto link = t.cluster().NewLink();
  const auto producer = MeetALateCommit(t, *link, {{"preset", "librdkafka"}});
  AwaitStable(t, 4);
  Fails(producer->AbortTransaction(), kInvalidTxnState, Damage::kFatal);
  Equal(Values(t.ReadAll()), {"first", "second"});
}

CONTRACT(LateRequest, ACommitLeavesTheNextTransactionWhole) {
  const auto link = t.cluster().NewLink();
  const auto producer = MeetALateCommit(t, *link, {});
  t.Write(*producer, {"third"});
  Ok(producer->AbortTransaction());
  AwaitStable(t, 5);
  Equal(Values(t.ReadAll()), {"first"});
}

CONTRACT(LateRequest, AnOffsetCommitRewindsTheNextUnderTheLibrdkafkaPreset) {
  Equal(MeetALateOffsetCommit(t, {{"preset", "librdkafka"}}), 1);
}

CONTRACT(LateRequest, AnOffsetCommitLeavesTheNextAlone) { Equal(MeetALateOffsetCommit(t, {}), 2); }

}  // namespace
}  // namespace ksim::contract
