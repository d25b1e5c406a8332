// Early returns for functions that return absl::Status or absl::StatusOr.

#ifndef KAFKA_STATUS_MACROS_H_
#define KAFKA_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

#define KSIM_RETURN_IF_ERROR(expression)                                                  \
  do {                                                                                    \
    if (::absl::Status ksim_status = (expression); !ksim_status.ok()) return ksim_status; \
  } while (false)

// KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer(config));
#define KSIM_ASSIGN_OR_RETURN(target, ...) \
  KSIM_INTERNAL_ASSIGN(KSIM_INTERNAL_JOIN(ksim_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define KSIM_INTERNAL_ASSIGN(result, target, ...)      \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define KSIM_INTERNAL_JOIN(a, b) KSIM_INTERNAL_PASTE(a, b)
#define KSIM_INTERNAL_PASTE(a, b) a##b

#endif  // KAFKA_STATUS_MACROS_H_
