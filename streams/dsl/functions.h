// Calls the user's typed functions from the untyped core.
//
// A function may leave out a leading key. Where it declares a parameter as std::optional, a null
// arrives as nullopt; for any other parameter a null fails the record. It returns null as nullopt.
// It must be callable as const, since all tasks share it.

#ifndef STREAMS_DSL_FUNCTIONS_H_
#define STREAMS_DSL_FUNCTIONS_H_

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "streams/serde.h"

namespace ksim::streams {

// F takes these arguments, with or without a key before them.
template <typename F, typename K, typename... Arguments>
concept FunctionOf = std::invocable<const F&, const Arguments&...> ||
                     std::invocable<const F&, const K&, const Arguments&...>;

namespace internal {

using Function = std::function<Object(Ref key, Ref first, Ref second)>;
using Predicate = std::function<bool(Ref key, Ref value)>;

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

// The type that a stream holds for a function's result.
template <typename T>
struct HeldAs {
  using Type = std::conditional_t<std::is_convertible_v<T, std::string_view>, std::string, T>;
};
template <typename T>
struct HeldAs<std::optional<T>> : HeldAs<T> {};
template <typename T>
using Held = HeldAs<std::decay_t<T>>::Type;

template <typename F, typename K, typename... Arguments>
using Returned = std::decay_t<
    typename std::conditional_t<std::invocable<const F&, const Arguments&...>,
                                std::invoke_result<const F&, const Arguments&...>,
                                std::invoke_result<const F&, const K&, const Arguments&...>>::type>;

template <typename T>
inline constexpr bool kIsPair = false;
template <typename First, typename Second>
inline constexpr bool kIsPair<std::pair<First, Second>> = true;

template <typename Range>
using ElementOf = std::decay_t<decltype(*std::declval<Range&>().begin())>;

// As when a sum of doubles starts from the int 0.
template <typename From, typename To>
inline constexpr bool kTruncates = std::is_arithmetic_v<From> && std::is_integral_v<To> &&
                                   (std::is_floating_point_v<From> || sizeof(From) > sizeof(To));

template <typename Result, typename Class, typename... Parameters>
std::tuple<Parameters...> ParametersOf(Result (Class::*)(Parameters...) const);
template <typename Result, typename... Parameters>
std::tuple<Parameters...> ParametersOf(Result (*)(Parameters...));
template <typename F>
auto ParametersOf(const F&) -> decltype(ParametersOf(&F::operator()));

template <typename F, size_t kIndex>
constexpr bool TakesOptional() {
  if constexpr (requires(const F& f) { ParametersOf(f); }) {
    using Parameters = decltype(ParametersOf(std::declval<const F&>()));
    return kIsOptional<std::decay_t<std::tuple_element_t<kIndex, Parameters>>>;
  }
  return false;
}

[[noreturn]] void ThrowNullArgument(size_t index);

template <typename T, typename F, size_t kIndex>
decltype(auto) Argument(Ref object) {
  if constexpr (kIsOptional<T>) {
    return CopyOf<typename T::value_type>(object);
  } else if constexpr (TakesOptional<F, kIndex>()) {
    return CopyOf<T>(object);
  } else {
    if (object == nullptr) ThrowNullArgument(kIndex);
    return *static_cast<const T*>(object);
  }
}

// Returns a Held type or an optional one, so that nothing points into the arguments' copies.
template <typename... Types, typename F, size_t... kIndex, typename... Refs>
auto CallAt(const F& f, std::index_sequence<kIndex...>, Refs... refs) {
  using Result = std::decay_t<std::invoke_result_t<const F&, const Types&...>>;
  if constexpr (std::is_void_v<Result>) {
    std::invoke(f, Argument<Types, F, kIndex>(refs)...);
  } else {
    using Kept = std::conditional_t<kIsOptional<Result>, std::optional<Held<Result>>, Held<Result>>;
    return Kept(std::invoke(f, Argument<Types, F, kIndex>(refs)...));
  }
}

template <typename K, typename... Types, typename F, typename... Refs>
auto Call(const F& f, Ref key, Refs... refs) {
  if constexpr (std::invocable<const F&, const Types&...>) {
    return CallAt<Types...>(f, std::index_sequence_for<Types...>(), refs...);
  } else {
    return CallAt<K, Types...>(f, std::index_sequence_for<K, Types...>(), key, refs...);
  }
}

template <typename T>
using AsRef = Ref;
template <typename F, typename K, typename... Types>
using RawResult = decltype(Call<K, Types...>(std::declval<F>(), Ref(), AsRef<Types>()...));
template <typename F, typename K, typename... Types>
using ResultOf = Held<RawResult<F, K, Types...>>;

// Part of a result, such as an element of a range, as its Held type.
template <typename T>
decltype(auto) AsHeld(const T& part) {
  if constexpr (std::is_same_v<T, Held<T>> || std::is_same_v<T, std::optional<Held<T>>>) {
    return part;
  } else {
    return std::optional<Held<T>>(part);
  }
}

template <typename T, typename Result>
Object Boxed(Result&& result) {
  if constexpr (kIsOptional<std::decay_t<Result>>) {
    return result ? std::make_shared<T>(*std::forward<Result>(result)) : nullptr;
  } else {
    return std::make_shared<T>(std::forward<Result>(result));
  }
}

// A function of one or two arguments besides the key, whose result becomes an R.
template <typename R, typename K, typename First, typename... Second, typename F>
Function Erased(F f) {
  return [f = std::move(f)](Ref key, Ref first, [[maybe_unused]] Ref second) {
    return Boxed<R>(
        Call<K, First, Second...>(f, key, first, static_cast<AsRef<Second>>(second)...));
  };
}

template <typename K, typename V, typename F>
Predicate ErasedPredicate(F f, bool wanted = true) {
  return [f = std::move(f), wanted](Ref key, Ref value) {
    return static_cast<bool>(Call<K, V>(f, key, value)) == wanted;
  };
}

// The serde of an operator's result: its type's default, or else the input's for the same type.
template <typename T>
Codec CodecAfter(const Codec& before) {
  Codec codec = CodecOf<T>();
  return !codec.usable() && *before.type == typeid(T) ? before : codec;
}

}  // namespace internal

// What a function must return. Checked at the call, so that a mistake is one error, at that line.

template <typename F, typename K, typename... Arguments>
concept ReturnsValue =
    FunctionOf<F, K, Arguments...> && !std::is_void_v<internal::Returned<F, K, Arguments...>>;

template <typename F, typename R, typename K, typename... Arguments>
concept Returns =
    FunctionOf<F, K, Arguments...> &&
    std::is_convertible_v<internal::Held<internal::Returned<F, K, Arguments...>>, R> &&
    !internal::kTruncates<internal::Held<internal::Returned<F, K, Arguments...>>, R>;

template <typename F, typename K, typename V>
concept ReturnsBool =
    FunctionOf<F, K, V> && std::is_convertible_v<internal::Returned<F, K, V>, bool>;

template <typename F, typename K, typename V>
concept ReturnsPair = FunctionOf<F, K, V> && internal::kIsPair<internal::Returned<F, K, V>>;

template <typename F, typename K, typename V>
concept ReturnsRange =
    FunctionOf<F, K, V> && requires(internal::Returned<F, K, V> range) { *range.begin(); };

template <typename F, typename K, typename V>
concept ReturnsPairs =
    ReturnsRange<F, K, V> && internal::kIsPair<internal::ElementOf<internal::Returned<F, K, V>>>;

}  // namespace ksim::streams

#endif  // STREAMS_DSL_FUNCTIONS_H_
