// The simulated producer: routes records to their partitions' senders, and reports on them.

#include <deque>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "sim/client/clients.h"
#include "sim/client/partition_sender.h"
#include "sim/client/partitioner.h"
#include "sim/client/transactor.h"

namespace ksim::sim {
namespace {

// The most that a record's framing can take, which librdkafka counts against message.max.bytes.
constexpr int64_t kRecordOverhead = 36;

class SimulatedProducer final : public client::ProducerBackend,
                                PartitionSender::Owner,
                                Transactor::Owner,
                                Inspectable {
 public:
  SimulatedProducer(ClientContext& context, const client::ProducerSettings& settings)
      : context_(context),
        settings_(settings),
        view_(context, settings_, [this] { OnClusterChanged(); }),
        transactor_(view_, settings_, *this),
        routing_timer_(context.host, [this] { OnClusterChanged(); }) {
    context_.clients.push_back(this);
  }

  ~SimulatedProducer() override { context_.clients.remove(this); }

  absl::Status CheckCaller() override { return context_.CheckCaller(); }

  absl::Status TrySend(const ProducerRecord& record, DeliveryCallback& done) override {
    KSIM_RETURN_IF_ERROR(context_.CheckCaller());
    context_.host.scheduler().Charge(context_.host, 0);
    KSIM_RETURN_IF_ERROR(transactor_.CheckSend());
    const int64_t value_bytes = std::ssize(record.value.value_or(""));
    int64_t bytes = kRecordOverhead + value_bytes + std::ssize(record.key.value_or(""));
    for (const Header& header : record.headers)
      bytes += 2 + std::ssize(header.key) + (header.value ? std::ssize(*header.value) : 0);
    if (bytes > settings_.max_request_bytes) {
      return KafkaError(ErrorCode::kMessageTooLarge,
                        absl::StrCat("a record of ", bytes, " bytes exceeds message.max.bytes"));
    }
    if (buffered_records_ >= settings_.buffer_records ||
        buffered_bytes_ + value_bytes > settings_.buffer_bytes) {
      return KafkaError(ErrorCode::kQueueFull, "the producer's buffer is full");
    }
    Topic& topic = FindTopic(record.topic);
    if (topic.failure != ErrorCode::kNone)
      return KafkaError(topic.failure,
                        absl::StrCat("cannot write to topic \"", record.topic, "\""));
    if (topic.metadata && record.partition >= std::ssize(topic.metadata->partitions)) {
      return KafkaError(
          ErrorCode::kUnknownPartition,
          absl::StrCat("there is no partition ", record.topic, "/", record.partition.value_or(0)));
    }

    ++buffered_records_;
    buffered_bytes_ += value_bytes;
    const int64_t timestamp_ms = record.timestamp ? absl::ToUnixMillis(*record.timestamp)
                                                  : WallMillis(now() + context_.clock_skew);
    if (topic.metadata) {
      Route(topic, record, timestamp_ms, std::move(done), now());
    } else {
      topic.unrouted.Add(timestamp_ms, record.key, record.value, record.headers);
      topic.unrouted_details.push_back({record.partition, now(), std::move(done)});
      routing_timer_.ArmBy(now() + FromAbsl(settings_.delivery_timeout));
    }
    return absl::OkStatus();
  }

  void Poll(absl::Duration timeout) override {
    const int64_t before = finished_batches_;
    waiters_.Await(now() + FromAbsl(timeout),
                   {buffered_records_ > 0 ? Wait::kKafka : Wait::kIdle, "Producer::Poll"},
                   [&] { return !reports_.empty() || finished_batches_ > before; });
    context_.host.scheduler().Charge(context_.host, 1);
    Fiber::current()->Checkpoint();
    ServeReports();
  }

  absl::Status Flush(absl::Duration timeout) override {
    // librdkafka counts a record until its callback has returned.
    if (reporting_.contains(Fiber::current()) && timeout == absl::InfiniteDuration()) {
      return KafkaError(ErrorCode::kState, "a delivery callback cannot wait for its own Flush");
    }
    const Time deadline = now() + FromAbsl(timeout);
    ++flushers_;
    if (buffered_records_ > 0) WakeSenders();
    do {
      ServeReports();
    } while (buffered_records_ > 0 && waiters_.Await(deadline, {Wait::kKafka, "Flush"}, [&] {
      return !reports_.empty() || buffered_records_ == 0;
    }));
    --flushers_;
    return buffered_records_ == 0
               ? absl::OkStatus()
               : KafkaError(ErrorCode::kTimedOut,
                            absl::StrCat("Flush left ", buffered_records_, " records"));
  }

  absl::Status TakeUnreportedFailure() override {
    return std::exchange(unreported_failure_, absl::OkStatus());
  }

  absl::Status InitTransactions(absl::Duration timeout) override {
    return transactor_.Init(timeout);
  }
  absl::Status BeginTransaction() override { return transactor_.Begin(); }
  absl::Status SendOffsetsToTransaction(const Offsets& offsets, const GroupMetadata& group,
                                        absl::Duration timeout) override {
    return transactor_.SendOffsets(offsets, group, timeout);
  }
  absl::Status EndTransaction(bool commit, absl::Duration timeout) override {
    return commit ? transactor_.Commit(timeout) : transactor_.Abort(timeout);
  }
  bool MayHaveStrayRequest() override { return transactor_.MayHaveStrayRequest(); }
  absl::Status RenewEpoch(absl::Duration timeout) override {
    return transactor_.RenewEpoch(timeout);
  }

 private:
  struct Topic {
    struct Unrouted {
      std::optional<int32_t> partition;
      Time queued_at;
      DeliveryCallback done;
    };

    std::string name;
    Partitioner partitioner;
    Time missing_since;
    std::shared_ptr<const TopicMetadata> metadata;  // The last that had partitions.
    ErrorCode failure = ErrorCode::kNone;
    std::vector<std::unique_ptr<PartitionSender>> senders;
    // Records that wait for the topic's metadata.
    BatchBuilder unrouted;
    std::vector<Unrouted> unrouted_details;
  };

  struct Report {
    absl::StatusOr<Delivery> delivery;
    int64_t bytes;
    DeliveryCallback done;
  };

  Time now() const { return context_.host.now(); }

  Topic& FindTopic(std::string_view name) {
    auto found = topics_.find(name);
    if (found == topics_.end()) {
      found = topics_.emplace(name, Topic{std::string(name), Partitioner(settings_), now()}).first;
      view_.Track(found->first);
    }
    if (found->second.failure != ErrorCode::kNone) view_.Refresh();
    return found->second;
  }

  void Route(Topic& topic, const ProducerRecord& record, int64_t timestamp_ms,
             DeliveryCallback done, Time queued_at) {
    const int32_t index =
        record.partition ? *record.partition
                         : topic.partitioner.Choose(record.key, *topic.metadata, context_.host);
    std::unique_ptr<PartitionSender>& sender = topic.senders[index];
    if (!sender)
      sender = std::make_unique<PartitionSender>(view_, settings_,
                                                 static_cast<PartitionSender::Owner&>(*this),
                                                 TopicPartition{topic.name, index});
    sender->Add(record, timestamp_ms, std::ssize(record.value.value_or("")), std::move(done),
                queued_at);
  }

  void OnClusterChanged() {
    for (auto& [name, topic] : topics_) {
      const std::shared_ptr<const TopicMetadata>& latest = view_.topics().at(name);
      if (latest && latest->error == ErrorCode::kNone) {
        topic.metadata = latest;
        topic.failure = ErrorCode::kNone;
        topic.missing_since = kNever;
        topic.senders.resize(std::max(topic.senders.size(), latest->partitions.size()));
      } else if (latest) {
        // A new topic takes a while to reach every broker.
        topic.missing_since = std::min(topic.missing_since, now());
        const bool hopeless =
            latest->error != ErrorCode::kUnknownTopicOrPartition ||
            now() >= topic.missing_since + FromAbsl(settings_.metadata_propagation_max);
        if (hopeless) Purge(topic, topic.failure = latest->error);
        if (!topic.unrouted_details.empty()) view_.Refresh();
      }
      RouteWaiting(topic, topic.failure);
    }
    WakeSenders();
  }

  // Each waiting record is routed, fails, or goes on waiting.
  void RouteWaiting(Topic& topic, ErrorCode failure) {
    if (topic.unrouted_details.empty()) return;
    const Time timeout = FromAbsl(settings_.delivery_timeout);
    if (!topic.metadata && failure == ErrorCode::kNone &&
        topic.unrouted_details.front().queued_at + timeout > now()) {
      return routing_timer_.ArmBy(topic.unrouted_details.front().queued_at + timeout);
    }
    std::vector<Topic::Unrouted> details = std::exchange(topic.unrouted_details, {});
    ForEachRecord({.batch = std::make_shared<const RecordBatch>(topic.unrouted.Seal())},
                  [&](Record& waiting) {
                    auto& [partition, queued_at, done] = details[waiting.offset];
                    const ProducerRecord record{topic.name, waiting.key, waiting.value,
                                                std::move(waiting.headers), partition};
                    const int64_t timestamp_ms = absl::ToUnixMillis(waiting.timestamp);
                    ErrorCode error =
                        queued_at + timeout <= now() ? ErrorCode::kMsgTimedOut : failure;
                    if (topic.metadata && partition >= std::ssize(topic.metadata->partitions))
                      error = ErrorCode::kUnknownPartition;
                    if (error == ErrorCode::kNone && transactor_.giving_up())
                      error = ErrorCode::kPurgeQueue;
                    if (error != ErrorCode::kNone) {
                      Receipts receipts;
                      receipts.Add(std::ssize(record.value.value_or("")), std::move(done));
                      OnDone({topic.name, partition.value_or(-1)}, std::move(receipts), -1, error,
                             /*sent=*/nullptr);
                    } else if (topic.metadata) {
                      Route(topic, record, timestamp_ms, std::move(done), queued_at);
                    } else {
                      topic.unrouted.Add(timestamp_ms, record.key, record.value, record.headers);
                      topic.unrouted_details.push_back({partition, queued_at, std::move(done)});
                      routing_timer_.ArmBy(queued_at + timeout);
                    }
                  });
  }

  void Purge(Topic& topic, ErrorCode error) {
    RouteWaiting(topic, error);
    for (const auto& sender : topic.senders) {
      if (sender) sender->Purge(error);
    }
  }

  void PurgeUnsent(ErrorCode error) override {
    for (auto& [name, topic] : topics_) Purge(topic, error);
  }

  void WakeSenders() override {
    for (auto& [name, topic] : topics_) {
      for (const auto& sender : topic.senders) {
        if (sender) sender->Wake();
      }
    }
  }

  std::optional<ProducerEpoch> IdentityFor(const TopicPartition& partition) override {
    return transactor_.IdentityFor(partition);
  }
  bool flushing() const override { return flushers_ > 0; }
  bool giving_up() const override { return transactor_.giving_up(); }

  void OnFatal(ErrorCode error, const TopicPartition& partition) override {
    transactor_.Fail(
        error, absl::StrCat("the producer cannot go on after writing to ", ToString(partition)),
        Damage::kFatal);
  }

  absl::Status FailureOf(const TopicPartition& partition, ErrorCode error) const {
    if (DamageOf(transactor_.failure()) == Damage::kFatal) return transactor_.failure();
    const Damage damage = IsFatalToProducer(error, settings_) ? Damage::kFatal
                          : settings_.transactional_id        ? Damage::kTransaction
                                                              : Damage::kNone;
    return KafkaError(error,
                      absl::StrCat("writing to ",
                                   partition.partition < 0 ? partition.topic : ToString(partition)),
                      damage);
  }

  void OnSealed(const TopicPartition& partition, const BatchRef& batch) override {
    context_.history.Record(event::Sent{context_.process, context_.history.Intern(partition), batch,
                                        settings_.acks, transactor_.transaction()});
  }

  void OnDone(const TopicPartition& partition, Receipts receipts, Offset base_offset,
              ErrorCode error, const BatchRef& sent) override {
    context_.history.Record(event::Acknowledged{context_.process,
                                                context_.history.Intern(partition),
                                                {base_offset, receipts.records},
                                                error,
                                                sent});
    const absl::Status status =
        error == ErrorCode::kNone ? absl::OkStatus() : FailureOf(partition, error);
    if (std::ssize(receipts.wanted) < receipts.records) unreported_failure_.Update(status);
    buffered_records_ -= receipts.records - std::ssize(receipts.wanted);
    buffered_bytes_ -= receipts.bytes;
    for (auto& [index, bytes, done] : receipts.wanted) {
      const Delivery delivery{partition.partition, base_offset < 0 ? -1 : base_offset + index};
      reports_.push_back(
          {status.ok() ? absl::StatusOr<Delivery>(delivery) : status, bytes, std::move(done)});
      buffered_bytes_ += bytes;
    }
    ++finished_batches_;
    waiters_.NotifyAll();
    if (!status.ok()) transactor_.OnRecordsFailed(status, sent != nullptr);
  }

  void ServeReports() {
    while (!reports_.empty()) {
      Report report = std::move(reports_.front());
      reports_.pop_front();
      buffered_bytes_ -= report.bytes;
      if (--buffered_records_ == 0) waiters_.NotifyAll();
      const auto entry = reporting_.insert(Fiber::current());
      const absl::Cleanup leave = [&] { reporting_.erase(entry); };
      std::move(report.done)(report.delivery);
    }
  }

  void Inspect(Inspection& inspection) const override {
    const int64_t unsent = buffered_records_ - std::ssize(reports_);
    if (unsent > 0) inspection.Busy(absl::StrCat("has ", unsent, " records to deliver"));
  }

  ClientContext& context_;
  const client::ProducerSettings settings_;
  ClusterView view_;
  Transactor transactor_;
  std::map<std::string, Topic, std::less<>> topics_;
  Timer routing_timer_;

  int64_t buffered_records_ = 0;
  int64_t buffered_bytes_ = 0;
  int64_t finished_batches_ = 0;
  int flushers_ = 0;
  std::deque<Report> reports_;
  std::multiset<const Fiber*> reporting_;  // Those inside a delivery callback.
  absl::Status unreported_failure_;
  WaitQueue waiters_;
};

}  // namespace

std::unique_ptr<client::ProducerBackend> NewSimulatedProducer(
    ClientContext& context, const client::ProducerSettings& settings) {
  return std::make_unique<SimulatedProducer>(context, settings);
}

}  // namespace ksim::sim
