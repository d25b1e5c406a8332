#include "fault/search/workers.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <sstream>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "fault/search/messages.h"
#include "fault/search/trial.h"

namespace ksim::fault {
namespace {

constexpr int kJobsOfALife = 1000;
// So that a worker never waits for its next job.
constexpr size_t kQueuedJobs = 4;
// How far the others may get ahead of one slow run.
constexpr size_t kMostUndelivered = 4096;

int Required(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

size_t CountCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// A peer that has died shows when it is next read from.
void Send(int socket, const Message& message) {
  std::string bytes = Encode(message);
  const uint64_t size = bytes.size();
  bytes.insert(0, reinterpret_cast<const char*>(&size), sizeof size);
  for (std::string_view left = bytes; !left.empty();) {
    const ssize_t sent = send(socket, left.data(), left.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    left.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

bool ReceiveAll(int socket, void* into, size_t size) {
  for (auto* next = static_cast<char*>(into); size > 0;) {
    const ssize_t got = TEMP_FAILURE_RETRY(recv(socket, next, size, MSG_WAITALL));
    if (got <= 0) return false;
    next += got;
    size -= got;
  }
  return true;
}

std::optional<Message> Receive(int socket) {
  uint64_t size = 0;
  if (!ReceiveAll(socket, &size, sizeof size)) return std::nullopt;
  std::string bytes(size, '\0');
  if (!ReceiveAll(socket, bytes.data(), size)) return std::nullopt;
  return Decode(bytes);
}

// A worker's own side.
class Servant final : Witness {
 public:
  [[noreturn]] static void Serve(int socket, int output, const Scenario& scenario,
                                 const SearchOptions& options) noexcept {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const rlimit no_core_files{0, 0};
    setrlimit(RLIMIT_CORE, &no_core_files);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    Servant servant(socket);
    Laboratory laboratory(scenario, options, servant);
    while (const std::optional<Message> message = Receive(socket)) {
      const Job& job = std::get<Job>(*message);
      if (lseek(output, 0, SEEK_CUR) > 0 && ftruncate(output, 0) == 0) lseek(output, 0, SEEK_SET);
      if (job.traced) servant.SpeakWhenDying();
      Send(socket, laboratory.Run(job));
    }
    _exit(0);
  }

 private:
  explicit Servant(int socket) : socket_(socket) {}

  void OnRun(uint64_t seed, const History* history) override {
    history_ = history;
    if (history != nullptr) Send(socket_, RunBegan{seed});
  }
  void OnFired(const Fired& fault) override { Send(socket_, fault); }

  // Writing a trace is not safe in a signal handler, but the process is lost anyway, and the alarm
  // ends an attempt that hangs.
  void SpeakWhenDying() {
    static const Servant* dying;
    static char stack[1 << 18];
    dying = this;
    const stack_t spare{.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
    sigaltstack(&spare, nullptr);
    struct sigaction action{};
    action.sa_flags = static_cast<int>(SA_ONSTACK | SA_RESETHAND | SA_NODEFER);
    action.sa_handler = [](int signal) {
      alarm(5);
      std::ostringstream trace;
      if (dying->history_ != nullptr) dying->history_->WriteTrace(trace);
      Send(dying->socket_, LastWords{trace.str()});
      raise(signal);
    };
    for (const int signal : {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL})
      sigaction(signal, &action, nullptr);
  }

  const int socket_;
  const History* history_ = nullptr;
};

}  // namespace

struct Workers::Task {
  Job job;
  bool assigned = false;
  std::optional<Outcome> outcome{};
};

// The search's side of a worker.
class Workers::Worker {
 public:
  Worker(const Scenario& scenario, const SearchOptions& options)
      : timeout_(options.run_timeout),
        output_(Required(memfd_create("ksim-worker", MFD_CLOEXEC), "memfd_create")) {
    int ends[2];
    Required(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "socketpair");
    std::fflush(nullptr);
    pid_ = Required(fork(), "fork");
    if (pid_ == 0) Servant::Serve(ends[1], output_, scenario, options);
    close(ends[1]);
    socket_ = ends[0];
  }

  ~Worker() {
    for (Task* task : tasks_) task->assigned = false;
    if (pid_ > 0) Reap();
    close(socket_);
    close(output_);
  }

  int socket() const { return socket_; }
  size_t load() const { return tasks_.size(); }
  bool has_room() const { return load() < kQueuedJobs && jobs_ < kJobsOfALife; }
  bool finished() const { return pid_ == 0 || (tasks_.empty() && !has_room()); }

  void Assign(Task& task) {
    if (tasks_.empty()) heard_at_ = absl::Now();
    task.assigned = true;
    tasks_.push_back(&task);
    ++jobs_;
    Send(socket_, task.job);
  }

  void Listen() {
    std::optional<Message> message = Receive(socket_);
    if (!message) return ReportDeath();
    heard_at_ = absl::Now();
    if (const auto* began = std::get_if<RunBegan>(&*message)) so_far_ = {.seed = began->seed};
    if (auto* fault = std::get_if<Fired>(&*message)) so_far_.fired.push_back(std::move(*fault));
    if (auto* words = std::get_if<LastWords>(&*message)) so_far_.trace = std::move(words->trace);
    if (auto* outcome = std::get_if<Outcome>(&*message)) Finish(std::move(*outcome));
  }

  void CheckTimeout() {
    if (tasks_.empty() || absl::Now() - heard_at_ < timeout_) return;
    Reap();
    Fail(promise::kNoHang,
         absl::StrCat("the run had not ended after ", absl::FormatDuration(timeout_),
                      " of real time, which is its run_timeout"));
  }

 private:
  int Reap() {
    int status = 0;
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    pid_ = 0;
    return status;
  }

  void ReportDeath() {
    const int status = Reap();
    if (absl::StrContains(Printed(), "\" never blocks"))
      return Fail(promise::kNoHang, "a process never blocks");
    Fail(promise::kNoCrash, WIFSIGNALED(status)
                                ? absl::StrCat("the run crashed: ", strsignal(WTERMSIG(status)))
                                : absl::StrCat("the run exited with status ", WEXITSTATUS(status)));
  }

  // The end of what the run wrote to its standard output and error.
  std::string Printed() const {
    constexpr off_t kMostBytes = 6000;
    const off_t size = lseek(output_, 0, SEEK_END);
    std::string text(std::clamp<off_t>(size, 0, kMostBytes), '\0');
    text.resize(
        std::max<ssize_t>(pread(output_, text.data(), text.size(), size - std::ssize(text)), 0));
    return text;
  }

  void Fail(std::string_view promise, std::string detail) {
    if (tasks_.empty()) return;
    so_far_.promise = promise;
    so_far_.detail = std::move(detail);
    so_far_.story = absl::StripTrailingAsciiWhitespace(Printed());
    if (!so_far_.story.empty()) so_far_.story += "\n";
    Finish(std::move(so_far_));
  }

  void Finish(Outcome outcome) {
    tasks_.front()->outcome = std::move(outcome);
    tasks_.pop_front();
  }

  const absl::Duration timeout_;
  const int output_;
  int socket_;
  pid_t pid_;
  int jobs_ = 0;
  std::deque<Task*> tasks_;
  absl::Time heard_at_;
  Outcome so_far_;
};

Workers::Workers(const Scenario& scenario, const SearchOptions& options)
    : scenario_(scenario),
      options_(options),
      most_workers_(options.workers > 0 ? options.workers : CountCores()) {}

Workers::~Workers() = default;

void Workers::Run(absl::FunctionRef<std::optional<Job>()> next,
                  absl::FunctionRef<bool(const Job&, Outcome)> take) {
  std::deque<Task> tasks;
  const absl::Cleanup abandon = [this] {
    workers_.remove_if([](const Worker& worker) { return worker.load() > 0; });
  };
  for (bool more = true; more || !tasks.empty();) {
    while (more && tasks.size() < kMostUndelivered &&
           std::ranges::count_if(tasks, [](const Task& task) { return !task.outcome; }) <
               static_cast<ptrdiff_t>(most_workers_ * kQueuedJobs)) {
      std::optional<Job> job = next();
      more = job.has_value();
      if (more) tasks.push_back({*std::move(job)});
    }
    for (Task& task : tasks) {
      if (Worker* worker = task.assigned ? nullptr : FindRoom()) worker->Assign(task);
    }
    if (!tasks.empty()) AwaitNews();
    for (; !tasks.empty() && tasks.front().outcome; tasks.pop_front()) {
      if (!take(tasks.front().job, *std::move(tasks.front().outcome))) return;
    }
  }
}

Outcome Workers::Run(const Job& job) {
  std::optional<Job> waiting = job;
  Outcome result;
  Run([&] { return std::exchange(waiting, std::nullopt); },
      [&](const Job& /*job*/, Outcome outcome) {
        result = std::move(outcome);
        return false;
      });
  return result;
}

Workers::Worker* Workers::FindRoom() {
  Worker* best = nullptr;
  for (Worker& worker : workers_) {
    if (worker.has_room() && (best == nullptr || worker.load() < best->load())) best = &worker;
  }
  if ((best == nullptr || best->load() > 0) && workers_.size() < most_workers_)
    return &workers_.emplace_back(scenario_, options_);
  return best;
}

void Workers::AwaitNews() {
  constexpr int kPatrolMs = 100;
  std::vector<pollfd> sockets;
  for (const Worker& worker : workers_) sockets.push_back({worker.socket(), POLLIN, 0});
  poll(sockets.data(), sockets.size(), kPatrolMs);
  auto socket = sockets.begin();
  for (Worker& worker : workers_) socket++->revents != 0 ? worker.Listen() : worker.CheckTimeout();
  workers_.remove_if([](const Worker& worker) { return worker.finished(); });
}

}  // namespace ksim::fault
