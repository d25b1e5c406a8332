// Describing faults.

#include "fault/fault.h"

#include "absl/strings/str_cat.h"
#include "sim/world.h"

namespace ksim::fault {
namespace {

Fault OnProcess(std::string_view verb, Process& process, void (Process::*begin)(),
                void (Process::*end)()) {
  return Fault({.description = absl::StrCat(verb, " ", process.name()),
                .begin = [&process, begin](sim::World&) { (process.*begin)(); },
                .end = [&process, end](sim::World&) { (process.*end)(); },
                .process = process.name()});
}

Fault OnBroker(std::string_view verb, Broker broker, void (Broker::*begin)() const,
               void (Broker::*end)() const) {
  return Fault({.description = absl::StrCat(verb, " broker ", broker.id()),
                .begin = [broker, begin](sim::World&) { (broker.*begin)(); },
                .end = [broker, end](sim::World&) { (broker.*end)(); },
                .broker = broker.id()});
}

Fault OnRequest(std::string verb, const Match& request, sim::Interference::Kind kind,
                ErrorCode refusal = ErrorCode::kNone) {
  const Fault fault({.description = std::move(verb), .interference = kind, .refusal = refusal});
  const bool on_reply =
      kind == sim::Interference::kLoseReply || kind == sim::Interference::kHoldReply;
  return on_reply ? fault.After(request) : fault.Before(request);
}

auto OnEveryBroker(void (sim::Cluster::*action)(BrokerId)) {
  return [action](sim::World& world) {
    for (BrokerId broker = 1; broker <= world.cluster().size(); ++broker)
      (world.cluster().*action)(broker);
  };
}

auto OnLinks(const Node& a, const Node& b, void (sim::Link::*action)()) {
  return [a, b, action](sim::World& world) {
    (world.transport().network().link(a.name(), b.name()).*action)();
    (world.transport().network().link(b.name(), a.name()).*action)();
    world.cluster().OnNetworkChanged();
  };
}

}  // namespace

Match Match::From(const Process& process) const {
  Match match = *this;
  match.process_ = process.name();
  return match;
}

Match Match::To(const Broker& broker) const {
  Match match = *this;
  match.broker_ = broker.id();
  return match;
}

Match Match::To(std::string topic, std::optional<int32_t> partition) const {
  Match match = *this;
  match.topic_ = std::move(topic);
  match.partition_ = partition;
  return match;
}

Match Match::Nth(int n) const {
  Match match = *this;
  match.nth_ = n;
  return match;
}

Match Match::Times(int count) const {
  Match match = *this;
  match.times_ = count;
  return match;
}

Node::Node(const Broker& broker) : name_(sim::Transport::BrokerName(broker.id())) {}

Fault Fault::TriggeredBy(Trigger trigger) const {
  if (trigger_ != Trigger::kNow)
    throw SimulationError(
        absl::StrCat("the fault \"", action_.description, "\" has a trigger already"));
  Fault fault = *this;
  fault.trigger_ = trigger;
  return fault;
}

Fault Fault::At(absl::Duration time) const {
  Fault fault = TriggeredBy(Trigger::kAt);
  fault.time_ = time;
  return fault;
}

Fault Fault::In(absl::Duration delay) const {
  Fault fault = TriggeredBy(Trigger::kIn);
  fault.time_ = delay;
  return fault;
}

Fault Fault::Before(Match request) const {
  Fault fault = TriggeredBy(Trigger::kBefore);
  fault.request_ = std::move(request);
  return fault;
}

Fault Fault::After(Match request) const {
  Fault fault = TriggeredBy(Trigger::kAfter);
  fault.request_ = std::move(request);
  return fault;
}

Fault Fault::AtPoint(std::string point, int nth) const {
  Fault fault = TriggeredBy(Trigger::kPoint);
  fault.point_ = std::move(point);
  fault.point_nth_ = nth;
  return fault;
}

Fault Fault::For(absl::Duration duration) const {
  Fault fault = *this;
  fault.duration_ = duration;
  return fault;
}

Fault Kill(Process& process) {
  return OnProcess("kill", process, &Process::Kill, &Process::Restart);
}
Fault LosePower(Process& process) {
  return OnProcess("cut the power of", process, &Process::LosePower, &Process::Restart);
}
Fault LoseDisk(Process& process) {
  return OnProcess("wipe the disk of", process, &Process::LoseDisk, &Process::Restart);
}
Fault Stall(Process& process) {
  return OnProcess("stall", process, &Process::Stall, &Process::Resume);
}

Fault Fail(Process& process, std::string point, absl::Status status) {
  return Fault({.description = "fail " + process.name(),
                .process = process.name(),
                .point_failure = std::move(status)})
      .AtPoint(std::move(point));
}

Fault Down(Dependency& dependency) {
  return Fault({.description = absl::StrCat("take ", dependency.name(), " down"),
                .begin = [&dependency](sim::World&) { dependency.SetUp(false); },
                .end = [&dependency](sim::World&) { dependency.SetUp(true); }});
}

Fault Crash(Broker broker) { return OnBroker("crash", broker, &Broker::Crash, &Broker::Restart); }
Fault LosePower(Broker broker) {
  return OnBroker("cut the power of", broker, &Broker::LosePower, &Broker::Restart);
}
Fault Shutdown(Broker broker) {
  return OnBroker("shut down", broker, &Broker::Shutdown, &Broker::Restart);
}
Fault Stall(Broker broker) { return OnBroker("stall", broker, &Broker::Stall, &Broker::Resume); }

Fault Outage() {
  return Fault({.description = "crash every broker",
                .begin = OnEveryBroker(&sim::Cluster::Crash),
                .end = OnEveryBroker(&sim::Cluster::Restart)});
}

Fault Partition(const Node& a, const Node& b) {
  return Fault({.description = absl::StrCat("cut ", a.name(), " off from ", b.name()),
                .begin = OnLinks(a, b, &sim::Link::Cut),
                .end = OnLinks(a, b, &sim::Link::Repair)});
}

Fault Drop(const Match& request) { return OnRequest("drop", request, sim::Interference::kDrop); }
Fault Hold(const Match& request) { return OnRequest("hold", request, sim::Interference::kHold); }
Fault LoseReply(const Match& request) {
  return OnRequest("lose the reply to", request, sim::Interference::kLoseReply);
}
Fault HoldReply(const Match& request) {
  return OnRequest("hold the reply to", request, sim::Interference::kHoldReply);
}

Fault Refuse(const Match& request, ErrorCode error) {
  if (error <= ErrorCode::kNone && error != ErrorCode::kUnknownServerError) {
    throw SimulationError(absl::StrCat("a broker cannot refuse with ", ErrorName(error)));
  }
  return OnRequest(absl::StrCat("refuse with ", ErrorName(error)), request,
                   sim::Interference::kRefuse, error);
}

}  // namespace ksim::fault
