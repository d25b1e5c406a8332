// A stack, and the switch between it and the scheduler's. Knows of sanitizers and of the C++
// runtime's exception state, so that nothing else has to.

#ifndef SIM_KERNEL_CONTEXT_H_
#define SIM_KERNEL_CONTEXT_H_

#include <cstddef>

#include "absl/functional/any_invocable.h"

namespace ksim::sim {

class Context {
 public:
  // `body` must not throw.
  explicit Context(absl::AnyInvocable<void() &&> body);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  // Never unwinds. What a suspended body still holds is abandoned, and exempt from leak checks.
  ~Context();

  // Runs the body until it suspends or returns.
  void Resume();
  // Called by the body.
  void Suspend();
  bool finished() const { return finished_; }

 private:
  // The Itanium C++ ABI's __cxa_eh_globals.
  struct ExceptionState {
    void* caught = nullptr;
    unsigned int uncaught = 0;
  };

  struct Entry;

  void SwapExceptionState();
  void ExemptFromLeakChecks();

  absl::AnyInvocable<void() &&> body_;
  char* stack_;
  void* suspended_at_;
  void* caller_ = nullptr;
  ExceptionState exceptions_;
  bool finished_ = false;

  // For AddressSanitizer.
  void* fake_stack_ = nullptr;
  const void* caller_stack_ = nullptr;
  size_t caller_stack_bytes_ = 0;
};

}  // namespace ksim::sim

#endif  // SIM_KERNEL_CONTEXT_H_
