// A process's disk: the real one live, and in simulation one that outlives kills.
//
// No call advances virtual time, so they are safe inside a library's locks. A missing file or
// folder is NotFound. Data is sure to survive a power loss only after Sync.

#ifndef KAFKA_FILES_H_
#define KAFKA_FILES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace ksim {

// An open file. It stays readable after its name is removed.
class File {
 public:
  virtual ~File() = default;

  // Returns the bytes read, which is short only at the end of the file. Safe from many threads.
  virtual absl::StatusOr<size_t> Read(uint64_t position, absl::Span<char> buffer) const = 0;
  virtual absl::Status Append(std::string_view bytes) = 0;
  virtual absl::Status Sync() = 0;
};

// Held until destroyed, or until its process dies.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

class FileSystem {
 public:
  enum class Mode : uint8_t {
    kRead,
    kAppend,   // Creates the file if it is missing.
    kReplace,  // Creates the file, or empties it.
  };

  struct Info {
    bool is_directory = false;
    uint64_t size_bytes = 0;
  };

  virtual ~FileSystem() = default;

  virtual absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, Mode mode) = 0;
  virtual absl::StatusOr<Info> Stat(const std::string& path) = 0;
  // The names in a folder, sorted.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& directory) = 0;
  // Creates missing parents too.
  virtual absl::Status CreateDirectories(const std::string& directory) = 0;
  virtual absl::Status SyncDirectory(const std::string& directory) = 0;
  // Renames a file, replacing any at `to`.
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;
  // Removes a file, or a folder with all that it holds.
  virtual absl::Status Remove(const std::string& path) = 0;
  // Creates `path` if need be. FailedPrecondition while anyone holds it, this process included.
  virtual absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& path) = 0;

  absl::StatusOr<std::string> ReadAll(const std::string& path);
  // Replaces the file durably: a crash leaves the old contents or the new.
  absl::Status WriteAll(const std::string& path, std::string_view contents);
};

}  // namespace ksim

#endif  // KAFKA_FILES_H_
