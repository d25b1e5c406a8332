#include "sim/dependency.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/kernel/fiber.h"
#include "sim/world.h"

namespace ksim {

Dependency::Dependency(sim::World& world, std::string_view name)
    : world_(world), name_(world.history().Intern(name)) {}

void Dependency::SetUp(bool up) {
  if (std::exchange(up_, up) == up) return;
  world_.history().Record(
      event::NodeChanged{name_, up ? event::NodeChanged::kStarted : event::NodeChanged::kKilled});
}

absl::Status Dependency::Call(Env& env, std::string effect) {
  constexpr absl::Duration kOneWay = absl::Microseconds(500);
  env.Sleep(kOneWay);
  const sim::Fiber* caller = sim::Fiber::current();
  const bool reached = up_ && caller != nullptr;
  if (reached) {
    History& history = world_.history();
    history.Record(event::SideEffect{name_, history.Intern(caller->host().name()), effect});
    effects_.push_back(std::move(effect));
  }
  env.Sleep(kOneWay);
  return reached ? absl::OkStatus() : absl::UnavailableError(absl::StrCat(name_, " is down"));
}

}  // namespace ksim
