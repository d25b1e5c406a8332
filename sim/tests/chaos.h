// Random broker failures, for property tests.

#ifndef SIM_TESTS_CHAOS_H_
#define SIM_TESTS_CHAOS_H_

#include <cstdint>
#include <cstdlib>

#include "fault/fault.h"
#include "sim/kernel/random.h"
#include "sim/simulation.h"

namespace ksim {

// KSIM_SEEDS widens a search.
inline uint64_t SeedCount(uint64_t usual) {
  const char* text = std::getenv("KSIM_SEEDS");
  return text == nullptr ? usual : std::strtoull(text, nullptr, 10);
}

inline absl::Duration MillisBelow(sim::Random& random, int64_t bound) {
  return absl::Milliseconds(random.Below(bound));
}

// Runs for `duration`, through failures that overlap, and heals them all. None may cost an
// acknowledged write, so a run has either crashes or one broker that loses power: once every
// replica has stopped uncleanly, Kafka elects the last leader whatever it has lost.
inline void RunThroughFailovers(Simulation& sim, sim::Random& random, absl::Duration duration) {
  const BrokerId powerless = random.Below(2) == 0 ? kNoBroker : 1 + random.Below(3);
  for (const absl::Duration end = sim.now() + duration; sim.now() < end;) {
    const Broker broker = sim.broker(1 + random.Below(3));
    const Broker other = sim.broker(1 + broker.id() % 3);
    const fault::Fault faults[] = {
        fault::Shutdown(broker),
        fault::Stall(broker),
        fault::Partition(broker, other),
        fault::Partition(broker, fault::Node::Controller()),
        powerless == kNoBroker ? fault::Crash(broker) : fault::LosePower(sim.broker(powerless)),
        powerless == kNoBroker ? fault::Outage() : fault::Crash(sim.broker(powerless))};
    sim.Inject(faults[random.Below(std::size(faults))].For(
        MillisBelow(random, random.Below(2) == 0 ? 2'000 : 50'000)));
    sim.RunFor(MillisBelow(random, 25'000));
  }
  sim.RunFor(absl::Seconds(51));
  for (BrokerId id = 1; id <= 3; ++id) {
    sim.broker(id).Resume();
    sim.broker(id).Restart();
  }
}

}  // namespace ksim

#endif  // SIM_TESTS_CHAOS_H_
