// A stream of records with keys of type K and values of type V, either of which may be null.
//
// Each call adds operators to the builder's topology, and returns a handle on their output. A
// handle may be used more than once; records then reach its children in the order added.
// streams/dsl/functions.h says what functions may take and return. Once keys have changed, the
// next operator that needs records partitioned by key sends them through a repartition topic.

#ifndef STREAMS_DSL_KSTREAM_H_
#define STREAMS_DSL_KSTREAM_H_

#include <concepts>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "streams/dsl/grouped.h"
#include "streams/dsl/ktable.h"
#include "streams/processor/processor.h"

namespace ksim::streams {

// P is a Processor whose input has these types.
template <typename P, typename K, typename V>
concept ProcessorOf =
    std::derived_from<P, Processor<K, V, typename P::OutputKey, typename P::OutputValue>> &&
    std::copy_constructible<P>;

template <typename K, typename V>
class KStream {
  using enum internal::JoinKind;
  using Ref = internal::Ref;
  using Emitter = internal::Emitter;

 public:
  explicit KStream(internal::Flow flow) : flow_(std::move(flow)) {}

  // Names the node that yields this stream, for errors, descriptions and ProcessorContext::Forward.
  KStream Named(std::string name) const {
    flow_.Rename(std::move(name));
    return *this;
  }
  // For the repartition topics and stores that follow. An empty serde leaves that one as it is.
  KStream WithSerdes(const Serde<K>& key, const Serde<V>& value) const {
    return KStream({flow_.graph, flow_.node, internal::CodecOr(key, flow_.key),
                    internal::CodecOr(value, flow_.value), flow_.rekeyed});
  }

  template <ReturnsBool<K, V> F>
  KStream Filter(F keep) const {
    return KStream(AddFilter(flow_, internal::ErasedPredicate<K, V>(std::move(keep))));
  }
  template <ReturnsBool<K, V> F>
  KStream FilterNot(F drop) const {
    return KStream(AddFilter(flow_, internal::ErasedPredicate<K, V>(std::move(drop), false)));
  }
  // The records that match, and the rest.
  template <ReturnsBool<K, V> F>
  std::pair<KStream, KStream> Branch(F matches) const {
    auto [matching, rest] = AddBranch(flow_, internal::ErasedPredicate<K, V>(std::move(matches)));
    return {KStream(std::move(matching)), KStream(std::move(rest))};
  }
  KStream Merge(const KStream& other) const { return KStream(AddMerge(flow_, other.flow_)); }

  template <FunctionOf<K, V> F>
  KStream Peek(F look) const {
    return KStream(AddTransformer(flow_, "KSTREAM-PEEK",
                                  [look = std::move(look)](Ref key, Ref value, Emitter emit) {
                                    internal::Call<K, V>(look, key, value);
                                    emit(key, value);
                                  }));
  }
  template <FunctionOf<K, V> F>
  void ForEach(F action) const {
    Peek(std::move(action));
  }

  template <ReturnsValue<K, V> F>
  auto MapValues(F map) const {
    return WithValues<internal::ResultOf<F, K, V>>(AddTransformer(
        flow_, "KSTREAM-MAPVALUES", [map = std::move(map)](Ref key, Ref value, Emitter emit) {
          emit(key, internal::RefOf(internal::Call<K, V>(map, key, value)));
        }));
  }
  // `map` returns a range of values.
  template <ReturnsRange<K, V> F>
  auto FlatMapValues(F map) const {
    return WithValues<internal::Held<internal::ElementOf<internal::RawResult<F, K, V>>>>(
        AddTransformer(flow_, "KSTREAM-FLATMAPVALUES",
                       [map = std::move(map)](Ref key, Ref value, Emitter emit) {
                         for (const auto& piece : internal::Call<K, V>(map, key, value)) {
                           emit(key, internal::RefOf(internal::AsHeld(piece)));
                         }
                       }));
  }
  template <ReturnsValue<K, V> F>
  auto SelectKey(F select) const {
    using K2 = internal::ResultOf<F, K, V>;
    return KStream<K2, V>(Rekeyed<K2>(
        AddTransformer(flow_, "KSTREAM-KEY-SELECT",
                       [select = std::move(select)](Ref key, Ref value, Emitter emit) {
                         emit(internal::RefOf(internal::Call<K, V>(select, key, value)), value);
                       })));
  }
  // `map` returns a pair of key and value.
  template <ReturnsPair<K, V> F>
  auto Map(F map) const {
    return WithPairs<internal::RawResult<F, K, V>>(AddTransformer(
        flow_, "KSTREAM-MAP", [map = std::move(map)](Ref key, Ref value, Emitter emit) {
          EmitPair(internal::Call<K, V>(map, key, value), emit);
        }));
  }
  // `map` returns a range of such pairs.
  template <ReturnsPairs<K, V> F>
  auto FlatMap(F map) const {
    return WithPairs<internal::ElementOf<internal::RawResult<F, K, V>>>(AddTransformer(
        flow_, "KSTREAM-FLATMAP", [map = std::move(map)](Ref key, Ref value, Emitter emit) {
          for (const auto& pair : internal::Call<K, V>(map, key, value)) EmitPair(pair, emit);
        }));
  }

  // `stores` are those that the processor uses. Its output counts as having new keys.
  template <ProcessorOf<K, V> P>
  auto Process(P processor, std::vector<std::string> stores = {}) const {
    return WithPairs<std::pair<typename P::OutputKey, typename P::OutputValue>>(
        AddProcessor(std::move(processor), std::move(stores)));
  }
  // For a processor that promises to leave keys as they are.
  template <ProcessorOf<K, V> P>
    requires std::same_as<typename P::OutputKey, K>
  auto ProcessValues(P processor, std::vector<std::string> stores = {}) const {
    return WithValues<typename P::OutputValue>(
        AddProcessor(std::move(processor), std::move(stores)));
  }

  KStream Repartition(const Repartitioned<K, V>& how = {}) const {
    return KStream(AddRepartition(flow_, how.name, how.partitions, Untyped(how.partitioner)));
  }
  void To(std::string topic, const Produced<K, V>& how = {}) const {
    AddSink(flow_, SinkOf(std::move(topic), nullptr, how), how.name);
  }
  // `topic_of` names each record's topic.
  template <Returns<std::string, K, V> F>
  void To(F topic_of, const Produced<K, V>& how = {}) const {
    auto route = [topic_of = std::move(topic_of)](Ref key, Ref value) {
      return internal::Call<K, V>(topic_of, key, value);
    };
    AddSink(flow_, SinkOf("", std::move(route), how), how.name);
  }
  KTable<K, V> ToTable(const Materialized<V>& store = {}) const {
    return KTable<K, V>(
        AddTable(flow_, internal::Storage::Of(store, flow_.value), "KSTREAM-TOTABLE"));
  }

  // `name` is for the repartition topic, if one is needed.
  GroupedStream<K, V> GroupByKey(std::string name = "") const {
    return GroupedStream<K, V>({flow_, std::move(name)});
  }
  template <ReturnsValue<K, V> F>
  auto GroupBy(F select, std::string name = "") const {
    return SelectKey(std::move(select)).GroupByKey(std::move(name));
  }

  // With a co-partitioned stream. An unmatched record is joined with null once its window closes.
  template <typename V2, JoinerOf<kInner, K, V, V2> F>
  auto Join(const KStream<K, V2>& right, F joiner, const JoinWindows& windows,
            const Joined& how = {}) const {
    return Joins<kInner, V2>(std::move(joiner), WithStream(right.flow(), windows, how));
  }
  template <typename V2, JoinerOf<kLeft, K, V, V2> F>
  auto LeftJoin(const KStream<K, V2>& right, F joiner, const JoinWindows& windows,
                const Joined& how = {}) const {
    return Joins<kLeft, V2>(std::move(joiner), WithStream(right.flow(), windows, how));
  }
  template <typename V2, JoinerOf<kOuter, K, V, V2> F>
  auto OuterJoin(const KStream<K, V2>& right, F joiner, const JoinWindows& windows,
                 const Joined& how = {}) const {
    return Joins<kOuter, V2>(std::move(joiner), WithStream(right.flow(), windows, how));
  }

  // With a co-partitioned table. Only this stream's records give results.
  template <typename V2, JoinerOf<kInner, K, V, V2> F>
  auto Join(const KTable<K, V2>& right, F joiner, const Joined& how = {}) const {
    return Joins<kInner, V2>(std::move(joiner), WithTable(right.flow(), how));
  }
  template <typename V2, JoinerOf<kLeft, K, V, V2> F>
  auto LeftJoin(const KTable<K, V2>& right, F joiner, const Joined& how = {}) const {
    return Joins<kLeft, V2>(std::move(joiner), WithTable(right.flow(), how));
  }

  // With a global table, at the key that `select` gives for each record.
  template <typename K2, typename V2, Returns<K2, K, V> S, JoinerOf<kInner, K, V, V2> F>
  auto Join(const GlobalKTable<K2, V2>& right, S select, F joiner) const {
    return Joins<kInner, V2>(
        std::move(joiner), WithGlobal(right.view(), internal::Erased<K2, K, V>(std::move(select))));
  }
  template <typename K2, typename V2, Returns<K2, K, V> S, JoinerOf<kLeft, K, V, V2> F>
  auto LeftJoin(const GlobalKTable<K2, V2>& right, S select, F joiner) const {
    return Joins<kLeft, V2>(
        std::move(joiner), WithGlobal(right.view(), internal::Erased<K2, K, V>(std::move(select))));
  }

  const internal::Flow& flow() const { return flow_; }

 private:
  using Flow = internal::Flow;
  using Joining = internal::Joining;

  template <typename K2>
  static Flow Rekeyed(Flow flow) {
    flow.key = internal::CodecAfter<K2>(flow.key);
    flow.rekeyed = true;
    return flow;
  }
  template <typename V2, typename K2 = K>
  static KStream<K2, V2> WithValues(Flow flow) {
    flow.value = internal::CodecAfter<V2>(flow.value);
    return KStream<K2, V2>(std::move(flow));
  }
  template <typename Pair, typename K2 = internal::Held<typename Pair::first_type>>
  static auto WithPairs(Flow flow) {
    return WithValues<internal::Held<typename Pair::second_type>, K2>(Rekeyed<K2>(std::move(flow)));
  }
  template <typename Pair>
  static void EmitPair(const Pair& pair, Emitter emit) {
    emit(internal::RefOf(internal::AsHeld(pair.first)),
         internal::RefOf(internal::AsHeld(pair.second)));
  }

  template <typename P>
  Flow AddProcessor(P processor, std::vector<std::string> stores) const {
    return AddNode(
        flow_, "KSTREAM-PROCESSOR",
        [processor = std::move(processor)] {
          return std::make_unique<internal::ProcessorNode<P>>(processor);
        },
        std::move(stores));
  }

  static internal::ErasedPartitioner Untyped(const Partitioner<K, V>& partitioner) {
    if (!partitioner) return nullptr;
    return [partitioner](Ref key, Ref value, int32_t partitions) {
      return partitioner(static_cast<const K*>(key), static_cast<const V*>(value), partitions);
    };
  }
  internal::SinkSpec SinkOf(std::string topic, std::function<std::string(Ref, Ref)> route,
                            const Produced<K, V>& how) const {
    return {std::move(topic), std::move(route), internal::CodecOr(how.key, flow_.key),
            internal::CodecOr(how.value, flow_.value), Untyped(how.partitioner)};
  }

  // `add` takes the erased joiner, and adds the join.
  template <internal::JoinKind kKind, typename V2, typename F, typename Add>
  auto Joins(F joiner, const Add& add) const {
    return KStream<K, internal::JoinResult<kKind, F, K, V, V2>>(
        add(internal::JoiningOf<kKind, K, V, V2>(std::move(joiner), flow_.value)));
  }
  auto WithStream(const Flow& right, const JoinWindows& windows, const Joined& how) const {
    return
        [&](const Joining& joining) { return AddStreamJoin(flow_, right, joining, windows, how); };
  }
  auto WithTable(const internal::TableFlow& right, const Joined& how) const {
    return [&](const Joining& joining) { return AddStreamTableJoin(flow_, right, joining, how); };
  }
  auto WithGlobal(const internal::View& right, const internal::Function& select) const {
    return [&](const Joining& joining) { return AddGlobalJoin(flow_, right, select, joining); };
  }

  Flow flow_;
};

}  // namespace ksim::streams

#endif  // STREAMS_DSL_KSTREAM_H_
