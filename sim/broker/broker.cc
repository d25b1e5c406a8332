#include "sim/broker/broker.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/broker/groups/group_shard.h"
#include "sim/broker/transactions/transaction_shard.h"
#include "sim/broker/utf16.h"

namespace ksim::sim {

// Java's String.hashCode.
int32_t CoordinatorPartition(std::string_view key, int32_t partitions) {
  uint32_t hash = 0;
  for (const char16_t unit : Utf16(key)) hash = 31 * hash + unit;
  const auto code = static_cast<int32_t>(hash);
  return (code == INT32_MIN ? 0 : std::abs(code)) % partitions;
}

Broker::Broker(Peers& peers, Host& host, BrokerId id, int life, BrokerDisk& disk)
    : peers_(peers),
      config_(peers.config()),
      history_(peers.history()),
      host_(host),
      id_(id),
      life_(life),
      disk_(disk),
      purgatory_(host),
      channel_options_{
          .client_id = host.name(), .reconnect_backoff = 50ms, .reconnect_backoff_max = 1s} {}

Broker::~Broker() = default;

int64_t Broker::producers_expired_through_ms() const {
  const Time interval = config_.producer_id_check_interval;
  return WallMillis(now() / interval * interval - config_.producer_id_expiration);
}

void Broker::Apply(const MetadataDelta& delta) {
  metadata_version_ = delta.version;
  if (!delta.brokers.empty()) brokers_ = delta.brokers;
  for (const TopicId id : delta.deleted_topics) DeleteTopic(id);
  for (const auto& topic : delta.topics) ApplyTopic(topic);
  for (const auto& partition : delta.partitions) ApplyPartition(partition);

  // Coordinators load once all is known, and their sessions and timeouts start to run.
  for (const auto& partition : delta.partitions) {
    const Replica* replica = FindReplica(partition->id);
    if (replica == nullptr || !replica->leads() || replica->log().end_offset() == 0) continue;
    const auto [topic, index] = replica->name();
    if (topic == kOffsetsTopic) FindShard(group_shards_, TopicPartition{std::string(topic), index});
    if (topic == kTransactionsTopic)
      FindShard(transaction_shards_, TopicPartition{std::string(topic), index});
  }
  if (!delta.topics.empty() || !delta.deleted_topics.empty()) {
    for (const auto& [index, shard] : group_shards_) shard->OnTopicsChanged();
  }
  if (!delta.brokers.empty()) ExpandInSyncSets();
  for (const FollowerFetch& fetch : std::exchange(early_fetches_, {})) OnFollowerFetch(fetch);
  if (delta.complete) {
    std::erase_if(disk_, [&](const auto& entry) { return FindReplica(entry.first) == nullptr; });
    peers_.transport().Listen(id_, host_, *this);
  }
}

void Broker::ExpandInSyncSets() {
  for (const auto& [id, log] : disk_) {
    if (Replica* replica = FindReplica(id)) replica->ExpandInSync();
  }
}

void Broker::ApplyTopic(const std::shared_ptr<const TopicState>& state) {
  if (std::ssize(topics_) <= state->id) topics_.resize(state->id + 1);
  std::unique_ptr<Topic>& topic = topics_[state->id];
  if (!topic) topic = std::make_unique<Topic>();
  topics_by_name_[state->name] = topic.get();
  topic->state = state;
  topic->partitions.resize(state->partitions);
  for (const Topic::Partition& partition : topic->partitions) {
    if (partition.replica) partition.replica->SetTopic(state);
  }
}

void Broker::ApplyPartition(const std::shared_ptr<const PartitionState>& state) {
  Topic& topic = *topics_[state->id.topic];
  Topic::Partition& partition = topic.partitions[state->id.index];
  topic.described = nullptr;
  if (partition.state && partition.state->leader_epoch != state->leader_epoch)
    UnloadShard(topic, state->id.index);
  partition.state = state;
  if (Contains(state->replicas, id_)) {
    if (!partition.replica)
      partition.replica = std::make_unique<Replica>(*this, disk_[state->id], topic.state);
    partition.replica->SetState(state);
  } else if (partition.replica) {
    partition.replica = nullptr;
    disk_.erase(state->id);
  }
}

void Broker::DeleteTopic(TopicId id) {
  std::unique_ptr<Topic> topic = std::move(topics_[id]);
  topics_by_name_.erase(topic->state->name);
  for (int32_t index = 0; index < topic->state->partitions; ++index) UnloadShard(*topic, index);
  for (const auto& [index, shard] : group_shards_) shard->OnTopicDeleted(topic->state->name);
  topic = nullptr;
  disk_.erase(disk_.lower_bound({id, 0}), disk_.lower_bound({id + 1, 0}));
}

void Broker::UnloadShard(const Topic& topic, int32_t index) {
  const auto unload = [&](auto& shards) {
    if (const auto shard = shards.extract(index)) shard.mapped()->Resign();
  };
  if (topic.state->name == kOffsetsTopic) unload(group_shards_);
  if (topic.state->name == kTransactionsTopic) unload(transaction_shards_);
}

Broker::Topic* Broker::FindTopic(std::string_view name) const {
  const auto found = topics_by_name_.find(name);
  return found == topics_by_name_.end() ? nullptr : found->second;
}

const PartitionState* Broker::FindPartition(const TopicPartition& partition) const {
  const Topic* topic = FindTopic(partition.topic);
  if (topic == nullptr || partition.partition < 0 ||
      partition.partition >= std::ssize(topic->partitions))
    return nullptr;
  return topic->partitions[partition.partition].state.get();
}

Replica* Broker::FindReplica(PartitionId id) const {
  const Topic* topic = id.topic < std::ssize(topics_) ? topics_[id.topic].get() : nullptr;
  return topic && id.index < std::ssize(topic->partitions)
             ? topic->partitions[id.index].replica.get()
             : nullptr;
}

Broker::Found<Replica> Broker::FindLeader(const TopicPartition& partition,
                                          int32_t leader_epoch) const {
  const PartitionState* state = FindPartition(partition);
  if (state == nullptr) return {.error = ErrorCode::kUnknownTopicOrPartition};
  Replica* replica = FindReplica(state->id);
  if (replica == nullptr) return {.error = ErrorCode::kNotLeaderOrFollower};
  if (const ErrorCode error = replica->CheckEpoch(leader_epoch); error != ErrorCode::kNone)
    return {.error = error};
  if (!replica->leads()) return {.error = ErrorCode::kNotLeaderOrFollower};
  return {replica};
}

CurrentLeader Broker::Redirect(const TopicPartition& partition, ErrorCode error) const {
  const bool misdirected =
      error == ErrorCode::kNotLeaderOrFollower || error == ErrorCode::kFencedLeaderEpoch;
  const PartitionState* state = misdirected ? FindPartition(partition) : nullptr;
  return state ? CurrentLeader{state->leader, state->leader_epoch} : CurrentLeader();
}

std::optional<TopicPartition> Broker::CoordinatorPartitionOf(std::string_view topic,
                                                             std::string_view key) const {
  const Topic* found = FindTopic(topic);
  if (found == nullptr) return std::nullopt;
  return TopicPartition{std::string(topic), CoordinatorPartition(key, found->state->partitions)};
}

template <typename Shard>
Broker::Found<Shard> Broker::FindShard(std::map<int32_t, std::unique_ptr<Shard>>& shards,
                                       std::optional<TopicPartition> partition) {
  Replica* replica = partition ? FindLeader(*partition).thing : nullptr;
  if (replica == nullptr) return {.error = ErrorCode::kNotCoordinator};
  std::unique_ptr<Shard>& shard = shards[partition->partition];
  if (!shard) shard = std::make_unique<Shard>(*this, *replica);
  return {shard.get()};
}

Broker::Found<GroupShard> Broker::FindGroupShard(std::string_view group_id) {
  return FindShard(group_shards_, CoordinatorPartitionOf(kOffsetsTopic, group_id));
}

Broker::Found<TransactionShard> Broker::FindTransactionShard(std::string_view transactional_id) {
  return FindShard(transaction_shards_,
                   CoordinatorPartitionOf(kTransactionsTopic, transactional_id));
}

Channel& Broker::ChannelTo(BrokerId broker, Purpose purpose) {
  return channels_
      .try_emplace({broker, purpose}, host_, peers_.transport(), broker, channel_options_)
      .first->second;
}

void Broker::AskController(absl::AnyInvocable<Callback(Controller&)> ask) {
  // This broker may be gone by the time that the controller answers.
  peers_.link(id_, 0).Send(peers_.controller().host(), [&peers = peers_, &host = host_, id = id_,
                                                        ask = std::move(ask)]() mutable {
    if (Callback then = ask(peers.controller())) peers.link(0, id).Send(host, std::move(then));
  });
}

void Broker::AutoCreate(const std::string& topic) {
  CreateTopicsRequest request{.topic = topic};
  if (IsInternalTopic(topic)) {
    const bool offsets = topic == kOffsetsTopic;
    request.options = {
        .partitions = static_cast<int32_t>(offsets ? config_.offsets_partitions
                                                   : config_.transactions_partitions),
        .replication_factor = static_cast<int32_t>(
            offsets ? config_.offsets_replication_factor : config_.transactions_replication_factor),
        .config = {{"cleanup.policy", "compact"}, {"segment.bytes", "104857600"}}};
    if (!offsets) {
      request.options.config["min.insync.replicas"] =
          absl::StrCat(config_.transactions_min_in_sync);
      request.options.config["unclean.leader.election.enable"] = "false";
    }
  }
  AskController([request = std::move(request)](Controller& controller) {
    controller.CreateTopic(request);
    return Callback();
  });
}

bool Broker::CanReach(BrokerId broker) const {
  const Broker* other = peers_.FindBroker(broker);
  return other != nullptr && other->host_.running() && !peers_.link(id_, broker).cut() &&
         !peers_.link(broker, id_).cut();
}

void Broker::SendFetch(BrokerId leader, const FollowerFetch& fetch) {
  if (Broker* to = peers_.FindBroker(leader))
    peers_.link(id_, leader).Send(to->host_, [to, fetch] { to->OnFollowerFetch(fetch); });
}

void Broker::OnFollowerFetch(const FollowerFetch& fetch) {
  const Replica* known = FindReplica(fetch.partition);
  const bool ready = known && known->state().leader_epoch == fetch.leader_epoch &&
                     Contains(known->state().replicas, fetch.follower);
  if (!ready && fetch.metadata_version > metadata_version_) return early_fetches_.push_back(fetch);
  if (ready) FindReplica(fetch.partition)->OnFollowerFetch(fetch);
}

void Broker::SendData(BrokerId follower, int life, LeaderData data) {
  Broker* to = peers_.FindBroker(follower);
  if (to == nullptr || to->life_ != life) return;
  peers_.link(id_, follower).Send(to->host_, [to, data = std::move(data)]() mutable {
    if (Replica* replica = to->FindReplica(data.partition)) replica->OnLeaderData(data);
  });
}

void Broker::AlterInSync(std::shared_ptr<const PartitionState> seen, BrokerList in_sync,
                         std::vector<int> lives) {
  AskController([this, seen = std::move(seen), in_sync = std::move(in_sync),
                 lives = std::move(lives)](Controller& controller) {
    controller.AlterInSync(*seen, in_sync, lives);
    return [this, seen] {
      if (Replica* replica = FindReplica(seen->id)) replica->OnInSyncAnswer(seen->partition_epoch);
    };
  });
}

std::string Broker::Unsettled() const {
  for (const auto& [index, shard] : transaction_shards_) {
    if (std::string reason = shard->Unsettled(); !reason.empty()) return reason;
  }
  for (const auto& [id, log] : disk_) {
    const Replica* replica = FindReplica(id);
    if (replica && replica->leads() && !replica->caught_up()) {
      return absl::StrCat(replica->name().topic, "/", id.index, " is still being replicated");
    }
  }
  return "";
}

}  // namespace ksim::sim
