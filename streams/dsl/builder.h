// Where a topology starts: its sources, and the stores of its processors.

#ifndef STREAMS_DSL_BUILDER_H_
#define STREAMS_DSL_BUILDER_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "streams/dsl/kstream.h"  // IWYU pragma: export
#include "streams/processor/topology.h"

namespace ksim::streams {

template <typename K, typename V>
struct Stored {
  Serde<K> key{};
  Serde<V> value{};
  StoreOptions options{};
};

struct WindowRetention {
  absl::Duration size{};
  absl::Duration retention{};
  bool duplicates = false;  // Whether a put adds to a window's values in place of replacing them.
};

class Builder {
 public:
  template <typename K, typename V>
  KStream<K, V> Stream(std::string topic, const Consumed<K, V>& how = {}) {
    return StreamOfAll(std::vector{std::move(topic)}, how);
  }
  template <typename K, typename V>
  KStream<K, V> StreamOfAll(std::vector<std::string> topics, const Consumed<K, V>& how = {}) {
    return KStream<K, V>(AddSource(graph_, SourceOf(std::move(topics), how)));
  }

  template <typename K, typename V>
  KTable<K, V> Table(std::string topic, const Consumed<K, V>& how = {},
                     const Materialized<V>& store = {}) {
    return KTable<K, V>(AddTableSource(graph_, SourceOf({std::move(topic)}, how),
                                       internal::Storage::Of(store, internal::CodecOf(how.value))));
  }

  // Its store keeps the topic's bytes, and is named `store` unless that is empty.
  template <typename K, typename V>
  GlobalKTable<K, V> GlobalTable(std::string topic, std::string store = "",
                                 const Stored<K, V>& how = {}) {
    return GlobalKTable<K, V>(
        AddGlobalTable(*graph_, std::move(topic), internal::CodecOf(how.key),
                       {std::move(store), internal::CodecOf(how.value), how.options}));
  }

  // Stores for KStream::Process. Processors that share one run in the same task.
  template <typename K, typename V>
  void AddKeyValueStore(std::string name, const Stored<K, V>& how = {}) {
    AddStore(std::move(name), internal::StoreKind::kKeyValue, how, {});
  }
  template <typename K, typename V>
  void AddWindowStore(std::string name, const WindowRetention& windows,
                      const Stored<K, V>& how = {}) {
    AddStore(std::move(name), internal::StoreKind::kWindow, how, windows);
  }
  template <typename K, typename V>
  void AddSessionStore(std::string name, absl::Duration retention, const Stored<K, V>& how = {}) {
    AddStore(std::move(name), internal::StoreKind::kSession, how, {.retention = retention});
  }
  template <typename K, typename V>
  void AddVersionedStore(std::string name, absl::Duration history, const Stored<K, V>& how = {}) {
    AddStore(std::move(name), internal::StoreKind::kVersioned, how, {.retention = history});
  }

  // A mistake shows in the result's status(). Call it once, after the last operator.
  Topology Build() const { return Topology(*graph_); }

 private:
  template <typename K, typename V>
  static internal::SourceSpec SourceOf(std::vector<std::string> topics, const Consumed<K, V>& how) {
    internal::SourceSpec source{std::move(topics), internal::CodecOf(how.key),
                                internal::CodecOf(how.value)};
    if (how.timestamp) {
      source.timestamp = [extract = how.timestamp](internal::Ref key, internal::Ref value,
                                                   const Record& record) {
        return internal::ToMillis(
            extract(static_cast<const K*>(key), static_cast<const V*>(value), record));
      };
    }
    return source;
  }

  template <typename K, typename V>
  void AddStore(std::string name, internal::StoreKind kind, const Stored<K, V>& how,
                const WindowRetention& windows) {
    graph_->AddStore({std::move(name), kind, internal::CodecOf(how.key),
                      internal::CodecOf(how.value), how.options,
                      internal::ToMillis(windows.retention), internal::ToMillis(windows.size),
                      windows.duplicates});
  }

  std::shared_ptr<internal::Graph> graph_ = std::make_shared<internal::Graph>();
};

}  // namespace ksim::streams

#endif  // STREAMS_DSL_BUILDER_H_
