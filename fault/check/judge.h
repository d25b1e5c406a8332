// Judges a run with faults, against Kafka's promises and against runs of the same test without.

#ifndef FAULT_CHECK_JUDGE_H_
#define FAULT_CHECK_JUDGE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "fault/check/expectation.h"
#include "fault/check/group_checks.h"
#include "fault/check/violation.h"

namespace ksim::fault {

// Each names topics, dependencies or emitted events; `ignore` names promises too.
struct Promises {
  std::vector<std::string> exactly_once;
  std::vector<std::string> at_least_once;
  std::vector<std::string> at_most_once;
  std::vector<std::string> in_order;
  std::vector<std::string> ignore;
};

// Whatever was promised.
struct Tally {
  int64_t lost = 0;
  int64_t duplicated = 0;
};

class Judge {
 public:
  explicit Judge(Promises promises) : promises_(std::move(promises)) {}

  // Takes the runs without faults, the plainest first.
  void Learn(const Ledger& ledger);
  // Fails if a promise names nothing, or cannot be checked. `checkers` may be ignored too.
  absl::Status Validate(const std::vector<std::string_view>& checkers) const;
  // For each output, a line that says what is demanded of it.
  std::string Describe() const;

  // `outside_failed` says that a dependency, disk or point has failed the application, which may
  // then have written something else in place of an effect.
  std::optional<Violation> Check(const Ledger& ledger, bool outside_failed) const;
  Tally Count(const Ledger& ledger) const;

 private:
  struct Terms {
    bool no_loss = false;
    bool no_duplicate = false;
    bool in_order = false;
    bool same_latest = false;
    bool declared = false;
  };

  class Hearing;

  Terms TermsOf(const OutputName& name, const Expectation& expected) const;

  const Promises promises_;
  GroupHabits groups_;
  std::map<OutputName, Expectation> expectations_;
  bool learnt_ = false;
};

}  // namespace ksim::fault

#endif  // FAULT_CHECK_JUDGE_H_
