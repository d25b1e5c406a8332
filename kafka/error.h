// Kafka's error codes, carried inside absl::Status.
//
//   absl::Status status = consumer->Commit();
//   if (ksim::ErrorCodeOf(status) == ksim::ErrorCode::kRebalanceInProgress) ...

#ifndef KAFKA_ERROR_H_
#define KAFKA_ERROR_H_

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace ksim {

// The protocol's numbers. A live run may report one that is not listed.
enum class ErrorCode : int16_t {
  kUnknownServerError = -1,
  kNone = 0,
  kOffsetOutOfRange = 1,
  kCorruptMessage = 2,
  kUnknownTopicOrPartition = 3,
  kLeaderNotAvailable = 5,
  kNotLeaderOrFollower = 6,
  kRequestTimedOut = 7,
  kBrokerNotAvailable = 8,
  kMessageTooLarge = 10,
  kOffsetMetadataTooLarge = 12,
  kNetworkException = 13,
  kCoordinatorLoadInProgress = 14,
  kCoordinatorNotAvailable = 15,
  kNotCoordinator = 16,
  kInvalidTopicException = 17,
  kRecordListTooLarge = 18,
  kNotEnoughReplicas = 19,
  kNotEnoughReplicasAfterAppend = 20,
  kInvalidRequiredAcks = 21,
  kIllegalGeneration = 22,
  kInconsistentGroupProtocol = 23,
  kInvalidGroupId = 24,
  kUnknownMemberId = 25,
  kInvalidSessionTimeout = 26,
  kRebalanceInProgress = 27,
  kInvalidCommitOffsetSize = 28,
  kTopicAuthorizationFailed = 29,
  kGroupAuthorizationFailed = 30,
  kClusterAuthorizationFailed = 31,
  kInvalidTimestamp = 32,
  kUnsupportedVersion = 35,
  kTopicAlreadyExists = 36,
  kInvalidPartitions = 37,
  kInvalidReplicationFactor = 38,
  kInvalidReplicaAssignment = 39,
  kInvalidConfig = 40,
  kNotController = 41,
  kInvalidRequest = 42,
  kPolicyViolation = 44,
  kOutOfOrderSequenceNumber = 45,
  kDuplicateSequenceNumber = 46,
  kInvalidProducerEpoch = 47,
  kInvalidTxnState = 48,
  kInvalidProducerIdMapping = 49,
  kInvalidTransactionTimeout = 50,
  kConcurrentTransactions = 51,
  kTransactionCoordinatorFenced = 52,
  kTransactionalIdAuthorizationFailed = 53,
  kOperationNotAttempted = 55,
  kKafkaStorageError = 56,
  kSaslAuthenticationFailed = 58,
  kUnknownProducerId = 59,
  kNonEmptyGroup = 68,
  kGroupIdNotFound = 69,
  kFetchSessionIdNotFound = 70,
  kFencedLeaderEpoch = 74,
  kUnknownLeaderEpoch = 75,
  kUnsupportedCompressionType = 76,
  kOffsetNotAvailable = 78,
  kMemberIdRequired = 79,
  kPreferredLeaderNotAvailable = 80,
  kGroupMaxSizeReached = 81,
  kFencedInstanceId = 82,
  kEligibleLeadersNotAvailable = 83,
  kElectionNotNeeded = 84,
  kNoReassignmentInProgress = 85,
  kGroupSubscribedToTopic = 86,
  kInvalidRecord = 87,
  kUnstableOffsetCommit = 88,
  kProducerFenced = 90,
  kUnknownTopicId = 100,
  kTransactionalIdNotFound = 105,
  kFencedMemberEpoch = 110,
  kUnreleasedInstanceId = 111,
  kUnsupportedAssignor = 112,
  kStaleMemberEpoch = 113,
  kMismatchedEndpointType = 114,
  kUnsupportedEndpointType = 115,
  kTransactionAbortable = 120,
  kInvalidRegularExpression = 128,

  // Raised by the client, with librdkafka's numbers.
  kTransport = -195,
  kMsgTimedOut = -192,
  kUnknownPartition = -190,
  kInvalidArg = -186,
  kTimedOut = -185,
  kQueueFull = -184,
  kWaitCoord = -180,
  kState = -172,
  kAuthentication = -169,
  kPurgeQueue = -152,
  kMaxPollExceeded = -147,
  kAssignmentLost = -142,
  kAutoOffsetReset = -140,
};

// What a failure leaves of the client that reported it.
enum class Damage : uint8_t {
  kNone,         // The client is usable.
  kTransaction,  // The open transaction must be aborted.
  kFatal,        // The client must be replaced.
};

// Kafka's spelling, such as "UNKNOWN_MEMBER_ID". The client's own codes start with "_".
std::string ErrorName(ErrorCode code);
std::ostream& operator<<(std::ostream& out, ErrorCode code);

// A status that reads "`what`: NAME" and carries `code`. OK for kNone.
absl::Status KafkaError(ErrorCode code, std::string_view what, Damage damage = Damage::kNone);

// kNone for OK, and kUnknownServerError for a failure that did not come from Kafka.
ErrorCode ErrorCodeOf(const absl::Status& status);
Damage DamageOf(const absl::Status& status);

// `status` with "`context`: " before its message. Codes are kept.
absl::Status WithContext(const absl::Status& status, std::string_view context);

}  // namespace ksim

#endif  // KAFKA_ERROR_H_
