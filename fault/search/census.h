// What a scenario does without faults, which tells a search where to aim.

#ifndef FAULT_SEARCH_CENSUS_H_
#define FAULT_SEARCH_CENSUS_H_

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fault/injector.h"

namespace ksim::fault {

// A kind of site, whichever process comes by.
struct Place {
  Trigger::Type type;
  Request request = Request::kProduce;
  std::string point{};

  friend auto operator<=>(const Place&, const Place&) = default;
};

// Numbers sites as a trigger does.
class SiteCounter {
 public:
  struct Entry {
    Place place;
    std::string process;
    const Process* owner;  // Null for a broker, and for the test's own clients.
    int count = 0;

    // For the latest visit.
    Trigger trigger() const;
    // Whether a search may strike here.
    bool open() const {
      return owner != nullptr ? !owner->spared() : process.starts_with("broker-");
    }
  };

  const Entry& Count(sim::World& world, const Site& site);

 private:
  // A kind of request has only a few processes and points, so these lists are short.
  std::map<std::pair<Trigger::Type, Request>, std::vector<Entry>> entries_;
};

struct Census {
  std::map<Place, std::vector<sim::Time>> visits;
  std::vector<Trigger> sites;  // Every visit of a process.
  sim::Time horizon{0};        // When the last work was done.

  std::vector<std::string> processes;
  // Those that read a topic, a dependency or a disk. Any other has nothing to resume from.
  std::set<std::string> resumable;
  std::set<std::string> disk_users;
  std::vector<std::string> dependencies;
  std::vector<std::string> partitions;
  std::vector<std::string> inputs;       // Topics that the test writes.
  std::vector<std::string> coordinated;  // Groups and transactional ids.
  // The groups whose coordinators must not be deposed while clients still reach them. With none,
  // any broker may be, for any time.
  std::set<std::string> guarded_groups;
  // Whether every topic promises to outlive the loss of one broker's data.
  bool replicated = true;
};

class CensusTaker final : public Injector::Director {
 public:
  explicit CensusTaker(sim::World& world) : world_(world) {}

  std::optional<Spec> OnSite(const Site& site) override;
  // At the end of the run.
  Census Finish() &&;

 private:
  void SurveyHistory();
  void SurveyTopics();

  sim::World& world_;
  SiteCounter counter_;
  Census census_;
};

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_CENSUS_H_
