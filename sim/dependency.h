// Something outside Kafka that an application calls, such as a database. It outlives kills, can go
// down, and remembers what it was asked to do.

#ifndef SIM_DEPENDENCY_H_
#define SIM_DEPENDENCY_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "kafka/env.h"

namespace ksim {
namespace sim {
class World;
}  // namespace sim

class Dependency {
 public:
  Dependency(sim::World& world, std::string_view name);

  std::string_view name() const { return name_; }
  bool up() const { return up_; }
  void SetUp(bool up);

  // For simulated code. Blocks for a round trip of 1 ms, halfway through which `effect` is carried
  // out; Unavailable, with no effect, while the dependency is down.
  absl::Status Call(Env& env, std::string effect);
  const std::vector<std::string>& effects() const { return effects_; }

 private:
  sim::World& world_;
  const std::string_view name_;
  bool up_ = true;
  std::vector<std::string> effects_;
};

}  // namespace ksim

#endif  // SIM_DEPENDENCY_H_
