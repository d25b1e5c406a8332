// Env's threads, locks and background jobs, on the operating system's.

#ifndef LIVE_THREADS_H_
#define LIVE_THREADS_H_

#include <memory>
#include <string>

#include "kafka/env.h"

namespace ksim::live {

std::unique_ptr<Thread> StartThread(std::string name, absl::AnyInvocable<void() &&> body);
std::unique_ptr<Monitor> NewThreadMonitor();
// Starts its threads as jobs need them. The destructor runs what is still scheduled.
std::unique_ptr<Executor> NewThreadPool();

}  // namespace ksim::live

#endif  // LIVE_THREADS_H_
