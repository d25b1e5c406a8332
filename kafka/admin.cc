#include "kafka/admin.h"

#include "kafka/status_macros.h"

namespace ksim {

absl::StatusOr<std::map<TopicPartition, PartitionLag>> Admin::Lag(const std::string& group) {
  KSIM_ASSIGN_OR_RETURN(const Offsets committed, ListGroupOffsets(group));
  std::map<TopicPartition, PartitionLag> lags;
  if (committed.empty()) return lags;
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, position] : committed) partitions.push_back(partition);
  KSIM_ASSIGN_OR_RETURN(const auto ends, ListOffsets(partitions, OffsetQuery::Latest()));
  for (const auto& [partition, end] : ends) {
    const Offset offset = committed.at(partition).offset;
    lags[partition] = {.committed = offset, .log_end = end, .lag = end - offset};
  }
  return lags;
}

}  // namespace ksim
