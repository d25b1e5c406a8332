#include <algorithm>
#include <atomic>
#include <exception>
#include <map>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "live/rdkafka/clients.h"
#include "live/rdkafka/partition_list.h"

namespace ksim::live::rdkafka {
namespace {

// How often Send frees delivered records for a caller who has no reason to poll.
constexpr uint32_t kSendsBetweenPolls = 1024;

// An exception must not cross librdkafka's frames, so it waits here until they are gone.
thread_local std::exception_ptr thrown_by_callback;
// The producer whose delivery callback this thread is running.
thread_local const void* reporting_producer = nullptr;

void RethrowFromCallback() {
  if (thrown_by_callback) std::rethrow_exception(std::exchange(thrown_by_callback, nullptr));
}

// Notices a transactional request that got no answer, and so may still be in the network. The
// client has at most one of each kind in flight, and reports each answer more than once.
class StrayRequests {
 public:
  void OnSent(int16_t api_key) {
    if ((unanswered_.fetch_or(BitOf(api_key)) & BitOf(api_key)) != 0) resent_ = true;
  }
  void OnAnswered(int16_t api_key) { unanswered_ &= ~BitOf(api_key); }
  bool possible() const { return resent_ || unanswered_ != 0; }

 private:
  // For AddPartitionsToTxn, AddOffsetsToTxn, EndTxn and TxnOffsetCommit.
  static uint32_t BitOf(int16_t api_key) {
    return api_key == 24 || api_key == 25 || api_key == 26 || api_key == 28 ? 1U << api_key : 0;
  }

  std::atomic<uint32_t> unanswered_ = 0;
  std::atomic<bool> resent_ = false;
};

// librdkafka takes a null pointer for a null field, and an empty view may hold one.
void* Pointer(NullableBytes bytes) {
  return bytes ? const_cast<char*>(bytes->empty() ? "" : bytes->data()) : nullptr;
}

// What outlasts a change of epoch.
struct Reports {
  std::atomic<int64_t> callbacks_waiting = 0;
  std::mutex mutex;
  absl::Status unreported_failure;
};

// One librdkafka producer. It cannot initialise transactions twice, so each epoch that ksim asks
// for needs a new one.
class Incarnation {
 public:
  Incarnation(Env& env, bool transactional, Reports& reports)
      : transactional_(transactional), reports_(reports), handle_(env, this) {}

  ~Incarnation() {
    if (handle_.get() == nullptr) return;
    discarding_ = true;
    rd_kafka_purge(handle_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    // Serving the purged records' reports frees their callbacks.
    while (rd_kafka_poll(handle_.get(), 0) > 0) continue;
  }

  absl::Status Open(const Config& native) {
    return handle_.Open(RD_KAFKA_PRODUCER, native, [this](rd_kafka_conf_t* conf) {
      rd_kafka_conf_set_dr_msg_cb(conf, OnDelivery);
      if (transactional_) rd_kafka_conf_interceptor_add_on_new(conf, "ksim", WatchRequests, this);
    });
  }

  const Handle& handle() const { return handle_; }
  rd_kafka_t* client() const { return handle_.get(); }
  bool needs_new_epoch() const { return strays_.possible() || sequence_gap_; }

  // Not thread-safe. Null if the name is unusable.
  rd_kafka_topic_t* FindTopic(std::string_view name) {
    if (last_topic_ == nullptr || last_topic_->first != name) {
      auto found = topics_.find(name);
      if (found == topics_.end()) {
        if (name.find('\0') != std::string_view::npos) return nullptr;
        Topic topic(rd_kafka_topic_new(client(), std::string(name).c_str(), nullptr));
        if (topic == nullptr) return nullptr;
        found = topics_.emplace(name, std::move(topic)).first;
      }
      last_topic_ = &*found;
    }
    return last_topic_->second.get();
  }

 private:
  static rd_kafka_resp_err_t WatchRequests(rd_kafka_t* client, const rd_kafka_conf_t* /*conf*/,
                                           void* self, char* /*reason*/, size_t /*size*/) {
    rd_kafka_interceptor_add_on_request_sent(
        client, "ksim",
        [](rd_kafka_t*, int, const char*, int32_t, int16_t api_key, int16_t, int32_t, size_t,
           void* opaque) {
          static_cast<Incarnation*>(opaque)->strays_.OnSent(api_key);
          return RD_KAFKA_RESP_ERR_NO_ERROR;
        },
        self);
    return rd_kafka_interceptor_add_on_response_received(
        client, "ksim",
        [](rd_kafka_t*, int, const char*, int32_t, int16_t api_key, int16_t, int32_t, size_t,
           int64_t, rd_kafka_resp_err_t failure, void* opaque) {
          // A timeout or a lost connection also ends up here, with no answer.
          if (failure == RD_KAFKA_RESP_ERR_NO_ERROR) {
            static_cast<Incarnation*>(opaque)->strays_.OnAnswered(api_key);
          }
          return RD_KAFKA_RESP_ERR_NO_ERROR;
        },
        self);
  }

  static void OnDelivery(rd_kafka_t* /*client*/, const rd_kafka_message_t* message, void* opaque) {
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR && message->_private == nullptr) return;
    Handle::OwnerOf<Incarnation>(opaque).Report(*message);
  }

  void Report(const rd_kafka_message_t& message) {
    const std::unique_ptr<DeliveryCallback> done(static_cast<DeliveryCallback*>(message._private));
    if (done) --reports_.callbacks_waiting;
    if (discarding_) return;
    // A refused batch has used up its sequence numbers. librdkafka would abort, keep the epoch,
    // and have the next transaction fail as out of order.
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR &&
        message.err != RD_KAFKA_RESP_ERR__PURGE_QUEUE) {
      sequence_gap_ = true;
    }
    if (!done) {
      const std::scoped_lock lock(reports_.mutex);
      if (reports_.unreported_failure.ok()) reports_.unreported_failure = FailureOf(message);
      return;
    }
    const void* outer = std::exchange(reporting_producer, &reports_);
    try {
      if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
        std::move (*done)(Delivery{message.partition, std::max<Offset>(message.offset, -1)});
      } else {
        std::move (*done)(FailureOf(message));
      }
    } catch (...) {
      if (!thrown_by_callback) thrown_by_callback = std::current_exception();
    }
    reporting_producer = outer;
  }

  absl::Status FailureOf(const rd_kafka_message_t& message) const {
    std::string what = absl::StrCat("delivering to ", rd_kafka_topic_name(message.rkt));
    if (message.partition >= 0) absl::StrAppend(&what, "/", message.partition);
    return handle_.Status(message.err, what, "",
                          transactional_ ? Damage::kTransaction : Damage::kNone);
  }

  const bool transactional_;
  Reports& reports_;
  StrayRequests strays_;
  std::atomic<bool> sequence_gap_ = false;
  bool discarding_ = false;
  Handle handle_;
  std::map<std::string, Topic, std::less<>> topics_;
  const std::pair<const std::string, Topic>* last_topic_ = nullptr;
};

class RdKafkaProducer final : public client::ProducerBackend {
 public:
  RdKafkaProducer(Env& env, client::ProducerSettings settings)
      : env_(env), settings_(std::move(settings)) {}

  // Replaces the librdkafka producer, if there is one.
  absl::Status Open() {
    auto next =
        std::make_shared<Incarnation>(env_, settings_.transactional_id.has_value(), reports_);
    KSIM_RETURN_IF_ERROR(next->Open(settings_.native));
    {
      const std::scoped_lock lock(mutex_);
      current_.swap(next);
    }
    // Another thread may be polling the old one.
    if (next) rd_kafka_queue_yield(Queue(rd_kafka_queue_get_main(next->client())).get());
    return absl::OkStatus();
  }

  absl::Status CheckCaller() override { return absl::OkStatus(); }

  absl::Status TrySend(const ProducerRecord& record, DeliveryCallback& done) override {
    bool time_to_poll = false;
    {
      const std::scoped_lock lock(mutex_);
      KSIM_RETURN_IF_ERROR(Enqueue(record, done));
      time_to_poll = ++sends_ % kSendsBetweenPolls == 0;
    }
    if (time_to_poll && reports_.callbacks_waiting == 0) Poll(absl::ZeroDuration());
    return absl::OkStatus();
  }

  void Poll(absl::Duration timeout) override {
    rd_kafka_poll(Current()->client(), Milliseconds(timeout));
    RethrowFromCallback();
  }

  absl::Status Flush(absl::Duration timeout) override {
    if (reporting_producer == &reports_ && timeout == absl::InfiniteDuration()) {
      return KafkaError(ErrorCode::kState, "a delivery callback cannot wait for its own Flush");
    }
    const rd_kafka_resp_err_t code = rd_kafka_flush(Current()->client(), Milliseconds(timeout));
    RethrowFromCallback();
    return KafkaError(static_cast<ErrorCode>(code), "flushing");
  }

  absl::Status TakeUnreportedFailure() override {
    const std::scoped_lock lock(reports_.mutex);
    return std::exchange(reports_.unreported_failure, absl::OkStatus());
  }

  absl::Status InitTransactions(absl::Duration timeout) override {
    return Transact("initialising transactions", timeout, rd_kafka_init_transactions);
  }

  absl::Status BeginTransaction() override {
    return Transact("beginning a transaction", absl::ZeroDuration(),
                    [](rd_kafka_t* client, int) { return rd_kafka_begin_transaction(client); });
  }

  absl::Status SendOffsetsToTransaction(const Offsets& offsets, const GroupMetadata& group,
                                        absl::Duration timeout) override {
    const Unique<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy>
        member(rd_kafka_consumer_group_metadata_new_with_genid(
            group.group_id.c_str(), group.generation, group.member_id.c_str(),
            group.instance_id ? group.instance_id->c_str() : nullptr));
    const PartitionList list = OffsetsToList(offsets);
    return Transact("adding offsets to the transaction", timeout, [&](rd_kafka_t* client, int ms) {
      return rd_kafka_send_offsets_to_transaction(client, list.get(), member.get(), ms);
    });
  }

  absl::Status EndTransaction(bool commit, absl::Duration timeout) override {
    return commit ? Transact("committing the transaction", timeout, rd_kafka_commit_transaction)
                  : Transact("aborting the transaction", timeout, rd_kafka_abort_transaction);
  }

  bool MayHaveStrayRequest() override { return Current()->needs_new_epoch(); }

  absl::Status RenewEpoch(absl::Duration timeout) override {
    // After a timeout, the replacement is in place already.
    if (MayHaveStrayRequest()) KSIM_RETURN_IF_ERROR(Open());
    return InitTransactions(timeout);
  }

 private:
  std::shared_ptr<Incarnation> Current() {
    const std::scoped_lock lock(mutex_);
    return current_;
  }

  absl::Status Enqueue(const ProducerRecord& record, DeliveryCallback& done) {
    rd_kafka_topic_t* topic = current_->FindTopic(record.topic);
    if (topic == nullptr) {
      return KafkaError(ErrorCode::kInvalidTopicException,
                        absl::StrCat("sending to ", record.topic.substr(0, 256)));
    }
    Unique<rd_kafka_headers_t, rd_kafka_headers_destroy> headers;
    if (!record.headers.empty()) headers.reset(rd_kafka_headers_new(record.headers.size()));
    for (const auto& [key, value] : record.headers) {
      rd_kafka_header_add(headers.get(), key.data(), std::ssize(key),
                          value ? value->data() : nullptr, value ? std::ssize(*value) : 0);
    }
    std::unique_ptr<DeliveryCallback> callback;
    if (done) {
      callback = std::make_unique<DeliveryCallback>(std::exchange(done, nullptr));
      ++reports_.callbacks_waiting;
    }
    // librdkafka takes 0 for "now", so the nearest that it can send is 1.
    const int64_t timestamp_ms =
        record.timestamp ? std::max<int64_t>(absl::ToUnixMillis(*record.timestamp), 1) : 0;

    rd_kafka_vu_t fields[8];
    size_t count = 0;
    const auto field = [&](rd_kafka_vtype_t type) -> auto& {
      fields[count].vtype = type;
      return fields[count++].u;
    };
    field(RD_KAFKA_VTYPE_RKT).rkt = topic;
    field(RD_KAFKA_VTYPE_MSGFLAGS).i = RD_KAFKA_MSG_F_COPY;
    field(RD_KAFKA_VTYPE_KEY).mem = {Pointer(record.key), record.key.value_or("").size()};
    field(RD_KAFKA_VTYPE_VALUE).mem = {Pointer(record.value), record.value.value_or("").size()};
    if (record.partition) field(RD_KAFKA_VTYPE_PARTITION).i32 = *record.partition;
    if (record.timestamp) field(RD_KAFKA_VTYPE_TIMESTAMP).i64 = timestamp_ms;
    if (headers) field(RD_KAFKA_VTYPE_HEADERS).headers = headers.get();
    if (callback) field(RD_KAFKA_VTYPE_OPAQUE).ptr = callback.get();

    if (const Error error{rd_kafka_produceva(current_->client(), fields, count)}) {
      if (callback) {
        done = std::move(*callback);
        --reports_.callbacks_waiting;
      }
      return current_->handle().Status(error.get(), absl::StrCat("sending to ", record.topic));
    }
    // The message owns them now.
    std::ignore = headers.release();
    std::ignore = callback.release();
    return absl::OkStatus();
  }

  // librdkafka asks for a call to be repeated under many codes, and cuts some waits short by
  // itself.
  // Callers see only kTimedOut, at their own deadline.
  template <typename Call>
  absl::Status Transact(std::string_view what, absl::Duration timeout, Call call) {
    const std::shared_ptr<Incarnation> incarnation = Current();
    const absl::Duration deadline = env_.Uptime() + timeout;
    while (true) {
      const Error error(call(incarnation->client(), Milliseconds(deadline - env_.Uptime())));
      RethrowFromCallback();
      if (error == nullptr || rd_kafka_error_is_retriable(error.get()) == 0) {
        return incarnation->handle().Status(error.get(), what);
      }
      if (env_.Uptime() + settings_.retry_backoff >= deadline) {
        return incarnation->handle().Status(RD_KAFKA_RESP_ERR__TIMED_OUT, what,
                                            rd_kafka_error_string(error.get()));
      }
      env_.Sleep(settings_.retry_backoff);
    }
  }

  Env& env_;
  const client::ProducerSettings settings_;
  Reports reports_;
  std::mutex mutex_;  // Guards what follows, and the incarnation's topics.
  uint32_t sends_ = 0;
  std::shared_ptr<Incarnation> current_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<client::ProducerBackend>> NewProducer(
    Env& env, const client::ProducerSettings& settings) {
  auto producer = std::make_unique<RdKafkaProducer>(env, settings);
  KSIM_RETURN_IF_ERROR(producer->Open());
  return producer;
}

}  // namespace ksim::live::rdkafka
