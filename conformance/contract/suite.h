// The list of cases, and the clusters that they run on.
//
//   CONTRACT(Producer, OffsetsCountFromZero) {
//     Equal(Ok(t.NewProducer()->SendAndWait({.topic = t.CreateTopic()})).offset, 0);
//   }

#ifndef CONFORMANCE_CONTRACT_SUITE_H_
#define CONFORMANCE_CONTRACT_SUITE_H_

#include <string>
#include <vector>

#include "conformance/contract/cluster.h"

namespace ksim::contract {

class Trial;

// A cluster, and what is done to its brokers. The cases of one stage take the same steps in the
// same order, so on real Kafka they can share each slow crash and restart.
struct Stage {
  int brokers = 3;
  Config broker_config{};  // On top of broker.properties.
  std::vector<Step> steps{};
};

// Three brokers, three replicas and a minimum ISR of 2. Nothing befalls them.
const Stage& Steady();
// As Steady, with the steps that the name lists.
const Stage& Crash1Restart1();
const Stage& Shutdown1Restart1();
const Stage& Stall2Crash1Resume2Restart1();
const Stage& Stall2Shutdown1Resume2Restart1();
// One broker that keeps an empty group's offsets for a minute, the least that Kafka allows.
const Stage& OneBroker();

struct Case {
  std::string area;
  std::string name;
  const Stage* stage;
  void (*body)(Trial&);
};

const std::vector<Case>& AllCases();
bool Register(Case entry);

// Returns the failure, or nothing.
std::string Run(const Case& entry, Env& env, Cluster& cluster);

}  // namespace ksim::contract

#define CONTRACT_ON(stage, area, name)                                                         \
  void area##name(Trial& t);                                                                   \
  const bool k##area##name = ::ksim::contract::Register({#area, #name, &stage(), area##name}); \
  void area##name(Trial& t)

#define CONTRACT(area, name) CONTRACT_ON(Steady, area, name)

#endif  // CONFORMANCE_CONTRACT_SUITE_H_
