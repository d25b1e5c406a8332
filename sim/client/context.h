// What a simulated client gets from its process, and what it tells Simulation::Settle.

#ifndef SIM_CLIENT_CONTEXT_H_
#define SIM_CLIENT_CONTEXT_H_

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "kafka/record.h"
#include "sim/history/history.h"
#include "sim/kernel/fiber.h"
#include "sim/protocol/transport.h"

namespace ksim::sim {

// A look from outside at whether a run has come to rest. Clients never act on what it tells them.
class Inspection {
 public:
  virtual ~Inspection() = default;

  virtual Offset ReadableEnd(const TopicPartition& partition, bool read_committed) = 0;
  virtual Offset CommittedOffset(const std::string& group, const TopicPartition& partition) = 0;

  // Work that is sure to go on.
  virtual void Busy(std::string what) = 0;
  // Work that the application may or may not get round to.
  virtual void Lingering(std::string what) = 0;
  virtual void CountMember(const std::string& member_id) = 0;
};

class Inspectable {
 public:
  virtual ~Inspectable() = default;
  virtual void Inspect(Inspection& inspection) const = 0;
};

struct ClientContext {
  // Fails unless one of the process's own fibers is calling.
  absl::Status CheckCaller() const {
    const Fiber* fiber = Fiber::current();
    return fiber != nullptr && &fiber->host() == &host ? absl::OkStatus() : ForeignCaller();
  }
  absl::Status ForeignCaller() const;

  void Log(Severity severity, std::string message) const {
    history.Record(event::Logged{process, severity, std::move(message)});
  }

  Host& host;
  Transport& transport;
  History& history;
  std::string_view process;  // Interned.
  int brokers;
  std::list<const Inspectable*> clients{};
  Time clock_skew{0};
};

// A value that an event sets and a fiber waits for. Copies share it.
template <typename T>
class Future {
 public:
  void Set(T value) const {
    state_->value = std::move(value);
    state_->waiters.NotifyAll();
  }

  bool ready() const { return state_->value.has_value(); }

  // Null after the deadline.
  T* Await(Time deadline, std::string_view what) const {
    return state_->waiters.Await(deadline, {Wait::kKafka, what}, [&] { return ready(); })
               ? &*state_->value
               : nullptr;
  }

 private:
  struct State {
    std::optional<T> value;
    WaitQueue waiters;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace ksim::sim

#endif  // SIM_CLIENT_CONTEXT_H_
