// A member under the classic protocol, with an eager or a cooperative assignor.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/client/group_member.h"

namespace ksim::sim {
namespace {

using Kind = client::Rebalance::Kind;

// A cooperative leader grants a partition only in the round after its owner has let it go.
void WithholdMoving(const std::vector<Subscription>& members, Plan& plan) {
  std::set<TopicPartition> owned;
  for (const Subscription& member : members) owned.insert(member.owned.begin(), member.owned.end());
  for (size_t i = 0; i < members.size(); ++i) {
    std::erase_if(plan[i], [&](const TopicPartition& partition) {
      return owned.contains(partition) && !std::ranges::binary_search(members[i].owned, partition);
    });
  }
}

class ClassicMember final : public GroupMember {
 public:
  explicit ClassicMember(const Parts& parts)
      : GroupMember(parts),
        session_timeout_(FromAbsl(settings_.session_timeout)),
        rebalance_timeout_(FromAbsl(settings_.max_poll_interval)),
        heartbeat_timer_(view_.host(), [this] { Heartbeat(); }),
        session_timer_(view_.host(), [this] { OnSessionTimeout(); }) {}

  void OnCommitError(ErrorCode error) override {
    if (error == ErrorCode::kFencedInstanceId ||
        (steady() && error != ErrorCode::kRebalanceInProgress))
      OnGroupError(error);
  }

 private:
  void OnSubscriptionChanged(bool /*by_application*/) override { must_join_ = true; }

  void Participate() override {
    if (!must_join_ || state_ == State::kJoining) return;
    std::vector<TopicPartition> revoked;
    for (const TopicPartition& partition : owned_) {
      if (!settings_.cooperative || !topics_.contains(partition.topic))
        revoked.push_back(partition);
    }
    if (!revoked.empty()) return Raise(Kind::kRevoked, std::move(revoked));
    if (owner_.committing()) return;
    if (topics_.empty()) return state_ == State::kOutside ? void() : Leave();
    if (view_.host().now() < join_at_) return step_timer_.ArmBy(join_at_);
    Join();
  }

  // Answers to what was sent before the last join or leave are stale.
  template <typename RequestType, typename Response>
  void Send(RequestType request, Time timeout, void (ClassicMember::*handle)(Response&)) {
    coordinator_.Send(std::move(request), kNever, timeout,
                      [this, handle, round = round_](const auto& /*request*/, Response& response) {
                        if (round == round_) (this->*handle)(response);
                      });
  }

  void StartRound(State state) {
    ++round_;
    state_ = state;
    heartbeat_timer_.Cancel();
  }

  void Join() {
    StartRound(State::kJoining);
    must_join_ = false;
    Subscription subscription{.owned = {owned_.begin(), owned_.end()},
                              .generation = member_.generation};
    for (const auto& [topic, count] : topics_) subscription.topics.push_back(topic);
    JoinGroupRequest request{.member = member_,
                             .session_timeout_ms = ToMillis(session_timeout_),
                             .rebalance_timeout_ms = ToMillis(rebalance_timeout_)};
    for (const std::string& assignor : settings_.assignors)
      request.protocols.push_back({assignor, EncodeSubscription(subscription)});
    // The coordinator keeps a member alive while it waits for the others.
    if (coordinator_.broker() != kNoBroker) session_timer_.Cancel();
    Send(std::move(request), rebalance_timeout_ + 3s, &ClassicMember::OnJoined);
  }

  void OnJoined(JoinGroupResponse& response) {
    if (response.error == ErrorCode::kMemberIdRequired) member_.member_id = response.member_id;
    if (response.error != ErrorCode::kNone) return OnJoinFailed(response.error);
    member_.member_id = response.member_id;
    member_.generation = response.generation;
    if (response.leader != member_.member_id) return Sync({});

    std::set<std::string> topics;
    std::vector<Subscription> subscriptions;
    std::ranges::stable_sort(response.members, {}, [](const auto& member) {
      return std::pair(!member.instance_id, member.instance_id);
    });
    for (const JoinGroupResponse::Member& member : response.members) {
      subscriptions.push_back(DecodeSubscription(member.metadata).value_or(Subscription()));
      topics.insert(subscriptions.back().topics.begin(), subscriptions.back().topics.end());
    }
    auto assign = [this, round = round_, joined = std::move(response),
                   subscriptions = std::move(subscriptions)](const auto& /*request*/,
                                                             MetadataResponse& metadata) {
      if (round != round_) return;
      metadata.error == ErrorCode::kNone ? Sync(Assign(joined, subscriptions, metadata))
                                         : OnJoinFailed(metadata.error);
    };
    view_.WithAnyBroker([this, topics = std::vector(topics.begin(), topics.end()),
                         assign = std::move(assign)](Channel& line) mutable {
      line.Send(MetadataRequest{std::move(topics)}, view_.request_timeout(), std::move(assign));
    });
  }

  std::vector<SyncGroupRequest::Assignment> Assign(const JoinGroupResponse& joined,
                                                   const std::vector<Subscription>& subscriptions,
                                                   const MetadataResponse& metadata) const {
    PartitionCounts counts;
    for (const auto& topic : metadata.topics)
      counts[topic->name] = static_cast<int32_t>(topic->partitions.size());
    const auto assignor = settings_.cooperative             ? AssignSticky
                          : joined.protocol_name == "range" ? AssignRange
                                                            : AssignRoundRobin;
    Plan plan = assignor(subscriptions, counts);
    if (settings_.cooperative) WithholdMoving(subscriptions, plan);
    std::vector<SyncGroupRequest::Assignment> assignments;
    assignments.reserve(plan.size());
    for (size_t i = 0; i < plan.size(); ++i)
      assignments.push_back({joined.members[i].member_id, EncodeAssignment(plan[i])});
    return assignments;
  }

  void Sync(std::vector<SyncGroupRequest::Assignment> assignments) {
    Send(SyncGroupRequest{member_, std::move(assignments)}, session_timeout_ + 3s,
         &ClassicMember::OnSynced);
  }

  void OnSynced(SyncGroupResponse& response) {
    if (response.error != ErrorCode::kNone) return OnJoinFailed(response.error);
    state_ = State::kSteady;
    session_timer_.ArmIn(session_timeout_);
    heartbeat_timer_.ArmIn(FromAbsl(settings_.heartbeat_interval));
    must_join_ |= MoveTo(DecodeAssignment(response.assignment));
    Advance();
  }

  void OnJoinFailed(ErrorCode error) {
    state_ = member_.member_id.empty() ? State::kOutside : State::kSteady;
    must_join_ = true;
    if (!owned_.empty()) session_timer_.ArmBy(view_.host().now() + session_timeout_);
    const bool expected = error == ErrorCode::kMemberIdRequired || OnGroupError(error);
    if (!expected)
      join_at_ = view_.host().now() + (Coordinator::IsPassing(error) ? view_.Backoff(1) : 2s);
    if (!expected && !Coordinator::IsPassing(error))
      owner_.OnError(KafkaError(error, absl::StrCat("joining group ", member_.group_id)));
    Advance();
  }

  // Returns whether the error is one of the protocol's own.
  bool OnGroupError(ErrorCode error) {
    switch (error) {
      case ErrorCode::kRebalanceInProgress:
        must_join_ = true;
        Advance();
        return true;
      case ErrorCode::kUnknownMemberId:
        Forget();
        [[fallthrough]];
      case ErrorCode::kIllegalGeneration:
        Lose();
        return true;
      case ErrorCode::kFencedInstanceId:
        StartRound(State::kOutside);
        Fail(error);
        return true;
      default:
        return false;
    }
  }

  // The generation stays, so that a zombie's commits are still refused.
  void Forget() {
    StartRound(State::kOutside);
    session_timer_.Cancel();
    member_.member_id.clear();
  }

  void Heartbeat() {
    Send(HeartbeatRequest{member_}, session_timeout_, &ClassicMember::OnHeartbeat);
  }

  void OnHeartbeat(ErrorResponse& response) {
    if (response.error == ErrorCode::kNone || response.error == ErrorCode::kRebalanceInProgress)
      session_timer_.ArmIn(session_timeout_);
    heartbeat_timer_.ArmIn(Coordinator::IsPassing(response.error)
                               ? view_.Backoff(1)
                               : FromAbsl(settings_.heartbeat_interval));
    OnGroupError(response.error);
  }

  void OnSessionTimeout() {
    if (state_ == State::kJoining && coordinator_.broker() != kNoBroker) return;
    view_.context().Log(Severity::kWarning,
                        absl::StrCat("the session in group ", member_.group_id, " has timed out"));
    Forget();
    Lose();
  }

  // A static member just falls silent, so that it can return without a rebalance.
  void Leave() override {
    const LeaveGroupRequest request{member_};
    Forget();
    if (member_.instance_id || request.member.member_id.empty() ||
        coordinator_.broker() == kNoBroker)
      return OnLeft();
    state_ = State::kLeaving;
    Send(request, kLeaveTimeout, &ClassicMember::OnLeaveAnswered);
  }

  void OnLeaveAnswered(ErrorResponse& /*response*/) { OnLeft(); }

  static constexpr Time kLeaveTimeout = 5s;

  const Time session_timeout_;
  const Time rebalance_timeout_;
  int round_ = 0;
  Time join_at_{0};
  Timer heartbeat_timer_;
  Timer session_timer_;
};

}  // namespace

std::unique_ptr<GroupMember> GroupMember::Classic(const Parts& parts) {
  return std::make_unique<ClassicMember>(parts);
}

}  // namespace ksim::sim
