#include "streams/state/store_handle.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "streams/state/timed_store.h"

namespace ksim::streams::internal {
namespace {

struct Selected {
  std::string key;
  Row row;
  Window window;
};

std::string Described(StoreType type) {
  return absl::StrCat("a ", KindName(type.kind), " store from ", TypeName(*type.key), " to ",
                      TypeName(*type.value));
}

void SelectFrom(Store& store, const KeyRange& keys, const Selection& selection,
                std::vector<Selected>& selected) {
  const StoreSpec& spec = store.spec();
  size_t left = selection.limit;
  const auto add = [&](std::string_view key, const Row& row, Window window) {
    selected.push_back({std::string(key), row, window});
    return --left > 0;
  };
  if (spec.kind == StoreKind::kKeyValue || spec.kind == StoreKind::kVersioned) {
    return store.Scan(keys,
                      [&](std::string_view key, const Row& row) { return add(key, row, {}); });
  }
  const bool sessions = spec.kind == StoreKind::kSession;
  const Millis latest = ToMillis(selection.latest);
  const TimeRange times{ToMillis(selection.earliest), sessions ? kEndOfTime : latest, keys.reverse};
  const auto add_window = [&](std::string_view key, Slot slot, const Row& row) {
    if (!sessions) return add(key, row, WindowOf(slot.time, slot.time + spec.window_size));
    return slot.tiebreak > latest || add(key, row, WindowOf(slot.tiebreak, slot.time));
  };
  auto& windows = static_cast<WindowedStore&>(store);
  if (keys.to == KeyAfter(keys.from)) return windows.Fetch(keys.from, times, add_window);
  windows.FetchKeys(keys, times, add_window);
}

}  // namespace

StoreHandle::StoreHandle(const StoreSpec& spec, StoreType type, Partitions partitions,
                         const Millis* record_time)
    : spec_(&spec), partitions_(std::move(partitions)), record_time_(record_time) {
  if (type.kind != spec.kind || *type.key != *spec.key.type || *type.value != *spec.value.type) {
    throw std::invalid_argument(absl::StrCat("store ", spec.name, " is ",
                                             Described({spec.kind, spec.key.type, spec.value.type}),
                                             ", not ", Described(type)));
  }
}

std::string StoreHandle::TableKey(Ref key, Window window) const {
  std::string bytes = spec_->key.encode(key);
  if (spec_->kind == StoreKind::kSession) AppendNumber(bytes, ToMillis(window.end));
  if (spec_->kind == StoreKind::kSession || spec_->kind == StoreKind::kWindow) {
    AppendNumber(bytes, ToMillis(window.start));
  }
  return bytes;
}

Found StoreHandle::Get(Ref key, Window window) const {
  const std::string bytes = TableKey(key, window);
  const Partitions found = find_ ? find_() : Partitions();
  for (const std::shared_ptr<Store>& store : find_ ? found : partitions_) {
    const std::optional<Row> row =
        spec_->kind == StoreKind::kVersioned
            ? static_cast<VersionedStore&>(*store).GetAsOf(bytes, ToMillis(window.start))
            : store->Get(bytes);
    if (row) {
      return {.value = spec_->value.decode(row->value),
              .timestamp = absl::FromUnixMillis(row->timestamp)};
    }
  }
  return {};
}

std::optional<absl::Time> StoreHandle::Put(Ref key, Ref value, Window window) const {
  if (record_time_ == nullptr) {
    throw std::invalid_argument(absl::StrCat("store ", spec_->name, " can only be read here"));
  }
  const Millis valid_to = partitions_.front()->Put(
      TableKey(key, window), spec_->value.Encode(value),
      spec_->kind == StoreKind::kVersioned ? ToMillis(window.start) : *record_time_);
  if (valid_to == Store::kRefused) return std::nullopt;
  return valid_to == Store::kLatest ? absl::InfiniteFuture() : absl::FromUnixMillis(valid_to);
}

std::vector<Found> StoreHandle::Select(const Selection& selection) const {
  if (selection.limit == 0) return {};
  KeyRange keys = KeyRange::Under(selection.prefix.value_or(""));
  if (selection.from) keys.from = spec_->key.encode(selection.from);
  if (selection.to) keys.to = KeyAfter(spec_->key.encode(selection.to));
  keys.reverse = selection.reverse;

  std::vector<Selected> selected;
  const Partitions partitions = find_ ? find_() : partitions_;
  for (const std::shared_ptr<Store>& store : partitions) {
    SelectFrom(*store, keys, selection, selected);
  }
  if (partitions.size() > 1) {
    std::ranges::stable_sort(selected, [&](const Selected& a, const Selected& b) {
      return keys.reverse ? b.key < a.key : a.key < b.key;
    });
  }
  selected.resize(std::min(selected.size(), selection.limit));

  std::vector<Found> found;
  found.reserve(selected.size());
  for (const auto& [key, row, window] : selected) {
    found.push_back({spec_->key.decode(key), spec_->value.decode(row.value),
                     absl::FromUnixMillis(row.timestamp), window});
  }
  return found;
}

}  // namespace ksim::streams::internal
