#include "sim/protocol/record_batch.h"

#include <algorithm>
#include <utility>

#include "absl/log/absl_check.h"

namespace ksim::sim {
namespace {

size_t FieldSize(NullableBytes bytes) {
  return bytes ? VarintSize(std::ssize(*bytes)) + bytes->size() : 1;
}

char* PutField(char* out, NullableBytes bytes) {
  if (!bytes) return PutVarint(out, -1);
  return std::ranges::copy(*bytes, PutVarint(out, std::ssize(*bytes))).out;
}

}  // namespace

bool BatchBuilder::Add(int64_t timestamp_ms, NullableBytes key, NullableBytes value,
                       const Headers& headers, int64_t max_bytes) {
  const bool first = batch_.record_count == 0;
  if (first) batch_.base_timestamp_ms = timestamp_ms;
  const int64_t timestamp_delta =
      static_cast<int64_t>(static_cast<uint64_t>(timestamp_ms) - batch_.base_timestamp_ms);
  const int32_t offset_delta = batch_.last_offset_delta + 1;

  size_t length = 1 + VarintSize(timestamp_delta) + VarintSize(offset_delta) + FieldSize(key) +
                  FieldSize(value) + VarintSize(std::ssize(headers));
  for (const Header& header : headers) length += FieldSize(header.key) + FieldSize(header.value);
  const auto size = static_cast<int64_t>(VarintSize(static_cast<int64_t>(length)) + length);
  if (!first && batch_.size_bytes() + size > max_bytes) return false;

  std::string& records = batch_.own_records;
  const size_t start = records.size();
  records.resize(start + size);
  char* out = PutVarint(records.data() + start, static_cast<int64_t>(length));
  *out++ = 0;  // Attributes, of which there are none.
  out = PutVarint(PutVarint(out, timestamp_delta), offset_delta);
  out = PutVarint(PutField(PutField(out, key), value), std::ssize(headers));
  for (const Header& header : headers) out = PutField(PutField(out, header.key), header.value);

  ++batch_.record_count;
  batch_.last_offset_delta = offset_delta;
  batch_.max_timestamp_ms = std::max(batch_.max_timestamp_ms, timestamp_ms);
  return true;
}

RecordBatch BatchBuilder::Seal(Codec codec) {
  RecordBatch batch = std::exchange(batch_, {});
  std::string& records = batch.own_records;
  if (codec != Codec::kNone) records = Compress(codec, records);
  batch.codec = codec;
  if (records.capacity() > records.size() * 9 / 8) records.shrink_to_fit();
  return batch;
}

BatchRef MarkerBatch(ProducerEpoch producer, Marker marker, int64_t timestamp_ms) {
  BatchBuilder builder;
  builder.Add(timestamp_ms, ByteWriter().Int<int16_t>(0).Int<int16_t>(marker.commit ? 1 : 0).Take(),
              ByteWriter().Int<int16_t>(0).Int<int32_t>(marker.coordinator_epoch).Take());
  RecordBatch batch = builder.Seal();
  batch.producer = producer;
  batch.transactional = batch.control = true;
  return std::make_shared<const RecordBatch>(std::move(batch));
}

Marker ReadMarker(const RecordBatch& batch) {
  ByteReader record(batch.records());
  record.Varint();
  record.Take(1);
  record.Varint();
  record.Varint();
  ByteReader key(record.VarintBytes().value_or(""));
  ByteReader value(record.VarintBytes().value_or(""));
  key.Take(2);  // Each starts with its version.
  value.Take(2);
  return {.commit = key.Int<int16_t>() == 1, .coordinator_epoch = value.Int<int32_t>()};
}

BatchReader::BatchReader(StoredBatch stored, const TopicPartition& partition)
    : left_(stored.batch->record_count) {
  const RecordBatch& batch = *stored.batch;
  auto storage = std::make_shared<Storage>(std::move(stored), partition);
  if (batch.codec != Codec::kNone) {
    std::optional<std::string> decompressed = Decompress(batch.codec, batch.records(), INT32_MAX);
    ABSL_CHECK(decompressed.has_value());
    storage->decompressed = *std::move(decompressed);
  }
  bytes_ = ByteReader(batch.codec == Codec::kNone ? batch.records() : storage->decompressed);
  storage_ = std::move(storage);
}

void BatchReader::Next(Record& record) {
  const StoredBatch& stored = storage_->stored;
  const bool append_time = stored.append_time_ms >= 0;
  --left_;
  bytes_.Varint();
  bytes_.Take(1);
  const int64_t create_time_ms = WrappingSum(stored.batch->base_timestamp_ms, bytes_.Varint());
  record.timestamp = absl::FromUnixMillis(append_time ? stored.append_time_ms : create_time_ms);
  record.timestamp_type = append_time ? TimestampType::kLogAppendTime : TimestampType::kCreateTime;
  record.offset = stored.base_offset + bytes_.Varint();
  record.key = bytes_.VarintBytes();
  record.value = bytes_.VarintBytes();
  record.headers.resize(bytes_.VarintCount());
  for (Header& header : record.headers) {
    header.key = bytes_.VarintBytes().value_or("");
    header.value = bytes_.VarintBytes();
  }
  ABSL_CHECK(bytes_.ok());
  record.topic = storage_->partition.topic;
  record.partition = storage_->partition.partition;
  record.leader_epoch = stored.leader_epoch;
  record.storage = storage_;
}

}  // namespace ksim::sim
