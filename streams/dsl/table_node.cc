#include "streams/dsl/table_node.h"

#include "absl/strings/str_cat.h"
#include "streams/state/timed_store.h"

namespace ksim::streams::internal {
namespace {

Lookup Decoded(const std::optional<Row>& row, const Codec& value) {
  return row ? Lookup{value.decode(row->value), row->timestamp} : Lookup();
}

}  // namespace

std::shared_ptr<TableState> TableState::New(Graph& graph, const Storage& storage, const Codec& key,
                                            const std::string& name) {
  StoreSpec store{storage.name.empty() ? name : storage.name, StoreKind::kKeyValue, key,
                  storage.value, storage.options};
  if (storage.history) {
    store.kind = StoreKind::kVersioned;
    store.retention = ToMillis(*storage.history);
  }
  if (storage.retention) {
    graph.Refuse(absl::StrCat("store ", store.name, " has no windows for a retention to apply to"));
  }
  return std::make_shared<TableState>(TableState{store, key, storage.cached && !storage.history});
}

void Materialize(const Flow& flow, TableState& state) {
  if (std::exchange(state.stored, true)) return;
  flow.graph->AddStore(state.store);
  flow.graph->nodes[flow.node].stores.push_back(state.store.name);
}

View ViewOfStore(const StoreSpec& spec, const Codec& key) {
  auto open = [name = spec.name, key](TaskContext& task) -> Getter {
    return [store = task.FindStore(name), key](Ref wanted, Millis as_of) {
      const std::string bytes = key.encode(wanted);
      return Decoded(store->spec().kind == StoreKind::kVersioned
                         ? static_cast<VersionedStore&>(*store).GetAsOf(bytes, as_of)
                         : store->Get(bytes),
                     store->spec().value);
    };
  };
  return {{spec.name}, std::move(open)};
}

TableFlow TableInStore(Flow flow, const std::shared_ptr<TableState>& state) {
  flow.key = state->key;
  flow.value = state->store.value;
  flow.rekeyed = false;
  TableFlow table{flow, state->store.kind == StoreKind::kVersioned};
  if (table.versioned) Materialize(flow, *state);
  table.ask_for_old_values = [flow, state](bool insist) {
    if (insist) Materialize(flow, *state);
    return state->sends_old_values = state->stored;
  };
  table.view = [flow, state] {
    Materialize(flow, *state);
    return ViewOfStore(state->store, state->key);
  };
  return table;
}

void TableNode::Init() {
  if (!state_->stored) return;
  store_ = task().FindStore(state_->store.name);
  caching_ = state_->cached && task().caching();
}

Lookup TableNode::Read(std::string_view key) const {
  return Decoded(store_->Get(key), state_->store.value);
}

void TableNode::Update(const Element& update) {
  if (store_ == nullptr) return Send(update);
  Write(state_->key.encode(update.key), update, update.timestamp);
}

void TableNode::Write(std::string_view key, Element update, Millis row_timestamp) {
  const std::optional<std::string> value = state_->store.value.Encode(update.value);
  if (caching_) Cache(key, update, value);
  const Millis valid_to = store_->Put(key, value, row_timestamp);
  if (caching_ || valid_to == Store::kRefused) return;
  update.latest = valid_to == Store::kLatest;
  Send(update);
}

void TableNode::Send(Element update) {
  if (!state_->sends_old_values) update.old_value = nullptr;
  update.input = 0;
  Forward(update);
}

void TableNode::Cache(std::string_view key, const Element& update,
                      std::optional<std::string> value) {
  const auto found = cache_index_.find(key);
  const bool added = found == cache_index_.end();
  if (added) {
    cache_.push_back({std::string(key), store_->Get(key)});
    cache_index_.emplace(cache_.back().key, std::prev(cache_.end()));
  } else {
    cache_.splice(cache_.end(), cache_, found->second);
  }
  CachedUpdate& cached = cache_.back();
  const size_t size = value ? value->size() : 0;
  const size_t counted = cached.value ? cached.value->size() : 0;
  task().CountCached(added ? sizeof(cached) + 2 * (key.size() + size)
                           : size - std::min(size, counted));
  cached.value = std::move(value);
  cached.timestamp = update.timestamp;
  cached.headers = update.headers ? *update.headers : Headers();
  if (const Record* source = task().source()) {
    cached.origin.topic = source->topic;
    cached.origin.partition = source->partition;
    cached.offset = source->offset;
  }
}

void TableNode::FlushCache() {
  cache_index_.clear();
  for (CachedUpdate& cached : std::exchange(cache_, {})) {
    if (!cached.value && !cached.old_row) continue;
    // The record that was read is long gone, so a dead letter holds the update in its place.
    const Record source{.topic = cached.origin.topic,
                        .partition = cached.origin.partition,
                        .offset = cached.offset,
                        .timestamp = absl::FromUnixMillis(cached.timestamp),
                        .key = cached.key,
                        .value = cached.value,
                        .headers = std::move(cached.headers)};
    task().OnBehalfOf(*this, cached.offset < 0 ? nullptr : &source, [&] {
      const Codec& values = state_->store.value;
      const Lookup old = state_->sends_old_values ? Decoded(cached.old_row, values) : Lookup();
      Send({state_->key.decode(cached.key).get(), values.Decode(cached.value).get(),
            cached.timestamp, &source.headers, old.value.get()});
    });
  }
}

}  // namespace ksim::streams::internal
