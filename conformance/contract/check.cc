#include "conformance/contract/check.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace ksim::contract {
namespace {

std::string Describe(ErrorCode code, Damage damage) {
  constexpr const char* kDamages[] = {"", ", to be aborted", ", fatal"};
  return ErrorName(code) + kDamages[static_cast<int>(damage)];
}

}  // namespace

void Fail(std::string_view message, Where where) {
  throw std::runtime_error(absl::StrCat(where.file_name(), ":", where.line(), ": ", message));
}

void True(bool condition, Where where) {
  if (!condition) Fail("the condition is false", where);
}

void Ok(const absl::Status& status, Where where) {
  if (!status.ok()) Fail(status.message(), where);
}

void Fails(const absl::Status& status, ErrorCode code, Damage damage, Where where) {
  if (ErrorCodeOf(status) == code && DamageOf(status) == damage) return;
  Fail(absl::StrCat("got ", Describe(ErrorCodeOf(status), DamageOf(status)), " (", status.message(),
                    "), expected ", Describe(code, damage)),
       where);
}

}  // namespace ksim::contract
