// What a stream application tells its owner, and asks it, while it runs.

#ifndef STREAMS_HOOKS_H_
#define STREAMS_HOOKS_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "kafka/record.h"

namespace ksim::streams {

// Kafka Streams' client states.
enum class State : uint8_t {
  kCreated,
  kRebalancing,  // Until every task that the instance was given is restored.
  kRunning,
  kPendingShutdown,
  kNotRunning,
  kPendingError,
  kError,
};

// "PENDING_SHUTDOWN"
std::string_view StateName(State state);
std::ostream& operator<<(std::ostream& out, State state);

struct BadRecord {
  enum class Stage : uint8_t { kDeserialization, kProcessing, kProduction };
  enum class Response : uint8_t { kFail, kResume };

  Stage stage;
  std::string task;  // "0_3", or "global".
  std::string node;
  const Record* record;   // As the task read it. Null in a punctuator.
  std::string exception;  // The type that was thrown.
  std::string message;
};

enum class FailureResponse : uint8_t { kShutDown, kReplaceThread };

// Called on the application's threads, and by several at once if it has several. So they must not
// throw, or call Close or Wait; to stop, call Env::RequestStop.
struct Hooks {
  std::function<void(State from, State to)> on_state_change{};
  // Decides in place of the three `*.exception.handler` settings.
  std::function<BadRecord::Response(const BadRecord&)> on_bad_record{};
  // A thread has failed. A replacement starts from the last commit, so it may fail again.
  std::function<FailureResponse(const absl::Status&)> on_failure{};
};

}  // namespace ksim::streams

#endif  // STREAMS_HOOKS_H_
