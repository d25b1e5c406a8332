// What needs no running topology: serdes, settings, descriptions, and refusals.

#include "streams/streams.h"

#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "gmock/gmock.h"
#include "streams/settings.h"

namespace {

struct Celsius {
  int degrees = 0;
};

}  // namespace

template <>
struct ksim::streams::DefaultSerde<Celsius> {
  static Serde<Celsius> Get() {
    return {.serialize = [](const Celsius& value) { return std::to_string(value.degrees); },
            .deserialize = [](std::string_view text) -> absl::StatusOr<Celsius> {
              Celsius value;
              if (absl::SimpleAtoi(text, &value.degrees)) return value;
              return absl::InvalidArgumentError("not a temperature");
            }};
  }
};

namespace ksim::streams {
namespace {

using std::string;
using testing::AllOf;
using testing::HasSubstr;

template <typename T>
string Hex(const T& value, const Serde<T>& serde = DefaultSerde<T>::Get()) {
  const string bytes = serde.serialize(value);
  EXPECT_EQ(serde.serialize(serde.deserialize(bytes).value()), bytes);
  return absl::BytesToHexString(bytes);
}

TEST(Serdes, HaveJavasLayouts) {
  EXPECT_EQ(Hex<int32_t>(-2), "fffffffe");
  EXPECT_EQ(Hex<int64_t>(258), "0000000000000102");
  EXPECT_EQ(Hex(-1.5), "bff8000000000000");
  EXPECT_EQ(Hex(-std::nan("7")), "7ff8000000000000");
  EXPECT_EQ(Hex<int16_t>(-2), "fffe");
  EXPECT_EQ(Hex(-1.5F), "bfc00000");
  EXPECT_EQ(Hex(-std::nanf("7")), "7fc00000");
  EXPECT_EQ(Hex(true), "01");
  EXPECT_FALSE(DefaultSerde<bool>::Get().deserialize("\2").ok());
  EXPECT_EQ(Hex(Celsius{7}), "37");
  const Windowed<string> key{"a", {absl::FromUnixMillis(1), absl::FromUnixMillis(3)}};
  EXPECT_EQ(Hex(key, TimeWindowedSerde<string>(absl::Milliseconds(2))), "610000000000000001");
  EXPECT_EQ(Hex(key, SessionWindowedSerde<string>()), "6100000000000000030000000000000001");
  EXPECT_FALSE(SessionWindowedSerde<string>().deserialize("short").ok());
}

string Complaint(const Config& config) {
  return string(ClientConfig(Merged({{"application.id", "app"}}, config)).status().message());
}

TEST(Settings, MistakesAreNamed) {
  EXPECT_THAT(Complaint({{"comit.interval.ms", "1"}}), HasSubstr("\"commit.interval.ms\""));
  EXPECT_THAT(Complaint({{"producer.lingr.ms", "1"}}), HasSubstr("\"linger.ms\""));
  EXPECT_THAT(Complaint({{"processing.guarantee", "exactly_once"}}), HasSubstr("exactly_once_v2"));
  EXPECT_THAT(Complaint({{"num.stream.threads", "0"}}), HasSubstr("num.stream.threads"));
  EXPECT_THAT(Complaint({{"application.id", "../x"}}), HasSubstr("application.id"));
  EXPECT_THAT(Complaint({{"consumer.group.id", "x"}}), HasSubstr("named by application.id"));
  EXPECT_THAT(Complaint({{"acks", "1"}}), HasSubstr("idempotence"));
  EXPECT_THAT(ClientConfig({}).status().message(), HasSubstr("application.id"));
}

TEST(Settings, APrefixWinsUnderEitherOfASettingsNames) {
  const auto settings = internal::CheckSettings(
      {{"application.id", "app"},
       {"linger.ms", "1"},
       {"producer.queue.buffering.max.ms", "2"},
       {"topic.segment.ms", "3"},
       {"processing.exception.handler",
        "org.apache.kafka.streams.errors.LogAndContinueProcessingExceptionHandler"}});
  ASSERT_TRUE(settings.ok()) << settings.status();
  EXPECT_EQ(settings->producer.at("linger.ms"), "2");
  EXPECT_EQ(settings->topic.at("segment.ms"), "3");
  EXPECT_TRUE(settings->resume_after_processing);
  EXPECT_TRUE(settings->exactly_once);
}

TEST(Settings, AFileLeavesOnlyItsClientSettingsToTheEnv) {
  Builder builder;
  builder.Stream<string, string>("in").To("out");
  const auto configure = Configurable(builder.Build(), {{"application.id", "app"}});
  Config file = {{"bootstrap.servers", "kafka:9092"}, {"num.stream.threads", "2"}};
  EXPECT_TRUE(configure(file).ok());
  EXPECT_EQ(file, (Config{{"bootstrap.servers", "kafka:9092"}}));
  file["application.id"] = "a b";
  EXPECT_THAT(configure(file).status().message(), HasSubstr("application.id \"a b\""));
}

TEST(Topology, HasJavasGeneratedNames) {
  Builder builder;
  builder.Stream<string, string>("in")
      .GroupBy([](const string& value) { return value; })
      .Count()
      .ToStream()
      .To("out");
  const Topology topology = builder.Build();
  EXPECT_EQ(topology.Describe(), R"(Topologies:
  Sub-topology: 0
    Source: KSTREAM-SOURCE-0000000000 (topics: [in])
      --> KSTREAM-KEY-SELECT-0000000001
    Processor: KSTREAM-KEY-SELECT-0000000001 (stores: [])
      --> KSTREAM-SINK-0000000004
      <-- KSTREAM-SOURCE-0000000000
    Sink: KSTREAM-SINK-0000000004 (topic: KSTREAM-AGGREGATE-STATE-STORE-0000000002-repartition)
      <-- KSTREAM-KEY-SELECT-0000000001
  Sub-topology: 1
    Source: KSTREAM-SOURCE-0000000006 (topics: [KSTREAM-AGGREGATE-STATE-STORE-0000000002-repartition])
      --> KSTREAM-AGGREGATE-0000000003
    Processor: KSTREAM-AGGREGATE-0000000003 (stores: [KSTREAM-AGGREGATE-STATE-STORE-0000000002])
      --> KTABLE-TOSTREAM-0000000007
      <-- KSTREAM-SOURCE-0000000006
    Processor: KTABLE-TOSTREAM-0000000007 (stores: [])
      --> KSTREAM-SINK-0000000008
      <-- KSTREAM-AGGREGATE-0000000003
    Sink: KSTREAM-SINK-0000000008 (topic: out)
      <-- KTABLE-TOSTREAM-0000000007
)");
  EXPECT_THAT(
      topology.DescribeAsMermaid(),
      AllOf(HasSubstr("flowchart TB\n  subgraph s0"), HasSubstr("x0[/\"in\"/]\n  x0 --> n0\n"),
            HasSubstr("n2 --> x1\n  x1 --> n3\n"), HasSubstr("n4 -.- x2\n")));
}

struct Opaque {};

template <typename Add>
string Refusal(const Add& add) {
  Builder builder;
  add(builder, builder.Stream<string, string>("in"));
  return string(builder.Build().status().message());
}

TEST(Topology, MistakesAreRefusedByName) {
  using In = const KStream<string, string>&;
  EXPECT_THAT(Refusal([](Builder&, In in) { in.Named("x").To("out", {.name = "x"}); }),
              HasSubstr("two nodes are named \"x\""));
  EXPECT_THAT(Refusal([](Builder&, In in) { in.ToTable({"s"}).ToStream().ToTable({"s"}); }),
              HasSubstr("two stores are named \"s\""));
  EXPECT_THAT(Refusal([](Builder&, In in) { in.Repartition({"r"}).Repartition({"r"}); }),
              HasSubstr("two repartition topics are named \"r\""));
  EXPECT_THAT(Refusal([](Builder& builder, In) { builder.Table<string, string>("in"); }),
              HasSubstr("two sources read the topic \"in\""));
  EXPECT_THAT(Refusal([](Builder&, In in) { in.To("a b"); }), HasSubstr("\"a b\""));
  EXPECT_THAT(Refusal([](Builder&, In in) {
                in.MapValues([](const string&) { return Opaque(); }).To("out");
              }),
              AllOf(HasSubstr("topic out has no serde for its values"), HasSubstr("Opaque")));
  EXPECT_THAT(
      Refusal([](Builder&, In in) { in.GroupByKey().WindowedBy(TimeWindows{}).Count({"c"}); }),
      HasSubstr("the windows of c need a size"));
  EXPECT_THAT(Refusal([](Builder&, In in) { in.ToTable().Suppress(); }),
              HasSubstr("needs a time limit"));
  EXPECT_THAT(Refusal([](Builder&, In in) { in.Merge(Builder().Stream<string, string>("b")); }),
              HasSubstr("two builders"));
}

template <typename F>
constexpr bool kFilterTakes = requires(KStream<string, int64_t> stream, F f) { stream.Filter(f); };
static_assert(kFilterTakes<bool (*)(int64_t)> && !kFilterTakes<bool (*)(const string&)>);
static_assert(!kFilterTakes<string (*)(int64_t)>);

template <typename Initial, typename F>
constexpr bool kAggregateTakes = requires(GroupedStream<string, double> grouped, Initial initial,
                                          F f) { grouped.Aggregate(initial, f); };
static_assert(kAggregateTakes<double, double (*)(double, double)>);
static_assert(!kAggregateTakes<int, double (*)(double, double)>);
static_assert(kAggregateTakes<const char*, string (*)(double, const string&)>);

}  // namespace
}  // namespace ksim::streams
