// A consumer's membership of its group, as librdkafka keeps it: in the background, but waiting for
// the application to answer each change of its assignment.

#ifndef SIM_CLIENT_GROUP_MEMBER_H_
#define SIM_CLIENT_GROUP_MEMBER_H_

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kafka/client/backend.h"
#include "sim/client/coordinator.h"
#include "sim/protocol/assignors.h"
#include "sim/protocol/topic_pattern.h"

namespace ksim::sim {

class GroupMember {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;

    virtual void OnMembershipChanged() = 0;
    virtual void OnError(absl::Status error) = 0;
    virtual bool committing() const = 0;
  };

  struct Parts {
    ClusterView& view;
    Coordinator& coordinator;
    const client::ConsumerSettings& settings;
    Owner& owner;
  };

  static std::unique_ptr<GroupMember> Classic(const Parts& parts);
  static std::unique_ptr<GroupMember> OfConsumerProtocol(const Parts& parts);
  virtual ~GroupMember() = default;

  const GroupMetadata& metadata() const { return member_; }
  bool subscribed() const { return !names_.empty() || !patterns_.empty(); }
  bool steady() const { return state_ == State::kSteady && rebalances_.empty() && !must_join_; }
  // Whether it has given up its partitions and left.
  bool gone() const { return state_ == State::kOutside && rebalances_.empty() && owned_.empty(); }
  // Whether commits would come too late.
  bool losing() const { return lost_; }

  // An empty list leaves the group.
  absl::Status Subscribe(const std::vector<std::string>& topics);
  void OnClusterChanged();
  // Call after anything that it may have been waiting for.
  void Advance() { step_timer_.ArmBy(view_.host().now()); }
  virtual void OnCommitError(ErrorCode /*error*/) {}

  bool has_rebalance() const { return !rebalances_.empty() && !awaiting_answer_; }
  client::Rebalance TakeRebalance();
  // Does nothing unless a rebalance is waiting for it.
  void OnAnswered();

  // The application is told off, and leaves, if it stays out of Poll for too long.
  void OnPollStarted();
  void OnPollEnded();

  void Inspect(Inspection& inspection) const;

 protected:
  enum class State : uint8_t { kOutside, kJoining, kSteady, kLeaving };

  explicit GroupMember(const Parts& parts);

  // Both are called with no rebalance waiting.
  virtual void Participate() = 0;
  virtual void Leave() = 0;
  virtual void OnSubscriptionChanged(bool by_application) = 0;

  void Raise(client::Rebalance::Kind kind, std::vector<TopicPartition> partitions);
  // Raises the revocation and the assignment that lead to `target`. False if nothing is revoked.
  bool MoveTo(const std::vector<TopicPartition>& target);
  void Lose();
  void Fail(ErrorCode error);
  void OnLeft();

  ClusterView& view_;
  Coordinator& coordinator_;
  const client::ConsumerSettings& settings_;
  Owner& owner_;

  State state_ = State::kOutside;
  GroupMetadata member_;
  bool must_join_ = false;
  std::vector<std::string> names_;
  std::vector<std::string> patterns_;
  PartitionCounts topics_;  // The subscribed ones that exist.
  std::set<TopicPartition> owned_;
  Timer step_timer_;

 private:
  void Step();
  void OnPollTimeout();

  std::vector<PosixPattern> compiled_;
  std::set<std::string> reported_missing_;
  bool topics_known_ = false;
  std::deque<client::Rebalance> rebalances_;
  bool awaiting_answer_ = false;
  bool lost_ = false;
  bool failed_ = false;
  bool poll_overdue_ = false;
  Timer poll_timer_;
};

}  // namespace ksim::sim

#endif  // SIM_CLIENT_GROUP_MEMBER_H_
