// The simulated consumer: polling, and committed offsets, around a Fetcher and a GroupMember.

#include <algorithm>
#include <list>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/client/clients.h"
#include "sim/client/coordinator.h"
#include "sim/client/fetcher.h"
#include "sim/client/group_member.h"

namespace ksim::sim {
namespace {

using Partitions = std::vector<TopicPartition>;

// What a repeated Poll(0) costs, so that a loop of them does not stop the clock.
constexpr Time kSpinPollTime = 1ms;

class SimulatedConsumer final : public client::ConsumerBackend,
                                Fetcher::Owner,
                                GroupMember::Owner,
                                Inspectable {
 public:
  SimulatedConsumer(ClientContext& context, const client::ConsumerSettings& settings)
      : context_(context),
        settings_(settings),
        created_at_(context.host.now()),
        view_(context, settings_, [this] { OnClusterChanged(); }),
        coordinator_(view_, settings_.group_id, /*transactional=*/false),
        fetcher_(view_, settings_, *this),
        member_((settings_.consumer_protocol
                     ? GroupMember::OfConsumerProtocol
                     : GroupMember::Classic)({view_, coordinator_, settings_, *this})),
        commit_timer_(context.host, [this] { OnCommitTimer(); }),
        start_timer_(context.host, [this] { FetchStartingOffsets(); }) {
    context_.clients.push_back(this);
  }

  ~SimulatedConsumer() override { context_.clients.remove(this); }

  absl::Status CheckCaller() override { return context_.CheckCaller(); }

  absl::Status Subscribe(const std::vector<std::string>& topics) override {
    return member_->Subscribe(topics);
  }

  absl::Status Assign(const std::map<TopicPartition, Start>& partitions) override {
    for (const auto& [partition, start] : partitions) {
      progress_[partition] = {.assignment = ++assignments_,
                              .asked_for_start = start.offset != client::kCommitted};
      fetcher_.Add(partition, start);
    }
    start_timer_.ArmBy(now());
    member_->OnAnswered();
    return absl::OkStatus();
  }

  absl::Status Unassign(const Partitions& partitions) override {
    Offsets last;
    for (const TopicPartition& partition : partitions) {
      const auto removed = progress_.extract(partition);
      if (removed && removed.mapped().due()) last[partition] = removed.mapped().stored;
      fetcher_.Remove(partition);
    }
    if (!member_->losing()) AutoCommit(last);
    member_->OnAnswered();
    return absl::OkStatus();
  }

  client::Polled Poll(absl::Duration timeout) override {
    client::Polled polled;
    member_->OnPollStarted();
    const Time wait = std::max(FromAbsl(timeout), empty_poll_at_ == now() ? kSpinPollTime : 0us);
    polling_ = true;
    const bool ready = waiters_.Await(now() + wait, {Wait::kIdle, "Poll"}, [&] {
      return !callbacks_.empty() || !errors_.empty() || member_->has_rebalance() ||
             fetcher_.HasFetched();
    });
    polling_ = false;
    if (!ready || !fatal_error_.ok()) empty_poll_at_ = now();
    member_->OnPollEnded();
    RunCallbacks();
    if (!errors_.empty()) {
      polled.error = std::move(errors_.front());
      errors_.pop_front();
    } else if (member_->has_rebalance()) {
      polled.rebalance = member_->TakeRebalance();
    } else if (!fatal_error_.ok()) {
      polled.error = fatal_error_;
    } else {
      fetcher_.Take(polled);
    }
    return polled;
  }

  absl::Status Seek(const TopicPartition& partition, Offset offset) override {
    progress_.at(partition).stored = -1;
    fetcher_.Seek(partition, offset);
    return absl::OkStatus();
  }

  absl::Status SetPaused(const Partitions& partitions, bool paused) override {
    for (const TopicPartition& partition : partitions) fetcher_.SetPaused(partition, paused);
    return absl::OkStatus();
  }

  void Store(const Offsets& offsets) override {
    for (const auto& [partition, position] : offsets) progress_.at(partition).stored = position;
    ArmCommitTimer();
  }

  absl::Status Commit(const Offsets& offsets) override {
    const Future<absl::Status> result;
    SendCommit(offsets, [result](const absl::Status& status) { result.Set(status); });
    return *result.Await(kNever, "Commit");
  }

  void CommitAsync(const Offsets& offsets,
                   absl::AnyInvocable<void(const absl::Status&) &&> done) override {
    SendCommit(offsets, [this, done = std::move(done)](const absl::Status& status) mutable {
      callbacks_.emplace_back(
          [status, done = std::move(done)]() mutable { std::move(done)(status); });
    });
  }

  absl::StatusOr<Offsets> Committed(const Partitions& partitions, absl::Duration timeout) override {
    const Time deadline = now() + FromAbsl(timeout);
    const Future<OffsetFetchResponse> result;
    FetchOffsets(partitions, deadline, [result](const auto& /*request*/, auto& response) {
      result.Set(std::move(response));
    });
    const OffsetFetchResponse* response = result.Await(deadline, "Committed");
    const ErrorCode error =
        response == nullptr || now() >= deadline ? ErrorCode::kTimedOut : FirstError(*response);
    KSIM_RETURN_IF_ERROR(
        KafkaError(error, absl::StrCat("reading the offsets of group ", settings_.group_id)));
    Offsets offsets;
    for (const PartitionOffset& found : response->partitions) {
      if (found.position.offset >= 0) offsets[found.partition] = found.position;
    }
    return offsets;
  }

  GroupMetadata group_metadata() const override { return member_->metadata(); }

  absl::Status Close(const std::function<void(const client::Rebalance&)>& on_rebalance) override {
    KSIM_RETURN_IF_ERROR(member_->Subscribe({}));
    while (true) {
      waiters_.Await(kNever, {Wait::kKafka, "Close"}, [&] {
        return member_->has_rebalance() || (member_->gone() && !committing());
      });
      RunCallbacks();
      if (member_->has_rebalance()) {
        on_rebalance(member_->TakeRebalance());
      } else if (!progress_.empty()) {
        Partitions by_hand;
        for (const auto& [partition, progress] : progress_) by_hand.push_back(partition);
        KSIM_RETURN_IF_ERROR(Unassign(by_hand));
      } else if (!committing()) {
        return absl::OkStatus();
      }
    }
  }

 private:
  struct Progress {
    bool due() const { return stored.offset > committed; }

    int64_t assignment = 0;  // Tells this assignment of the partition from an earlier one.
    OffsetAndMetadata stored{-1};
    Offset committed = -1;
    bool asked_for_start = false;
  };

  Time now() const { return context_.host.now(); }

  void OnClusterChanged() {
    fetcher_.OnClusterChanged();
    member_->OnClusterChanged();
  }
  void OnRecordsReady() override { waiters_.NotifyAll(); }
  void OnMembershipChanged() override { waiters_.NotifyAll(); }
  bool committing() const override { return commits_in_flight_ > 0; }

  void OnError(absl::Status error) override {
    if (DamageOf(error) == Damage::kFatal) fatal_error_ = error;
    if (errors_.empty() || errors_.back() != error) errors_.push_back(std::move(error));
    waiters_.NotifyAll();
  }

  void RunCallbacks() {
    while (!callbacks_.empty()) {
      Callback callback = std::move(callbacks_.front());
      callbacks_.pop_front();
      callback();
    }
  }

  void FetchOffsets(Partitions partitions, Time deadline, OnResponseTo<OffsetFetchRequest> done) {
    coordinator_.SendPersistently(OffsetFetchRequest{.member = {settings_.group_id},
                                                     .partitions = std::move(partitions),
                                                     .require_stable = settings_.read_committed},
                                  deadline, std::move(done));
  }

  // Waits for commits in flight, which may be this consumer's last for the same partitions.
  void FetchStartingOffsets() {
    if (committing()) return;
    Partitions starting;
    for (auto& [partition, progress] : progress_) {
      if (!std::exchange(progress.asked_for_start, true) && fetcher_.AwaitsCommitted(partition))
        starting.push_back(partition);
    }
    if (starting.empty()) return;
    if (settings_.group_id.empty()) {
      for (const TopicPartition& partition : starting) fetcher_.StartAt(partition, -1);
      return;
    }
    FetchOffsets(
        std::move(starting), kNever,
        [this, asked_at = assignments_](const auto& /*request*/, OffsetFetchResponse& response) {
          for (const auto& [partition, committed, error] : response.partitions) {
            if (!fetcher_.AwaitsCommitted(partition) ||
                progress_.at(partition).assignment > asked_at)
              continue;
            if (error == ErrorCode::kNone) {
              progress_.at(partition).committed = committed.offset;
              fetcher_.StartAt(partition, committed);
            } else {
              progress_.at(partition).asked_for_start = false;
              start_timer_.ArmIn(1s);
              OnError(KafkaError(
                  error, absl::StrCat("reading the offsets of group ", settings_.group_id)));
            }
          }
        });
  }

  void SendCommit(const Offsets& offsets, absl::AnyInvocable<void(const absl::Status&)> done) {
    OffsetCommitRequest request{.member = member_->metadata()};
    for (const auto& [partition, position] : offsets)
      request.partitions.push_back({partition, position});
    ++commits_in_flight_;
    auto answered = [this, done = std::move(done)](const OffsetCommitRequest& sent,
                                                   PartitionResults& results) mutable {
      absl::Status status;
      for (size_t i = 0; i < results.partitions.size(); ++i) {
        const auto& [partition, error] = results.partitions[i];
        const auto progress = progress_.find(partition);
        if (error == ErrorCode::kNone && progress != progress_.end())
          progress->second.committed = sent.partitions[i].position.offset;
        if (error != ErrorCode::kNone && status.ok()) {
          status = KafkaError(
              error == kNeverSent ? ErrorCode::kWaitCoord : error,
              absl::StrCat("committing ", ToString(partition), " for group ", settings_.group_id));
        }
      }
      if (sent.member.generation == member_->metadata().generation)
        member_->OnCommitError(ErrorCodeOf(status));
      done(status);
      --commits_in_flight_;
      OnCommitsAnswered();
    };
    coordinator_.SendPersistently(std::move(request), now() + FromAbsl(settings_.session_timeout),
                                  std::move(answered));
  }

  void OnCommitsAnswered() {
    if (!member_->steady()) member_->Advance();
    if (std::ranges::any_of(progress_,
                            [](const auto& entry) { return !entry.second.asked_for_start; }))
      start_timer_.ArmBy(now());
    if (!DueOffsets().empty()) ArmCommitTimer();
    waiters_.NotifyAll();
  }

  Offsets DueOffsets() const {
    Offsets due;
    for (const auto& [partition, progress] : progress_) {
      if (progress.due()) due.emplace_hint(due.end(), partition, progress.stored);
    }
    return due;
  }

  // It ticks from the consumer's creation, but is armed only while there is something to commit.
  void ArmCommitTimer() {
    const Time interval = FromAbsl(settings_.auto_commit_interval);
    if (interval > 0us) commit_timer_.ArmBy(created_at_ + NextSweep(now() - created_at_, interval));
  }

  void OnCommitTimer() {
    if (member_->subscribed() && !member_->steady()) return ArmCommitTimer();
    if (!committing()) AutoCommit(DueOffsets());
  }

  void AutoCommit(const Offsets& offsets) {
    if (offsets.empty()) return;
    SendCommit(offsets, [this](const absl::Status& status) {
      if (!status.ok()) context_.Log(Severity::kWarning, std::string(status.message()));
    });
  }

  void Inspect(Inspection& inspection) const override {
    member_->Inspect(inspection);
    if (committing() || (commit_timer_.armed() && !DueOffsets().empty()))
      return inspection.Busy("has a commit due");
    fetcher_.Inspect(inspection, polling_ || member_->subscribed(), member_->subscribed());
  }

  ClientContext& context_;
  const client::ConsumerSettings settings_;
  const Time created_at_;
  ClusterView view_;
  Coordinator coordinator_;
  Fetcher fetcher_;
  std::unique_ptr<GroupMember> member_;

  std::map<TopicPartition, Progress> progress_;
  int64_t assignments_ = 0;
  int commits_in_flight_ = 0;
  Timer commit_timer_;
  Timer start_timer_;

  WaitQueue waiters_;
  bool polling_ = false;
  Time empty_poll_at_ = kNever;
  std::list<Callback> callbacks_;
  std::list<absl::Status> errors_;
  absl::Status fatal_error_;
};

}  // namespace

std::unique_ptr<client::ConsumerBackend> NewSimulatedConsumer(
    ClientContext& context, const client::ConsumerSettings& settings) {
  return std::make_unique<SimulatedConsumer>(context, settings);
}

}  // namespace ksim::sim
