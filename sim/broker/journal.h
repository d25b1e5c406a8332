// A coordinator's partition of an internal topic. The coordinator changes its state as it appends,
// and answers once that is replicated; its successor loads the state by reading the partition.

#ifndef SIM_BROKER_JOURNAL_H_
#define SIM_BROKER_JOURNAL_H_

#include <list>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "sim/broker/broker.h"

namespace ksim::sim {

class Journal {
 public:
  using Done = absl::AnyInvocable<void(ErrorCode)>;

  Journal(Broker& broker, Replica& replica);

  Broker& broker() const { return broker_; }
  // The coordinator's epoch.
  int32_t epoch() const { return replica_.state().leader_epoch; }
  // Requests that must not store what they cannot acknowledge check this first.
  bool writable() const { return replica_.has_enough_in_sync(); }
  bool idle() const { return waiting_.empty(); }

  // Visits every record, and every marker, whose `record` is then meaningless.
  void Replay(absl::FunctionRef<void(const RecordBatch&, const Record& record)> visit) const;

  // Stages a record, or a tombstone.
  void Add(std::string_view key, const std::optional<std::string>& value);
  // Appends what is staged as one batch, within `transaction` if that is valid.
  Replica::Appended Append(ProducerEpoch transaction = {});

  // Runs `done`, in a later event, once all that was appended is replicated. It gets
  // kCoordinatorNotAvailable after the timeout, and kNotCoordinator on resignation.
  void AfterCommit(Done done, Time timeout);
  template <typename RequestType>
  void ReplyAfterCommit(CallRef<RequestType> call, typename RequestType::Response response) {
    AfterCommit(
        [call = std::move(call), response = std::move(response)](ErrorCode error) mutable {
          error == ErrorCode::kNone ? call->Reply(std::move(response)) : call->Refuse(error);
        },
        broker_.config().offsets_commit_timeout);
  }
  void Resign();

 private:
  struct Waiting {
    Offset end_offset;
    Time deadline;
    Done done;
  };

  void Drain();

  Broker& broker_;
  Replica& replica_;
  BatchBuilder staged_;
  std::list<Waiting> waiting_;  // A coordinator always uses the same timeout.
  Timer drain_;
};

}  // namespace ksim::sim

#endif  // SIM_BROKER_JOURNAL_H_
