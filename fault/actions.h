// What each kind of fault does to a world, and how that is undone.

#ifndef FAULT_ACTIONS_H_
#define FAULT_ACTIONS_H_

#include <functional>
#include <string>

#include "fault/spec.h"
#include "sim/world.h"

namespace ksim::fault {

struct Action {
  std::function<void()> begin{};
  // False if it must be called again in a moment.
  std::function<bool()> end{};
};

// Why the fault has nothing to act on, or empty.
std::string MissingTarget(sim::World& world, const Spec& spec);
// Whether its target is there, is not spared, and is in a state to be hit.
bool CanHit(sim::World& world, const Spec& spec);
// The target must be there. A fault that acts on its trigger has no action.
Action ActionOf(sim::World& world, const Spec& spec);
// Whether there is anything to heal.
bool Lasts(Kind kind);

}  // namespace ksim::fault

#endif  // FAULT_ACTIONS_H_
