#include "live/rdkafka/records.h"

#include <cstring>

namespace ksim::live::rdkafka {
namespace {

Headers HeadersOf(const rd_kafka_message_t& message) {
  Headers headers;
  rd_kafka_headers_t* native = nullptr;
  if (rd_kafka_message_headers(&message, &native) != RD_KAFKA_RESP_ERR_NO_ERROR) return headers;
  headers.resize(rd_kafka_header_cnt(native));
  for (size_t i = 0; i < headers.size(); ++i) {
    const char* key = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(native, i, &key, &value, &size);
    headers[i].key = key;
    if (value != nullptr) headers[i].value.emplace(static_cast<const char*>(value), size);
  }
  return headers;
}

// Each run of messages from one topic shares a copy of its name.
size_t BytesNeeded(const std::vector<Message>& messages) {
  size_t size = 0;
  const rd_kafka_topic_t* topic = nullptr;
  for (const Message& message : messages) {
    if (std::exchange(topic, message->rkt) != message->rkt) {
      size += std::strlen(rd_kafka_topic_name(topic));
    }
    size += message->key_len + message->len;
  }
  return size;
}

}  // namespace

std::vector<Record> ToRecords(const std::vector<Message>& messages) {
  std::vector<Record> records;
  if (messages.empty()) return records;
  records.reserve(messages.size());
  const auto storage = std::make_shared_for_overwrite<char[]>(BytesNeeded(messages));
  char* next = storage.get();
  const auto copy = [&next](const void* bytes, size_t size) -> NullableBytes {
    if (bytes == nullptr) return std::nullopt;
    std::memcpy(next, bytes, size);
    return std::string_view(std::exchange(next, next + size), size);
  };

  const rd_kafka_topic_t* topic = nullptr;
  std::string_view topic_name;
  for (const Message& message : messages) {
    if (std::exchange(topic, message->rkt) != message->rkt) {
      const std::string_view name = rd_kafka_topic_name(topic);
      topic_name = *copy(name.data(), name.size());
    }
    rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
    const int64_t timestamp_ms = rd_kafka_message_timestamp(message.get(), &type);
    records.push_back({.topic = topic_name,
                       .partition = message->partition,
                       .leader_epoch = rd_kafka_message_leader_epoch(message.get()),
                       .offset = message->offset,
                       .timestamp = absl::FromUnixMillis(timestamp_ms),
                       .timestamp_type = type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME
                                             ? TimestampType::kLogAppendTime
                                             : TimestampType::kCreateTime,
                       .key = copy(message->key, message->key_len),
                       .value = copy(message->payload, message->len),
                       .headers = HeadersOf(*message),
                       .storage = storage});
  }
  return records;
}

}  // namespace ksim::live::rdkafka
