// Streams and tables that are grouped by key, and their aggregations.
//
// An adder or subtractor takes (value, aggregate), a reducer (aggregate, value), and a merger two
// aggregates; any may take the key first. Returning null deletes the aggregate. Records without a
// key are dropped, as are those without a value except by tumbling, hopping and session windows.

#ifndef STREAMS_DSL_GROUPED_H_
#define STREAMS_DSL_GROUPED_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "streams/dsl/ktable.h"

namespace ksim::streams {
namespace internal {

// Adds with (aggregate, value) and merges with (earlier, later), starting from the first value.
template <typename K, typename V, typename F>
Aggregator Reducer(F reduce) {
  const Function merge = [erased = Erased<V, K, V, V>(std::move(reduce))](Ref key, Ref so_far,
                                                                          Ref value) {
    return so_far ? erased(key, so_far, value) : Boxed<V>(CopyOf<V>(value));
  };
  return {.add = {[merge](Ref key, Ref value, Ref so_far) { return merge(key, so_far, value); }},
          .merge = merge};
}

// An aggregate has the type of its initial value, or std::string if that is a literal.
template <typename Initial>
using StoreOf = Materialized<Held<Initial>>;

template <typename W>
concept AggregationWindows = std::same_as<W, TimeWindows> || std::same_as<W, SlidingWindows> ||
                             std::same_as<W, SessionWindows>;

}  // namespace internal

template <typename K, typename V, typename ResultKey = K>
class GroupedStream;

// Several grouped streams that feed one aggregate of type A. They must be co-partitioned.
template <typename K, typename A, typename ResultKey = K>
class CogroupedStream {
 public:
  CogroupedStream(std::vector<internal::Grouping> inputs, internal::Aggregator aggregator,
                  internal::Windowing windowing)
      : inputs_(std::move(inputs)), aggregator_(std::move(aggregator)), windowing_(windowing) {}

  template <typename V, Returns<A, K, V, A> F>
  CogroupedStream With(const GroupedStream<K, V>& input, F add) const {
    CogroupedStream wider = *this;
    wider.inputs_.push_back(input.grouping());
    wider.aggregator_.add.push_back(internal::Erased<A, K, V, A>(std::move(add)));
    return wider;
  }

  template <internal::AggregationWindows W>
  CogroupedStream<K, A, Windowed<K>> WindowedBy(const W& windows) const {
    return {inputs_, aggregator_, {windows, Emit::kOnUpdate, internal::WindowedKeys::Of<K>()}};
  }

  KTable<ResultKey, A> Aggregate(A initial, const Materialized<A>& store = {}) const {
    return Build(std::move(initial), nullptr, store);
  }
  // For sessions.
  template <Returns<A, K, A, A> M>
  KTable<ResultKey, A> Aggregate(A initial, M merge, const Materialized<A>& store = {}) const {
    return Build(std::move(initial), internal::Erased<A, K, A, A>(std::move(merge)), store);
  }

 private:
  KTable<ResultKey, A> Build(A initial, internal::Function merge,
                             const Materialized<A>& store) const {
    return KTable<ResultKey, A>(AddAggregation(
        inputs_, windowing_,
        {internal::Boxed<A>(std::move(initial)), aggregator_.add, nullptr, std::move(merge)},
        internal::Storage::Of(store, internal::CodecAfter<A>(inputs_.front().flow.value))));
  }

  std::vector<internal::Grouping> inputs_;
  internal::Aggregator aggregator_;
  internal::Windowing windowing_;
};

template <typename K, typename V, typename ResultKey>
class GroupedStream {
 public:
  explicit GroupedStream(internal::Grouping grouping, internal::Windowing windowing = {})
      : grouping_(std::move(grouping)), windowing_(windowing) {}

  // A window closes only when a later record reaches this operator in the same task.
  template <internal::AggregationWindows W>
  GroupedStream<K, V, Windowed<K>> WindowedBy(const W& windows, Emit emit = Emit::kOnUpdate) const {
    return GroupedStream<K, V, Windowed<K>>(grouping_,
                                            {windows, emit, internal::WindowedKeys::Of<K>()});
  }

  KTable<ResultKey, int64_t> Count(const Materialized<int64_t>& store = {}) const {
    return Build(internal::Counter(), store, internal::CodecOf<int64_t>());
  }
  template <Returns<V, K, V, V> F>
  KTable<ResultKey, V> Reduce(F reduce, const Materialized<V>& store = {}) const {
    return Build(internal::Reducer<K, V>(std::move(reduce)), store, grouping_.flow.value);
  }
  template <typename I, typename A = internal::Held<I>, Returns<A, K, V, A> F>
  KTable<ResultKey, A> Aggregate(I initial, F add, const internal::StoreOf<I>& store = {}) const {
    return Cogroup<A>(std::move(add)).Aggregate(std::move(initial), store);
  }
  // For sessions.
  template <typename I, typename A = internal::Held<I>, Returns<A, K, V, A> F,
            Returns<A, K, A, A> M>
  KTable<ResultKey, A> Aggregate(I initial, F add, M merge,
                                 const internal::StoreOf<I>& store = {}) const {
    return Cogroup<A>(std::move(add)).Aggregate(std::move(initial), std::move(merge), store);
  }

  template <typename A, Returns<A, K, V, A> F>
  CogroupedStream<K, A, ResultKey> Cogroup(F add) const {
    return {{grouping_}, {.add = {internal::Erased<A, K, V, A>(std::move(add))}}, windowing_};
  }

  const internal::Grouping& grouping() const { return grouping_; }

 private:
  template <typename A>
  KTable<ResultKey, A> Build(internal::Aggregator aggregator, const Materialized<A>& store,
                             const internal::Codec& codec) const {
    return KTable<ResultKey, A>(AddAggregation({grouping_}, windowing_, std::move(aggregator),
                                               internal::Storage::Of(store, codec)));
  }

  internal::Grouping grouping_;
  internal::Windowing windowing_;
};

// When a row changes, its old value is subtracted from its old group, and then its new one added.
template <typename K, typename V>
class GroupedTable {
 public:
  explicit GroupedTable(internal::Regrouping grouping) : grouping_(std::move(grouping)) {}

  // For the repartition topic, where the types have no default serdes.
  GroupedTable WithSerdes(const Serde<K>& key, const Serde<V>& value) const {
    GroupedTable changed = *this;
    changed.grouping_.key = internal::CodecOr(key, grouping_.key);
    changed.grouping_.value = internal::CodecOr(value, grouping_.value);
    return changed;
  }

  KTable<K, int64_t> Count(const Materialized<int64_t>& store = {}) const {
    return Build(internal::Counter(), store, internal::CodecOf<int64_t>());
  }
  template <Returns<V, K, V, V> F, Returns<V, K, V, V> S>
  KTable<K, V> Reduce(F add, S subtract, const Materialized<V>& store = {}) const {
    return Build({.add = internal::Reducer<K, V>(std::move(add)).add,
                  .subtract = internal::Reducer<K, V>(std::move(subtract)).add.front()},
                 store, grouping_.value);
  }
  template <typename I, typename A = internal::Held<I>, Returns<A, K, V, A> F,
            Returns<A, K, V, A> S>
  KTable<K, A> Aggregate(I initial, F add, S subtract,
                         const internal::StoreOf<I>& store = {}) const {
    return Build({internal::Boxed<A>(std::move(initial)),
                  {internal::Erased<A, K, V, A>(std::move(add))},
                  internal::Erased<A, K, V, A>(std::move(subtract))},
                 store, internal::CodecAfter<A>(grouping_.value));
  }

 private:
  template <typename A>
  KTable<K, A> Build(internal::Aggregator aggregator, const Materialized<A>& store,
                     const internal::Codec& codec) const {
    return KTable<K, A>(
        AddTableAggregation(grouping_, std::move(aggregator), internal::Storage::Of(store, codec)));
  }

  internal::Regrouping grouping_;
};

}  // namespace ksim::streams

#endif  // STREAMS_DSL_GROUPED_H_
