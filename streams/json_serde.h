// A serde for nlohmann::json, and for any type that converts to and from it.

#ifndef STREAMS_JSON_SERDE_H_
#define STREAMS_JSON_SERDE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "nlohmann/json.hpp"
#include "streams/serde.h"

namespace ksim::streams {

template <typename T = nlohmann::json>
Serde<T> JsonSerde() {
  return {
      .serialize = [](const T& object) { return nlohmann::json(object).dump(); },
      .deserialize = [](std::string_view text) -> absl::StatusOr<T> {
        try {
          return absl::StatusOr<T>(std::in_place, nlohmann::json::parse(text).get<T>());
        } catch (const nlohmann::json::exception& error) {
          return absl::InvalidArgumentError(error.what());
        }
      },
  };
}

}  // namespace ksim::streams

#endif  // STREAMS_JSON_SERDE_H_
