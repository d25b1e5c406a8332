// How a simulation says that it, or the test that drives it, has gone wrong.

#ifndef SIM_ERROR_H_
#define SIM_ERROR_H_

#include <stdexcept>
#include <string>

namespace ksim {

// GoogleTest reports it as the test's failure.
class SimulationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// For what a Simulation finds in its destructor, where it cannot throw. By default the message is
// printed and the program ends with status 1; linking //testdriver makes it a test failure.
void SetFailureReporter(void (*report)(const std::string& message));

}  // namespace ksim

#endif  // SIM_ERROR_H_
