// Kafka's message encoding. A description lists a message's fields once, and a Fields either reads
// them or writes them, in the dialect of one version:
//
//   void Describe(Fields& f, GroupMetadata& member) {
//     f(member.group_id, member.generation, member.member_id);
//     f.Since(3, member.instance_id);
//   }
//
// A field's type picks its encoding. A temporary is written as it is, and dropped when read.
// Reading never passes the end or its budget: from there on it yields zeros, and is not ok().

#ifndef SIM_WIRE_FIELDS_H_
#define SIM_WIRE_FIELDS_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/absl_check.h"
#include "sim/protocol/bytes.h"
#include "sim/protocol/record_batch.h"
#include "sim/wire/directory.h"

namespace ksim::sim::wire {

// An encoded message. The records of large batches stay where they are.
struct Output {
  struct Loan {
    size_t at;  // The place in `bytes` where the batch's records belong.
    BatchRef batch;
  };

  std::vector<std::string_view> Pieces() const;

  std::string bytes;
  std::vector<Loan> loans;
};

// Kafka's BYTES, as opposed to its STRING.
template <typename String>
struct Blob {
  String& bytes;
};

// A nullable string for which null and empty mean the same. Empty is written as null.
template <typename String>
struct OrNull {
  String& text;
};

using NullableString = std::optional<std::string>;

// How a list of partitions names its topics.
enum class Naming : uint8_t { kName, kId, kIdAndName };

class Fields {
 public:
  // Bounds what decoding can make of a frame's bytes.
  static constexpr int64_t kMaxElements = 250'000;

  struct Dialect {
    int16_t version = 0;
    bool flexible = false;  // KIP-482: compact lengths, and tagged fields after each struct.
  };
  using Description = absl::FunctionRef<void()>;

  Fields(Dialect dialect, TopicIds& ids, std::string_view input)
      : dialect_(dialect), ids_(ids), in_(input) {}
  Fields(Dialect dialect, TopicIds& ids, Output& output)
      : dialect_(dialect), ids_(ids), out_(&output) {}

  int16_t version() const { return dialect_.version; }
  bool reading() const { return out_ == nullptr; }
  bool ok() const { return in_.ok(); }
  void Fail() { in_.Fail(); }
  std::string_view rest() const { return in_.rest(); }
  Output& output() { return *out_; }

  template <typename... Values>
  void operator()(Values&&... values) {
    (Field(Mutable(values)), ...);
  }
  template <typename... Values>
  void Since(int16_t first, Values&&... values) {
    if (version() >= first) (*this)(values...);
  }
  template <typename... Values>
  void Before(int16_t end, Values&&... values) {
    if (version() < end) (*this)(values...);
  }
  // ksim has no quotas.
  void ThrottleTime(int16_t since = 0) { Since(since, int32_t{0}); }

  // A message, or a struct within one.
  void Struct(Description describe);
  // A tagged field, which is written only if `present`. These come last in their
  // parent, by rising tag. Tags that no description names are skipped.
  void Tagged(uint32_t tag, bool present, Description describe);

  // An array of structs. It is read as null, and returns false, only if `nullable`.
  template <typename List, typename Describe>
  bool Array(List& list, Describe describe, bool nullable = false) {
    return Elements(Mutable(list), nullable,
                    [&](auto& element) { Struct([&] { describe(element); }); });
  }

  // Kafka's array of topics, each with its array of partitions, for a flat list. `describe` lists
  // a partition's fields, its index among them.
  template <typename List, typename Describe>
  bool ByTopic(List& list, Naming naming, Describe describe, bool nullable = false) {
    return Topics(Mutable(list), naming, nullable,
                  [&](auto& entry) { Struct([&] { describe(entry); }); });
  }
  // The same, where a partition is nothing but its index.
  template <typename List>
  bool Partitions(List& list, Naming naming = Naming::kName, bool nullable = false) {
    return Topics(Mutable(list), naming, nullable, [&](auto& entry) { Field(entry.partition); });
  }
  Naming IdsSince(int16_t first) const { return version() >= first ? Naming::kId : Naming::kName; }

  // The length of an array or of bytes, or -1 for null: writes `length`, or returns what it reads.
  int64_t Length(int64_t length) { return Prefix<int32_t>(length); }
  // Reads nullable bytes in place.
  std::string_view View() { return in_.Take(Length(0)).value_or(""); }

 private:
  struct Tags {
    bool begun = false;
    uint64_t unread = 0;
    size_t count_at = 0;
  };

  // Writing changes nothing, so it may be given constants.
  template <typename Value>
  std::remove_const_t<Value>& Mutable(Value& value) const {
    if constexpr (std::is_const_v<Value>) ABSL_CHECK(!reading());
    return const_cast<std::remove_const_t<Value>&>(value);
  }

  template <std::integral Integer>
  void Field(Integer& value) {
    if (reading()) value = in_.Int<Integer>();
    if (!reading()) AppendInt(out_->bytes, value);
  }
  void Field(ErrorCode& error);
  void Field(Uuid& id) { (*this)(id.high, id.low); }
  void Field(std::string& text);
  void Field(NullableString& text);
  template <typename String>
  void Field(OrNull<String> field) {
    Text(Mutable(field.text), /*null=*/field.text.empty());
  }
  template <typename String>
  void Field(Blob<String> field) {
    Body(Mutable(field.bytes), Required(Length(std::ssize(field.bytes))));
  }
  template <typename Element>
  void Field(std::vector<Element>& list) {
    Elements(list, /*nullable=*/false, [&](Element& element) { Field(element); });
  }
  template <typename Element>
  void Field(std::optional<std::vector<Element>>& list) {
    if (!reading() && !list) return void(Length(-1));
    if (!Elements(list ? *list : list.emplace(), /*nullable=*/true,
                  [&](Element& element) { Field(element); }))
      list.reset();
  }

  template <typename List, typename Visit>
  bool Elements(List& list, bool nullable, Visit visit) {
    return Repeat(list.size(), nullable,
                  [&](size_t index) { visit(reading() ? list.emplace_back() : list[index]); });
  }

  static TopicPartition& Home(TopicPartition& partition) { return partition; }
  template <typename Entry>
  static TopicPartition& Home(Entry& entry) {
    return entry.partition;
  }

  template <typename List, typename Visit>
  bool Topics(List& list, Naming naming, bool nullable, Visit visit) {
    const auto topic_at = [&](size_t index) -> const std::string& {
      return Home(list[index]).topic;
    };
    return Runs(list.size(), naming, nullable, topic_at,
                [&](size_t index, const std::string& topic) {
                  if (reading()) Home(list.emplace_back()).topic = topic;
                  visit(reading() ? list.back() : list[index]);
                });
  }

  template <typename Plain>
  int64_t Prefix(int64_t length) {
    if (dialect_.flexible) return static_cast<int64_t>(Varint(length + 1)) - 1;
    auto plain = static_cast<Plain>(length);
    Field(plain);
    return plain;
  }
  uint32_t Varint(uint32_t value);
  int64_t Required(int64_t length);
  // False for null.
  bool Text(std::string& text, bool null);
  void Body(std::string& bytes, int64_t length);
  void Spend(int64_t elements);
  bool Repeat(size_t count, bool nullable, absl::FunctionRef<void(size_t)> visit);
  bool Runs(size_t size, Naming naming, bool nullable,
            absl::FunctionRef<const std::string&(size_t)> topic_at,
            absl::FunctionRef<void(size_t, const std::string&)> visit);
  void BeginTags();
  // Skips the tagged fields below `tag`, and says whether that one comes next.
  bool SkipTagsBelow(uint64_t tag);

  const Dialect dialect_;
  TopicIds& ids_;
  ByteReader in_{""};
  Output* out_ = nullptr;
  int64_t elements_left_ = kMaxElements;
  Tags tags_;  // Of the innermost struct.
};

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_FIELDS_H_
