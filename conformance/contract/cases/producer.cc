// Sending: records, batches, buffers, reports, partitioners and retries.

#include <set>

#include "conformance/contract/trial.h"
#include "kafka/partitioner.h"

namespace ksim::contract {
namespace {

using enum ErrorCode;

// Long enough that only a flush or a full batch sends anything.
const Config kLingering = {{"linger.ms", "200000"}};

int32_t PartitionOf(Trial& t, const Config& config, std::string_view key) {
  return Ok(t.NewProducer(config)->SendAndWait({.topic = t.name(), .key = key})).partition;
}

CONTRACT(Producer, OffsetsCountFromZeroInEachPartition) {
  t.CreateTopic({.partitions = 2});
  const auto producer = t.NewProducer();
  Equal(Ok(t.Send(*producer, "a")).offset, 0);
  Equal(Ok(t.Send(*producer, "b")).offset, 1);
  const Delivery other = Ok(producer->SendAndWait({.topic = t.name(), .partition = 1}));
  Equal(other.partition, 1);
  Equal(other.offset, 0);
}

CONTRACT(Producer, NullAndEmptyStayApart) {
  t.CreateTopic();
  const auto producer = t.NewProducer();
  Ok(producer->Send({.topic = t.name(), .key = std::string_view()}));
  Ok(producer->SendAndWait({.topic = t.name(), .value = std::string_view()}));
  const Records records = t.ReadAll();
  Equal(records.at(0).key, "");
  Equal(records.at(0).value, std::nullopt);
  Equal(records.at(1).key, std::nullopt);
  Equal(records.at(1).value, "");
}

CONTRACT(Producer, BinaryDataAndRepeatedHeadersSurvive) {
  const std::string bytes("\0\xff\n", 3);
  const Headers headers = {{"a", bytes}, {"b", std::nullopt}, {"a", ""}};
  Ok(t.NewProducer()->SendAndWait(
      {.topic = t.CreateTopic(), .key = bytes, .value = bytes, .headers = headers}));
  const Record record = t.ReadAll().at(0);
  Equal(record.topic, t.name());
  Equal(record.key, bytes);
  Equal(record.value, bytes);
  True(record.headers == headers);
}

CONTRACT(Producer, OrderHoldsAcrossManyBatches) {
  t.CreateTopic();
  t.Write(*t.NewProducer({{"batch.num.messages", "20"}}), Numbers(2000));
  Equal(Values(t.ReadAll()), Numbers(2000));
}

CONTRACT(Producer, EveryCodecRoundTrips) {
  t.CreateTopic();
  Strings expected;
  for (const char* codec : {"gzip", "snappy", "lz4", "zstd"}) {
    expected.push_back(std::string(5000, 'x') + codec);
    Ok(t.Send(*t.NewProducer({{"compression.type", codec}}), expected.back()));
  }
  True(Values(t.ReadAll()) == expected);
}

CONTRACT(Producer, AcksZeroLearnsNoOffset) {
  t.CreateTopic();
  const auto producer = t.NewProducer({{"acks", "0"}});
  Equal(Ok(t.Send(*producer, "a")).offset, -1);
  Equal(Values(t.Read(*t.NewReader(), 1)), {"a"});
}

CONTRACT(Producer, AcksOneLearnsItsOffset) {
  t.Fill({"a"});
  Equal(Ok(t.Send(*t.NewProducer({{"acks", "1"}}), "b")).offset, 1);
}

CONTRACT(Producer, AcksTwoIsRefused) {
  t.CreateTopic();
  Fails(t.Send(*t.NewProducer({{"acks", "2"}}), "a"), kInvalidRequiredAcks);
  Equal(t.OffsetAt(OffsetQuery::Latest()), 0);
}

CONTRACT(Producer, LingerHoldsRecordsUntilFlush) {
  t.CreateTopic();
  const auto producer = t.NewProducer(kLingering);
  Ok(producer->Send({.topic = t.name(), .value = "a"}));
  producer->Poll(absl::Seconds(1));
  Equal(t.OffsetAt(OffsetQuery::Latest()), 0);
  Ok(producer->Flush());
  Equal(t.OffsetAt(OffsetQuery::Latest()), 1);
}

CONTRACT(Producer, AFullBatchDoesNotLinger) {
  t.CreateTopic();
  const auto producer = t.NewProducer(Merged(kLingering, {{"batch.num.messages", "3"}}));
  Ok(t.Send(*producer, "first"));
  for (const std::string& value : Numbers(3)) {
    Ok(producer->Send({.topic = t.name(), .value = value}));
  }
  t.AwaitOffset(OffsetQuery::Latest(), 4);
}

CONTRACT(Producer, RecordsGoOutWithoutPolling) {
  const auto producer = t.NewProducer();
  Ok(producer->Send({.topic = t.CreateTopic(), .value = "a"}));
  t.AwaitOffset(OffsetQuery::Latest(), 1);
}

CONTRACT(Producer, TheDestructorFlushesAndCallsNoCallback) {
  bool called = false;
  Ok(t.NewProducer(kLingering)->Send({.topic = t.CreateTopic(), .value = "a"}, [&](const auto&) {
    called = true;
  }));
  True(!called);
  Equal(Values(t.ReadAll()), {"a"});
}

CONTRACT(Producer, CallbacksRunInOrderAndOnlyInsideACall) {
  t.CreateTopic();
  const auto producer = t.NewProducer();
  std::vector<Offset> offsets;
  for (int i = 0; i < 3; ++i) {
    Ok(producer->Send({.topic = t.name()},
                      [&](const auto& delivery) { offsets.push_back(Ok(delivery).offset); }));
  }
  t.AwaitOffset(OffsetQuery::Latest(), 3);
  Equal(offsets, {});
  t.Await([&] {
    producer->Poll(absl::Milliseconds(100));
    return offsets.size() == 3;
  });
  Equal(offsets, {0, 1, 2});
}

CONTRACT(Producer, ACallbackMaySendButNotFlush) {
  t.CreateTopic();
  const auto producer = t.NewProducer();
  Ok(producer->Send({.topic = t.name(), .value = "a"}, [&](const auto&) {
    Ok(producer->Send({.topic = t.name(), .value = "b"}));
    Fails(producer->Flush(), kState);
  }));
  Ok(producer->Flush());
  Equal(Values(t.ReadAll()), {"a", "b"});
}

CONTRACT(Producer, AFullBufferFailsAfterMaxBlock) {
  t.CreateTopic();
  const auto producer = t.NewProducer(
      Merged(kLingering, {{"queue.buffering.max.messages", "2"}, {"max.block.ms", "200"}}));
  Ok(producer->Send({.topic = t.name()}));
  Ok(producer->Send({.topic = t.name()}));
  bool called = false;
  Fails(producer->Send({.topic = t.name()}, [&](const auto&) { called = true; }), kQueueFull);
  Ok(producer->Flush());
  True(!called);
  Equal(Ok(t.Send(*producer, "room")).offset, 2);
}

CONTRACT(Producer, TheBufferAlsoCountsBytes) {
  t.CreateTopic();
  const auto producer =
      t.NewProducer(Merged(kLingering, {{"buffer.memory", "1024"}, {"max.block.ms", "0"}}));
  const std::string value(600, 'x');
  Ok(producer->Send({.topic = t.name(), .value = value}));
  Fails(producer->Send({.topic = t.name(), .value = value}), kQueueFull);
}

CONTRACT(Producer, SendWaitsForRoom) {
  t.CreateTopic();
  t.Write(*t.NewProducer({{"queue.buffering.max.messages", "5"}}), Numbers(40));
  Equal(Values(t.ReadAll()), Numbers(40));
}

CONTRACT(Producer, AFailureWithoutCallbackIsTheNextFlushesError) {
  t.CreateTopic({.config = {{"max.message.bytes", "200"}}});
  const auto producer = t.NewProducer({{"enable.idempotence", "false"}});
  Ok(producer->Send({.topic = t.name(), .value = std::string(500, 'x')}));
  Fails(producer->Flush(), kMessageTooLarge);
  Ok(producer->Flush());
}

CONTRACT(Producer, TheClientRefusesAnOversizedRecordItself) {
  t.CreateTopic();
  const auto producer = t.NewProducer({{"max.request.size", "1000"}});
  Fails(producer->Send({.topic = t.name(), .value = std::string(1000, 'x')}), kMessageTooLarge);
  Fails(producer->Send({.topic = t.name(), .headers = {{"h", std::string(1000, 'x')}}}),
        kMessageTooLarge);
  Equal(Ok(t.Send(*producer, std::string(900, 'x'))).offset, 0);
}

CONTRACT(Producer, AMissingPartitionIsRefused) {
  t.CreateTopic();
  const auto producer = t.NewProducer({{"topic.metadata.propagation.max.ms", "0"}});
  Ok(t.Send(*producer, "a"));
  Fails(producer->SendAndWait({.topic = t.name(), .partition = 1}), kUnknownPartition);
}

CONTRACT(Producer, CreatesAMissingTopic) {
  Equal(Ok(t.NewProducer()->SendAndWait({.topic = t.name()})).offset, 0);
  Ok(t.cluster().AwaitMetadata(t.name()));
  const TopicDescription topic = Ok(t.admin().DescribeTopic(t.name()));
  Equal(topic.partitions.size(), 1);
  Equal(topic.partitions[0].replicas.size(), 3);
}

CONTRACT(Producer, AMissingTopicFailsWhenCreationIsOff) {
  const auto producer = t.NewProducer(
      {{"allow.auto.create.topics", "false"}, {"topic.metadata.propagation.max.ms", "500"}});
  Fails(producer->SendAndWait({.topic = t.name()}), kUnknownTopicOrPartition);
}

CONTRACT(Producer, AnIllegalTopicNameFails) {
  Fails(t.NewProducer()->SendAndWait({.topic = "no spaces"}), kInvalidTopicException);
}

CONTRACT(Producer, ThreadsShareOneProducer) {
  t.CreateTopic();
  const auto producer = t.NewProducer();
  std::vector<absl::StatusOr<Delivery>> deliveries(4);
  {
    std::vector<std::unique_ptr<Thread>> threads;
    threads.reserve(deliveries.size());
    for (auto& delivery : deliveries) {
      threads.push_back(t.env().Spawn("sender", [&] { delivery = t.Send(*producer, "a"); }));
    }
  }
  std::set<Offset> offsets;
  for (const auto& delivery : deliveries) offsets.insert(Ok(delivery).offset);
  Equal(offsets, {0, 1, 2, 3});
}

CONTRACT(Producer, FlushTimesOutWhileCutOffAndTheRecordStillArrives) {
  t.CreateTopic();
  const auto link = t.cluster().NewLink();
  link->SetCut(true);
  const auto producer =
      t.NewProducer(Merged(link->config(), {{"reconnect.backoff.max.ms", "500"}}));
  Ok(producer->Send({.topic = t.name(), .value = "a"}));
  const absl::Status flushed = producer->Flush(absl::Milliseconds(500));
  link->SetCut(false);
  Fails(flushed, kTimedOut);
  Ok(producer->Flush());
  Equal(Values(t.ReadAll()), {"a"});
}

CONTRACT(Partitioner, Murmur2IsTheDefault) {
  t.CreateTopic({.partitions = 4});
  const auto producer = t.NewProducer();
  for (const char* key : {"", "a", "ab", "abc", "abcd", "a longer key \xff"}) {
    Equal(Ok(producer->SendAndWait({.topic = t.name(), .key = key})).partition,
          Murmur2Partition(key, 4));
  }
}

CONTRACT(Partitioner, PresetsDisagreeAboutAKey) {
  t.CreateTopic({.partitions = 15, .replication_factor = 1});
  Equal(PartitionOf(t, {{"preset", "java"}}, "TT0124"), 10);
  Equal(PartitionOf(t, {{"preset", "librdkafka"}}, "TT0124"), 9);
  Equal(PartitionOf(t, {{"preset", "librdkafka"}, {"partitioner", "murmur2"}}, "TT0124"), 10);
}

CONTRACT(Partitioner, Fnv1aHashesTheKey) {
  t.CreateTopic({.partitions = 7, .replication_factor = 1});
  // FNV-1a of "a" is 0xe40c292c, which is taken as signed and made positive.
  Equal(PartitionOf(t, {{"partitioner", "fnv1a"}}, "a"), 0x1bf3d6d4 % 7);
}

CONTRACT(Partitioner, KeylessRecordsSpread) {
  t.CreateTopic({.partitions = 2});
  const auto producer = t.NewProducer({{"sticky.partitioning.linger.ms", "0"}});
  std::set<int32_t> used;
  t.Await([&] {
    used.insert(Ok(producer->SendAndWait({.topic = t.name()})).partition);
    return used.size() == 2;
  });
}

CONTRACT(Partitioner, KeylessRecordsStickForAWhile) {
  t.CreateTopic({.partitions = 4});
  const auto producer = t.NewProducer({{"sticky.partitioning.linger.ms", "900000"}});
  std::set<int32_t> used;
  for (int i = 0; i < 10; ++i)
    used.insert(Ok(producer->SendAndWait({.topic = t.name()})).partition);
  Equal(used.size(), 1);
}

// Returns the offset that the producer was told, with its first reply lost.
Offset SendAcrossALostReply(Trial& t, const Config& config) {
  t.CreateTopic();
  const auto link = t.cluster().NewLink();
  link->LoseNextReply(Request::kProduce);
  const Offset offset = Ok(t.Send(*t.NewProducer(Merged(link->config(), config)), "a")).offset;
  t.AwaitOffset(OffsetQuery::Latest(), offset + 1);
  return offset;
}

CONTRACT(Idempotence, ALostReplyDuplicatesNothing) {
  Equal(SendAcrossALostReply(t, {}), 0);
  Equal(Values(t.ReadAll()), {"a"});
}

CONTRACT(Idempotence, ALostReplyDuplicatesUnderTheLibrdkafkaPreset) {
  Equal(SendAcrossALostReply(t, {{"preset", "librdkafka"}}), 1);
  Equal(Values(t.ReadAll()), {"a", "a"});
}

CONTRACT(Idempotence, ALateCopyOfABatchIsRecognised) {
  t.CreateTopic();
  const auto link = t.cluster().NewLink();
  link->HoldNext(Request::kProduce);
  const auto producer = t.NewProducer(link->config());
  Equal(Ok(t.Send(*producer, "a")).offset, 0);
  Equal(Ok(t.Send(*producer, "b")).offset, 1);
  Ok(link->Release());
  Equal(Values(t.ReadAll()), {"a", "b"});
}

CONTRACT(Idempotence, WithoutItALateCopyIsAppended) {
  t.CreateTopic();
  const auto link = t.cluster().NewLink();
  link->HoldNext(Request::kProduce);
  const auto producer = t.NewProducer(Merged(link->config(), {{"enable.idempotence", "false"}}));
  Ok(t.Send(*producer, "a"));
  Ok(t.Send(*producer, "b"));
  Ok(link->Release());
  Equal(Values(t.Read(*t.NewReader(), 3)), {"a", "b", "a"});
}

CONTRACT(Idempotence, TheProducerGoesOnAfterARefusedBatch) {
  t.CreateTopic({.config = {{"max.message.bytes", "200"}}});
  const auto producer = t.NewProducer();
  Ok(t.Send(*producer, "a"));
  Fails(t.Send(*producer, std::string(500, 'x')), kMessageTooLarge);
  Equal(Ok(t.Send(*producer, "b")).offset, 1);
}

}  // namespace
}  // namespace ksim::contract
