// What a back end supplies. Each interface is a thin cut of librdkafka, which live/ calls and
// sim/client/ models. The fronts add all that ksim promises on top, once for both.

#ifndef KAFKA_CLIENT_BACKEND_H_
#define KAFKA_CLIENT_BACKEND_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kafka/client/settings.h"
#include "kafka/env.h"

namespace ksim::client {

// Fetching starts at the committed offset, or else by `auto.offset.reset`.
inline constexpr Offset kCommitted = -1000;

struct Rebalance {
  enum class Kind : uint8_t { kAssigned, kRevoked, kLost };

  Kind kind = Kind::kAssigned;
  std::vector<TopicPartition> partitions;
};

// One poll's findings. Records come before a rebalance or an error, in a result of their own.
struct Polled {
  std::vector<Record> records;
  // Each partition that moved, by `records` or by what was skipped, and its next offset.
  std::vector<std::pair<TopicPartition, OffsetAndMetadata>> positions;
  // The group waits until the front answers with one Assign or one Unassign, if need be empty.
  std::optional<Rebalance> rebalance;
  absl::Status error;
};

class ConsumerBackend {
 public:
  struct Start {
    Offset offset = kCommitted;  // Or an offset, kBeginning or kEnd.
    bool paused = false;
  };

  virtual ~ConsumerBackend() = default;

  // Fails if the calling thread may not use the client.
  virtual absl::Status CheckCaller() = 0;

  // An empty list unsubscribes.
  virtual absl::Status Subscribe(const std::vector<std::string>& topics) = 0;
  // Adds to the assignment.
  virtual absl::Status Assign(const std::map<TopicPartition, Start>& partitions) = 0;
  // Removes from it, committing stored offsets first if commits are automatic. Pauses end.
  virtual absl::Status Unassign(const std::vector<TopicPartition>& partitions) = 0;

  // Blocks until it has records, a rebalance or an error, or until the timeout; may return early
  // with only positions. Runs commit callbacks.
  virtual Polled Poll(absl::Duration timeout) = 0;
  // Works from the moment that a partition is assigned, and forgets its stored offset.
  virtual absl::Status Seek(const TopicPartition& partition, Offset offset) = 0;
  // Once resumed, a partition goes on after the last record that Poll returned.
  virtual absl::Status SetPaused(const std::vector<TopicPartition>& partitions, bool paused) = 0;

  // For the automatic commit, which sends those that are ahead of the committed offset.
  virtual void Store(const Offsets& offsets) = 0;
  virtual absl::Status Commit(const Offsets& offsets) = 0;
  virtual void CommitAsync(const Offsets& offsets,
                           absl::AnyInvocable<void(const absl::Status&) &&> done) = 0;
  virtual absl::StatusOr<Offsets> Committed(const std::vector<TopicPartition>& partitions,
                                            absl::Duration timeout) = 0;
  virtual GroupMetadata group_metadata() const = 0;

  // Blocks until commits in flight are answered and the group is left. `on_rebalance` gets each
  // rebalance on the way, and answers it as after Poll.
  virtual absl::Status Close(const std::function<void(const Rebalance&)>& on_rebalance) = 0;
};

// Destroying it drops whatever is unsent, and runs no callback.
class ProducerBackend {
 public:
  virtual ~ProducerBackend() = default;

  virtual absl::Status CheckCaller() = 0;

  // Never blocks: fails with kQueueFull. Takes `done`, which may be null, only on success. A record
  // counts against the buffer until its report has been served.
  virtual absl::Status TrySend(const ProducerRecord& record, DeliveryCallback& done) = 0;
  // Serves delivery reports.
  virtual void Poll(absl::Duration timeout) = 0;
  // kTimedOut if records remain.
  virtual absl::Status Flush(absl::Duration timeout) = 0;
  // The first failure, since the last call, of a record that had no callback.
  virtual absl::Status TakeUnreportedFailure() = 0;

  virtual absl::Status InitTransactions(absl::Duration timeout) = 0;
  virtual absl::Status BeginTransaction() = 0;
  virtual absl::Status SendOffsetsToTransaction(const Offsets& offsets, const GroupMetadata& group,
                                                absl::Duration timeout) = 0;
  virtual absl::Status EndTransaction(bool commit, absl::Duration timeout) = 0;
  // Whether, under this epoch, a transactional request other than Produce was sent again without
  // an answer to its first copy, which may therefore still arrive. Also true once a refused batch
  // has left a gap in the sequence.
  virtual bool MayHaveStrayRequest() = 0;
  // Between transactions: starts afresh, as a new client's InitTransactions would. After
  // kTimedOut it is called again.
  virtual absl::Status RenewEpoch(absl::Duration timeout) = 0;
};

// An Env whose clients are ksim's fronts over a back end.
class BackendEnv : public Env {
 public:
  absl::StatusOr<Owned<Consumer>> NewConsumer(const Config& config) final;
  absl::StatusOr<Owned<Producer>> NewProducer(const Config& config = {}) final;
  absl::StatusOr<Owned<Admin>> NewAdmin(const Config& config = {}) final;

 protected:
  explicit BackendEnv(Config base) : base_(std::move(base)) {}

  virtual absl::StatusOr<std::unique_ptr<ConsumerBackend>> NewConsumerBackend(
      const ConsumerSettings& settings) = 0;
  virtual absl::StatusOr<std::unique_ptr<ProducerBackend>> NewProducerBackend(
      const ProducerSettings& settings) = 0;
  virtual absl::StatusOr<std::unique_ptr<Admin>> NewAdminBackend(
      const ClientSettings& settings) = 0;
  // As FreeIfKilled, but after all that the application owns.
  virtual void FreeClientIfKilled(const std::shared_ptr<Ownership>& ownership) = 0;

 private:
  template <typename Client>
  Owned<Client> OwnClient(std::unique_ptr<Client> client);

  Config base_;
};

}  // namespace ksim::client

#endif  // KAFKA_CLIENT_BACKEND_H_
