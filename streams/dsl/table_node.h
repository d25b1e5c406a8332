// The base of the nodes that yield a table: its store, if it has one, and the record cache.

#ifndef STREAMS_DSL_TABLE_NODE_H_
#define STREAMS_DSL_TABLE_NODE_H_

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "streams/dsl/wiring.h"
#include "streams/state/store.h"

namespace ksim::streams::internal {

// Operators that are added later change this, and running nodes only read it.
struct TableState {
  // `name` stands in if the storage has none.
  static std::shared_ptr<TableState> New(Graph& graph, const Storage& storage, const Codec& key,
                                         const std::string& name);

  StoreSpec store;
  Codec key;  // With its window, for a windowed table.
  bool cached = true;
  bool stored = false;
  bool sends_old_values = false;
};

// Gives the node of `flow` its store, unless it has it already.
void Materialize(const Flow& flow, TableState& state);
View ViewOfStore(const StoreSpec& store, const Codec& key);
// The table of a node that reads its old values from its store, and gets one when that is needed.
TableFlow TableInStore(Flow flow, const std::shared_ptr<TableState>& state);

class TableNode : public Node {
 public:
  explicit TableNode(std::shared_ptr<const TableState> state) : state_(std::move(state)) {}

  void Init() override;
  void FlushCache() override;

 protected:
  const TableState& state() const { return *state_; }
  Store& store() const { return *store_; }

  // `key` is in the bytes of TableState::key.
  Lookup Read(std::string_view key) const;
  // Stores an update and passes it on, now or when the cache is flushed.
  void Write(std::string_view key, Element update, Millis row_timestamp);
  // As Write, for a node that need not have a store.
  void Update(const Element& update);

 private:
  struct CachedUpdate {
    std::string key;
    std::optional<Row> old_row;
    std::optional<std::string> value{};
    Millis timestamp = 0;
    Headers headers{};
    TopicPartition origin{};
    Offset offset = -1;
  };

  void Cache(std::string_view key, const Element& update, std::optional<std::string> value);
  void Send(Element update);

  std::shared_ptr<const TableState> state_;
  std::shared_ptr<Store> store_;
  bool caching_ = false;
  // In the order of their last updates, so that none overtakes one that closes its window.
  std::list<CachedUpdate> cache_;
  std::unordered_map<std::string_view, std::list<CachedUpdate>::iterator> cache_index_;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_DSL_TABLE_NODE_H_
