#include "streams/state/state_directory.h"

#include <limits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "streams/state/abort.h"

namespace ksim::streams::internal {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kIdentityFile = "/instance.properties";
constexpr const char* kDatabaseFolder = "/rocksdb";
constexpr const char* kDamageMarker = "/rocksdb/DAMAGED";

}  // namespace

absl::StatusOr<std::unique_ptr<StateDirectory>> StateDirectory::Open(Env& env,
                                                                     const std::string& path,
                                                                     bool needs_rocksdb) {
  auto directory = std::make_unique<StateDirectory>(env, path);
  absl::Status status = directory->Lock();
  if (status.ok()) status = directory->ReadIdentity();
  if (status.ok() && needs_rocksdb) status = directory->OpenDatabase();
  KSIM_RETURN_IF_ERROR(WithContext(status, absl::StrCat("state directory ", path)));
  return directory;
}

absl::Status StateDirectory::Delete(Env& env, const std::string& path) {
  StateDirectory directory(env, path);
  absl::Status status = directory.Lock();
  if (status.ok()) status = env.files().Remove(path);
  return WithContext(status, absl::StrCat("state directory ", path));
}

absl::Status StateDirectory::Lock() {
  KSIM_RETURN_IF_ERROR(env_.files().CreateDirectories(path_));
  auto lock = env_.files().Lock(path_ + "/lock");
  if (absl::IsFailedPrecondition(lock.status())) {
    return absl::FailedPreconditionError(
        "another instance is using it; give each instance its own state.dir");
  }
  KSIM_ASSIGN_OR_RETURN(lock_, std::move(lock));
  return absl::OkStatus();
}

absl::Status StateDirectory::ReadIdentity() {
  const absl::StatusOr<std::string> text = env_.files().ReadAll(path_ + kIdentityFile);
  if (!absl::IsNotFound(text.status())) KSIM_RETURN_IF_ERROR(text.status());
  Config identity = ParseProperties(text.value_or("")).value_or(Config());
  int version = 0;
  if (absl::SimpleAtoi(identity["version"], &version) && version > kFormatVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("it has format version ", version, ", and this ksim reads version ",
                     kFormatVersion, "; delete it to rebuild it from the changelogs"));
  }
  process_id_ = identity["process.id"];
  if (version == kFormatVersion && !process_id_.empty()) return absl::OkStatus();

  KSIM_RETURN_IF_ERROR(DiscardDatabase("its instance.properties cannot be read"));
  process_id_ = absl::StrCat(absl::Hex(env_.Random(), absl::kZeroPad16));
  return env_.files().WriteAll(
      path_ + kIdentityFile,
      absl::StrCat("version=", kFormatVersion, "\nprocess.id=", process_id_, "\n"));
}

absl::Status StateDirectory::OpenDatabase() {
  if (env_.files().Stat(path_ + kDamageMarker).ok()) {
    KSIM_RETURN_IF_ERROR(DiscardDatabase("the last run found it damaged"));
  }
  auto database = OpenRocksDatabase(env_, path_ + kDatabaseFolder);
  if (absl::IsDataLoss(database.status())) {
    // RocksDB's own words name files and sizes, which vary from run to run.
    KSIM_RETURN_IF_ERROR(DiscardDatabase("RocksDB found it damaged"));
    database = OpenRocksDatabase(env_, path_ + kDatabaseFolder);
  }
  KSIM_ASSIGN_OR_RETURN(rocksdb_, std::move(database));
  return absl::OkStatus();
}

absl::Status StateDirectory::DiscardDatabase(std::string_view reason) {
  absl::Status status = env_.files().Remove(path_ + kDatabaseFolder);
  if (absl::IsNotFound(status)) return absl::OkStatus();
  env_.Log(Severity::kWarning,
           absl::StrCat("rebuilding state directory ", path_, " from the changelogs: ", reason));
  return status;
}

absl::Status StateDirectory::MarkDamaged() {
  return env_.files().WriteAll(path_ + kDamageMarker, "");
}

std::shared_ptr<Store> StateDirectory::OpenStore(const StoreSpec& spec, int32_t partition) {
  const std::string id = absl::StrCat(spec.name, "/", partition);
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<Store>& open = open_[id];
  if (!open.expired()) return nullptr;
  std::shared_ptr<Store> store =
      Store::New(spec, spec.options.in_memory ? *memory_ : *rocksdb_, id);
  open = store;
  return store;
}

std::vector<std::shared_ptr<Store>> StateDirectory::OpenPartitions(const std::string& store) {
  const std::string prefix = store + "/";
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Store>> partitions;
  for (auto at = open_.lower_bound(prefix); at != open_.end() && at->first.starts_with(prefix);
       ++at) {
    if (std::shared_ptr<Store> open = at->second.lock()) partitions.push_back(std::move(open));
  }
  return partitions;
}

void StateDirectory::DeleteStoresUnusedSince(Millis time) {
  const std::scoped_lock lock(mutex_);
  const StoreSpec any_kind;
  for (Database* database : {rocksdb_.get(), memory_.get()}) {
    if (database == nullptr) continue;
    const auto checkpoints = database->Read(KeyRange::Under(Store::kCheckpointPrefix),
                                            std::numeric_limits<size_t>::max());
    AbortIfError(checkpoints.status());
    for (const auto& [key, bytes] : *checkpoints) {
      const std::string id = key.substr(Store::kCheckpointPrefix.size());
      if (open_[id].expired() && Checkpoint::Parse(bytes).current_at < time) {
        Store(any_kind, *database, id).Wipe();
      }
    }
  }
}

}  // namespace ksim::streams::internal
