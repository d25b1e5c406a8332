// The ksim program.

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <system_error>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "cli/demo.h"
#include "cli/report.h"
#include "cli/serve.h"

namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

// `bazel run` starts a program somewhere else than where its user stands.
std::filesystem::path AsTheUserMeantIt(const std::string& path) {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  return std::filesystem::path(directory == nullptr ? "" : directory) / path;
}

int CannotWrite(const std::string& path, int status) {
  std::cerr << "ksim: cannot write " << path << ": " << std::generic_category().message(errno)
            << "\n";
  return status;
}

int Demo(uint64_t seed, const std::string& trace_path) {
  std::ofstream trace;
  if (!trace_path.empty()) trace.open(AsTheUserMeantIt(trace_path));
  if (!trace) return CannotWrite(trace_path, kBadUsage);
  ksim::Simulation sim({.seed = seed});
  int status = 0;
  try {
    ksim::cli::RunDemo(sim, std::cout);
  } catch (const ksim::SimulationError& error) {
    std::cerr << "ksim: " << error.what() << "\n";
    status = kFailed;
  }
  if (trace_path.empty()) return status;
  sim.history().WriteTrace(trace);
  return trace.flush() ? status : CannotWrite(trace_path, kFailed);
}

int RunServer(ksim::cli::ServeOptions options) {
  if (!options.properties_file.empty())
    options.properties_file = AsTheUserMeantIt(options.properties_file);
  try {
    ksim::cli::Serve(options);
  } catch (const ksim::SimulationError& error) {
    std::cerr << "ksim: " << error.what() << "\n";
    return kFailed;
  }
  return 0;
}

CLI::App* AddServe(CLI::App& app, ksim::cli::ServeOptions& options) {
  CLI::App* serve = app.add_subcommand("serve",
                                       "Serve Kafka's protocol to any client until Ctrl-C. Prints "
                                       "the bootstrap address once it is ready.");
  serve
      ->add_option("--port", options.ports.port,
                   "The first broker's port; the others count up. 0 picks free ports.")
      ->capture_default_str();
  serve->add_option("--brokers", options.brokers, "How many brokers.")->capture_default_str();
  serve->add_option("--topic", options.topics, "Create a topic. May be repeated.")
      ->option_text("NAME[:PARTITIONS[:REPLICAS]]");
  serve->add_option("--set", options.properties, "Set a broker property. May be repeated.")
      ->option_text("KEY=VALUE");
  serve->add_option("--properties", options.properties_file, "Read broker properties from FILE.")
      ->option_text("FILE");
  serve
      ->add_option("--bind", options.ports.bind,
                   "The IP address to listen on. There is no authentication.")
      ->capture_default_str();
  serve
      ->add_option("--advertise", options.ports.advertised_host,
                   "The host that clients are told to connect to.")
      ->option_text("HOST");
  serve
      ->add_option("--advertise-port", options.ports.advertised_port,
                   "The first port that they are told, if ports are mapped.")
      ->option_text("PORT");
  return serve;
}

int Report(const std::string& trace, const std::string& output) {
  const std::filesystem::path page = output.empty()
                                         ? AsTheUserMeantIt(trace).replace_extension(".html")
                                         : AsTheUserMeantIt(output);
  const absl::Status status = ksim::cli::WriteReport(AsTheUserMeantIt(trace), page);
  if (!status.ok()) {
    std::cerr << "ksim: " << status.message() << "\n";
    return kBadUsage;
  }
  std::cout << page.string() << "\n";
  return 0;
}

std::string CheckSeed(const std::string& text) {
  uint64_t seed = 0;
  return absl::SimpleAtoi(text, &seed) ? "" : "a seed is a whole number from 0 to 2^64 - 1";
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("A deterministic Kafka simulator.", "ksim");
  app.require_subcommand(1);
  app.failure_message(CLI::FailureMessage::help);

  uint64_t seed = 1;
  std::string trace;
  CLI::App* demo = app.add_subcommand(
      "demo", "Run applications through an outage, a commit race and a poison pill.");
  demo->add_option("--seed", seed, "Picks the latencies and the order of threads.")
      ->check(CheckSeed)
      ->capture_default_str();
  demo->add_option("--trace", trace, "Write the whole history to FILE, as JSON Lines.")
      ->option_text("FILE");

  std::string page;
  CLI::App* report = app.add_subcommand("report", "Draw a trace as a timeline, in one HTML file.");
  report->add_option("TRACE", trace, "From demo --trace, or from a test that failed.")->required();
  report->add_option("-o,--output", page, "The page; by default TRACE, ending in .html.")
      ->option_text("FILE");

  ksim::cli::ServeOptions serve_options;
  const CLI::App* serve = AddServe(app, serve_options);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (serve->parsed()) return RunServer(serve_options);
  if (report->parsed()) return Report(trace, page);
  return Demo(seed, trace);
}
