// The log: timestamps, size limits, retention, compaction and deleting records.

#include "conformance/contract/trial.h"

namespace ksim::contract {
namespace {

using enum ErrorCode;

// Every append that is stamped a second after its segment's first starts a new one.
const Config kCompacted = {
    {"cleanup.policy", "compact"}, {"segment.ms", "100"}, {"min.cleanable.dirty.ratio", "0"}};

absl::Time MinutesAgo(Trial& t, int minutes) {
  return absl::FromUnixMillis(absl::ToUnixMillis(t.env().Now())) - absl::Minutes(minutes);
}

void WriteStamped(Trial& t, const std::vector<absl::Time>& times) {
  const auto producer = t.NewProducer();
  for (const absl::Time time : times)
    Ok(producer->SendAndWait({.topic = t.name(), .timestamp = time}));
}

// One record a segment.
void WriteKeyed(Trial& t, const std::vector<std::pair<std::string, NullableBytes>>& entries) {
  const auto producer = t.NewProducer();
  absl::Time time = MinutesAgo(t, 10);
  for (const auto& [key, value] : entries) {
    time += absl::Seconds(1);
    Ok(producer->SendAndWait({.topic = t.name(), .key = key, .value = value, .timestamp = time}));
  }
}

void AwaitOffsets(Trial& t, const std::vector<Offset>& offsets, Where where = Where::current()) {
  t.Await([&] { return OffsetsOf(t.ReadAll()) == offsets; }, where);
}

CONTRACT(Timestamp, TheProducersIsKept) {
  t.CreateTopic();
  const absl::Time time = MinutesAgo(t, 5);
  WriteStamped(t, {time});
  const Record record = t.ReadAll().at(0);
  Equal(record.timestamp, time);
  Equal(record.timestamp_type, TimestampType::kCreateTime);
}

CONTRACT(Timestamp, DefaultsToTheTimeOfSending) {
  const absl::Time before = MinutesAgo(t, 1);
  t.Fill({"a"});
  const absl::Time stamped = t.ReadAll().at(0).timestamp;
  True(before <= stamped && stamped <= t.env().Now());
}

CONTRACT(Timestamp, LogAppendTimeReplacesIt) {
  t.CreateTopic({.config = {{"message.timestamp.type", "LogAppendTime"}}});
  const absl::Time before = MinutesAgo(t, 1);
  WriteStamped(t, {MinutesAgo(t, 600)});
  const Record record = t.ReadAll().at(0);
  True(record.timestamp >= before);
  Equal(record.timestamp_type, TimestampType::kLogAppendTime);
}

CONTRACT(Timestamp, MoreThanAnHourAheadIsRefused) {
  t.CreateTopic();
  const auto producer = t.NewProducer();
  Fails(producer->SendAndWait({.topic = t.name(), .timestamp = MinutesAgo(t, -90)}),
        kInvalidTimestamp);
  Equal(Ok(producer->SendAndWait({.topic = t.name(), .timestamp = MinutesAgo(t, -30)})).offset, 0);
}

CONTRACT(Timestamp, ATopicCanRefuseOldOnes) {
  t.CreateTopic({.config = {{"message.timestamp.before.max.ms", "600000"}}});
  Fails(t.NewProducer()->SendAndWait({.topic = t.name(), .timestamp = MinutesAgo(t, 20)}),
        kInvalidTimestamp);
}

CONTRACT(Timestamp, LookupFindsTheFirstRecordAtOrAfter) {
  t.CreateTopic();
  const absl::Time base = MinutesAgo(t, 60);
  WriteStamped(t, {base + absl::Seconds(10), base + absl::Seconds(30), base + absl::Seconds(20)});
  Equal(t.OffsetAt(OffsetQuery::At(base)), 0);
  Equal(t.OffsetAt(OffsetQuery::At(base + absl::Seconds(10))), 0);
  Equal(t.OffsetAt(OffsetQuery::At(base + absl::Seconds(15))), 1);
  Equal(t.OffsetAt(OffsetQuery::At(base + absl::Seconds(31))), -1);
  Equal(t.OffsetAt(OffsetQuery::MaxTimestamp()), 1);
}

CONTRACT(Size, TheTopicsLimitCountsTheWholeBatchToTheByte) {
  // A batch header takes 61 bytes, and this record's framing 9.
  t.CreateTopic({.config = {{"max.message.bytes", "1070"}}});
  const auto producer = t.NewProducer();
  Fails(t.Send(*producer, std::string(1001, 'x')), kMessageTooLarge);
  Equal(Ok(t.Send(*producer, std::string(1000, 'x'))).offset, 0);
}

CONTRACT(Size, TheLimitAppliesAfterCompression) {
  t.CreateTopic({.config = {{"max.message.bytes", "1000"}}});
  Equal(Ok(t.Send(*t.NewProducer({{"compression.type", "gzip"}}), std::string(50'000, 'x'))).offset,
        0);
}

CONTRACT(Size, TheBrokersDefaultLimitIsAboutAMebibyte) {
  t.CreateTopic();
  const auto producer = t.NewProducer({{"max.request.size", "2000000"}});
  Fails(t.Send(*producer, std::string(1'048'588, 'x')), kMessageTooLarge);
  Equal(Ok(t.Send(*producer, std::string(1'048'000, 'x'))).offset, 0);
}

CONTRACT(Retention, DeletesOldSegmentsAndKeepsTheRest) {
  t.CreateTopic({.config = {{"segment.ms", "60000"}}});
  WriteStamped(t, {MinutesAgo(t, 120), MinutesAgo(t, 120), MinutesAgo(t, 0)});
  Ok(t.admin().AlterTopicConfig(t.name(), {{"retention.ms", "3600000"}}));
  t.AwaitOffset(OffsetQuery::Earliest(), 2);
  Equal(OffsetsOf(t.ReadAll()), {2});
}

CONTRACT(Retention, CanEmptyALogWhoseOffsetsThenGoOn) {
  t.CreateTopic({.config = {{"retention.ms", "3600000"}}});
  WriteStamped(t, {MinutesAgo(t, 120)});
  t.AwaitOffset(OffsetQuery::Earliest(), 1);
  Equal(Ok(t.Send(*t.NewProducer(), "a")).offset, 1);
}

CONTRACT(Retention, BySizeKeepsAtLeastThatMuch) {
  t.CreateTopic({.config = {{"segment.bytes", "1048576"}, {"retention.bytes", "1000000"}}});
  const auto producer = t.NewProducer();
  for (int i = 0; i < 4; ++i) Ok(t.Send(*producer, std::string(600'000, 'x')));
  t.AwaitOffset(OffsetQuery::Earliest(), 2);
  Equal(OffsetsOf(t.ReadAll()), {2, 3});
}

CONTRACT(Compaction, KeepsEachKeysLastValueAtItsOffset) {
  t.CreateTopic({.config = kCompacted});
  WriteKeyed(t, {{"a", "1"}, {"b", "1"}, {"c", "1"}, {"b", "2"}, {"d", "1"}});
  AwaitOffsets(t, {0, 2, 3, 4});
  Equal(t.OffsetAt(OffsetQuery::Earliest()), 0);
  const auto consumer = t.NewReader();
  Ok(consumer->Seek(t.partition(), 1));
  Equal(OffsetsOf(t.Read(*consumer, 3)), {2, 3, 4});
}

CONTRACT(Compaction, SparesTheActiveSegment) {
  t.CreateTopic({.config = kCompacted});
  WriteKeyed(t, {{"a", "1"}, {"a", "2"}, {"a", "3"}});
  AwaitOffsets(t, {1, 2});
}

CONTRACT(Compaction, ATombstoneRemovesItsKeyAndStays) {
  t.CreateTopic({.config = kCompacted});
  WriteKeyed(t, {{"a", "1"}, {"a", std::nullopt}, {"b", "1"}});
  AwaitOffsets(t, {1, 2});
  Equal(Values(t.ReadAll()), {"null", "1"});
}

CONTRACT(Compaction, ATombstoneGoesAfterItsRetention) {
  t.CreateTopic({.config = Merged(kCompacted, {{"delete.retention.ms", "100"}})});
  WriteKeyed(t, {{"a", "1"}, {"a", std::nullopt}, {"b", "1"}});
  // The cleaner returns only to a log that has something new.
  const auto producer = t.NewProducer();
  t.Await([&] {
    Ok(producer->SendAndWait({.topic = t.name(), .key = "b", .value = "1"}));
    return t.ReadAll().at(0).key == "b";
  });
}

CONTRACT(Compaction, ARecordWithoutAKeyIsRefused) {
  t.CreateTopic({.config = kCompacted});
  Fails(t.Send(*t.NewProducer(), "a"), kInvalidRecord);
  Equal(t.OffsetAt(OffsetQuery::Latest()), 0);
}

CONTRACT(DeleteRecords, MovesTheLogStartEvenInsideABatch) {
  t.Fill(Numbers(5));
  Equal(Ok(t.admin().DeleteRecords(t.partition(), 3)), 3);
  Equal(t.OffsetAt(OffsetQuery::Earliest()), 3);
  Equal(OffsetsOf(t.ReadAll()), {3, 4});
  Equal(Ok(t.admin().DeleteRecords(t.partition(), 1)), 3);
  Equal(Ok(t.admin().DeleteRecords(t.partition(), kEnd)), 5);
}

CONTRACT(DeleteRecords, RefusesAnOffsetPastTheEnd) {
  t.Fill({"a"});
  Fails(t.admin().DeleteRecords(t.partition(), 2), kOffsetOutOfRange);
  Fails(t.admin().DeleteRecords(t.partition(7), 0), kUnknownTopicOrPartition);
}

CONTRACT(DeleteRecords, RefusesACompactedTopic) {
  t.CreateTopic({.config = kCompacted});
  Fails(t.admin().DeleteRecords(t.partition(), 0), kPolicyViolation);
}

CONTRACT(DeleteRecords, AnOvertakenCommitFollowsTheResetPolicy) {
  t.Fill(Numbers(5));
  Ok(t.admin().ResetGroupOffsets(t.name(), {{t.partition(), 1}}));
  Ok(t.admin().DeleteRecords(t.partition(), 3));
  Equal(OffsetsOf(t.Read(*t.NewAssigned(), 2)), {3, 4});
  Fails(t.AwaitPollError(*t.NewAssigned({{"auto.offset.reset", "error"}})), kAutoOffsetReset);
}

}  // namespace
}  // namespace ksim::contract
