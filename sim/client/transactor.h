// A producer's identity and transactions, with librdkafka's states and its classes of error.

#ifndef SIM_CLIENT_TRANSACTOR_H_
#define SIM_CLIENT_TRANSACTOR_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "kafka/client/backend.h"
#include "sim/client/coordinator.h"
#include "sim/protocol/transaction_messages.h"

namespace ksim::sim {

class Transactor {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;

    virtual void WakeSenders() = 0;
    virtual void PurgeUnsent(ErrorCode error) = 0;
    virtual absl::Status Flush(absl::Duration timeout) = 0;
  };

  Transactor(ClusterView& view, const client::ProducerSettings& settings, Owner& owner);

  const absl::Status& failure() const { return failure_; }
  // The latest, as the history numbers it.
  int64_t transaction() const { return transaction_; }
  // Whether records that come back for another try are to be given up.
  bool giving_up() const { return !failure_.ok() || state_ == State::kAborting; }
  // Whether a record may be queued now.
  absl::Status CheckSend() const {
    return failure_.ok() && (!settings_.transactional_id || state_ == State::kOpen)
               ? absl::OkStatus()
               : Require(State::kOpen, "Send");
  }
  // Nothing until the partition may be written, which this sets in motion.
  std::optional<ProducerEpoch> IdentityFor(const TopicPartition& partition);
  void OnRecordsFailed(const absl::Status& status, bool sequence_broken);
  void Fail(ErrorCode error, std::string_view what, Damage damage);

  absl::Status Init(absl::Duration timeout);
  absl::Status RenewEpoch(absl::Duration timeout);
  absl::Status Begin();
  absl::Status SendOffsets(const Offsets& offsets, const GroupMetadata& group,
                           absl::Duration timeout);
  absl::Status Commit(absl::Duration timeout);
  absl::Status Abort(absl::Duration timeout);
  bool MayHaveStrayRequest() const;

 private:
  enum class State : uint8_t { kNew, kReady, kOpen, kCommitting, kAborting };

  absl::Status Require(State state, std::string_view call) const;
  // Starts the background half of `call`, unless it timed out before, and waits for its end.
  absl::Status Await(std::string_view call, Time deadline, absl::FunctionRef<void()> start);
  void Done();
  void OnCoordinatorError(ErrorCode error, std::string_view what);

  void RequestIdentity();
  void RequestEpoch(ProducerEpoch current);
  void AddPartitions();
  void End(bool commit);
  absl::Status AwaitEnd(std::string_view call, Time deadline, bool commit);

  ClusterView& view_;
  const client::ProducerSettings& settings_;
  Owner& owner_;
  const std::string id_;
  Coordinator coordinator_;
  std::map<std::string, Coordinator> group_coordinators_;

  ProducerEpoch producer_;
  State state_ = State::kNew;
  int64_t transaction_ = 0;
  absl::Status failure_;
  bool needs_new_epoch_ = false;
  bool sequence_gap_ = false;
  bool known_to_coordinator_ = false;
  std::set<TopicPartition> added_;
  std::set<TopicPartition> to_add_;
  bool adding_ = false;
  Timer retry_timer_;

  std::string_view call_;  // That has been started, and not yet seen to its end.
  bool call_done_ = false;
  WaitQueue waiters_;
};

}  // namespace ksim::sim

#endif  // SIM_CLIENT_TRANSACTOR_H_
