// Picks a run's faults from its seed, while it runs.
//
// A seed uses only some of the kinds, so that rare ones get runs to themselves. It aims a few
// faults at sites that the census has seen, and one that fires may bring on another, which strikes
// while the first lasts or during the recovery from it.

#ifndef FAULT_SEARCH_RANDOM_FAULTS_H_
#define FAULT_SEARCH_RANDOM_FAULTS_H_

#include <list>
#include <optional>
#include <string>

#include "fault/search/mix.h"

namespace ksim::fault {

class RandomFaults final : public Injector::Director {
 public:
  RandomFaults(sim::World& world, const Census& census, const Mix& mix, int most_faults);

  std::optional<Spec> OnSite(const Site& site) override;
  void OnFired(const Spec& spec) override;

 private:
  // A fault that waits for its site.
  struct Shot {
    Kind kind;
    const Place* place;  // Null for any that is not routine.
    int countdown;
    sim::Time not_before{0};
    sim::Time due = sim::kNever;  // From then on, the next visit will do.
  };

  void PickKinds(const Mix& mix);
  void AimFirst(Kind kind);
  void FireAt(Kind kind, sim::Time time);
  // `process` and `broker` are the two ends of the site, where it has them.
  std::optional<Spec> Draw(Kind kind, Trigger trigger, const std::string& process, BrokerId broker);
  std::string DrawProcess(Kind kind, const std::string& near);
  void DrawLink(Spec& spec, const std::string& process, BrokerId broker);
  bool CoordinatesAGroup(BrokerId id) const;
  absl::Duration DrawDuration();

  bool Chance(int percent) { return random_.Below(100) < percent; }
  const auto& OneOf(const auto& list) { return list[random_.Below(std::size(list))]; }
  template <typename T>
  T ByWeight(const std::vector<Weighted<T>>& choices);

  sim::World& world_;
  const Census& census_;
  sim::Random random_;
  int shots_left_;
  Mix mix_;
  // The only broker that may stop uncleanly, in a run where one loses data. Once every replica has
  // stopped so, Kafka elects one whatever it has lost.
  BrokerId fragile_ = kNoBroker;
  SiteCounter counter_;
  std::list<Shot> shots_;
};

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_RANDOM_FAULTS_H_
