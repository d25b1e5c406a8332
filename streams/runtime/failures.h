// Which failures pass by themselves, and how long to wait for them.

#ifndef STREAMS_RUNTIME_FAILURES_H_
#define STREAMS_RUNTIME_FAILURES_H_

#include <atomic>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kafka/env.h"

namespace ksim::streams::internal {

// Whether starting again from the last commit can get past `status`.
bool IsTransient(const absl::Status& status);

// Whether an application instance should stop: because its process is, or by its own decision.
class StopFlag {
 public:
  explicit StopFlag(Env& env) : env_(env) {}

  bool raised() const { return raised_ || env_.stopping(); }
  void Raise() { raised_ = true; }

 private:
  Env& env_;
  std::atomic<bool> raised_ = false;
};

// Repeats `attempt` through transient failures, until `timeout` or a stop.
absl::Status Retried(Env& env, const StopFlag& stop, absl::Duration timeout,
                     absl::FunctionRef<absl::Status()> attempt);

}  // namespace ksim::streams::internal

#endif  // STREAMS_RUNTIME_FAILURES_H_
