#include "live/local_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "kafka/status_macros.h"

namespace ksim::live {
namespace {

absl::Status Failure(std::string_view verb, const std::string& path, int error = errno) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", verb, " ", path));
}

// Closing the descriptor also releases any lock on it.
class LocalFile final : public File, public FileLock {
 public:
  static absl::StatusOr<std::unique_ptr<LocalFile>> Open(const std::string& path, int flags) {
    const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0) return Failure("open", path);
    return std::make_unique<LocalFile>(path, descriptor);
  }

  LocalFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  ~LocalFile() override { close(descriptor_); }

  absl::StatusOr<size_t> Read(uint64_t position, absl::Span<char> buffer) const override {
    size_t done = 0;
    while (done < buffer.size()) {
      const ssize_t count = pread(descriptor_, buffer.data() + done, buffer.size() - done,
                                  static_cast<off_t>(position + done));
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return Failure("read", path_);
      done += std::max<ssize_t>(count, 0);
    }
    return done;
  }

  absl::Status Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return Failure("write", path_);
      bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    return fsync(descriptor_) == 0 ? absl::OkStatus() : Failure("sync", path_);
  }

  // Unlike fcntl's locks, flock's also exclude other descriptors of this process.
  absl::Status Lock() {
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
    if (errno != EWOULDBLOCK) return Failure("lock", path_);
    return absl::FailedPreconditionError(absl::StrCat(path_, " is locked already"));
  }

 private:
  const std::string path_;
  const int descriptor_;
};

class LocalFileSystem final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, Mode mode) override {
    if (mode == Mode::kRead) return LocalFile::Open(path, O_RDONLY);
    return LocalFile::Open(path,
                           O_RDWR | O_CREAT | O_APPEND | (mode == Mode::kReplace ? O_TRUNC : 0));
  }

  absl::StatusOr<Info> Stat(const std::string& path) override {
    struct stat found{};
    if (stat(path.c_str(), &found) != 0) return Failure("find", path);
    if (S_ISDIR(found.st_mode)) return Info{.is_directory = true};
    return Info{.size_bytes = static_cast<uint64_t>(found.st_size)};
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) return Failure("list", directory, error.value());
    std::ranges::sort(names);
    return names;
  }

  absl::Status CreateDirectories(const std::string& directory) override {
    std::error_code error;
    std::filesystem::create_directories(directory, error);
    return error ? Failure("create", directory, error.value()) : absl::OkStatus();
  }

  absl::Status SyncDirectory(const std::string& directory) override {
    KSIM_ASSIGN_OR_RETURN(const auto file, LocalFile::Open(directory, O_RDONLY | O_DIRECTORY));
    return file->Sync();
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    if (std::rename(from.c_str(), to.c_str()) == 0) return absl::OkStatus();
    const int error = errno;
    return Failure("rename", absl::StrCat(from, " to ", to), error);
  }

  absl::Status Remove(const std::string& path) override {
    std::error_code error;
    if (std::filesystem::remove_all(path, error) == 0 && !error) {
      return Failure("remove", path, ENOENT);
    }
    return error ? Failure("remove", path, error.value()) : absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& path) override {
    KSIM_ASSIGN_OR_RETURN(auto file, LocalFile::Open(path, O_RDWR | O_CREAT));
    KSIM_RETURN_IF_ERROR(file->Lock());
    return file;
  }
};

}  // namespace

std::unique_ptr<FileSystem> NewLocalFileSystem() { return std::make_unique<LocalFileSystem>(); }

}  // namespace ksim::live
