#include "sim/client/group_member.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ksim::sim {

using Kind = client::Rebalance::Kind;

GroupMember::GroupMember(const Parts& parts)
    : view_(parts.view),
      coordinator_(parts.coordinator),
      settings_(parts.settings),
      owner_(parts.owner),
      member_{.group_id = settings_.group_id, .instance_id = settings_.instance_id},
      step_timer_(view_.host(), [this] { Step(); }),
      poll_timer_(view_.host(), [this] { OnPollTimeout(); }) {}

absl::Status GroupMember::Subscribe(const std::vector<std::string>& topics) {
  std::vector<std::string> names;
  std::vector<std::string> patterns;
  std::vector<PosixPattern> compiled;
  for (const std::string& topic : std::set(topics.begin(), topics.end())) {
    (topic.starts_with('^') ? patterns : names).push_back(topic);
    if (!topic.starts_with('^')) continue;
    std::optional<PosixPattern> pattern = PosixPattern::Compile(topic);
    if (!pattern)
      return KafkaError(ErrorCode::kInvalidArg,
                        absl::StrCat("\"", topic, "\" is not a regular expression"));
    compiled.push_back(*std::move(pattern));
  }
  if (names == names_ && patterns == patterns_) return absl::OkStatus();
  names_ = std::move(names);
  patterns_ = std::move(patterns);
  compiled_ = std::move(compiled);
  for (const std::string& name : names_) view_.Track(name);
  if (!patterns_.empty()) view_.TrackAll();
  reported_missing_.clear();
  subscribed() ? poll_timer_.ArmIn(FromAbsl(settings_.max_poll_interval)) : poll_timer_.Cancel();
  OnSubscriptionChanged(/*by_application=*/true);
  OnClusterChanged();
  Advance();
  return absl::OkStatus();
}

void GroupMember::OnClusterChanged() {
  const bool were_known = std::exchange(topics_known_, false);
  if (!subscribed() || (!patterns_.empty() && !view_.knows_all_topics())) return;
  if (!std::ranges::all_of(
          names_, [&](const std::string& name) { return view_.FindTopic(name) != nullptr; }))
    return;
  topics_known_ = true;
  PartitionCounts topics;
  for (const auto& [name, topic] : view_.topics()) {
    const bool named = std::ranges::binary_search(names_, name);
    if (!topic || !(named || std::ranges::any_of(compiled_, [&](const PosixPattern& pattern) {
                      return pattern.FoundIn(name);
                    })))
      continue;
    if (topic->error == ErrorCode::kNone) {
      topics[name] = static_cast<int32_t>(topic->partitions.size());
      reported_missing_.erase(name);
    } else if (named && reported_missing_.insert(name).second) {
      owner_.OnError(KafkaError(
          topic->error, absl::StrCat("the subscribed topic \"", name, "\" does not exist")));
    }
  }
  if (topics.empty() && patterns_.empty()) view_.Refresh();
  if (std::exchange(topics_, topics) == topics && were_known) return;
  OnSubscriptionChanged(/*by_application=*/false);
  Advance();
}

void GroupMember::Step() {
  if (poll_overdue_ && state_ == State::kSteady) Leave();
  if (!rebalances_.empty() || state_ == State::kLeaving) return;
  const bool wanted = subscribed() && !failed_;
  if (!owned_.empty() && (lost_ || !wanted))
    return Raise(Kind::kRevoked, {owned_.begin(), owned_.end()});
  lost_ = false;
  if (!wanted) {
    if (state_ != State::kOutside && !owner_.committing()) Leave();
  } else if (topics_known_ && !poll_overdue_) {
    Participate();
  }
}

void GroupMember::Raise(Kind kind, std::vector<TopicPartition> partitions) {
  if (kind == Kind::kAssigned) owned_.insert(partitions.begin(), partitions.end());
  rebalances_.push_back({kind, std::move(partitions)});
  owner_.OnMembershipChanged();
}

bool GroupMember::MoveTo(const std::vector<TopicPartition>& target) {
  std::vector<TopicPartition> revoked;
  std::vector<TopicPartition> added;
  std::ranges::set_difference(owned_, target, std::back_inserter(revoked));
  std::ranges::set_difference(target, owned_, std::back_inserter(added));
  const bool revokes = !revoked.empty();
  if (revokes) Raise(Kind::kRevoked, std::move(revoked));
  Raise(Kind::kAssigned, std::move(added));
  return revokes;
}

client::Rebalance GroupMember::TakeRebalance() {
  awaiting_answer_ = true;
  client::Rebalance& rebalance = rebalances_.front();
  if (lost_ && rebalance.kind == Kind::kRevoked) rebalance.kind = Kind::kLost;
  History& history = view_.context().history;
  const auto change = rebalance.kind == Kind::kAssigned  ? event::AssignmentChanged::kAssigned
                      : rebalance.kind == Kind::kRevoked ? event::AssignmentChanged::kRevoked
                                                         : event::AssignmentChanged::kLost;
  history.Record(event::AssignmentChanged{view_.context().process, history.Intern(member_.group_id),
                                          change, rebalance.partitions});
  return rebalance;
}

void GroupMember::OnAnswered() {
  if (!std::exchange(awaiting_answer_, false)) return;
  if (rebalances_.front().kind != Kind::kAssigned) {
    for (const TopicPartition& partition : rebalances_.front().partitions) owned_.erase(partition);
  }
  rebalances_.pop_front();
  Advance();
}

void GroupMember::Lose() {
  lost_ = must_join_ = true;
  Advance();
}

void GroupMember::Fail(ErrorCode error) {
  failed_ = true;
  state_ = State::kOutside;
  Lose();
  owner_.OnError(KafkaError(error,
                            absl::StrCat("group ", member_.group_id, " has put this consumer out"),
                            Damage::kFatal));
}

void GroupMember::OnLeft() {
  state_ = State::kOutside;
  must_join_ = true;
  Advance();
  owner_.OnMembershipChanged();
}

void GroupMember::OnPollStarted() {
  poll_timer_.Cancel();
  if (std::exchange(poll_overdue_, false)) Advance();
}

void GroupMember::OnPollEnded() {
  if (subscribed()) poll_timer_.ArmIn(FromAbsl(settings_.max_poll_interval));
}

void GroupMember::OnPollTimeout() {
  poll_overdue_ = true;
  owner_.OnError(KafkaError(
      ErrorCode::kMaxPollExceeded,
      absl::StrCat("no poll for max.poll.interval.ms, ",
                   absl::FormatDuration(settings_.max_poll_interval), "; leaving the group")));
  Lose();
}

void GroupMember::Inspect(Inspection& inspection) const {
  if (state_ == State::kSteady) inspection.CountMember(member_.member_id);
  if (steady() || (gone() && (!subscribed() || failed_))) return;
  const std::string group = absl::StrCat("group \"", member_.group_id, "\"");
  if (!rebalances_.empty())
    return inspection.Busy(absl::StrCat("has yet to poll for a rebalance of ", group));
  if (state_ == State::kOutside && topics_known_ && topics_.empty()) {
    if (!names_.empty())
      inspection.Busy(absl::StrCat("subscribes to \"", names_.front(), "\", which does not exist"));
    return;
  }
  inspection.Busy(absl::StrCat(
      coordinator_.broker() == kNoBroker ? "has no coordinator for " : "is joining ", group));
}

}  // namespace ksim::sim
