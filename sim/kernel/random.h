// A seeded generator (SplitMix64) whose values are the same in every process and build.

#ifndef SIM_KERNEL_RANDOM_H_
#define SIM_KERNEL_RANDOM_H_

#include <cstdint>
#include <string_view>

#include "sim/kernel/time.h"

namespace ksim::sim {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // A stream of its own for `name`. This one does not advance, so that adding or removing one
  // user of randomness leaves the others' values alone.
  Random Fork(std::string_view name) const {
    Random child(Random(state_).Next());
    for (const char letter : name) child.state_ = child.Next() ^ static_cast<uint8_t>(letter);
    return Random(child.Next());
  }

  uint64_t Next() {
    uint64_t value = state_ += 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }

  // From 0 to `bound` - 1.
  template <typename Integer>
  Integer Below(Integer bound) {
    return static_cast<Integer>((static_cast<__uint128_t>(Next()) * static_cast<uint64_t>(bound)) >>
                                64);
  }

  // Both ends included.
  Time Between(Time low, Time high) { return low + Time(Below((high - low).count() + 1)); }

 private:
  uint64_t state_;
};

}  // namespace ksim::sim

#endif  // SIM_KERNEL_RANDOM_H_
