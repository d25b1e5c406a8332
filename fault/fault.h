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
#include "fault/spec.h"      // IWYU pragma: export
#include "sim/simulation.h"  // IWYU pragma: export

namespace ksim::fault {

// Picks requests, counting from the moment of injection.
class Match {
 public:
  Match(Request kind) : trigger_{.request = kind} {}  // NOLINT(google-explicit-constructor)

  Match From(const Process& process) const;
  Match To(const Broker& broker) const;
  // Those that name the topic, or this partition of it.
  Match To(std::string topic, std::optional<int32_t> partition = std::nullopt) const;
  // Starts with the nth such request, from 1.
  Match Nth(int n) const;
  // Takes this many in a row. Only for faults that act on the request itself.
  Match Times(int count) const;

 private:
  friend class Fault;

  Trigger trigger_;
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
  explicit Fault(Spec spec) : spec_(std::move(spec)) {}

  // Triggers; a fault has one. `time` counts from the start of the simulation.
  Fault At(absl::Duration time) const;
  Fault In(absl::Duration delay) const;
  // As the request is about to leave its client.
  Fault Before(const Match& request) const;
  // When the broker has acted on the request, and before the client hears of it.
  Fault After(const Match& request) const;
  // At the nth call of Env::Point with this name.
  Fault AtPoint(std::string point, int nth = 1) const;
  // As soon as `condition` holds. It is checked after every event.
  Fault When(std::function<bool()> condition) const;

  // Two names for the time after which it heals.
  Fault For(absl::Duration duration) const;
  Fault RestartAfter(absl::Duration delay) const { return For(delay); }

  const Spec& spec() const { return spec_; }
  Handle& InjectInto(sim::World& world) const;

 private:
  Fault TriggeredBy(Trigger trigger) const;

  Spec spec_;
};

// Processes; see sim/process.h. The first four heal by a restart.
Fault Kill(const Process& process);
// Asks it to stop. One that still runs 30 s after it was due to restart is killed.
Fault Stop(const Process& process);
Fault LosePower(const Process& process);
Fault LoseDisk(const Process& process);
Fault Stall(const Process& process);
// Appending to a file fails.
Fault FillDisk(const Process& process);
// Reading, appending and syncing fail.
Fault FailDisk(const Process& process);
Fault SkewClock(const Process& process, absl::Duration by);
// Starts another instance, NAME+1, with the same function and settings. Healing asks it to stop.
Fault ScaleUp(const Process& process);
// Has Env::Point return `status`.
Fault Fail(const Process& process, std::string point,
           absl::Status status = absl::UnavailableError("injected failure"));

Fault Down(const Dependency& dependency);
Fault Slow(const Dependency& dependency, absl::Duration by);

// Brokers; see ksim::Broker.
Fault Crash(Broker broker);
Fault LosePower(Broker broker);
Fault LoseDisk(Broker broker);
Fault Shutdown(Broker broker);
Fault Stall(Broker broker);
// Crashes every broker.
Fault Outage();
// Shuts each broker down and starts it again, spread over the fault's duration or 10 s a broker.
Fault RollingRestart();
// Makes the next replica the preferred one and elects it. These two need no healing.
Fault MoveLeader(const TopicPartition& partition);
Fault MoveCoordinator(std::string group_or_transactional_id);

// Nothing passes between the two, either way. As under TCP, what was sent arrives after healing.
Fault Partition(const Node& a, const Node& b);
Fault OneWayPartition(const Node& from, const Node& to);
// Cuts it off from every broker and the controller.
Fault Isolate(const Node& node);
// Adds to the latency, each way.
Fault Slow(const Node& a, const Node& b, absl::Duration by);
// Breaks its open connections once.
Fault ResetConnections(const Node& node);

// Records. Each writes one more to the topic, with the key and partition of its latest record.

// The value is bytes that no text format accepts.
Fault PoisonPill(const Topic& topic);
// The value and headers are that record's too.
Fault Duplicate(const Topic& topic);
// That record's value, padded with spaces to a size that brokers accept and producers do not.
Fault Oversized(const Topic& topic);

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
