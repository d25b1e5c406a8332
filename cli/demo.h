// `ksim demo`: real applications in three stories, told from the history of their run.

#ifndef CLI_DEMO_H_
#define CLI_DEMO_H_

#include <iosfwd>

#include "sim/simulation.h"

namespace ksim::cli {

// Throws a SimulationError if a story does not end as it should.
void RunDemo(Simulation& sim, std::ostream& out);

}  // namespace ksim::cli

#endif  // CLI_DEMO_H_
