// The suite's assertions. Cases run side by side, where GoogleTest's would blame the wrong one, so
// these end the case with an exception that names the line.

#ifndef CONFORMANCE_CONTRACT_CHECK_H_
#define CONFORMANCE_CONTRACT_CHECK_H_

#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/statusor.h"
#include "gtest/gtest-printers.h"
#include "kafka/error.h"

namespace ksim::contract {

using Where = std::source_location;

[[noreturn]] void Fail(std::string_view message, Where where = Where::current());

void True(bool condition, Where where = Where::current());

template <typename T>
void Equal(const T& actual, const std::type_identity_t<T>& expected,
           Where where = Where::current()) {
  if (actual == expected) return;
  Fail("got " + testing::PrintToString(actual) + ", expected " + testing::PrintToString(expected),
       where);
}

void Ok(const absl::Status& status, Where where = Where::current());

template <typename T>
T Ok(absl::StatusOr<T> result, Where where = Where::current()) {
  Ok(result.status(), where);
  return *std::move(result);
}

void Fails(const absl::Status& status, ErrorCode code, Damage damage = Damage::kNone,
           Where where = Where::current());

template <typename T>
void Fails(const absl::StatusOr<T>& result, ErrorCode code, Damage damage = Damage::kNone,
           Where where = Where::current()) {
  Fails(result.status(), code, damage, where);
}

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_CHECK_H_
