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

// A fault that has been injected.
class Injection {
 public:
  virtual ~Injection() = default;

  virtual const std::string& description() const = 0;
  virtual bool fired() const = 0;
  // Whether it has yet to fire, or to end by itself.
  virtual bool pending() const = 0;
  virtual absl::Status OnPoint(Process& process, std::string_view point) = 0;
};

class World {
 public:
  // The process that stands for the test when it creates topics and produces.
  static constexpr std::string_view kTestProcess = "(test)";

  explicit World(const SimulationOptions& options);
  ~World();

  Scheduler& scheduler() { return scheduler_; }
  History& history() { return history_; }
  Transport& transport() { return transport_; }
  Cluster& cluster() { return cluster_; }
  const std::list<Process>& processes() const { return processes_; }
  const std::vector<std::unique_ptr<Injection>>& injections() const { return injections_; }

  Process& Start(const std::string& name, Application application, const Config& config);
  Process* FindProcess(std::string_view name);
  ksim::Dependency& FindOrCreateDependency(const std::string& name);
  void Add(std::unique_ptr<Injection> injection) { injections_.push_back(std::move(injection)); }

  // Each throws if the run fails. False if `limit`, an instant, came first.
  bool RunUntil(absl::FunctionRef<bool()> condition, Time limit);
  void RunUntil(Time limit);
  // Runs `application` as the test's own process, and throws its error.
  void RunAsTest(const Application& application);
  // settle.cc
  void Settle(Time limit);

  // Throws `message`, with what may explain it: failed or deadlocked processes, and the seed.
  [[noreturn]] void Throw(const std::string& message);
  // What the test has left unnoticed.
  std::vector<std::string> LooseEnds() const;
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

  const uint64_t seed_;
  Scheduler scheduler_;
  History history_;
  Transport transport_;
  Cluster cluster_;
  std::map<std::string, ksim::Dependency> dependencies_;
  std::list<Process> processes_;
  std::map<std::string_view, Process*> processes_by_name_;
  std::vector<std::unique_ptr<Injection>> injections_;
  Application test_application_;
  std::unique_ptr<Process> test_process_;
  bool running_ = false;
  bool has_thrown_ = false;
  Watchdog watchdog_;
};

}  // namespace ksim::sim

#endif  // SIM_WORLD_H_
