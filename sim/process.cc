#include "sim/process.h"

#include <utility>

#include "sim/kernel/disk.h"
#include "sim/process_env.h"
#include "sim/world.h"

namespace ksim {

using Change = event::NodeChanged::Change;

Process::Process(sim::World& world, std::string name, Application application, Config config,
                 bool recorded)
    : world_(world),
      name_(std::move(name)),
      application_(std::move(application)),
      config_(std::move(config)),
      recorded_(recorded),
      disk_(std::make_unique<sim::Disk>(world.scheduler().seed().Fork("disk").Fork(name_))) {
  Restart();
}

Process::~Process() = default;

bool Process::running() const { return !lives_.empty() && !env().host().dead(); }

absl::Status Process::status() {
  unread_error_ = absl::OkStatus();
  return status_;
}

void Process::Restart() {
  if (running()) return;
  status_ = absl::OkStatus();
  sim::Host& host = world_.scheduler().NewHost(name_, static_cast<int>(lives_.size()));
  lives_.push_back(std::make_unique<sim::ProcessEnv>(
      world_, *this, host, config_, application_, [this](absl::Status status) {
        unread_error_.Update(status);
        Record(Change::kExited, status);
        End(std::move(status));
        if (sim::Injector* injector = world_.injector()) injector->OnExited(*this);
      }));
  Record(Change::kStarted);
  env().SetClockSkew(clock_skew_);
}

Process& Process::StartCopy(const std::string& name) const {
  return world_.Start(name, application_, config_);
}

void Process::SkewClock(absl::Duration by) { env().SetClockSkew(clock_skew_ += by); }

void Process::End(absl::Status status) {
  status_ = std::move(status);
  env().host().Kill();
  disk_->Cut();
  // Not from here, which may be deep inside one of the things to be freed.
  world_.scheduler().world().After(sim::Time(0), [&life = env()] { life.TearDown(); });
}

void Process::RequestStop() {
  if (!running()) return;
  Record(Change::kStopRequested);
  env().RequestStop();
}

void Process::Kill(Change how, void (sim::Disk::*damage)()) {
  if (running()) {
    Record(how);
    End(absl::AbortedError("the process was killed"));
  }
  ((*disk_).*damage)();
  sim::World::Checkpoint();
}

void Process::Kill() { Kill(Change::kKilled, &sim::Disk::Cut); }
void Process::LosePower() { Kill(Change::kLostPower, &sim::Disk::LosePower); }
void Process::LoseDisk() { Kill(Change::kKilled, &sim::Disk::Wipe); }

void Process::Stall() {
  if (!env().host().running()) return;
  env().host().Stall();
  Record(Change::kStalled);
  sim::World::Checkpoint();
}

void Process::Resume() {
  if (!env().host().stalled()) return;
  env().host().Resume();
  Record(Change::kResumed);
}

void Process::Record(Change change, const absl::Status& status) {
  if (recorded_)
    world_.history().Record(
        event::NodeChanged{world_.history().Intern(name_), change, std::string(status.message())});
}

}  // namespace ksim
