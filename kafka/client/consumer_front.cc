#include "kafka/client/consumer_front.h"

#include <algorithm>
#include <exception>

#include "absl/strings/str_cat.h"

namespace ksim::client {
namespace {

using Partitions = std::vector<TopicPartition>;

class ConsumerFront final : public Consumer {
 public:
  ConsumerFront(Env& env, const ConsumerSettings& settings,
                std::unique_ptr<ConsumerBackend> backend)
      : env_(env),
        group_id_(settings.group_id),
        auto_commit_(settings.auto_commit),
        offset_store_(settings.offset_store),
        close_commits_last_poll_(settings.close_commits_last_poll),
        backend_(std::move(backend)) {}

  ~ConsumerFront() override {
    if (!backend_->CheckCaller().ok()) return;
    destroying_ = true;
    if (const absl::Status status = Close(); !status.ok()) {
      env_.Log(Severity::kWarning, absl::StrCat("closing a consumer: ", status.message()));
    }
  }

  absl::Status Subscribe(const std::vector<std::string>& topics,
                         RebalanceListener listener) override {
    KSIM_RETURN_IF_ERROR(CheckOutsideListener("Subscribe"));
    KSIM_RETURN_IF_ERROR(CheckGroup("Subscribe"));
    if (topics.empty() || std::ranges::any_of(topics, &std::string::empty)) {
      return KafkaError(ErrorCode::kInvalidArg, "Subscribe needs one or more topic names");
    }
    if (assigned_by_hand_) return KafkaError(ErrorCode::kState, "Subscribe cannot follow Assign");
    KSIM_RETURN_IF_ERROR(backend_->Subscribe(topics));
    listener_ = std::move(listener);
    subscribed_ = true;
    return absl::OkStatus();
  }

  absl::Status Unsubscribe() override {
    KSIM_RETURN_IF_ERROR(CheckOutsideListener("Unsubscribe"));
    return std::exchange(subscribed_, false) ? backend_->Subscribe({}) : absl::OkStatus();
  }

  absl::Status Assign(const Partitions& partitions) override {
    KSIM_RETURN_IF_ERROR(CheckOutsideListener("Assign"));
    if (subscribed_ || (!assigned_by_hand_ && !assigned_.empty())) {
      return KafkaError(ErrorCode::kState,
                        "Assign cannot follow Subscribe; unsubscribe and poll first");
    }
    std::map<TopicPartition, ConsumerBackend::Start> added;
    for (const TopicPartition& partition : partitions) {
      if (partition.topic.empty() || partition.partition < 0) {
        return KafkaError(ErrorCode::kInvalidArg,
                          absl::StrCat("cannot assign ", ToString(partition)));
      }
      added[partition] = {};
    }
    Partitions removed;
    for (const auto& [partition, state] : assigned_) {
      if (added.erase(partition) == 0) removed.push_back(partition);
    }
    assigned_by_hand_ = !partitions.empty();
    if (!removed.empty()) KSIM_RETURN_IF_ERROR(Remove(removed));
    if (added.empty()) return absl::OkStatus();
    KSIM_RETURN_IF_ERROR(backend_->Assign(added));
    for (const auto& [partition, start] : added) assigned_[partition] = {};
    return absl::OkStatus();
  }

  Partitions assignment() const override {
    Partitions partitions;
    for (const auto& [partition, state] : assigned_) partitions.push_back(partition);
    return partitions;
  }

  absl::StatusOr<std::vector<Record>> Poll(absl::Duration timeout) override {
    KSIM_RETURN_IF_ERROR(CheckOutsideListener("Poll"));
    const absl::Duration deadline = env_.Uptime() + timeout;
    while (true) {
      if (offset_store_ == OffsetStore::kNextPoll) StorePositions();
      Polled polled = backend_->Poll(std::max(timeout, absl::ZeroDuration()));
      for (auto& [partition, position] : polled.positions) Move(partition, std::move(position));
      if (offset_store_ == OffsetStore::kHandOver) StorePositions();
      KSIM_RETURN_IF_ERROR(polled.error);
      if (polled.rebalance) KSIM_RETURN_IF_ERROR(OnRebalance(*polled.rebalance));
      RethrowFromListener();
      if (polled.rebalance || !polled.records.empty()) return std::move(polled.records);
      timeout = deadline - env_.Uptime();
      if (timeout <= absl::ZeroDuration()) return std::vector<Record>();
    }
  }

  absl::Status Commit() override {
    KSIM_RETURN_IF_ERROR(CheckCommit());
    return Commit(UncommittedPositions());
  }

  absl::Status Commit(const Offsets& offsets) override {
    KSIM_RETURN_IF_ERROR(PrepareCommit(offsets));
    if (offsets.empty()) return absl::OkStatus();
    KSIM_RETURN_IF_ERROR(backend_->Commit(offsets));
    NoteCommitted(offsets);
    return absl::OkStatus();
  }

  void CommitAsync(CommitCallback done) override {
    CommitAsync(UncommittedPositions(), std::move(done));
  }

  void CommitAsync(const Offsets& offsets, CommitCallback done) override {
    auto report = [this, offsets, done = std::move(done)](const absl::Status& status) mutable {
      if (status.ok()) NoteCommitted(offsets);
      if (done && !destroying_) {
        std::move(done)(status, offsets);
      } else if (!status.ok()) {
        env_.Log(Severity::kWarning, status.message());
      }
    };
    // What is not sent is reported at once.
    const absl::Status status = PrepareCommit(offsets);
    if (!status.ok() || offsets.empty()) return report(status);
    backend_->CommitAsync(offsets, std::move(report));
  }

  absl::Status StoreOffsets(const Offsets& offsets) override {
    KSIM_RETURN_IF_ERROR(CheckCommit());
    if (offset_store_ != OffsetStore::kByApplication || !auto_commit_) {
      return KafkaError(
          ErrorCode::kState,
          "StoreOffsets needs enable.auto.commit=true and enable.auto.offset.store=false");
    }
    for (const auto& [partition, position] : offsets) {
      KSIM_RETURN_IF_ERROR(CheckAssigned("StoreOffsets", partition));
    }
    backend_->Store(offsets);
    return absl::OkStatus();
  }

  absl::StatusOr<Offsets> Committed(const Partitions& partitions, absl::Duration timeout) override {
    KSIM_RETURN_IF_ERROR(CheckOpen());
    KSIM_RETURN_IF_ERROR(CheckGroup("Committed"));
    if (partitions.empty()) return Offsets();
    return backend_->Committed(partitions, timeout);
  }

  std::optional<Offset> Position(const TopicPartition& partition) const override {
    const auto found = assigned_.find(partition);
    if (found == assigned_.end()) return std::nullopt;
    const std::optional<OffsetAndMetadata>& position = found->second.position;
    return position ? std::optional(position->offset) : std::nullopt;
  }

  Offsets positions() const override {
    Offsets known;
    for (const auto& [partition, state] : assigned_) {
      if (state.position) known.emplace_hint(known.end(), partition, *state.position);
    }
    return known;
  }

  absl::Status Seek(const TopicPartition& partition, Offset offset) override {
    KSIM_RETURN_IF_ERROR(CheckAssigned("Seek", partition));
    if (offset < kBeginning) {
      return KafkaError(ErrorCode::kInvalidArg, absl::StrCat("cannot seek to offset ", offset));
    }
    if (const auto start = starting_.find(partition); start != starting_.end()) {
      start->second.offset = offset;
    } else {
      KSIM_RETURN_IF_ERROR(backend_->Seek(partition, offset));
    }
    unstored_.erase(partition);
    assigned_[partition].position =
        offset < 0 ? std::nullopt : std::optional<OffsetAndMetadata>(offset);
    return absl::OkStatus();
  }

  absl::Status Pause(const Partitions& partitions) override {
    return SetPaused("Pause", partitions, true);
  }
  absl::Status Resume(const Partitions& partitions) override {
    return SetPaused("Resume", partitions, false);
  }

  GroupMetadata group_metadata() const override { return backend_->group_metadata(); }

  absl::Status Close() override {
    if (closed_) return absl::OkStatus();
    KSIM_RETURN_IF_ERROR(CheckOutsideListener("Close"));
    if (close_commits_last_poll_) StorePositions();
    absl::Status status;
    const absl::Status closed =
        backend_->Close([&](const Rebalance& rebalance) { status.Update(OnRebalance(rebalance)); });
    status.Update(closed);
    closed_ = true;
    assigned_.clear();
    RethrowFromListener();
    return status;
  }

 private:
  struct PartitionState {
    std::optional<OffsetAndMetadata> position;
    std::optional<Offset> committed;  // By this consumer, on request.
    Partitions siblings;
  };

  absl::Status CheckOpen() const {
    KSIM_RETURN_IF_ERROR(backend_->CheckCaller());
    return closed_ ? KafkaError(ErrorCode::kState, "the consumer is closed") : absl::OkStatus();
  }

  absl::Status CheckOutsideListener(std::string_view call) const {
    if (!in_listener_) return CheckOpen();
    return KafkaError(ErrorCode::kState,
                      absl::StrCat(call, " was called from a rebalance listener"));
  }

  absl::Status CheckGroup(std::string_view call) const {
    if (!group_id_.empty()) return absl::OkStatus();
    return KafkaError(ErrorCode::kInvalidGroupId,
                      absl::StrCat(call, " needs the setting group.id"));
  }

  absl::Status CheckCommit() const {
    KSIM_RETURN_IF_ERROR(CheckOpen());
    return CheckGroup("Committing");
  }

  absl::Status CheckAssigned(std::string_view call, const TopicPartition& partition) const {
    KSIM_RETURN_IF_ERROR(CheckOpen());
    if (assigned_.contains(partition)) return absl::OkStatus();
    return KafkaError(ErrorCode::kState,
                      absl::StrCat(call, ": ", ToString(partition), " is not assigned"));
  }

  void Move(const TopicPartition& partition, OffsetAndMetadata position) {
    const auto found = assigned_.find(partition);
    if (found == assigned_.end()) return;
    if (auto_commit_ && offset_store_ != OffsetStore::kByApplication)
      unstored_[partition] = position;
    found->second.position = std::move(position);
  }

  void StorePositions() {
    if (!unstored_.empty()) backend_->Store(std::exchange(unstored_, {}));
  }

  Offsets UncommittedPositions() const {
    Offsets moved;
    for (const auto& [partition, state] : assigned_) {
      if (state.position && state.position->offset != state.committed) {
        moved.emplace_hint(moved.end(), partition, *state.position);
      }
    }
    return moved;
  }

  absl::Status PrepareCommit(const Offsets& offsets) {
    KSIM_RETURN_IF_ERROR(CheckCommit());
    Offsets owned;
    for (const auto& [partition, position] : offsets) {
      if (position.offset < 0) {
        return KafkaError(
            ErrorCode::kInvalidArg,
            absl::StrCat("cannot commit offset ", position.offset, " for ", ToString(partition)));
      }
      if (auto_commit_ && assigned_.contains(partition) && !starting_.contains(partition)) {
        owned.emplace_hint(owned.end(), partition, position);
      }
    }
    // Otherwise the timer could follow this commit with an older one.
    if (!owned.empty()) backend_->Store(owned);
    return absl::OkStatus();
  }

  void NoteCommitted(const Offsets& offsets) {
    for (const auto& [partition, position] : offsets) {
      const auto found = assigned_.find(partition);
      if (found != assigned_.end()) found->second.committed = position.offset;
    }
  }

  absl::Status SetPaused(std::string_view call, const Partitions& partitions, bool paused) {
    for (const TopicPartition& partition : partitions)
      KSIM_RETURN_IF_ERROR(CheckAssigned(call, partition));
    Partitions started;
    for (const TopicPartition& partition : partitions) {
      if (const auto start = starting_.find(partition); start != starting_.end()) {
        start->second.paused = paused;
      } else {
        started.push_back(partition);
      }
    }
    return started.empty() ? absl::OkStatus() : backend_->SetPaused(started, paused);
  }

  absl::Status OnRebalance(const Rebalance& rebalance) {
    if (rebalance.kind == Rebalance::Kind::kAssigned) return OnAssigned(rebalance.partitions);
    Partitions leaving;
    for (const TopicPartition& partition : rebalance.partitions) {
      const auto found = assigned_.find(partition);
      if (found == assigned_.end()) continue;
      leaving.push_back(partition);
      leaving.insert(leaving.end(), found->second.siblings.begin(), found->second.siblings.end());
    }
    std::ranges::sort(leaving);
    leaving.erase(std::unique(leaving.begin(), leaving.end()), leaving.end());
    if (!leaving.empty()) {
      const bool lost = rebalance.kind == Rebalance::Kind::kLost;
      Log(lost ? Severity::kWarning : Severity::kInfo, lost ? "lost" : "revoked", leaving);
      Notify(lost ? listener_.on_lost : listener_.on_revoked, leaving);
    }
    return Remove(leaving);
  }

  // The listener runs before fetching starts, so that its seeks and pauses decide the start.
  absl::Status OnAssigned(const Partitions& granted) {
    for (const TopicPartition& partition : granted) {
      const Partitions siblings =
          listener_.siblings && !destroying_ ? listener_.siblings(partition) : Partitions();
      for (const TopicPartition& sibling : siblings) {
        if (assigned_.try_emplace(sibling).second) starting_[sibling] = {};
      }
      if (assigned_.try_emplace(partition, PartitionState{.siblings = siblings}).second)
        starting_[partition] = {};
    }
    Partitions added;
    for (const auto& [partition, start] : starting_) added.push_back(partition);
    Log(Severity::kInfo, "assigned", added);
    Notify(listener_.on_assigned, added);
    return backend_->Assign(std::exchange(starting_, {}));
  }

  absl::Status Remove(const Partitions& partitions) {
    for (const TopicPartition& partition : partitions) {
      assigned_.erase(partition);
      unstored_.erase(partition);
    }
    return backend_->Unassign(partitions);
  }

  // The back end must get its answer even if the listener throws.
  void Notify(const RebalanceListener::Callback& callback, const Partitions& partitions) {
    if (!callback || destroying_) return;
    in_listener_ = true;
    try {
      callback(partitions);
    } catch (...) {
      thrown_by_listener_ = std::current_exception();
    }
    in_listener_ = false;
  }

  void RethrowFromListener() {
    if (thrown_by_listener_) std::rethrow_exception(std::exchange(thrown_by_listener_, nullptr));
  }

  void Log(Severity severity, std::string_view change, const Partitions& partitions) {
    env_.Log(severity, absl::StrCat("group ", group_id_, ": ", change, " ", ToString(partitions)));
  }

  Env& env_;
  const std::string group_id_;
  const bool auto_commit_;
  const OffsetStore offset_store_;
  const bool close_commits_last_poll_;

  RebalanceListener listener_;
  std::exception_ptr thrown_by_listener_;
  std::map<TopicPartition, PartitionState> assigned_;
  std::map<TopicPartition, ConsumerBackend::Start> starting_;  // While on_assigned runs.
  Offsets unstored_;
  bool subscribed_ = false;
  bool assigned_by_hand_ = false;
  bool in_listener_ = false;
  bool closed_ = false;
  bool destroying_ = false;

  std::unique_ptr<ConsumerBackend> backend_;
};

}  // namespace

std::unique_ptr<Consumer> NewConsumerFront(Env& env, const ConsumerSettings& settings,
                                           std::unique_ptr<ConsumerBackend> backend) {
  return std::make_unique<ConsumerFront>(env, settings, std::move(backend));
}

}  // namespace ksim::client
