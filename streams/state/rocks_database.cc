#include <cstdarg>

#include "absl/strings/str_cat.h"
#include "rocksdb/cache.h"
#include "rocksdb/db.h"
#include "rocksdb/filter_policy.h"
#include "rocksdb/table.h"
#include "streams/state/database.h"
#include "streams/state/rocks_env.h"

namespace ksim::streams::internal {
namespace {

constexpr size_t kMemtableBytes = 16 << 20;
constexpr size_t kBlockCacheBytes = 32 << 20;

// RocksDB's log holds real times, and a timer thread flushes it: it must stay off the disk.
class SilentLogger final : public rocksdb::Logger {
 public:
  SilentLogger() : Logger(rocksdb::NUM_INFO_LOG_LEVELS) {}

  void Logv(const char*, va_list) override {}
  void Logv(rocksdb::InfoLogLevel, const char*, va_list) override {}
};

absl::Status Translated(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const bool damaged = status.IsCorruption() || status.IsPathNotFound();
  return {damaged ? absl::StatusCode::kDataLoss : absl::StatusCode::kInternal,
          absl::StrCat("RocksDB: ", status.ToString())};
}

rocksdb::Options OptionsOn(rocksdb::Env& env) {
  rocksdb::Options options;
  options.env = &env;
  options.create_if_missing = true;
  options.write_buffer_size = kMemtableBytes;
  options.compression = rocksdb::kLZ4Compression;
  options.avoid_flush_during_recovery = true;
  options.write_identity_file = false;
  options.table_cache_numshardbits = 2;

  // Nothing may happen on a thread of RocksDB's own, or by the real clock.
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_file_opening_threads = 1;
  options.max_bgerror_resume_count = 0;
  options.ttl = 0;
  options.periodic_compaction_seconds = 0;

  rocksdb::BlockBasedTableOptions tables;
  tables.block_cache = rocksdb::NewLRUCache(kBlockCacheBytes, /*num_shard_bits=*/2);
  tables.filter_policy.reset(rocksdb::NewBloomFilterPolicy(/*bits_per_key=*/10));
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
  return options;
}

class RocksDatabase final : public Database {
 public:
  explicit RocksDatabase(Env& env) : executor_(env.background()), env_(NewRocksEnv(env)) {}

  absl::Status Open(const std::string& directory) {
    return Finished(rocksdb::DB::Open(OptionsOn(*env_), directory, &db_));
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    std::string value;
    const rocksdb::Status status = db_->Get({}, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    KSIM_RETURN_IF_ERROR(Translated(status));
    return value;
  }

  absl::StatusOr<Pairs> Read(const KeyRange& range, size_t limit) override {
    const rocksdb::Slice from(range.from);
    const rocksdb::Slice to(*range.to);
    rocksdb::ReadOptions options;
    options.iterate_lower_bound = &from;
    options.iterate_upper_bound = &to;
    const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator(options));
    Pairs pairs;
    range.reverse ? cursor->SeekToLast() : cursor->SeekToFirst();
    while (cursor->Valid()) {
      pairs.emplace_back(cursor->key().ToStringView(), cursor->value().ToStringView());
      if (pairs.size() == limit) break;
      range.reverse ? cursor->Prev() : cursor->Next();
    }
    KSIM_RETURN_IF_ERROR(Translated(cursor->status()));
    return pairs;
  }

  absl::Status Write(const Batch& batch, std::string_view erased_prefix) override {
    rocksdb::WriteBatch writes;
    if (!erased_prefix.empty()) {
      const KeyRange range = KeyRange::Under(erased_prefix);
      KSIM_RETURN_IF_ERROR(Translated(writes.DeleteRange(range.from, *range.to)));
    }
    for (const auto& [key, value] : batch) {
      KSIM_RETURN_IF_ERROR(Translated(value ? writes.Put(key, *value) : writes.Delete(key)));
    }
    rocksdb::WriteOptions options;
    options.memtable_insert_hint_per_batch = true;  // Batches are sorted.
    return Finished(db_->Write(options, &writes));
  }

 private:
  // Ends a call that may have scheduled a flush or a compaction.
  absl::Status Finished(const rocksdb::Status& status) {
    executor_.RunPending();
    return Translated(status);
  }

  Executor& executor_;
  std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenRocksDatabase(Env& env,
                                                            const std::string& directory) {
  auto database = std::make_unique<RocksDatabase>(env);
  KSIM_RETURN_IF_ERROR(database->Open(directory));
  return database;
}

}  // namespace ksim::streams::internal
