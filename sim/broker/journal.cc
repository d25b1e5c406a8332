#include "sim/broker/journal.h"

#include <utility>

namespace ksim::sim {

Journal::Journal(Broker& broker, Replica& replica)
    : broker_(broker), replica_(replica), drain_(broker.host(), [this] { Drain(); }) {
  replica_.OnHighWatermark([this] {
    if (!waiting_.empty()) drain_.ArmBy(broker_.now());
  });
}

void Journal::Replay(absl::FunctionRef<void(const RecordBatch&, const Record&)> visit) const {
  const Log& log = replica_.log();
  for (const Log::Entry& entry : log.Between(log.start_offset(), log.end_offset())) {
    ForEachRecord(entry, [&](const Record& record) { visit(*entry.batch, record); });
  }
}

void Journal::Add(std::string_view key, const std::optional<std::string>& value) {
  staged_.Add(WallMillis(broker_.now()), key, value);
}

Replica::Appended Journal::Append(ProducerEpoch transaction) {
  if (staged_.batch().record_count == 0) return {};
  RecordBatch batch = staged_.Seal();
  batch.producer = transaction;
  batch.transactional = transaction.valid();
  return replica_.Append(std::make_shared<const RecordBatch>(std::move(batch)));
}

void Journal::AfterCommit(Done done, Time timeout) {
  const Log& log = replica_.log();
  waiting_.push_back({log.end_offset(), broker_.now() + timeout, std::move(done)});
  drain_.ArmBy(log.high_watermark() >= log.end_offset() ? broker_.now() : waiting_.back().deadline);
}

void Journal::Drain() {
  while (!waiting_.empty() && !broker_.host().dead()) {
    const bool committed = waiting_.front().end_offset <= replica_.log().high_watermark();
    if (!committed && waiting_.front().deadline > broker_.now())
      return drain_.ArmBy(waiting_.front().deadline);
    Done done = std::move(waiting_.front().done);
    waiting_.pop_front();
    done(committed ? ErrorCode::kNone : ErrorCode::kCoordinatorNotAvailable);
  }
}

void Journal::Resign() {
  replica_.OnHighWatermark(nullptr);
  for (Waiting& waiting : std::exchange(waiting_, {})) waiting.done(ErrorCode::kNotCoordinator);
}

}  // namespace ksim::sim
