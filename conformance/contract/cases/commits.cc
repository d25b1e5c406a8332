// Committing offsets: by hand, automatically, and their expiry.

#include "conformance/contract/member.h"
#include "conformance/contract/trial.h"

namespace ksim::contract {
namespace {

using enum ErrorCode;

const Config kAutomatic = {
    {"enable.auto.commit", "true"}, {"auto.commit.interval.ms", "100"}, {"max.poll.records", "1"}};
// The timer never fires, so that only closing and revoking commit.
const Config kOnlyAtTheEnd = Merged(kAutomatic, {{"auto.commit.interval.ms", "86400000"}});

void AwaitCommit(Trial& t, Offset offset, Where where = Where::current()) {
  t.Await([&] { return t.CommittedOffset() == offset; }, where);
}

// Reads two of three records, one a poll, and closes.
Offset CommittedByClosing(Trial& t, const Config& config) {
  t.Fill(Numbers(3));
  const auto consumer = t.NewAssigned(Merged(kOnlyAtTheEnd, config));
  t.Read(*consumer, 2);
  Ok(consumer->Close());
  return t.CommittedOffset();
}

CONTRACT(Commit, ASuccessorResumesThere) {
  t.Fill({"a", "b", "c"});
  const auto first = t.NewAssigned({{"max.poll.records", "1"}});
  t.Read(*first, 2);
  Ok(first->Commit());
  Equal(Values(t.Read(*t.NewAssigned(), 1)), {"c"});
}

CONTRACT(Commit, NothingNewSendsNothing) {
  t.Fill({"a", "b"});
  const auto consumer = t.NewAssigned();
  Ok(consumer->Commit());
  Equal(t.CommittedOffset(), -1);
  t.Read(*consumer, 2);
  Ok(consumer->Commit());
  Ok(t.admin().ResetGroupOffsets(t.name(), {{t.partition(), 0}}));
  Ok(consumer->Commit());
  Equal(t.CommittedOffset(), 0);
}

CONTRACT(Commit, KeepsMetadataAndLeavesOutTheUncommitted) {
  t.CreateTopic({.partitions = 2});
  const auto consumer = t.NewConsumer();
  const Offsets offsets = {{t.partition(1), {7, "note"}}};
  Ok(consumer->Commit(offsets));
  Equal(Ok(consumer->Committed({t.partition(0), t.partition(1)})), offsets);
}

CONTRACT(Commit, ALowerOffsetIsAccepted) {
  t.Fill(Numbers(5));
  const auto consumer = t.NewAssigned();
  Ok(consumer->Commit({{t.partition(), 5}}));
  Ok(consumer->Commit({{t.partition(), 3}}));
  Equal(t.CommittedOffset(), 3);
}

CONTRACT(Commit, ALateCopyOverwritesANewerCommit) {
  t.CreateTopic();
  const auto link = t.cluster().NewLink();
  const auto consumer = t.NewConsumer(link->config());
  link->HoldNext(Request::kOffsetCommit);
  t.Await([&] { return consumer->Commit({{t.partition(), 3}}).ok(); });
  Ok(consumer->Commit({{t.partition(), 5}}));
  Ok(link->Release());
  Equal(t.CommittedOffset(), 3);
}

CONTRACT(Commit, OversizedMetadataIsRefused) {
  t.CreateTopic();
  const auto consumer = t.NewConsumer();
  Fails(consumer->Commit({{t.partition(), {1, std::string(4097, 'x')}}}), kOffsetMetadataTooLarge);
  Equal(t.CommittedOffset(), -1);
  Ok(consumer->Commit({{t.partition(), {1, std::string(4096, 'x')}}}));
}

CONTRACT(Commit, AMissingPartitionFailsAlone) {
  t.CreateTopic();
  Fails(t.NewConsumer()->Commit({{t.partition(0), 1}, {t.partition(9), 1}}),
        kUnknownTopicOrPartition);
  Equal(Ok(t.admin().ListGroupOffsets(t.name())), {{t.partition(0), 1}});
}

CONTRACT(Commit, AnOutsiderCannotCommitForALiveGroup) {
  t.CreateTopic();
  Member member(t);
  PollUntilEachOwns(t, {&member}, 1);
  Fails(t.NewConsumer()->Commit({{t.partition(), 1}}), kUnknownMemberId);
}

CONTRACT(Commit, AsyncReportsInALaterPoll) {
  t.Fill({"a", "b"});
  const auto consumer = t.NewAssigned();
  t.Read(*consumer, 2);
  Offsets reported;
  consumer->CommitAsync([&](const absl::Status& status, const Offsets& offsets) {
    if (status.ok()) reported = offsets;
  });
  AwaitCommit(t, 2);
  Equal(reported, {});
  t.Await([&] { return Ok(consumer->Poll(absl::Milliseconds(100))).empty() && !reported.empty(); });
  Equal(reported, {{t.partition(), 2}});
}

CONTRACT(Commit, CloseReportsAsyncCommitsInOrder) {
  t.CreateTopic();
  const auto consumer = t.NewAssigned();
  Ok(consumer->Committed({t.partition()}));
  std::vector<ErrorCode> codes;
  const auto note = [&](const absl::Status& status, const Offsets&) {
    codes.push_back(ErrorCodeOf(status));
  };
  consumer->CommitAsync({{t.partition(), {1, std::string(5000, 'x')}}}, note);
  consumer->CommitAsync({{t.partition(), 2}}, note);
  Ok(consumer->Close());
  Equal(codes, {kOffsetMetadataTooLarge, kNone});
  Equal(t.CommittedOffset(), 2);
}

CONTRACT(Commit, WithoutACoordinatorItFailsAfterTheSessionTimeout) {
  const auto link = t.cluster().NewLink();
  link->SetCut(true);
  const auto consumer = t.NewConsumer(Merged(link->config(), {{"session.timeout.ms", "2000"}}));
  Fails(consumer->Commit({{t.partition(), 1}}), kWaitCoord);
  Fails(consumer->Committed({t.partition()}, absl::Milliseconds(300)), kTimedOut);
}

CONTRACT(AutoCommit, CoversOnlyEarlierPolls) {
  t.Fill(Numbers(3));
  const auto consumer = t.NewAssigned(kAutomatic);
  t.Read(*consumer, 2);
  AwaitCommit(t, 1);
  t.env().Sleep(absl::Milliseconds(500));
  Equal(t.CommittedOffset(), 1);
}

CONTRACT(AutoCommit, CoversTheRecordInHandUnderTheLibrdkafkaPreset) {
  t.Fill(Numbers(3));
  const auto consumer = t.NewAssigned(
      Merged(kAutomatic, {{"preset", "librdkafka"}, {"auto.offset.reset", "earliest"}}));
  t.Read(*consumer, 2);
  AwaitCommit(t, 2);
}

CONTRACT(AutoCommit, ClosingLeavesOutTheLastPoll) { Equal(CommittedByClosing(t, {}), 1); }

CONTRACT(AutoCommit, ClosingCoversTheLastPollUnderTheJavaPreset) {
  Equal(CommittedByClosing(t, {{"preset", "java"}, {"auto.offset.reset", "earliest"}}), 2);
}

CONTRACT(AutoCommit, ClosingCommitsNothingWhenItIsOff) {
  Equal(CommittedByClosing(t, {{"enable.auto.commit", "false"}}), -1);
}

CONTRACT(AutoCommit, SendsOnlyWhatTheApplicationStored) {
  t.Fill(Numbers(3));
  const auto consumer = t.NewAssigned(Merged(kAutomatic, {{"enable.auto.offset.store", "false"}}));
  t.Read(*consumer, 3);
  Ok(consumer->StoreOffsets({{t.partition(), 1}}));
  AwaitCommit(t, 1);
  Ok(consumer->Close());
  Equal(t.CommittedOffset(), 1);
}

CONTRACT(AutoCommit, DoesNotUndoALaterManualCommit) {
  t.Fill(Numbers(3));
  const auto consumer = t.NewAssigned(kOnlyAtTheEnd);
  t.Read(*consumer, 3);
  Ok(consumer->Commit());
  Ok(consumer->Close());
  Equal(t.CommittedOffset(), 3);
}

CONTRACT(AutoCommit, ASeekForgetsTheStoredOffset) {
  t.Fill(Numbers(3));
  const auto consumer = t.NewAssigned(kOnlyAtTheEnd);
  t.Read(*consumer, 3);
  Ok(consumer->Seek(t.partition(), 0));
  Ok(consumer->Close());
  Equal(t.CommittedOffset(), -1);
}

CONTRACT(AutoCommit, ARevokeCommits) {
  t.Fill(Numbers(3));
  Member member(t, kOnlyAtTheEnd);
  PollUntil(t, {&member}, [&] { return member.records.size() == 3; });
  Ok(member->Unsubscribe());
  PollUntilEachOwns(t, {&member}, 0);
  AwaitCommit(t, 3);
}

CONTRACT_ON(OneBroker, Expiry, AnEmptyGroupIsForgotten) {
  t.Fill({"a"});
  Member member(t);
  PollUntil(t, {&member}, [&] { return !member.records.empty(); });
  Ok(member->Commit());
  Ok(member->Close());
  Equal(t.CommittedOffset(), 1);
  AwaitCommit(t, -1);
  t.Await(
      [&] { return ErrorCodeOf(t.admin().DescribeGroup(t.name()).status()) == kGroupIdNotFound; });
  Equal(Values(t.Read(*t.NewAssigned(), 1)), {"a"});
}

CONTRACT_ON(OneBroker, Expiry, ALiveGroupKeepsOnlyItsSubscribedTopics) {
  t.CreateTopic();
  const TopicPartition other{t.CreateTopic({}, "-other"), 0};
  Member member(t);
  PollUntilEachOwns(t, {&member}, 1);
  Ok(member->Commit({{t.partition(), 1}, {other, 1}}));
  PollUntil(t, {&member}, [&] { return !Ok(member->Committed({other})).contains(other); });
  Equal(t.CommittedOffset(), 1);
}

}  // namespace
}  // namespace ksim::contract
