// The one record of a run, which matchers, stories and traces all read.
//
//   for (const auto& commit : sim.history().All<ksim::event::Committed>()) ...
//
// It holds what changed something, so idle fetches and heartbeats cost nothing. Nothing is
// formatted until it is asked for.

#ifndef SIM_HISTORY_HISTORY_H_
#define SIM_HISTORY_HISTORY_H_

#include <deque>
#include <functional>
#include <iosfwd>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sim/history/events.h"  // IWYU pragma: export

namespace ksim {
namespace sim {
class Scheduler;
}  // namespace sim

inline constexpr int kTraceVersion = 1;

// An event's fields, with its time.
template <typename What>
struct Timed : What {
  absl::Duration time;
};

class History {
 public:
  explicit History(const sim::Scheduler& clock) : clock_(clock) {}
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  const std::deque<Event>& events() const { return events_; }

  template <typename What>
  std::vector<Timed<What>> All() const {
    std::vector<Timed<What>> found;
    for (const Event& event : events_) {
      if (const What* what = std::get_if<What>(&event.what)) found.push_back({*what, event.time});
    }
    return found;
  }

  // The details that processes gave to Env::Emit under `name`, in order.
  std::vector<std::string> Emitted(std::string_view name) const;
  // How often one group was handed each offset, for the group that was handed it most often.
  // Consumers without a group do not count.
  std::map<Offset, int> DeliveryCounts(const TopicPartition& partition) const;

  // One JSON object a line, the same for one seed in every process and build.
  void WriteTrace(std::ostream& out) const;

  // The simulator's calls.
  void Record(decltype(Event::what)&& what);
  // For a run that has no end.
  void Forget() { events_.clear(); }
  int64_t NumberTransaction() { return ++transactions_; }
  std::string_view Intern(std::string_view name);
  event::Partition Intern(const TopicPartition& partition) {
    return {Intern(partition.topic), partition.partition};
  }

 private:
  const sim::Scheduler& clock_;
  std::deque<Event> events_;
  std::set<std::string, std::less<>> names_;
  int64_t transactions_ = 0;
};

// One line, such as: 3.012s committed group=billing partition=orders/0 offset=2
std::ostream& operator<<(std::ostream& out, const Event& event);
// The latest events, less those of Kafka's internal topics.
std::ostream& operator<<(std::ostream& out, const History& history);

}  // namespace ksim

#endif  // SIM_HISTORY_HISTORY_H_
