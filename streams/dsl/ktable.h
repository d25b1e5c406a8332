// A table: the latest value of each key, as a stream of updates in which null deletes.
//
// streams/dsl/functions.h says what functions may take and return. They never see a deletion.

#ifndef STREAMS_DSL_KTABLE_H_
#define STREAMS_DSL_KTABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "streams/dsl/plan.h"

namespace ksim::streams {

template <typename K, typename V>
class KStream;
template <typename K, typename V>
class GroupedTable;

namespace internal {

template <JoinKind kKind, typename V>
using LeftOf = std::conditional_t<kKind == JoinKind::kOuter, std::optional<V>, V>;
template <JoinKind kKind, typename V>
using RightOf = std::conditional_t<kKind == JoinKind::kInner, V, std::optional<V>>;

template <JoinKind kKind, typename F, typename K, typename Left, typename Right>
using JoinResult = ResultOf<F, K, LeftOf<kKind, Left>, RightOf<kKind, Right>>;

template <JoinKind kKind, typename K, typename Left, typename Right, typename F>
Joining JoiningOf(F joiner, const Codec& left) {
  using R = JoinResult<kKind, F, K, Left, Right>;
  return {kKind, Erased<R, K, LeftOf<kKind, Left>, RightOf<kKind, Right>>(std::move(joiner)),
          CodecAfter<R>(left)};
}

}  // namespace internal

// F joins a left and a right value, with or without the key before them. It takes a side that may
// be missing as a std::optional.
template <typename F, internal::JoinKind kKind, typename K, typename Left, typename Right>
concept JoinerOf =
    ReturnsValue<F, K, internal::LeftOf<kKind, Left>, internal::RightOf<kKind, Right>>;

template <typename K, typename V>
class KTable {
  using enum internal::JoinKind;
  template <internal::JoinKind kKind, typename F, typename V2>
  using JoinedStore = Materialized<internal::JoinResult<kKind, F, K, V, V2>>;

 public:
  explicit KTable(internal::TableFlow flow) : flow_(std::move(flow)) {}

  // Names the node that yields this table.
  KTable Named(std::string name) const {
    flow_.Rename(std::move(name));
    return *this;
  }

  // A row that does not pass is deleted.
  template <ReturnsBool<K, V> F>
  KTable Filter(F keep, const Materialized<V>& store = {}) const {
    return Filtered(internal::ErasedPredicate<K, V>(std::move(keep)), store);
  }
  template <ReturnsBool<K, V> F>
  KTable FilterNot(F drop, const Materialized<V>& store = {}) const {
    return Filtered(internal::ErasedPredicate<K, V>(std::move(drop), false), store);
  }

  template <ReturnsValue<K, V> F, typename R = internal::ResultOf<F, K, V>>
  KTable<K, R> MapValues(F map, const Materialized<R>& store = {}) const {
    return KTable<K, R>(
        AddTableMap(flow_, internal::Erased<R, K, V>(std::move(map)),
                    internal::Storage::Of(store, internal::CodecAfter<R>(flow_.value))));
  }

  KTable Suppress(const Suppressed& until = {}) const {
    return KTable(AddSuppression(flow_, until));
  }

  // Deletions become records with null values.
  KStream<K, V> ToStream() const { return KStream<K, V>(AddToStream(flow_)); }

  // `select` returns a pair of the row's group and the value to aggregate. `name` is for the
  // repartition topic.
  template <ReturnsPair<K, V> F>
  auto GroupBy(F select, std::string name = "") const {
    using K2 = internal::Held<typename internal::RawResult<F, K, V>::first_type>;
    using V2 = internal::Held<typename internal::RawResult<F, K, V>::second_type>;
    auto erased = [select = std::move(select)](internal::Ref key, internal::Ref value) {
      auto [group, member] = internal::Call<K, V>(select, key, value);
      return std::pair(internal::Boxed<K2>(std::move(group)),
                       internal::Boxed<V2>(std::move(member)));
    };
    return GroupedTable<K2, V2>({flow_, std::move(erased), internal::CodecAfter<K2>(flow_.key),
                                 internal::CodecAfter<V2>(flow_.value), std::move(name)});
  }

  // By key. The two tables must be co-partitioned.
  template <typename V2, JoinerOf<kInner, K, V, V2> F>
  auto Join(const KTable<K, V2>& right, F joiner,
            const JoinedStore<kInner, F, V2>& store = {}) const {
    return ByKey<kInner>(right, std::move(joiner), store);
  }
  template <typename V2, JoinerOf<kLeft, K, V, V2> F>
  auto LeftJoin(const KTable<K, V2>& right, F joiner,
                const JoinedStore<kLeft, F, V2>& store = {}) const {
    return ByKey<kLeft>(right, std::move(joiner), store);
  }
  template <typename V2, JoinerOf<kOuter, K, V, V2> F>
  auto OuterJoin(const KTable<K, V2>& right, F joiner,
                 const JoinedStore<kOuter, F, V2>& store = {}) const {
    return ByKey<kOuter>(right, std::move(joiner), store);
  }

  // `foreign_key` gives the key in `right` for a row of this table. The store's name, if it has
  // one, also names the join's topics.
  template <typename K2, typename V2, Returns<K2, K, V> S, JoinerOf<kInner, K, V, V2> F>
  auto JoinByForeignKey(const KTable<K2, V2>& right, S foreign_key, F joiner,
                        const JoinedStore<kInner, F, V2>& store = {}) const {
    return ByForeignKey<kInner>(right, std::move(foreign_key), std::move(joiner), store);
  }
  template <typename K2, typename V2, Returns<K2, K, V> S, JoinerOf<kLeft, K, V, V2> F>
  auto LeftJoinByForeignKey(const KTable<K2, V2>& right, S foreign_key, F joiner,
                            const JoinedStore<kLeft, F, V2>& store = {}) const {
    return ByForeignKey<kLeft>(right, std::move(foreign_key), std::move(joiner), store);
  }

  const internal::TableFlow& flow() const { return flow_; }

 private:
  KTable Filtered(internal::Predicate keep, const Materialized<V>& store) const {
    return KTable(
        AddTableFilter(flow_, std::move(keep), internal::Storage::Of(store, flow_.value)));
  }

  template <internal::JoinKind kKind, typename V2, typename F, typename R>
  KTable<K, R> ByKey(const KTable<K, V2>& right, F joiner, const Materialized<R>& store) const {
    const auto joining = internal::JoiningOf<kKind, K, V, V2>(std::move(joiner), flow_.value);
    return KTable<K, R>(
        AddTableJoin(flow_, right.flow(), joining, internal::Storage::Of(store, joining.result)));
  }

  template <internal::JoinKind kKind, typename K2, typename V2, typename S, typename F, typename R>
  KTable<K, R> ByForeignKey(const KTable<K2, V2>& right, S foreign_key, F joiner,
                            const Materialized<R>& store) const {
    const auto joining = internal::JoiningOf<kKind, K, V, V2>(std::move(joiner), flow_.value);
    return KTable<K, R>(AddForeignKeyJoin(flow_, right.flow(),
                                          internal::Erased<K2, K, V>(std::move(foreign_key)),
                                          joining, internal::Storage::Of(store, joining.result)));
  }

  internal::TableFlow flow_;
};

// A table of which every instance has all the rows, loaded before its tasks start.
template <typename K, typename V>
class GlobalKTable {
 public:
  explicit GlobalKTable(internal::View view) : view_(std::move(view)) {}

  const internal::View& view() const { return view_; }

 private:
  internal::View view_;
};

}  // namespace ksim::streams

#endif  // STREAMS_DSL_KTABLE_H_
