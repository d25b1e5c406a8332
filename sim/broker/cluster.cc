#include "sim/broker/cluster.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace ksim::sim {
namespace {

// From the last handover to the end of the process.
constexpr Time kShutdownTime = 100ms;

}  // namespace

Cluster::Cluster(Scheduler& scheduler, Transport& transport, History& history, BrokerConfig config,
                 int brokers)
    : scheduler_(scheduler),
      transport_(transport),
      history_(history),
      config_(std::move(config)),
      machines_(brokers),
      links_((brokers + 1) * (brokers + 1)),
      controller_(scheduler.NewHost("controller"), history, config_, *this, brokers) {
  const auto snapshot = controller_.Snapshot();
  for (BrokerId broker = 1; broker <= brokers; ++broker) {
    machines_[broker - 1].name = Transport::BrokerName(broker);
    Start(broker);
    FindBroker(broker)->Apply(*snapshot);
  }
}

Cluster::~Cluster() = default;

Broker* Cluster::FindBroker(BrokerId broker) { return machines_[broker - 1].broker.get(); }

const Log* Cluster::FindLog(const TopicPartition& partition) {
  const PartitionState* state = controller_.FindPartition(partition);
  return state ? FindLog(partition, state->last_leader) : nullptr;
}

const Log* Cluster::FindLog(const TopicPartition& partition, BrokerId broker) {
  static const Log& empty = *new Log;  // For a broker that has yet to learn of the partition.
  const PartitionState* state = controller_.FindPartition(partition);
  if (state == nullptr) return nullptr;
  const BrokerDisk& disk = machines_[broker - 1].disk;
  const auto found = disk.find(state->id);
  return found == disk.end() ? &empty : &found->second;
}

void Cluster::Start(BrokerId broker) {
  Machine& machine = machines_[broker - 1];
  Host& host = scheduler_.NewHost(machine.name, ++machine.life);
  machine.broker = std::make_unique<Broker>(static_cast<Peers&>(*this), host, broker, machine.life,
                                            machine.disk);
  Record(broker, event::NodeChanged::kStarted);
}

void Cluster::Stop(BrokerId broker, event::NodeChanged::Change how) {
  Machine& machine = machines_[broker - 1];
  Record(broker, how);
  machine.broker->host().Kill();
  machine.shutting_down = false;
  // A life that never registered has touched no data, and leaves the last verdict standing.
  if (machine.broker->metadata_version() >= 0)
    machine.stopped_cleanly = how == event::NodeChanged::kExited;
  transport_.StopListening(broker, /*machine_is_up=*/how != event::NodeChanged::kLostPower);
  stopped_.push_back(std::move(machine.broker));
  scheduler_.world().After(0us, [this] { stopped_.clear(); });
  controller_.Reconsider(broker);
  if (std::exchange(machine.restart_when_down, false)) Restart(broker);
}

void Cluster::Crash(BrokerId broker) {
  if (FindBroker(broker) != nullptr) Stop(broker, event::NodeChanged::kKilled);
}

void Cluster::LosePower(BrokerId broker) {
  if (FindBroker(broker) != nullptr) Stop(broker, event::NodeChanged::kLostPower);
  const auto metadata = controller_.Snapshot();
  for (const auto& topic : metadata->topics) {
    BrokerDisk& disk = machines_[broker - 1].disk;
    for (auto entry = disk.lower_bound({topic->id, 0});
         entry != disk.end() && entry->first.topic == topic->id; ++entry) {
      Log& log = entry->second;
      const Offset end = log.end_offset();
      log.TruncateTo(log.DurableEnd(topic->config, scheduler_.now()));
      if (log.end_offset() == end) continue;
      history_.Record(event::Removed{broker,
                                     {topic->name, entry->first.index},
                                     event::Removed::kPowerLoss,
                                     {log.end_offset(), end - log.end_offset()}});
    }
  }
}

void Cluster::LoseDisk(BrokerId broker) {
  LosePower(broker);
  machines_[broker - 1].stopped_cleanly = false;
  for (auto& [id, log] : machines_[broker - 1].disk) log = Log();
}

void Cluster::Shutdown(BrokerId broker) {
  Machine& machine = machines_[broker - 1];
  if (!machine.broker || std::exchange(machine.shutting_down, true)) return;
  Record(broker, event::NodeChanged::kStopRequested);
  const auto exit = [this, broker] {
    for (auto& [id, log] : machines_[broker - 1].disk) log.Flush();
    controller_.Fence(broker);
    Stop(broker, event::NodeChanged::kExited);
  };
  if (machine.broker->metadata_version() < 0) return Stop(broker, event::NodeChanged::kExited);
  machine.broker->AskController(
      [broker, exit, life = machine.life, &host = machine.broker->host()](Controller& controller) {
        if (controller.brokers()[broker - 1].life == life) controller.BeginShutdown(broker);
        return [&host, exit] { host.After(kShutdownTime, exit); };
      });
}

void Cluster::Restart(BrokerId broker) {
  Machine& machine = machines_[broker - 1];
  machine.restart_when_down = machine.shutting_down;
  if (machine.broker) return;
  transport_.StopListening(broker, /*machine_is_up=*/true);
  Start(broker);
  controller_.Reconsider(broker);
}

void Cluster::Stall(BrokerId broker) {
  if (FindBroker(broker) == nullptr || !FindBroker(broker)->host().running()) return;
  FindBroker(broker)->host().Stall();
  Record(broker, event::NodeChanged::kStalled);
  controller_.Reconsider(broker);
}

void Cluster::Resume(BrokerId broker) {
  if (FindBroker(broker) == nullptr || !FindBroker(broker)->host().stalled()) return;
  FindBroker(broker)->host().Resume();
  Record(broker, event::NodeChanged::kResumed);
  OnNetworkChanged();
}

void Cluster::OnNetworkChanged() {
  for (BrokerId id = 1; id <= size(); ++id) {
    controller_.Reconsider(id);
    if (Broker* broker = FindBroker(id))
      broker->host().After(0us, [broker] { broker->ExpandInSyncSets(); });
  }
}

bool Cluster::MetadataIsCurrent() {
  for (BrokerId id = 1; id <= size(); ++id) {
    const bool registered = controller_.brokers()[id - 1].life == machines_[id - 1].life;
    if (registered && StatusOf(id).in_contact &&
        FindBroker(id)->metadata_version() != controller_.version())
      return false;
  }
  return true;
}

std::string Cluster::Unsettled() {
  if (std::string reason = controller_.Unsettled(); !reason.empty()) return reason;
  if (!MetadataIsCurrent()) return "brokers have yet to learn the controller's decisions";
  for (BrokerId id = 1; id <= size(); ++id) {
    if (machines_[id - 1].shutting_down) return absl::StrCat("broker ", id, " is shutting down");
    if (!StatusOf(id).in_contact) continue;
    if (std::string reason = FindBroker(id)->Unsettled(); !reason.empty()) return reason;
  }
  return "";
}

Link& Cluster::link(BrokerId from, BrokerId to) {
  Link*& link = links_[from * (size() + 1) + to];
  const auto name = [&](BrokerId id) -> const std::string& {
    return id == 0 ? controller_.host().name() : machines_[id - 1].name;
  };
  if (link == nullptr) link = &transport_.network().link(name(from), name(to));
  return *link;
}

Fleet::Status Cluster::StatusOf(BrokerId broker) {
  const Machine& machine = machines_[broker - 1];
  const bool in_contact = machine.broker && machine.broker->host().running() &&
                          !link(broker, 0).cut() && !link(0, broker).cut();
  return {machine.life, in_contact, machine.stopped_cleanly};
}

void Cluster::Publish(BrokerId broker, const std::shared_ptr<const MetadataDelta>& delta) {
  if (Broker* to = FindBroker(broker))
    link(0, broker).Send(to->host(), [to, delta] { to->Apply(*delta); });
}

void Cluster::Record(BrokerId broker, event::NodeChanged::Change change) {
  history_.Record(event::NodeChanged{history_.Intern(machines_[broker - 1].name), change});
}

}  // namespace ksim::sim
