#include "sim/tests/requests/raw_client.h"

#include <memory>
#include <numeric>

namespace ksim::sim {

RawClient::RawClient(Simulation& sim, const Config& topic_config, int replicas)
    : sim_(sim), host_(sim.world().scheduler().NewHost("raw")) {
  std::vector<BrokerId> brokers(replicas);
  std::iota(brokers.begin(), brokers.end(), 1);
  sim.CreateTopic(kPartition.topic, {.config = topic_config, .replicas = {brokers}});
  Ask(1, FindCoordinatorRequest{kGroup});
  Ask(1, FindCoordinatorRequest{kTransactionalId, /*transactional=*/true});
  sim.Settle();
}

ProduceResponse::Partition RawClient::Produce(const Write& write) {
  BatchBuilder builder;
  builder.Add(WallMillis(host_.now()), write.key, write.value);
  RecordBatch batch = builder.Seal();
  batch.producer = write.producer;
  batch.base_sequence = write.sequence;
  batch.transactional = write.transactional;
  ProduceRequest request{
      .version = write.version,
      .acks = write.acks,
      .partitions = {{kPartition, std::make_shared<const RecordBatch>(std::move(batch))}}};
  if (write.transactional) request.transactional_id = kTransactionalId;
  return Ask(leader(), std::move(request)).partitions.at(0);
}

Offset RawClient::ListOffset(int64_t timestamp_ms) {
  return Ask(leader(), ListOffsetsRequest{.partitions = {{kPartition, timestamp_ms}}})
      .partitions.at(0)
      .offset;
}

ErrorCode RawClient::Commit(Offset offset, const GroupMetadata& member) {
  return AskGroup(OffsetCommitRequest{.member = member, .partitions = {{kPartition, offset}}})
      .partitions.at(0)
      .error;
}

Offset RawClient::Committed() {
  const PartitionOffset found =
      AskGroup(OffsetFetchRequest{.member = {kGroup}, .partitions = {kPartition}}).partitions.at(0);
  EXPECT_EQ(found.error, ErrorCode::kNone);
  return found.position.offset;
}

}  // namespace ksim::sim
