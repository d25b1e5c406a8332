#include "sim/kernel/network.h"

#include <algorithm>

namespace ksim::sim {
namespace {

// One way, within a data centre.
constexpr Time kMinLatency = 100us;
constexpr Time kMaxLatency = 900us;

}  // namespace

void Link::Send(Host& to, Callback deliver) {
  if (cut()) {
    waiting_.emplace_back(&to, std::move(deliver));
    return;
  }
  const Time latency = instant_ ? 0us : random_.Between(kMinLatency, kMaxLatency);
  last_arrival_ = std::max(last_arrival_, to.now() + delay_ + latency);
  to.At(last_arrival_, std::move(deliver));
}

void Link::Repair() {
  cuts_ = std::max(cuts_ - 1, 0);
  if (cut()) return;
  for (auto& [to, deliver] : std::exchange(waiting_, {})) Send(*to, std::move(deliver));
}

Link& Network::link(const std::string& from, const std::string& to) {
  std::string name = from + '\0' + to;
  const auto found = links_.lower_bound(name);
  if (found != links_.end() && found->first == name) return found->second;
  const Random random = seed_.Fork(name);
  return links_.emplace_hint(found, std::move(name), Link(random, instant_))->second;
}

}  // namespace ksim::sim
