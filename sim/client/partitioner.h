// librdkafka's partitioners, for one topic.

#ifndef SIM_CLIENT_PARTITIONER_H_
#define SIM_CLIENT_PARTITIONER_H_

#include <cstdint>
#include <string_view>

#include "kafka/client/settings.h"
#include "sim/kernel/scheduler.h"
#include "sim/protocol/topic_messages.h"

namespace ksim::sim {

class Partitioner {
 public:
  explicit Partitioner(const client::ProducerSettings& settings);

  int32_t Choose(NullableBytes key, const TopicMetadata& topic, Host& host);

 private:
  int32_t (*hash_)(std::string_view key, int32_t partition_count) = nullptr;
  bool scatters_null_keys_;
  bool scatters_empty_keys_;
  Time sticky_linger_;
  int32_t sticky_ = 0;
  Time sticky_until_{0};
};

}  // namespace ksim::sim

#endif  // SIM_CLIENT_PARTITIONER_H_
