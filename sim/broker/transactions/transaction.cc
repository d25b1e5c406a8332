#include "sim/broker/transactions/transaction.h"

#include "sim/protocol/consumer_protocol.h"

namespace ksim::sim {

std::string_view Transaction::state_name() const {
  constexpr std::string_view kNames[] = {"Empty",        "Ongoing",        "PrepareCommit",
                                         "PrepareAbort", "CompleteCommit", "CompleteAbort"};
  return kNames[static_cast<size_t>(state)];
}

TransactionDescription Transaction::Describe(std::string_view transactional_id) const {
  return {ErrorCode::kNone,
          std::string(transactional_id),
          std::string(state_name()),
          ToMillis(timeout),
          WallMillis(started_at),
          producer,
          {partitions.begin(), partitions.end()}};
}

// Kafka's version 0, and then the fields that it keeps in tags or in memory.
std::string Transaction::Encode() const {
  ByteWriter out;
  out.Int<int16_t>(0)
      .Int<int64_t>(producer.id)
      .Int<int16_t>(producer.epoch)
      .Int<int32_t>(ToMillis(timeout));
  WritePartitions(out.Int<int8_t>(static_cast<int8_t>(state)),
                  {partitions.begin(), partitions.end()});
  out.Int<int64_t>(WallMillis(updated_at)).Int<int64_t>(WallMillis(started_at));
  return out.Int<int64_t>(previous.id)
      .Int<int16_t>(previous.epoch)
      .Int<int64_t>(next_producer_id)
      .Take();
}

Transaction Transaction::Decode(std::string_view bytes) {
  ByteReader in(bytes);
  in.Int<int16_t>();
  Transaction transaction;
  transaction.producer = {in.Int<int64_t>(), in.Int<int16_t>()};
  transaction.timeout = Millis(in.Int<int32_t>());
  transaction.state = static_cast<State>(in.Int<int8_t>());
  for (TopicPartition& partition : ReadPartitions(in))
    transaction.partitions.insert(std::move(partition));
  transaction.updated_at = FromWallMillis(in.Int<int64_t>());
  transaction.started_at = FromWallMillis(in.Int<int64_t>());
  transaction.previous = {in.Int<int64_t>(), in.Int<int16_t>()};
  transaction.next_producer_id = in.Int<int64_t>();
  return transaction;
}

}  // namespace ksim::sim
