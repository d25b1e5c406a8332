#include "sim/broker/controller.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/broker/reassignment.h"
#include "sim/protocol/transport.h"

namespace ksim::sim {
namespace {

void RecordBroker(History& history, BrokerId broker, event::NodeChanged::Change change) {
  history.Record(event::NodeChanged{history.Intern(Transport::BrokerName(broker)), change});
}

}  // namespace

Controller::Controller(Host& host, History& history, const BrokerConfig& config, Fleet& fleet,
                       int brokers)
    : host_(host),
      history_(history),
      config_(config),
      fleet_(fleet),
      brokers_(brokers),
      rebalance_timer_(host, [this] { RebalanceLeaders(); }) {
  for (BrokerId broker = 1; broker <= brokers; ++broker) {
    session_timers_.emplace_back(host, [this, broker] { OnSessionTimer(broker); });
  }
}

std::shared_ptr<const MetadataDelta> Controller::Snapshot() const {
  MetadataDelta all{.version = version_, .complete = true, .brokers = brokers_};
  for (const auto& [id, topic] : topics_) {
    all.topics.push_back(topic.state);
    all.partitions.insert(all.partitions.end(), topic.partitions.begin(), topic.partitions.end());
  }
  return std::make_shared<const MetadataDelta>(std::move(all));
}

const TopicState* Controller::FindTopic(std::string_view name) const {
  const auto found = topic_ids_.find(name);
  return found == topic_ids_.end() ? nullptr : topics_.at(found->second).state.get();
}

const TopicState* Controller::FindTopic(TopicId id) const {
  const auto found = topics_.find(id);
  return found == topics_.end() ? nullptr : found->second.state.get();
}

std::vector<TopicPartition> Controller::AllPartitions() const {
  std::vector<TopicPartition> all;
  for (const auto& [id, topic] : topics_) {
    for (int32_t index = 0; index < topic.state->partitions; ++index)
      all.push_back({std::string(topic.state->name), index});
  }
  return all;
}

const PartitionState* Controller::FindPartition(const TopicPartition& partition) const {
  const TopicState* topic = FindTopic(partition.topic);
  if (topic == nullptr || partition.partition < 0 || partition.partition >= topic->partitions)
    return nullptr;
  return topics_.at(topic->id).partitions[partition.partition].get();
}

std::vector<std::string_view> Controller::TopicNames() const {
  std::vector<std::string_view> names;
  names.reserve(topic_ids_.size());
  for (const auto& [name, id] : topic_ids_) names.push_back(name);
  return names;
}

std::string Controller::Unsettled() const {
  for (size_t i = 0; i < brokers_.size(); ++i) {
    if (!session_timers_[i].armed()) continue;
    return absl::StrCat(
        "broker ", i + 1,
        brokers_[i].fenced ? " is rejoining the cluster" : " is about to be fenced");
  }
  return "";
}

// A broker that has restarted can register only once its last life's session has run out.
void Controller::Reconsider(BrokerId broker) {
  const BrokerState& state = brokers_[broker - 1];
  const Fleet::Status status = fleet_.StatusOf(broker);
  const bool heard = status.in_contact && (state.fenced || status.life == state.life);
  Timer& timer = session_timers_[broker - 1];
  if (heard != state.fenced) return timer.Cancel();
  const Time since_heartbeat =
      host_.random().Between(0us, std::min(config_.heartbeat_interval, config_.session_timeout));
  if (!timer.armed())
    timer.ArmIn((state.fenced ? config_.heartbeat_interval : config_.session_timeout) -
                since_heartbeat);
}

void Controller::OnSessionTimer(BrokerId broker) {
  if (!brokers_[broker - 1].fenced) return Fence(broker);
  const Fleet::Status status = fleet_.StatusOf(broker);
  if (status.life != brokers_[broker - 1].life) Register(broker, status);
  Unfence(broker);
}

void Controller::Register(BrokerId broker, const Fleet::Status& status) {
  if (!status.stopped_cleanly) RemoveFromInSyncSets(broker, /*unsafe=*/broker);
  Publish();
  brokers_[broker - 1] = {.life = status.life, .fenced = true};
  fleet_.Publish(broker, Snapshot());
}

void Controller::Unfence(BrokerId broker) {
  brokers_[broker - 1].fenced = false;
  staged_.brokers = brokers_;
  RecordBroker(history_, broker, event::NodeChanged::kUnfenced);
  for (const auto& [id, topic] : topics_) {
    for (const auto& partition : topic.partitions) {
      if (partition->leader == kNoBroker && Contains(partition->replicas, broker))
        Change(*partition);
    }
  }
  Publish();
}

void Controller::Fence(BrokerId broker) {
  session_timers_[broker - 1].Cancel();
  if (!std::exchange(brokers_[broker - 1].fenced, true)) {
    RecordBroker(history_, broker, event::NodeChanged::kFenced);
    RemoveFromInSyncSets(broker);
    Publish();
  }
  Reconsider(broker);
}

void Controller::BeginShutdown(BrokerId broker) {
  brokers_[broker - 1].shutting_down = true;
  RemoveFromInSyncSets(broker);
  Publish();
}

void Controller::RemoveFromInSyncSets(BrokerId broker, BrokerId unsafe) {
  staged_.brokers = brokers_;
  for (const auto& [id, topic] : topics_) {
    for (const auto& partition : topic.partitions) {
      if (!Contains(partition->in_sync, broker) && !Contains(partition->eligible, unsafe)) continue;
      PartitionState wanted = *partition;
      wanted.in_sync = Without(wanted.in_sync, broker);
      Change(std::move(wanted), Election::kIfNeeded, unsafe);
    }
  }
}

void Controller::AlterInSync(const PartitionState& seen, const BrokerList& in_sync,
                             const std::vector<int>& lives) {
  const auto topic = topics_.find(seen.id.topic);
  if (topic == topics_.end() ||
      topic->second.partitions[seen.id.index]->partition_epoch != seen.partition_epoch)
    return;
  for (size_t i = 0; i < in_sync.size(); ++i) {
    const BrokerState& member = brokers_[in_sync[i] - 1];
    if (!Contains(seen.in_sync, in_sync[i]) && (!member.active() || member.life != lives[i]))
      return;
  }
  PartitionState wanted = seen;
  wanted.in_sync = in_sync;
  Change(std::move(wanted));
  Publish();
}

ErrorCode Controller::ElectLeader(const TopicPartition& partition, bool unclean) {
  const PartitionState* before = FindPartition(partition);
  if (before == nullptr) return ErrorCode::kUnknownTopicOrPartition;
  const auto satisfied = [&](const PartitionState& state) {
    return unclean ? state.leader != kNoBroker : state.leader == state.replicas.front();
  };
  if (satisfied(*before)) return ErrorCode::kElectionNotNeeded;
  Change(*before, unclean ? Election::kUnclean : Election::kPreferred);
  Publish();
  if (satisfied(*FindPartition(partition))) return ErrorCode::kNone;
  return unclean ? ErrorCode::kEligibleLeadersNotAvailable
                 : ErrorCode::kPreferredLeaderNotAvailable;
}

ErrorResponse Controller::Reassign(const TopicPartition& partition,
                                   const std::optional<std::vector<BrokerId>>& replicas) {
  const PartitionState* current = FindPartition(partition);
  if (current == nullptr) return {ErrorCode::kUnknownTopicOrPartition};
  PartitionState wanted = *current;
  if (replicas) {
    if (ErrorResponse refusal = CheckReplicas(*replicas); refusal.error != ErrorCode::kNone)
      return refusal;
    BeginReassignment(wanted, {replicas->begin(), replicas->end()});
  } else {
    if (current->target.empty()) return {ErrorCode::kNoReassignmentInProgress};
    CancelReassignment(wanted);
    if (wanted.in_sync.empty() && !FindTopic(partition.topic)->config.unclean_election)
      return {ErrorCode::kInvalidReplicaAssignment, "none of the old replicas is in sync"};
  }
  Change(std::move(wanted));
  Publish();
  return {};
}

void Controller::RebalanceLeaders() {
  const Election election =
      config_.auto_leader_rebalance ? Election::kPreferred : Election::kIfNeeded;
  for (const auto& [id, topic] : topics_) {
    for (const auto& partition : topic.partitions) {
      if (partition->leader != partition->replicas.front()) Change(*partition, election);
    }
  }
  Publish();
}

void Controller::Change(PartitionState wanted, Election election, BrokerId unsafe) {
  Topic& topic = topics_.at(wanted.id.topic);
  const PartitionState& current = *topic.partitions[wanted.id.index];
  auto [state, unclean] =
      Elect(current, std::move(wanted), topic.state->config, brokers_, election, unsafe);
  if (state.leader != current.leader || state.in_sync != current.in_sync ||
      state.eligible != current.eligible || state.replicas != current.replicas ||
      state.target != current.target) {
    Stage(topic, std::move(state), unclean);
  }
}

void Controller::Stage(Topic& topic, PartitionState state, bool unclean) {
  std::shared_ptr<const PartitionState>& slot = topic.partitions[state.id.index];
  if (!slot || slot->leader != state.leader || slot->in_sync != state.in_sync) {
    history_.Record(event::PartitionChanged{{topic.state->name, state.id.index},
                                            state.leader,
                                            state.leader_epoch,
                                            {state.in_sync.begin(), state.in_sync.end()},
                                            unclean});
  }
  const BrokerId preferred = state.replicas.front();
  if (state.leader != preferred && Contains(state.in_sync, preferred)) {
    rebalance_timer_.ArmBy(NextSweep(host_.now(), config_.leader_rebalance_interval));
  }
  slot = std::make_shared<const PartitionState>(std::move(state));
  staged_.partitions.push_back(slot);
}

void Controller::Publish() {
  if (staged_.brokers.empty() && staged_.deleted_topics.empty() && staged_.topics.empty() &&
      staged_.partitions.empty())
    return;
  staged_.version = ++version_;
  const auto delta = std::make_shared<const MetadataDelta>(std::exchange(staged_, {}));
  for (BrokerId broker = 1; broker <= std::ssize(brokers_); ++broker) {
    if (fleet_.StatusOf(broker).life == brokers_[broker - 1].life) fleet_.Publish(broker, delta);
  }
}

}  // namespace ksim::sim
