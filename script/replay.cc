// Simulation::Replay, which lives here since the simulator knows nothing of scripts.

#include "fault/injector.h"
#include "script/script.h"

namespace ksim {

void Simulation::Replay(const std::string& path) {
  const absl::StatusOr<script::Script> script = script::Read(path);
  if (!script.ok()) throw SimulationError(std::string(script.status().message()));
  if (now() > absl::ZeroDuration() || !world_->processes().empty() ||
      !world_->dependencies().empty() || world_->injector() != nullptr) {
    world_->Throw("Replay must be the simulation's first call, since a script sets the seed");
  }
  world_ = std::make_unique<sim::World>(world_->options().WithSeed(script->seed.value_or(seed())));
  fault::Injector& injector = fault::Injector::Of(*world_);
  injector.Supervise();
  for (const fault::Spec& spec : script->faults) injector.Add(spec, fault::Source::kScript);
}

}  // namespace ksim
