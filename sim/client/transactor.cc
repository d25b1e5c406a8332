#include "sim/client/transactor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ksim::sim {
namespace {

// Lets the first records of a transaction share one AddPartitionsToTxn.
constexpr Time kAddPartitionsDelay = 1ms;

}  // namespace

Transactor::Transactor(ClusterView& view, const client::ProducerSettings& settings, Owner& owner)
    : view_(view),
      settings_(settings),
      owner_(owner),
      id_(settings.transactional_id.value_or("")),
      coordinator_(view, id_, /*transactional=*/true),
      retry_timer_(view.host(),
                   [this] { settings_.transactional_id ? AddPartitions() : RequestIdentity(); }) {
  if (settings.idempotent && !settings.transactional_id) retry_timer_.ArmIn(0us);
}

void Transactor::RequestIdentity() {
  view_.WithAnyBroker([this](Channel& line) {
    line.Send(InitProducerIdRequest(), view_.request_timeout(),
              [this](const auto& /*request*/, ProducerResponse& response) {
                if (response.error != ErrorCode::kNone) return retry_timer_.ArmIn(500ms);
                producer_ = response.producer;
                owner_.WakeSenders();
              });
  });
}

std::optional<ProducerEpoch> Transactor::IdentityFor(const TopicPartition& partition) {
  if (giving_up() || (settings_.idempotent && !producer_.valid())) return std::nullopt;
  if (!settings_.transactional_id || added_.contains(partition)) return producer_;
  if (to_add_.insert(partition).second && !adding_)
    retry_timer_.ArmBy(view_.host().now() + kAddPartitionsDelay);
  return std::nullopt;
}

void Transactor::AddPartitions() {
  if (to_add_.empty() || !failure_.ok()) return;
  adding_ = known_to_coordinator_ = true;
  const AddPartitionsToTxnRequest request{id_, producer_, {to_add_.begin(), to_add_.end()}};
  coordinator_.SendPersistently(
      request, kNever, [this](const AddPartitionsToTxnRequest& sent, PartitionResults& results) {
        adding_ = false;
        waiters_.NotifyAll();
        const ErrorCode error = FirstError(results);
        if (error == ErrorCode::kUnknownTopicOrPartition)
          return retry_timer_.ArmIn(view_.Backoff(1));
        if (error != ErrorCode::kNone)
          return OnCoordinatorError(error, "adding partitions to the transaction");
        for (const TopicPartition& partition : sent.partitions)
          added_.insert(to_add_.extract(partition));
        owner_.WakeSenders();
        if (state_ != State::kAborting) AddPartitions();
      });
}

void Transactor::OnRecordsFailed(const absl::Status& status, bool sequence_broken) {
  if (!settings_.transactional_id) return;
  // librdkafka takes a new epoch by itself only for these. Any other refusal leaves a gap in the
  // sequence, which the next transaction runs into.
  const ErrorCode error = ErrorCodeOf(status);
  const bool noticed = error == ErrorCode::kMsgTimedOut ||
                       error == ErrorCode::kOutOfOrderSequenceNumber ||
                       error == ErrorCode::kUnknownProducerId;
  (noticed ? needs_new_epoch_ : sequence_gap_) |= sequence_broken;
  if (state_ != State::kAborting)
    Fail(error, "a record of the transaction failed", Damage::kTransaction);
}

void Transactor::Fail(ErrorCode error, std::string_view what, Damage damage) {
  if (DamageOf(failure_) >= damage) return;
  failure_ = KafkaError(error, what, damage);
  view_.context().Log(Severity::kError, std::string(failure_.message()));
  owner_.PurgeUnsent(ErrorCode::kPurgeQueue);
  waiters_.NotifyAll();
}

void Transactor::OnCoordinatorError(ErrorCode error, std::string_view what) {
  const bool fenced = error == ErrorCode::kProducerFenced ||
                      error == ErrorCode::kInvalidProducerEpoch ||
                      error == ErrorCode::kTransactionCoordinatorFenced;
  const bool fatal = fenced || error == ErrorCode::kInvalidTxnState ||
                     error == ErrorCode::kTransactionalIdAuthorizationFailed;
  needs_new_epoch_ |=
      error == ErrorCode::kInvalidProducerIdMapping || error == ErrorCode::kUnknownProducerId;
  Fail(fenced ? ErrorCode::kProducerFenced : error, what,
       fatal ? Damage::kFatal : Damage::kTransaction);
}

absl::Status Transactor::Require(State state, std::string_view call) const {
  KSIM_RETURN_IF_ERROR(failure_);
  if (state_ == state) return absl::OkStatus();
  constexpr std::string_view kWhere[] = {"before InitTransactions", "between transactions",
                                         "within a transaction", "during a commit",
                                         "during an abort"};
  return KafkaError(ErrorCode::kState,
                    absl::StrCat(call, " cannot be called ", kWhere[static_cast<size_t>(state_)]));
}

absl::Status Transactor::Await(std::string_view call, Time deadline,
                               absl::FunctionRef<void()> start) {
  if (!call_.empty() && call_ != call)
    return KafkaError(ErrorCode::kState,
                      absl::StrCat(call_, " timed out, and must be called again"));
  if (std::exchange(call_, call).empty()) start();
  if (!waiters_.Await(deadline, {Wait::kKafka, call}, [&] { return call_done_; }))
    return KafkaError(ErrorCode::kTimedOut, call);
  call_ = {};
  call_done_ = false;
  return failure_;
}

void Transactor::Done() {
  call_done_ = true;
  waiters_.NotifyAll();
}

void Transactor::RequestEpoch(ProducerEpoch current) {
  const InitProducerIdRequest request{id_, ToMillis(FromAbsl(settings_.transaction_timeout)),
                                      current};
  coordinator_.SendPersistently(
      request, kNever, [this](const auto& /*request*/, ProducerResponse& response) {
        if (response.error != ErrorCode::kNone)
          Fail(response.error, absl::StrCat("initialising transactional.id ", id_), Damage::kFatal);
        producer_ = response.producer;
        needs_new_epoch_ = sequence_gap_ = false;
        coordinator_.ForgetResends();
        for (auto& [group, coordinator] : group_coordinators_) coordinator.ForgetResends();
        Done();
      });
}

absl::Status Transactor::Init(absl::Duration timeout) {
  KSIM_RETURN_IF_ERROR(Require(State::kNew, "InitTransactions"));
  KSIM_RETURN_IF_ERROR(
      Await("InitTransactions", view_.host().now() + FromAbsl(timeout), [&] { RequestEpoch({}); }));
  state_ = State::kReady;
  return absl::OkStatus();
}

absl::Status Transactor::RenewEpoch(absl::Duration timeout) {
  if (state_ == State::kReady) state_ = State::kNew;
  return Init(timeout);
}

absl::Status Transactor::Begin() {
  KSIM_RETURN_IF_ERROR(Require(State::kReady, "BeginTransaction"));
  state_ = State::kOpen;
  transaction_ = view_.context().history.NumberTransaction();
  known_to_coordinator_ = false;
  added_.clear();
  to_add_.clear();
  return absl::OkStatus();
}

absl::Status Transactor::SendOffsets(const Offsets& offsets, const GroupMetadata& group,
                                     absl::Duration timeout) {
  constexpr std::string_view kCall = "SendOffsetsToTransaction";
  if (call_ != kCall) KSIM_RETURN_IF_ERROR(Require(State::kOpen, kCall));
  if (offsets.empty()) return absl::OkStatus();
  return Await(kCall, view_.host().now() + FromAbsl(timeout), [&] {
    known_to_coordinator_ = true;
    TxnOffsetCommitRequest commit{.transactional_id = id_, .producer = producer_, .member = group};
    for (const auto& [partition, position] : offsets)
      commit.partitions.push_back({partition, position});
    const auto finish = [this](const auto& /*request*/, auto& response) {
      if (FirstError(response) != ErrorCode::kNone)
        OnCoordinatorError(FirstError(response), "committing offsets in the transaction");
      Done();
    };
    coordinator_.SendPersistently(
        AddOffsetsToTxnRequest{id_, producer_, group.group_id}, kNever,
        [this, finish, commit = std::move(commit)](const auto& request, ErrorResponse& response) {
          if (response.error != ErrorCode::kNone) return finish(request, response);
          const std::string& group_id = commit.member.group_id;
          group_coordinators_.try_emplace(group_id, view_, group_id, /*transactional=*/false)
              .first->second.SendPersistently(commit, kNever, finish);
        });
  });
}

absl::Status Transactor::Commit(absl::Duration timeout) {
  constexpr std::string_view kCall = "CommitTransaction";
  const Time deadline = view_.host().now() + FromAbsl(timeout);
  if (call_ != kCall) {
    if (state_ != State::kCommitting) KSIM_RETURN_IF_ERROR(Require(State::kOpen, kCall));
    state_ = State::kCommitting;
    KSIM_RETURN_IF_ERROR(owner_.Flush(timeout));
    KSIM_RETURN_IF_ERROR(failure_);
  }
  return AwaitEnd(kCall, deadline, /*commit=*/true);
}

absl::Status Transactor::Abort(absl::Duration timeout) {
  constexpr std::string_view kCall = "AbortTransaction";
  const Time deadline = view_.host().now() + FromAbsl(timeout);
  if (DamageOf(failure_) == Damage::kFatal) return failure_;
  if (call_.empty()) {
    if (state_ == State::kNew || state_ == State::kReady) return Require(State::kOpen, kCall);
    state_ = State::kAborting;
    retry_timer_.Cancel();
    owner_.PurgeUnsent(ErrorCode::kPurgeQueue);
    KSIM_RETURN_IF_ERROR(owner_.Flush(timeout));
    if (!waiters_.Await(deadline, {Wait::kKafka, kCall}, [&] { return !adding_; }))
      return KafkaError(ErrorCode::kTimedOut, kCall);
    if (DamageOf(failure_) == Damage::kFatal) return failure_;
    failure_ = absl::OkStatus();
  }
  return AwaitEnd(kCall, deadline, /*commit=*/false);
}

absl::Status Transactor::AwaitEnd(std::string_view call, Time deadline, bool commit) {
  KSIM_RETURN_IF_ERROR(Await(call, deadline, [&] { End(commit); }));
  state_ = State::kReady;
  view_.context().history.Record(
      event::TransactionEnded{view_.context().process, transaction_, commit});
  return absl::OkStatus();
}

void Transactor::End(bool commit) {
  to_add_.clear();
  const auto ended = [this] { needs_new_epoch_ ? RequestEpoch(producer_) : Done(); };
  if (!known_to_coordinator_) return ended();
  coordinator_.SendPersistently(
      EndTxnRequest{.transactional_id = id_, .producer = producer_, .commit = commit}, kNever,
      [this, commit, ended](const auto& /*request*/, ProducerResponse& response) {
        const bool forgotten = !commit && response.error == ErrorCode::kInvalidProducerIdMapping;
        needs_new_epoch_ |= forgotten;
        if (response.error == ErrorCode::kNone || forgotten) return ended();
        OnCoordinatorError(response.error,
                           commit ? "committing the transaction" : "aborting the transaction");
        Done();
      });
}

bool Transactor::MayHaveStrayRequest() const {
  return sequence_gap_ || coordinator_.resent_unanswered() ||
         std::ranges::any_of(group_coordinators_,
                             [](const auto& entry) { return entry.second.resent_unanswered(); });
}

}  // namespace ksim::sim
