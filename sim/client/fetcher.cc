#include "sim/client/fetcher.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/protocol/abort_filter.h"

namespace ksim::sim {

Fetcher::Fetcher(ClusterView& view, const client::ConsumerSettings& settings, Owner& owner)
    : view_(view),
      settings_(settings),
      owner_(owner),
      group_(view.context().history.Intern(settings.group_id)),
      send_timer_(view.host(), [this] { SendRequests(); }) {}

void Fetcher::Add(const TopicPartition& partition, client::ConsumerBackend::Start start) {
  Partition& added = *(partitions_[partition] = std::make_shared<Partition>(partition));
  added.paused = start.paused;
  MoveTo(added, {start.offset});
  view_.Track(partition.topic);
  Locate(added);
  send_timer_.ArmBy(view_.host().now());
}

void Fetcher::Remove(const TopicPartition& partition) {
  if (const auto removed = partitions_.extract(partition)) MoveTo(*removed.mapped(), {kStopped});
}

bool Fetcher::AwaitsCommitted(const TopicPartition& partition) const {
  const auto found = partitions_.find(partition);
  return found != partitions_.end() && found->second->position.offset == client::kCommitted;
}

void Fetcher::StartAt(const TopicPartition& partition, const OffsetAndMetadata& committed) {
  Partition& starting = *partitions_.at(partition);
  committed.offset < 0 ? Reset(starting, "")
                       : MoveTo(starting, {committed.offset, committed.leader_epoch});
  send_timer_.ArmBy(view_.host().now());
}

void Fetcher::Seek(const TopicPartition& partition, Offset offset) {
  MoveTo(*partitions_.at(partition), {offset});
  send_timer_.ArmBy(view_.host().now());
}

void Fetcher::SetPaused(const TopicPartition& partition, bool paused) {
  Partition& changed = *partitions_.at(partition);
  if (std::exchange(changed.paused, paused) == paused) return;
  MoveTo(changed, changed.position);
  send_timer_.ArmBy(view_.host().now());
}

void Fetcher::MoveTo(Partition& partition, Place place) {
  partition.fetch_at = partition.position = place;
  ++partition.version;
  partition.requested = false;
  partition.retry_at = 0us;
}

void Fetcher::Reset(Partition& partition, std::string_view why) {
  const std::string where = ToString(partition.name);
  if (settings_.offset_reset == client::OffsetReset::kError) {
    partition.fetch_at = {kStopped};
    if (partition.position.offset < 0) partition.position = {kStopped};
    return owner_.OnError(
        KafkaError(ErrorCode::kAutoOffsetReset,
                   absl::StrCat(where, ": ", why.empty() ? "there is no committed offset" : why)));
  }
  const bool earliest = settings_.offset_reset == client::OffsetReset::kEarliest;
  if (!why.empty())
    view_.context().Log(Severity::kWarning, absl::StrCat(where, ": ", why, "; resetting to the ",
                                                         earliest ? "start" : "end"));
  MoveTo(partition, {earliest ? kBeginning : kEnd});
}

void Fetcher::OnClusterChanged() {
  for (const auto& [name, partition] : partitions_) Locate(*partition);
  send_timer_.ArmBy(view_.host().now());
}

void Fetcher::Locate(Partition& partition) {
  const TopicMetadata* topic = view_.FindTopic(partition.name.topic);
  const TopicMetadata::Partition* found = view_.FindPartition(partition.name);
  if (std::exchange(partition.leader, found ? found->leader : kNoBroker) != partition.leader)
    partition.retry_at = 0us;
  if (found != nullptr) {
    // Epochs start again with a topic that is made anew.
    if (std::exchange(partition.topic_id, topic->id) >= 0 &&
        partition.leader_epoch > found->leader_epoch)
      partition.fetch_at.epoch = -1;
    partition.leader_epoch = found->leader_epoch;
  }
}

void Fetcher::Backoff(Partition& partition, ErrorCode error) {
  partition.retry_at =
      view_.host().now() + (Unreachable(error) ? 0us : FromAbsl(settings_.fetch_error_backoff));
  view_.Refresh();
  if (error == ErrorCode::kTopicAuthorizationFailed || error == ErrorCode::kUnknownServerError ||
      error == ErrorCode::kCorruptMessage) {
    owner_.OnError(KafkaError(error, absl::StrCat("fetching ", ToString(partition.name))));
  }
}

bool Fetcher::full() const {
  return fetched_records_ >= settings_.prefetch_records ||
         fetched_bytes_ >= settings_.prefetch_bytes;
}

void Fetcher::SendRequests() {
  for (auto& [leader, led] : by_leader_) led.clear();
  for (const auto& [name, partition] : partitions_) {
    if (view_.FindTopic(name.topic) != nullptr) by_leader_[partition->leader].push_back(partition);
  }
  for (const auto& [leader, led] : by_leader_) SendRequestsTo(leader);
}

void Fetcher::SendRequestsTo(BrokerId leader) {
  const Time now = view_.host().now();
  // The timer is about to sort the partitions anew.
  if (send_timer_.deadline() <= now) return;
  const bool may_fetch = !full() && !fetching_from_.contains(leader);
  std::vector<Ticket> fetches;
  std::vector<Ticket> lookups;
  for (const std::shared_ptr<Partition>& partition : by_leader_.at(leader)) {
    const Offset offset = partition->fetch_at.offset;
    if (partition->requested || offset < kBeginning) continue;
    if (offset >= 0 && (partition->paused || !may_fetch)) continue;
    if (partition->retry_at > now) {
      send_timer_.ArmBy(partition->retry_at);
    } else {
      (offset >= 0 ? fetches : lookups).push_back({partition, partition->version});
    }
  }
  Channel* line = fetches.empty() && lookups.empty() ? nullptr : view_.ReadyChannel(leader);
  if (line == nullptr) return;
  // Lookups first: they would wait behind a fetch.
  if (!lookups.empty()) SendListOffsets(*line, std::move(lookups));
  if (!fetches.empty()) SendFetch(*line, std::move(fetches));
}

void Fetcher::SendListOffsets(Channel& line, std::vector<Ticket> tickets) {
  ListOffsetsRequest request{.read_committed = settings_.read_committed};
  for (const auto& [partition, version] : tickets) {
    partition->requested = true;
    request.partitions.push_back(
        {partition->name, partition->fetch_at.offset, partition->leader_epoch});
  }
  line.Send(
      std::move(request), view_.request_timeout(),
      [this, tickets = std::move(tickets)](const auto& /*request*/, OffsetsResponse& response) {
        for (size_t i = 0; i < tickets.size(); ++i) {
          if (!tickets[i].valid()) continue;
          Partition& partition = *tickets[i].partition;
          partition.requested = false;
          const OffsetsResponse::Partition& found = response.partitions[i];
          if (found.error == ErrorCode::kNone && partition.fetch_at.offset == kEnd) {
            History& history = view_.context().history;
            history.Record(event::SkippedToEnd{view_.context().process, group_,
                                               history.Intern(partition.name), found.offset});
          }
          found.error == ErrorCode::kNone ? MoveTo(partition, {found.offset})
                                          : Backoff(partition, found.error);
        }
        SendRequests();
      });
}

void Fetcher::SendFetch(Channel& line, std::vector<Ticket> tickets) {
  // The first partition has first call on the size limit, so each gets its turn.
  std::ranges::rotate(tickets,
                      tickets.begin() + static_cast<ptrdiff_t>(rotation_++ % tickets.size()));
  const Time max_wait = FromAbsl(settings_.fetch_max_wait);
  FetchRequest request{ToMillis(max_wait), settings_.fetch_min_bytes, settings_.fetch_max_bytes,
                       settings_.read_committed};
  request.partitions.reserve(tickets.size());
  for (const auto& [partition, version] : tickets) {
    partition->requested = true;
    // Only another leader can have lost what this consumer has read (KIP-320).
    const int32_t last_epoch =
        partition->fetch_at.epoch < partition->leader_epoch ? partition->fetch_at.epoch : -1;
    request.partitions.push_back({partition->name, partition->fetch_at.offset,
                                  partition->leader_epoch, last_epoch,
                                  settings_.partition_fetch_max_bytes});
  }
  fetching_from_.insert(line.broker());
  auto answered = [this, broker = line.broker(), tickets = std::move(tickets)](
                      const auto& /*request*/, FetchResponse& response) {
    fetching_from_.erase(broker);
    for (size_t i = 0; i < tickets.size(); ++i) {
      if (tickets[i].valid()) OnFetched(tickets[i], response.partitions[i]);
    }
    if (HasFetched()) owner_.OnRecordsReady();
    // A partition that has moved meanwhile waited for this answer.
    const auto moved = [&](const Ticket& ticket) { return ticket.partition->leader != broker; };
    std::ranges::any_of(tickets, moved) ? SendRequests() : SendRequestsTo(broker);
  };
  line.Send(std::move(request), view_.request_timeout() + max_wait, std::move(answered));
}

void Fetcher::OnFetched(const Ticket& ticket, FetchResponse::Partition& fetched) {
  Partition& partition = *ticket.partition;
  partition.requested = false;
  if (fetched.error == ErrorCode::kOffsetOutOfRange)
    return Reset(partition, absl::StrCat("offset ", partition.fetch_at.offset, " is out of range"));
  if (fetched.error != ErrorCode::kNone) return Backoff(partition, fetched.error);
  if (const std::optional<EpochEnd>& end = fetched.diverging_epoch) {
    const std::string what = absl::StrCat("the log was truncated to offset ", end->end_offset);
    if (end->end_offset >= partition.fetch_at.offset) {
      partition.fetch_at.epoch = end->epoch;
    } else if (settings_.offset_reset == client::OffsetReset::kError) {
      Reset(partition, what);
    } else {
      view_.context().Log(Severity::kWarning, absl::StrCat(ToString(partition.name), ": ", what));
      MoveTo(partition, partition.position.offset < end->end_offset
                            ? partition.position
                            : Place{end->end_offset, end->epoch});
    }
    return;
  }
  AbortFilter aborted(std::move(fetched.aborted_transactions));
  for (StoredBatch& stored : fetched.batches) {
    partition.fetch_at = {stored.next_offset(), stored.leader_epoch};
    if (aborted.IsAborted(stored) || stored.batch->record_count == 0) continue;
    fetched_records_ += stored.batch->record_count;
    fetched_bytes_ += stored.batch->size_bytes();
    fetched_.push_back({ticket, std::move(stored)});
  }
}

bool Fetcher::HasFetched() {
  while (!fetched_.empty() && !fetched_.front().ticket.valid()) PopFetched();
  return !fetched_.empty();
}

void Fetcher::PopFetched() {
  const bool was_full = full();
  fetched_records_ -= fetched_.front().stored.batch->record_count;
  fetched_bytes_ -= fetched_.front().stored.batch->size_bytes();
  fetched_.pop_front();
  reader_.reset();
  if (was_full && !full()) send_timer_.ArmBy(view_.host().now());
}

void Fetcher::Take(client::Polled& polled) {
  polled.records.reserve(std::min<int64_t>(settings_.max_poll_records, fetched_records_));
  while (std::ssize(polled.records) < settings_.max_poll_records && HasFetched()) {
    const Partition& partition = *fetched_.front().ticket.partition;
    const Offset before = partition.position.offset;
    TakeFromFront(polled);
    if (partition.position.offset == before) continue;
    if (polled.positions.empty() || polled.positions.back().first != partition.name)
      polled.positions.emplace_back(partition.name, 0);
    polled.positions.back().second = {partition.position.offset, "", partition.position.epoch};
  }
}

void Fetcher::TakeFromFront(client::Polled& polled) {
  const StoredBatch& stored = fetched_.front().stored;
  Partition& partition = *fetched_.front().ticket.partition;
  if (stored.batch->control) {
    partition.position = {stored.next_offset(), stored.leader_epoch};
    return PopFetched();
  }
  if (!reader_) reader_.emplace(stored, partition.name);
  event::Range run;
  while (!reader_->done() && std::ssize(polled.records) < settings_.max_poll_records) {
    Record& record = polled.records.emplace_back();
    reader_->Next(record);
    // A fetch returns whole batches.
    if (record.offset < partition.position.offset) {
      polled.records.pop_back();
      continue;
    }
    if (record.offset != run.first + run.count)
      RecordDelivery(partition, std::exchange(run, {record.offset, 0}), stored.leader_epoch);
    ++run.count;
    partition.position = {record.offset + 1, stored.leader_epoch};
    partition.last_delivered = record.offset;
  }
  RecordDelivery(partition, run, stored.leader_epoch);
  if (reader_->done()) PopFetched();
}

void Fetcher::RecordDelivery(const Partition& partition, event::Range offsets,
                             int32_t leader_epoch) {
  if (offsets.count == 0) return;
  History& history = view_.context().history;
  history.Record(event::Delivered{view_.context().process, group_, history.Intern(partition.name),
                                  offsets, leader_epoch, settings_.read_committed});
}

void Fetcher::Inspect(Inspection& inspection, bool expected_to_poll, bool in_group) const {
  if (std::ranges::any_of(fetched_,
                          [](const Fetched& fetched) { return fetched.ticket.valid(); })) {
    return (inspection.*(expected_to_poll ? &Inspection::Busy : &Inspection::Lingering))(
        "has fetched records that it has not polled");
  }
  for (const auto& [name, partition] : partitions_) {
    const Offset offset = partition->fetch_at.offset;
    if (offset == kStopped) continue;
    if (offset < 0)
      return inspection.Busy(
          absl::StrCat("is looking for its place in ", ToString(name),
                       view_.FindPartition(name) ? "" : ", which it cannot find"));
    if (offset < inspection.ReadableEnd(name, settings_.read_committed)) {
      if (!partition->paused)
        return inspection.Busy(
            absl::StrCat("has yet to read ", ToString(name), " from offset ", offset));
      inspection.Lingering(absl::StrCat("has paused ", ToString(name)));
    } else if (in_group && partition->last_delivered >= 0 &&
               inspection.CommittedOffset(settings_.group_id, name) <= partition->last_delivered) {
      inspection.Lingering(absl::StrCat("has not committed ", ToString(name)));
    }
  }
}

}  // namespace ksim::sim
