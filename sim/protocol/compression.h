// The codecs of record batches.

#ifndef SIM_PROTOCOL_COMPRESSION_H_
#define SIM_PROTOCOL_COMPRESSION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ksim::sim {

// As numbered in a batch's attributes.
enum class Codec : uint8_t { kNone, kGzip, kSnappy, kLz4, kZstd };

// kNone for any other name.
Codec CodecNamed(std::string_view name);

std::string Compress(Codec codec, std::string_view bytes);

// Nothing if the bytes are damaged, or would grow beyond `max_bytes`.
std::optional<std::string> Decompress(Codec codec, std::string_view bytes, size_t max_bytes);

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_COMPRESSION_H_
