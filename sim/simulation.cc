#include "sim/simulation.h"

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fmt/base.h"
#include "sim/process_env.h"
#include "sim/world.h"

namespace ksim {
namespace {

void (*report_failure)(const std::string&) = [](const std::string& message) {
  fmt::println(stderr, "ksim: {}", message);
  std::exit(1);
};

Broker CoordinatorOf(sim::World& world, std::string_view topic, const std::string& key) {
  const sim::PartitionState* home = world.FindCoordinatorPartition(topic, key);
  if (home == nullptr || home->leader == kNoBroker)
    world.Throw(absl::StrCat("\"", key, "\" has no coordinator now"));
  return {world, home->leader};
}

void RunOrThrow(sim::World& world, absl::FunctionRef<bool()> done, absl::Duration limit,
                std::string_view failure) {
  if (!world.RunUntil(done, world.scheduler().now() + sim::FromAbsl(limit))) {
    world.Throw(absl::StrCat(failure, " within ", absl::FormatDuration(limit)));
  }
}

}  // namespace

void SetFailureReporter(void (*report)(const std::string& message)) { report_failure = report; }

bool Broker::up() const { return world_->cluster().FindBroker(id_) != nullptr; }
void Broker::Crash() const { world_->cluster().Crash(id_); }
void Broker::LosePower() const { world_->cluster().LosePower(id_); }
void Broker::LoseDisk() const { world_->cluster().LoseDisk(id_); }
void Broker::Shutdown() const { world_->cluster().Shutdown(id_); }
void Broker::Restart() const { world_->cluster().Restart(id_); }
void Broker::Stall() const { world_->cluster().Stall(id_); }
void Broker::Resume() const { world_->cluster().Resume(id_); }

Simulation::Simulation(const SimulationOptions& options)
    : world_(std::make_unique<sim::World>(options)) {}

Simulation::~Simulation() {
  if (std::uncaught_exceptions() > 0) return;
  for (const std::string& message : world_->TakeLooseEnds()) report_failure(message);
}

uint64_t Simulation::seed() const { return world_->options().seed; }

absl::Duration Simulation::now() const {
  return sim::ToAbsl(world_->scheduler().now() - world_->scheduler().start());
}

const History& Simulation::history() const { return world_->history(); }

Topic Simulation::CreateTopic(const std::string& name, const TopicOptions& options) {
  const sim::World::Calm calm(*world_);
  world_->RunAsTest([&](Env& env) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto admin, env.NewAdmin());
    return admin->CreateTopic(name, options);
  });
  RunUntil([&] { return world_->cluster().MetadataIsCurrent(); });
  return topic(name);
}

Topic Simulation::topic(const std::string& name) {
  world_->RequireTopic(name);
  return {*world_, name};
}

Broker Simulation::broker(BrokerId id) {
  world_->RequireBroker(id);
  return {*world_, id};
}

Broker Simulation::GroupCoordinator(const std::string& group) {
  return CoordinatorOf(*world_, sim::kOffsetsTopic, group);
}

Broker Simulation::TransactionCoordinator(const std::string& transactional_id) {
  return CoordinatorOf(*world_, sim::kTransactionsTopic, transactional_id);
}

void Simulation::Reassign(const TopicPartition& partition, const std::vector<BrokerId>& replicas) {
  world_->RequireLog(partition);
  const auto [error, why] = world_->cluster().controller().Reassign(partition, replicas);
  if (error != ErrorCode::kNone)
    world_->Throw(absl::StrCat("cannot reassign ", ToString(partition), ": ", why));
}

std::optional<Offset> Simulation::CommittedOffset(const std::string& group,
                                                  const TopicPartition& partition) {
  world_->RequireLog(partition);
  return world_->CommittedOffset(group, partition);
}

Process& Simulation::Start(const std::string& name, Application application, const Config& config) {
  return world_->Start(name, std::move(application), config);
}

Dependency& Simulation::Dependency(const std::string& name) {
  return world_->FindOrCreateDependency(name);
}

void Simulation::AddChecker(const std::string& name, Checker checker) {
  world_->checkers()[name] = std::move(checker);
}

void Simulation::RunFor(absl::Duration duration) {
  if (sim::FromAbsl(duration) == sim::kNever) world_->Throw("RunFor needs a finite duration");
  world_->RunUntil(world_->scheduler().now() + sim::FromAbsl(duration));
}

void Simulation::RunUntil(const std::function<bool()>& condition, absl::Duration limit) {
  RunOrThrow(*world_, condition, limit, "RunUntil's condition did not hold");
}

void Simulation::Settle(absl::Duration limit) { world_->Settle(sim::FromAbsl(limit)); }

absl::Status Simulation::Run(const Application& application, absl::Duration limit) {
  const sim::World::Calm calm(*world_);
  const bool settled = world_->settled();
  Process& process =
      Start(absl::StrCat("run-", world_->processes().size() + 1), application).Spare();
  world_->SetSettled(settled);
  RunOrThrow(
      *world_, [&] { return !process.running(); }, limit,
      absl::StrCat("process \"", process.name(), "\" did not end"));
  return process.status();
}

absl::Status Simulation::Call(Process& process, const Application& function, absl::Duration limit) {
  const sim::World::Calm calm(*world_);
  if (!process.running())
    world_->Throw(
        absl::StrCat("cannot call into process \"", process.name(), "\", which is not running"));
  sim::ProcessEnv& env = process.env();
  const auto result = std::make_shared<std::optional<absl::Status>>();
  const auto thread = env.Spawn("call", [&env, function, result] { *result = function(env); });
  RunOrThrow(
      *world_, [&] { return result->has_value() || env.host().dead(); }, limit,
      absl::StrCat("a call into process \"", process.name(), "\" did not return"));
  return result->value_or(
      absl::AbortedError(absl::StrCat("process \"", process.name(), "\" ended during the call")));
}

absl::Status Simulation::Stop(Process& process, absl::Duration limit) {
  const sim::World::Calm calm(*world_);
  process.RequestStop();
  RunOrThrow(
      *world_, [&] { return !process.running(); }, limit,
      absl::StrCat("process \"", process.name(), "\" did not stop"));
  return process.status();
}

}  // namespace ksim
