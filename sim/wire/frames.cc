#include "sim/wire/frames.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/protocol/bytes.h"

namespace ksim::sim::wire {
namespace {

// Enough for what clients send by default, so that those frames never move.
constexpr size_t kFirstCapacity = size_t{2} << 20;

}  // namespace

absl::StatusOr<std::optional<Frame>> FrameReader::Next() {
  if (!buffer_) {
    ByteReader bytes(unread_);
    const auto size = bytes.Int<int32_t>();
    if (!bytes.ok()) return std::nullopt;
    if (size < 0 || size > max_bytes_) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a request claims ", size, " bytes, and socket.request.max.bytes is ", max_bytes_));
    }
    size_ = size;
    capacity_ = std::min(size_, kFirstCapacity);
    buffer_ = std::make_shared_for_overwrite<char[]>(capacity_);
    filled_ = bytes.rest().copy(buffer_.get(), size_);
    unread_ = bytes.rest().substr(filled_);
  }
  if (filled_ < size_) return std::nullopt;
  const std::string_view bytes(buffer_.get(), size_);
  return Frame{bytes, std::move(buffer_)};
}

std::span<char> FrameReader::Room() {
  if (!buffer_) {
    if (!unread_.empty()) std::memmove(intake_.data(), unread_.data(), unread_.size());
    unread_ = {intake_.data(), unread_.size()};
    return std::span(intake_).subspan(unread_.size());
  }
  if (filled_ == capacity_) {
    capacity_ = std::min(size_, 4 * capacity_);
    auto larger = std::make_shared_for_overwrite<char[]>(capacity_);
    std::copy_n(buffer_.get(), filled_, larger.get());
    buffer_ = std::move(larger);
  }
  return {buffer_.get() + filled_, capacity_ - filled_};
}

void FrameReader::OnFilled(size_t bytes) {
  if (buffer_) {
    filled_ += bytes;
  } else {
    unread_ = {intake_.data(), unread_.size() + bytes};
  }
}

}  // namespace ksim::sim::wire
