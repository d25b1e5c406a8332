#include "streams/state/timed_store.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ksim::streams::internal {
namespace {

// An entry is at kEntries, key, time, tiebreak; its index row at kIndex, time, key, tiebreak.
constexpr std::string_view kEntries = "e";
constexpr std::string_view kIndex = "i";
constexpr int kExpiredPerStep = 4096;
constexpr size_t kSequenceBytes = 4;

// Keeps keys in order whatever follows them: a zero byte becomes 0 1, and 0 0 ends the key.
std::string WithKey(std::string_view prefix, std::string_view key) {
  std::string bytes(prefix);
  for (const char byte : key) {
    bytes += byte;
    if (byte == '\0') bytes += '\1';
  }
  return bytes.append(2, '\0');
}

std::string Unescaped(std::string_view escaped) {
  std::string key;
  for (size_t i = 0; i + 2 < escaped.size(); i += escaped[i] == '\0' ? 2 : 1) key += escaped[i];
  return key;
}

std::string EntryKey(std::string_view key, Slot slot) {
  std::string bytes = WithKey(kEntries, key);
  AppendNumber(bytes, slot.time);
  AppendNumber(bytes, slot.tiebreak);
  return bytes;
}

std::string IndexKey(std::string_view key, Slot slot) {
  return WithNumber(WithKey(WithNumber(kIndex, slot.time), key), slot.tiebreak);
}

std::pair<std::string, Slot> ParseEntryKey(std::string_view bytes) {
  ByteReader reader(bytes.substr(kEntries.size()));
  const int64_t tiebreak = reader.LastNumber();
  const Millis time = reader.LastNumber();
  return {Unescaped(reader.rest()), {time, tiebreak}};
}

std::pair<std::string, Slot> ParseIndexKey(std::string_view bytes) {
  ByteReader reader(bytes.substr(kIndex.size()));
  const Millis time = reader.Number();
  const int64_t tiebreak = reader.LastNumber();
  return {Unescaped(reader.rest()), {time, tiebreak}};
}

KeyRange TimesUnder(std::string_view prefix, TimeRange times) {
  return {WithNumber(prefix, std::max<Millis>(times.from, 0)),
          WithNumber(prefix, std::max<Millis>(times.to + 1, 0)), times.reverse};
}

// A version's first byte tells a value from a deletion.
NullableBytes VersionValue(std::string_view stored) {
  return stored.empty() ? NullableBytes() : stored.substr(1);
}

}  // namespace

std::optional<Row> TimedStore::Read(std::string_view key, Slot slot) {
  return rows().Get(EntryKey(key, slot));
}

void TimedStore::ReadKey(std::string_view key, TimeRange times, Visitor visitor) {
  rows().Scan(TimesUnder(WithKey(kEntries, key), times), [&](std::string_view at, const Row& row) {
    return visitor(key, ParseEntryKey(at).second, row);
  });
}

void TimedStore::ReadKeys(const KeyRange& keys, Visitor visitor) {
  const KeyRange range{WithKey(kEntries, keys.from),
                       keys.to ? WithKey(kEntries, *keys.to) : KeyRange::Under(kEntries).to,
                       keys.reverse};
  rows().Scan(range, [&](std::string_view at, const Row& row) {
    const auto [key, slot] = ParseEntryKey(at);
    return visitor(key, slot, row);
  });
}

void TimedStore::ScanByTime(TimeRange times, Visitor visitor) {
  times.from = std::max(times.from, index_start_);
  rows().Scan(TimesUnder(kIndex, times), [&](std::string_view at, const Row&) {
    const auto [key, slot] = ParseIndexKey(at);
    const std::optional<Row> row = Read(key, slot);
    return !row || visitor(key, slot, *row);
  });
}

void TimedStore::Write(std::string_view key, Slot slot, NullableBytes value, Millis timestamp,
                       Logged logged) {
  if (slot.time < 0 || slot.tiebreak < 0 || slot.time > kEndOfTime) {
    throw std::invalid_argument(absl::StrCat("store ", spec().name, " cannot hold the time ",
                                             slot.tiebreak < 0 ? slot.tiebreak : slot.time, " ms"));
  }
  AdvanceTime(slot.time);
  if (value) index_start_ = std::min(index_start_, slot.time);
  rows().Put(EntryKey(key, slot), value, timestamp, logged);
  rows().Put(IndexKey(key, slot), value ? NullableBytes("") : std::nullopt, 0, Logged::kNo);
}

void TimedStore::TakeEntryChanges(
    absl::FunctionRef<void(std::string_view, Slot, NullableBytes, Millis)> visitor) {
  rows().TakeChanges([&](std::string_view at, NullableBytes value, Millis timestamp) {
    const auto [key, slot] = ParseEntryKey(at);
    visitor(key, slot, value, timestamp);
  });
}

// The changelog has a retention of its own, so none of this is logged.
bool TimedStore::Expire() {
  const Millis oldest_kept = time() - spec().retention;
  int expired = 0;
  rows().Scan(TimesUnder(kIndex, {index_start_, oldest_kept - 1}),
              [&](std::string_view at, const Row&) {
                const auto [key, slot] = ParseIndexKey(at);
                rows().Put(at, std::nullopt, 0, Logged::kNo);
                Retire(key, slot);
                index_start_ = slot.time;
                return ++expired < kExpiredPerStep;
              });
  if (expired == kExpiredPerStep) return true;
  index_start_ = std::max(index_start_, oldest_kept);
  return false;
}

void TimedStore::Retire(std::string_view key, Slot slot) {
  rows().Put(EntryKey(key, slot), std::nullopt, 0, Logged::kNo);
}

Slot WindowedStore::TakeSlot(ByteReader& table_key) const {
  const Millis start = table_key.LastNumber();
  return sessions() ? Slot{table_key.LastNumber(), start} : Slot{start};
}

std::optional<Row> WindowedStore::Get(std::string_view key) {
  ByteReader reader(key);
  const Slot slot = TakeSlot(reader);
  return slot.time < oldest_visible() ? std::nullopt : Read(reader.rest(), slot);
}

Millis WindowedStore::Put(std::string_view key, NullableBytes value, Millis timestamp) {
  ByteReader reader(key);
  const Slot slot = TakeSlot(reader);
  PutAt(reader.rest(), slot, value, timestamp);
  return kLatest;
}

void WindowedStore::PutAt(std::string_view key, Slot slot, NullableBytes value, Millis timestamp) {
  if (spec().duplicates) {
    slot.tiebreak = ++sequence() & 0x7fffffff;
    if (!value) return;
  }
  Write(key, slot, value, timestamp, Logged::kYes);
}

void WindowedStore::Restore(std::string_view key, NullableBytes value, Millis timestamp) {
  ByteReader reader(key);
  const int64_t duplicate = sessions() ? 0 : reader.LastNumber(kSequenceBytes);
  Slot slot = TakeSlot(reader);
  if (!sessions()) slot.tiebreak = duplicate;
  Write(reader.rest(), slot, value, timestamp, Logged::kNo);
}

void WindowedStore::TakeChanges(BufferedRows::ChangeVisitor visitor) {
  TakeEntryChanges([&](std::string_view key, Slot slot, NullableBytes value, Millis timestamp) {
    visitor(WithNumber(WithNumber(key, slot.time), slot.tiebreak, sessions() ? 8 : kSequenceBytes),
            value, timestamp);
  });
}

void WindowedStore::Fetch(std::string_view key, TimeRange times, Visitor visitor) {
  times.from = std::max(times.from, oldest_visible());
  ReadKey(key, times, visitor);
}

void WindowedStore::FetchKeys(const KeyRange& keys, TimeRange times, Visitor visitor) {
  times.from = std::max(times.from, oldest_visible());
  ReadKeys(keys, [&](std::string_view key, Slot slot, const Row& row) {
    return slot.time < times.from || slot.time > times.to || visitor(key, slot, row);
  });
}

std::optional<Row> VersionedStore::GetAsOf(std::string_view key, Millis time) {
  std::optional<Row> version;
  ReadKey(key, {.to = time < history_start() ? kEndOfTime : time, .reverse = true},
          [&](std::string_view, Slot slot, const Row& row) {
            const NullableBytes value = VersionValue(row.value);
            if (value && slot.time <= time) version = Row{std::string(*value), slot.time};
            return false;
          });
  return version;
}

Millis VersionedStore::Put(std::string_view key, NullableBytes value, Millis timestamp) {
  if (timestamp < history_start()) return kRefused;
  Millis valid_to = kLatest;
  ReadKey(key, {.from = timestamp + 1}, [&](std::string_view, Slot next, const Row&) {
    valid_to = next.time;
    return false;
  });
  WriteVersion(key, value, timestamp, Logged::kYes);
  return valid_to;
}

void VersionedStore::Scan(const KeyRange& range, BufferedRows::Visitor visitor) {
  std::optional<std::string> visited;
  ReadKeys(range, [&](std::string_view key, Slot, const Row&) {
    if (std::exchange(visited, key) == key) return true;
    const std::optional<Row> latest = Get(key);
    return !latest || visitor(key, *latest);
  });
}

void VersionedStore::Restore(std::string_view key, NullableBytes value, Millis timestamp) {
  WriteVersion(key, value, timestamp, Logged::kNo);
}

void VersionedStore::TakeChanges(BufferedRows::ChangeVisitor visitor) {
  TakeEntryChanges([&](std::string_view key, Slot slot, NullableBytes stored, Millis) {
    visitor(key, VersionValue(*stored), slot.time);
  });
}

void VersionedStore::WriteVersion(std::string_view key, NullableBytes value, Millis timestamp,
                                  Logged logged) {
  Write(key, {timestamp}, value ? absl::StrCat("v", *value) : "", timestamp, logged);
}

// A version that precedes the history is still valid at its start; those before it are not.
void VersionedStore::Retire(std::string_view key, Slot slot) {
  ReadKey(key, {.to = slot.time}, [&](std::string_view, Slot older, const Row& row) {
    if (older.time < slot.time || !VersionValue(row.value)) TimedStore::Retire(key, older);
    return true;
  });
}

}  // namespace ksim::streams::internal
