#include "cli/serve.h"

#include <sys/resource.h>

#include <csignal>
#include <iostream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "fmt/format.h"

namespace ksim::cli {
namespace {

Config BrokerProperties(const ServeOptions& options) {
  absl::StatusOr<Config> config =
      options.properties_file.empty() ? Config() : ReadProperties(options.properties_file);
  if (!config.ok()) throw SimulationError(std::string(config.status().message()));
  for (const std::string_view property : options.properties) {
    const size_t equals = property.find('=');
    if (equals == std::string_view::npos)
      throw SimulationError(fmt::format("--set takes KEY=VALUE, not \"{}\"", property));
    (*config)[std::string(absl::StripAsciiWhitespace(property.substr(0, equals)))] =
        absl::StripAsciiWhitespace(property.substr(equals + 1));
  }
  return *config;
}

void CreateTopic(Simulation& sim, const std::string& description) {
  const std::vector<std::string> parts = absl::StrSplit(description, ':');
  TopicOptions options;
  if (parts.size() > 3 || (parts.size() > 1 && !absl::SimpleAtoi(parts[1], &options.partitions)) ||
      (parts.size() > 2 && !absl::SimpleAtoi(parts[2], &options.replication_factor))) {
    throw SimulationError(
        fmt::format("--topic takes NAME[:PARTITIONS[:REPLICAS]], not \"{}\"", description));
  }
  sim.CreateTopic(parts[0], options);
}

// The usual limit of 1,024 files would cap the connections.
void AllowManyFiles() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

void Serve(const ServeOptions& options) {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  // Whoever read the address may have closed the pipe that the log goes to.
  std::signal(SIGPIPE, SIG_IGN);
  AllowManyFiles();

  Simulation sim(
      {.brokers = options.brokers, .broker_config = BrokerProperties(options), .real_time = true});
  for (const std::string& topic : options.topics) CreateTopic(sim, topic);
  PortOptions port_options = options.ports;
  port_options.keep_history = false;
  // One line for each kind of complaint: a log that nobody reads must not fill up and block.
  port_options.log = [told = std::set<std::string>()](std::string_view line) mutable {
    constexpr size_t kMostLines = 100;
    if (told.size() < kMostLines && told.emplace(line).second)
      std::cerr << "ksim: " << line << "\n";
  };
  Ports ports(sim, port_options);
  std::cout << ports.bootstrap_servers() << '\n' << std::flush;
  ports.ServeWhile([&] {
    int signal = 0;
    sigwait(&stop, &signal);
  });
}

}  // namespace ksim::cli
