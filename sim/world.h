// All that a Simulation is made of, for the folders that build on it.

#ifndef SIM_WORLD_H_
#define SIM_WORLD_H_

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sim/broker/cluster.h"
#include "sim/kernel/watchdog.h"
#include "sim/simulation.h"

namespace ksim::sim {

// Holds a world's faults.
class Injector {
 public:
  virtual ~Injector() = default;

  // What has yet to fire or to end by itself, or empty.
  virtual std::string Pending() const = 0;
  // The faults that should have fired.
  virtual std::vector<std::string> Unfired() const = 0;
  // Whether a fault that the test did not inject itself is in force.
  virtual bool disturbing() const = 0;

  virtual absl::Status OnPoint(Process& process, std::string_view point) = 0;
  virtual void OnCreated(Process& process) = 0;
  virtual void OnExited(Process& process) = 0;
  // Only after World::WatchEveryStep.
  virtual void OnStep() = 0;
};

class World {
 public:
  // The process that stands for the test when it creates topics and produces.
  static constexpr std::string_view kTestProcess = "(test)";
  static bool IsTheTests(std::string_view process) { return process.starts_with("(test"); }

  // Runs until the faults of a search or a script are over, and holds off others while it lives.
  class Calm {
   public:
    explicit Calm(World& world);
    Calm(const Calm&) = delete;
    Calm& operator=(const Calm&) = delete;
    ~Calm() { --world_.calms_; }

   private:
    World& world_;
  };

  explicit World(const SimulationOptions& options);
  ~World();

  Scheduler& scheduler() { return scheduler_; }
  History& history() { return history_; }
  Transport& transport() { return transport_; }
  Cluster& cluster() { return cluster_; }
  const std::list<Process>& processes() const { return processes_; }
  const std::map<std::string, ksim::Dependency>& dependencies() const { return dependencies_; }
  std::map<std::string, Simulation::Checker>& checkers() { return checkers_; }
  const SimulationOptions& options() const { return options_; }
  // Null until there is a fault.
  Injector* injector() const { return injector_.get(); }
  bool calm() const { return calms_ > 0; }

  Process& Start(const std::string& name, Application application, const Config& config);
  Process* FindProcess(std::string_view name);
  ksim::Dependency& FindOrCreateDependency(const std::string& name);
  void SetInjector(std::unique_ptr<Injector> injector) { injector_ = std::move(injector); }
  void WatchEveryStep() { watching_steps_ = true; }
  // Starts a process that works for the test, and that no fault picks.
  void StartHelper(Application application);

  // Each throws if the run fails. False if `limit`, an instant, came first.
  bool RunUntil(absl::FunctionRef<bool()> condition, Time limit);
  void RunUntil(Time limit);
  // Runs `application` as the test's own process, and throws its error.
  void RunAsTest(const Application& application);
  // settle.cc
  void Settle(Time limit);
  // Whether Settle has returned since the last process started, input was written or fault fired.
  bool settled() const { return settled_; }
  void SetSettled(bool settled) { settled_ = settled; }

  // Throws `message`, with what may explain it: failed or deadlocked processes, and the seed.
  [[noreturn]] void Throw(const std::string& message);
  // What the test has left unnoticed, the first time that it is asked.
  std::vector<std::string> TakeLooseEnds();
  // Call after an action that may have killed or stalled the code that took it.
  static void Checkpoint();

  const TopicState& RequireTopic(const std::string& name);
  const Log& RequireLog(const TopicPartition& partition,
                        std::optional<BrokerId> broker = std::nullopt);
  void RequireBroker(BrokerId broker);
  const PartitionState* FindCoordinatorPartition(std::string_view topic, const std::string& key);
  std::optional<Offset> CommittedOffset(const std::string& group, const TopicPartition& partition);

 private:
  void CheckRunnable();
  void CheckHealthy();

  const SimulationOptions options_;
  Scheduler scheduler_;
  History history_;
  Transport transport_;
  Cluster cluster_;
  std::map<std::string, ksim::Dependency> dependencies_;
  std::list<Process> processes_;
  std::map<std::string_view, Process*> processes_by_name_;
  std::unique_ptr<Injector> injector_;
  std::map<std::string, Simulation::Checker> checkers_;
  int calms_ = 0;
  bool watching_steps_ = false;
  Application test_application_;
  std::unique_ptr<Process> test_process_;
  bool running_ = false;
  bool reported_ = false;
  bool settled_ = false;
  Watchdog watchdog_;
};

}  // namespace ksim::sim

#endif  // SIM_WORLD_H_
