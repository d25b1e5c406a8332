#include "streams/windows.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace ksim::streams {

std::string ToString(const Window& window) {
  return absl::StrCat(absl::ToUnixMillis(window.start), "/", absl::ToUnixMillis(window.end));
}

std::ostream& operator<<(std::ostream& out, const Window& window) {
  return out << ToString(window);
}

namespace internal {

Millis ToMillis(absl::Duration duration) {
  return std::clamp(absl::ToInt64Milliseconds(duration), -kEndOfTime, kEndOfTime);
}

Millis ToMillis(absl::Time time) {
  return std::clamp(absl::ToUnixMillis(time), -kEndOfTime, kEndOfTime);
}

Window WindowOf(Millis start, Millis end) {
  return {absl::FromUnixMillis(start), absl::FromUnixMillis(end)};
}

Codec WindowedCodec(const Codec& inner, WindowedKeys keys, std::optional<Millis> size) {
  Codec codec{.type = keys.type, .unhashed_bytes = inner.unhashed_bytes + (size ? 8 : 16)};
  if (!inner.usable()) return codec;
  codec.encode = [inner, keys, size](Ref windowed) {
    const Window window = keys.window(windowed);
    std::string bytes = inner.encode(keys.key(windowed));
    if (!size) AppendNumber(bytes, ToMillis(window.end));
    AppendNumber(bytes, ToMillis(window.start));
    return bytes;
  };
  codec.decode = [inner, keys, size](std::string_view bytes) {
    ByteReader reader(bytes);
    const Millis start = std::clamp(reader.LastNumber(), -kEndOfTime, kEndOfTime);
    const Millis end = size ? start + *size : reader.LastNumber();
    return keys.make(inner.decode(reader.rest()).get(), WindowOf(start, end));
  };
  return codec;
}

}  // namespace internal
}  // namespace ksim::streams
