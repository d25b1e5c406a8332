// The options of the DSL's operators. Every field may be left out.

#ifndef STREAMS_DSL_OPTIONS_H_
#define STREAMS_DSL_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "kafka/record.h"
#include "streams/serde.h"
#include "streams/state/store_spec.h"

namespace ksim::streams {

// In these functions a key or value is a pointer, and null if the record's is.

template <typename K, typename V>
struct Consumed {
  Serde<K> key{};
  Serde<V> value{};
  // The record's event time. One before 1970 drops it.
  std::function<absl::Time(const K* key, const V* value, const Record&)> timestamp{};
};

template <typename K, typename V>
using Partitioner = std::function<int32_t(const K* key, const V* value, int32_t partitions)>;

template <typename K, typename V>
struct Produced {
  Serde<K> key{};
  Serde<V> value{};
  Partitioner<K, V> partitioner{};
  std::string name{};  // Of the node.
};

template <typename K, typename V>
struct Repartitioned {
  std::string name{};  // The topic is APPLICATION-NAME-repartition.
  // By default, as many as what it is joined with, or else as what writes to it.
  std::optional<int32_t> partitions{};
  Partitioner<K, V> partitioner{};
};

// The store of a table. Without a name it cannot be queried, is made only if the table needs one,
// and has a generated name that shifts when operators are added before it.
template <typename V>
struct Materialized {
  std::string name{};
  Serde<V> serde{};
  StoreOptions options{};
  // Whether the record cache may hold updates back, to forward only each key's last.
  bool cached = true;
  // For windowed tables: how long to keep windows. By default, until they close.
  std::optional<absl::Duration> retention{};
  // For other tables: keep versions for this long, so that joins look rows up by time.
  std::optional<absl::Duration> history{};
};

struct Suppressed {
  // Holds each key's updates for this long, in stream time, from the first of them. By default,
  // holds a window's until it closes.
  std::optional<absl::Duration> time_limit{};
  // With a time limit: beyond this many keys, the oldest leave early.
  size_t max_records = std::numeric_limits<size_t>::max();
  std::string name{};  // The store is NAME-store.
};

struct Joined {
  // Names the join's stores and repartition topics.
  std::string name{};
  // For a join with a versioned table: how long, in stream time, records wait for late rows.
  std::optional<absl::Duration> grace{};
  // For a left or outer join of streams: emit an unmatched record as soon as its window has closed.
  // By default, as in Kafka Streams, it can wait for up to another window.
  bool prompt = false;
};

}  // namespace ksim::streams

#endif  // STREAMS_DSL_OPTIONS_H_
