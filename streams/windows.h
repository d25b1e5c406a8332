// Windows of event time, and the keys of windowed results. Times count in whole milliseconds.

#ifndef STREAMS_WINDOWS_H_
#define STREAMS_WINDOWS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "streams/bytes.h"
#include "streams/serde.h"

namespace ksim::streams {

// `grace` is how long, in stream time, a window still takes late records once it has ended.

// [start, end), aligned to the epoch. Tumbling unless `advance` makes them hop.
struct TimeWindows {
  absl::Duration size{};
  std::optional<absl::Duration> advance{};
  absl::Duration grace{};
};

// [start, end]: one for each distinct set of records that lie within `size` of one another.
struct SlidingWindows {
  absl::Duration size{};
  absl::Duration grace{};
};

// [first record, last record] of a run with no pause longer than `gap`.
struct SessionWindows {
  absl::Duration gap{};
  absl::Duration grace{};
};

// Pairs records whose timestamps have left - before <= right <= left + after.
struct JoinWindows {
  absl::Duration before{};
  absl::Duration after{};
  absl::Duration grace{};
};

enum class Emit : uint8_t { kOnUpdate, kOnClose };

struct Window {
  absl::Time start;
  absl::Time end;

  friend bool operator==(const Window&, const Window&) = default;
};

// "START/END", in milliseconds.
std::string ToString(const Window& window);
std::ostream& operator<<(std::ostream& out, const Window& window);

template <typename K>
struct Windowed {
  K key;
  Window window;

  friend bool operator==(const Windowed&, const Windowed&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Windowed& windowed)
    requires requires(const K& printable) { out << printable; }
  {
    return out << windowed.key << '@' << windowed.window;
  }
};

namespace internal {

// Both are capped at kEndOfTime either way, so that sums of them cannot overflow.
Millis ToMillis(absl::Duration duration);
Millis ToMillis(absl::Time time);
Window WindowOf(Millis start, Millis end);

// Windowed<K>, without K.
struct WindowedKeys {
  template <typename K>
  static WindowedKeys Of() {
    return {
        .type = &typeid(Windowed<K>),
        .make = [](Ref key, Window window) -> Object {
          return std::make_shared<Windowed<K>>(Windowed<K>{*static_cast<const K*>(key), window});
        },
        .key = [](Ref both) -> Ref { return &static_cast<const Windowed<K>*>(both)->key; },
        .window = [](Ref both) { return static_cast<const Windowed<K>*>(both)->window; },
    };
  }

  const std::type_info* type;
  Object (*make)(Ref key, Window window);
  Ref (*key)(Ref windowed);
  Window (*window)(Ref windowed);
};

// Java's layouts: the key and the start, or without a `size`, the key, the end and the start.
Codec WindowedCodec(const Codec& inner, WindowedKeys keys, std::optional<Millis> size);

template <typename K>
Serde<Windowed<K>> WindowedSerde(const Serde<K>& inner, std::optional<Millis> size) {
  const Codec codec = WindowedCodec(CodecOf<K>(inner), WindowedKeys::Of<K>(), size);
  if (!codec.usable()) return {};
  return {
      .serialize = [codec](const Windowed<K>& key) { return codec.encode(&key); },
      .deserialize = [codec](std::string_view bytes) -> absl::StatusOr<Windowed<K>> {
        try {
          return *CopyOf<Windowed<K>>(codec.decode(bytes).get());
        } catch (const std::exception& error) {
          return absl::InvalidArgumentError(error.what());
        }
      },
      .unhashed_bytes = codec.unhashed_bytes,
  };
}

}  // namespace internal

// For reading the keys of a topic to which a windowed table was written.
template <typename K>
Serde<Windowed<K>> TimeWindowedSerde(absl::Duration size, const Serde<K>& inner = {}) {
  return internal::WindowedSerde(inner, internal::ToMillis(size));
}
template <typename K>
Serde<Windowed<K>> SessionWindowedSerde(const Serde<K>& inner = {}) {
  return internal::WindowedSerde(inner, std::nullopt);
}

}  // namespace ksim::streams

#endif  // STREAMS_WINDOWS_H_
