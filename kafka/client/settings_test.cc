#include "kafka/client/settings.h"

#include "gmock/gmock.h"
#include "kafka/client/keys.h"

namespace ksim::client {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

ConsumerSettings Consumer(const Config& config) { return CheckConsumerConfig({}, config).value(); }
ProducerSettings Producer(const Config& config) { return CheckProducerConfig({}, config).value(); }

std::string ConsumerError(const Config& config) {
  return std::string(CheckConsumerConfig({}, config).status().message());
}
std::string ProducerError(const Config& config) {
  return std::string(CheckProducerConfig({}, config).status().message());
}

TEST(Keys, JavasSpellingsAreTranslated) {
  const Config java = {{"acks", "ALL"}, {"buffer.memory", "2048"}, {"max.request.size", "5000"}};
  const Config native = {
      {"acks", "-1"}, {"queue.buffering.max.kbytes", "2"}, {"message.max.bytes", "5000"}};
  EXPECT_EQ(Canonical(java, Role::kProducer).value(), native);
  EXPECT_THAT(Consumer({{"partition.assignment.strategy",
                         "org.apache.kafka.clients.consumer.RangeAssignor, RoundRobinAssignor"}})
                  .assignors,
              ElementsAre("range", "roundrobin"));
}

TEST(Keys, MistakesAreNamed) {
  EXPECT_THAT(ConsumerError({{"group_id", "a"}}), HasSubstr("did you mean \"group.id\"?"));
  EXPECT_THAT(ProducerError({{"linger.ms", "-1"}}), HasSubstr("from 0 to 900000"));
  EXPECT_THAT(ProducerError({{"linger.ms", "1"}, {"queue.buffering.max.ms", "2"}}),
              HasSubstr("two values"));
}

TEST(Keys, AJaasConfigIsExplainedAndNotQuoted) {
  const std::string error = ProducerError({{"sasl.jaas.config", "password=hunter2"}});
  EXPECT_THAT(error, HasSubstr("sasl.username"));
  EXPECT_THAT(error, Not(HasSubstr("hunter2")));
}

TEST(Keys, AnotherRolesKeysAreCheckedAndLeftOut) {
  EXPECT_FALSE(Producer({{"group.id", "a"}}).native.contains("group.id"));
  EXPECT_THAT(ProducerError({{"auto.offset.reset", "soon"}}), HasSubstr("auto.offset.reset"));
}

TEST(Settings, AClientsOwnWinOverTheEnvsUnderEitherName) {
  EXPECT_EQ(CheckProducerConfig({{"linger.ms", "1"}}, {{"queue.buffering.max.ms", "2"}})->linger,
            absl::Milliseconds(2));
}

TEST(Settings, DefaultsAreSafe) {
  const ProducerSettings producer = Producer({});
  EXPECT_TRUE(producer.idempotent);
  EXPECT_EQ(producer.acks, -1);
  EXPECT_EQ(producer.native.at("partitioner"), "murmur2_random");
  const ConsumerSettings consumer = Consumer({{"group.id", "a"}});
  EXPECT_TRUE(consumer.read_committed);
  EXPECT_EQ(consumer.offset_reset, OffsetReset::kEarliest);
  EXPECT_EQ(consumer.offset_store, OffsetStore::kNextPoll);
  EXPECT_EQ(consumer.native.at("enable.auto.offset.store"), "false");
}

TEST(Settings, PresetsRestoreEachClientsHabits) {
  const Config librdkafka = {{"preset", "librdkafka"}};
  EXPECT_FALSE(Producer(librdkafka).idempotent);
  EXPECT_FALSE(Producer(librdkafka).renew_epoch_after_resend);
  EXPECT_EQ(Producer(librdkafka).max_block, absl::ZeroDuration());
  EXPECT_EQ(Consumer(librdkafka).offset_store, OffsetStore::kHandOver);
  const Config java = {{"preset", "java"}};
  EXPECT_EQ(Producer(java).batch_bytes, 16384);
  EXPECT_EQ(Producer(java).delivery_timeout, absl::Minutes(2));
  EXPECT_FALSE(Consumer(java).read_committed);
}

TEST(Settings, WeakerDeliveryTurnsOffOnlyIdempotenceThatNobodyAskedFor) {
  EXPECT_FALSE(Producer({{"acks", "1"}}).idempotent);
  EXPECT_THAT(ProducerError({{"acks", "1"}, {"enable.idempotence", "true"}}),
              HasSubstr("acks=all"));
  EXPECT_THAT(ProducerError({{"acks", "1"}, {"transactional.id", "a"}}), HasSubstr("acks=all"));
}

TEST(Settings, ATransactionsTimeoutBoundsTheOthers) {
  const Config config = {{"transactional.id", "a"}, {"transaction.timeout.ms", "5000"}};
  EXPECT_EQ(Producer(config).delivery_timeout, absl::Seconds(5));
  EXPECT_EQ(Producer(config).socket_timeout, absl::Milliseconds(4900));
  EXPECT_THAT(ProducerError(Merged(config, {{"delivery.timeout.ms", "6000"}})),
              HasSubstr("at least delivery.timeout.ms"));
}

TEST(Settings, ContradictoryGroupSettingsAreRefused) {
  EXPECT_THAT(ConsumerError({{"max.poll.interval.ms", "1000"}}), HasSubstr("session.timeout.ms"));
  EXPECT_THAT(ConsumerError({{"group.protocol", "consumer"}, {"session.timeout.ms", "9000"}}),
              HasSubstr("the broker decides"));
  EXPECT_THAT(ConsumerError({{"partition.assignment.strategy", "range,cooperative-sticky"}}),
              HasSubstr("cannot mix"));
}

TEST(Settings, KsimsOwnKeysStayOutOfLibrdkafkaAndItsOwnAreListed) {
  const ConsumerSettings settings = Consumer({{"max.poll.records", "7"}, {"client.rack", "a"}});
  EXPECT_FALSE(settings.native.contains("max.poll.records"));
  EXPECT_THAT(settings.live_only_keys, ElementsAre("client.rack"));
}

}  // namespace
}  // namespace ksim::client
