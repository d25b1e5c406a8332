#include "kafka/client/producer_front.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/str_cat.h"

namespace ksim::client {
namespace {

// Another thread may serve the report that this one waits for, so waits are cut into slices.
constexpr absl::Duration kWaitSlice = absl::Milliseconds(100);

class ProducerFront final : public Producer {
 public:
  ProducerFront(Env& env, const ProducerSettings& settings,
                std::unique_ptr<ProducerBackend> backend)
      : env_(env),
        max_block_(settings.max_block),
        transactional_(settings.transactional_id.has_value()),
        renew_epoch_after_resend_(settings.renew_epoch_after_resend),
        backend_(std::move(backend)) {}

  ~ProducerFront() override {
    if (transactional_ || !backend_->CheckCaller().ok()) return;
    destroying_ = true;
    if (const absl::Status status = Flush(absl::InfiniteDuration()); !status.ok()) LogLoss(status);
  }

  absl::Status Send(const ProducerRecord& record, DeliveryCallback done) override {
    if (record.topic.empty()) return KafkaError(ErrorCode::kInvalidArg, "a record needs a topic");
    if (record.partition.value_or(0) < 0) {
      return KafkaError(ErrorCode::kInvalidArg,
                        absl::StrCat("there is no partition ", record.partition.value_or(0)));
    }
    if (record.timestamp && *record.timestamp < absl::UnixEpoch()) {
      return KafkaError(ErrorCode::kInvalidArg, "a record's timestamp cannot precede 1970");
    }
    if (done) done = Guarded(std::move(done));
    absl::Status status = backend_->TrySend(record, done);
    return status.ok() ? status : SendOnceThereIsRoom(record, done, std::move(status));
  }

  absl::StatusOr<Delivery> SendAndWait(const ProducerRecord& record) override {
    struct Report {
      absl::StatusOr<Delivery> delivery;
      std::atomic<bool> arrived = false;
    };
    const auto report = std::make_shared<Report>();
    KSIM_RETURN_IF_ERROR(Send(record, [report](const absl::StatusOr<Delivery>& delivery) {
      report->delivery = delivery;
      report->arrived = true;
    }));
    while (!report->arrived) {
      KSIM_RETURN_IF_ERROR(backend_->CheckCaller());
      backend_->Flush(kWaitSlice).IgnoreError();
    }
    return report->delivery;
  }

  void Poll(absl::Duration timeout) override {
    if (backend_->CheckCaller().ok()) backend_->Poll(std::max(timeout, absl::ZeroDuration()));
  }

  absl::Status Flush(absl::Duration timeout) override {
    KSIM_RETURN_IF_ERROR(backend_->CheckCaller());
    KSIM_RETURN_IF_ERROR(backend_->Flush(std::max(timeout, absl::ZeroDuration())));
    return backend_->TakeUnreportedFailure();
  }

  absl::Status InitTransactions(absl::Duration timeout) override {
    KSIM_RETURN_IF_ERROR(CheckTransactional());
    return backend_->InitTransactions(timeout);
  }

  absl::Status BeginTransaction() override {
    KSIM_RETURN_IF_ERROR(CheckTransactional());
    if (must_renew_epoch_) KSIM_RETURN_IF_ERROR(RenewEpoch(absl::InfiniteDuration()));
    return backend_->BeginTransaction();
  }

  absl::Status SendOffsetsToTransaction(const Offsets& offsets, const GroupMetadata& group,
                                        absl::Duration timeout) override {
    KSIM_RETURN_IF_ERROR(CheckTransactional());
    if (group.group_id.empty()) {
      return KafkaError(ErrorCode::kInvalidGroupId, "offsets in a transaction need a group.id");
    }
    return backend_->SendOffsetsToTransaction(offsets, group, timeout);
  }

  absl::Status CommitTransaction(absl::Duration timeout) override {
    return EndTransaction(true, timeout);
  }
  absl::Status AbortTransaction(absl::Duration timeout) override {
    return EndTransaction(false, timeout);
  }

 private:
  DeliveryCallback Guarded(DeliveryCallback done) {
    return [this, done = std::move(done)](const absl::StatusOr<Delivery>& delivery) mutable {
      if (!destroying_) {
        std::move(done)(delivery);
      } else if (!delivery.ok()) {
        LogLoss(delivery.status());
      }
    };
  }

  void LogLoss(const absl::Status& status) {
    env_.Log(Severity::kError,
             absl::StrCat("a closing producer lost a record: ", status.message()));
  }

  absl::Status SendOnceThereIsRoom(const ProducerRecord& record, DeliveryCallback& done,
                                   absl::Status status) {
    if (ErrorCodeOf(status) != ErrorCode::kQueueFull) return status;
    const absl::Duration deadline = env_.Uptime() + max_block_;
    absl::Duration left = max_block_;
    do {
      backend_->Poll(std::min(left, kWaitSlice));
      status = backend_->TrySend(record, done);
      left = deadline - env_.Uptime();
    } while (ErrorCodeOf(status) == ErrorCode::kQueueFull && left > absl::ZeroDuration());
    return status;
  }

  absl::Status CheckTransactional() {
    if (transactional_) return backend_->CheckCaller();
    return KafkaError(ErrorCode::kState, "transactions need the setting transactional.id");
  }

  // librdkafka keeps one epoch across transactions, so a stray copy of this transaction's EndTxn
  // or TxnOffsetCommit would act on the next (KAFKA-17754). A new epoch fences it. Taking it at
  // once leaves a successor the least time to start in between and be fenced in turn.
  absl::Status EndTransaction(bool commit, absl::Duration timeout) {
    KSIM_RETURN_IF_ERROR(CheckTransactional());
    const absl::Duration deadline = env_.Uptime() + timeout;
    KSIM_RETURN_IF_ERROR(backend_->EndTransaction(commit, timeout));
    // The transaction's outcome has spoken for its records.
    backend_->TakeUnreportedFailure().IgnoreError();
    if (renew_epoch_after_resend_ && backend_->MayHaveStrayRequest()) {
      must_renew_epoch_ = true;
      env_.Log(Severity::kInfo,
               "a transactional request was sent twice or refused; taking a new producer epoch");
      // The transaction has ended either way, and BeginTransaction tries again.
      RenewEpoch(std::max(deadline - env_.Uptime(), absl::ZeroDuration())).IgnoreError();
    }
    return absl::OkStatus();
  }

  absl::Status RenewEpoch(absl::Duration timeout) {
    KSIM_RETURN_IF_ERROR(backend_->RenewEpoch(timeout));
    must_renew_epoch_ = false;
    return absl::OkStatus();
  }

  Env& env_;
  const absl::Duration max_block_;
  const bool transactional_;
  const bool renew_epoch_after_resend_;
  bool must_renew_epoch_ = false;
  bool destroying_ = false;
  std::unique_ptr<ProducerBackend> backend_;
};

}  // namespace

std::unique_ptr<Producer> NewProducerFront(Env& env, const ProducerSettings& settings,
                                           std::unique_ptr<ProducerBackend> backend) {
  return std::make_unique<ProducerFront>(env, settings, std::move(backend));
}

}  // namespace ksim::client
