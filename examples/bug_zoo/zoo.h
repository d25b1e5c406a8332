// Twenty small applications that pass without faults and have one bug each. README.md lists them.

#ifndef EXAMPLES_BUG_ZOO_ZOO_H_
#define EXAMPLES_BUG_ZOO_ZOO_H_

#include <string>
#include <vector>

#include "sim/simulation.h"

namespace bug_zoo {

struct Exhibit {
  std::string name;
  // Sets up the application with its bug, or its fixed twin.
  void (*scenario)(ksim::Simulation& sim, bool fixed);
  ksim::Config broker_config{};
};

std::vector<Exhibit> ConsumerBugs();
std::vector<Exhibit> ProducerBugs();
// No single fault brings these out.
std::vector<Exhibit> RecoveryBugs();

}  // namespace bug_zoo

#endif  // EXAMPLES_BUG_ZOO_ZOO_H_
