#include "fault/search/search.h"

#include <algorithm>
#include <limits>
#include <ostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "fault/phrases.h"
#include "fault/search/shrink.h"
#include "fault/search/trial.h"
#include "fault/search/workers.h"
#include "fmt/format.h"

namespace ksim::fault {
namespace {

constexpr absl::Duration kProgressInterval = absl::Seconds(5);

void Require(bool holds, std::string_view mistake) {
  if (!holds) throw SimulationError(absl::StrCat("cannot search: ", mistake));
}

// Gives a search its jobs.
class Campaign {
 public:
  Campaign(const Scenario& scenario, const SearchOptions& options, const Conduct& conduct)
      : options_(options), conduct_(conduct), workers_(scenario, options) {
    constexpr int kMostWorkers = 1024;
    Require(options.seeds > 0, "seeds must be at least 1");
    Require(options.seeds - 1 <= std::numeric_limits<uint64_t>::max() - options.first_seed,
            "the last seed is beyond 2^64 - 1");
    Require(options.budget > absl::ZeroDuration(), "the budget must be more than no time");
    Require(options.most_faults > 0, "most_faults must be at least 1");
    Require(options.workers >= 0 && options.workers <= kMostWorkers, "workers must be 0 to 1024");
    Require(conduct.shard < conduct.shards, "shards are numbered from 0");
    const Simulation refuses_bad_settings(options.cluster);
    survey_ = workers_.Run({Job::kSurvey, options.first_seed});
    Require(survey_.mistake.empty(), survey_.mistake);
    Require(options.mode != Mode::kKillEverywhere || survey_.failed() || !survey_.kills.empty(),
            "no process reads anything, so none could resume after a kill");
  }

  Workers& workers() { return workers_; }
  const Outcome& survey() const { return survey_; }
  absl::Duration elapsed() const { return absl::Now() - start_; }

  void Run(bool tallied, absl::FunctionRef<bool(Outcome)> take) {
    uint64_t index = conduct_.shard;
    workers_.Run(
        [&] {
          std::optional<Job> job = JobAt(std::exchange(index, index + conduct_.shards));
          if (job) job->tallied = tallied;
          return job;
        },
        [&](const Job& /*job*/, Outcome outcome) { return take(std::move(outcome)); });
  }

 private:
  std::optional<Job> JobAt(uint64_t index) const {
    if (index > conduct_.shard && elapsed() >= options_.budget) return std::nullopt;
    if (options_.mode == Mode::kKillEverywhere) {
      if (index >= survey_.kills.size()) return std::nullopt;
      return Job{Job::kListed, options_.first_seed, {survey_.kills[index]}};
    }
    if (index >= options_.seeds && options_.budget == absl::InfiniteDuration()) return std::nullopt;
    return Job{.plan = Job::kRandom,
               .seed = options_.first_seed + index,
               .twice = options_.mode == Mode::kDeterminism};
  }

  const SearchOptions& options_;
  const Conduct conduct_;
  const absl::Time start_ = absl::Now();
  Workers workers_;
  Outcome survey_;
};

Finding ToFinding(Outcome outcome, size_t faults_before_shrinking) {
  Finding finding{std::move(outcome.promise), std::move(outcome.detail), std::move(outcome.story),
                  outcome.seed};
  for (Fired& fault : outcome.fired) finding.faults.push_back(std::move(fault.spec));
  finding.faults_before_shrinking = faults_before_shrinking;
  finding.trace = std::move(outcome.trace);
  return finding;
}

Finding Investigate(Outcome failure, Workers& workers, const SearchOptions& options) {
  const size_t faults = failure.fired.size();
  const bool twice = failure.promise == promise::kDeterminism;
  const auto run = [&](Job job) {
    job.twice |= twice;
    return workers.Run(job);
  };
  // Each rerun of a hang takes its whole timeout, which is better spent on shrinking.
  if (failure.promise != promise::kNoHang) {
    const Job again{Job::kListed, failure.seed, failure.fired};
    if (run(again).promise != failure.promise) {
      Outcome compared = run({.seed = failure.seed, .faults = failure.fired, .twice = true});
      absl::StrAppend(&failure.detail, "\n  It did not happen again with the same faults");
      if (compared.promise == promise::kDeterminism)
        absl::StrAppend(&failure.story, "Also, ", compared.detail, ":\n", compared.story);
      return ToFinding(std::move(failure), faults);
    }
  }
  failure = Shrink(std::move(failure), run, options.shrink_budget);
  if (failure.trace.empty())
    failure.trace = run({.seed = failure.seed, .faults = failure.fired, .traced = true}).trace;
  return ToFinding(std::move(failure), faults);
}

void Count(const Outcome& outcome, SearchResult& result) {
  ++result.runs;
  result.failures += outcome.failed() ? 1 : 0;
  for (const Fired& fault : outcome.fired) {
    ++result.fired[fault.spec.kind];
    ++result.faults;
    result.busy_faults += fault.busy ? 1 : 0;
  }
}

std::string CsvField(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

}  // namespace

SearchResult Search(const Scenario& scenario, const SearchOptions& options,
                    const Conduct& conduct) {
  Campaign campaign(scenario, options, conduct);
  SearchResult result{.demands = campaign.survey().demands};
  std::optional<Outcome> failure;
  absl::Duration next_report = kProgressInterval;
  const auto take = [&](Outcome outcome) {
    Count(outcome, result);
    if (conduct.progress != nullptr && campaign.elapsed() >= next_report) {
      next_report = campaign.elapsed() + kProgressInterval;
      *conduct.progress << fmt::format("{:.0f} s: {} runs, {} faults, {} failures\n",
                                       absl::ToDoubleSeconds(campaign.elapsed()), result.runs,
                                       result.faults, result.failures)
                        << std::flush;
    }
    if (outcome.failed() && conduct.progress != nullptr)
      *conduct.progress << "Seed " << outcome.seed << " breaks " << outcome.promise << "\n"
                        << std::flush;
    if (outcome.failed() && !failure) failure = std::move(outcome);
    return !failure || conduct.keep_going;
  };
  if (campaign.survey().failed()) {
    take(campaign.survey());
  } else {
    campaign.Run(/*tallied=*/false, take);
  }
  result.elapsed = campaign.elapsed();
  if (failure) result.finding = Investigate(*std::move(failure), campaign.workers(), options);
  return result;
}

std::optional<Finding> Reproduce(const Scenario& scenario, const SearchOptions& options,
                                 uint64_t seed, const std::vector<Spec>& faults) {
  Job job{.seed = seed, .twice = options.mode == Mode::kDeterminism, .traced = true};
  for (const Spec& spec : faults) job.faults.push_back({spec});
  Witness nobody;
  Outcome outcome = Laboratory(scenario, options, nobody).Run(job);
  if (outcome.failed()) return ToFinding(std::move(outcome), 0);
  // Otherwise a script that has gone stale would pass for a fix.
  for (const Spec& spec : faults) {
    const auto phrase = [](const Fired& fault) { return ToString(fault.spec); };
    if (std::ranges::count(outcome.fired, ToString(spec), phrase) == 0)
      throw SimulationError("a fault never fired: " + ToString(spec));
  }
  return std::nullopt;
}

void Sweep(const std::vector<Axis>& axes,
           const std::function<void(Simulation&, const Config&)>& scenario,
           const SearchOptions& options, std::ostream& csv) {
  std::vector<Config> combinations(1);
  for (const Axis& axis : axes) {
    Require(!axis.values.empty(), absl::StrCat("the axis ", axis.name, " has no values"));
    Require(!combinations[0].contains(axis.name), absl::StrCat("two axes are named ", axis.name));
    csv << CsvField(axis.name) << ",";
    for (const Config& earlier : std::exchange(combinations, {})) {
      for (const std::string& value : axis.values)
        combinations.push_back(Merged(earlier, {{axis.name, value}}));
    }
  }
  csv << "seed,faults,lost_writes,lost,duplicated,recovery_s,broken_promise\n";
  for (const Config& values : combinations) {
    std::string start;
    for (const Axis& axis : axes) absl::StrAppend(&start, CsvField(values.at(axis.name)), ",");
    const Scenario bound = [&](Simulation& sim) { scenario(sim, values); };
    Campaign campaign(bound, options, {});
    Require(!campaign.survey().failed(),
            absl::StrCat("the row ", start, " fails without faults: ", campaign.survey().detail));
    campaign.Run(/*tallied=*/true, [&](const Outcome& run) {
      csv << fmt::format("{}{},{},{},{},{},{:.3f},{}\n", start, run.seed, run.fired.size(),
                         run.lost_writes, run.lost, run.duplicated,
                         absl::ToDoubleSeconds(run.recovery), CsvField(run.promise));
      return true;
    });
  }
  Require(!csv.flush().fail(), "the CSV cannot be written");
}

std::ostream& operator<<(std::ostream& out, const Finding& finding) {
  out << "Broken promise: " << finding.promise << "\n  " << finding.detail << "\n";
  out << "Seed " << finding.seed << " does it ";
  if (finding.faults.empty()) {
    out << "without any fault.\n";
  } else if (finding.faults.size() < finding.faults_before_shrinking) {
    out << "with " << finding.faults.size() << " of its " << finding.faults_before_shrinking
        << " faults:\n";
  } else {
    out << "with:\n";
  }
  for (const Spec& spec : finding.faults) out << "  " << ToString(spec) << "\n";
  if (!finding.story.empty()) out << "What happened:\n" << finding.story;
  return out;
}

std::ostream& operator<<(std::ostream& out, const SearchResult& result) {
  out << fmt::format("{} runs in {:.1f} s, with {} faults; {} struck a transaction or rebalance.\n",
                     result.runs, absl::ToDoubleSeconds(result.elapsed), result.faults,
                     result.busy_faults);
  const auto tally = [](std::string* text, const auto& entry) {
    absl::StrAppend(text, KindName(entry.first), " ", entry.second);
  };
  if (!result.fired.empty()) out << "Fired: " << absl::StrJoin(result.fired, ", ", tally) << "\n";
  if (!result.demands.empty()) out << "Demanded, besides Kafka's own promises:\n" << result.demands;
  return out;
}

}  // namespace ksim::fault
