// The codec, and its limits. What Kafka defines is checked by conformance/probes.

#include <filesystem>
#include <fstream>
#include <sstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sim/tests/wire/rig.h"
#include "sim/wire/batches.h"

namespace ksim::sim::wire {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
using testing::HasSubstr;

struct Sample {
  std::string name;
  NullableString note;
  int64_t newer = -1;
  std::optional<std::vector<int32_t>> numbers;
  std::vector<TopicPartition> partitions;
  int32_t tagged = 0;

  friend bool operator==(const Sample&, const Sample&) = default;
};

void Describe(Fields& f, Sample& sample) {
  f.Struct([&] {
    f(sample.name, sample.note);
    f.Since(1, sample.newer);
    f(sample.numbers);
    f.Partitions(sample.partitions, f.IdsSince(2));
    f.Tagged(3, sample.tagged != 0, [&] { f(sample.tagged); });
  });
}

class FieldsTest : public testing::Test {
 protected:
  std::string Write(Fields::Dialect dialect, Sample sample) {
    Output output;
    Fields out(dialect, ids_, output);
    Describe(out, sample);
    return out.ok() ? output.bytes : "refused";
  }

  std::optional<Sample> Read(Fields::Dialect dialect, std::string_view bytes) {
    Sample sample;
    Fields in(dialect, ids_, bytes);
    Describe(in, sample);
    return in.ok() ? std::optional(sample) : std::nullopt;
  }

 private:
  Rig rig_;
  TopicIds ids_{rig_.directory()};
};

TEST_F(FieldsTest, EachDialectHasItsOwnBytes) {
  const Sample sample{.name = "ab", .newer = 5, .partitions = {{"t", 1}}, .tagged = 9};
  EXPECT_EQ(Write({0, false}, sample),
            "\0\2ab"
            "\xff\xff"
            "\xff\xff\xff\xff"
            "\0\0\0\1"
            "\0\1t"
            "\0\0\0\1\0\0\0\1"s);
  EXPECT_EQ(Write({1, true}, sample),
            "\3ab"
            "\0"
            "\0\0\0\0\0\0\0\5"
            "\0"
            "\2\2t\2\0\0\0\1\0"
            "\1\3\4\0\0\0\11"s);
}

TEST_F(FieldsTest, OneDescriptionReadsWhatItWroteAndNoPrefixOfIt) {
  const Sample sample{"ab", "", 5, std::vector{1, 2}, {{"t", 0}, {"t", 1}}, 9};
  const std::string bytes = Write({2, true}, sample);
  EXPECT_EQ(Read({2, true}, bytes), sample);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_EQ(Read({2, true}, bytes.substr(0, size)), std::nullopt) << size;
}

TEST_F(FieldsTest, UnknownTagsAreSkipped) {
  const std::string tags =
      "\3"
      "\1\2xy"
      "\3\4\0\0\0\11"
      "\7\0"s;
  EXPECT_EQ(Read({0, true}, "\1\0\0\1"s + tags), Sample{.tagged = 9});
}

TEST_F(FieldsTest, ListsAndStringsHaveLimits) {
  Sample sample{.numbers = std::vector<int32_t>(Fields::kMaxElements)};
  EXPECT_EQ(Read({}, Write({}, sample)), sample);
  sample.numbers->push_back(0);
  EXPECT_EQ(Read({}, Write({}, sample)), std::nullopt);
  EXPECT_EQ(Write({}, {.name = std::string(INT16_MAX + 1, 'a')}), "refused");
}

TEST_F(FieldsTest, ALongNameCannotBeMultiplied) {
  const Sample sample{.partitions =
                          std::vector<TopicPartition>(3000, {std::string(30'000, 'a'), 0})};
  EXPECT_EQ(Read({}, Write({}, sample)), std::nullopt);
}

// Feeds `bytes` as far as there is room, and returns how many it took.
size_t Feed(FrameReader& reader, std::string_view bytes) {
  const std::span<char> room = reader.Room();
  const size_t copied = bytes.copy(room.data(), room.size());
  reader.OnFilled(copied);
  return copied;
}

TEST(FrameReader, FramesSurviveAnyCutOfTheStream) {
  const std::vector<std::string> sent = {"a", "", std::string(9'000'000, 'b') + "c", "de"};
  ByteWriter writer;
  for (const std::string& frame : sent) writer.Bytes(frame);
  const std::string stream = writer.Take();
  for (const size_t piece : {3, 4095, 1 << 24}) {
    FrameReader reader(10'000'000);
    std::vector<std::string> received;
    for (std::string_view rest = stream; received.size() < sent.size();) {
      const std::optional<Frame> frame = reader.Next().value();
      if (frame) received.emplace_back(frame->bytes);
      // Small pieces matter only around the lengths.
      const bool midway = rest.size() > 100'000 && stream.size() - rest.size() > 10'000;
      if (!frame) rest.remove_prefix(Feed(reader, rest.substr(0, midway ? piece + 90'000 : piece)));
    }
    EXPECT_TRUE(received == sent) << piece;
  }
}

TEST(FrameReader, AFalseLengthReservesLittle) {
  FrameReader reader(100'000'000);
  Feed(reader, ByteWriter().Count(100'000'000).Take());
  ASSERT_FALSE(reader.Next().value());
  EXPECT_LE(reader.Room().size(), 2 << 20);
}

ByteWriter Header(int16_t key, int16_t version) {
  ByteWriter header;
  header.Int<int16_t>(key).Int<int16_t>(version).Int<int32_t>(1).String("client");
  return header;
}

std::string Batch(Rig& rig, Codec codec, size_t value_bytes) {
  BatchBuilder builder;
  builder.Add(0, std::nullopt, std::string(value_bytes, 'v'));
  TopicIds ids(rig.directory());
  Output output;
  Fields out({}, ids, output);
  WriteBatches(out, {{std::make_shared<const RecordBatch>(builder.Seal(codec))}});
  std::string bytes;
  for (const std::string_view piece : output.Pieces()) bytes += piece;
  return bytes.substr(sizeof(int32_t));
}

// Sends each batch to partition 0 in one request of version 7.
std::vector<ErrorCode> Produce(Rig& rig, const std::vector<std::string>& batches) {
  ByteWriter request = Header(0, 7);
  request.String(std::nullopt)
      .Int<int16_t>(1)
      .Int<int32_t>(0)
      .Count(1)
      .String("t")
      .Count(batches.size());
  for (const std::string& batch : batches) request.Int<int32_t>(0).Bytes(batch);
  const std::string response = rig.Send(request.Take()).value();
  ByteReader reader(response);
  reader.Take(4 + 4 + 4 + 3);
  std::vector<ErrorCode> errors(reader.Count());
  for (ErrorCode& error : errors) {
    reader.Take(4);
    error = static_cast<ErrorCode>(reader.Int<int16_t>());
    reader.Take(3 * 8);
  }
  return errors;
}

TEST(Produce, ABombIsRefusedInEveryCodecAndItsNeighbourIsStored) {
  for (const Codec codec : {Codec::kGzip, Codec::kSnappy, Codec::kLz4, Codec::kZstd}) {
    Rig rig({{"socket.request.max.bytes"s, "100000"s}});
    EXPECT_THAT(Produce(rig, {Batch(rig, codec, 100'000), Batch(rig, codec, 40'000)}),
                testing::ElementsAre(ErrorCode::kUnknownServerError, ErrorCode::kNone));
  }
}

TEST(Produce, OneRequestsBatchesShareTheLimit) {
  Rig rig({{"socket.request.max.bytes"s, "100000"s}});
  const std::string batch = Batch(rig, Codec::kZstd, 60'000);
  EXPECT_THAT(Produce(rig, {batch, batch}),
              testing::ElementsAre(ErrorCode::kNone, ErrorCode::kUnknownServerError));
}

TEST(Produce, ALargeBatchIsNeverCopied) {
  Rig rig;
  const auto frame = std::make_shared<const std::string>(Batch(rig, Codec::kNone, 10'000));
  ProduceRequest::Partition write;
  BatchInspector(frame, 0, true).Read(*frame, write);
  TopicIds ids(rig.directory());
  Output output;
  Fields out({}, ids, output);
  WriteBatches(out, {{write.batch}});
  EXPECT_EQ(static_cast<const void*>(output.Pieces().at(1).data()),
            frame->data() + RecordBatch::kHeaderBytes);
}

TEST(Exchange, ARequestMayNameOnlySoManyGroups) {
  Rig rig;
  for (const size_t count : {Exchange::kMaxCalls, Exchange::kMaxCalls + 1}) {
    ByteWriter request = Header(15, 0);
    request.Count(count);
    for (size_t i = 0; i < count; ++i) request.String("g");
    EXPECT_EQ(rig.Send(request.Take()).has_value(), count == Exchange::kMaxCalls);
  }
  EXPECT_THAT(rig.complaint(), HasSubstr("DescribeGroups version 0"));
}

TEST(Fuzzing, NoSavedInputBreaksTheBroker) {
  int found = 0;
  for (const auto& entry : std::filesystem::directory_iterator("sim/tests/wire/saved")) {
    std::ostringstream input;
    input << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    Converse(input.str());
    ++found;
  }
  EXPECT_GT(found, 0);
}

}  // namespace
}  // namespace ksim::sim::wire
