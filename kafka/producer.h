// Writes records.
//
//   KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer());
//   KSIM_RETURN_IF_ERROR(producer->Send({.topic = "orders", .key = "a", .value = "10"}));
//   KSIM_RETURN_IF_ERROR(producer->Flush());
//
// Records are batched, sent and retried in the background until `delivery.timeout.ms`. Any of the
// process's threads may send, poll and flush; live, so may threads that the Env did not start.
// Failures carry an ErrorCode and a Damage (kafka/error.h).

#ifndef KAFKA_PRODUCER_H_
#define KAFKA_PRODUCER_H_

#include <cstdint>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/consumer.h"
#include "kafka/record.h"

namespace ksim {

// Where a record was stored.
struct Delivery {
  int32_t partition = 0;
  Offset offset = -1;  // -1 under acks=0.
};

// A record that failed with kMsgTimedOut may have been stored all the same.
using DeliveryCallback = absl::AnyInvocable<void(const absl::StatusOr<Delivery>&) &&>;

class Producer {
 public:
  // Flushes, unless the producer is transactional, and logs any failure. Calls no callback: what
  // it refers to may be gone.
  virtual ~Producer() = default;

  // Queues a copy of `record`. While the buffer is full it blocks, up to `max.block.ms`, then
  // fails with kQueueFull. Only if Send succeeds does `done` run, once, inside a later Poll, Flush
  // or other blocking call. Without `done`, a failed delivery is the next Flush's error.
  virtual absl::Status Send(const ProducerRecord& record, DeliveryCallback done = nullptr) = 0;
  // Sends at once, and blocks for the result.
  virtual absl::StatusOr<Delivery> SendAndWait(const ProducerRecord& record) = 0;
  // Runs the callbacks that are due, blocking up to `timeout` for the first.
  virtual void Poll(absl::Duration timeout = absl::ZeroDuration()) = 0;
  // Sends without lingering, and blocks until every record is delivered or has failed.
  virtual absl::Status Flush(absl::Duration timeout = absl::InfiniteDuration()) = 0;

  // Transactions need `transactional.id`. One thread at a time makes these calls, which block.
  // After kTimedOut the call goes on in the background: make the same call again.

  // Once, first. Fences earlier holders of the id, and aborts what they left open.
  virtual absl::Status InitTransactions(absl::Duration timeout = absl::InfiniteDuration()) = 0;
  virtual absl::Status BeginTransaction() = 0;
  virtual absl::Status SendOffsetsToTransaction(
      const Offsets& offsets, const GroupMetadata& group,
      absl::Duration timeout = absl::InfiniteDuration()) = 0;
  // Flushes first. Any failed record of the transaction makes this fail with Damage::kTransaction.
  virtual absl::Status CommitTransaction(absl::Duration timeout = absl::InfiniteDuration()) = 0;
  // Records not yet sent fail with kPurgeQueue.
  virtual absl::Status AbortTransaction(absl::Duration timeout = absl::InfiniteDuration()) = 0;
};

}  // namespace ksim

#endif  // KAFKA_PRODUCER_H_
