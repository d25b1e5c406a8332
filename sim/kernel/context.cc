#include "sim/kernel/context.h"

#include <cxxabi.h>
#include <sys/mman.h>

#include <cstring>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "absl/log/absl_check.h"
#include "boost/context/detail/fcontext.hpp"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#endif

namespace ksim::sim {
namespace {

// Boost's own fiber class unwinds a stack when it is destroyed, which a kill must not.
namespace fcontext = boost::context::detail;

// As large as a real thread's. Only the pages that are touched cost memory.
constexpr size_t kStackBytes = size_t{8} << 20;
constexpr size_t kGuardBytes = size_t{64} << 10;

// Mapping a stack costs more than a small simulation, so each thread keeps some for the next.
class StackCache {
 public:
  ~StackCache() {
    for (char* stack : spare_) Unmap(stack);
  }

  char* Take() {
    if (!spare_.empty()) {
      char* stack = spare_.back();
      spare_.pop_back();
      return stack;
    }
    void* memory = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    ABSL_PCHECK(memory != MAP_FAILED) << "cannot map a stack for a simulated thread";
    ABSL_PCHECK(mprotect(memory, kGuardBytes, PROT_NONE) == 0);
    madvise(memory, kGuardBytes + kStackBytes, MADV_NOHUGEPAGE);
    return static_cast<char*>(memory) + kGuardBytes;
  }

  void Return(char* stack) {
    if (spare_.size() < kMaxSpare) return spare_.push_back(stack);
    Unmap(stack);
  }

 private:
  static constexpr size_t kMaxSpare = 64;

  static void Unmap(char* stack) { munmap(stack - kGuardBytes, kGuardBytes + kStackBytes); }

  std::vector<char*> spare_;
};

thread_local StackCache stacks;

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr auto kStartSwitch = __sanitizer_start_switch_fiber;
constexpr auto kFinishSwitch = __sanitizer_finish_switch_fiber;

__attribute__((no_sanitize_address)) void AppendWords(const void* begin, const void* end,
                                                      std::vector<void*>& words) {
  for (const auto* word = static_cast<void* const*>(begin); word < end; ++word) {
    void* const value = *word;
    words.push_back(value);
  }
}
#else
constexpr auto kStartSwitch = [](void**, const void*, size_t) {};
constexpr auto kFinishSwitch = [](void*, const void**, size_t*) {};
#endif

}  // namespace

struct Context::Entry {
  static void Run(fcontext::transfer_t from) {
    Context& self = *static_cast<Context*>(from.data);
    self.caller_ = from.fctx;
    kFinishSwitch(nullptr, &self.caller_stack_, &self.caller_stack_bytes_);
    std::move(self.body_)();
    self.body_ = nullptr;
    self.finished_ = true;
    self.Suspend();
  }
};

Context::Context(absl::AnyInvocable<void() &&> body)
    : body_(std::move(body)),
      stack_(stacks.Take()),
      suspended_at_(fcontext::make_fcontext(stack_ + kStackBytes, kStackBytes, Entry::Run)) {}

Context::~Context() {
  ExemptFromLeakChecks();
  // What the body captured is as good as on its stack: destroying it could flush or commit.
  if (caller_ != nullptr && !finished_) new (&body_) absl::AnyInvocable<void() &&>();
  stacks.Return(stack_);
}

void Context::Resume() {
  void* caller_fake_stack = nullptr;
  SwapExceptionState();
  kStartSwitch(&caller_fake_stack, stack_, kStackBytes);
  suspended_at_ = fcontext::jump_fcontext(suspended_at_, this).fctx;
  kFinishSwitch(caller_fake_stack, nullptr, nullptr);
  SwapExceptionState();
}

void Context::Suspend() {
  kStartSwitch(&fake_stack_, caller_stack_, caller_stack_bytes_);
  caller_ = fcontext::jump_fcontext(caller_, nullptr).fctx;
  kFinishSwitch(fake_stack_, &caller_stack_, &caller_stack_bytes_);
}

// The runtime keeps this per thread, but code may block inside a catch or while unwinding.
void Context::SwapExceptionState() {
  std::swap(*reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals()), exceptions_);
}

void Context::ExemptFromLeakChecks() {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  char* const top = stack_ + kStackBytes;
  if (caller_ != nullptr && !finished_) {
    // A copy of the stack, which LeakSanitizer treats as a root.
    auto& words = *new std::vector<void*>;
    __lsan_ignore_object(&words);
    AppendWords(suspended_at_, top, words);
    for (size_t i = 0, on_stack = words.size(); i < on_stack; ++i) {
      void* begin = nullptr;
      void* end = nullptr;
      if (__asan_addr_is_in_fake_stack(fake_stack_, words[i], &begin, &end))
        AppendWords(begin, end, words);
    }
    AppendWords(this, this + 1, words);
  }
  __asan_unpoison_memory_region(suspended_at_, top - static_cast<char*>(suspended_at_));
  if (fake_stack_ != nullptr) {
    // A fake stack is freed only by leaving it for good, so pretend to enter it and to do that.
    void* own_fake_stack = nullptr;
    kStartSwitch(&own_fake_stack, stack_, kStackBytes);
    kFinishSwitch(fake_stack_, &caller_stack_, &caller_stack_bytes_);
    kStartSwitch(nullptr, caller_stack_, caller_stack_bytes_);
    kFinishSwitch(own_fake_stack, nullptr, nullptr);
  }
#endif
}

}  // namespace ksim::sim
