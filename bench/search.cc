// Searches one job, by default on one core, and ends with a line of figures. docs/search.md
// describes the jobs. It exits with 1 if a seed fails.

#include <sys/resource.h>

#include <iostream>
#include <map>
#include <string>

#include "CLI/CLI.hpp"
#include "bench/search_jobs.h"
#include "fmt/format.h"

namespace {

namespace fault = ksim::fault;

void PrintFigures(const fault::SearchResult& result) {
  double cpu_seconds = 0;
  int64_t peak_kib = 0;
  for (const int who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    cpu_seconds += absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                                         absl::DurationFromTimeval(usage.ru_stime));
    peak_kib = std::max<int64_t>(peak_kib, usage.ru_maxrss);
  }
  const auto ratio = [](auto a, auto b) {
    return b == 0 ? 0 : static_cast<double>(a) / static_cast<double>(b);
  };
  std::cout << fmt::format("seeds per CPU second {:.0f}, largest process {} MiB\n",
                           ratio(result.runs, cpu_seconds), peak_kib >> 10)
            << fmt::format("seeds/s {:.0f} faults/seed {:.2f} busy {:.2f} failures {}\n",
                           ratio(result.runs, absl::ToDoubleSeconds(result.elapsed)),
                           ratio(result.faults, result.runs),
                           ratio(result.busy_faults, result.faults), result.failures);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, fault::Scenario> jobs = {{"word_count", ksim::bench::WordCount},
                                                       {"plain", ksim::bench::PlainLoop},
                                                       {"join", ksim::bench::WindowedJoin},
                                                       {"cluster", ksim::bench::Cluster}};
  std::string job = "word_count";
  fault::SearchOptions options{.seeds = 1000, .workers = 1};
  bool stop = false;

  CLI::App app("Measures a fault search.");
  app.add_option("--first_seed", options.first_seed)
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app.add_option("--seeds", options.seeds)->check(CLI::PositiveNumber)->capture_default_str();
  app.add_option("--job", job)->check(CLI::IsMember(jobs))->capture_default_str();
  app.add_flag_callback("--plain", [&] { job = "plain"; }, "As --job plain.");
  app.add_flag_callback(
      "--harsh",
      [&] {
        options.also = {fault::Kind::kLoseDisk, fault::Kind::kScaleUp, fault::Kind::kSkewClock};
      },
      "Also lose disks, add instances and skew clocks.");
  app.add_flag("--stop", stop, "Stop at the first failure.");
  app.add_option("--workers", options.workers, "0 is one for each core.")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  try {
    const fault::SearchResult result =
        fault::Search(jobs.at(job), options, {.keep_going = !stop, .progress = &std::cerr});
    std::cout << result;
    if (result.finding) std::cout << *result.finding;
    PrintFigures(result);
    return result.failures == 0 ? 0 : 1;
  } catch (const ksim::SimulationError& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}
