// What a topology says about one of its stores.

#ifndef STREAMS_STATE_STORE_SPEC_H_
#define STREAMS_STATE_STORE_SPEC_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "streams/bytes.h"
#include "streams/serde.h"

namespace ksim::streams {

struct StoreOptions {
  // In memory in place of RocksDB, and so read from its changelog at every start.
  bool in_memory = false;
  // Without a changelog, a store is empty wherever its task has not run before.
  bool logged = true;
};

namespace internal {

enum class StoreKind : uint8_t { kKeyValue, kWindow, kSession, kVersioned };

constexpr std::string_view KindName(StoreKind kind) {
  constexpr std::string_view kNames[] = {"key-value", "window", "session", "versioned"};
  return kNames[static_cast<size_t>(kind)];
}

struct StoreSpec {
  std::string name{};
  StoreKind kind = StoreKind::kKeyValue;
  Codec key{};  // Without the window, for window and session stores.
  Codec value{};
  StoreOptions options{};
  Millis retention = 0;  // For a versioned store, of its history.
  Millis window_size = 0;
  bool duplicates = false;
};

}  // namespace internal
}  // namespace ksim::streams

#endif  // STREAMS_STATE_STORE_SPEC_H_
