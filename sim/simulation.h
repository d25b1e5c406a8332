// A Kafka cluster and the processes that use it, on one thread and on virtual time.
//
//   ksim::Simulation sim;
//   sim.CreateTopic("orders").Produce({{"a", "10"}, {"b", "20"}});
//   ksim::Process& billing = sim.Start("billing", Billing);
//   sim.Inject(ksim::fault::Kill(billing).Before(ksim::Request::kOffsetCommit).RestartAfter(absl::Seconds(5)));
//   sim.Settle();
//
// One seed always gives one run. Time moves only in the calls that say that they run; those are for
// the test itself, and all others may also be made from simulated code. What goes wrong with the
// simulation, as opposed to the application, is thrown as a SimulationError.

#ifndef SIM_SIMULATION_H_
#define SIM_SIMULATION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "kafka/env.h"            // IWYU pragma: export
#include "sim/dependency.h"       // IWYU pragma: export
#include "sim/error.h"            // IWYU pragma: export
#include "sim/history/history.h"  // IWYU pragma: export
#include "sim/process.h"          // IWYU pragma: export
#include "sim/topic.h"            // IWYU pragma: export

namespace ksim {

struct SimulationOptions {
  SimulationOptions WithSeed(uint64_t other) const {
    SimulationOptions options = *this;
    options.seed = other;
    return options;
  }

  uint64_t seed = 1;
  int brokers = 3;
  // Over Kafka's defaults, except that topics have three replicas and need two in sync, as far as
  // there are brokers.
  Config broker_config{};
  // The real time for which simulated code may run without calling its Env.
  absl::Duration hang_timeout = absl::Seconds(10);
  // For outside clients (sim/wire/ports.h): the clock starts at the real time, and links are
  // instant.
  bool real_time = false;
};

// A handle on a broker's machine. Each call does nothing if the broker is in no state for it.
class Broker {
 public:
  Broker(sim::World& world, BrokerId id) : world_(&world), id_(id) {}

  BrokerId id() const { return id_; }
  // Whether its process exists; it may be stalled, or still starting.
  bool up() const;

  // As kill -9. Its partitions move when its session has run out, after 7 to 9 s.
  void Crash() const;
  // Also loses what was not flushed, and resets no connection.
  void LosePower() const;
  // Cuts its power, and empties its disk.
  void LoseDisk() const;
  // A controlled shutdown, which first hands its partitions over.
  void Shutdown() const;
  void Restart() const;
  // As SIGSTOP and SIGCONT.
  void Stall() const;
  void Resume() const;

 private:
  sim::World* world_;
  BrokerId id_;
};

class Simulation {
 public:
  using Checker = std::function<absl::Status(Simulation&)>;

  static constexpr absl::Duration kDefaultLimit = absl::Hours(1);

  explicit Simulation(const SimulationOptions& options = {});
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  // Kills what still runs. Reports, through SetFailureReporter's function, each fault that never
  // fired and each process that ended with an error that nobody read.
  ~Simulation();

  uint64_t seed() const;
  // Since the simulation began.
  absl::Duration now() const;
  const History& history() const;

  // Runs until every broker knows the topic: a few milliseconds.
  Topic CreateTopic(const std::string& name, const TopicOptions& options = {});
  Topic topic(const std::string& name);
  // Brokers are numbered from 1.
  Broker broker(BrokerId id);
  // The leader of the group's partition of __consumer_offsets.
  Broker GroupCoordinator(const std::string& group);
  Broker TransactionCoordinator(const std::string& transactional_id);
  // Starts moving a partition to these brokers.
  void Reassign(const TopicPartition& partition, const std::vector<BrokerId>& replicas);
  std::optional<Offset> CommittedOffset(const std::string& group, const TopicPartition& partition);

  // The process starts when time next moves. `config` lies under that of each of its clients.
  Process& Start(const std::string& name, Application application, const Config& config = {});
  // Made on first use.
  ksim::Dependency& Dependency(const std::string& name);

  // Takes a fault from fault/fault.h, and returns a handle on it.
  template <typename Fault>
  auto& Inject(const Fault& fault) {
    return fault.InjectInto(*world_);
  }

  // Adds a checker of your own, which a search calls when the run has settled. It takes the place
  // of any with that name.
  void AddChecker(const std::string& name, Checker checker);

  // Takes its seed and faults from a script, such as one that a search has saved. Call it first.
  // It is defined in //script, which //testdriver links.
  void Replay(const std::string& path);

  // These run. Each fails if it has not got there within `limit` of virtual time.

  void RunFor(absl::Duration duration);
  // Checks `condition` after every event.
  void RunUntil(const std::function<bool()>& condition, absl::Duration limit = kDefaultLimit);
  // Runs until nothing more will happen: no fault is pending, groups are stable, no transaction is
  // open, and every readable record is delivered and committed. What an application leaves
  // uncommitted or paused is given up on after a quiet minute.
  void Settle(absl::Duration limit = kDefaultLimit);
  // Runs `application` as a process of its own, to its end.
  absl::Status Run(const Application& application, absl::Duration limit = kDefaultLimit);
  // Runs `function` on a new thread of a running process. Aborted if the process dies first.
  absl::Status Call(Process& process, const Application& function,
                    absl::Duration limit = kDefaultLimit);
  // Asks the process to stop, runs until it has, and returns its status.
  absl::Status Stop(Process& process, absl::Duration limit = kDefaultLimit);

  // For ksim's own folders.
  sim::World& world() { return *world_; }

 private:
  std::unique_ptr<sim::World> world_;
};

}  // namespace ksim

#endif  // SIM_SIMULATION_H_
