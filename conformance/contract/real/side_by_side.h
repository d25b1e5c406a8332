// Runs the contract suite through librdkafka. All the chosen cases run first, side by side; then
// each GoogleTest test reports one result.

#ifndef CONFORMANCE_CONTRACT_REAL_SIDE_BY_SIDE_H_
#define CONFORMANCE_CONTRACT_REAL_SIDE_BY_SIDE_H_

#include <functional>
#include <memory>
#include <string>

#include "conformance/contract/real/brokers.h"

namespace ksim::contract {

struct Venue {
  std::function<std::unique_ptr<Brokers>(const std::string& name, int count)> new_brokers;
  // Whether stages with the same settings take turns on one cluster.
  bool clusters_are_dear;
  int cases_at_once;
};

// A test program's main.
int RunSideBySide(int argc, char** argv, const Venue& venue);

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_REAL_SIDE_BY_SIDE_H_
