// KIP-890's transactions, which Java speaks and librdkafka does not.

#include <string>

#include "sim/tests/requests/raw_client.h"

namespace ksim::sim {
namespace {

using enum ErrorCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr bool kCommit = true;
constexpr bool kAbort = false;

class Kip890 : public testing::Test {
 protected:
  ErrorCode Produce(ProducerEpoch producer, int32_t sequence, const std::string& value,
                    int16_t version = ProduceRequest::kFirstAddingVersion) {
    return client_
        .Produce({.value = value,
                  .producer = producer,
                  .sequence = sequence,
                  .transactional = true,
                  .version = version})
        .error;
  }

  ProducerResponse End(ProducerEpoch producer, bool commit,
                       int16_t version = EndTxnRequest::kFirstBumpingVersion) {
    return client_.AskTransaction(
        EndTxnRequest{.version = version, .producer = producer, .commit = commit});
  }

  ErrorCode CommitOffset(ProducerEpoch producer, Offset offset, int16_t version) {
    const TxnOffsetCommitRequest request{
        version, kTransactionalId, producer, {kGroup}, {{kPartition, offset}}};
    return client_.AskGroup(request).partitions.at(0).error;
  }

  Offset end() { return client_.ListOffset(ListOffsetsRequest::kLatest); }

  Simulation sim_;
  RawClient client_{sim_};
  const ProducerEpoch first_ = client_.AskTransaction(InitProducerIdRequest{}).producer;
  const ProducerEpoch second_ = {first_.id, 1};
};

TEST_F(Kip890, OnlyANewProduceAddsItsOwnPartition) {
  EXPECT_EQ(Produce(first_, 0, "old", /*version=*/10), kInvalidTxnState);
  EXPECT_EQ(Produce(first_, 0, "old", /*version=*/11), kTransactionAbortable);
  EXPECT_EQ(end(), 0);
  EXPECT_EQ(Produce(first_, 0, "new"), kNone);
  EXPECT_THAT(client_.values(), IsEmpty());
  EXPECT_EQ(End(first_, kCommit).error, kNone);
  EXPECT_THAT(client_.values(), ElementsAre("new"));
}

TEST_F(Kip890, OnlyANewOffsetCommitAddsItsOwnGroup) {
  EXPECT_EQ(CommitOffset(first_, 3, /*version=*/3), kInvalidTxnState);
  EXPECT_EQ(CommitOffset(first_, 4, TxnOffsetCommitRequest::kFirstAddingVersion), kNone);
  EXPECT_EQ(client_.Committed(), -1);
  EXPECT_EQ(End(first_, kCommit).error, kNone);
  EXPECT_EQ(client_.Committed(), 4);
}

TEST_F(Kip890, EachTransactionHasItsEpochAndStartsItsSequenceAnew) {
  ASSERT_EQ(Produce(first_, 0, "a"), kNone);
  ASSERT_EQ(End(first_, kAbort).producer, second_);
  EXPECT_EQ(Produce(second_, 1, "b"), kOutOfOrderSequenceNumber);
  EXPECT_EQ(Produce(second_, 0, "c"), kNone);
  EXPECT_EQ(End(second_, kCommit).producer, (ProducerEpoch{first_.id, 2}));
  EXPECT_THAT(client_.values(), ElementsAre("c"));
}

TEST_F(Kip890, ASecondBatchCannotOvertakeAProducersFirst) {
  EXPECT_EQ(Produce(first_, 1, "b"), kOutOfOrderSequenceNumber);
  EXPECT_EQ(end(), 0);
  EXPECT_EQ(Produce(first_, 0, "a"), kNone);
  EXPECT_EQ(Produce(first_, 1, "b"), kNone);
}

TEST_F(Kip890, ARepeatedEndGetsTheSameAnswerEvenFromANewCoordinator) {
  ASSERT_EQ(Produce(first_, 0, "a"), kNone);
  ASSERT_EQ(End(first_, kCommit).producer, second_);
  EXPECT_EQ(End(first_, kCommit).producer, second_);
  sim_.TransactionCoordinator(kTransactionalId).Crash();
  sim_.Settle();
  EXPECT_EQ(End(first_, kCommit).producer, second_);
  EXPECT_EQ(End(first_, kAbort).error, kInvalidTxnState);
  EXPECT_EQ(end(), 2);
}

TEST_F(Kip890, LateRequestsCannotTouchTheNextTransaction) {
  ASSERT_EQ(Produce(first_, 0, "a"), kNone);
  ASSERT_EQ(End(first_, kCommit).error, kNone);
  ASSERT_EQ(Produce(second_, 0, "b"), kNone);
  EXPECT_EQ(End(first_, kCommit).error, kProducerFenced);
  EXPECT_EQ(Produce(first_, 1, "late"), kInvalidProducerEpoch);
  EXPECT_EQ(CommitOffset(first_, 1, TxnOffsetCommitRequest::kFirstAddingVersion),
            kInvalidProducerEpoch);
  EXPECT_EQ(End(second_, kAbort).error, kNone);
  EXPECT_THAT(client_.values(), ElementsAre("a"));
  EXPECT_EQ(end(), 4);
}

TEST_F(Kip890, WithoutItALateCommitTearsTheNextTransaction) {
  const auto write = [&](int32_t sequence, const std::string& value) {
    client_.AskTransaction(
        AddPartitionsToTxnRequest{.producer = first_, .partitions = {kPartition}});
    return Produce(first_, sequence, value, /*version=*/10);
  };
  ASSERT_EQ(write(0, "a"), kNone);
  ASSERT_EQ(End(first_, kCommit, /*version=*/1).error, kNone);
  ASSERT_EQ(write(1, "b"), kNone);
  EXPECT_EQ(End(first_, kCommit, /*version=*/1).error, kNone);
  EXPECT_EQ(End(first_, kAbort, /*version=*/1).error, kInvalidTxnState);
  EXPECT_THAT(client_.values(), ElementsAre("a", "b"));
}

TEST_F(Kip890, ATransactionThatNeverBeganCanBeAbortedButNotCommitted) {
  EXPECT_EQ(End(first_, kCommit).error, kInvalidTxnState);
  EXPECT_EQ(End(first_, kAbort).producer, second_);
  EXPECT_EQ(Produce(first_, 0, "late"), kInvalidProducerEpoch);
  EXPECT_EQ(end(), 0);
}

TEST_F(Kip890, ATimeoutAbortsAndRefusesTheOldEpoch) {
  ASSERT_EQ(Produce(first_, 0, "a"), kNone);
  sim_.RunFor(absl::Seconds(59));
  EXPECT_EQ(end(), 1);
  sim_.RunFor(absl::Seconds(12));
  EXPECT_EQ(end(), 2);
  EXPECT_EQ(Produce(first_, 1, "b"), kInvalidProducerEpoch);
  EXPECT_NE(End(first_, kCommit).error, kNone);
  EXPECT_THAT(client_.values(), IsEmpty());
}

TEST(Kip890Epochs, RunOutIntoANewProducerId) {
  Simulation sim({.brokers = 1});
  RawClient client(sim, {}, 1);
  ProducerEpoch last;
  while (last.epoch < INT16_MAX - 1) {
    const ProducerResponse response = client.AskTransaction(InitProducerIdRequest{});
    ASSERT_EQ(response.producer.epoch, last.epoch + 1);
    last = response.producer;
  }
  client.Produce(
      {.value = "a", .producer = last, .sequence = 0, .transactional = true, .version = 12});
  const EndTxnRequest commit{.version = 5, .producer = last, .commit = true};
  const ProducerEpoch next = client.AskTransaction(commit).producer;
  EXPECT_GT(next.id, last.id);
  EXPECT_EQ(next.epoch, 0);
  EXPECT_EQ(client.AskTransaction(commit).producer, next);
  EXPECT_THAT(client.values(), ElementsAre("a"));
}

}  // namespace
}  // namespace ksim::sim
