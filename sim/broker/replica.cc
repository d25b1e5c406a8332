#include "sim/broker/replica.h"

#include <algorithm>
#include <utility>

#include "sim/broker/broker.h"

namespace ksim::sim {
namespace {

constexpr int64_t kReplicaFetchMaxBytes = 1 << 20;

}  // namespace

Replica::Replica(Broker& broker, Log& log, std::shared_ptr<const TopicState> topic)
    : broker_(broker),
      log_(log),
      topic_(std::move(topic)),
      cleaning_timer_(broker.host(), [this] { Clean(); }),
      lag_timer_(broker.host(), [this] { ShrinkInSync(); }) {
  ScheduleCleaning();
}

Replica::~Replica() {
  leads_ = false;
  if (!broker_.host().dead()) watchers_.Notify();
}

void Replica::SetTopic(std::shared_ptr<const TopicState> topic) {
  topic_ = std::move(topic);
  ScheduleCleaning();
  if (leads_) AdvanceHighWatermark();
}

void Replica::SetState(std::shared_ptr<const PartitionState> state) {
  const bool new_epoch = !state_ || state_->leader_epoch != state->leader_epoch;
  state_ = std::move(state);
  proposed_in_sync_.reset();
  leads_ = state_->leader == broker_.id();
  if (leads_) {
    Lead(new_epoch);
  } else {
    followers_.clear();
    lag_timer_.Cancel();
    if (new_epoch && state_->leader != kNoBroker) Fetch();
  }
  watchers_.Notify();
}

void Replica::Lead(bool new_epoch) {
  if (new_epoch) {
    epoch_start_ = log_.end_offset();
    followers_.clear();
  }
  for (const BrokerId id : state_->replicas) {
    if (id == broker_.id() || std::ranges::count(followers_, id, &Follower::id) > 0) continue;
    followers_.push_back({.id = id, .caught_up_at = broker_.now()});
  }
  AdvanceHighWatermark();
  ExpandInSync();
  WatchLag();
}

ErrorCode Replica::CheckEpoch(int32_t leader_epoch) const {
  if (leader_epoch < 0 || leader_epoch == state_->leader_epoch) return ErrorCode::kNone;
  return leader_epoch < state_->leader_epoch ? ErrorCode::kFencedLeaderEpoch
                                             : ErrorCode::kUnknownLeaderEpoch;
}

const RecordBatch* Replica::FirstUnverified(ProducerEpoch producer) const {
  const auto found = unverified_.find(producer.id);
  return found != unverified_.end() && found->second->producer == producer ? found->second.get()
                                                                           : nullptr;
}

void Replica::NoteUnverified(const BatchRef& batch) {
  BatchRef& first = unverified_[batch->producer.id];
  if (!first || batch->producer.epoch > first->producer.epoch ||
      (batch->producer == first->producer && batch->base_sequence < first->base_sequence))
    first = batch;
}

Replica::Appended Replica::Append(const BatchRef& batch) {
  const int64_t now_ms = WallMillis(broker_.now());
  if (batch->producer.valid()) {
    Producers& producers = log_.producers();
    producers.ExpireIfIdleSince(batch->producer.id, broker_.producers_expired_through_ms());
    if (const Producers::Written* first = producers.FindDuplicate(*batch)) {
      return {.base_offset = first->base_offset,
              .end_offset = first->base_offset + batch->last_offset_delta + 1,
              .append_time_ms = first->timestamp_ms};
    }
    if (const ErrorCode error = producers.Check(*batch); error != ErrorCode::kNone) return {error};
    unverified_.erase(batch->producer.id);
  }

  const StoredBatch stored{batch, log_.end_offset(), config().log_append_time ? now_ms : -1,
                           state_->leader_epoch};
  log_.Append(stored, config(), broker_.now());
  broker_.history().Record(event::Appended{
      broker_.id(), name(), {stored.base_offset, batch->record_count}, stored.leader_epoch, batch});
  for (Follower& follower : followers_) {
    if (follower.waiting) SendRecords(follower);
  }
  AdvanceHighWatermark();
  WatchLag();
  return {ErrorCode::kNone, stored.base_offset, stored.next_offset(), stored.append_time_ms};
}

std::optional<ErrorCode> Replica::Outcome(int32_t leader_epoch, Offset end_offset) const {
  if (!leads_ || leader_epoch != state_->leader_epoch) return ErrorCode::kNotLeaderOrFollower;
  if (log_.high_watermark() < end_offset) return std::nullopt;
  return has_enough_in_sync() ? ErrorCode::kNone : ErrorCode::kNotEnoughReplicasAfterAppend;
}

void Replica::DeleteBefore(Offset offset) {
  RecordRemoval(event::Removed::kDeleteRecords, log_.start_offset(), offset);
  log_.AdvanceStart(offset);
  TellWaitingFollowers();
}

bool Replica::caught_up() const {
  return !proposed_in_sync_ && std::ranges::all_of(followers_, [&](const Follower& follower) {
    const bool cut_off = !Contains(state_->in_sync, follower.id) && !broker_.CanReach(follower.id);
    return cut_off ||
           (follower.waiting && follower.life == broker_.brokers()[follower.id - 1].life);
  });
}

void Replica::OnFollowerFetch(const FollowerFetch& fetch) {
  const auto follower = std::ranges::find(followers_, fetch.follower, &Follower::id);
  if (fetch.leader_epoch != state_->leader_epoch || follower == followers_.end()) return;
  follower->life = fetch.life;
  follower->waiting = false;
  LeaderData data = News();
  data.diverging = log_.Divergence(fetch.offset, fetch.last_epoch);
  if (!data.diverging && (fetch.offset < log_.start_offset() || fetch.offset > log_.end_offset())) {
    // A batch that holds the log start is copied whole.
    const auto rest = log_.Between(log_.start_offset(), log_.end_offset());
    const Offset first = rest.empty() ? log_.start_offset()
                                      : std::min(log_.start_offset(), rest.front().base_offset);
    if (fetch.offset != first) data.restart_at = first;
  }
  if (data.diverging || data.restart_at) return Answer(*follower, std::move(data));

  follower->log_end = fetch.offset;
  if (fetch.offset >= follower->end_when_answered)
    follower->caught_up_at = std::max(follower->caught_up_at, follower->answered_at);
  const Offset told = std::exchange(follower->told_high_watermark, log_.high_watermark());
  if (fetch.offset < log_.end_offset()) {
    SendRecords(*follower);
  } else {
    follower->waiting = true;
    if (told != log_.high_watermark()) broker_.SendData(follower->id, follower->life, News());
  }
  AdvanceHighWatermark();
  if (!Contains(state_->in_sync, follower->id)) ExpandInSync();
}

void Replica::SendRecords(Follower& follower) {
  LeaderData data = News();
  // The waiting fetch of a follower that is frozen or cut off would have timed out, empty.
  const bool present = !follower.waiting || broker_.CanReach(follower.id);
  if (follower.waiting) follower.caught_up_at = broker_.now();
  int64_t budget = kReplicaFetchMaxBytes;
  if (present)
    data.batches = log_.Read(follower.log_end, log_.end_offset(), budget, /*at_least_one=*/true);
  Answer(follower, std::move(data));
}

void Replica::Answer(Follower& follower, LeaderData data) {
  follower.waiting = false;
  follower.answered_at = broker_.now();
  follower.end_when_answered = log_.end_offset();
  follower.told_high_watermark = log_.high_watermark();
  data.answers_fetch = true;
  broker_.SendData(follower.id, follower.life, std::move(data));
}

LeaderData Replica::News() const {
  return {state_->id, state_->leader_epoch, /*answers_fetch=*/false, log_.high_watermark(),
          log_.start_offset()};
}

void Replica::TellWaitingFollowers() {
  for (Follower& follower : followers_) {
    if (!follower.waiting) continue;
    follower.told_high_watermark = log_.high_watermark();
    broker_.SendData(follower.id, follower.life, News());
  }
}

// While the controller decides, the high watermark waits for the old set and the new alike.
bool Replica::CountsAsInSync(BrokerId broker) const {
  return Contains(state_->in_sync, broker) ||
         (proposed_in_sync_ && Contains(*proposed_in_sync_, broker));
}

void Replica::AdvanceHighWatermark() {
  if (!has_enough_in_sync()) return;
  Offset replicated = log_.end_offset();
  for (const Follower& follower : followers_) {
    if (CountsAsInSync(follower.id)) replicated = std::min(replicated, follower.log_end);
  }
  if (replicated <= log_.high_watermark()) return;
  log_.SetHighWatermark(replicated);
  TellWaitingFollowers();
  ScheduleCleaning();
  if (on_high_watermark_) on_high_watermark_();
  watchers_.Notify();
}

void Replica::ExpandInSync() {
  if (!leads_ || proposed_in_sync_) return;
  BrokerList in_sync = state_->in_sync;
  for (const Follower& follower : followers_) {
    const BrokerState& registered = broker_.brokers()[follower.id - 1];
    if (!Contains(in_sync, follower.id) &&
        follower.log_end >= std::max(log_.high_watermark(), epoch_start_) && !Lags(follower) &&
        registered.active() && registered.life == follower.life && broker_.CanReach(follower.id)) {
      in_sync.push_back(follower.id);
    }
  }
  if (in_sync.size() > state_->in_sync.size()) ProposeInSync(std::move(in_sync));
}

bool Replica::Lags(const Follower& follower) const {
  return follower.log_end != log_.end_offset() &&
         broker_.now() - follower.caught_up_at > broker_.config().replica_lag_max;
}

void Replica::ShrinkInSync() {
  BrokerList in_sync = state_->in_sync;
  for (const Follower& follower : followers_) {
    if (Lags(follower)) in_sync = Without(in_sync, follower.id);
  }
  if (!proposed_in_sync_ && in_sync.size() < state_->in_sync.size())
    ProposeInSync(std::move(in_sync));
  if (!proposed_in_sync_) WatchLag();
}

void Replica::WatchLag() {
  const Time limit = broker_.config().replica_lag_max;
  for (const Follower& follower : followers_) {
    if (follower.log_end == log_.end_offset() || !Contains(state_->in_sync, follower.id)) continue;
    lag_timer_.ArmBy(NextSweep(std::max(follower.caught_up_at + limit, broker_.now()), limit / 2));
  }
}

void Replica::ProposeInSync(BrokerList in_sync) {
  std::vector<int> lives;
  for (const BrokerId member : in_sync) lives.push_back(broker_.brokers()[member - 1].life);
  proposed_in_sync_ = in_sync;
  broker_.AlterInSync(state_, std::move(in_sync), std::move(lives));
}

// An accepted proposal has arrived as a new state already, so one that still stands was refused.
void Replica::OnInSyncAnswer(int32_t partition_epoch) {
  if (!leads_ || partition_epoch != state_->partition_epoch) return;
  proposed_in_sync_.reset();
  Lead(/*new_epoch=*/false);
}

void Replica::Fetch() {
  broker_.SendFetch(state_->leader,
                    {state_->id, broker_.id(), broker_.life(), state_->leader_epoch,
                     log_.last_epoch(), log_.end_offset(), broker_.metadata_version()});
}

void Replica::OnLeaderData(LeaderData& data) {
  if (data.leader_epoch != state_->leader_epoch) return;
  if (data.diverging) {
    Truncate(
        std::min(data.diverging->end_offset, log_.EndOfEpoch(data.diverging->epoch).end_offset));
  } else if (data.restart_at) {
    Truncate(*data.restart_at);
    log_.RestartAt(*data.restart_at);
  } else {
    for (StoredBatch& stored : data.batches) {
      // Compaction can leave this log's end inside one of the leader's batches.
      Truncate(stored.base_offset);
      log_.Append(std::move(stored), config(), broker_.now());
    }
    log_.SetHighWatermark(data.high_watermark);
    log_.AdvanceStart(std::min(data.log_start, log_.high_watermark()));
    ScheduleCleaning();
  }
  if (data.answers_fetch) Fetch();
}

void Replica::Truncate(Offset offset) {
  const Offset end = log_.end_offset();
  log_.TruncateTo(offset);
  RecordRemoval(event::Removed::kTruncation, log_.end_offset(), end);
}

void Replica::ScheduleCleaning() {
  const Time now = broker_.now();
  const BrokerConfig& broker = broker_.config();
  cleaning_timer_.ArmBy(std::min(
      NextSweep(std::max(log_.RetentionDue(config()), now), broker.retention_check_interval),
      NextSweep(log_.CompactionDue(config(), now), broker.cleaner_backoff)));
}

void Replica::Clean() {
  const Offset start = log_.start_offset();
  const Time now = broker_.now();
  if (now % broker_.config().retention_check_interval == 0us) log_.ApplyRetention(config(), now);
  RecordRemoval(event::Removed::kRetention, start, log_.start_offset());
  if (const std::optional<Offset> end = log_.Compact(config(), now)) {
    RecordRemoval(event::Removed::kCompaction, log_.start_offset(), *end);
  }
  ScheduleCleaning();
}

void Replica::RecordRemoval(event::Removed::Cause cause, Offset from, Offset to) {
  if (from < to)
    broker_.history().Record(event::Removed{broker_.id(), name(), cause, {from, to - from}});
}

}  // namespace ksim::sim
