// What passes between a search and its workers.

#ifndef FAULT_SEARCH_MESSAGES_H_
#define FAULT_SEARCH_MESSAGES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "fault/search/job.h"

namespace ksim::fault {

struct RunBegan {
  uint64_t seed;
};

// From a worker that is about to die.
struct LastWords {
  std::string trace;
};

using Message = std::variant<Job, RunBegan, Fired, LastWords, Outcome>;

std::string Encode(const Message& message);
Message Decode(std::string_view bytes);

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_MESSAGES_H_
