// The checker that a stream application's stores equal their changelogs. It has a target of its
// own, //testdriver:stores, since it links the stream runtime.

#ifndef TESTDRIVER_STORES_H_
#define TESTDRIVER_STORES_H_

#include <string>
#include <vector>

#include "sim/simulation.h"
#include "streams/streams.h"

namespace ksim {

// Starts a process of each name, as `sim.Start(name, streams::AsApplication(topology, config))`
// does, and adds the checker "stores:APPLICATION_ID". That compares the rows of each logged store,
// over all instances, with those that its changelog gives.
std::vector<Process*> StartStreams(Simulation& sim, const std::vector<std::string>& names,
                                   const streams::Topology& topology, const Config& config);

}  // namespace ksim

#endif  // TESTDRIVER_STORES_H_
