// `ksim serve`: simulated brokers on TCP ports, until Ctrl-C.

#ifndef CLI_SERVE_H_
#define CLI_SERVE_H_

#include <string>
#include <vector>

#include "sim/wire/ports.h"

namespace ksim::cli {

struct ServeOptions {
  PortOptions ports{.port = 9092};
  int brokers = 1;
  std::string properties_file;
  std::vector<std::string> properties;  // KEY=VALUE, over the file's.
  std::vector<std::string> topics;      // NAME[:PARTITIONS[:REPLICAS]]
};

// Prints the bootstrap address once all is ready, and returns at SIGINT or SIGTERM. Call it before
// any thread is started. Throws a SimulationError that names what is wrong with the options.
void Serve(const ServeOptions& options);

}  // namespace ksim::cli

#endif  // CLI_SERVE_H_
