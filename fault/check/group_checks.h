// Whether consumer groups come through faults reading and committing as they do without.

#ifndef FAULT_CHECK_GROUP_CHECKS_H_
#define FAULT_CHECK_GROUP_CHECKS_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "fault/check/ledger.h"
#include "fault/check/violation.h"

namespace ksim::fault {

// What each group does with each topic in every run without faults.
class GroupHabits {
 public:
  void Learn(const Ledger& ledger);
  // Progress and commits.
  std::vector<Violation> Check(const Ledger& ledger) const;

 private:
  struct Habits {
    bool reads_all = true;
    bool commits_promptly = true;
    bool commits_one_short = true;
  };

  std::map<std::pair<std::string, std::string>, Habits> habits_;
  bool learnt_ = false;
};

// The longest time from the end of a fault until every group had been given all that was written
// before that end.
absl::Duration RecoveryTime(const Ledger& ledger);

}  // namespace ksim::fault

#endif  // FAULT_CHECK_GROUP_CHECKS_H_
