// The stores that keep several entries for a key, ordered by time: window, session and versioned.

#ifndef STREAMS_STATE_TIMED_STORE_H_
#define STREAMS_STATE_TIMED_STORE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "streams/state/store.h"

namespace ksim::streams::internal {

// Where an entry is among those of its key.
struct Slot {
  Millis time = 0;       // A window's start, a session's end, or a version's timestamp.
  int64_t tiebreak = 0;  // A duplicate's sequence number, or a session's start.
};

// Includes both ends.
struct TimeRange {
  Millis from = 0;
  Millis to = 2 * kEndOfTime;
  bool reverse = false;
};

// Each entry is a row under its key and slot, and has a second in an index by time.
class TimedStore : public Store {
 public:
  // Returns whether to go on.
  using Visitor = absl::FunctionRef<bool(std::string_view key, Slot slot, const Row& row)>;

  using Store::Store;

  // In order of time and key. Includes what is past retention but has not been deleted yet.
  void ScanByTime(TimeRange times, Visitor visitor);

 protected:
  std::optional<Row> Read(std::string_view key, Slot slot);
  void ReadKey(std::string_view key, TimeRange times, Visitor visitor);
  void ReadKeys(const KeyRange& keys, Visitor visitor);
  void Write(std::string_view key, Slot slot, NullableBytes value, Millis timestamp, Logged logged);
  void TakeEntryChanges(
      absl::FunctionRef<void(std::string_view key, Slot, NullableBytes, Millis)> visitor);

  // Called for each entry once it is past retention. Its place in the index is gone by then.
  virtual void Retire(std::string_view key, Slot slot);

 private:
  bool Expire() final;

  Millis index_start_ = 0;  // Saves scans from crossing what has been deleted.
};

// A window store or a session store. Reads hide what is past retention.
class WindowedStore final : public TimedStore {
 public:
  using TimedStore::TimedStore;

  std::optional<Row> Get(std::string_view key) override;
  Millis Put(std::string_view key, NullableBytes value, Millis timestamp) override;
  void Restore(std::string_view key, NullableBytes value, Millis timestamp) override;
  void TakeChanges(BufferedRows::ChangeVisitor visitor) override;

  // These take keys without their window.
  void PutAt(std::string_view key, Slot slot, NullableBytes value, Millis timestamp);
  void Fetch(std::string_view key, TimeRange times, Visitor visitor);
  void FetchKeys(const KeyRange& keys, TimeRange times, Visitor visitor);

 private:
  bool sessions() const { return spec().kind == StoreKind::kSession; }
  Millis oldest_visible() const { return time() - spec().retention + 1; }
  Slot TakeSlot(ByteReader& table_key) const;
};

// KIP-889. A deletion is a version too, and reads as nothing.
class VersionedStore final : public TimedStore {
 public:
  using TimedStore::TimedStore;

  std::optional<Row> Get(std::string_view key) override { return GetAsOf(key, kEndOfTime); }
  // Refuses a version that is older than the history.
  Millis Put(std::string_view key, NullableBytes value, Millis timestamp) override;
  // The latest versions.
  void Scan(const KeyRange& range, BufferedRows::Visitor visitor) override;
  void Restore(std::string_view key, NullableBytes value, Millis timestamp) override;
  void TakeChanges(BufferedRows::ChangeVisitor visitor) override;

  // Before the history starts, only the latest version can be found.
  std::optional<Row> GetAsOf(std::string_view key, Millis time);

 private:
  Millis history_start() const { return time() - spec().retention; }
  void WriteVersion(std::string_view key, NullableBytes value, Millis timestamp, Logged logged);
  void Retire(std::string_view key, Slot slot) override;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_STATE_TIMED_STORE_H_
