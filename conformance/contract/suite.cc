#include "conformance/contract/suite.h"

#include <exception>

#include "conformance/contract/trial.h"

namespace ksim::contract {
namespace {

using enum Action;

std::vector<Case>& Registry() {
  static std::vector<Case> cases;
  return cases;
}

Stage ThreeBrokers(std::vector<Step> steps) {
  return {.broker_config = {{"default.replication.factor", "3"}, {"min.insync.replicas", "2"}},
          .steps = std::move(steps)};
}

}  // namespace

const Stage& Steady() {
  static const Stage stage = ThreeBrokers({});
  return stage;
}

const Stage& Crash1Restart1() {
  static const Stage stage = ThreeBrokers({{kCrash, 1}, {kRestart, 1}});
  return stage;
}

const Stage& Shutdown1Restart1() {
  static const Stage stage = ThreeBrokers({{kShutdown, 1}, {kRestart, 1}});
  return stage;
}

const Stage& Stall2Crash1Resume2Restart1() {
  static const Stage stage = ThreeBrokers({{kStall, 2}, {kCrash, 1}, {kResume, 2}, {kRestart, 1}});
  return stage;
}

const Stage& Stall2Shutdown1Resume2Restart1() {
  static const Stage stage =
      ThreeBrokers({{kStall, 2}, {kShutdown, 1}, {kResume, 2}, {kRestart, 1}});
  return stage;
}

const Stage& OneBroker() {
  static const Stage stage{.brokers = 1,
                           .broker_config = {{"offsets.retention.check.interval.ms", "1000"},
                                             {"offsets.retention.minutes", "1"}}};
  return stage;
}

const std::vector<Case>& AllCases() { return Registry(); }

bool Register(Case entry) {
  Registry().push_back(std::move(entry));
  return true;
}

std::string Run(const Case& entry, Env& env, Cluster& cluster) {
  try {
    Trial trial(entry, env, cluster);
    entry.body(trial);
    return "";
  } catch (const std::exception& failure) {
    return failure.what();
  }
}

}  // namespace ksim::contract
