// Typed access to stores, for processors, queries and tests.
//
// A processor's handle is to its task's partition of the store. A query's is to all the partitions
// that the instance has, and is const. Keys are ordered by their serialised bytes, and ranges
// include both ends.

#ifndef STREAMS_STATE_STORES_H_
#define STREAMS_STATE_STORES_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "streams/serde.h"
#include "streams/state/store_handle.h"
#include "streams/windows.h"

namespace ksim::streams {

template <typename K, typename V>
struct Entry {
  K key;
  V value;
  // Of the record that last wrote it, or as the aggregation that owns the store has it.
  absl::Time timestamp;
};

template <typename K>
struct KeyQuery {
  std::optional<K> from{};
  std::optional<K> to{};
  bool reverse = false;
  size_t limit = std::numeric_limits<size_t>::max();
};

// Selects windows by their start, and sessions by whether they overlap it.
struct TimeQuery {
  absl::Time from = absl::InfinitePast();
  absl::Time to = absl::InfiniteFuture();
};

namespace internal {

template <typename K, typename V, StoreKind kStoreKind>
class TypedStore {
 public:
  static StoreType Type() { return {kStoreKind, &typeid(K), &typeid(V)}; }

  explicit TypedStore(StoreHandle handle) : handle_(std::move(handle)) {}

 protected:
  const StoreHandle& handle() const { return handle_; }

  static Entry<K, V> Plain(const Found& found) {
    return {*CopyOf<K>(found.key.get()), *CopyOf<V>(found.value.get()), found.timestamp};
  }
  static Entry<Windowed<K>, V> InWindow(const Found& found) {
    return {{*CopyOf<K>(found.key.get()), found.window},
            *CopyOf<V>(found.value.get()),
            found.timestamp};
  }
  template <typename Typed>
  std::vector<Typed> Select(const Selection& selection, Typed (*typed)(const Found&)) const {
    std::vector<Typed> entries;
    for (const Found& found : handle_.Select(selection)) entries.push_back(typed(found));
    return entries;
  }
  static Selection Keys(const KeyQuery<K>& keys, const TimeQuery& times = {}) {
    return {RefOf(keys.from), RefOf(keys.to), std::nullopt, keys.reverse,
            keys.limit,       times.from,     times.to};
  }

 private:
  StoreHandle handle_;
};

}  // namespace internal

template <typename K, typename V>
class KeyValueStore : public internal::TypedStore<K, V, internal::StoreKind::kKeyValue> {
 public:
  using KeyValueStore::TypedStore::TypedStore;

  std::optional<V> Get(const K& key) const {
    return internal::CopyOf<V>(this->handle().Get(&key).value.get());
  }
  // To read a large store in pages, set a limit and start each from the last key of the one before.
  std::vector<Entry<K, V>> Range(const KeyQuery<K>& keys = {}) const {
    return this->Select(this->Keys(keys), this->Plain);
  }
  // The keys whose serialised bytes start with `prefix`.
  std::vector<Entry<K, V>> WithPrefix(std::string_view prefix) const {
    return this->Select({.prefix = prefix}, this->Plain);
  }

  void Put(const K& key, const V& value) { this->handle().Put(&key, &value); }
  void Delete(const K& key) { this->handle().Put(&key, nullptr); }
};

// A window is hidden, and in time deleted, once it starts a retention or more before the latest.
template <typename K, typename V>
class WindowStore : public internal::TypedStore<K, V, internal::StoreKind::kWindow> {
 public:
  using WindowStore::TypedStore::TypedStore;

  // Finds nothing in a store that keeps duplicates.
  std::optional<V> Get(const K& key, absl::Time start) const {
    return internal::CopyOf<V>(this->handle().Get(&key, {start, start}).value.get());
  }
  // In order of key and start, and duplicates in the order put.
  std::vector<Entry<Windowed<K>, V>> Range(const KeyQuery<K>& keys = {},
                                           const TimeQuery& starts = {}) const {
    return this->Select(this->Keys(keys, starts), this->InWindow);
  }
  std::vector<Entry<Windowed<K>, V>> Fetch(const K& key, const TimeQuery& starts = {}) const {
    return Range({key, key}, starts);
  }

  void Put(const K& key, absl::Time start, const V& value) {
    this->handle().Put(&key, &value, {start, start});
  }
  // Does nothing in a store that keeps duplicates.
  void Delete(const K& key, absl::Time start) { this->handle().Put(&key, nullptr, {start, start}); }
};

// A session is hidden, and in time deleted, once it ends a retention or more before the latest.
template <typename K, typename V>
class SessionStore : public internal::TypedStore<K, V, internal::StoreKind::kSession> {
 public:
  using SessionStore::TypedStore::TypedStore;

  std::optional<V> Get(const K& key, Window session) const {
    return internal::CopyOf<V>(this->handle().Get(&key, session).value.get());
  }
  // In order of key, end and start.
  std::vector<Entry<Windowed<K>, V>> Range(const KeyQuery<K>& keys = {},
                                           const TimeQuery& overlap = {}) const {
    return this->Select(this->Keys(keys, overlap), this->InWindow);
  }
  std::vector<Entry<Windowed<K>, V>> Fetch(const K& key, const TimeQuery& overlap = {}) const {
    return Range({key, key}, overlap);
  }

  void Put(const K& key, Window session, const V& value) {
    this->handle().Put(&key, &value, session);
  }
  void Delete(const K& key, Window session) { this->handle().Put(&key, nullptr, session); }
};

// Keeps each key's versions for the store's history, counted back from the latest timestamp put.
template <typename K, typename V>
class VersionedStore : public internal::TypedStore<K, V, internal::StoreKind::kVersioned> {
 public:
  using VersionedStore::TypedStore::TypedStore;

  std::optional<Entry<K, V>> Get(const K& key, absl::Time as_of = absl::InfiniteFuture()) const {
    const internal::Found found = this->handle().Get(&key, {as_of, as_of});
    if (!found.value) return std::nullopt;
    return Entry<K, V>{key, *internal::CopyOf<V>(found.value.get()), found.timestamp};
  }
  // The latest versions.
  std::vector<Entry<K, V>> Range(const KeyQuery<K>& keys = {}) const {
    return this->Select(this->Keys(keys), this->Plain);
  }

  // Both return until when the new version is valid, which is InfiniteFuture for the latest, or
  // nothing if it is older than the history and was refused.
  std::optional<absl::Time> Put(const K& key, absl::Time timestamp, const V& value) {
    return this->handle().Put(&key, &value, {timestamp, timestamp});
  }
  std::optional<absl::Time> Delete(const K& key, absl::Time timestamp) {
    return this->handle().Put(&key, nullptr, {timestamp, timestamp});
  }
};

}  // namespace ksim::streams

#endif  // STREAMS_STATE_STORES_H_
