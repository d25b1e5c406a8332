// The big-endian numbers and length-prefixed fields of which keys and stored values are made.

#ifndef STREAMS_BYTES_H_
#define STREAMS_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "kafka/record.h"

namespace ksim::streams::internal {

// A timestamp or an interval, as Kafka counts them.
using Millis = int64_t;
inline constexpr Millis kNoTime = -1;
// Later than any record, with room left to add a few intervals to it.
inline constexpr Millis kEndOfTime = int64_t{1} << 60;

inline void AppendNumber(std::string& bytes, int64_t number, size_t width = 8) {
  char digits[8];
  for (size_t i = 0; i < 8; ++i) digits[i] = static_cast<char>(number >> (56 - 8 * i));
  bytes.append(digits + 8 - width, width);
}

inline std::string WithNumber(std::string_view bytes, int64_t number, size_t width = 8) {
  std::string joined(bytes);
  AppendNumber(joined, number, width);
  return joined;
}

inline void AppendField(std::string& bytes, NullableBytes field) {
  AppendNumber(bytes, field ? static_cast<int64_t>(field->size()) : -1, 4);
  if (field) bytes.append(*field);
}

// FNV-1a: the same in every process and version.
inline int64_t Fingerprint(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return static_cast<int64_t>(hash);
}

inline void AppendHeaders(std::string& bytes, const Headers* headers) {
  if (headers == nullptr) return;
  for (const Header& header : *headers) {
    AppendField(bytes, header.key);
    AppendField(bytes, header.value);
  }
}

// Takes bytes apart from either end. Throws std::invalid_argument when they run out.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view Take(size_t size) {
    Require(size);
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  int64_t Number(size_t width = 8) {
    uint64_t number = 0;
    for (const char byte : Take(width)) number = number << 8 | static_cast<uint8_t>(byte);
    return static_cast<int64_t>(number);
  }
  int64_t LastNumber(size_t width = 8) {
    Require(width);
    const int64_t number = ByteReader(rest_.substr(rest_.size() - width)).Number(width);
    rest_.remove_suffix(width);
    return number;
  }
  NullableBytes Field() {
    const auto size = static_cast<int32_t>(Number(4));
    return size < 0 ? NullableBytes() : Take(size);
  }
  // All that is left, as AppendHeaders wrote it.
  Headers RestAsHeaders() {
    Headers headers;
    while (!rest_.empty()) {
      headers.push_back({std::string(Field().value_or("")), std::optional<std::string>(Field())});
    }
    return headers;
  }

 private:
  void Require(size_t size) const {
    if (size > rest_.size()) throw std::invalid_argument("the bytes end too soon");
  }

  std::string_view rest_;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_BYTES_H_
