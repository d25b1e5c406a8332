// What a test does with a running topology: pipes records in, and reads topics and stores.
//
// A test body that takes a Harness runs on TopologyDriver, and on ClusterDriver against a simulated
// or a live cluster. A failure of the application is thrown as TopologyFailure.

#ifndef TESTDRIVER_TOPOLOGY_HARNESS_H_
#define TESTDRIVER_TOPOLOGY_HARNESS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "streams/streams.h"

namespace ksim::streams {

class TopologyFailure : public std::runtime_error {
 public:
  explicit TopologyFailure(const absl::Status& status)
      : std::runtime_error(std::string(status.message())) {}
};

template <typename K, typename V>
struct TypedRecord {
  std::optional<K> key{};
  std::optional<V> value{};
  std::optional<absl::Time> timestamp{};  // By default, the wall clock.
  Headers headers{};
  std::optional<int32_t> partition{};  // By default, by the key's hash, or each in turn.
};

template <typename K, typename V>
class InputTopic;
template <typename K, typename V>
class OutputTopic;

enum class LocalState : uint8_t { kKept, kLost };

class Harness {
 public:
  virtual ~Harness() = default;

  // These handles last as long as the harness, through restarts.
  template <typename K, typename V>
  InputTopic<K, V> Input(std::string topic, const Serde<K>& key = {}, const Serde<V>& value = {}) {
    return {*this, std::move(topic), internal::CodecOf(key), internal::CodecOf(value)};
  }
  template <typename K, typename V>
  OutputTopic<K, V> Output(std::string topic, const Serde<K>& key = {},
                           const Serde<V>& value = {}) {
    return {*this, std::move(topic), internal::CodecOf(key), internal::CodecOf(value)};
  }
  // For reading, across all partitions. S is one of the types in streams/state/stores.h.
  template <typename S>
  S Store(const std::string& name) {
    return S(FindStore(name, S::Type()));
  }

  // Appends a record to a topic that the topology reads.
  virtual void Write(const ProducerRecord& record) = 0;
  // The records of a topic that no earlier call returned, once the topology has done all it can.
  virtual std::vector<Record> Read(const std::string& topic) = 0;

  // Runs the wall clock on, and with it punctuators and commits. Only records move stream time.
  virtual void AdvanceWallClock(absl::Duration duration) = 0;
  // Shuts the application down in good order, unless it has failed, and starts it again.
  virtual void Restart(LocalState state) = 0;

  // A line for each operator that holds results back, with the stream time that it waits for.
  virtual std::vector<std::string> DescribeHeld() { return {}; }

 protected:
  virtual internal::StoreHandle FindStore(const std::string& name, internal::StoreType type) = 0;
};

namespace internal {

// A topic of a harness, with its serdes.
class TestTopic {
 public:
  TestTopic(Harness& harness, std::string name, Codec key, Codec value);

 protected:
  void Write(Ref key, Ref value, ProducerRecord rest) const;
  void Read(const std::function<void(Ref key, Ref value, const Record&)>& visit) const;
  [[noreturn]] void ThrowUnexpectedNull(const Record& record) const;

  Harness& harness() const { return *harness_; }

 private:
  Harness* harness_;
  std::string name_;
  Codec key_;
  Codec value_;
};

}  // namespace internal

template <typename K, typename V>
class InputTopic : internal::TestTopic {
 public:
  using TestTopic::TestTopic;

  void Pipe(const TypedRecord<K, V>& record) const {
    Write(
        internal::RefOf(record.key), internal::RefOf(record.value),
        {.headers = record.headers, .partition = record.partition, .timestamp = record.timestamp});
  }
  void Pipe(const std::optional<K>& key, const std::optional<V>& value,
            std::optional<absl::Time> timestamp = {}) const {
    Write(internal::RefOf(key), internal::RefOf(value), {.timestamp = timestamp});
  }
  // Without a key.
  void PipeValue(const V& value) const { Write(nullptr, &value, {}); }
};

// What a read returned. With matchers.h, a failed expectation also prints what is still held back.
template <typename T>
struct ReadResult : std::vector<T> {
  Harness* harness = nullptr;
};
template <typename K, typename V>
using TypedRecords = ReadResult<TypedRecord<K, V>>;

template <typename K, typename V>
class OutputTopic : internal::TestTopic {
 public:
  using TestTopic::TestTopic;

  TypedRecords<K, V> Read() const {
    TypedRecords<K, V> records;
    records.harness = &harness();
    TestTopic::Read([&](internal::Ref key, internal::Ref value, const Record& record) {
      records.push_back({internal::CopyOf<K>(key), internal::CopyOf<V>(value), record.timestamp,
                         record.headers, record.partition});
    });
    return records;
  }
  // Throws on a null key or value.
  ReadResult<std::pair<K, V>> ReadKeyValues() const {
    ReadResult<std::pair<K, V>> pairs;
    pairs.harness = &harness();
    TestTopic::Read([&](internal::Ref key, internal::Ref value, const Record& record) {
      if (key == nullptr || value == nullptr) ThrowUnexpectedNull(record);
      pairs.emplace_back(*static_cast<const K*>(key), *static_cast<const V*>(value));
    });
    return pairs;
  }
};

}  // namespace ksim::streams

#endif  // TESTDRIVER_TOPOLOGY_HARNESS_H_
