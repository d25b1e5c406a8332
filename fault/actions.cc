#include "fault/actions.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fault/phrases.h"
#include "sim/kernel/disk.h"
#include "sim/process_env.h"

namespace ksim::fault {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// As Kubernetes gives a pod.
constexpr sim::Time kGracePeriod = 30s;
// Between the producers' limit, 1,000,000 bytes, and the brokers'.
constexpr size_t kOversizedBytes = 1'020'000;

Action Paired(std::function<void()> begin, std::function<void()> end) {
  return {std::move(begin), [end = std::move(end)] {
            end();
            return true;
          }};
}

// `apply` gets +1 and then -1.
Action Counted(const std::function<void(int)>& apply) {
  return Paired([apply] { apply(1); }, [apply] { apply(-1); });
}

template <typename Subject, typename Method>
Action Calls(Subject subject, Method begin, Method end) {
  return Paired([=] { std::invoke(begin, subject); }, [=] { std::invoke(end, subject); });
}

// Waits for the end of the life that has been asked to stop.
std::function<bool()> OnceStopped(sim::World& world, Process& process, bool restart) {
  return [&world, &process, restart, life = process.restarts(), deadline = sim::kNever]() mutable {
    deadline = std::min(deadline, world.scheduler().now() + kGracePeriod);
    if (process.running() && process.restarts() == life) {
      if (world.scheduler().now() < deadline) return false;
      process.Kill();
    }
    if (restart) process.Restart();
    return true;
  };
}

Action ScaleUp(sim::World& world, const Process& original) {
  std::string name;
  for (int n = 1; name.empty() || world.FindProcess(name) != nullptr; ++n)
    name = absl::StrCat(original.name(), "+", n);
  return {[&original, name] { original.StartCopy(name); },
          [&world, name, stopped = std::function<bool()>()]() mutable {
            Process& copy = *world.FindProcess(name);
            if (!stopped) {
              copy.RequestStop();
              stopped = OnceStopped(world, copy, /*restart=*/false);
            }
            return stopped();
          }};
}

Action OnProcess(sim::World& world, const Spec& spec) {
  Process* const process = world.FindProcess(spec.target);
  using Method = void (Process::*)();
  switch (spec.kind) {
    case Kind::kKill:
      return Calls<Process*, Method>(process, &Process::Kill, &Process::Restart);
    case Kind::kStop:
      return {[process] { process->RequestStop(); },
              OnceStopped(world, *process, /*restart=*/true)};
    case Kind::kStall:
      return Calls(process, &Process::Stall, &Process::Resume);
    case Kind::kLosePower:
      return Calls(process, &Process::LosePower, &Process::Restart);
    case Kind::kLoseDisk:
      return Calls(process, &Process::LoseDisk, &Process::Restart);
    case Kind::kFillDisk:
      return Counted([process](int change) { process->disk().CountFull(change); });
    case Kind::kFailDisk:
      return Counted([process](int change) { process->disk().CountFailing(change); });
    case Kind::kSkewClock:
      return Counted([process, by = spec.amount](int sign) { process->SkewClock(sign * by); });
    case Kind::kScaleUp:
      return ScaleUp(world, *process);
    default:
      return {};
  }
}

Action OnBroker(Broker broker, Kind kind) {
  if (kind == Kind::kStallBroker) return Calls(broker, &Broker::Stall, &Broker::Resume);
  const auto stop = kind == Kind::kCrashBroker        ? &Broker::Crash
                    : kind == Kind::kShutdownBroker   ? &Broker::Shutdown
                    : kind == Kind::kBrokerLosesPower ? &Broker::LosePower
                                                      : &Broker::LoseDisk;
  return Calls(broker, stop, &Broker::Restart);
}

Action Outage(sim::Cluster& cluster) {
  return Counted([&cluster](int change) {
    for (BrokerId broker = 1; broker <= cluster.size(); ++broker)
      change > 0 ? cluster.Crash(broker) : cluster.Restart(broker);
  });
}

Action RollingRestart(sim::World& world, absl::Duration duration) {
  const sim::Time turn = sim::FromAbsl(duration) / world.cluster().size();
  const auto over = std::make_shared<bool>(false);
  return Paired(
      [&world, turn, over] {
        for (BrokerId broker = 1; broker <= world.cluster().size(); ++broker) {
          world.scheduler().world().After(turn * (broker - 1),
                                          [&cluster = world.cluster(), broker, over] {
                                            if (*over || cluster.FindBroker(broker) == nullptr)
                                              return;
                                            cluster.Shutdown(broker);
                                            cluster.Restart(broker);
                                          });
        }
      },
      [over] { *over = true; });
}

void MoveLeader(sim::Controller& controller, const TopicPartition& partition) {
  const sim::PartitionState& state = *controller.FindPartition(partition);
  const sim::BrokerList& heading_for = state.target.empty() ? state.replicas : state.target;
  std::vector<BrokerId> replicas(heading_for.begin(), heading_for.end());
  if (const auto leader = std::ranges::find(replicas, state.leader); leader != replicas.end())
    std::ranges::rotate(replicas, leader + 1);
  controller.Reassign(partition, replicas);
  controller.ElectLeader(partition, /*unclean=*/false);
}

void MoveCoordinators(sim::World& world, const std::string& key) {
  for (const std::string_view topic : {sim::kOffsetsTopic, sim::kTransactionsTopic}) {
    if (const sim::PartitionState* home = world.FindCoordinatorPartition(topic, key))
      MoveLeader(world.cluster().controller(), {std::string(topic), home->id.index});
  }
}

Action OnLinks(sim::World& world, const Spec& spec) {
  std::vector<std::string> peers = {spec.peer};
  if (spec.kind == Kind::kIsolate) {
    peers = {"controller"};
    for (BrokerId broker = 1; broker <= world.cluster().size(); ++broker)
      peers.push_back(sim::Transport::BrokerName(broker));
    std::erase(peers, spec.target);
  }
  std::vector<sim::Link*> links;
  for (const std::string& peer : peers) {
    links.push_back(&world.transport().network().link(spec.target, peer));
    if (spec.kind != Kind::kOneWayPartition)
      links.push_back(&world.transport().network().link(peer, spec.target));
  }
  return Counted([&world, links, slows = spec.kind == Kind::kSlowLink,
                  delay = sim::FromAbsl(spec.amount)](int change) {
    for (sim::Link* link : links) {
      if (slows) {
        link->Slow(change * delay);
      } else {
        change > 0 ? link->Cut() : link->Repair();
      }
    }
    if (!slows) world.cluster().OnNetworkChanged();
  });
}

void WriteBadRecord(sim::World& world, Kind kind, const std::string& name) {
  const Topic topic(world, name);
  const std::vector<Record> records = topic.Records();
  TestRecord bad;
  if (const auto latest = std::ranges::max_element(records, {}, &Record::timestamp);
      latest != records.end()) {
    bad = {std::optional<std::string>(latest->key), std::optional<std::string>(latest->value),
           latest->headers, latest->partition, latest->timestamp};
  }
  if (kind == Kind::kPoisonPill) bad.value = "\xff\xfe{poison";
  if (kind == Kind::kOversizedRecord) {
    bad.value = bad.value.value_or("");
    bad.value->resize(kOversizedBytes, ' ');
  }
  topic.Feed({std::move(bad)});
}

bool IsMachine(sim::World& world, const std::string& name) {
  if (const std::optional<BrokerId> broker = BrokerNamed(name))
    return *broker <= world.cluster().size();
  return name == "controller" || name == sim::World::kTestProcess ||
         world.FindProcess(name) != nullptr;
}

std::string UnknownMachine(sim::World& world, const std::string& name) {
  if (BrokerNamed(name))
    return absl::StrCat("there is no ", name, ": the cluster has ", world.cluster().size());
  std::vector<std::string_view> names;
  for (const Process& process : world.processes()) names.push_back(process.name());
  return UnknownName("process", name, names);
}

}  // namespace

std::string MissingTarget(sim::World& world, const Spec& spec) {
  const sim::Controller& controller = world.cluster().controller();
  if (ActsOnProcess(spec.kind))
    return world.FindProcess(spec.target) != nullptr ? "" : UnknownMachine(world, spec.target);
  if (ActsOnOneBroker(spec.kind) || ActsOnNetwork(spec.kind)) {
    if (!IsMachine(world, spec.target)) return UnknownMachine(world, spec.target);
    if (!spec.peer.empty() && !IsMachine(world, spec.peer)) return UnknownMachine(world, spec.peer);
  }
  if (spec.kind == Kind::kMoveLeader &&
      controller.FindPartition(PartitionNamed(spec.target).value_or(TopicPartition())) == nullptr)
    return "there is no partition " + spec.target;
  if (ActsOnRecords(spec.kind) && controller.FindTopic(spec.target) == nullptr)
    return UnknownName("topic", spec.target, controller.TopicNames());
  if (ActsOnDependency(spec.kind) && !world.dependencies().contains(spec.target))
    return UnknownName("dependency", spec.target, {});
  return "";
}

bool CanHit(sim::World& world, const Spec& spec) {
  if (!MissingTarget(world, spec).empty()) return false;
  if (const Process* process = world.FindProcess(spec.target); ActsOnProcess(spec.kind))
    return process->env().host().running() && !process->spared();
  if (ActsOnOneBroker(spec.kind))
    return world.cluster().FindBroker(*BrokerNamed(spec.target)) != nullptr;
  if (spec.kind == Kind::kDuplicateRecord) return !Topic(world, spec.target).Records().empty();
  return spec.kind != Kind::kDependencyDown || world.dependencies().at(spec.target).up();
}

Action ActionOf(sim::World& world, const Spec& spec) {
  const auto& [kind, target] = std::pair(spec.kind, spec.target);
  if (ActsOnProcess(kind)) return OnProcess(world, spec);
  if (ActsOnOneBroker(kind)) return OnBroker({world, *BrokerNamed(target)}, kind);
  if (ActsOnRecords(kind)) return {[&world, kind, target] { WriteBadRecord(world, kind, target); }};
  if (ActsOnDependency(kind)) {
    return Counted([&dependency = world.FindOrCreateDependency(target), kind,
                    by = spec.amount](int change) {
      kind == Kind::kDependencyDown ? dependency.SetUp(change < 0) : dependency.Slow(change * by);
    });
  }
  switch (kind) {
    case Kind::kOutage:
      return Outage(world.cluster());
    case Kind::kRollingRestart:
      return RollingRestart(world, spec.duration);
    case Kind::kMoveLeader:
      return {
          [&world, target] { MoveLeader(world.cluster().controller(), *PartitionNamed(target)); }};
    case Kind::kMoveCoordinator:
      return {[&world, target] { MoveCoordinators(world, target); }};
    case Kind::kResetConnections:
      // Not from here, which may be the middle of a send on one of them.
      return {[&world, target] {
        world.scheduler().world().After(
            0us, [&world, target] { world.transport().ResetConnections(target); });
      }};
    default:
      return ActsOnNetwork(kind) ? OnLinks(world, spec) : Action();
  }
}

bool Lasts(Kind kind) {
  constexpr Kind kInstant[] = {Kind::kFailPoint,        Kind::kMoveLeader, Kind::kMoveCoordinator,
                               Kind::kResetConnections, Kind::kDrop,       Kind::kRefuse,
                               Kind::kLoseReply};
  return !ActsOnRecords(kind) && std::ranges::count(kInstant, kind) == 0;
}

}  // namespace ksim::fault
