// A member under KIP-848, which only heartbeats and does as it is told.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sim/client/group_member.h"

namespace ksim::sim {
namespace {

using Heartbeat = ConsumerGroupHeartbeatRequest;

class ConsumerProtocolMember final : public GroupMember {
 public:
  explicit ConsumerProtocolMember(const Parts& parts)
      : GroupMember(parts), heartbeat_timer_(view_.host(), [this] { SendHeartbeat(); }) {
    member_.member_id = absl::StrCat(absl::Hex(view_.host().random().Next(), absl::kZeroPad16));
  }

 private:
  void OnSubscriptionChanged(bool by_application) override { must_report_ |= by_application; }

  void Participate() override {
    if (state_ == State::kOutside) {
      state_ = State::kJoining;
      member_.generation = Heartbeat::kJoin;
      must_join_ = false;
      must_report_ = true;
    }
    if (target_ && (!std::ranges::equal(*target_, owned_) || !assigned_once_)) {
      assigned_once_ = must_report_ = true;
      MoveTo(*std::exchange(target_, std::nullopt));
    } else if (must_report_ && !awaiting_response_) {
      heartbeat_timer_.ArmBy(view_.host().now());
    }
  }

  void SendHeartbeat() {
    Heartbeat request{member_,
                      ToMillis(FromAbsl(settings_.max_poll_interval)),
                      names_,
                      absl::StrJoin(patterns_, "|"),
                      settings_.remote_assignor,
                      std::vector(owned_.begin(), owned_.end())};
    // What it is still being told of, it reports again once that is done.
    must_report_ &= !steady() && state_ == State::kSteady;
    awaiting_response_ = true;
    coordinator_.Send(std::move(request), kNever, view_.request_timeout(),
                      [this, round = round_](const auto& /*request*/, auto& response) {
                        if (round == round_) OnHeartbeat(response);
                      });
  }

  void OnHeartbeat(ConsumerGroupHeartbeatResponse& response) {
    awaiting_response_ = false;
    if (response.error == ErrorCode::kNone) {
      state_ = State::kSteady;
      member_.generation = response.member_epoch;
      if (response.assignment) target_ = std::move(response.assignment);
      heartbeat_timer_.ArmIn(Millis(response.heartbeat_interval_ms));
      return Advance();
    }
    if (Coordinator::IsPassing(response.error)) return heartbeat_timer_.ArmIn(view_.Backoff(1));
    StopHeartbeats(State::kOutside);
    const bool may_rejoin = response.error == ErrorCode::kUnknownMemberId ||
                            response.error == ErrorCode::kFencedMemberEpoch;
    may_rejoin ? Lose() : Fail(response.error);
  }

  void StopHeartbeats(State state) {
    ++round_;
    state_ = state;
    awaiting_response_ = assigned_once_ = false;
    target_.reset();
    heartbeat_timer_.Cancel();
  }

  void Leave() override {
    StopHeartbeats(State::kLeaving);
    if (coordinator_.broker() == kNoBroker) return OnLeft();
    Heartbeat request{member_};
    request.member.generation = member_.instance_id ? Heartbeat::kLeaveForNow : Heartbeat::kLeave;
    coordinator_.Send(std::move(request), kNever, view_.request_timeout(),
                      [this](const auto& /*request*/, auto& /*response*/) { OnLeft(); });
  }

  int round_ = 0;
  bool awaiting_response_ = false;
  bool must_report_ = false;
  bool assigned_once_ = false;
  std::optional<std::vector<TopicPartition>> target_;
  Timer heartbeat_timer_;
};

}  // namespace

std::unique_ptr<GroupMember> GroupMember::OfConsumerProtocol(const Parts& parts) {
  return std::make_unique<ConsumerProtocolMember>(parts);
}

}  // namespace ksim::sim
