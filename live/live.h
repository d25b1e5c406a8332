// Runs code written against Env on real Kafka, with real threads, clock and files.
//
//   int main(int argc, char** argv) { return ksim::live::Main(argc, argv, Billing); }
//
// docs/live.md has the details.

#ifndef LIVE_LIVE_H_
#define LIVE_LIVE_H_

#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "kafka/env.h"

namespace ksim::live {

struct Options {
  // Gets each log line, from any thread, in place of stderr. It must not call a Kafka client.
  std::function<void(Severity, std::string_view)> log{};
};

// For a service that owns its main. `config` is checked, and lies under every client's own;
// `bootstrap.servers` defaults to localhost:9092. Connects to nothing until a client is made.
absl::StatusOr<std::unique_ptr<Env>> NewEnv(const Config& config, Options options = {});

// The whole of a main function, for the command line `PROGRAM [FILE.properties]`. Checks that a
// broker answers, then runs `application`. SIGINT or SIGTERM requests a stop, and a second one
// kills. Returns 0, or prints the failure and returns 1.
int Main(int argc, char** argv, const Application& application);

// Gets the file's settings and erases those that are the application's own. What is left must be
// client settings.
using ApplicationFactory = std::function<absl::StatusOr<Application>(Config&)>;
int Main(int argc, char** argv, const ApplicationFactory& factory);

}  // namespace ksim::live

#endif  // LIVE_LIVE_H_
