#include "fault/search/trial.h"

#include <algorithm>
#include <exception>
#include <map>
#include <sstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "fault/check/log_checks.h"
#include "fault/search/random_faults.h"

namespace ksim::fault {
namespace {

constexpr uint64_t kPlainRuns = 3;

// Fires each fault at the first site like its own that comes at about its time.
class RetimedFaults final : public Injector::Director {
 public:
  RetimedFaults(sim::World& world, std::vector<Fired> faults)
      : world_(world), faults_(std::move(faults)) {
    std::erase_if(faults_, [&](const Fired& fault) {
      if (fault.spec.trigger.type != Trigger::kAt) return false;
      Injector::Of(world).Add(fault.spec, Source::kSearch);
      return true;
    });
  }

  std::optional<Spec> OnSite(const Site& site) override {
    const SiteCounter::Entry& entry = counter_.Count(world_, site);
    const absl::Duration soon = sim::ToAbsl(world_.scheduler().now()) + absl::Milliseconds(1);
    const auto due = std::ranges::find_if(faults_, [&](const Fired& fault) {
      const Trigger& trigger = fault.spec.trigger;
      const std::string& process = trigger.process.empty() ? fault.spec.target : trigger.process;
      return fault.time <= soon && process == entry.process &&
             Place{trigger.type, trigger.request, trigger.point} == entry.place;
    });
    if (due == faults_.end()) return std::nullopt;
    Spec spec = std::move(due->spec);
    faults_.erase(due);
    spec.trigger = entry.trigger();
    return spec;
  }

 private:
  sim::World& world_;
  std::vector<Fired> faults_;
  SiteCounter counter_;
};

// Changes timing and batching in a way that no application should mind.
class Nudge final : public Injector::Director {
 public:
  // Without a delay for each start, it slows the network.
  Nudge(sim::World& world, absl::Duration delay) : world_(world), delay_(delay) {}

  void OnCreated(Process& process) override {
    Injector& injector = Injector::Of(world_);
    if (delay_ > absl::ZeroDuration()) {
      injector.Add({.kind = Kind::kStall, .target = process.name(), .duration = delay_},
                   Source::kSearch);
      return;
    }
    // Uneven, so that partitions and processes overtake each other.
    for (BrokerId broker = 1; broker <= world_.cluster().size(); ++broker) {
      injector.Add({Kind::kSlowLink, process.name(), sim::Transport::BrokerName(broker),
                    absl::Milliseconds(random_.Below(60))},
                   Source::kSearch);
    }
  }

 private:
  sim::World& world_;
  const absl::Duration delay_;
  sim::Random random_ = world_.scheduler().seed().Fork("nudge");
};

// Follows the history, to tell whether a transaction or a rebalance is under way.
class Activity {
 public:
  bool Busy(const History& history) {
    for (; next_ < history.events().size(); ++next_) {
      const auto& what = history.events()[next_].what;
      if (const auto* group = std::get_if<event::GroupChanged>(&what))
        groups_[group->group] = group->state != "Stable" && group->members > 0;
      if (const auto* change = std::get_if<event::TransactionChanged>(&what))
        transactions_[change->transactional_id] =
            change->state == "Ongoing" || change->state.starts_with("Prepare");
    }
    const auto busy = [](const auto& entry) { return entry.second; };
    return std::ranges::any_of(groups_, busy) || std::ranges::any_of(transactions_, busy);
  }

 private:
  size_t next_ = 0;
  std::map<std::string_view, bool> groups_;
  std::map<std::string_view, bool> transactions_;
};

bool FailsTheApplication(const Fired& fault) {
  const Kind kind = fault.spec.kind;
  return (kind >= Kind::kFillDisk && kind <= Kind::kSkewClock) || kind == Kind::kFailPoint ||
         ActsOnDependency(kind);
}

bool MayHeal(const Violation& violation) {
  constexpr std::string_view kFinal[] = {promise::kDurability, promise::kIsolation,
                                         promise::kAtomicity, promise::kNoDuplicate,
                                         promise::kCommits};
  return std::ranges::count(kFinal, violation.promise) == 0;
}

Violation FromError(const SimulationError& error) {
  const std::string_view text = error.what();
  return {absl::StrContains(text, "\" crashed: ")      ? promise::kNoCrash
          : absl::StrContains(text, "\" never blocks") ? promise::kNoHang
                                                       : promise::kProgress,
          std::string(text.substr(0, text.rfind("\n  (seed ")))};
}

std::string TraceOf(const History& history) {
  std::ostringstream trace;
  history.WriteTrace(trace);
  return std::move(trace).str();
}

}  // namespace

// One simulation.
class Laboratory::Trial final : Injector::Director {
 public:
  Trial(const Laboratory& laboratory, uint64_t seed)
      : laboratory_(laboratory), sim_(laboratory.options_.cluster.WithSeed(seed)) {
    outcome_.seed = seed;
    injector().Supervise();
    injector().SetDirector(this);
    laboratory_.witness_.OnRun(seed, &sim_.history());
  }

  ~Trial() override {
    world().TakeLooseEnds();
    injector().SetDirector(nullptr);
    laboratory_.witness_.OnRun(outcome_.seed, nullptr);
  }

  sim::World& world() { return sim_.world(); }
  Injector& injector() { return Injector::Of(world()); }
  const Ledger& ledger() { return ledger_ ? *ledger_ : ledger_.emplace(world()); }

  template <typename Chooser, typename... Arguments>
  Chooser& Direct(Arguments&&... arguments) {
    chooser_ = std::make_unique<Chooser>(world(), std::forward<Arguments>(arguments)...);
    return static_cast<Chooser&>(*chooser_);
  }

  // Runs the scenario until it has settled. False if it did not get there, or an assertion failed.
  bool Play() {
    return Guarded([&] {
      laboratory_.scenario_(sim_);
      if (world().settled()) return;
      // Most runs pass without the wait, and Judged gives it to the others.
      injector().SetPatience(sim::Time(0));
      sim_.Settle();
      may_linger_ = true;
    });
  }

  // Lets timers of the application's own run out, which Settle cannot see. Not after a scenario
  // that has settled by itself, whose processes may refer to its local variables.
  bool Linger() {
    return !std::exchange(may_linger_, false) || Guarded([&] {
      ledger_.reset();
      injector().SetPatience(kPatience);
      sim_.RunFor(sim::ToAbsl(kPatience));
      sim_.Settle();
    });
  }

  // A stock checker's finding comes first, since it has a story.
  Outcome Judged(const Job& job) {
    std::optional<Violation> violation = Check();
    if (may_linger_ && (job.tallied || (violation && MayHeal(*violation)))) {
      Linger();
      violation = Check();
    }
    if (!violation) violation = CheckLooseEnds();
    if (job.tallied) Tally();
    if (violation) {
      Story story = Tell(sim_.history(), *violation);
      outcome_.promise = violation->promise;
      outcome_.detail = violation->detail;
      outcome_.story = std::move(story.text);
      world().history().Record(event::Violated{outcome_.promise, outcome_.detail, story.since});
    }
    if (job.traced) outcome_.trace = TraceOf(sim_.history());
    return std::move(outcome_);
  }

 private:
  std::optional<Spec> OnSite(const Site& site) override {
    return chooser_ ? chooser_->OnSite(site) : std::nullopt;
  }
  void OnCreated(Process& process) override {
    if (chooser_) chooser_->OnCreated(process);
  }
  void OnFired(const Spec& spec) override {
    outcome_.fired.push_back({spec, sim_.now(), activity_.Busy(sim_.history())});
    laboratory_.witness_.OnFired(outcome_.fired.back());
    if (chooser_) chooser_->OnFired(spec);
  }

  bool Guarded(absl::FunctionRef<void()> run) {
    try {
      run();
      settled_ = true;
    } catch (const SimulationError& error) {
      mishap_ = FromError(error);
      settled_ = false;
    } catch (const std::exception& error) {
      mishap_ = {promise::kAssertion, error.what()};
      settled_ = world().settled();
    }
    return !mishap_;
  }

  std::optional<Violation> Check() {
    const bool outside_failed = std::ranges::any_of(outcome_.fired, FailsTheApplication);
    if (settled_) {
      if (auto violation = laboratory_.judge_.Check(ledger(), outside_failed)) return violation;
    }
    if (mishap_) return mishap_;
    for (const auto& [name, check] : world().checkers()) {
      if (std::ranges::count(laboratory_.options_.ignore, name) > 0) continue;
      if (const absl::Status status = check(sim_); !status.ok())
        return Violation{name, std::string(status.message())};
    }
    return std::nullopt;
  }

  // The search's faults may have kept the test's own from firing.
  std::optional<Violation> CheckLooseEnds() {
    for (std::string& loose : world().TakeLooseEnds()) {
      if (outcome_.fired.empty() || !loose.starts_with("a fault never fired"))
        return Violation{promise::kProgress, std::move(loose)};
    }
    return std::nullopt;
  }

  void Tally() {
    const fault::Tally tally = laboratory_.judge_.Count(ledger());
    outcome_.lost_writes = CountLostWrites(ledger());
    outcome_.lost = tally.lost;
    outcome_.duplicated = tally.duplicated;
    outcome_.recovery = RecoveryTime(ledger());
  }

  const Laboratory& laboratory_;
  std::unique_ptr<Injector::Director> chooser_;
  Simulation sim_;
  Activity activity_;
  std::optional<Ledger> ledger_;
  std::optional<Violation> mishap_;
  bool settled_ = false;
  bool may_linger_ = false;
  Outcome outcome_;
};

Laboratory::Laboratory(const Scenario& scenario, const SearchOptions& options, Witness& witness)
    : scenario_(scenario),
      options_(options),
      witness_(witness),
      judge_({options.exactly_once, options.at_least_once, options.at_most_once, options.in_order,
              options.ignore}) {}

Outcome Laboratory::Run(const Job& job) {
  if (!std::exchange(learnt_, true)) Learn();
  if (plain_failure_) return *plain_failure_;
  if (job.plan == Job::kSurvey) return Survey(job);
  return job.twice ? RunTwice(job) : RunOnce(job);
}

void Laboratory::Learn() {
  int64_t unread = 0;
  for (uint64_t seed = 1; seed <= kPlainRuns; ++seed) {
    Trial trial(*this, seed);
    CensusTaker* taker = seed == 1 ? &trial.Direct<CensusTaker>() : nullptr;
    const bool played = trial.Play();
    if (taker != nullptr) census_ = std::move(*taker).Finish();
    if (played && trial.Linger()) judge_.Learn(trial.ledger());
    if (Outcome outcome = trial.Judged({}); outcome.failed()) {
      plain_failure_ = std::move(outcome);
      plain_failure_->trace = TraceOf(trial.world().history());
      return;
    }
    unread = std::max(unread, trial.ledger().CountUnread());
  }
  mix_ = MixFor(options_, census_);
  if (AsksFor(options_, Kind::kIsolate)) census_.guarded_groups.clear();
  // A nudge that does harm teaches nothing. The search will come upon that harm again.
  uint64_t seed = kPlainRuns;
  for (const sim::Time delay : {sim::Time(0), census_.horizon / 5, census_.horizon}) {
    Trial trial(*this, ++seed);
    trial.Direct<Nudge>(sim::ToAbsl(delay));
    if (trial.Play() && trial.Linger() && trial.ledger().CountUnread() <= unread &&
        CheckLogs(trial.ledger()).empty())
      judge_.Learn(trial.ledger());
  }
}

Outcome Laboratory::Survey(const Job& job) {
  Outcome survey{.seed = job.seed, .demands = judge_.Describe()};
  Trial trial(*this, job.seed);
  CensusTaker& taker = trial.Direct<CensusTaker>();
  trial.Play();
  std::vector<std::string_view> checkers;
  for (const auto& [name, check] : trial.world().checkers()) {
    checkers.push_back(name);
    absl::StrAppend(&survey.demands, "  checker ", name, "\n");
  }
  survey.mistake = judge_.Validate(checkers).message();
  if (mix_.empty())
    survey.mistake = "none of the faults that the options allow has anything to act on";
  if (census_.processes.empty()) survey.mistake = "the scenario starts no process to search";
  if (options_.mode != Mode::kKillEverywhere) return survey;
  const Census census = std::move(taker).Finish();
  for (const Trigger& site : census.sites) {
    if (!census.resumable.contains(site.process)) continue;
    survey.kills.push_back(
        {{.target = site.process, .trigger = site, .duration = absl::Seconds(1)}});
  }
  return survey;
}

Outcome Laboratory::RunOnce(const Job& job) {
  Trial trial(*this, job.seed);
  if (job.plan == Job::kRandom) {
    trial.Direct<RandomFaults>(census_, mix_, options_.most_faults);
  } else if (job.plan == Job::kRetimed) {
    trial.Direct<RetimedFaults>(job.faults);
  } else {
    for (const Fired& fault : job.faults) trial.injector().Add(fault.spec, Source::kSearch);
  }
  trial.Play();
  return trial.Judged(job);
}

Outcome Laboratory::RunTwice(Job job) {
  const bool wants_trace = std::exchange(job.traced, true);
  Outcome outcome = RunOnce(job);
  const std::string again = RunOnce(job).trace;
  if (again != outcome.trace) {
    const std::vector<std::string_view> first = absl::StrSplit(outcome.trace, '\n');
    const std::vector<std::string_view> second = absl::StrSplit(again, '\n');
    // Both end with an empty line, so neither is the start of the other.
    const auto [one, other] = std::ranges::mismatch(first, second);
    const auto shown = [](std::string_view line) {
      constexpr size_t kMostShown = 400;
      return line.empty() ? "(the end of the run)" : line.substr(0, kMostShown);
    };
    outcome.promise = promise::kDeterminism;
    outcome.detail = absl::StrCat("two runs of one seed part ways at event ", one - first.begin(),
                                  ". Code has used a real clock, chance, an address or a static "
                                  "variable in place of its Env");
    outcome.story = absl::StrCat("  both:   ", shown(*std::prev(one)), "\n  first:  ", shown(*one),
                                 "\n  second: ", shown(*other), "\n");
  }
  if (!wants_trace) outcome.trace.clear();
  return outcome;
}

}  // namespace ksim::fault
