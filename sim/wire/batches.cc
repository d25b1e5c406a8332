#include "sim/wire/batches.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "crc32c/crc32c.h"

namespace ksim::sim::wire {
namespace {

constexpr int8_t kMagic = 2;
constexpr int64_t kUncountedBytes = 12;  // The base offset and the length itself.
constexpr int64_t kSmallestOldMessage = 14;

constexpr uint16_t kCodecMask = 0x07;
constexpr uint16_t kLogAppendTime = 0x08;
constexpr uint16_t kTransactional = 0x10;
constexpr uint16_t kControl = 0x20;

// Kafka has no code for what its own reader throws.
constexpr ErrorCode kUnreadable = ErrorCode::kUnknownServerError;

// Below this, a copy costs less than another piece for the socket to gather.
constexpr size_t kSmallestLoan = 4096;

// The header's fields that the checksum covers.
void AppendCheckedHeader(std::string& out, const StoredBatch& stored) {
  const RecordBatch& batch = *stored.batch;
  AppendInt<uint16_t>(
      out, static_cast<uint16_t>(batch.codec) | (stored.append_time_ms >= 0 ? kLogAppendTime : 0) |
               (batch.transactional ? kTransactional : 0) | (batch.control ? kControl : 0));
  AppendInt(out, batch.last_offset_delta);
  AppendInt(out, batch.base_timestamp_ms);
  AppendInt(out, stored.max_timestamp_ms());
  AppendInt(out, batch.producer.id);
  AppendInt(out, batch.producer.epoch);
  AppendInt(out, batch.base_sequence);
  AppendInt(out, batch.record_count);
}

uint32_t Checksum(const StoredBatch& stored) {
  const RecordBatch& batch = *stored.batch;
  const bool as_produced = stored.append_time_ms < 0;
  if (as_produced && batch.checksum) return *batch.checksum;
  std::string header;
  AppendCheckedHeader(header, stored);
  const uint32_t checksum = crc32c::Extend(crc32c::Crc32c(header),
                                           reinterpret_cast<const uint8_t*>(batch.records().data()),
                                           batch.records().size());
  if (as_produced) batch.checksum = checksum;
  return checksum;
}

struct Walk {
  int64_t max_timestamp_ms = -1;
  bool consecutive = true;
};

// Nothing unless `records` holds just as many whole records as the batch claims.
std::optional<Walk> WalkRecords(std::string_view records, const RecordBatch& batch) {
  Walk walk;
  ByteReader all(records);
  for (int32_t index = 0; index < batch.record_count; ++index) {
    ByteReader record(all.VarintBytes().value_or(""));
    record.Take(1);
    const int64_t timestamp_ms = WrappingSum(batch.base_timestamp_ms, record.Varint());
    walk.max_timestamp_ms = std::max(walk.max_timestamp_ms, timestamp_ms);
    walk.consecutive &= record.Varint() == index;
    record.VarintBytes();
    record.VarintBytes();
    int64_t headers = record.Varint();
    for (; headers > 0 && record.VarintBytes(); --headers) record.VarintBytes();
    if (headers != 0 || !record.ok() || !record.empty()) return std::nullopt;
  }
  return all.empty() ? std::optional(walk) : std::nullopt;
}

}  // namespace

void BatchInspector::Read(std::string_view bytes, ProduceRequest::Partition& write) {
  auto batch = std::make_shared<RecordBatch>();
  write.defect = Parse(bytes, *batch);
  write.batch = std::move(batch);
}

ErrorCode BatchInspector::Parse(std::string_view bytes, RecordBatch& batch) {
  ByteReader all(bytes);
  const auto base_offset = all.Int<int64_t>();
  const auto length = all.Int<int32_t>();
  if (all.ok() && length < kSmallestOldMessage) return ErrorCode::kCorruptMessage;
  ByteReader header(all.Take(length).value_or(""));
  header.Int<int32_t>();  // The leader epoch, which is the broker's to set.
  const auto magic = header.Int<int8_t>();
  if (magic < 0 || magic > kMagic) return ErrorCode::kCorruptMessage;
  if (magic != kMagic) return ErrorCode::kInvalidRecord;
  // Kafka refuses a second batch, and drops a part of one.
  all.Int<int64_t>();
  if (all.Take(all.Int<int32_t>())) return ErrorCode::kInvalidRecord;

  const auto checksum = header.Int<uint32_t>();
  const std::string_view checked = header.rest();
  const auto attributes = header.Int<uint16_t>();
  batch.transactional = (attributes & kTransactional) != 0;
  batch.control = (attributes & kControl) != 0;
  batch.last_offset_delta = header.Int<int32_t>();
  batch.base_timestamp_ms = header.Int<int64_t>();
  batch.max_timestamp_ms = header.Int<int64_t>();
  batch.producer = {header.Int<int64_t>(), header.Int<int16_t>()};
  batch.base_sequence = header.Int<int32_t>();
  batch.record_count = header.Int<int32_t>();
  batch.lent_records = header.rest();
  batch.lender = frame_;

  if (!header.ok() || (attributes & kCodecMask) > static_cast<int>(Codec::kZstd))
    return kUnreadable;
  batch.codec = static_cast<Codec>(attributes & kCodecMask);
  if (batch.codec == Codec::kZstd && !allows_zstd_) return ErrorCode::kUnsupportedCompressionType;
  if (base_offset != 0) return ErrorCode::kInvalidRecord;
  if (crc32c::Crc32c(checked.data(), checked.size()) != checksum) return ErrorCode::kCorruptMessage;
  if ((attributes & ~(kCodecMask | kTransactional)) == 0) batch.checksum = checksum;
  return CheckRecords(batch);
}

ErrorCode BatchInspector::CheckRecords(RecordBatch& batch) {
  std::optional<std::string> decompressed;
  if (batch.codec != Codec::kNone) {
    decompressed = Decompress(batch.codec, batch.records(), bytes_left_);
    // A failure may have used it all, but must leave the request's sound batches their chance.
    bytes_left_ -= decompressed ? std::ssize(*decompressed) : bytes_left_ / 2;
    if (!decompressed) return kUnreadable;
  }
  const std::optional<Walk> walk =
      WalkRecords(decompressed ? *decompressed : batch.records(), batch);
  if (!walk) return ErrorCode::kInvalidRecord;
  if (!walk->consecutive) return decompressed ? kUnreadable : ErrorCode::kInvalidRecord;
  if (std::exchange(batch.max_timestamp_ms, walk->max_timestamp_ms) != walk->max_timestamp_ms)
    batch.checksum.reset();
  return ErrorCode::kNone;
}

void WriteBatches(Fields& out, const std::vector<StoredBatch>& batches) {
  int64_t size = 0;
  for (const StoredBatch& stored : batches) size += stored.batch->size_bytes();
  out.Length(size);
  Output& output = out.output();
  for (const StoredBatch& stored : batches) {
    out(stored.base_offset, static_cast<int32_t>(stored.batch->size_bytes() - kUncountedBytes),
        stored.leader_epoch, kMagic, Checksum(stored));
    AppendCheckedHeader(output.bytes, stored);
    if (stored.batch->records().size() < kSmallestLoan) {
      output.bytes += stored.batch->records();
    } else {
      output.loans.push_back({output.bytes.size(), stored.batch});
    }
  }
}

}  // namespace ksim::sim::wire
