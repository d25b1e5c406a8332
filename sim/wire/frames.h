// Cuts a connection's bytes into frames, each in a buffer of its own that batches can keep.

#ifndef SIM_WIRE_FRAMES_H_
#define SIM_WIRE_FRAMES_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"

namespace ksim::sim::wire {

// A request's bytes, after their length.
struct Frame {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

class FrameReader {
 public:
  explicit FrameReader(int64_t max_bytes) : max_bytes_(max_bytes) {}

  // Nothing until a whole frame has arrived. Fails at a length that is out of bounds.
  absl::StatusOr<std::optional<Frame>> Next();
  // Where further bytes go, once Next has returned nothing.
  std::span<char> Room();
  void OnFilled(size_t bytes);

 private:
  const int64_t max_bytes_;

  // One read takes in a small frame with its length, or several.
  std::array<char, 4096> intake_{};
  std::string_view unread_;

  // The frame under way. Its buffer grows with what arrives, since a length may be false.
  std::shared_ptr<char[]> buffer_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t filled_ = 0;
};

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_FRAMES_H_
