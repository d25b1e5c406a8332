// Settings under Kafka's own keys. They are checked when a client is made; docs/configuration.md
// lists them.

#ifndef KAFKA_CONFIG_H_
#define KAFKA_CONFIG_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace ksim {

using Config = std::map<std::string, std::string, std::less<>>;

// `base` with every key of `overrides` set on top.
Config Merged(Config base, const Config& overrides);

// Reads a properties file of at most 1 MiB as Java does, but as UTF-8 and without the trailing
// spaces of values. Errors name the line and never quote it, since it may hold a secret.
absl::StatusOr<Config> ParseProperties(std::string_view text);
absl::StatusOr<Config> ReadProperties(const std::string& path);

// Checks the value of the setting `name` against `allowed`, which is "MIN..MAX" for an integer,
// "a|b" for a choice, or empty for any text.
absl::Status CheckValue(std::string_view name, std::string_view value, std::string_view allowed);

// `unknown WHAT "name"`, with the nearest of `known` as a suggestion if one is near.
std::string UnknownName(std::string_view what, std::string_view name,
                        const std::vector<std::string_view>& known);

}  // namespace ksim

#endif  // KAFKA_CONFIG_H_
