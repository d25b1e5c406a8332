// DescribeProducers and ListTransactions, with which an operator finds a hanging transaction.

#include <algorithm>

#include "sim/broker/requests/handlers.h"
#include "sim/broker/transactions/transaction_shard.h"
#include "sim/protocol/topic_pattern.h"

namespace ksim::sim {

void Serve(Broker& broker, const CallRef<DescribeProducersRequest>& call) {
  for (const TopicPartition& partition : call->request.partitions) {
    const auto [leader, error] = broker.FindLeader(partition);
    auto& result = call->response.partitions.emplace_back(
        partition, IsValidTopicName(partition.topic) ? error : ErrorCode::kInvalidTopicException);
    if (leader == nullptr) continue;
    for (const auto& [id, producer] : leader->log().producers().all()) {
      if (!producer.transaction_start &&
          producer.last_timestamp_ms <= broker.producers_expired_through_ms())
        continue;
      result.producers.push_back({{id, producer.epoch},
                                  producer.recent[0].last_sequence,
                                  producer.last_timestamp_ms,
                                  producer.coordinator_epoch,
                                  producer.transaction_start.value_or(-1)});
    }
  }
  call->Answer();
}

void Serve(Broker& broker, const CallRef<ListTransactionsRequest>& call) {
  const ListTransactionsRequest& request = call->request;
  const std::string regex = request.id_pattern.value_or("");
  const std::optional<TopicPattern> pattern = TopicPattern::Compile(regex.empty() ? ".*" : regex);
  if (!pattern) return call->Refuse(ErrorCode::kInvalidRegularExpression);
  const auto passes = [](const auto& filter, const auto& value) {
    return filter.empty() || std::ranges::count(filter, value) > 0;
  };
  for (const auto& [index, shard] : broker.transaction_shards()) {
    for (const auto& [id, entry] : shard->entries()) {
      TransactionDescription found = entry.transaction.Describe(id);
      const bool old_enough =
          request.older_than_ms < 0 ||
          WallMillis(broker.now()) - found.start_time_ms > request.older_than_ms;
      if (passes(request.states, found.state) && passes(request.producer_ids, found.producer.id) &&
          old_enough && pattern->Matches(id))
        call->response.transactions.push_back(std::move(found));
    }
  }
  call->Answer();
}

}  // namespace ksim::sim
