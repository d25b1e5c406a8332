#include <algorithm>
#include <deque>
#include <list>

#include "absl/strings/str_cat.h"
#include "live/rdkafka/clients.h"
#include "live/rdkafka/partition_list.h"
#include "live/rdkafka/records.h"

namespace ksim::live::rdkafka {
namespace {

using client::Polled;
using client::Rebalance;
using Partitions = std::vector<TopicPartition>;

static_assert(client::kCommitted == RD_KAFKA_OFFSET_STORED);
static_assert(kBeginning == RD_KAFKA_OFFSET_BEGINNING && kEnd == RD_KAFKA_OFFSET_END);

constexpr absl::Duration kSeekRetryInterval = absl::Milliseconds(5);
// While polls come back full, how many may pass before idle partitions' positions are read.
constexpr int kPollsBetweenScans = 16;

// librdkafka reports these, and recovers by itself.
bool IsTransient(rd_kafka_resp_err_t code) {
  constexpr rd_kafka_resp_err_t kCodes[] = {RD_KAFKA_RESP_ERR__TRANSPORT,
                                            RD_KAFKA_RESP_ERR__TIMED_OUT,
                                            RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE,
                                            RD_KAFKA_RESP_ERR__DESTROY_BROKER,
                                            RD_KAFKA_RESP_ERR__WAIT_COORD,
                                            RD_KAFKA_RESP_ERR_NOT_COORDINATOR,
                                            RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE,
                                            RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS};
  return std::ranges::find(kCodes, code) != std::end(kCodes);
}

class RdKafkaConsumer final : public client::ConsumerBackend {
 public:
  RdKafkaConsumer(Env& env, client::ConsumerSettings settings)
      : env_(env), settings_(std::move(settings)), handle_(env, this) {}

  absl::Status Open() {
    Config native = settings_.native;
    if (settings_.group_id.empty()) native["group.id"] = kPlaceholderGroup;
    KSIM_RETURN_IF_ERROR(handle_.Open(RD_KAFKA_CONSUMER, native, [](rd_kafka_conf_t* conf) {
      rd_kafka_conf_set_rebalance_cb(conf, OnRebalance);
    }));
    rd_kafka_poll_set_consumer(handle_.get());
    queue_.reset(rd_kafka_queue_get_consumer(handle_.get()));
    return absl::OkStatus();
  }

  absl::Status CheckCaller() override { return absl::OkStatus(); }

  absl::Status Subscribe(const std::vector<std::string>& topics) override {
    creatable_.clear();
    if (topics.empty()) return handle_.Status(rd_kafka_unsubscribe(handle_.get()), "unsubscribing");
    Partitions distinct;
    for (const std::string& topic : topics) {
      const TopicPartition any{topic, RD_KAFKA_PARTITION_UA};
      if (std::ranges::find(distinct, any) == distinct.end()) distinct.push_back(any);
      if (settings_.allow_auto_create_topics && !topic.starts_with('^')) {
        creatable_.emplace_back(rd_kafka_topic_new(handle_.get(), topic.c_str(), nullptr));
      }
    }
    return handle_.Status(rd_kafka_subscribe(handle_.get(), ToList(distinct).get()), "subscribing");
  }

  absl::Status Assign(const std::map<TopicPartition, Start>& partitions) override {
    scanned_.reset();
    Offsets starts;
    for (const auto& [partition, start] : partitions) {
      const Offset offset = start.offset == client::kCommitted ? DefaultStart() : start.offset;
      starts[partition] = offset;
      assigned_[partition] = {.start = offset};
    }
    KSIM_RETURN_IF_ERROR(NextChangeIsEager() ? AssignAll() : StartFetching(starts));
    for (const auto& [partition, start] : partitions) {
      if (start.paused) KSIM_RETURN_IF_ERROR(SetPaused({partition}, true));
    }
    return absl::OkStatus();
  }

  absl::Status Unassign(const Partitions& partitions) override {
    for (const TopicPartition& partition : partitions) {
      const auto entry = assigned_.extract(partition);
      // librdkafka would remember the pause when the partition comes back.
      if (entry && entry.mapped().halted()) Halt(partition, false);
    }
    scanned_.reset();
    if (!NextChangeIsEager()) return StopFetching(partitions);
    if (!assigned_.empty()) return AssignAll();
    return handle_.Status(rd_kafka_assign(handle_.get(), nullptr), "giving up partitions");
  }

  Polled Poll(absl::Duration timeout) override {
    Polled polled;
    RunCommitCallbacks();
    if (error_.ok() && rebalances_.empty()) {
      if (seeks_wait_) timeout = std::min(timeout, kSeekRetryInterval);
      Fetch(timeout, polled);
      if (seeks_wait_ && rebalances_.empty()) error_.Update(RetrySeeks());
      if (!polled.records.empty() || !polled.positions.empty()) return polled;
      RunCommitCallbacks();
    }
    if (!error_.ok()) {
      polled.error = std::exchange(error_, absl::OkStatus());
    } else if (!rebalances_.empty()) {
      polled.rebalance = TakeRebalance();
    }
    return polled;
  }

  absl::Status Seek(const TopicPartition& partition, Offset offset) override {
    PartitionState& state = assigned_.at(partition);
    rd_kafka_offsets_store(handle_.get(), ToList({partition}).get());
    state.start = offset;
    state.position.reset();
    return TrySeek(partition, state);
  }

  absl::Status SetPaused(const Partitions& partitions, bool paused) override {
    for (const TopicPartition& partition : partitions) {
      PartitionState& state = assigned_.at(partition);
      Update(partition, state, state.paused, paused);
    }
    return absl::OkStatus();
  }

  void Store(const Offsets& offsets) override {
    // It fails only for partitions that have just been lost.
    rd_kafka_offsets_store(handle_.get(), OffsetsToList(offsets).get());
  }

  absl::Status Commit(const Offsets& offsets) override {
    PendingCommit commit{.consumer = this};
    SendCommit(offsets, nullptr, commit);
    return *commit.result;
  }

  void CommitAsync(const Offsets& offsets,
                   absl::AnyInvocable<void(const absl::Status&) &&> done) override {
    commits_.push_back({.consumer = this, .done = std::move(done)});
    SendCommit(offsets, queue_.get(), commits_.back());
  }

  absl::StatusOr<Offsets> Committed(const Partitions& partitions, absl::Duration timeout) override {
    constexpr std::string_view kWhat = "reading the committed offsets";
    const absl::Duration deadline = env_.Uptime() + timeout;
    while (true) {
      const PartitionList list = ToList(partitions);
      const rd_kafka_resp_err_t code =
          rd_kafka_committed(handle_.get(), list.get(), Milliseconds(deadline - env_.Uptime()));
      if (!IsTransient(code) && code != RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT) {
        KSIM_RETURN_IF_ERROR(handle_.Status(code, kWhat));
        KSIM_RETURN_IF_ERROR(FirstError(handle_, list.get(), "reading the committed offset of"));
        return ToOffsets(list.get());
      }
      if (env_.Uptime() >= deadline) return KafkaError(ErrorCode::kTimedOut, kWhat);
      env_.Sleep(settings_.retry_backoff);
    }
  }

  GroupMetadata group_metadata() const override {
    GroupMetadata group{.group_id = settings_.group_id, .instance_id = settings_.instance_id};
    if (closed_ || group.group_id.empty()) return group;
    const Unique<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy>
        native(rd_kafka_consumer_group_metadata(handle_.get()));
    if (native == nullptr) return group;
    group.generation = rd_kafka_consumer_group_metadata_generation_id(native.get());
    group.member_id = Text(rd_kafka_consumer_group_metadata_member_id(native.get()));
    return group;
  }

  absl::Status Close(const std::function<void(const Rebalance&)>& on_rebalance) override {
    const auto serve = [&] {
      while (!rebalances_.empty()) on_rebalance(TakeRebalance());
      RunCommitCallbacks();
    };
    serve();
    const Error error(rd_kafka_consumer_close_queue(handle_.get(), ClosingQueue()));
    while (error == nullptr && rd_kafka_consumer_closed(handle_.get()) == 0) {
      ServeClosingQueue(10);
      serve();
    }
    ServeClosingQueue(0);
    closed_ = true;
    const absl::Status status = handle_.Status(error.get(), "closing the consumer");
    for (PendingCommit& commit : commits_) {
      if (!commit.result) commit.result = KafkaError(ErrorCode::kState, "the consumer closed");
    }
    RunCommitCallbacks();
    return status;
  }

 private:
  struct PartitionState {
    // Whether librdkafka has it paused.
    bool halted() const { return paused || seek_waits; }

    Offset start = client::kCommitted;  // Where it was assigned or last sought.
    std::optional<Offset> position;     // As last reported.
    bool paused = false;
    bool seek_waits = false;
    bool reset_failed = false;  // librdkafka has given up fetching it.
  };

  struct PendingCommit {
    RdKafkaConsumer* consumer;
    absl::AnyInvocable<void(const absl::Status&) &&> done{};
    std::optional<absl::Status> result{};
  };

  // Callbacks only take note: the application's code never runs below librdkafka's frames.
  static void OnRebalance(rd_kafka_t* client, rd_kafka_resp_err_t code,
                          rd_kafka_topic_partition_list_t* partitions, void* opaque) {
    const Rebalance::Kind kind =
        code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? Rebalance::Kind::kAssigned
        : rd_kafka_assignment_lost(client) != 0      ? Rebalance::Kind::kLost
                                                     : Rebalance::Kind::kRevoked;
    Handle::OwnerOf<RdKafkaConsumer>(opaque).rebalances_.push_back(
        {kind, ToPartitions(partitions)});
    rd_kafka_yield(client);
  }

  static void OnCommit(rd_kafka_t* client, rd_kafka_resp_err_t code,
                       rd_kafka_topic_partition_list_t* offsets, void* opaque) {
    auto& commit = *static_cast<PendingCommit*>(opaque);
    const Handle& handle = commit.consumer->handle_;
    // `code` is clear if only some of the partitions were refused.
    commit.result = FirstError(handle, offsets, "committing");
    commit.result->Update(handle.Status(code, "committing offsets"));
    if (commit.done) rd_kafka_yield(client);
  }

  Rebalance TakeRebalance() {
    Rebalance rebalance = std::move(rebalances_.front());
    rebalances_.pop_front();
    answering_ = true;
    return rebalance;
  }

  // Blocks for the answer if `queue` is null.
  void SendCommit(const Offsets& offsets, rd_kafka_queue_t* queue, PendingCommit& commit) {
    const rd_kafka_resp_err_t code = rd_kafka_commit_queue(
        handle_.get(), OffsetsToList(offsets).get(), queue, OnCommit, &commit);
    if (!commit.result && (code != RD_KAFKA_RESP_ERR_NO_ERROR || queue == nullptr)) {
      commit.result = handle_.Status(code, "committing offsets");
    }
  }

  void RunCommitCallbacks() {
    while (!commits_.empty() && commits_.front().result) {
      PendingCommit commit = std::move(commits_.front());
      commits_.pop_front();
      std::move(commit.done)(*commit.result);
    }
  }

  rd_kafka_queue_t* ClosingQueue() {
    if (!closing_queue_) closing_queue_.reset(rd_kafka_queue_new(handle_.get()));
    return closing_queue_.get();
  }

  void ServeClosingQueue(int timeout_ms) {
    // Runs callbacks, and drops what was fetched.
    while (const Message message{rd_kafka_consume_queue(ClosingQueue(), timeout_ms)}) {
      timeout_ms = 0;
    }
  }

  Offset DefaultStart() const {
    // Without an offset, librdkafka applies `auto.offset.reset`.
    return settings_.group_id.empty() ? RD_KAFKA_OFFSET_INVALID : client::kCommitted;
  }

  // Once it has been in an eager group, librdkafka takes only whole assignments.
  bool NextChangeIsEager() {
    if (std::exchange(answering_, false)) return !settings_.cooperative;
    return Text(rd_kafka_rebalance_protocol(handle_.get())) == "EAGER";
  }

  absl::Status AssignAll() {
    Offsets starts;
    for (const auto& [partition, state] : assigned_) {
      starts[partition] = state.position.value_or(state.start);
    }
    return handle_.Status(rd_kafka_assign(handle_.get(), OffsetsToList(starts).get()),
                          "assigning partitions");
  }

  absl::Status StartFetching(const Offsets& starts) {
    const Error error(rd_kafka_incremental_assign(handle_.get(), OffsetsToList(starts).get()));
    return handle_.Status(error.get(), "assigning partitions");
  }

  absl::Status StopFetching(const Partitions& partitions) {
    const Error error(rd_kafka_incremental_unassign(handle_.get(), ToList(partitions).get()));
    return handle_.Status(error.get(), "giving up partitions");
  }

  void Halt(const TopicPartition& partition, bool halted) {
    (halted ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(handle_.get(),
                                                                      ToList({partition}).get());
  }

  // Sets `flag`, one of the state's reasons to halt.
  void Update(const TopicPartition& partition, const PartitionState& state, bool& flag,
              bool value) {
    const bool was_halted = state.halted();
    flag = value;
    if (state.halted() != was_halted) Halt(partition, state.halted());
  }

  // librdkafka refuses to seek until it has the committed offset. Meanwhile the partition is kept
  // paused, so that nothing arrives from the wrong place.
  absl::Status TrySeek(const TopicPartition& partition, PartitionState& state) {
    const PartitionList list = ToList({partition}, state.start);
    const Error error(rd_kafka_seek_partitions(handle_.get(), list.get(), -1));
    KSIM_RETURN_IF_ERROR(handle_.Status(error.get(), "seeking"));
    const bool waits = list->elems[0].err != RD_KAFKA_RESP_ERR_NO_ERROR;
    Update(partition, state, state.seek_waits, waits);
    seeks_wait_ |= waits;
    return absl::OkStatus();
  }

  absl::Status RetrySeeks() {
    seeks_wait_ = false;
    for (auto& [partition, state] : assigned_) {
      if (!state.seek_waits) continue;
      if (std::exchange(state.reset_failed, false)) KSIM_RETURN_IF_ERROR(Restart(partition));
      KSIM_RETURN_IF_ERROR(TrySeek(partition, state));
    }
    return absl::OkStatus();
  }

  // Only assigning it again revives a partition whose reset failed, and under an eager assignor
  // that means all of them. No rebalance may be waiting, or this would count as its answer.
  absl::Status Restart(const TopicPartition& failed) {
    if (NextChangeIsEager()) return AssignAll();
    KSIM_RETURN_IF_ERROR(StopFetching({failed}));
    return StartFetching({{failed, assigned_.at(failed).start}});
  }

  // Messages are taken one at a time: librdkafka's batch call would run on past a rebalance, and
  // records its position only at the end.
  void Fetch(absl::Duration timeout, Polled& polled) {
    const auto limit = static_cast<size_t>(settings_.max_poll_records);
    if (handle_.failed_fatally()) timeout = absl::ZeroDuration();
    for (int timeout_ms = Milliseconds(timeout); messages_.size() < limit; timeout_ms = 0) {
      Message message(rd_kafka_consume_queue(queue_.get(), timeout_ms));
      if (message == nullptr) break;
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        NoteError(*message);
        break;
      }
      messages_.push_back(std::move(message));
    }
    if (error_.ok() && rebalances_.empty() && handle_.failed_fatally()) {
      error_ = handle_.Status(RD_KAFKA_RESP_ERR__FATAL, "polling");
    }
    polled.records = ToRecords(messages_);
    messages_.clear();
    NotePositionsOfRecords(polled);
    if (polled.records.size() < limit || ++full_polls_ % kPollsBetweenScans == 0) {
      ScanPositions(polled);
    }
  }

  void NoteError(const rd_kafka_message_t& message) {
    if (settings_.group_id.empty() && message.err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) {
      return;
    }
    std::string what = "polling";
    if (message.rkt != nullptr) {
      const TopicPartition partition{rd_kafka_topic_name(message.rkt), message.partition};
      absl::StrAppend(&what, " ", partition.partition < 0 ? partition.topic : ToString(partition));
      if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
        const auto found = assigned_.find(partition);
        if (found == assigned_.end()) return;
        found->second.reset_failed = true;
        if (found->second.seek_waits) return;
      }
    }
    absl::Status status = handle_.Status(message.err, what, rd_kafka_message_errstr(&message));
    if (IsTransient(message.err)) return env_.Log(Severity::kWarning, status.message());
    error_ = std::move(status);
  }

  void NotePosition(TopicPartition partition, Offset offset, int32_t leader_epoch, Polled& polled) {
    const auto found = assigned_.find(partition);
    if (found == assigned_.end() || found->second.seek_waits) return;
    if (std::exchange(found->second.position, offset) == offset) return;
    polled.positions.emplace_back(std::move(partition),
                                  OffsetAndMetadata(offset, "", leader_epoch));
  }

  void NotePositionsOfRecords(Polled& polled) {
    const std::vector<Record>& records = polled.records;
    for (size_t i = 0; i < records.size(); ++i) {
      const Record& record = records[i];
      if (i + 1 < records.size() && records[i + 1].partition == record.partition &&
          records[i + 1].topic.data() == record.topic.data()) {
        continue;
      }
      NotePosition(record.topic_partition(), record.offset + 1, record.leader_epoch, polled);
    }
  }

  // Transaction markers move a position without any message.
  void ScanPositions(Polled& polled) {
    if (!scanned_) {
      Partitions partitions;
      for (const auto& [partition, state] : assigned_) partitions.push_back(partition);
      scanned_ = ToList(partitions);
    }
    rd_kafka_position(handle_.get(), scanned_.get());
    auto entry = assigned_.begin();
    for (const auto& element : Elements(scanned_.get())) {
      const auto& [partition, state] = *entry++;
      if (element.offset < 0 || element.offset == state.position) continue;
      NotePosition(partition, element.offset, rd_kafka_topic_partition_get_leader_epoch(&element),
                   polled);
    }
  }

  Env& env_;
  const client::ConsumerSettings settings_;
  std::map<TopicPartition, PartitionState> assigned_;
  // What was met after a poll's records, and is held for the next.
  std::deque<Rebalance> rebalances_;
  absl::Status error_;
  std::list<PendingCommit> commits_;
  bool answering_ = false;  // The next Assign or Unassign answers a rebalance.

  bool seeks_wait_ = false;
  bool closed_ = false;
  uint64_t full_polls_ = 0;

  Handle handle_;
  Queue queue_;
  Queue closing_queue_;
  std::vector<Topic> creatable_;  // librdkafka creates only topics that have a handle.
  PartitionList scanned_;         // `assigned_`, in its order.
  std::vector<Message> messages_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<client::ConsumerBackend>> NewConsumer(
    Env& env, const client::ConsumerSettings& settings) {
  auto consumer = std::make_unique<RdKafkaConsumer>(env, settings);
  KSIM_RETURN_IF_ERROR(consumer->Open());
  return consumer;
}

}  // namespace ksim::live::rdkafka
