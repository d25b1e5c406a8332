// How keys and values become bytes, at topics and stores. Null stays null, and reaches no serde.
//
// Strings (which also hold raw bytes), bool and Java's numbers have Java's layouts by default.
// Give a type of your own a default by specialising DefaultSerde, or pass a Serde where one is
// needed. streams/json_serde.h has one for JSON.

#ifndef STREAMS_SERDE_H_
#define STREAMS_SERDE_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/record.h"

namespace ksim::streams {

// Left empty, it stands for the type's default.
template <typename T>
struct Serde {
  std::function<std::string(const T&)> serialize{};
  std::function<absl::StatusOr<T>(std::string_view)> deserialize{};
  // How many of a key's last bytes take no part in choosing its partition.
  size_t unhashed_bytes = 0;
};

// A specialisation has `static Serde<T> Get()`.
template <typename T>
struct DefaultSerde {};

template <>
struct DefaultSerde<std::string> {
  static Serde<std::string> Get();
};

template <typename T>
concept JavaPrimitive =
    std::same_as<T, bool> || std::same_as<T, int16_t> || std::same_as<T, int32_t> ||
    std::same_as<T, int64_t> || std::same_as<T, float> || std::same_as<T, double>;

template <JavaPrimitive T>
struct DefaultSerde<T> {
  static Serde<T> Get();
};

namespace internal {

// Below the typed surface, a key or value is a pointer to its object, or null.
using Ref = const void*;
using Object = std::shared_ptr<const void>;

// A Serde without its type.
struct Codec {
  // These throw std::exception for what the serde refuses.
  std::optional<std::string> Encode(Ref object) const;
  Object Decode(NullableBytes bytes) const;

  bool usable() const { return encode && decode; }

  const std::type_info* type = &typeid(void);
  std::function<std::string(Ref)> encode{};
  std::function<Object(std::string_view)> decode{};
  size_t unhashed_bytes = 0;
};

std::string TypeName(const std::type_info& type);
[[noreturn]] void ThrowUnreadable(const absl::Status& status);

// Not usable() if `serde` is empty and T has no default.
template <typename T>
Codec CodecOf(Serde<T> serde = {}) {
  if constexpr (requires { DefaultSerde<T>::Get(); }) {
    if (!serde.serialize && !serde.deserialize) serde = DefaultSerde<T>::Get();
  }
  Codec codec{.type = &typeid(T), .unhashed_bytes = serde.unhashed_bytes};
  if (!serde.serialize || !serde.deserialize) return codec;
  codec.encode = [write = std::move(serde.serialize)](Ref object) {
    return write(*static_cast<const T*>(object));
  };
  codec.decode = [read = std::move(serde.deserialize)](std::string_view bytes) -> Object {
    absl::StatusOr<T> object = read(bytes);
    if (!object.ok()) ThrowUnreadable(object.status());
    return std::make_shared<T>(*std::move(object));
  };
  return codec;
}

// `serde` if it is given, or else `inherited`.
template <typename T>
Codec CodecOr(const Serde<T>& serde, const Codec& inherited) {
  return serde.serialize || serde.deserialize ? CodecOf<T>(serde) : inherited;
}

template <typename T>
std::optional<T> CopyOf(Ref object) {
  if (object == nullptr) return std::nullopt;
  return *static_cast<const T*>(object);
}

template <typename T>
Ref RefOf(const T& object) {
  return &object;
}
template <typename T>
Ref RefOf(const std::optional<T>& object) {
  return object ? &*object : nullptr;
}

}  // namespace internal
}  // namespace ksim::streams

#endif  // STREAMS_SERDE_H_
