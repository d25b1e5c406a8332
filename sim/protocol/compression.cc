#include "sim/protocol/compression.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/log/absl_check.h"
#include "sim/protocol/bytes.h"

namespace ksim::sim {
namespace {

constexpr int kGzipWindowBits = 15 + 16;

std::string Gzip(std::string_view bytes) {
  z_stream stream{};
  ABSL_CHECK_EQ(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, 8,
                             Z_DEFAULT_STRATEGY),
                Z_OK);
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  ABSL_CHECK_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

// What one call to a streaming decoder did.
struct Progress {
  size_t read = 0;
  size_t written = 0;
  bool failed = false;
  bool finished = false;
};

template <typename Step>
std::optional<std::string> Stream(std::string_view bytes, size_t max_bytes, Step step) {
  std::string out;
  for (size_t size = 0; size <= max_bytes;) {
    if (size == out.size()) out.resize(std::min(max_bytes + 1, 2 * size + 4 * bytes.size() + 64));
    const Progress progress = step(bytes, out.data() + size, out.size() - size);
    bytes.remove_prefix(progress.read);
    size += progress.written;
    if (progress.failed || (!progress.finished && progress.read + progress.written == 0)) break;
    if (progress.finished && size <= max_bytes) {
      out.resize(size);
      return out;
    }
  }
  return std::nullopt;
}

std::optional<std::string> Gunzip(std::string_view bytes, size_t max_bytes) {
  z_stream stream{};
  ABSL_CHECK_EQ(inflateInit2(&stream, kGzipWindowBits), Z_OK);
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  return Stream(bytes, max_bytes, [&](std::string_view in, char* out, size_t room) {
    stream.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream.avail_in = in.size();
    stream.next_out = reinterpret_cast<Bytef*>(out);
    stream.avail_out = room;
    const int result = inflate(&stream, Z_NO_FLUSH);
    return Progress{in.size() - stream.avail_in, room - stream.avail_out, result < 0,
                    result == Z_STREAM_END};
  });
}

std::optional<std::string> Unlz4(std::string_view bytes, size_t max_bytes) {
  LZ4F_dctx* context = nullptr;
  ABSL_CHECK(!LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
  const absl::Cleanup end = [&] { LZ4F_freeDecompressionContext(context); };
  return Stream(bytes, max_bytes, [&](std::string_view in, char* out, size_t room) {
    size_t read = in.size();
    const size_t result = LZ4F_decompress(context, out, &room, in.data(), &read, nullptr);
    return Progress{read, room, LZ4F_isError(result) != 0, result == 0};
  });
}

std::optional<std::string> Unzstd(std::string_view bytes, size_t max_bytes) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx);
  return Stream(bytes, max_bytes, [&](std::string_view in, char* out, size_t room) {
    ZSTD_inBuffer source{in.data(), in.size(), 0};
    ZSTD_outBuffer target{out, room, 0};
    const size_t result = ZSTD_decompressStream(context.get(), &target, &source);
    return Progress{source.pos, target.pos, ZSTD_isError(result) != 0,
                    result == 0 && source.pos == in.size()};
  });
}

bool AppendSnappyBlock(std::string_view block, size_t max_bytes, std::string& out) {
  size_t length = 0;
  const size_t start = out.size();
  if (!snappy::GetUncompressedLength(block.data(), block.size(), &length) ||
      start + length > max_bytes)
    return false;
  out.resize(start + length);
  return snappy::RawUncompress(block.data(), block.size(), out.data() + start);
}

// librdkafka writes one raw block; Java writes snappy-java's frame around several.
std::optional<std::string> Unsnappy(std::string_view bytes, size_t max_bytes) {
  constexpr size_t kFrameHeaderBytes = 16;
  std::string out;
  if (!bytes.starts_with("\x82SNAPPY")) {
    if (!AppendSnappyBlock(bytes, max_bytes, out)) return std::nullopt;
    return out;
  }
  ByteReader frame(bytes);
  for (frame.Take(kFrameHeaderBytes); !frame.empty();) {
    if (!AppendSnappyBlock(frame.Take(frame.Int<int32_t>()).value_or(""), max_bytes, out))
      return std::nullopt;
  }
  return out;
}

}  // namespace

Codec CodecNamed(std::string_view name) {
  if (name == "gzip") return Codec::kGzip;
  if (name == "snappy") return Codec::kSnappy;
  if (name == "lz4") return Codec::kLz4;
  return name == "zstd" ? Codec::kZstd : Codec::kNone;
}

std::string Compress(Codec codec, std::string_view bytes) {
  std::string out;
  switch (codec) {
    case Codec::kNone:
      return std::string(bytes);
    case Codec::kGzip:
      return Gzip(bytes);
    case Codec::kSnappy:
      snappy::Compress(bytes.data(), bytes.size(), &out);
      break;
    case Codec::kLz4: {
      LZ4F_preferences_t preferences{};
      preferences.frameInfo.blockMode = LZ4F_blockIndependent;  // Java reads no other.
      out.resize(LZ4F_compressFrameBound(bytes.size(), &preferences));
      out.resize(
          LZ4F_compressFrame(out.data(), out.size(), bytes.data(), bytes.size(), &preferences));
      break;
    }
    case Codec::kZstd:
      out.resize(ZSTD_compressBound(bytes.size()));
      out.resize(
          ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT));
      break;
  }
  return out;
}

std::optional<std::string> Decompress(Codec codec, std::string_view bytes, size_t max_bytes) {
  switch (codec) {
    case Codec::kNone:
      return std::string(bytes);
    case Codec::kGzip:
      return Gunzip(bytes, max_bytes);
    case Codec::kSnappy:
      return Unsnappy(bytes, max_bytes);
    case Codec::kLz4:
      return Unlz4(bytes, max_bytes);
    case Codec::kZstd:
      return Unzstd(bytes, max_bytes);
  }
  return std::nullopt;
}

}  // namespace ksim::sim
