#include "sim/process_env.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/client/clients.h"
#include "sim/kernel/disk.h"
#include "sim/world.h"

namespace ksim::sim {
namespace {

// Recording costs memory too, so a loop that only records is stopped sooner.
constexpr int64_t kRecordingCost = 10;
// What a dependency does is recorded before its caller has the answer.
constexpr Time kWayBack = 1ms;

}  // namespace

ProcessEnv::ProcessEnv(World& world, Process& process, Host& host, Config config,
                       const Application& application,
                       absl::AnyInvocable<void(absl::Status)> on_exit)
    : BackendEnv(std::move(config)),
      world_(world),
      process_(process),
      context_{host, world.transport(), world.history(), world.history().Intern(process.name()),
               world.cluster().size()},
      started_at_(host.now()),
      random_(host.random().Fork("application")),
      on_exit_(std::move(on_exit)),
      files_(process.disk().Mount()),
      threads_(host, [this](absl::Status status) { on_exit_(std::move(status)); }),
      main_(threads_.Spawn("main", [this, &application] { on_exit_(application(*this)); })) {}

ProcessEnv::~ProcessEnv() { TearDown(); }

void ProcessEnv::TearDown() {
  for (Owners* owners : {&owned_, &clients_}) {
    while (!owners->empty()) {
      const std::shared_ptr<Ownership> newest = std::move(owners->back());
      owners->pop_back();
      newest->Release();
    }
  }
  jobs_.clear();
  threads_.Abandon();
}

void ProcessEnv::Remember(Owners& owners, const std::shared_ptr<Ownership>& ownership) {
  if (owners.size() == owners.capacity())
    std::erase_if(owners, [](const auto& old) { return old->released(); });
  owners.push_back(ownership);
}

void ProcessEnv::Inspect(Inspection& inspection, Time last_progress) const {
  if (!host().running()) return;
  for (const Inspectable* client : context_.clients) client->Inspect(inspection);
  threads_.ForEach([&](const Fiber& fiber) {
    // A sleeper is idle once it has woken, done nothing of note, and gone back to sleep.
    const bool working = fiber.wait().kind == Wait::kSleep &&
                         fiber.parked_at() <= last_progress + kWayBack &&
                         fiber.wakes_at() != kNever;
    if (working || fiber.wait().kind == Wait::kKafka || fiber.wakes_at() <= host().now()) {
      inspection.Busy(absl::StrCat("has its thread \"", fiber.name(), "\" in ", fiber.wait().what));
    }
  });
}

void ProcessEnv::Step(int64_t cost) {
  Fiber* fiber = Fiber::current();
  if (fiber == nullptr) return;
  host().scheduler().Charge(host(), cost);
  fiber->Checkpoint();
}

Fiber* ProcessEnv::Blocker(std::string_view call) {
  Fiber* fiber = Fiber::current();
  if (fiber == nullptr && !host().dead()) {
    host().scheduler().Fail(
        absl::StrCat("Env::", call, " of process \"", process_.name(),
                     "\" was called from outside its threads: use Env::Spawn or Simulation::Call"));
  }
  return fiber;
}

absl::Time ProcessEnv::Now() {
  Step();
  return absl::FromUnixMicros((kWallClockStart + host().now() + context_.clock_skew).count());
}

// For the dead, every deadline has passed.
absl::Duration ProcessEnv::Uptime() {
  Step();
  return host().dead() ? absl::InfiniteDuration() : ToAbsl(host().now() - started_at_);
}

void ProcessEnv::Sleep(absl::Duration duration) {
  if (Fiber* fiber = Blocker("Sleep"))
    fiber->Park(host().now() + FromAbsl(duration), {Wait::kSleep, "Sleep"});
}

bool ProcessEnv::stopping() {
  Step();
  return stopping_ || host().dead();
}

void ProcessEnv::RequestStop() {
  stopping_ = true;
  stop_waiters_.NotifyAll();
}

bool ProcessEnv::WaitForStop(absl::Duration timeout) {
  if (Blocker("WaitForStop"))
    stop_waiters_.Await(host().now() + FromAbsl(timeout), {Wait::kIdle, "WaitForStop"},
                        [&] { return stopping_; });
  return stopping();
}

std::unique_ptr<Thread> ProcessEnv::Spawn(std::string name, absl::AnyInvocable<void() &&> body) {
  Step(kRecordingCost);
  return threads_.Spawn(std::move(name), std::move(body));
}

uint64_t ProcessEnv::Random() {
  Step();
  return random_.Next();
}

void ProcessEnv::Emit(std::string_view name, std::string_view detail) {
  Step(kRecordingCost);
  if (!host().dead())
    context_.history.Record(
        event::Emitted{context_.process, context_.history.Intern(name), std::string(detail)});
}

void ProcessEnv::Log(Severity severity, std::string_view message) {
  Step(kRecordingCost);
  if (!host().dead()) context_.Log(severity, std::string(message));
}

absl::Status ProcessEnv::Point(std::string_view name) {
  absl::Status status;
  if (world_.injector() != nullptr && !host().dead())
    status = world_.injector()->OnPoint(process_, name);
  Step();
  return status;
}

void ProcessEnv::Schedule(absl::AnyInvocable<void() &&> job) { jobs_.push_back(std::move(job)); }

void ProcessEnv::RunPending() {
  while (!jobs_.empty()) {
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    std::move(job)();
  }
}

absl::StatusOr<std::unique_ptr<client::ConsumerBackend>> ProcessEnv::NewConsumerBackend(
    const client::ConsumerSettings& settings) {
  KSIM_RETURN_IF_ERROR(context_.CheckCaller());
  return NewSimulatedConsumer(context_, settings);
}

absl::StatusOr<std::unique_ptr<client::ProducerBackend>> ProcessEnv::NewProducerBackend(
    const client::ProducerSettings& settings) {
  KSIM_RETURN_IF_ERROR(context_.CheckCaller());
  return NewSimulatedProducer(context_, settings);
}

absl::StatusOr<std::unique_ptr<Admin>> ProcessEnv::NewAdminBackend(
    const client::ClientSettings& settings) {
  KSIM_RETURN_IF_ERROR(context_.CheckCaller());
  return NewSimulatedAdmin(context_, settings);
}

}  // namespace ksim::sim
