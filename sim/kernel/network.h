// Links between machines: ordered, with seeded latency, and able to be cut.

#ifndef SIM_KERNEL_NETWORK_H_
#define SIM_KERNEL_NETWORK_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim/kernel/scheduler.h"

namespace ksim::sim {

// One direction between two machines. It outlives restarts of both.
class Link {
 public:
  Link(Random random, bool instant) : random_(random), instant_(instant) {}

  // Runs `deliver` on `to`, after all that was sent before, unless `to` dies first.
  void Send(Host& to, Callback deliver);

  // A cut link loses nothing: as under TCP, what was sent arrives once it is repaired.
  bool cut() const { return cuts_ > 0; }
  void Cut() { ++cuts_; }
  void Repair();
  // Adds to the latency; a negative `delay` takes that back.
  void Slow(Time delay) { delay_ += delay; }

 private:
  Random random_;
  bool instant_;
  Time last_arrival_{0};
  Time delay_{0};
  int cuts_ = 0;
  std::vector<std::pair<Host*, Callback>> waiting_;
};

class Network {
 public:
  // With `instant`, links have no latency of their own.
  explicit Network(const Random& seed, bool instant = false)
      : seed_(seed.Fork("network")), instant_(instant) {}

  // Machines go by the names of their hosts.
  Link& link(const std::string& from, const std::string& to);

 private:
  Random seed_;
  bool instant_;
  std::map<std::string, Link> links_;
};

}  // namespace ksim::sim

#endif  // SIM_KERNEL_NETWORK_H_
