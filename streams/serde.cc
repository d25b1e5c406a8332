#include "streams/serde.h"

#include <cxxabi.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "streams/bytes.h"

namespace ksim::streams {
namespace {

// T is written as the integer Bits.
template <typename T, typename Bits>
Serde<T> FixedWidthSerde(std::string_view what) {
  return {
      .serialize =
          [](const T& number) {
            constexpr int64_t kJavaNan = 0x7ff8000000000000;
            return internal::WithNumber(
                "", std::isnan(number) ? kJavaNan : std::bit_cast<Bits>(number), sizeof(T));
          },
      .deserialize = [what](std::string_view bytes) -> absl::StatusOr<T> {
        if (bytes.size() != sizeof(T)) {
          return absl::InvalidArgumentError(
              absl::StrCat(what, " takes ", sizeof(T), " bytes, not ", bytes.size()));
        }
        return std::bit_cast<T>(static_cast<Bits>(internal::ByteReader(bytes).Number(sizeof(T))));
      },
  };
}

}  // namespace

Serde<std::string> DefaultSerde<std::string>::Get() {
  return {.serialize = [](const std::string& text) { return text; },
          .deserialize = [](std::string_view bytes) { return std::string(bytes); }};
}

Serde<int32_t> DefaultSerde<int32_t>::Get() { return FixedWidthSerde<int32_t, int32_t>("an int"); }
Serde<int64_t> DefaultSerde<int64_t>::Get() { return FixedWidthSerde<int64_t, int64_t>("a long"); }
Serde<double> DefaultSerde<double>::Get() { return FixedWidthSerde<double, int64_t>("a double"); }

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
