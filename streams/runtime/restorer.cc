#include "streams/runtime/restorer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "streams/state/abort.h"
#include "streams/windows.h"

namespace ksim::streams::internal {
namespace {

// For all the stores that are being restored together.
constexpr size_t kBatchBytes = 8 << 20;
constexpr Millis kCheckpointRefreshMs = 3'600'000;

bool AllAtLeast(const std::vector<Offset>& offsets, const std::vector<Offset>& bounds) {
  return std::ranges::equal(offsets, bounds, std::greater_equal<>());
}

}  // namespace

absl::Status Restorer::Begin(std::vector<Job> jobs, Admin& admin) {
  std::vector<TopicPartition> partitions;
  for (const Job& job : jobs) {
    partitions.insert(partitions.end(), job.partitions.begin(), job.partitions.end());
  }
  if (partitions.empty()) return absl::OkStatus();
  const auto too_short = [&](const Ends& found) {
    return std::ranges::any_of(jobs, [&](const Job& job) { return FallsShort(job, found); });
  };
  // The high watermark, since an open transaction can hide committed records behind it.
  KSIM_ASSIGN_OR_RETURN(auto ends, FindEnds(deployment_, admin, partitions, too_short));
  auto starts = ends;
  if (std::ranges::any_of(ends, [](const auto& end) { return end.second > 0; })) {
    KSIM_ASSIGN_OR_RETURN(starts, admin.ListOffsets(partitions, OffsetQuery::Earliest()));
  }
  return Caught([&] {
    for (Job& job : jobs) {
      Reading reading{std::move(job)};
      std::vector<Offset> first;
      for (const TopicPartition& partition : reading.partitions) {
        first.push_back(starts.at(partition));
        reading.goals.push_back(ends.at(partition));
      }
      Prepare(reading, first);
      if (!reading.behind && !reading.follow) continue;
      unsought_.insert(unsought_.end(), reading.partitions.begin(), reading.partitions.end());
      readings_.push_back(std::move(reading));
      reassign_ = true;
    }
  });
}

// Whether the topic is known to have reached further, from the last commit or the store itself.
bool Restorer::FallsShort(const Job& job, const Ends& ends) const {
  const std::string& topic_id = topics_.at(job.partitions.front().topic).id;
  const auto committed = job.last_commit.numbers.find(CommitMetadata::EndOf(topic_id));
  if (committed != job.last_commit.numbers.end() &&
      ends.at(job.partitions.front()) < committed->second)
    return true;
  const Checkpoint& checkpoint = job.store->checkpoint();
  if (checkpoint.topic_id != topic_id || checkpoint.offsets.size() != job.partitions.size())
    return false;
  return !std::ranges::equal(job.partitions, checkpoint.offsets,
                             [&](const TopicPartition& partition, Offset reached) {
                               return ends.at(partition) >= reached;
                             });
}

std::string_view Restorer::Distrust(const Reading& reading,
                                    const std::vector<Offset>& starts) const {
  const TopicFacts& topic = topics_.at(reading.partitions.front().topic);
  const Checkpoint& checkpoint = reading.store->checkpoint();
  if (checkpoint.topic_id != topic.id || checkpoint.offsets.size() != starts.size()) {
    return "the topic has been made anew";
  }
  if (!AllAtLeast(reading.goals, checkpoint.offsets)) return "the topic has been truncated";
  if (!AllAtLeast(checkpoint.offsets, starts)) return "records that it lacks have been deleted";
  const absl::Duration age = deployment_.env.Now() - absl::FromUnixMillis(checkpoint.current_at);
  if (checkpoint.offsets != reading.goals && age >= topic.tombstone_retention) {
    return "tombstones that it lacks may have expired";
  }
  return "";
}

void Restorer::Prepare(Reading& reading, const std::vector<Offset>& starts) {
  Store& store = *reading.store;
  const std::string& topic = reading.partitions.front().topic;
  const Millis now = ToMillis(deployment_.env.Now());
  if (const std::string_view reason = Distrust(reading, starts); !reason.empty()) {
    // Rows are only ever committed with a checkpoint, so without one there are none.
    if (store.checkpoint().current_at != kNoTime) {
      deployment_.env.Log(Severity::kWarning,
                          absl::StrCat("rebuilding store ", store.spec().name, " from ",
                                       ToString(reading.partitions), ": ", reason));
      store.Wipe();
    }
    store.checkpoint() = {topics_.at(topic).id, now, starts};
  }
  reading.behind = !AllAtLeast(store.checkpoint().offsets, reading.goals);
  if (!reading.behind) store.checkpoint().current_at = now;
}

void Restorer::Cancel(const Store& store) {
  reassign_ |= std::erase_if(readings_, [&](const Reading& reading) {
                 return reading.store.get() == &store;
               }) > 0;
}

bool Restorer::IsBehind(const Store& store) const {
  return std::ranges::any_of(readings_, [&](const Reading& reading) {
    return reading.store.get() == &store && reading.behind;
  });
}

absl::Status Restorer::AssignReadings() {
  by_partition_.clear();
  std::vector<TopicPartition> partitions;
  for (Reading& reading : readings_) {
    for (const TopicPartition& partition : reading.partitions) {
      by_partition_[partition] = &reading;
      partitions.push_back(partition);
    }
  }
  const bool fresh = consumer_ == nullptr;
  if (fresh) {
    KSIM_ASSIGN_OR_RETURN(consumer_,
                          deployment_.env.NewConsumer(deployment_.settings.restore_consumer));
  }
  KSIM_RETURN_IF_ERROR(consumer_->Assign(partitions));
  for (Reading& reading : readings_) {
    for (size_t i = 0; i < reading.partitions.size(); ++i) {
      if (!fresh && std::ranges::count(unsought_, reading.partitions[i]) == 0) continue;
      KSIM_RETURN_IF_ERROR(
          consumer_->Seek(reading.partitions[i], reading.store->checkpoint().offsets[i]));
    }
  }
  unsought_.clear();
  reassign_ = false;
  return absl::OkStatus();
}

absl::Status Restorer::Step(absl::Duration timeout) {
  if (busy()) {
    if (reassign_ || consumer_ == nullptr) KSIM_RETURN_IF_ERROR(AssignReadings());
    const absl::StatusOr<std::vector<Record>> records = consumer_->Poll(timeout);
    if (DamageOf(records.status()) == Damage::kFatal) consumer_.reset();
    KSIM_RETURN_IF_ERROR(records.status());
    KSIM_RETURN_IF_ERROR(Caught([&] {
      Apply(*records);
      for (Reading& reading : readings_) CheckProgress(reading);
      CommitIfBatchIsFull();
    }));
    if (readings_.front().follow) {
      Offset sum = 0;
      for (const auto& [partition, position] : consumer_->positions()) sum += position.offset;
      deployment_.counters.global_position = sum;
    }
    reassign_ |= std::erase_if(readings_, [](const Reading& reading) {
                   return !reading.behind && !reading.follow;
                 }) > 0;
  }
  if (!busy()) consumer_.reset();
  ReportRemaining();
  return absl::OkStatus();
}

void Restorer::ReportRemaining() {
  Offset remaining = 0;
  for (const Reading& reading : readings_) {
    for (size_t i = 0; i < reading.goals.size(); ++i) {
      remaining += std::max<Offset>(reading.goals[i] - reading.store->checkpoint().offsets[i], 0);
    }
  }
  deployment_.counters.restore_remaining += remaining - std::exchange(remaining_, remaining);
}

void Restorer::CommitIfBatchIsFull() {
  size_t bytes = 0;
  for (const Reading& reading : readings_) bytes += reading.store->uncommitted_bytes();
  if (bytes < kBatchBytes) return;
  for (const Reading& reading : readings_) reading.store->Commit();
}

void Restorer::Apply(const std::vector<Record>& records) {
  Reading* reading = nullptr;
  const Record* previous = nullptr;
  for (const Record& record : records) {
    if (!previous || previous->partition != record.partition || previous->topic != record.topic) {
      reading = by_partition_.at(record.topic_partition());
    }
    previous = &record;
    if (!record.key || (reading->follow && !reading->follow(record))) continue;
    const absl::Status status = Caught(
        [&] { reading->store->Restore(*record.key, record.value, ToMillis(record.timestamp)); });
    if (!status.ok()) {
      throw Abort{WithContext(status, absl::StrCat("restoring ", ToString(record.topic_partition()),
                                                   " at offset ", record.offset))};
    }
    ++reading->records;
    ++deployment_.counters.restored;
  }
}

void Restorer::CheckProgress(Reading& reading) {
  Store& store = *reading.store;
  Checkpoint& checkpoint = store.checkpoint();
  for (size_t i = 0; i < reading.partitions.size(); ++i) {
    checkpoint.offsets[i] =
        consumer_->Position(reading.partitions[i]).value_or(checkpoint.offsets[i]);
  }
  if (!AllAtLeast(checkpoint.offsets, reading.goals)) return;
  const Millis now = ToMillis(deployment_.env.Now());
  if (std::exchange(reading.behind, false)) {
    deployment_.env.Log(
        Severity::kInfo,
        absl::StrCat("restored ", reading.records, " records from ", ToString(reading.partitions)));
    checkpoint.current_at = now;
  } else if (store.uncommitted_bytes() == 0) {
    return;
  } else if (now - checkpoint.current_at > kCheckpointRefreshMs) {
    // A table that is followed may lag, and is given the margin of one refresh for that.
    checkpoint.current_at = now - kCheckpointRefreshMs;
  }
  store.Commit();
}

}  // namespace ksim::streams::internal
