// A simulated process, through all its restarts. Its disk outlives each of them.

#ifndef SIM_PROCESS_H_
#define SIM_PROCESS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "kafka/env.h"
#include "sim/history/events.h"

namespace ksim {
namespace sim {
class Disk;
class ProcessEnv;
class World;
}  // namespace sim

// No call here moves time, and each does nothing if the process is in no state for it.
class Process {
 public:
  Process(sim::World& world, std::string name, Application application, Config config,
          bool recorded);
  ~Process();

  const std::string& name() const { return name_; }
  // Whether it has started and not ended; it may be stalled.
  bool running() const;
  int restarts() const { return static_cast<int>(lives_.size()) - 1; }
  // What its latest life returned: OK while it runs, and Aborted once killed. An error that no one
  // reads here fails the test.
  absl::Status status();

  // As Ctrl-C: makes Env::stopping true.
  void RequestStop();
  // As kill -9: no destructor runs, and nothing is flushed, committed or left. Requests that it has
  // sent still arrive.
  void Kill();
  // Kills it, and loses what it has not synced to its disk.
  void LosePower();
  // Kills it, and empties its disk.
  void LoseDisk();
  void Restart();
  // As SIGSTOP and SIGCONT: heartbeats stop too.
  void Stall();
  void Resume();
  // Moves its wall clock, and the stamps on its records. Uptime and timeouts go on as before.
  void SkewClock(absl::Duration by);
  // Has a fault search leave it alone, as suits one that stands for the test.
  Process& Spare() {
    spared_ = true;
    return *this;
  }

  // For ksim's own folders.
  sim::ProcessEnv& env() const { return *lives_.back(); }
  sim::Disk& disk() const { return *disk_; }
  bool spared() const { return spared_; }
  Process& StartCopy(const std::string& name) const;
  // The first error that has not been read, or OK.
  const absl::Status& unread_error() const { return unread_error_; }

 private:
  void Kill(event::NodeChanged::Change how, void (sim::Disk::*damage)());
  void End(absl::Status status);
  void Record(event::NodeChanged::Change change, const absl::Status& status = absl::OkStatus());

  sim::World& world_;
  const std::string name_;
  const Application application_;
  const Config config_;
  const bool recorded_;
  std::unique_ptr<sim::Disk> disk_;
  std::vector<std::unique_ptr<sim::ProcessEnv>> lives_;
  absl::Status status_;
  absl::Status unread_error_;
  absl::Duration clock_skew_;
  bool spared_ = false;
};

}  // namespace ksim

#endif  // SIM_PROCESS_H_
