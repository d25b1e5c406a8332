// Records, and the places where they are kept.

#ifndef KAFKA_RECORD_H_
#define KAFKA_RECORD_H_

#include <compare>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace ksim {

using Offset = int64_t;
using BrokerId = int32_t;

inline constexpr BrokerId kNoBroker = -1;

struct TopicPartition {
  std::string topic;
  int32_t partition = 0;

  friend auto operator<=>(const TopicPartition&, const TopicPartition&) = default;
};

// "orders/0"
std::string ToString(const TopicPartition& partition);
std::string ToString(const std::vector<TopicPartition>& partitions);
std::ostream& operator<<(std::ostream& out, const TopicPartition& partition);

// A committed position: the offset of the next record to read.
struct OffsetAndMetadata {
  // NOLINTNEXTLINE(google-explicit-constructor): a bare offset is the usual position.
  OffsetAndMetadata(Offset offset = 0, std::string metadata = "", int32_t leader_epoch = -1)
      : offset(offset), metadata(std::move(metadata)), leader_epoch(leader_epoch) {}

  Offset offset;
  std::string metadata;
  int32_t leader_epoch;  // Of the record before `offset`; lets a successor notice truncation.

  // The leader epoch is a hint, and takes no part.
  friend bool operator==(const OffsetAndMetadata& a, const OffsetAndMetadata& b) {
    return a.offset == b.offset && a.metadata == b.metadata;
  }
};
std::ostream& operator<<(std::ostream& out, const OffsetAndMetadata& position);

using Offsets = std::map<TopicPartition, OffsetAndMetadata>;

// Kafka tells null from empty in keys, values and header values.
using NullableBytes = std::optional<std::string_view>;

struct Header {
  std::string key;
  std::optional<std::string> value;

  friend bool operator==(const Header&, const Header&) = default;
};

// In order; a key may repeat.
using Headers = std::vector<Header>;

enum class TimestampType : uint8_t { kCreateTime, kLogAppendTime };

// A record that was read. Its views stay valid for as long as it, or a copy of it, lives.
struct Record {
  std::string_view topic;
  int32_t partition = 0;
  int32_t leader_epoch = -1;
  Offset offset = 0;
  absl::Time timestamp;  // Whole milliseconds.
  TimestampType timestamp_type = TimestampType::kCreateTime;
  NullableBytes key;
  NullableBytes value;
  Headers headers;
  std::shared_ptr<const void> storage;  // What the views point into.

  TopicPartition topic_partition() const { return {std::string(topic), partition}; }

  // The last header with this key, or null.
  const Header* FindHeader(std::string_view header_key) const;
};

// orders/0@7 "key"="value"
std::ostream& operator<<(std::ostream& out, const Record& record);

// A record to write. Producer::Send copies what the views point to.
struct ProducerRecord {
  std::string_view topic{};
  NullableBytes key{};
  NullableBytes value{};
  Headers headers{};
  std::optional<int32_t> partition{};     // The partitioner's choice by default.
  std::optional<absl::Time> timestamp{};  // Now by default.
};

}  // namespace ksim

#endif  // KAFKA_RECORD_H_
