// Something outside Kafka that an application calls, such as a database. It outlives kills, can go
// down, and remembers what it was asked to do.

#ifndef SIM_DEPENDENCY_H_
#define SIM_DEPENDENCY_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/env.h"

namespace ksim {
namespace sim {
class World;
}  // namespace sim

class Dependency {
 public:
  using Rows = std::map<std::string, std::string, std::less<>>;

  // What can be done in one atomic step.
  class Transaction {
   public:
    std::optional<std::string> Get(std::string_view key) const;
    void Put(std::string key, std::string value);
    // An effect that cannot be taken back or overwritten, such as a payment.
    void Do(std::string effect);

   private:
    friend class Dependency;

    Transaction(Dependency& dependency, std::string_view caller)
        : dependency_(dependency), caller_(caller) {}

    Dependency& dependency_;
    std::string_view caller_;
  };

  Dependency(sim::World& world, std::string_view name);

  std::string_view name() const { return name_; }
  bool up() const { return up_; }
  void SetUp(bool up);
  // Makes each round trip longer, by half to one and a half times `delay`. Delays add up, so a
  // negative one takes that back.
  void Slow(absl::Duration delay) { delay_ += delay; }

  // For simulated code. Each blocks for a round trip of 1 ms and is carried out halfway through;
  // Unavailable, with no effect, while the dependency is down. The caller passes the points
  // "NAME.call" before and "NAME.reply" after.
  absl::Status Call(Env& env, std::string effect);
  absl::Status Put(Env& env, std::string key, std::string value);
  absl::StatusOr<std::optional<std::string>> Get(Env& env, std::string_view key);
  // `body` must not block.
  absl::Status Transact(Env& env, absl::FunctionRef<void(Transaction&)> body);

  const std::vector<std::string>& effects() const { return effects_; }
  const Rows& rows() const { return rows_; }

 private:
  void Travel(Env& env) const;

  sim::World& world_;
  const std::string_view name_;
  const std::string call_point_;
  const std::string reply_point_;
  bool up_ = true;
  absl::Duration delay_;
  std::vector<std::string> effects_;
  Rows rows_;
};

}  // namespace ksim

#endif  // SIM_DEPENDENCY_H_
