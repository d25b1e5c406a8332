#include "sim/kernel/disk.h"

#include <algorithm>
#include <cerrno>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "kafka/status_macros.h"

namespace ksim::sim {
namespace {

// "/a/b" for a/./c/../b/, and "" for the root.
std::string Normal(const std::string& path) {
  std::string normal;
  for (const std::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (part == "..") {
      normal.resize(normal.empty() ? 0 : normal.rfind('/'));
    } else if (part != ".") {
      absl::StrAppend(&normal, "/", part);
    }
  }
  return normal;
}

std::string Parent(const std::string& normal) { return normal.substr(0, normal.rfind('/')); }

}  // namespace

struct Disk::Inode {
  std::string bytes;
  size_t synced = 0;
};

struct Disk::Session {
  absl::Status Check() const {
    return cut ? absl::UnavailableError("the process has lost its disk") : absl::OkStatus();
  }

  absl::Status CheckData() const {
    return health->failing > 0 ? absl::ErrnoToStatus(EIO, "the disk fails") : Check();
  }

  std::shared_ptr<const Health> health;
  bool cut = false;
  std::set<std::string> locks;
};

class Disk::OpenFile final : public File {
 public:
  OpenFile(std::shared_ptr<Session> session, std::shared_ptr<Inode> inode, bool writable)
      : session_(std::move(session)), inode_(std::move(inode)), writable_(writable) {}

  absl::StatusOr<size_t> Read(uint64_t position, absl::Span<char> buffer) const override {
    KSIM_RETURN_IF_ERROR(session_->CheckData());
    const std::string& bytes = inode_->bytes;
    return bytes.copy(buffer.data(), buffer.size(), std::min<uint64_t>(position, bytes.size()));
  }

  absl::Status Append(std::string_view bytes) override {
    KSIM_RETURN_IF_ERROR(session_->CheckData());
    if (session_->health->full > 0) return absl::ErrnoToStatus(ENOSPC, "the disk is full");
    if (!writable_) return absl::ErrnoToStatus(EBADF, "the file is open for reading");
    inode_->bytes += bytes;
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    KSIM_RETURN_IF_ERROR(session_->CheckData());
    inode_->synced = inode_->bytes.size();
    return absl::OkStatus();
  }

 private:
  std::shared_ptr<Session> session_;
  std::shared_ptr<Inode> inode_;
  bool writable_;
};

class Disk::HeldLock final : public FileLock {
 public:
  HeldLock(std::shared_ptr<Session> session, std::string path)
      : session_(std::move(session)), path_(std::move(path)) {}
  ~HeldLock() override { session_->locks.erase(path_); }

 private:
  std::shared_ptr<Session> session_;
  std::string path_;
};

class Disk::MountedDisk final : public FileSystem {
 public:
  explicit MountedDisk(Disk& disk) : paths_(disk.paths_), session_(disk.session_) {}

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, Mode mode) override {
    const std::string normal = Normal(path);
    if (mode != Mode::kRead) {
      KSIM_RETURN_IF_ERROR(CheckDirectory(Parent(normal)));
      paths_.try_emplace(normal, std::make_shared<Inode>());
    }
    KSIM_ASSIGN_OR_RETURN(std::shared_ptr<Inode> inode, FindFile(normal));
    if (mode == Mode::kReplace) *inode = {};
    return std::make_unique<OpenFile>(session_, std::move(inode), mode != Mode::kRead);
  }

  absl::StatusOr<Info> Stat(const std::string& path) override {
    KSIM_ASSIGN_OR_RETURN(const std::shared_ptr<Inode> inode, Find(Normal(path)));
    return Info{.is_directory = !inode, .size_bytes = inode ? inode->bytes.size() : 0};
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override {
    const std::string normal = Normal(directory);
    KSIM_RETURN_IF_ERROR(CheckDirectory(normal));
    std::vector<std::string> names;
    for (auto [entry, end] = Below(normal); entry != end; ++entry) {
      if (Parent(entry->first) == normal) names.push_back(entry->first.substr(normal.size() + 1));
    }
    return names;
  }

  absl::Status CreateDirectories(const std::string& directory) override {
    const std::string normal = Normal(directory);
    if (!paths_.contains(normal)) {
      KSIM_RETURN_IF_ERROR(CreateDirectories(Parent(normal)));
      paths_[normal] = nullptr;
    }
    return CheckDirectory(normal);
  }

  absl::Status SyncDirectory(const std::string& directory) override {
    return CheckDirectory(Normal(directory));
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    const std::string target = Normal(to);
    KSIM_ASSIGN_OR_RETURN(std::shared_ptr<Inode> inode, FindFile(Normal(from)));
    KSIM_RETURN_IF_ERROR(CheckDirectory(Parent(target)));
    if (paths_.contains(target)) KSIM_RETURN_IF_ERROR(FindFile(target).status());
    paths_.erase(Normal(from));
    paths_[target] = std::move(inode);
    return absl::OkStatus();
  }

  absl::Status Remove(const std::string& path) override {
    const std::string normal = Normal(path);
    KSIM_RETURN_IF_ERROR(Find(normal).status());
    if (normal.empty()) return absl::ErrnoToStatus(EBUSY, "/");
    const auto [begin, end] = Below(normal);
    paths_.erase(begin, end);
    paths_.erase(normal);
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& path) override {
    KSIM_RETURN_IF_ERROR(Open(path, Mode::kAppend).status());
    if (!session_->locks.insert(Normal(path)).second) {
      return absl::FailedPreconditionError(absl::StrCat(path, " is locked"));
    }
    return std::make_unique<HeldLock>(session_, Normal(path));
  }

 private:
  using Paths = std::map<std::string, std::shared_ptr<Inode>>;

  // '0' follows '/'.
  std::pair<Paths::iterator, Paths::iterator> Below(const std::string& directory) {
    return {paths_.lower_bound(directory + "/"), paths_.lower_bound(directory + "0")};
  }

  absl::StatusOr<std::shared_ptr<Inode>> Find(const std::string& normal) const {
    KSIM_RETURN_IF_ERROR(session_->Check());
    const auto found = paths_.find(normal);
    if (found == paths_.end()) return absl::ErrnoToStatus(ENOENT, normal);
    return found->second;
  }

  absl::StatusOr<std::shared_ptr<Inode>> FindFile(const std::string& normal) const {
    KSIM_ASSIGN_OR_RETURN(std::shared_ptr<Inode> inode, Find(normal));
    if (!inode) return absl::ErrnoToStatus(EISDIR, normal);
    return inode;
  }

  absl::Status CheckDirectory(const std::string& normal) const {
    KSIM_ASSIGN_OR_RETURN(const std::shared_ptr<Inode> inode, Find(normal));
    return inode ? absl::ErrnoToStatus(ENOTDIR, normal) : absl::OkStatus();
  }

  Paths& paths_;
  std::shared_ptr<Session> session_;
};

Disk::Disk(Random random) : random_(random) { Wipe(); }

std::unique_ptr<FileSystem> Disk::Mount() {
  Cut();
  session_ = std::make_shared<Session>(health_);
  return std::make_unique<MountedDisk>(*this);
}

void Disk::Cut() {
  if (session_) session_->cut = true;
}

void Disk::LosePower() {
  Cut();
  for (auto& [path, inode] : paths_) {
    if (!inode) continue;
    inode->synced += random_.Below(inode->bytes.size() - inode->synced + 1);
    inode->bytes.resize(inode->synced);
  }
}

void Disk::Wipe() {
  Cut();
  paths_ = {{"", nullptr}, {"/tmp", nullptr}};
}

}  // namespace ksim::sim
