// What the contract suite needs of a back end, besides an Env.

#ifndef CONFORMANCE_CONTRACT_CLUSTER_H_
#define CONFORMANCE_CONTRACT_CLUSTER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kafka/env.h"

namespace ksim::contract {

// Under their API keys.
enum class Request : int16_t {
  kProduce = 0,
  kOffsetCommit = 8,
  kEndTxn = 26,
  kTxnOffsetCommit = 28,
};

// The network between the brokers and the clients that are made with config(). It may also carry
// the process's other clients.
class Link {
 public:
  virtual ~Link() = default;

  virtual Config config() const = 0;
  // The next such request stays in the network, unanswered.
  virtual void HoldNext(Request request) = 0;
  // Lets it arrive, and blocks until the broker has dealt with it. Fails if none was held.
  virtual absl::Status Release() = 0;
  // The next such request is carried out, but its reply never arrives.
  virtual void LoseNextReply(Request request) = 0;
  // While the link is cut, nothing passes in either direction.
  virtual void SetCut(bool cut) = 0;
};

enum class Action : uint8_t { kCrash, kShutdown, kRestart, kStall, kResume };

struct Step {
  Action action;
  BrokerId broker;

  friend bool operator==(const Step&, const Step&) = default;
};

// Calls block until the deed is done, but not until the cluster has noticed.
class Cluster {
 public:
  virtual ~Cluster() = default;

  virtual absl::Status Perform(Step step) = 0;
  virtual absl::Status Reassign(const TopicPartition& partition,
                                const std::vector<BrokerId>& replicas) = 0;
  // Blocks until every broker knows of a new topic; a client may ask any of them.
  virtual absl::Status AwaitMetadata(const std::string& topic) = 0;
  virtual std::unique_ptr<Link> NewLink() = 0;
  // Runs `body` in a process that no Link of this one carries, and blocks until it has returned.
  virtual void RunElsewhere(const std::function<void(Env&)>& body) = 0;
  // The lines that this case's Env has logged.
  virtual std::vector<std::string> Logged() = 0;
  // A folder, not yet made, that no other case uses.
  virtual std::string ScratchDirectory() = 0;
};

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_CLUSTER_H_
