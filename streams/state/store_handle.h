// The compiled core of the typed stores.

#ifndef STREAMS_STATE_STORE_HANDLE_H_
#define STREAMS_STATE_STORE_HANDLE_H_

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "absl/time/time.h"
#include "streams/serde.h"
#include "streams/state/store_spec.h"
#include "streams/windows.h"

namespace ksim::streams::internal {

class Store;

struct StoreType {
  StoreKind kind;
  const std::type_info* key;
  const std::type_info* value;
};

struct Found {
  Object key;
  Object value;
  absl::Time timestamp;
  Window window;
};

struct Selection {
  Ref from = nullptr;
  Ref to = nullptr;
  std::optional<std::string_view> prefix{};  // In place of `from` and `to`.
  bool reverse = false;
  size_t limit = std::numeric_limits<size_t>::max();
  absl::Time earliest = absl::InfinitePast();
  absl::Time latest = absl::InfiniteFuture();
};

class StoreHandle {
 public:
  using Partitions = std::vector<std::shared_ptr<Store>>;

  // Throws std::invalid_argument unless the store is of that type. Writes are stamped with
  // `*record_time`; without it, the handle only reads.
  StoreHandle(const StoreSpec& spec, StoreType type, Partitions partitions,
              const Millis* record_time = nullptr);

  // Has each read ask `find` for the partitions, so that the handle outlasts them.
  void Follow(std::function<Partitions()> find) { find_ = std::move(find); }

  // `window` gives a window's start, a session's bounds, or as its start, a version's time.
  Found Get(Ref key, Window window = {}) const;
  std::optional<absl::Time> Put(Ref key, Ref value, Window window = {}) const;
  std::vector<Found> Select(const Selection& selection) const;

 private:
  std::string TableKey(Ref key, Window window) const;

  const StoreSpec* spec_;
  Partitions partitions_;
  std::function<Partitions()> find_;
  const Millis* record_time_;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_STATE_STORE_HANDLE_H_
