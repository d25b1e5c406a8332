#include "streams/state/rocks_env.h"

#include <string>
#include <utility>
#include <vector>

#include "kafka/files.h"
#include "rocksdb/file_system.h"

namespace ksim::streams::internal {
namespace {

using rocksdb::FileOptions;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;
using Debug = rocksdb::IODebugContext*;

// A full disk is a plain error too: for NoSpace, RocksDB would start a thread to watch the disk.
IOStatus Translated(const absl::Status& status) {
  if (status.ok()) return IOStatus::OK();
  return absl::IsNotFound(status) ? IOStatus::PathNotFound(status.message())
                                  : IOStatus::IOError(status.message());
}

IOStatus ReadAt(const File& file, uint64_t position, size_t size, Slice* result, char* scratch) {
  const absl::StatusOr<size_t> read = file.Read(position, absl::MakeSpan(scratch, size));
  *result = Slice(scratch, read.value_or(0));
  return Translated(read.status());
}

class SequentialFile final : public rocksdb::FSSequentialFile {
 public:
  explicit SequentialFile(std::unique_ptr<File> file) : file_(std::move(file)) {}

  IOStatus Read(size_t size, const IOOptions&, Slice* result, char* scratch, Debug) override {
    IOStatus status = ReadAt(*file_, position_, size, result, scratch);
    position_ += result->size();
    return status;
  }
  IOStatus Skip(uint64_t size) override {
    position_ += size;
    return IOStatus::OK();
  }

 private:
  std::unique_ptr<File> file_;
  uint64_t position_ = 0;
};

class RandomAccessFile final : public rocksdb::FSRandomAccessFile {
 public:
  explicit RandomAccessFile(std::unique_ptr<File> file) : file_(std::move(file)) {}

  IOStatus Read(uint64_t position, size_t size, const IOOptions&, Slice* result, char* scratch,
                Debug) const override {
    return ReadAt(*file_, position, size, result, scratch);
  }

 private:
  std::unique_ptr<File> file_;
};

class WritableFile final : public rocksdb::FSWritableFile {
 public:
  explicit WritableFile(std::unique_ptr<File> file) : file_(std::move(file)) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions&, Debug) override {
    size_ += data.size();
    return Translated(file_->Append(data.ToStringView()));
  }
  IOStatus Sync(const IOOptions&, Debug) override { return Translated(file_->Sync()); }
  IOStatus Flush(const IOOptions&, Debug) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, Debug) override { return IOStatus::OK(); }
  uint64_t GetFileSize(const IOOptions&, Debug) override { return size_; }

 private:
  std::unique_ptr<File> file_;
  uint64_t size_ = 0;
};

class Directory final : public rocksdb::FSDirectory {
 public:
  Directory(FileSystem& files, std::string path) : files_(files), path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions&, Debug) override {
    return Translated(files_.SyncDirectory(path_));
  }
  IOStatus Close(const IOOptions&, Debug) override { return IOStatus::OK(); }

 private:
  FileSystem& files_;
  std::string path_;
};

class Files final : public rocksdb::FileSystem {
 public:
  using Path = const std::string&;
  using Mode = ksim::FileSystem::Mode;

  explicit Files(ksim::FileSystem& files) : files_(files) {}

  const char* Name() const override { return "ksim"; }
  void SupportedOps(int64_t& operations) override { operations = 0; }

  IOStatus NewSequentialFile(Path path, const FileOptions&,
                             std::unique_ptr<rocksdb::FSSequentialFile>* file, Debug) override {
    return Open<SequentialFile>(path, Mode::kRead, *file);
  }
  IOStatus NewRandomAccessFile(Path path, const FileOptions&,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* file, Debug) override {
    return Open<RandomAccessFile>(path, Mode::kRead, *file);
  }
  IOStatus NewWritableFile(Path path, const FileOptions&,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, Debug) override {
    return Open<WritableFile>(path, Mode::kReplace, *file);
  }
  IOStatus NewDirectory(Path path, const IOOptions&, std::unique_ptr<rocksdb::FSDirectory>* opened,
                        Debug) override {
    *opened = std::make_unique<Directory>(files_, path);
    return IOStatus::OK();
  }

  IOStatus FileExists(Path path, const IOOptions&, Debug) override {
    const absl::Status status = files_.Stat(path).status();
    return absl::IsNotFound(status) ? IOStatus::NotFound() : Translated(status);
  }
  IOStatus GetChildren(Path path, const IOOptions&, std::vector<std::string>* names,
                       Debug) override {
    auto listed = files_.List(path);
    if (listed.ok()) *names = std::move(*listed);
    return Translated(listed.status());
  }
  IOStatus GetFileSize(Path path, const IOOptions&, uint64_t* size, Debug) override {
    const auto info = files_.Stat(path);
    *size = info.ok() ? info->size_bytes : 0;
    return Translated(info.status());
  }
  IOStatus IsDirectory(Path path, const IOOptions&, bool* is_directory, Debug) override {
    const auto info = files_.Stat(path);
    if (is_directory != nullptr) *is_directory = info.ok() && info->is_directory;
    return Translated(info.status());
  }
  IOStatus GetFileModificationTime(Path, const IOOptions&, uint64_t*, Debug) override {
    return IOStatus::NotSupported();
  }
  IOStatus GetTestDirectory(const IOOptions&, std::string*, Debug) override {
    return IOStatus::NotSupported();
  }
  IOStatus GetAbsolutePath(Path path, const IOOptions&, std::string* absolute, Debug) override {
    *absolute = path;
    return IOStatus::OK();
  }

  IOStatus CreateDir(Path path, const IOOptions&, Debug) override {
    return Translated(files_.CreateDirectories(path));
  }
  IOStatus CreateDirIfMissing(Path path, const IOOptions& options, Debug debug) override {
    return CreateDir(path, options, debug);
  }
  IOStatus DeleteFile(Path path, const IOOptions&, Debug) override {
    return Translated(files_.Remove(path));
  }
  IOStatus DeleteDir(Path path, const IOOptions& options, Debug debug) override {
    return DeleteFile(path, options, debug);
  }
  IOStatus RenameFile(Path from, Path to, const IOOptions&, Debug) override {
    return Translated(files_.Rename(from, to));
  }

  // The state directory's lock covers the database.
  IOStatus LockFile(Path, const IOOptions&, rocksdb::FileLock** lock, Debug) override {
    *lock = &lock_;
    return IOStatus::OK();
  }
  IOStatus UnlockFile(rocksdb::FileLock*, const IOOptions&, Debug) override {
    return IOStatus::OK();
  }

 private:
  template <typename Adapter, typename Interface>
  IOStatus Open(Path path, Mode mode, std::unique_ptr<Interface>& adapter) {
    auto file = files_.Open(path, mode);
    if (file.ok()) adapter = std::make_unique<Adapter>(std::move(*file));
    return Translated(file.status());
  }

  ksim::FileSystem& files_;
  rocksdb::FileLock lock_;
};

class RocksEnv final : public rocksdb::EnvWrapper {
 public:
  explicit RocksEnv(ksim::Env& env)
      : EnvWrapper(rocksdb::NewCompositeEnv(std::make_shared<Files>(env.files()))),
        executor_(env.background()) {}

  const char* Name() const override { return "ksim"; }

  void Schedule(void (*job)(void*), void* argument, Priority, void*, void (*)(void*)) override {
    executor_.Schedule([job, argument] { job(argument); });
  }
  int UnSchedule(void*, Priority) override { return 0; }

  // These would start the threads of RocksDB's own pools.
  void SetBackgroundThreads(int, Priority) override {}
  void IncBackgroundThreadsIfNeeded(int, Priority) override {}
  int GetBackgroundThreads(Priority priority) override {
    return priority == LOW || priority == HIGH ? 1 : 0;
  }

 private:
  Executor& executor_;
};

}  // namespace

std::unique_ptr<rocksdb::Env> NewRocksEnv(Env& env) { return std::make_unique<RocksEnv>(env); }

}  // namespace ksim::streams::internal
