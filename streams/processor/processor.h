// The Processor API: an operator of your own, with stores, headers and timers.
//
// KStream::Process takes one, and each task runs its own copy of it. To fail a record, throw.

#ifndef STREAMS_PROCESSOR_PROCESSOR_H_
#define STREAMS_PROCESSOR_PROCESSOR_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/time/time.h"
#include "kafka/env.h"
#include "streams/processor/node.h"
#include "streams/state/stores.h"

namespace ksim::streams {

template <typename K, typename V>
struct StreamRecord {
  std::optional<K> key{};
  std::optional<V> value{};
  absl::Time timestamp{};
  Headers headers{};
};

class Cancellable {
 public:
  Cancellable() = default;
  explicit Cancellable(std::weak_ptr<internal::Punctuation> punctuation)
      : punctuation_(std::move(punctuation)) {}

  void Cancel();

 private:
  std::weak_ptr<internal::Punctuation> punctuation_;
};

// A processor's view of its task. It, and the stores that it gives, last as long as the processor.
class UntypedContext {
 public:
  explicit UntypedContext(internal::Node& node) : node_(node) {}

  Env& env() const { return node_.task().env(); }
  std::string task_id() const { return node_.task().name(); }
  // The largest timestamp that the task has seen.
  absl::Time stream_time() const { return absl::FromUnixMillis(node_.task().stream_time()); }
  // The record that the task read, with its topic, partition and offset. Null in a punctuator.
  const Record* source() const { return node_.task().source(); }

  // A store that was named to Process, or a global table's, which can only be read. S is one of
  // the types in streams/state/stores.h.
  template <typename S>
  S Store(std::string_view name) {
    return S(FindStore(name, S::Type()));
  }

  // On stream time, `punctuator` first runs after the task's first record, and then at multiples
  // of `interval`; on the wall clock, first after one interval. Missed intervals give one call.
  Cancellable Schedule(absl::Duration interval, Clock clock,
                       std::function<void(absl::Time)> punctuator);
  // Has the task commit after this record.
  void RequestCommit() const { node_.task().RequestCommit(); }

  void set_record_time(internal::Millis time) { record_time_ = time; }

 protected:
  void ForwardElement(const internal::Element& element, std::string_view child) const;

 private:
  internal::StoreHandle FindStore(std::string_view name, internal::StoreType type);

  internal::Node& node_;
  internal::Millis record_time_ = 0;
};

template <typename K, typename V>
class ProcessorContext : public UntypedContext {
 public:
  using UntypedContext::UntypedContext;

  // To every child, or to the one that has been Named `child`.
  void Forward(const StreamRecord<K, V>& record, std::string_view child = "") const {
    ForwardElement({internal::RefOf(record.key), internal::RefOf(record.value),
                    internal::ToMillis(record.timestamp), &record.headers},
                   child);
  }
};

template <typename KIn, typename VIn, typename KOut = KIn, typename VOut = VIn>
class Processor {
 public:
  using InputKey = KIn;
  using InputValue = VIn;
  using OutputKey = KOut;
  using OutputValue = VOut;
  using Input = StreamRecord<KIn, VIn>;
  using Context = ProcessorContext<KOut, VOut>;

  virtual ~Processor() = default;

  // Once the task's stores are restored. After a rollback, a new copy starts here.
  virtual void Init(Context& /*context*/) {}
  virtual void Process(const Input& record, Context& context) = 0;
  // When the task leaves in good order, after its last commit.
  virtual void Close() {}
};

namespace internal {

template <typename P>
class ProcessorNode final : public Node {
 public:
  using K = P::InputKey;
  using V = P::InputValue;

  explicit ProcessorNode(P processor) : processor_(std::move(processor)) {}

  void Init() override { base().Init(context_); }
  void Process(const Element& element) override {
    context_.set_record_time(element.timestamp);
    base().Process(
        {CopyOf<K>(element.key), CopyOf<V>(element.value), absl::FromUnixMillis(element.timestamp),
         element.headers ? *element.headers : Headers()},
        context_);
  }
  void Close() override { base().Close(); }

 private:
  Processor<K, V, typename P::OutputKey, typename P::OutputValue>& base() { return processor_; }

  P::Context context_{*this};
  P processor_;
};

}  // namespace internal
}  // namespace ksim::streams

#endif  // STREAMS_PROCESSOR_PROCESSOR_H_
