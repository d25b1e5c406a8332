#include "kafka/error.h"

#include <algorithm>
#include <optional>
#include <ostream>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace ksim {
namespace {

using absl::StatusCode;

struct KnownError {
  ErrorCode code;
  StatusCode status;
  std::string_view name;
};

constexpr KnownError kKnownErrors[] = {
    {ErrorCode::kUnknownServerError, StatusCode::kUnknown, "UNKNOWN_SERVER_ERROR"},
    {ErrorCode::kNone, StatusCode::kOk, "NONE"},
    {ErrorCode::kOffsetOutOfRange, StatusCode::kOutOfRange, "OFFSET_OUT_OF_RANGE"},
    {ErrorCode::kCorruptMessage, StatusCode::kDataLoss, "CORRUPT_MESSAGE"},
    {ErrorCode::kUnknownTopicOrPartition, StatusCode::kNotFound, "UNKNOWN_TOPIC_OR_PARTITION"},
    {ErrorCode::kLeaderNotAvailable, StatusCode::kUnavailable, "LEADER_NOT_AVAILABLE"},
    {ErrorCode::kNotLeaderOrFollower, StatusCode::kUnavailable, "NOT_LEADER_OR_FOLLOWER"},
    {ErrorCode::kRequestTimedOut, StatusCode::kDeadlineExceeded, "REQUEST_TIMED_OUT"},
    {ErrorCode::kBrokerNotAvailable, StatusCode::kUnavailable, "BROKER_NOT_AVAILABLE"},
    {ErrorCode::kMessageTooLarge, StatusCode::kInvalidArgument, "MESSAGE_TOO_LARGE"},
    {ErrorCode::kOffsetMetadataTooLarge, StatusCode::kInvalidArgument, "OFFSET_METADATA_TOO_LARGE"},
    {ErrorCode::kNetworkException, StatusCode::kUnavailable, "NETWORK_EXCEPTION"},
    {ErrorCode::kCoordinatorLoadInProgress, StatusCode::kUnavailable,
     "COORDINATOR_LOAD_IN_PROGRESS"},
    {ErrorCode::kCoordinatorNotAvailable, StatusCode::kUnavailable, "COORDINATOR_NOT_AVAILABLE"},
    {ErrorCode::kNotCoordinator, StatusCode::kUnavailable, "NOT_COORDINATOR"},
    {ErrorCode::kInvalidTopicException, StatusCode::kInvalidArgument, "INVALID_TOPIC_EXCEPTION"},
    {ErrorCode::kRecordListTooLarge, StatusCode::kInvalidArgument, "RECORD_LIST_TOO_LARGE"},
    {ErrorCode::kNotEnoughReplicas, StatusCode::kUnavailable, "NOT_ENOUGH_REPLICAS"},
    {ErrorCode::kNotEnoughReplicasAfterAppend, StatusCode::kUnavailable,
     "NOT_ENOUGH_REPLICAS_AFTER_APPEND"},
    {ErrorCode::kInvalidRequiredAcks, StatusCode::kInvalidArgument, "INVALID_REQUIRED_ACKS"},
    {ErrorCode::kIllegalGeneration, StatusCode::kAborted, "ILLEGAL_GENERATION"},
    {ErrorCode::kInconsistentGroupProtocol, StatusCode::kInvalidArgument,
     "INCONSISTENT_GROUP_PROTOCOL"},
    {ErrorCode::kInvalidGroupId, StatusCode::kInvalidArgument, "INVALID_GROUP_ID"},
    {ErrorCode::kUnknownMemberId, StatusCode::kAborted, "UNKNOWN_MEMBER_ID"},
    {ErrorCode::kInvalidSessionTimeout, StatusCode::kInvalidArgument, "INVALID_SESSION_TIMEOUT"},
    {ErrorCode::kRebalanceInProgress, StatusCode::kAborted, "REBALANCE_IN_PROGRESS"},
    {ErrorCode::kInvalidCommitOffsetSize, StatusCode::kInvalidArgument,
     "INVALID_COMMIT_OFFSET_SIZE"},
    {ErrorCode::kTopicAuthorizationFailed, StatusCode::kPermissionDenied,
     "TOPIC_AUTHORIZATION_FAILED"},
    {ErrorCode::kGroupAuthorizationFailed, StatusCode::kPermissionDenied,
     "GROUP_AUTHORIZATION_FAILED"},
    {ErrorCode::kClusterAuthorizationFailed, StatusCode::kPermissionDenied,
     "CLUSTER_AUTHORIZATION_FAILED"},
    {ErrorCode::kInvalidTimestamp, StatusCode::kInvalidArgument, "INVALID_TIMESTAMP"},
    {ErrorCode::kUnsupportedVersion, StatusCode::kUnimplemented, "UNSUPPORTED_VERSION"},
    {ErrorCode::kTopicAlreadyExists, StatusCode::kAlreadyExists, "TOPIC_ALREADY_EXISTS"},
    {ErrorCode::kInvalidPartitions, StatusCode::kInvalidArgument, "INVALID_PARTITIONS"},
    {ErrorCode::kInvalidReplicationFactor, StatusCode::kInvalidArgument,
     "INVALID_REPLICATION_FACTOR"},
    {ErrorCode::kInvalidReplicaAssignment, StatusCode::kInvalidArgument,
     "INVALID_REPLICA_ASSIGNMENT"},
    {ErrorCode::kInvalidConfig, StatusCode::kInvalidArgument, "INVALID_CONFIG"},
    {ErrorCode::kNotController, StatusCode::kUnavailable, "NOT_CONTROLLER"},
    {ErrorCode::kInvalidRequest, StatusCode::kInvalidArgument, "INVALID_REQUEST"},
    {ErrorCode::kPolicyViolation, StatusCode::kFailedPrecondition, "POLICY_VIOLATION"},
    {ErrorCode::kOutOfOrderSequenceNumber, StatusCode::kAborted, "OUT_OF_ORDER_SEQUENCE_NUMBER"},
    {ErrorCode::kDuplicateSequenceNumber, StatusCode::kAlreadyExists, "DUPLICATE_SEQUENCE_NUMBER"},
    {ErrorCode::kInvalidProducerEpoch, StatusCode::kAborted, "INVALID_PRODUCER_EPOCH"},
    {ErrorCode::kInvalidTxnState, StatusCode::kFailedPrecondition, "INVALID_TXN_STATE"},
    {ErrorCode::kInvalidProducerIdMapping, StatusCode::kAborted, "INVALID_PRODUCER_ID_MAPPING"},
    {ErrorCode::kInvalidTransactionTimeout, StatusCode::kInvalidArgument,
     "INVALID_TRANSACTION_TIMEOUT"},
    {ErrorCode::kConcurrentTransactions, StatusCode::kUnavailable, "CONCURRENT_TRANSACTIONS"},
    {ErrorCode::kTransactionCoordinatorFenced, StatusCode::kAborted,
     "TRANSACTION_COORDINATOR_FENCED"},
    {ErrorCode::kTransactionalIdAuthorizationFailed, StatusCode::kPermissionDenied,
     "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"},
    {ErrorCode::kOperationNotAttempted, StatusCode::kAborted, "OPERATION_NOT_ATTEMPTED"},
    {ErrorCode::kKafkaStorageError, StatusCode::kUnavailable, "KAFKA_STORAGE_ERROR"},
    {ErrorCode::kSaslAuthenticationFailed, StatusCode::kUnauthenticated,
     "SASL_AUTHENTICATION_FAILED"},
    {ErrorCode::kUnknownProducerId, StatusCode::kAborted, "UNKNOWN_PRODUCER_ID"},
    {ErrorCode::kNonEmptyGroup, StatusCode::kFailedPrecondition, "NON_EMPTY_GROUP"},
    {ErrorCode::kGroupIdNotFound, StatusCode::kNotFound, "GROUP_ID_NOT_FOUND"},
    {ErrorCode::kFetchSessionIdNotFound, StatusCode::kNotFound, "FETCH_SESSION_ID_NOT_FOUND"},
    {ErrorCode::kFencedLeaderEpoch, StatusCode::kUnavailable, "FENCED_LEADER_EPOCH"},
    {ErrorCode::kUnknownLeaderEpoch, StatusCode::kUnavailable, "UNKNOWN_LEADER_EPOCH"},
    {ErrorCode::kUnsupportedCompressionType, StatusCode::kUnimplemented,
     "UNSUPPORTED_COMPRESSION_TYPE"},
    {ErrorCode::kOffsetNotAvailable, StatusCode::kUnavailable, "OFFSET_NOT_AVAILABLE"},
    {ErrorCode::kMemberIdRequired, StatusCode::kAborted, "MEMBER_ID_REQUIRED"},
    {ErrorCode::kPreferredLeaderNotAvailable, StatusCode::kUnavailable,
     "PREFERRED_LEADER_NOT_AVAILABLE"},
    {ErrorCode::kGroupMaxSizeReached, StatusCode::kResourceExhausted, "GROUP_MAX_SIZE_REACHED"},
    {ErrorCode::kFencedInstanceId, StatusCode::kAborted, "FENCED_INSTANCE_ID"},
    {ErrorCode::kEligibleLeadersNotAvailable, StatusCode::kUnavailable,
     "ELIGIBLE_LEADERS_NOT_AVAILABLE"},
    {ErrorCode::kElectionNotNeeded, StatusCode::kFailedPrecondition, "ELECTION_NOT_NEEDED"},
    {ErrorCode::kNoReassignmentInProgress, StatusCode::kFailedPrecondition,
     "NO_REASSIGNMENT_IN_PROGRESS"},
    {ErrorCode::kGroupSubscribedToTopic, StatusCode::kFailedPrecondition,
     "GROUP_SUBSCRIBED_TO_TOPIC"},
    {ErrorCode::kInvalidRecord, StatusCode::kInvalidArgument, "INVALID_RECORD"},
    {ErrorCode::kUnstableOffsetCommit, StatusCode::kUnavailable, "UNSTABLE_OFFSET_COMMIT"},
    {ErrorCode::kProducerFenced, StatusCode::kAborted, "PRODUCER_FENCED"},
    {ErrorCode::kUnknownTopicId, StatusCode::kNotFound, "UNKNOWN_TOPIC_ID"},
    {ErrorCode::kTransactionalIdNotFound, StatusCode::kNotFound, "TRANSACTIONAL_ID_NOT_FOUND"},
    {ErrorCode::kFencedMemberEpoch, StatusCode::kAborted, "FENCED_MEMBER_EPOCH"},
    {ErrorCode::kUnreleasedInstanceId, StatusCode::kAborted, "UNRELEASED_INSTANCE_ID"},
    {ErrorCode::kUnsupportedAssignor, StatusCode::kInvalidArgument, "UNSUPPORTED_ASSIGNOR"},
    {ErrorCode::kStaleMemberEpoch, StatusCode::kAborted, "STALE_MEMBER_EPOCH"},
    {ErrorCode::kMismatchedEndpointType, StatusCode::kInvalidArgument, "MISMATCHED_ENDPOINT_TYPE"},
    {ErrorCode::kUnsupportedEndpointType, StatusCode::kUnimplemented, "UNSUPPORTED_ENDPOINT_TYPE"},
    {ErrorCode::kTransactionAbortable, StatusCode::kAborted, "TRANSACTION_ABORTABLE"},
    {ErrorCode::kInvalidRegularExpression, StatusCode::kInvalidArgument,
     "INVALID_REGULAR_EXPRESSION"},
    {ErrorCode::kTransport, StatusCode::kUnavailable, "_TRANSPORT"},
    {ErrorCode::kMsgTimedOut, StatusCode::kDeadlineExceeded, "_MSG_TIMED_OUT"},
    {ErrorCode::kUnknownPartition, StatusCode::kNotFound, "_UNKNOWN_PARTITION"},
    {ErrorCode::kInvalidArg, StatusCode::kInvalidArgument, "_INVALID_ARG"},
    {ErrorCode::kTimedOut, StatusCode::kDeadlineExceeded, "_TIMED_OUT"},
    {ErrorCode::kQueueFull, StatusCode::kResourceExhausted, "_QUEUE_FULL"},
    {ErrorCode::kWaitCoord, StatusCode::kUnavailable, "_WAIT_COORD"},
    {ErrorCode::kState, StatusCode::kFailedPrecondition, "_STATE"},
    {ErrorCode::kAuthentication, StatusCode::kUnauthenticated, "_AUTHENTICATION"},
    {ErrorCode::kPurgeQueue, StatusCode::kCancelled, "_PURGE_QUEUE"},
    {ErrorCode::kMaxPollExceeded, StatusCode::kAborted, "_MAX_POLL_EXCEEDED"},
    {ErrorCode::kAssignmentLost, StatusCode::kAborted, "_ASSIGNMENT_LOST"},
    {ErrorCode::kAutoOffsetReset, StatusCode::kOutOfRange, "_AUTO_OFFSET_RESET"},
};

constexpr std::string_view kCodePayload = "ksim/error";
constexpr std::string_view kDamagePayload = "ksim/damage";

const KnownError* Find(ErrorCode code) {
  const auto* known = std::ranges::find(kKnownErrors, code, &KnownError::code);
  return known == std::end(kKnownErrors) ? nullptr : known;
}

template <typename Enum>
void Attach(absl::Status& status, std::string_view payload, Enum value) {
  status.SetPayload(payload, absl::Cord(absl::StrCat(static_cast<int>(value))));
}

template <typename Enum>
Enum Attached(const absl::Status& status, std::string_view payload, Enum otherwise) {
  const std::optional<absl::Cord> text = status.GetPayload(payload);
  int value = 0;
  return text && absl::SimpleAtoi(std::string(*text), &value) ? static_cast<Enum>(value)
                                                              : otherwise;
}

}  // namespace

std::string ErrorName(ErrorCode code) {
  const KnownError* known = Find(code);
  return known ? std::string(known->name) : absl::StrCat("error ", static_cast<int>(code));
}

std::ostream& operator<<(std::ostream& out, ErrorCode code) { return out << ErrorName(code); }

absl::Status KafkaError(ErrorCode code, std::string_view what, Damage damage) {
  if (code == ErrorCode::kNone) return absl::OkStatus();
  const KnownError* known = Find(code);
  absl::Status status(known ? known->status : StatusCode::kUnknown,
                      absl::StrCat(what, ": ", ErrorName(code)));
  Attach(status, kCodePayload, code);
  if (damage != Damage::kNone) Attach(status, kDamagePayload, damage);
  return status;
}

ErrorCode ErrorCodeOf(const absl::Status& status) {
  if (status.ok()) return ErrorCode::kNone;
  return Attached(status, kCodePayload, ErrorCode::kUnknownServerError);
}

Damage DamageOf(const absl::Status& status) {
  return Attached(status, kDamagePayload, Damage::kNone);
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  absl::Status explained(status.code(), absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload(
      [&](std::string_view url, const absl::Cord& payload) { explained.SetPayload(url, payload); });
  return explained;
}

}  // namespace ksim
