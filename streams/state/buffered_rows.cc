#include "streams/state/buffered_rows.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "streams/state/abort.h"

namespace ksim::streams::internal {
namespace {

constexpr size_t kCacheBytes = 2 << 20;
constexpr size_t kCellOverheadBytes = 96;
// Many scans stop after a row or two, so chunks start small.
constexpr size_t kFirstChunkRows = 4;
constexpr size_t kLargestChunkRows = 256;

size_t SizeOf(std::string_view key, const Row& row) {
  return key.size() + row.value.size() + kCellOverheadBytes;
}

// In the database, a row is its timestamp and then its value.
std::string Packed(const Row& row) { return WithNumber("", row.timestamp).append(row.value); }

Row Unpacked(std::string_view bytes) {
  ByteReader reader(bytes);
  const Millis timestamp = reader.Number();
  return {std::string(reader.rest()), timestamp};
}

bool IsEmpty(const KeyRange& range) { return range.to && *range.to <= range.from; }

}  // namespace

std::optional<Row> BufferedRows::Get(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  auto found = cells_.find(key);
  if (found == cells_.end()) {
    const auto stored = database_.Get(absl::StrCat(prefix_, key));
    AbortIfError(stored.status());
    TrimCache();
    found = cells_.emplace(key, *stored ? Cell{Unpacked(**stored), true} : Cell()).first;
    total_bytes_ += SizeOf(key, found->second.row);
  }
  return found->second.present ? std::optional(found->second.row) : std::nullopt;
}

void BufferedRows::Scan(KeyRange range, Visitor visitor) {
  for (size_t limit = kFirstChunkRows; !IsEmpty(range);
       limit = std::min(2 * limit, kLargestChunkRows)) {
    for (const auto& [key, row] : ReadChunk(range, limit)) {
      if (!visitor(key, row)) return;
    }
  }
}

BufferedRows::Chunk BufferedRows::ReadChunk(KeyRange& range, size_t limit) {
  const std::scoped_lock lock(mutex_);
  const auto stored =
      database_.Read({prefix_ + range.from,
                      range.to ? prefix_ + *range.to : KeyRange::Under(prefix_).to, range.reverse},
                     limit);
  AbortIfError(stored.status());
  auto next_stored = stored->begin();
  auto first = uncommitted_.lower_bound(range.from);
  auto last = range.to ? uncommitted_.lower_bound(*range.to) : uncommitted_.end();

  // Each step takes at most one stored pair, so they cannot run out unless the range has.
  Chunk chunk;
  std::string_view key;
  for (size_t step = 0; step < limit; ++step) {
    const bool has_stored = next_stored != stored->end();
    if (!has_stored && first == last) {
      range.to = range.from;
      return chunk;
    }
    if (has_stored) key = std::string_view(next_stored->first).substr(prefix_.size());
    const auto held = range.reverse && first != last ? std::prev(last) : first;
    if (first == last || (has_stored && (range.reverse ? key > held->first : key < held->first))) {
      chunk.emplace_back(key, Unpacked(next_stored++->second));
      continue;
    }
    if (has_stored && key == held->first) ++next_stored;
    key = held->first;
    if (held->second->present) chunk.emplace_back(key, held->second->row);
    range.reverse ? --last : ++first;
  }
  if (range.reverse) {
    range.to = key;
  } else {
    range.from = KeyAfter(key);
  }
  return chunk;
}

void BufferedRows::Put(std::string_view key, NullableBytes value, Millis timestamp, Logged logged) {
  const std::scoped_lock lock(mutex_);
  auto found = cells_.find(key);
  if (found == cells_.end()) {
    found = cells_.emplace(key, Cell()).first;
  } else {
    total_bytes_ -= SizeOf(key, found->second.row);
  }
  Cell& cell = found->second;
  if (std::exchange(cell.uncommitted, true)) {
    uncommitted_bytes_ -= SizeOf(key, cell.row);
  } else {
    uncommitted_.emplace(found->first, &cell);
  }
  cell.row.value = value.value_or("");
  cell.row.timestamp = timestamp;
  cell.present = value.has_value();
  cell.awaits_changelog = logged == Logged::kYes;
  total_bytes_ += SizeOf(key, cell.row);
  uncommitted_bytes_ += SizeOf(key, cell.row);
}

// The visitor blocks, so this takes no lock: readers change no uncommitted cell.
void BufferedRows::TakeChanges(ChangeVisitor visitor) {
  for (const auto& [key, cell] : uncommitted_) {
    if (!std::exchange(cell->awaits_changelog, false)) continue;
    visitor(key, cell->present ? NullableBytes(cell->row.value) : std::nullopt,
            cell->row.timestamp);
  }
}

void BufferedRows::Commit(Database::Batch batch) {
  const std::scoped_lock lock(mutex_);
  batch.reserve(batch.size() + uncommitted_.size());
  for (const auto& [key, cell] : uncommitted_) {
    batch.emplace_back(absl::StrCat(prefix_, key),
                       cell->present ? std::optional(Packed(cell->row)) : std::nullopt);
  }
  AbortIfError(database_.Write(batch));
  for (const auto& [key, cell] : uncommitted_) cell->uncommitted = false;
  uncommitted_.clear();
  uncommitted_bytes_ = 0;
  TrimCache();
}

void BufferedRows::Clear(const Database::Batch& batch) {
  const std::scoped_lock lock(mutex_);
  AbortIfError(database_.Write(batch, prefix_));
  uncommitted_.clear();
  cells_.clear();
  total_bytes_ = uncommitted_bytes_ = 0;
}

void BufferedRows::TrimCache() {
  if (total_bytes_ - uncommitted_bytes_ <= kCacheBytes) return;
  std::erase_if(cells_, [](const auto& entry) { return !entry.second.uncommitted; });
  total_bytes_ = uncommitted_bytes_;
}

}  // namespace ksim::streams::internal
