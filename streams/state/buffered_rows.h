// The rows under one prefix of a Database, with uncommitted writes held in memory on top of them.
//
// One thread writes and commits; any may read. A failure of the database is thrown as Abort.

#ifndef STREAMS_STATE_BUFFERED_ROWS_H_
#define STREAMS_STATE_BUFFERED_ROWS_H_

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "streams/bytes.h"
#include "streams/state/database.h"

namespace ksim::streams::internal {

struct Row {
  std::string value;
  Millis timestamp = kNoTime;
};

// Whether a write belongs in the changelog.
enum class Logged : bool { kNo, kYes };

class BufferedRows {
 public:
  // Returns whether to go on.
  using Visitor = absl::FunctionRef<bool(std::string_view key, const Row& row)>;
  using ChangeVisitor =
      absl::FunctionRef<void(std::string_view key, NullableBytes value, Millis timestamp)>;

  BufferedRows(Database& database, std::string prefix)
      : database_(database), prefix_(std::move(prefix)) {}

  std::optional<Row> Get(std::string_view key);
  // The visitor may write and block. It may miss writes to keys that it has yet to reach.
  void Scan(KeyRange range, Visitor visitor);
  // A null value deletes.
  void Put(std::string_view key, NullableBytes value, Millis timestamp, Logged logged);

  // Visits, in key order, the latest logged write of each key since the last call.
  void TakeChanges(ChangeVisitor visitor);
  // Writes what is held, atomically with `batch`.
  void Commit(Database::Batch batch = {});
  // Deletes every row, atomically with `batch`.
  void Clear(const Database::Batch& batch);

  size_t uncommitted_bytes() const { return uncommitted_bytes_; }

 private:
  struct Cell {
    Row row;
    bool present = false;
    bool uncommitted = false;
    bool awaits_changelog = false;
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Chunk = std::vector<std::pair<std::string, Row>>;

  // Moves `range` past the rows that it returns, and empties it at its end.
  Chunk ReadChunk(KeyRange& range, size_t limit);
  void TrimCache();

  Database& database_;
  const std::string prefix_;

  std::mutex mutex_;  // Never held across a call that blocks on the Env.
  // The uncommitted cells, and a cache of committed ones.
  std::unordered_map<std::string, Cell, Hash, std::equal_to<>> cells_;
  std::map<std::string_view, Cell*> uncommitted_;
  size_t uncommitted_bytes_ = 0;
  size_t total_bytes_ = 0;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_STATE_BUFFERED_ROWS_H_
