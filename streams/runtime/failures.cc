#include "streams/runtime/failures.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace ksim::streams::internal {

bool IsTransient(const absl::Status& status) {
  switch (ErrorCodeOf(status)) {
    case ErrorCode::kUnknownServerError:  // All that did not come from Kafka.
    case ErrorCode::kAuthentication:
    case ErrorCode::kAutoOffsetReset:
    case ErrorCode::kClusterAuthorizationFailed:
    case ErrorCode::kFencedInstanceId:
    case ErrorCode::kGroupAuthorizationFailed:
    case ErrorCode::kGroupMaxSizeReached:
    case ErrorCode::kInconsistentGroupProtocol:
    case ErrorCode::kInvalidArg:
    case ErrorCode::kInvalidCommitOffsetSize:
    case ErrorCode::kInvalidConfig:
    case ErrorCode::kInvalidGroupId:
    case ErrorCode::kInvalidPartitions:
    case ErrorCode::kInvalidRecord:
    case ErrorCode::kInvalidReplicationFactor:
    case ErrorCode::kInvalidRequest:
    case ErrorCode::kInvalidSessionTimeout:
    case ErrorCode::kInvalidTimestamp:
    case ErrorCode::kInvalidTopicException:
    case ErrorCode::kInvalidTransactionTimeout:
    case ErrorCode::kMessageTooLarge:
    case ErrorCode::kOffsetMetadataTooLarge:
    case ErrorCode::kPolicyViolation:
    case ErrorCode::kRecordListTooLarge:
    case ErrorCode::kSaslAuthenticationFailed:
    case ErrorCode::kTopicAuthorizationFailed:
    case ErrorCode::kTransactionalIdAuthorizationFailed:
    case ErrorCode::kUnreleasedInstanceId:
    case ErrorCode::kUnsupportedAssignor:
    case ErrorCode::kUnsupportedVersion:
      return false;
    default:
      return true;
  }
}

absl::Status Retried(Env& env, const StopFlag& stop, absl::Duration timeout,
                     absl::FunctionRef<absl::Status()> attempt) {
  const absl::Duration deadline = env.Uptime() + timeout;
  for (absl::Duration pause = absl::Milliseconds(10);;
       pause = std::min(2 * pause, absl::Seconds(1))) {
    absl::Status status = attempt();
    if (status.ok() || !IsTransient(status) || stop.raised() || env.Uptime() >= deadline) {
      return status;
    }
    if (ErrorCodeOf(status) == ErrorCode::kTimedOut) {
      env.Log(Severity::kWarning, absl::StrCat(status.message(), "; trying again"));
    }
    env.Sleep(pause);
  }
}

}  // namespace ksim::streams::internal
