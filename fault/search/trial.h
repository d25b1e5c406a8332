// Runs a scenario and judges it, in this process.

#ifndef FAULT_SEARCH_TRIAL_H_
#define FAULT_SEARCH_TRIAL_H_

#include <functional>
#include <memory>
#include <optional>

#include "fault/check/judge.h"
#include "fault/search/job.h"
#include "fault/search/mix.h"

namespace ksim::fault {

// Hears how a run goes, so that something is known if it never ends.
class Witness {
 public:
  virtual ~Witness() = default;

  // `history` is null once the run is over.
  virtual void OnRun(uint64_t /*seed*/, const History* /*history*/) {}
  virtual void OnFired(const Fired& /*fault*/) {}
};

class Laboratory {
 public:
  // All three must outlive it.
  Laboratory(const Scenario& scenario, const SearchOptions& options, Witness& witness);

  // The first call also runs the scenario without faults, to learn what to expect.
  Outcome Run(const Job& job);

 private:
  class Trial;

  void Learn();
  Outcome Survey(const Job& job);
  Outcome RunOnce(const Job& job);
  Outcome RunTwice(Job job);

  const Scenario& scenario_;
  const SearchOptions& options_;
  Witness& witness_;
  Judge judge_;
  Census census_;
  Mix mix_;
  bool learnt_ = false;
  std::optional<Outcome> plain_failure_;
};

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_TRIAL_H_
