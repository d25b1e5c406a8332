// Every client setting: librdkafka's, and the few that ksim adds.

#ifndef KAFKA_CLIENT_KEYS_H_
#define KAFKA_CLIENT_KEYS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kafka/config.h"

namespace ksim::client {

enum class Role : uint8_t { kAny, kConsumer, kProducer };

struct Key {
  std::string_view name;
  Role role;
  // "MIN..MAX" for an integer, "a|b" for a choice, or empty for any text.
  std::string_view values;
  // librdkafka's own default, for the keys that ksim reads.
  std::string_view native_default{};
  bool added_by_ksim = false;
};

// Sorted by name.
absl::Span<const Key> AllKeys();
const Key* FindKey(std::string_view name);

// Checks `config`, and returns the settings for `role` in librdkafka's spelling. Never quotes the
// value of a text setting, which may be a secret.
absl::StatusOr<Config> Canonical(const Config& config, Role role);

}  // namespace ksim::client

#endif  // KAFKA_CLIENT_KEYS_H_
