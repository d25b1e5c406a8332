// Record batches and their codecs, against bytes that Kafka 4.4's Java client wrote.

#include "sim/protocol/record_batch.h"

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sim/kernel/random.h"

namespace ksim::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;

constexpr std::string_view kJavasRecords =
    "26000000026b0a76616c756504026802780268010e00c701020100000e00d00f04000100";

std::string FromHex(std::string_view hex) {
  std::string bytes;
  EXPECT_TRUE(absl::HexStringToBytes(hex, &bytes));
  return bytes;
}

// What kJavasRecords holds.
BatchRef Sample(Codec codec) {
  BatchBuilder builder;
  builder.Add(1000, "k", "value", {{"h", "x"}, {"h", std::nullopt}});
  builder.Add(900, std::nullopt, "");
  builder.Add(2000, "", std::nullopt);
  return std::make_shared<const RecordBatch>(builder.Seal(codec));
}

std::vector<Record> RecordsOf(const StoredBatch& stored) {
  std::vector<Record> records;
  ForEachRecord(stored, [&](const Record& record) { records.push_back(record); });
  return records;
}

TEST(RecordBatch, HasJavasBytes) {
  const BatchRef batch = Sample(Codec::kNone);
  EXPECT_EQ(absl::BytesToHexString(batch->records()), kJavasRecords);
  EXPECT_EQ(batch->size_bytes(), 97);
  EXPECT_EQ(batch->max_timestamp_ms, 2000);
}

TEST(RecordBatch, AMarkerHasJavasBytes) {
  const BatchRef commit = MarkerBatch({7, 1}, {.commit = true, .coordinator_epoch = 5}, 0);
  EXPECT_EQ(absl::BytesToHexString(commit->records()), "2000000008000000010c00000000000500");
  EXPECT_TRUE(ReadMarker(*commit).commit);
  EXPECT_EQ(ReadMarker(*commit).coordinator_epoch, 5);
  EXPECT_FALSE(ReadMarker(*MarkerBatch({7, 1}, {.commit = false}, 0)).commit);
}

TEST(RecordBatch, OnlyTheFirstRecordMayExceedTheLimit) {
  constexpr int64_t kTwoRecords = RecordBatch::kHeaderBytes + 2 * 8;
  BatchBuilder builder;
  EXPECT_TRUE(builder.Add(0, std::nullopt, "a", {}, 1));
  EXPECT_FALSE(builder.Add(0, std::nullopt, "b", {}, kTwoRecords - 1));
  EXPECT_TRUE(builder.Add(0, std::nullopt, "b", {}, kTwoRecords));
  EXPECT_EQ(builder.Seal().size_bytes(), kTwoRecords);
}

TEST(RecordBatch, KeepsGapsAndTakesTheAppendTime) {
  BatchBuilder builder;
  builder.Add(1, "a", "");
  builder.SkipTo(200);
  builder.Add(2, "b", "");
  const auto records = RecordsOf({.batch = std::make_shared<const RecordBatch>(builder.Seal()),
                                  .base_offset = 10,
                                  .append_time_ms = 77});
  EXPECT_THAT(records, ElementsAre(Field(&Record::offset, 10), Field(&Record::offset, 210)));
  EXPECT_EQ(records[1].timestamp, absl::FromUnixMillis(77));
  EXPECT_EQ(records[1].timestamp_type, TimestampType::kLogAppendTime);
}

TEST(RecordBatch, SequencesWrapToZero) {
  EXPECT_EQ(AdvanceSequence(INT32_MAX, 1), 0);
  EXPECT_EQ(AdvanceSequence(INT32_MAX - 1, 5), 3);
}

TEST(Bytes, VarintsRoundTripAtEveryWidth) {
  for (int shift = 0; shift < 63; ++shift) {
    const int64_t power = int64_t{1} << shift;
    for (const int64_t value : {power - 1, power, -power, -power - 1, INT64_MIN, INT64_MAX}) {
      char buffer[10];
      const std::string_view bytes(buffer, PutVarint(buffer, value));
      EXPECT_EQ(bytes.size(), VarintSize(value));
      EXPECT_EQ(ByteReader(bytes).Varint(), value);
      ByteReader cut(bytes.substr(0, bytes.size() - 1));
      cut.Varint();
      EXPECT_FALSE(cut.ok());
    }
  }
}

struct Compressed {
  const char* codec;
  std::string_view by_java;
};

void PrintTo(const Compressed& compressed, std::ostream* out) { *out << compressed.codec; }

class Compression : public testing::TestWithParam<Compressed> {
 protected:
  const Codec codec_ = CodecNamed(GetParam().codec);
};

TEST_P(Compression, ReadsJavasBytes) {
  EXPECT_EQ(Decompress(codec_, FromHex(GetParam().by_java), 1000), FromHex(kJavasRecords));
}

TEST_P(Compression, RecordsSurviveItAndOutliveTheirBatch) {
  const std::vector<Record> records = RecordsOf({.batch = Sample(codec_)});
  ASSERT_EQ(records.size(), 3);
  EXPECT_EQ(records[0].value, "value");
  EXPECT_EQ(records[0].headers, (Headers{{"h", "x"}, {"h", std::nullopt}}));
  EXPECT_EQ(records[1].timestamp, absl::FromUnixMillis(900));
  EXPECT_EQ(records[1].key, std::nullopt);
  EXPECT_EQ(records[1].value, "");
  EXPECT_EQ(records[2].key, "");
  EXPECT_EQ(records[2].value, std::nullopt);
}

TEST_P(Compression, RoundTripsUpToTheLimitAndNoFurther) {
  Random random(1);
  for (const size_t size : {1, 63, 65'536, 300'000}) {
    for (const int letters : {1, 256}) {
      std::string bytes(size, '\0');
      for (char& byte : bytes) byte = static_cast<char>(random.Below(letters));
      const std::string packed = Compress(codec_, bytes);
      EXPECT_TRUE(Decompress(codec_, packed, size) == bytes) << size;
      EXPECT_FALSE(Decompress(codec_, packed, size - 1)) << size;
    }
  }
}

TEST_P(Compression, RefusesBytesThatAreCutShort) {
  const std::string packed = Compress(codec_, FromHex(kJavasRecords));
  for (size_t size = 0; size < packed.size(); ++size)
    EXPECT_FALSE(Decompress(codec_, packed.substr(0, size), 1000)) << size;
}

INSTANTIATE_TEST_SUITE_P(
    Codecs, Compression,
    testing::Values(
        Compressed{"gzip",
                   "1f8b08000000000000ff5363606060cae62a4bcc294d6561ca60aa60ca60e46338cec8c4c8c0c0"
                   "c770819f8581910100a182fd2924000000"},
        Compressed{"snappy",
                   "82534e4150505900000000010000000100000026248c26000000026b0a76616c75650402680278"
                   "0268010e00c701020100000e00d00f04000100"},
        Compressed{"lz4",
                   "04224d186040822400008026000000026b0a76616c756504026802780268010e00c70102010000"
                   "0e00d00f0400010000000000"},
        Compressed{"zstd",
                   "28b52ffd005820010026000000026b0a76616c756504026802780268010e00c701020100000e00"
                   "d00f04000100010000"}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace ksim::sim
