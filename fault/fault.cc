// Describing faults.

#include "fault/fault.h"

#include "absl/strings/str_cat.h"
#include "fault/injector.h"
#include "fault/phrases.h"

namespace ksim::fault {
namespace {

Fault On(Kind kind, const Node& node, absl::Duration amount = {}) {
  return Fault({.kind = kind, .target = node.name(), .amount = amount});
}

Fault OnRequest(Kind kind, const Match& request, ErrorCode refusal = ErrorCode::kNone) {
  const Fault fault({.kind = kind, .refusal = refusal});
  return ActsOnReply(kind) ? fault.After(request) : fault.Before(request);
}

}  // namespace

Match Match::From(const Process& process) const {
  Match match = *this;
  match.trigger_.process = process.name();
  return match;
}

Match Match::To(const Broker& broker) const {
  Match match = *this;
  match.trigger_.broker = broker.id();
  return match;
}

Match Match::To(std::string topic, std::optional<int32_t> partition) const {
  Match match = *this;
  match.trigger_.topic = std::move(topic);
  match.trigger_.partition = partition;
  return match;
}

Match Match::Nth(int n) const {
  Match match = *this;
  match.trigger_.nth = n;
  return match;
}

Match Match::Times(int count) const {
  Match match = *this;
  match.trigger_.times = count;
  return match;
}

Node::Node(const Broker& broker) : name_(sim::Transport::BrokerName(broker.id())) {}

Fault Fault::TriggeredBy(Trigger trigger) const {
  if (spec_.trigger.type != Trigger::kNow)
    throw SimulationError(
        absl::StrCat("the fault \"", ToString(spec_), "\" has a trigger already"));
  Fault fault = *this;
  fault.spec_.trigger = std::move(trigger);
  return fault;
}

Fault Fault::At(absl::Duration time) const { return TriggeredBy({Trigger::kAt, time}); }
Fault Fault::In(absl::Duration delay) const { return TriggeredBy({Trigger::kIn, delay}); }

Fault Fault::Before(const Match& request) const {
  Fault fault = TriggeredBy(request.trigger_);
  fault.spec_.trigger.type = Trigger::kBefore;
  return fault;
}

Fault Fault::After(const Match& request) const {
  Fault fault = Before(request);
  fault.spec_.trigger.type = Trigger::kAfter;
  return fault;
}

Fault Fault::AtPoint(std::string point, int nth) const {
  return TriggeredBy({.type = Trigger::kPoint, .point = std::move(point), .nth = nth});
}

Fault Fault::When(std::function<bool()> condition) const {
  return TriggeredBy({.type = Trigger::kWhen, .condition = std::move(condition)});
}

Fault Fault::For(absl::Duration duration) const {
  Fault fault = *this;
  fault.spec_.duration = duration;
  return fault;
}

Handle& Fault::InjectInto(sim::World& world) const {
  return Injector::Of(world).Add(spec_, Source::kTest);
}

Fault Kill(const Process& process) { return On(Kind::kKill, process); }
Fault Stop(const Process& process) { return On(Kind::kStop, process); }
Fault LosePower(const Process& process) { return On(Kind::kLosePower, process); }
Fault LoseDisk(const Process& process) { return On(Kind::kLoseDisk, process); }
Fault Stall(const Process& process) { return On(Kind::kStall, process); }
Fault FillDisk(const Process& process) { return On(Kind::kFillDisk, process); }
Fault FailDisk(const Process& process) { return On(Kind::kFailDisk, process); }
Fault SkewClock(const Process& process, absl::Duration by) {
  return On(Kind::kSkewClock, process, by);
}
Fault ScaleUp(const Process& process) { return On(Kind::kScaleUp, process); }

Fault Fail(const Process& process, std::string point, absl::Status status) {
  return Fault({.kind = Kind::kFailPoint,
                .target = process.name(),
                .point_failure = std::move(status)})
      .AtPoint(std::move(point));
}

Fault Down(const Dependency& dependency) {
  return Fault({Kind::kDependencyDown, std::string(dependency.name())});
}
Fault Slow(const Dependency& dependency, absl::Duration by) {
  return Fault(
      {.kind = Kind::kDependencySlow, .target = std::string(dependency.name()), .amount = by});
}

Fault Crash(Broker broker) { return On(Kind::kCrashBroker, broker); }
Fault LosePower(Broker broker) { return On(Kind::kBrokerLosesPower, broker); }
Fault LoseDisk(Broker broker) { return On(Kind::kBrokerLosesDisk, broker); }
Fault Shutdown(Broker broker) { return On(Kind::kShutdownBroker, broker); }
Fault Stall(Broker broker) { return On(Kind::kStallBroker, broker); }
Fault Outage() { return Fault({Kind::kOutage}); }
Fault RollingRestart() { return Fault({Kind::kRollingRestart}); }
Fault MoveLeader(const TopicPartition& partition) {
  return Fault({Kind::kMoveLeader, ToString(partition)});
}
Fault MoveCoordinator(std::string group_or_transactional_id) {
  return Fault({Kind::kMoveCoordinator, std::move(group_or_transactional_id)});
}

Fault Partition(const Node& a, const Node& b) {
  return Fault({Kind::kPartition, a.name(), b.name()});
}
Fault OneWayPartition(const Node& from, const Node& to) {
  return Fault({Kind::kOneWayPartition, from.name(), to.name()});
}
Fault Isolate(const Node& node) { return On(Kind::kIsolate, node); }
Fault Slow(const Node& a, const Node& b, absl::Duration by) {
  return Fault({Kind::kSlowLink, a.name(), b.name(), by});
}
Fault ResetConnections(const Node& node) { return On(Kind::kResetConnections, node); }

Fault PoisonPill(const Topic& topic) { return Fault({Kind::kPoisonPill, topic.name()}); }
Fault Duplicate(const Topic& topic) { return Fault({Kind::kDuplicateRecord, topic.name()}); }
Fault Oversized(const Topic& topic) { return Fault({Kind::kOversizedRecord, topic.name()}); }

Fault Drop(const Match& request) { return OnRequest(Kind::kDrop, request); }
Fault Hold(const Match& request) { return OnRequest(Kind::kHold, request); }
Fault LoseReply(const Match& request) { return OnRequest(Kind::kLoseReply, request); }
Fault HoldReply(const Match& request) { return OnRequest(Kind::kHoldReply, request); }

Fault Refuse(const Match& request, ErrorCode error) {
  if (!IsRefusal(error))
    throw SimulationError(absl::StrCat("a broker cannot refuse with ", ErrorName(error)));
  return OnRequest(Kind::kRefuse, request, error);
}

}  // namespace ksim::fault
