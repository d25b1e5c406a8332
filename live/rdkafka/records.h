// From librdkafka's messages to records that may outlive their consumer.

#ifndef LIVE_RDKAFKA_RECORDS_H_
#define LIVE_RDKAFKA_RECORDS_H_

#include <vector>

#include "live/rdkafka/handle.h"

namespace ksim::live::rdkafka {

using Message = Unique<rd_kafka_message_t, rd_kafka_message_destroy>;

// Copies all topics, keys and values into one buffer, which the records share.
std::vector<Record> ToRecords(const std::vector<Message>& messages);

}  // namespace ksim::live::rdkafka

#endif  // LIVE_RDKAFKA_RECORDS_H_
