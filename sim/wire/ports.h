// Opens TCP ports on a simulation's brokers, for Kafka clients in any language:
//
//   ksim::Simulation sim({.real_time = true});
//   ksim::Ports ports(sim);
//   ports.ServeWhile([&] { RunMyService(ports.bootstrap_servers()); });
//
// While the ports are open, the simulation's clock follows the wall clock, and a run is not
// deterministic. Clients are served whenever the simulation runs, and faults act on them too.

#ifndef SIM_WIRE_PORTS_H_
#define SIM_WIRE_PORTS_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sim/simulation.h"  // IWYU pragma: export

namespace ksim {

struct PortOptions {
  // Broker 1's; the others count up from it. With 0, each broker gets any free port.
  int port = 0;
  // An IP address. There is no authentication, so only loopback is safe.
  std::string bind = "127.0.0.1";
  // Where clients are told to connect, if not where the brokers listen.
  std::string advertised_host{};
  int advertised_port = 0;
  // Without it, memory holds only what the logs retain, however long the run.
  bool keep_history = true;
  // Told why a client's connection was closed.
  std::function<void(std::string_view line)> log{};
};

class Ports {
 public:
  // `sim` must have been made with `real_time`, and must outlive this. Throws a SimulationError if
  // a port cannot be opened.
  explicit Ports(Simulation& sim, const PortOptions& options = {});
  Ports(const Ports&) = delete;
  Ports& operator=(const Ports&) = delete;
  // Closes the ports and their connections. Time is virtual again.
  ~Ports();

  // As advertised.
  std::string bootstrap_servers() const;
  // Where brokers 1, 2, ... listen.
  std::vector<int> numbers() const;

  // Calls `clients` on a new thread, and runs the simulation on this one until it has returned.
  void ServeWhile(const std::function<void()>& clients);
  // How `clients`, or its threads, may touch the simulation: waits until the simulation's thread
  // has called `action`, which may itself run the simulation.
  void Do(const std::function<void()>& action);

 private:
  class Server;

  std::unique_ptr<Server> server_;
};

}  // namespace ksim

#endif  // SIM_WIRE_PORTS_H_
