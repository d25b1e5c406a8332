// Fetches a consumer's partitions ahead of its polls.

#ifndef SIM_CLIENT_FETCHER_H_
#define SIM_CLIENT_FETCHER_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "kafka/client/backend.h"
#include "sim/client/cluster_view.h"

namespace ksim::sim {

class Fetcher {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;

    virtual void OnRecordsReady() = 0;
    virtual void OnError(absl::Status error) = 0;
  };

  Fetcher(ClusterView& view, const client::ConsumerSettings& settings, Owner& owner);

  // A partition that starts at kCommitted waits for StartAt.
  void Add(const TopicPartition& partition, client::ConsumerBackend::Start start);
  void Remove(const TopicPartition& partition);
  bool AwaitsCommitted(const TopicPartition& partition) const;
  // A negative offset means that none was committed.
  void StartAt(const TopicPartition& partition, const OffsetAndMetadata& committed);
  // These two drop what was fetched ahead.
  void Seek(const TopicPartition& partition, Offset offset);
  void SetPaused(const TopicPartition& partition, bool paused);
  void OnClusterChanged();

  bool HasFetched();
  void Take(client::Polled& polled);
  void Inspect(Inspection& inspection, bool expected_to_poll, bool in_group) const;

 private:
  static constexpr Offset kStopped = -1001;  // By an error, until a seek.

  struct Place {
    Offset offset;  // Or kBeginning, kEnd, kCommitted or kStopped.
    int32_t epoch = -1;
  };

  struct Partition {
    TopicPartition name;
    Place fetch_at;
    Place position;  // What the application will get next.
    Offset last_delivered = -1;
    uint64_t version = 0;  // Outdates requests and fetched batches.
    bool paused = false;
    bool requested = false;
    Time retry_at{0};
    TopicId topic_id = -1;
    BrokerId leader = kNoBroker;
    int32_t leader_epoch = -1;
  };

  // A partition as it was when something was asked or fetched.
  struct Ticket {
    bool valid() const { return partition->version == version; }

    std::shared_ptr<Partition> partition;
    uint64_t version;
  };

  struct Fetched {
    Ticket ticket;
    StoredBatch stored;
  };

  static void MoveTo(Partition& partition, Place place);
  void Locate(Partition& partition);
  void Reset(Partition& partition, std::string_view why);
  void Backoff(Partition& partition, ErrorCode error);
  void SendRequests();
  void SendRequestsTo(BrokerId leader);
  void SendFetch(Channel& line, std::vector<Ticket> tickets);
  void SendListOffsets(Channel& line, std::vector<Ticket> tickets);
  void OnFetched(const Ticket& ticket, FetchResponse::Partition& fetched);
  bool full() const;
  void PopFetched();
  void TakeFromFront(client::Polled& polled);
  void RecordDelivery(const Partition& partition, event::Range offsets, int32_t leader_epoch);

  ClusterView& view_;
  const client::ConsumerSettings& settings_;
  Owner& owner_;
  const std::string_view group_;

  std::map<TopicPartition, std::shared_ptr<Partition>> partitions_;
  // As of the last SendRequests, so that one broker's answer costs only that broker's partitions.
  std::map<BrokerId, std::vector<std::shared_ptr<Partition>>> by_leader_;
  std::set<BrokerId> fetching_from_;
  size_t rotation_ = 0;
  Timer send_timer_;

  std::deque<Fetched> fetched_;
  std::optional<BatchReader> reader_;  // Of the first.
  int64_t fetched_records_ = 0;
  int64_t fetched_bytes_ = 0;
};

}  // namespace ksim::sim

#endif  // SIM_CLIENT_FETCHER_H_
