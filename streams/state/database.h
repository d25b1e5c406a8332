// Where an application instance keeps all its committed state: one ordered map of bytes.
//
// Thread-safe. No call blocks on the Env or calls the user's code, and none leaves a cursor open,
// so a simulated process is never killed inside one. Damage is reported as DataLoss.

#ifndef STREAMS_STATE_DATABASE_H_
#define STREAMS_STATE_DATABASE_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/env.h"

namespace ksim::streams::internal {

// [from, to)
struct KeyRange {
  // Every key that starts with `prefix`.
  static KeyRange Under(std::string_view prefix);

  std::string from{};
  std::optional<std::string> to{};
  bool reverse = false;
};

// The least key that is greater than `key`.
inline std::string KeyAfter(std::string_view key) { return std::string(key) + '\0'; }

class Database {
 public:
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  // A null value deletes.
  using Batch = std::vector<std::pair<std::string, std::optional<std::string>>>;

  virtual ~Database() = default;

  virtual absl::StatusOr<std::optional<std::string>> Get(std::string_view key) = 0;
  // The first `limit` pairs of a range that has an end.
  virtual absl::StatusOr<Pairs> Read(const KeyRange& range, size_t limit) = 0;
  // Atomically deletes every key under `erased_prefix`, if there is one, then applies `batch`.
  // A crash may undo the latest writes, but never one without those that followed it.
  virtual absl::Status Write(const Batch& batch, std::string_view erased_prefix = "") = 0;
};

std::unique_ptr<Database> NewMemoryDatabase();
// On the Env's files and background executor.
absl::StatusOr<std::unique_ptr<Database>> OpenRocksDatabase(Env& env, const std::string& directory);

}  // namespace ksim::streams::internal

#endif  // STREAMS_STATE_DATABASE_H_
