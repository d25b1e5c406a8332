// Faults, as a test describes them: what happens, when, and for how long.
//
//   sim.Inject(fault::Outage().In(absl::Seconds(10)).For(absl::Minutes(4)));
//   sim.Inject(fault::Kill(billing).Before(Request::kOffsetCommit).RestartAfter(absl::Seconds(5)));
//   sim.Inject(fault::LoseReply(fault::Match(Request::kProduce).To("orders", 0).Nth(2)));
//
// With no trigger a fault fires at once, and with no duration it lasts until its handle's Heal.
// A fault that never fires fails its test.

#ifndef FAULT_FAULT_H_
#define FAULT_FAULT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "sim/protocol/request.h"  // IWYU pragma: export
#include "sim/simulation.h"        // IWYU pragma: export

namespace ksim::fault {

// Picks requests, counting from the moment of injection.
class Match {
 public:
  Match(Request kind) : kind_(kind) {}  // NOLINT(google-explicit-constructor)

  Match From(const Process& process) const;
  Match To(const Broker& broker) const;
  // Those that name the topic, or this partition of it.
  Match To(std::string topic, std::optional<int32_t> partition = std::nullopt) const;
  // Starts with the nth such request, from 1.
  Match Nth(int n) const;
  // Takes this many in a row. Only for faults that act on the request itself.
  Match Times(int count) const;

 private:
  friend class Armed;

  Request kind_;
  std::string process_;
  std::optional<BrokerId> broker_;
  std::string topic_;
  std::optional<int32_t> partition_;
  int nth_ = 1;
  int times_ = 1;
};

// A machine on the network.
class Node {
 public:
  Node(const Process& process) : name_(process.name()) {}  // NOLINT(google-explicit-constructor)
  Node(const Broker& broker);                              // NOLINT(google-explicit-constructor)
  static Node Controller() { return Node("controller"); }

  const std::string& name() const { return name_; }

 private:
  explicit Node(std::string name) : name_(std::move(name)) {}

  std::string name_;
};

// What Simulation::Inject returns. It lives as long as the simulation.
class Handle {
 public:
  virtual ~Handle() = default;

  virtual bool fired() const = 0;
  // Ends the fault now: restarts, resumes, reconnects, or releases what is held.
  virtual void Heal() = 0;
};

class Fault {
 public:
  // What the functions below make a fault of.
  struct Action {
    std::string description{};
    std::function<void(sim::World&)> begin{};
    std::function<void(sim::World&)> end{};
    // Whose requests and points trigger it, unless its trigger says otherwise.
    std::string process{};
    std::optional<BrokerId> broker{};
    // For faults that act on their trigger: a sim::Interference::Kind, or what a point returns.
    uint8_t interference = 0;
    ErrorCode refusal = ErrorCode::kNone;
    absl::Status point_failure{};
  };

  explicit Fault(Action action) : action_(std::move(action)) {}

  // Triggers; a fault has one. `time` counts from the start of the simulation.
  Fault At(absl::Duration time) const;
  Fault In(absl::Duration delay) const;
  // As the request is about to leave its client.
  Fault Before(Match request) const;
  // When the broker has acted on the request, and before the client hears of it.
  Fault After(Match request) const;
  // At the nth call of Env::Point with this name.
  Fault AtPoint(std::string point, int nth = 1) const;

  // Two names for the time after which it heals.
  Fault For(absl::Duration duration) const;
  Fault RestartAfter(absl::Duration delay) const { return For(delay); }

  Handle& InjectInto(sim::World& world) const;

 private:
  friend class Armed;

  enum class Trigger : uint8_t { kNow, kAt, kIn, kBefore, kAfter, kPoint };

  Fault TriggeredBy(Trigger trigger) const;

  Action action_;
  Trigger trigger_ = Trigger::kNow;
  absl::Duration time_;
  std::optional<Match> request_;
  std::string point_;
  int point_nth_ = 1;
  absl::Duration duration_ = absl::InfiniteDuration();
};

// Processes; see sim/process.h. The first three heal by a restart.
Fault Kill(Process& process);
Fault LosePower(Process& process);
Fault LoseDisk(Process& process);
Fault Stall(Process& process);
// Has Env::Point return `status`.
Fault Fail(Process& process, std::string point,
           absl::Status status = absl::UnavailableError("injected failure"));
Fault Down(Dependency& dependency);

// Brokers; see ksim::Broker.
Fault Crash(Broker broker);
Fault LosePower(Broker broker);
Fault Shutdown(Broker broker);
Fault Stall(Broker broker);
// Crashes every broker.
Fault Outage();

// Nothing passes between the two, either way. As under TCP, what was sent arrives after healing.
Fault Partition(const Node& a, const Node& b);

// Requests. These are their own triggers.

// The connection breaks before the broker gets the request.
Fault Drop(const Match& request);
// The request waits in the network, with those behind it on its connection. Once released it
// reaches the broker, even if its client has given up, retried or died.
Fault Hold(const Match& request);
// The broker answers `error`, and does nothing.
Fault Refuse(const Match& request, ErrorCode error);
// The broker acts, and the connection breaks in place of its reply.
Fault LoseReply(const Match& request);
// The broker acts, and its reply waits.
Fault HoldReply(const Match& request);

}  // namespace ksim::fault

#endif  // FAULT_FAULT_H_
