#include "streams/serde.h"

#include <cxxabi.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "streams/bytes.h"

namespace ksim::streams {
namespace {

template <typename T>
constexpr std::string_view kJavaName = std::same_as<T, bool>      ? "a boolean"
                                       : std::same_as<T, int16_t> ? "a short"
                                       : std::same_as<T, int32_t> ? "an int"
                                       : std::same_as<T, int64_t> ? "a long"
                                       : std::same_as<T, float>   ? "a float"
                                                                  : "a double";

// The integer that T is written as.
template <typename T>
using Bits = std::conditional_t<std::integral<T>, T,
                                std::conditional_t<std::same_as<T, float>, int32_t, int64_t>>;

template <typename T>
std::string Serialized(T number) {
  if constexpr (std::floating_point<T>) {
    if (std::isnan(number))
      number = std::numeric_limits<T>::quiet_NaN();  // Java has only this one.
  }
  return internal::WithNumber("", std::bit_cast<Bits<T>>(number), sizeof(T));
}

template <typename T>
absl::StatusOr<T> Deserialized(std::string_view bytes) {
  if (bytes.size() != sizeof(T)) {
    return absl::InvalidArgumentError(
        absl::StrCat(kJavaName<T>, " takes ", sizeof(T), " bytes, not ", bytes.size()));
  }
  const int64_t bits = internal::ByteReader(bytes).Number(sizeof(T));
  if (std::same_as<T, bool> && bits > 1) {
    return absl::InvalidArgumentError(absl::StrCat("a boolean is 0 or 1, not ", bits));
  }
  return std::bit_cast<T>(static_cast<Bits<T>>(bits));
}

}  // namespace

Serde<std::string> DefaultSerde<std::string>::Get() {
  return {.serialize = [](const std::string& text) { return text; },
          .deserialize = [](std::string_view bytes) { return std::string(bytes); }};
}

template <JavaPrimitive T>
Serde<T> DefaultSerde<T>::Get() {
  return {Serialized<T>, Deserialized<T>};
}

template struct DefaultSerde<bool>;
template struct DefaultSerde<int16_t>;
template struct DefaultSerde<int32_t>;
template struct DefaultSerde<int64_t>;
template struct DefaultSerde<float>;
template struct DefaultSerde<double>;

namespace internal {

std::optional<std::string> Codec::Encode(Ref object) const {
  if (object == nullptr) return std::nullopt;
  return encode(object);
}

Object Codec::Decode(NullableBytes bytes) const { return bytes ? decode(*bytes) : nullptr; }

std::string TypeName(const std::type_info& type) {
  if (type == typeid(std::string)) return "std::string";
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), &std::free);
  return name ? name.get() : type.name();
}

void ThrowUnreadable(const absl::Status& status) {
  throw std::invalid_argument(std::string(status.message()));
}

}  // namespace internal
}  // namespace ksim::streams
