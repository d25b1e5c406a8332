// An application instance's folder: a lock, a file with the format's version and the process id,
// and one RocksDB for all its stores. Thread-safe; a failure of the database is thrown as Abort.

#ifndef STREAMS_STATE_STATE_DIRECTORY_H_
#define STREAMS_STATE_STATE_DIRECTORY_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/env.h"
#include "kafka/files.h"
#include "streams/state/store.h"

namespace ksim::streams::internal {

class StateDirectory {
 public:
  // The partition number of a global store.
  static constexpr int32_t kAllPartitions = -1;

  // Refuses a folder that is in use, or in a newer format. Empties one that is damaged.
  static absl::StatusOr<std::unique_ptr<StateDirectory>> Open(Env& env, const std::string& path,
                                                              bool needs_rocksdb);
  // Deletes the folder, unless it is in use.
  static absl::Status Delete(Env& env, const std::string& path);

  StateDirectory(Env& env, std::string path) : env_(env), path_(std::move(path)) {}

  // Lasts as long as the folder, so that a restarted instance fences its own transactions.
  const std::string& process_id() const { return process_id_; }

  // Null while another thread still has that partition of the store open.
  std::shared_ptr<Store> OpenStore(const StoreSpec& spec, int32_t partition);
  std::vector<std::shared_ptr<Store>> OpenPartitions(const std::string& store);
  // Deletes the stores that are closed, and were last current before `time`.
  void DeleteStoresUnusedSince(Millis time);
  // Has the next start begin with an empty database.
  absl::Status MarkDamaged();

 private:
  absl::Status Lock();
  absl::Status ReadIdentity();
  absl::Status OpenDatabase();
  absl::Status DiscardDatabase(std::string_view reason);

  Env& env_;
  const std::string path_;
  std::unique_ptr<FileLock> lock_;
  std::string process_id_;
  std::unique_ptr<Database> rocksdb_;
  std::unique_ptr<Database> memory_ = NewMemoryDatabase();

  std::mutex mutex_;  // Never held across a call that blocks on the Env.
  std::map<std::string, std::weak_ptr<Store>> open_;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_STATE_STATE_DIRECTORY_H_
