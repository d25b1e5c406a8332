// Reading assigned partitions: positions, seeks, pauses and reset policies.

#include "conformance/contract/trial.h"

namespace ksim::contract {
namespace {

using enum ErrorCode;

const Config kNoReset = {{"auto.offset.reset", "error"}};

// A reset to the end is asynchronous, so this writes until something comes through.
Offset FirstOffsetOfNewWrites(Trial& t, Consumer& consumer) {
  const auto producer = t.NewProducer();
  Records records;
  t.Await([&] {
    Ok(t.Send(*producer, "new"));
    records = Ok(consumer.Poll(absl::Milliseconds(500)));
    return !records.empty();
  });
  Equal(records[0].value, "new");
  return records[0].offset;
}

CONTRACT(Consumer, StartsAtTheEarliestByDefault) {
  t.Fill({"a", "b"});
  const auto consumer = t.NewAssigned();
  Equal(consumer->Position(t.partition()), std::nullopt);
  Equal(OffsetsOf(t.Read(*consumer, 2)), {0, 1});
  Equal(consumer->Position(t.partition()), 2);
}

CONTRACT(Consumer, LatestSkipsWhatWasThere) {
  t.Fill({"a", "b"});
  True(FirstOffsetOfNewWrites(t, *t.NewAssigned({{"auto.offset.reset", "latest"}})) >= 2);
}

CONTRACT(Consumer, BothPresetsStartAtTheLatest) {
  t.Fill({"a", "b"});
  for (const char* preset : {"librdkafka", "java"}) {
    const Offset end = t.OffsetAt(OffsetQuery::Latest());
    True(FirstOffsetOfNewWrites(t, *t.NewReader({{"preset", preset}})) >= end);
  }
}

CONTRACT(Consumer, TheErrorPolicyReportsAMissingCommitAndASeekRecovers) {
  t.Fill({"a", "b"});
  const auto consumer = t.NewAssigned(kNoReset);
  Fails(t.AwaitPollError(*consumer), kAutoOffsetReset);
  Ok(consumer->Seek(t.partition(), 1));
  Equal(Values(t.Read(*consumer, 1)), {"b"});
}

CONTRACT(Consumer, ASeekBeforeTheFirstPollNeedsNoResetPolicy) {
  t.Fill({"a", "b", "c"});
  const auto consumer = t.NewAssigned(kNoReset);
  Ok(consumer->Seek(t.partition(), 2));
  Equal(consumer->Position(t.partition()), 2);
  Equal(Values(t.Read(*consumer, 1)), {"c"});
}

CONTRACT(Consumer, AnOffsetPastTheEndResets) {
  t.Fill({"a"});
  const auto consumer = t.NewReader();
  Ok(consumer->Seek(t.partition(), 50));
  Equal(Values(t.Read(*consumer, 1)), {"a"});
}

CONTRACT(Consumer, AnOffsetPastTheEndIsAnErrorUnderTheErrorPolicy) {
  t.Fill({"a"});
  const auto consumer = t.NewReader(kNoReset);
  Ok(consumer->Seek(t.partition(), 50));
  Fails(t.AwaitPollError(*consumer), kAutoOffsetReset);
}

CONTRACT(Consumer, SeekingBackRereads) {
  t.Fill({"a", "b", "c"});
  const auto consumer = t.NewAssigned();
  t.Read(*consumer, 3);
  Ok(consumer->Seek(t.partition(), 1));
  Equal(Values(t.Read(*consumer, 2)), {"b", "c"});
  Ok(consumer->Seek(t.partition(), kBeginning));
  Equal(consumer->Position(t.partition()), std::nullopt);
  Equal(Values(t.Read(*consumer, 3)), {"a", "b", "c"});
}

CONTRACT(Consumer, SeekingDropsWhatWasPrefetched) {
  t.Fill(Numbers(10));
  const auto consumer = t.NewReader({{"max.poll.records", "1"}});
  t.Read(*consumer, 1);
  Ok(consumer->Seek(t.partition(), 8));
  Equal(OffsetsOf(t.Read(*consumer, 2)), {8, 9});
}

CONTRACT(Consumer, SeekingToTheEndSkipsTheRest) {
  t.Fill({"a", "b"});
  const auto consumer = t.NewReader();
  Ok(consumer->Seek(t.partition(), kEnd));
  True(FirstOffsetOfNewWrites(t, *consumer) >= 2);
}

CONTRACT(Consumer, UnassignedPartitionsCannotBeSoughtOrPaused) {
  const auto consumer = t.NewConsumer();
  Fails(consumer->Seek(t.partition(), 0), kState);
  Fails(consumer->Pause({t.partition()}), kState);
  Fails(consumer->Resume({t.partition()}), kState);
}

CONTRACT(Consumer, ResumeGoesOnAfterTheLastRecordReturned) {
  t.Fill(Numbers(4));
  const auto consumer = t.NewAssigned({{"max.poll.records", "1"}});
  t.Read(*consumer, 1);
  Ok(consumer->Pause({t.partition()}));
  t.ExpectSilence(*consumer);
  Ok(consumer->Resume({t.partition()}));
  Equal(OffsetsOf(t.Read(*consumer, 3)), {1, 2, 3});
}

CONTRACT(Consumer, APauseLeavesOtherPartitionsFlowing) {
  t.CreateTopic({.partitions = 2});
  t.Write({"a"}, 0);
  t.Write({"b"}, 1);
  const auto consumer = t.NewConsumer();
  Ok(consumer->Assign({t.partition(0), t.partition(1)}));
  Ok(consumer->Pause({t.partition(0)}));
  Equal(Values(t.Read(*consumer, 1)), {"b"});
  Ok(consumer->Resume({t.partition(0)}));
  Equal(Values(t.Read(*consumer, 1)), {"a"});
}

CONTRACT(Consumer, ASeekWhilePausedTakesEffectOnResume) {
  t.Fill(Numbers(4));
  const auto consumer = t.NewReader();
  t.Read(*consumer, 4);
  Ok(consumer->Pause({t.partition()}));
  Ok(consumer->Seek(t.partition(), 2));
  t.ExpectSilence(*consumer);
  Ok(consumer->Resume({t.partition()}));
  Equal(OffsetsOf(t.Read(*consumer, 2)), {2, 3});
}

CONTRACT(Consumer, ResumingAnUnpausedPartitionRepeatsNothing) {
  t.Fill(Numbers(3));
  const auto consumer = t.NewReader({{"max.poll.records", "1"}});
  t.Read(*consumer, 1);
  Ok(consumer->Resume({t.partition()}));
  Equal(OffsetsOf(t.Read(*consumer, 2)), {1, 2});
}

CONTRACT(Consumer, APauseEndsWithTheAssignment) {
  t.Fill({"a"});
  const auto consumer = t.NewReader();
  Ok(consumer->Pause({t.partition()}));
  Ok(consumer->Assign({}));
  Ok(consumer->Assign({t.partition()}));
  Equal(Values(t.Read(*consumer, 1)), {"a"});
}

CONTRACT(Consumer, AssignKeepsThePlaceOfPartitionsThatStay) {
  t.CreateTopic({.partitions = 2});
  t.Write({"a"}, 0);
  t.Write({"b"}, 1);
  const auto consumer = t.NewReader();
  t.Read(*consumer, 1);
  Ok(consumer->Assign({t.partition(0), t.partition(1)}));
  Equal(Values(t.Read(*consumer, 1)), {"b"});
  t.ExpectSilence(*consumer);
}

CONTRACT(Consumer, APartitionAssignedAnewStartsAfresh) {
  t.Fill({"a", "b"});
  const auto consumer = t.NewReader();
  t.Read(*consumer, 2);
  Ok(consumer->Assign({}));
  Ok(consumer->Assign({t.partition()}));
  Equal(Values(t.ReadTo(*consumer, 2)), {"a", "b"});
}

CONTRACT(Consumer, PollReturnsAtMostMaxPollRecords) {
  t.Fill(Numbers(10));
  const auto consumer = t.NewReader({{"max.poll.records", "3"}});
  for (size_t seen = 0; seen < 10;) {
    const size_t count = t.Read(*consumer, 1).size();
    True(count <= 3);
    seen += count;
    Equal(consumer->Position(t.partition()), static_cast<Offset>(seen));
  }
}

CONTRACT(Consumer, ABatchLargerThanTheFetchLimitStillArrives) {
  const Strings values = {std::string(20'000, 'x'), "after"};
  t.Fill(values);
  True(Values(t.Read(*t.NewReader({{"max.partition.fetch.bytes", "1000"}}), 2)) == values);
}

CONTRACT(Consumer, ASmallPrefetchQueueLosesNothing) {
  t.CreateTopic();
  t.Write(*t.NewProducer({{"batch.num.messages", "10"}}), Numbers(100));
  const auto consumer =
      t.NewReader({{"queued.min.messages", "5"}, {"max.partition.fetch.bytes", "200"}});
  Equal(Values(t.Read(*consumer, 100)), Numbers(100));
}

CONTRACT(Consumer, RecordsOutliveTheirConsumer) {
  t.Fill({"a"});
  const Record record = t.Read(*t.NewReader(), 1).at(0);
  Equal(record.topic_partition(), t.partition());
  Equal(record.value, "a");
  Equal(record.leader_epoch, 0);
}

CONTRACT(Consumer, GroupCallsNeedAGroupId) {
  const auto consumer = t.NewConsumer({{"group.id", ""}});
  Fails(consumer->Subscribe({t.name()}), kInvalidGroupId);
  Fails(consumer->Commit(), kInvalidGroupId);
  Fails(consumer->Committed({t.partition()}), kInvalidGroupId);
}

CONTRACT(Consumer, AssignAndSubscribeDoNotMix) {
  t.CreateTopic();
  Fails(t.NewAssigned()->Subscribe({t.name()}), kState);
  const auto subscriber = t.NewConsumer();
  Ok(subscriber->Subscribe({t.name()}));
  Fails(subscriber->Assign({t.partition()}), kState);
}

CONTRACT(Consumer, AClosedConsumerRefusesCalls) {
  t.CreateTopic();
  const auto consumer = t.NewAssigned();
  Ok(consumer->Close());
  Ok(consumer->Close());
  Fails(consumer->Poll(absl::ZeroDuration()), kState);
  Fails(consumer->Commit(), kState);
  Equal(consumer->assignment(), {});
}

CONTRACT(Consumer, RidesOutALostConnectionWithoutAnError) {
  t.Fill({"a"});
  const auto link = t.cluster().NewLink();
  const auto consumer = t.NewReader(Merged(link->config(), {{"reconnect.backoff.max.ms", "500"}}));
  t.Read(*consumer, 1);
  link->SetCut(true);
  t.Elsewhere([](Trial& other) { other.Write({"b"}); });
  t.ExpectSilence(*consumer);
  link->SetCut(false);
  Equal(Values(t.Read(*consumer, 1)), {"b"});
}

}  // namespace
}  // namespace ksim::contract
