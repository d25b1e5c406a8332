#include "sim/client/coordinator.h"

#include "absl/strings/str_cat.h"

namespace ksim::sim {
namespace {

bool MeansMoved(ErrorCode error) {
  return Unreachable(error) || error == ErrorCode::kNotCoordinator ||
         error == ErrorCode::kCoordinatorNotAvailable;
}

}  // namespace

Coordinator::Coordinator(ClusterView& view, std::string key, bool transactional)
    : view_(view),
      query_{std::move(key), transactional},
      find_timer_(view.host(), [this] { Find(); }),
      expiry_timer_(view.host(), [this] { ExpireWaiting(); }) {}

bool Coordinator::IsPassing(ErrorCode error) {
  return MeansMoved(error) || error == ErrorCode::kCoordinatorLoadInProgress ||
         error == ErrorCode::kRequestTimedOut || error == ErrorCode::kConcurrentTransactions ||
         error == ErrorCode::kUnstableOffsetCommit;
}

void Coordinator::WithChannel(Time deadline, absl::AnyInvocable<void(Channel*)> use) {
  if (broker_ != kNoBroker) return use(&channels_.at(broker_));
  waiting_.push_back({deadline, std::move(use)});
  expiry_timer_.ArmBy(deadline);
  if (!finding_) find_timer_.ArmIn(failed_finds_ == 0 ? 0us : view_.Backoff(failed_finds_));
  finding_ = true;
}

void Coordinator::Note(BrokerId broker, ErrorCode error) {
  if (!MeansMoved(error)) failed_finds_ = 0;
  if (!MeansMoved(error) || broker != broker_) return;
  if (++failed_finds_ == 1) {
    view_.context().Log(Severity::kWarning,
                        absl::StrCat("lost the coordinator of ", query_.key, ", broker ", broker,
                                     ": ", ErrorName(error)));
  }
  broker_ = kNoBroker;
}

void Coordinator::Later(Time delay, Callback callback) {
  view_.host().After(delay,
                     [alive = std::weak_ptr(alive_), callback = std::move(callback)]() mutable {
                       if (!alive.expired()) callback();
                     });
}

void Coordinator::Find() {
  view_.WithAnyBroker([this](Channel& line) {
    line.Send(query_, view_.request_timeout(),
              [this](const auto& /*query*/, const auto& response) { OnFound(response); });
  });
}

// It counts as found once it takes a connection: brokers go on naming a dead one until it is
// fenced.
void Coordinator::OnFound(const FindCoordinatorResponse& response) {
  const auto try_again = [this] {
    finding_ = !waiting_.empty();
    if (finding_) find_timer_.ArmIn(view_.Backoff(++failed_finds_));
  };
  if (response.error != ErrorCode::kNone) return try_again();
  const BrokerId broker = response.broker;
  Channel& line = channels_
                      .try_emplace(broker, view_.host(), view_.context().transport, broker,
                                   view_.channel_options())
                      .first->second;
  if (line.ready_at() > view_.host().now()) return try_again();
  line.WhenConnected([this, &line, try_again] {
    if (!line.connected()) return try_again();
    finding_ = false;
    broker_ = line.broker();
    expiry_timer_.Cancel();
    for (Waiting& waiting : std::exchange(waiting_, {})) waiting.use(&line);
  });
}

void Coordinator::ExpireWaiting() {
  std::list<Waiting> expired;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto waiting = next++;
    if (waiting->deadline <= view_.host().now()) expired.splice(expired.end(), waiting_, waiting);
  }
  for (const Waiting& waiting : waiting_) expiry_timer_.ArmBy(waiting.deadline);
  for (Waiting& waiting : expired) waiting.use(nullptr);
}

}  // namespace ksim::sim
