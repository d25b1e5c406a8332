// One partition of a store, as bytes. This class is the key-value store and the base of the others.
//
// Writes wait in memory. At a commit the latest of each key goes to the changelog, and once Kafka
// has confirmed the commit, to the database together with the changelog's offset. Destroying a
// store therefore rolls it back. A failure of the database is thrown as Abort.

#ifndef STREAMS_STATE_STORE_H_
#define STREAMS_STATE_STORE_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "streams/state/buffered_rows.h"
#include "streams/state/database.h"
#include "streams/state/store_spec.h"

namespace ksim::streams::internal {

// How much of its changelog a store holds.
struct Checkpoint {
  static Checkpoint Parse(std::string_view bytes);

  std::string topic_id{};
  Millis current_at = kNoTime;  // When, by the wall clock, no older tombstone was left to read.
  // The next offset to read. A global store has one for each partition.
  std::vector<Offset> offsets{};
};

class Store {
 public:
  // What Put returns, besides the time at which a newer version supersedes the one that was put.
  static constexpr Millis kLatest = -1;
  static constexpr Millis kRefused = -2;
  // The database has each store's checkpoint under this and its id.
  static constexpr std::string_view kCheckpointPrefix = "c";

  // `spec` outlives the store. `id` names it in the database.
  static std::unique_ptr<Store> New(const StoreSpec& spec, Database& database,
                                    const std::string& id);

  Store(const StoreSpec& spec, Database& database, const std::string& id);
  virtual ~Store() = default;

  const StoreSpec& spec() const { return spec_; }

  // Keys are as a table has them in a topic, window included.
  virtual std::optional<Row> Get(std::string_view key) { return rows_.Get(key); }
  virtual Millis Put(std::string_view key, NullableBytes value, Millis timestamp);
  // In key order.
  virtual void Scan(const KeyRange& range, BufferedRows::Visitor visitor) {
    rows_.Scan(range, visitor);
  }

  // Applies a record of the changelog.
  virtual void Restore(std::string_view key, NullableBytes value, Millis timestamp);
  // Visits the changelog records for the writes since the last call.
  virtual void TakeChanges(BufferedRows::ChangeVisitor visitor) { rows_.TakeChanges(visitor); }
  // Makes the writes and checkpoint() permanent, in one step.
  void Commit();
  // Deletes the rows and the checkpoint.
  void Wipe();
  // A second store on the same rows, which sees only committed ones.
  std::unique_ptr<Store> CommittedView() const;

  Checkpoint& checkpoint() { return checkpoint_; }
  size_t uncommitted_bytes() const { return rows_.uncommitted_bytes(); }

  // Two counters that cannot be told from the rows, so that the task commits them with its offsets.
  // The latest time written, from which retention counts.
  Millis time() const { return time_.load(std::memory_order_relaxed); }
  void AdvanceTime(Millis to) { time_.store(std::max(time(), to), std::memory_order_relaxed); }
  // Tells duplicates apart.
  int64_t& sequence() { return sequence_; }

 protected:
  BufferedRows& rows() { return rows_; }
  // Deletes some of what is past retention, and returns whether more may be left.
  virtual bool Expire() { return false; }

 private:
  std::string CheckpointKey() const { return std::string(kCheckpointPrefix) + id_; }

  const StoreSpec& spec_;
  Database& database_;
  const std::string id_;
  BufferedRows rows_;
  Checkpoint checkpoint_;
  std::atomic<Millis> time_ = kNoTime;
  int64_t sequence_ = 0;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_STATE_STORE_H_
