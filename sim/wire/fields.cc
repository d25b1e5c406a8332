#include "sim/wire/fields.h"

#include <array>
#include <utility>

namespace ksim::sim::wire {
namespace {

// Every partition holds a copy of its topic's name, so a long one counts as further elements.
constexpr int64_t kNameBytesPerElement = 256;

std::string EncodeVarint(uint32_t value) {
  std::array<char, 5> bytes{};
  return {bytes.data(), PutUnsignedVarint(bytes.data(), value)};
}

}  // namespace

std::vector<std::string_view> Output::Pieces() const {
  std::vector<std::string_view> pieces;
  pieces.reserve(2 * loans.size() + 1);
  size_t start = 0;
  for (const auto& [at, batch] : loans) {
    pieces.emplace_back(bytes.data() + start, at - start);
    pieces.push_back(batch->records());
    start = at;
  }
  pieces.emplace_back(bytes.data() + start, bytes.size() - start);
  return pieces;
}

void Fields::Struct(Description describe) {
  const Tags outer = std::exchange(tags_, {});
  describe();
  if (dialect_.flexible) BeginTags();
  SkipTagsBelow(UINT64_MAX);
  tags_ = outer;
}

void Fields::BeginTags() {
  if (std::exchange(tags_.begun, true)) return;
  if (!reading()) tags_.count_at = out_->bytes.size();
  tags_.unread = Varint(0);
}

bool Fields::SkipTagsBelow(uint64_t tag) {
  for (; tags_.unread > 0 && ok(); --tags_.unread) {
    const uint64_t next = ByteReader(in_).UnsignedVarint();
    if (next >= tag) return next == tag;
    Spend(1);
    Varint(0);
    in_.Take(Varint(0));
  }
  return false;
}

void Fields::Tagged(uint32_t tag, bool present, Description describe) {
  if (!dialect_.flexible) return;
  BeginTags();
  if (reading() ? !SkipTagsBelow(tag) : !present) return;
  Varint(tag);
  if (reading()) {
    --tags_.unread;
    const size_t size = Varint(0);
    const size_t before = rest().size();
    describe();
    if (before - rest().size() != size) Fail();
    return;
  }
  ++out_->bytes[tags_.count_at];
  const size_t start = out_->bytes.size();
  describe();
  out_->bytes.insert(start, EncodeVarint(out_->bytes.size() - start));
}

void Fields::Field(ErrorCode& error) {
  auto code = static_cast<int16_t>(error);
  Field(code);
  if (reading()) error = static_cast<ErrorCode>(code);
}

void Fields::Field(std::string& text) {
  if (!Text(text, /*null=*/false)) Fail();
}

void Fields::Field(NullableString& text) {
  std::string none;
  if (!reading()) return void(Text(text ? *text : none, /*null=*/!text));
  if (!Text(text.emplace(), /*null=*/false)) text.reset();
}

uint32_t Fields::Varint(uint32_t value) {
  if (!reading()) {
    out_->bytes += EncodeVarint(value);
    return value;
  }
  const uint64_t bits = in_.UnsignedVarint();
  if (bits > INT32_MAX) Fail();
  return ok() ? bits : 0;
}

int64_t Fields::Required(int64_t length) {
  if (length < 0) Fail();
  return length;
}

bool Fields::Text(std::string& text, bool null) {
  const int64_t length = Prefix<int16_t>(null ? -1 : std::ssize(text));
  if ((reading() ? length : std::ssize(text)) > INT16_MAX) Fail();
  Body(text, length);
  return length >= 0;
}

void Fields::Body(std::string& bytes, int64_t length) {
  if (reading()) bytes = in_.Take(length).value_or("");
  if (!reading()) out_->bytes += bytes;
}

void Fields::Spend(int64_t elements) {
  if (reading() && (elements_left_ -= elements) < 0) Fail();
}

bool Fields::Repeat(size_t count, bool nullable, absl::FunctionRef<void(size_t)> visit) {
  const int64_t length = Length(static_cast<int64_t>(count));
  if (length < 0) {
    if (!nullable) Fail();
    return false;
  }
  Spend(length);
  for (int64_t index = 0; index < length && ok(); ++index) visit(index);
  return true;
}

bool Fields::Runs(size_t size, Naming naming, bool nullable,
                  absl::FunctionRef<const std::string&(size_t)> topic_at,
                  absl::FunctionRef<void(size_t, const std::string&)> visit) {
  std::vector<size_t> starts;
  for (size_t index = 0; index < size && !reading(); ++index) {
    if (index == 0 || topic_at(index) != topic_at(index - 1)) starts.push_back(index);
  }
  return Repeat(starts.size(), nullable, [&](size_t run) {
    const size_t start = reading() ? 0 : starts[run];
    const size_t end = run + 1 < starts.size() ? starts[run + 1] : size;
    std::string topic = reading() ? "" : topic_at(start);
    Struct([&] {
      if (naming != Naming::kName) {
        Uuid id = reading() ? Uuid() : ids_.IdOf(topic);
        Field(id);
        if (reading()) topic = ids_.NameOf(id);
      }
      if (naming != Naming::kId) Field(topic);
      Repeat(end - start, /*nullable=*/false, [&](size_t index) {
        Spend(std::ssize(topic) / kNameBytesPerElement);
        visit(start + index, topic);
      });
    });
  });
}

}  // namespace ksim::sim::wire
