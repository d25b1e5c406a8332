// The fronts over scripted back ends, for what is hard to bring about on a cluster. The contract
// suite covers the rest.

#include <deque>
#include <stdexcept>

#include "gtest/gtest.h"
#include "kafka/client/backend.h"

namespace ksim::client {
namespace {

using Strings = std::vector<std::string>;

const TopicPartition kOrders{"orders", 0};

// What the back ends were asked, and what they answer.
struct Script {
  absl::Status Note(std::string call) {
    calls.push_back(std::move(call));
    if (answers.empty()) return absl::OkStatus();
    absl::Status answer = answers.front();
    answers.pop_front();
    return answer;
  }

  Strings calls;
  std::deque<absl::Status> answers;
  std::deque<Polled> polls;
  bool stray_request = false;
  absl::Duration uptime;
};

class ScriptedConsumer final : public ConsumerBackend {
 public:
  explicit ScriptedConsumer(Script& script) : script_(script) {}

  absl::Status CheckCaller() override { return absl::OkStatus(); }
  absl::Status Subscribe(const Strings&) override { return absl::OkStatus(); }
  absl::Status Assign(const std::map<TopicPartition, Start>&) override {
    return script_.Note("assign");
  }
  absl::Status Unassign(const std::vector<TopicPartition>&) override {
    return script_.Note("unassign");
  }
  Polled Poll(absl::Duration) override {
    Polled polled = std::move(script_.polls.at(0));
    script_.polls.pop_front();
    return polled;
  }
  absl::Status Seek(const TopicPartition&, Offset) override { return script_.Note("seek"); }
  absl::Status SetPaused(const std::vector<TopicPartition>&, bool) override {
    return script_.Note("pause");
  }
  void Store(const Offsets&) override { script_.calls.emplace_back("store"); }
  absl::Status Commit(const Offsets&) override { return script_.Note("commit"); }
  void CommitAsync(const Offsets& offsets,
                   absl::AnyInvocable<void(const absl::Status&) &&> done) override {
    std::move(done)(Commit(offsets));
  }
  absl::StatusOr<Offsets> Committed(const std::vector<TopicPartition>&, absl::Duration) override {
    return Offsets();
  }
  GroupMetadata group_metadata() const override { return {}; }
  absl::Status Close(const std::function<void(const Rebalance&)>& on_rebalance) override {
    on_rebalance({Rebalance::Kind::kRevoked, {kOrders}});
    return script_.Note("close");
  }

 private:
  Script& script_;
};

class ScriptedProducer final : public ProducerBackend {
 public:
  explicit ScriptedProducer(Script& script) : script_(script) {}

  absl::Status CheckCaller() override { return absl::OkStatus(); }
  absl::Status TrySend(const ProducerRecord&, DeliveryCallback&) override {
    return script_.Note("send");
  }
  void Poll(absl::Duration timeout) override { script_.uptime += timeout; }
  absl::Status Flush(absl::Duration) override { return absl::OkStatus(); }
  absl::Status TakeUnreportedFailure() override { return absl::OkStatus(); }
  absl::Status InitTransactions(absl::Duration) override { return script_.Note("init"); }
  absl::Status BeginTransaction() override { return script_.Note("begin"); }
  absl::Status SendOffsetsToTransaction(const Offsets&, const GroupMetadata&,
                                        absl::Duration) override {
    return script_.Note("offsets");
  }
  absl::Status EndTransaction(bool, absl::Duration) override { return script_.Note("end"); }
  bool MayHaveStrayRequest() override { return script_.stray_request; }
  absl::Status RenewEpoch(absl::Duration) override { return script_.Note("renew"); }

 private:
  Script& script_;
};

// Has only what the fronts use: back ends, a steady clock and a log.
class Fronts : public testing::Test, protected BackendEnv, protected Script {
 protected:
  Fronts() : BackendEnv({{"group.id", "billing"}, {"enable.auto.commit", "false"}}) {}

  // Has been assigned kOrders.
  Owned<Consumer> NewMember(RebalanceListener listener = {}) {
    Owned<Consumer> consumer = NewConsumer({}).value();
    EXPECT_TRUE(consumer->Subscribe({"orders"}, std::move(listener)).ok());
    polls.push_back({.rebalance = Rebalance{Rebalance::Kind::kAssigned, {kOrders}}});
    EXPECT_TRUE(consumer->Poll(absl::ZeroDuration()).ok());
    calls.clear();
    return consumer;
  }

 private:
  absl::StatusOr<std::unique_ptr<ConsumerBackend>> NewConsumerBackend(
      const ConsumerSettings&) override {
    return std::make_unique<ScriptedConsumer>(static_cast<Script&>(*this));
  }
  absl::StatusOr<std::unique_ptr<ProducerBackend>> NewProducerBackend(
      const ProducerSettings&) override {
    return std::make_unique<ScriptedProducer>(static_cast<Script&>(*this));
  }
  absl::Duration Uptime() override { return uptime; }
  void Log(Severity, std::string_view) override {}
  void FreeClientIfKilled(const std::shared_ptr<Ownership>&) override {}

  absl::StatusOr<std::unique_ptr<Admin>> NewAdminBackend(const ClientSettings&) override {
    std::abort();
  }
  absl::Time Now() override { std::abort(); }
  void Sleep(absl::Duration) override { std::abort(); }
  bool stopping() override { std::abort(); }
  void RequestStop() override { std::abort(); }
  bool WaitForStop(absl::Duration) override { std::abort(); }
  std::unique_ptr<Thread> Spawn(std::string, absl::AnyInvocable<void() &&>) override {
    std::abort();
  }
  std::unique_ptr<Monitor> NewMonitor() override { std::abort(); }
  Executor& background() override { std::abort(); }
  uint64_t Random() override { std::abort(); }
  FileSystem& files() override { std::abort(); }
  void Emit(std::string_view, std::string_view) override { std::abort(); }
  absl::Status Point(std::string_view) override { std::abort(); }
  void FreeIfKilled(const std::shared_ptr<Ownership>&) override { std::abort(); }
};

TEST_F(Fronts, TheGroupIsAnsweredEvenIfTheListenerThrows) {
  const auto consumer = NewMember({.on_lost = [](const auto&) { throw std::logic_error("oops"); }});
  polls.push_back({.rebalance = Rebalance{Rebalance::Kind::kLost, {kOrders}}});
  EXPECT_THROW(consumer->Poll(absl::ZeroDuration()).IgnoreError(), std::logic_error);
  EXPECT_EQ(calls, Strings{"unassign"});
  EXPECT_TRUE(consumer->assignment().empty());
}

TEST_F(Fronts, TheDestructorClosesWithoutCallingTheListener) {
  NewMember({.on_revoked = [](const auto&) { ADD_FAILURE(); }});
  EXPECT_EQ(calls, (Strings{"unassign", "close"}));
}

TEST_F(Fronts, PollWaitsOnAfterAResultWithOnlyPositions) {
  const auto consumer = NewMember();
  polls.push_back({.positions = {{kOrders, 1}}});
  polls.push_back({.records = {Record{.offset = 1}}, .positions = {{kOrders, 2}}});
  EXPECT_EQ(consumer->Poll(absl::Seconds(1))->size(), 1);
  EXPECT_EQ(consumer->Position(kOrders), 2);
}

TEST_F(Fronts, AFailedCommitIsSentAgainAndASuccessfulOneIsNot) {
  const auto consumer = NewMember();
  polls.push_back({.positions = {{kOrders, 1}}});
  ASSERT_TRUE(consumer->Poll(absl::ZeroDuration()).ok());
  answers = {KafkaError(ErrorCode::kRebalanceInProgress, "committing")};
  EXPECT_FALSE(consumer->Commit().ok());
  EXPECT_TRUE(consumer->Commit().ok());
  EXPECT_TRUE(consumer->Commit().ok());
  EXPECT_EQ(calls, (Strings{"commit", "commit"}));
}

TEST_F(Fronts, BadArgumentsNeverReachTheBackEnd) {
  const auto consumer = NewMember();
  const auto producer = NewProducer().value();
  for (const absl::Status& status :
       {consumer->Subscribe({}), consumer->Seek(kOrders, -3), consumer->Commit({{kOrders, -1}}),
        producer->Send({}), producer->Send({.topic = "orders", .partition = -1}),
        producer->Send({.topic = "orders", .timestamp = absl::FromUnixMillis(-1)})}) {
    EXPECT_EQ(ErrorCodeOf(status), ErrorCode::kInvalidArg) << status;
  }
  EXPECT_EQ(calls, Strings{});
}

TEST_F(Fronts, SendWaitsForRoomExactlyAsLongAsMaxBlock) {
  answers.assign(10, KafkaError(ErrorCode::kQueueFull, "sending"));
  const auto producer = NewProducer({{"max.block.ms", "250"}}).value();
  EXPECT_EQ(ErrorCodeOf(producer->Send({.topic = "orders"})), ErrorCode::kQueueFull);
  EXPECT_EQ(uptime, absl::Milliseconds(250));
}

TEST_F(Fronts, NoTransactionBeginsUntilAStrayRequestIsFenced) {
  const auto producer = NewProducer({{"transactional.id", "a"}}).value();
  stray_request = true;
  const absl::Status timed_out = KafkaError(ErrorCode::kTimedOut, "renewing");
  answers = {absl::OkStatus(), timed_out, timed_out};
  EXPECT_TRUE(producer->CommitTransaction().ok());
  EXPECT_EQ(producer->BeginTransaction(), timed_out);
  EXPECT_TRUE(producer->BeginTransaction().ok());
  EXPECT_EQ(calls, (Strings{"end", "renew", "renew", "renew", "begin"}));
}

}  // namespace
}  // namespace ksim::client
