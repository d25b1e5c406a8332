// Kafka's primitive encodings: big-endian integers, zigzag varints, and length-prefixed bytes.

#ifndef SIM_PROTOCOL_BYTES_H_
#define SIM_PROTOCOL_BYTES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace ksim::sim {

inline uint64_t Zigzag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}

inline size_t VarintSize(int64_t value) { return (70 - __builtin_clzll(Zigzag(value) | 1)) / 7; }

// Returns the end of what it wrote.
inline char* PutUnsignedVarint(char* out, uint64_t bits) {
  for (; bits >= 0x80; bits >>= 7) *out++ = static_cast<char>(bits | 0x80);
  *out++ = static_cast<char>(bits);
  return out;
}
inline char* PutVarint(char* out, int64_t value) { return PutUnsignedVarint(out, Zigzag(value)); }

template <typename Integer>
void AppendInt(std::string& out, Integer value) {
  for (int shift = 8 * static_cast<int>(sizeof(value) - 1); shift >= 0; shift -= 8) {
    out += static_cast<char>(static_cast<uint64_t>(value) >> shift);
  }
}

class ByteWriter {
 public:
  template <typename Integer>
  ByteWriter& Int(std::type_identity_t<Integer> value) {
    AppendInt(bytes_, value);
    return *this;
  }
  ByteWriter& Count(size_t count) { return Int<int32_t>(static_cast<int32_t>(count)); }
  ByteWriter& String(std::optional<std::string_view> text) { return Prefixed<int16_t>(text); }
  ByteWriter& Bytes(std::optional<std::string_view> bytes) { return Prefixed<int32_t>(bytes); }

  std::string Take() { return std::move(bytes_); }

 private:
  template <typename Length>
  ByteWriter& Prefixed(std::optional<std::string_view> bytes) {
    Int<Length>(bytes ? static_cast<Length>(bytes->size()) : Length{-1});
    bytes_ += bytes.value_or("");
    return *this;
  }

  std::string bytes_;
};

// Never reads past the end: from there on it returns zeros and nulls, and is not ok().
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  void Fail() {
    ok_ = false;
    rest_ = {};
  }

  template <typename Integer>
  Integer Int() {
    uint64_t value = 0;
    const std::string_view bytes = Take(sizeof(Integer)).value_or("");
    for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
    return static_cast<Integer>(value);
  }

  int64_t Varint() {
    const uint64_t bits = UnsignedVarint();
    return static_cast<int64_t>((bits >> 1) ^ -(bits & 1));
  }

  uint64_t UnsignedVarint() {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      bits |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return bits;
    }
    Fail();
    return 0;
  }

  // An array's length. No element is empty, so it cannot exceed the bytes that are left.
  size_t Count() { return Bounded(Int<int32_t>()); }
  size_t VarintCount() { return Bounded(Varint()); }

  std::optional<std::string> NullableString() {
    return std::optional<std::string>(Take(Int<int16_t>()));
  }
  std::string String() { return NullableString().value_or(""); }
  std::string Bytes() { return std::string(Take(Int<int32_t>()).value_or("")); }
  std::optional<std::string_view> VarintBytes() { return Take(Varint()); }

  // Null for a negative length.
  std::optional<std::string_view> Take(int64_t length) {
    if (length > std::ssize(rest_)) Fail();
    if (length < 0 || !ok_) return std::nullopt;
    const std::string_view taken(rest_.data(), length);
    rest_.remove_prefix(length);
    return taken;
  }

 private:
  size_t Bounded(int64_t count) {
    if (count > std::ssize(rest_)) Fail();
    return ok_ && count > 0 ? count : 0;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_BYTES_H_
