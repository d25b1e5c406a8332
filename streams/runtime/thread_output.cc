#include "streams/runtime/thread_output.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace ksim::streams::internal {
namespace {

constexpr absl::Duration kWaitSlice = absl::Seconds(1);
constexpr absl::Duration kShutdownPatience = absl::Seconds(10);
constexpr absl::Duration kPartitionCountAge = absl::Minutes(5);
// How many slices the brokers get to create their transaction log.
constexpr int kSlicesForTransactionLog = 20;

}  // namespace

ThreadOutput::ThreadOutput(Deployment& deployment, const StopFlag& stop, Admin& admin,
                           Config config)
    : env_(deployment.env),
      stop_(stop),
      admin_(admin),
      config_(std::move(config)),
      transactional_(deployment.settings.exactly_once) {}

absl::Status ThreadOutput::Awaited(absl::FunctionRef<absl::Status(absl::Duration)> call) {
  while (true) {
    absl::Status status = call(kWaitSlice);
    if (ErrorCodeOf(status) != ErrorCode::kTimedOut || DamageOf(status) != Damage::kNone) {
      return status;
    }
    if (!stop_.raised()) continue;
    if (!give_up_at_) give_up_at_ = env_.Uptime() + kShutdownPatience;
    if (env_.Uptime() >= *give_up_at_) return status;
  }
}

absl::Status ThreadOutput::Abandon() {
  if (!transactional_) return Flush();
  if (!std::exchange(in_transaction_, false)) return absl::OkStatus();
  return Awaited([&](absl::Duration timeout) { return producer_->AbortTransaction(timeout); });
}

absl::Status ThreadOutput::Reset() {
  if (producer_ != nullptr) {
    // A new producer settles a transaction whose outcome this one cannot tell.
    const bool reusable = in_transaction_;
    if (Abandon().ok() && reusable) return absl::OkStatus();
    producer_.reset();
  }
  KSIM_ASSIGN_OR_RETURN(producer_, env_.NewProducer(config_));
  return transactional_ ? InitTransactions() : absl::OkStatus();
}

absl::Status ThreadOutput::InitTransactions() {
  int slices_without_log = 0;
  KSIM_RETURN_IF_ERROR(Awaited([&](absl::Duration timeout) {
    absl::Status status = producer_->InitTransactions(timeout);
    if (ever_ready_ || ErrorCodeOf(status) != ErrorCode::kTimedOut) return status;
    const ErrorCode log = ErrorCodeOf(admin_.DescribeTopic("__transaction_state").status());
    slices_without_log = log == ErrorCode::kUnknownTopicOrPartition ? slices_without_log + 1 : 0;
    if (slices_without_log < kSlicesForTransactionLog) return status;
    return absl::FailedPreconditionError(
        "exactly_once_v2 needs transactions, and the brokers cannot create __transaction_state; "
        "lower their transaction.state.log.replication.factor and transaction.state.log.min.isr, "
        "or set processing.guarantee=at_least_once");
  }));
  ever_ready_ = true;
  return absl::OkStatus();
}

absl::Status ThreadOutput::Begin() {
  if (!transactional_ || in_transaction_) return absl::OkStatus();
  KSIM_RETURN_IF_ERROR(producer_->BeginTransaction());
  in_transaction_ = true;
  return absl::OkStatus();
}

absl::Status ThreadOutput::Send(const ProducerRecord& record, DeliveryCallback done) {
  KSIM_RETURN_IF_ERROR(Begin());
  return producer_->Send(record, std::move(done));
}

absl::StatusOr<int32_t> ThreadOutput::PartitionCount(const std::string& topic) {
  const absl::Duration now = env_.Uptime();
  if (const auto known = counts_.find(topic); known != counts_.end() && now < known->second.until) {
    return known->second.partitions;
  }
  const absl::StatusOr<TopicDescription> described = admin_.DescribeTopic(topic);
  KSIM_RETURN_IF_ERROR(WithContext(described.status(), "choosing a partition"));
  const auto count = static_cast<int32_t>(described->partitions.size());
  counts_[topic] = {count, now + kPartitionCountAge};
  return count;
}

absl::Status ThreadOutput::Flush() {
  return Awaited([&](absl::Duration timeout) { return producer_->Flush(timeout); });
}

absl::Status ThreadOutput::CommitTransaction(const Offsets& offsets, const GroupMetadata& group) {
  // Brokers would take these offsets without asking whether the partitions are still ours.
  if (group.generation < 0 || group.member_id.empty()) {
    return KafkaError(ErrorCode::kUnknownMemberId, "committing after losing the group");
  }
  KSIM_RETURN_IF_ERROR(Begin());
  KSIM_RETURN_IF_ERROR(Awaited([&](absl::Duration timeout) {
    return producer_->SendOffsetsToTransaction(offsets, group, timeout);
  }));
  KSIM_RETURN_IF_ERROR(
      Awaited([&](absl::Duration timeout) { return producer_->CommitTransaction(timeout); }));
  in_transaction_ = false;
  return absl::OkStatus();
}

void ThreadOutput::Close() {
  if (producer_ == nullptr) return;
  Abandon().IgnoreError();
  producer_.reset();
}

}  // namespace ksim::streams::internal
