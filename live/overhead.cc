// Measures what Env costs over bare librdkafka, with the same settings on the same broker.
//
//   ./bazelw run //live:overhead -- 127.0.0.1:9092

#include <algorithm>
#include <ctime>
#include <functional>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "fmt/format.h"
#include "kafka/client/settings.h"
#include "librdkafka/rdkafka.h"
#include "live/live.h"

namespace ksim::live {
namespace {

constexpr int kRecords = 2'000'000;
constexpr int kRounds = 9;
constexpr std::string_view kKey = "0123456789";
const std::string kValue(100, 'v');
const Config kConsumerConfig = {{"group.id", "ksim-overhead"}, {"enable.auto.commit", "false"}};

rd_kafka_t* NewBareClient(rd_kafka_type_t type, const Config& native) {
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  for (const auto& [key, value] : native) {
    ABSL_CHECK_EQ(rd_kafka_conf_set(conf, key.c_str(), value.c_str(), nullptr, 0),
                  RD_KAFKA_CONF_OK);
  }
  if (type == RD_KAFKA_PRODUCER) {
    rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
      ABSL_CHECK_EQ(message->err, RD_KAFKA_RESP_ERR_NO_ERROR);
    });
  }
  return rd_kafka_new(type, conf, nullptr, 0);
}

void ProduceBare(const Config& base, const std::string& name) {
  rd_kafka_t* client =
      NewBareClient(RD_KAFKA_PRODUCER, client::CheckProducerConfig(base, {})->native);
  rd_kafka_topic_t* topic = rd_kafka_topic_new(client, name.c_str(), nullptr);
  for (int i = 0; i < kRecords; ++i) {
    while (rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY,
                            const_cast<char*>(kValue.data()), kValue.size(), kKey.data(),
                            kKey.size(), nullptr) != 0) {
      rd_kafka_poll(client, 100);
    }
    if (i % 1024 == 0) rd_kafka_poll(client, 0);
  }
  rd_kafka_flush(client, -1);
  rd_kafka_topic_destroy(topic);
  rd_kafka_destroy(client);
}

void Produce(Env& env, const std::string& topic) {
  const auto producer = env.NewProducer().value();
  for (int i = 0; i < kRecords; ++i) {
    ABSL_CHECK_OK(producer->Send({.topic = topic, .key = kKey, .value = kValue}));
  }
  ABSL_CHECK_OK(producer->Flush());
}

void ConsumeBare(const Config& base, const std::string& topic) {
  rd_kafka_t* client =
      NewBareClient(RD_KAFKA_CONSUMER, client::CheckConsumerConfig(base, kConsumerConfig)->native);
  rd_kafka_topic_partition_list_t* list = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(list, topic.c_str(), 0);
  rd_kafka_assign(client, list);
  rd_kafka_topic_partition_list_destroy(list);
  for (int seen = 0; seen < kRecords;) {
    rd_kafka_message_t* message = rd_kafka_consumer_poll(client, 60'000);
    ABSL_CHECK(message != nullptr);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR && message->len == kValue.size()) ++seen;
    rd_kafka_message_destroy(message);
  }
  rd_kafka_destroy(client);
}

void Consume(Env& env, const std::string& topic) {
  const auto consumer = env.NewConsumer(kConsumerConfig).value();
  ABSL_CHECK_OK(consumer->Assign({{topic, 0}}));
  for (int seen = 0; seen < kRecords;) {
    const std::vector<Record> records = consumer->Poll(absl::Minutes(1)).value();
    for (const Record& record : records) ABSL_CHECK(record.value->size() == kValue.size());
    seen += static_cast<int>(records.size());
  }
}

class Timings {
 public:
  void Measure(const std::function<void()>& job) {
    const absl::Time start = absl::Now();
    const std::clock_t processor_start = std::clock();
    job();
    processor_s_.push_back(static_cast<double>(std::clock() - processor_start) / CLOCKS_PER_SEC);
    wall_s_.push_back(absl::ToDoubleSeconds(absl::Now() - start));
  }

  void Print(std::string_view job, const Timings& bare) const {
    fmt::print("{}: wall {:.2f} s against {:.2f} s bare; processor {:.2f} s against {:.2f} s\n",
               job, Median(wall_s_), Median(bare.wall_s_), Median(processor_s_),
               Median(bare.processor_s_));
  }

 private:
  static double Median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
  }

  std::vector<double> wall_s_;
  std::vector<double> processor_s_;
};

absl::Status Compare(const Config& base) {
  KSIM_ASSIGN_OR_RETURN(const auto env, NewEnv(base));
  KSIM_ASSIGN_OR_RETURN(const auto admin, env->NewAdmin());
  // A new cluster takes a moment to set up its group coordinator.
  KSIM_RETURN_IF_ERROR(admin->ListGroupOffsets("ksim-overhead").status());
  Timings produce, produce_bare, consume, consume_bare;
  for (int round = 0; round < kRounds; ++round) {
    const std::string topic = absl::StrCat("ksim-overhead-", env->Random());
    KSIM_RETURN_IF_ERROR(admin->CreateTopic(topic, {.partitions = 1}));
    env->Sleep(absl::Milliseconds(500));
    produce_bare.Measure([&] { ProduceBare(base, topic); });
    produce.Measure([&] { Produce(*env, topic); });
    consume_bare.Measure([&] { ConsumeBare(base, topic); });
    consume.Measure([&] { Consume(*env, topic); });
    KSIM_RETURN_IF_ERROR(admin->DeleteTopic(topic));
  }
  fmt::print("{} records of {} bytes, median of {} rounds\n", kRecords, kValue.size(), kRounds);
  produce.Print("produce", produce_bare);
  consume.Print("consume", consume_bare);
  return absl::OkStatus();
}

}  // namespace
}  // namespace ksim::live

int main(int argc, char** argv) {
  const absl::Status status = argc == 2 ? ksim::live::Compare({{"bootstrap.servers", argv[1]}})
                                        : absl::InvalidArgumentError("usage: overhead HOST:PORT");
  if (!status.ok()) fmt::print(stderr, "{}\n", status.message());
  return status.ok() ? 0 : 1;
}
