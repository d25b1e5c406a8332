// A producer's records for one partition: batching, sequencing, retrying and expiring them.

#ifndef SIM_CLIENT_PARTITION_SENDER_H_
#define SIM_CLIENT_PARTITION_SENDER_H_

#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "kafka/client/backend.h"
#include "sim/client/cluster_view.h"

namespace ksim::sim {

// Who is waiting to hear of a batch's records.
struct Receipts {
  struct Wanted {
    int32_t index;
    int64_t bytes;
    DeliveryCallback done;
  };

  void Add(int64_t record_bytes, DeliveryCallback done) {
    if (done) wanted.push_back({records, record_bytes, std::move(done)});
    ++records;
    bytes += record_bytes;
  }

  int32_t records = 0;
  int64_t bytes = 0;
  std::vector<Wanted> wanted;
};

// Whether a batch that fails with `error` leaves its producer unusable.
bool IsFatalToProducer(ErrorCode error, const client::ProducerSettings& settings);

class PartitionSender {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;

    // Nothing while batches must wait for a producer id, or for their transaction.
    virtual std::optional<ProducerEpoch> IdentityFor(const TopicPartition& partition) = 0;
    virtual bool flushing() const = 0;
    virtual bool giving_up() const = 0;
    virtual void OnSealed(const TopicPartition& partition, const BatchRef& batch) = 0;
    // `sent` is null unless the batch used up sequence numbers.
    virtual void OnDone(const TopicPartition& partition, Receipts receipts, Offset base_offset,
                        ErrorCode error, const BatchRef& sent) = 0;
    virtual void OnFatal(ErrorCode error, const TopicPartition& partition) = 0;
  };

  PartitionSender(ClusterView& view, const client::ProducerSettings& settings, Owner& owner,
                  TopicPartition partition);

  const TopicPartition& partition() const { return partition_; }
  bool idle() const { return batches_.empty(); }

  // `queued_at` starts its linger and its delivery timeout.
  void Add(const ProducerRecord& record, int64_t timestamp_ms, int64_t bytes, DeliveryCallback done,
           Time queued_at);
  // Sends, in a later event, whatever may go.
  void Wake() {
    if (!idle()) timer_.ArmBy(view_.host().now());
  }
  // Fails all that is not in flight.
  void Purge(ErrorCode error);

 private:
  struct Batch {
    Time queued_at;
    BatchBuilder open;
    BatchRef sealed;
    Receipts receipts;
    bool full = false;
    bool in_flight = false;
    int attempts = 0;
    Time retry_at{0};
  };

  using Batches = std::list<Batch>;

  void Pump();
  bool MaySend(const Batch& batch, size_t ahead);
  void Seal(Batch& batch, ProducerEpoch producer);
  void OnAnswered(Batches::iterator batch, ErrorCode error, Offset base_offset);
  void Finish(Batches::iterator batch, Offset base_offset, ErrorCode error);

  ClusterView& view_;
  const client::ProducerSettings& settings_;
  Owner& owner_;
  const TopicPartition partition_;
  const Time linger_;
  const Time delivery_timeout_;

  Batches batches_;  // In the order of their records.
  int in_flight_ = 0;
  ProducerEpoch identity_;  // As the producer gave it.
  int16_t epoch_ = -1;      // Ahead of it after a gap in the sequence.
  int32_t next_sequence_ = 0;
  bool sequence_broken_ = false;
  bool acknowledged_ = false;
  Timer timer_;
};

}  // namespace ksim::sim

#endif  // SIM_CLIENT_PARTITION_SENDER_H_
