// Runs jobs in child processes, which contain crashes and hangs, and are replaced before what
// killed code leaks can add up. Linux only.

#ifndef FAULT_SEARCH_WORKERS_H_
#define FAULT_SEARCH_WORKERS_H_

#include <list>
#include <optional>

#include "absl/functional/function_ref.h"
#include "fault/search/job.h"
#include "fault/search/options.h"

namespace ksim::fault {

class Workers {
 public:
  // Both must outlive it.
  Workers(const Scenario& scenario, const SearchOptions& options);
  ~Workers();

  // Runs the jobs that `next` gives, and hands their outcomes to `take` in the same order, until
  // `next` has no more or `take` returns false. A crash or a hang is an outcome like any other.
  void Run(absl::FunctionRef<std::optional<Job>()> next,
           absl::FunctionRef<bool(const Job&, Outcome)> take);
  Outcome Run(const Job& job);

 private:
  class Worker;
  struct Task;

  Worker* FindRoom();
  void AwaitNews();

  const Scenario& scenario_;
  const SearchOptions& options_;
  const size_t most_workers_;
  std::list<Worker> workers_;
};

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_WORKERS_H_
