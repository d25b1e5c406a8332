// How a failure that no handler may skip gets out through the user's operators.

#ifndef STREAMS_STATE_ABORT_H_
#define STREAMS_STATE_ABORT_H_

#include <exception>
#include <utility>

#include "absl/status/status.h"

namespace ksim::streams::internal {

// Not a std::exception, so that the user's code does not catch it by accident.
struct Abort {
  absl::Status status;
};

inline void AbortIfError(absl::Status status) {
  if (!status.ok()) throw Abort{std::move(status)};
}

// Runs `body`, and returns what it threw.
template <typename Body>
absl::Status Caught(Body&& body) {
  try {
    std::forward<Body>(body)();
    return absl::OkStatus();
  } catch (const Abort& abort) {
    return abort.status;
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(error.what());
  } catch (...) {
    return absl::UnknownError("something other than a std::exception was thrown");
  }
}

}  // namespace ksim::streams::internal

#endif  // STREAMS_STATE_ABORT_H_
