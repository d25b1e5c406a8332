#include "sim/world.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "sim/broker/groups/group_shard.h"
#include "sim/process_env.h"

namespace ksim::sim {
namespace {

constexpr int kMaxBrokers = 1000;

BrokerConfig ConfigFor(const SimulationOptions& options) {
  if (options.brokers < 1 || options.brokers > kMaxBrokers) {
    throw SimulationError(
        absl::StrCat("a simulation has 1 to ", kMaxBrokers, " brokers, not ", options.brokers));
  }
  const std::string replicas = absl::StrCat(std::min(options.brokers, 3));
  const std::string in_sync = options.brokers < 3 ? "1" : "2";
  absl::StatusOr<BrokerConfig> config =
      CheckBrokerConfig(Merged({{"default.replication.factor", replicas},
                                {"min.insync.replicas", in_sync},
                                {"offsets.topic.replication.factor", replicas},
                                {"transaction.state.log.min.isr", in_sync},
                                {"transaction.state.log.replication.factor", replicas}},
                               options.broker_config));
  if (!config.ok()) throw SimulationError(std::string(config.status().message()));
  return *std::move(config);
}

std::string DescribeFailure(const Process& process) {
  return absl::StrCat("process \"", process.name(),
                      "\" failed: ", process.unread_error().message());
}

}  // namespace

World::World(const SimulationOptions& options)
    : options_(options),
      scheduler_(options.seed, options.real_time ? RealTime() : 0us),
      history_(scheduler_),
      transport_(scheduler_, /*instant=*/options.real_time),
      cluster_(scheduler_, transport_, history_, ConfigFor(options), options.brokers),
      watchdog_(scheduler_, options.hang_timeout) {}

World::~World() {
  for (Process& process : processes_) process.Kill();
  scheduler_.Clear();
  for (Process& process : processes_) process.env().TearDown();
}

Process& World::Start(const std::string& name, Application application, const Config& config) {
  if (name.empty() || name == "controller" || name.starts_with("broker-") || IsTheTests(name)) {
    Throw(absl::StrCat("a process cannot be named \"", name, "\""));
  }
  if (FindProcess(name) != nullptr)
    Throw(absl::StrCat("there is a process \"", name,
                       "\" already; call its Restart, or pick another name"));
  Process& process =
      processes_.emplace_back(*this, name, std::move(application), config, /*recorded=*/true);
  processes_by_name_[process.name()] = &process;
  settled_ = false;
  if (injector_) injector_->OnCreated(process);
  return process;
}

void World::StartHelper(Application application) {
  settled_ = false;
  processes_
      .emplace_back(*this, absl::StrCat("(test ", processes_.size() + 1, ")"),
                    std::move(application), Config(), /*recorded=*/false)
      .Spare();
}

World::Calm::Calm(World& world) : world_(world) {
  if (const Injector* injector = world.injector(); injector != nullptr && injector->disturbing()) {
    world.RunUntil([&] { return !injector->disturbing(); },
                   world.scheduler().now() + FromAbsl(Simulation::kDefaultLimit));
  }
  ++world.calms_;
}

Process* World::FindProcess(std::string_view name) {
  const auto found = processes_by_name_.find(name);
  return found == processes_by_name_.end() ? nullptr : found->second;
}

ksim::Dependency& World::FindOrCreateDependency(const std::string& name) {
  return dependencies_.try_emplace(name, *this, name).first->second;
}

void World::CheckRunnable() {
  if (running_)
    throw SimulationError(
        "simulated code, or a RunUntil condition, made a call that runs the simulation");
}

void World::CheckHealthy() {
  if (!scheduler_.failure().empty()) Throw(scheduler_.failure());
}

bool World::RunUntil(absl::FunctionRef<bool()> condition, Time limit) {
  CheckRunnable();
  running_ = true;
  const absl::Cleanup stopped = [this] { running_ = false; };
  bool reached = condition();
  while (!reached && scheduler_.Step(limit)) {
    if (watching_steps_) injector_->OnStep();
    reached = condition();
  }
  if (!reached) scheduler_.RunUntil(limit);
  CheckHealthy();
  return reached || condition();
}

void World::RunUntil(Time limit) {
  RunUntil([] { return false; }, limit);
}

void World::RunAsTest(const Application& application) {
  CheckRunnable();
  settled_ = false;
  test_application_ = application;
  if (test_process_) {
    test_process_->Restart();
  } else {
    test_process_ = std::make_unique<Process>(
        *this, std::string(kTestProcess), [this](Env& env) { return test_application_(env); },
        Config(), /*recorded=*/false);
    test_process_->Spare();
  }
  // Its clients' own timeouts bound this.
  RunUntil([&] { return !test_process_->running(); }, kNever);
  if (const absl::Status status = test_process_->status(); !status.ok())
    Throw(std::string(status.message()));
}

void World::Throw(const std::string& message) {
  std::string text = message;
  for (const Process& process : processes_) {
    if (!process.unread_error().ok()) absl::StrAppend(&text, "\n  ", DescribeFailure(process));
    const std::string deadlock = process.env().Deadlock();
    if (!deadlock.empty() && deadlock != message) absl::StrAppend(&text, "\n  ", deadlock);
  }
  reported_ = true;
  throw SimulationError(
      absl::StrCat(text, "\n  (seed ", options_.seed, ", at ",
                   absl::FormatDuration(ToAbsl(scheduler_.now() - scheduler_.start())), ")"));
}

std::vector<std::string> World::TakeLooseEnds() {
  std::vector<std::string> found;
  if (std::exchange(reported_, true)) return found;
  if (injector_) found = injector_->Unfired();
  for (const Process& process : processes_) {
    if (!process.unread_error().ok())
      found.push_back(DescribeFailure(process) + "\n  If that is expected, check its status().");
    if (std::string deadlock = process.env().Deadlock(); !deadlock.empty())
      found.push_back(std::move(deadlock));
  }
  return found;
}

void World::Checkpoint() {
  if (Fiber* fiber = Fiber::current()) fiber->Checkpoint();
}

const TopicState& World::RequireTopic(const std::string& name) {
  const TopicState* topic = cluster_.controller().FindTopic(name);
  if (topic == nullptr) Throw(UnknownName("topic", name, cluster_.controller().TopicNames()));
  return *topic;
}

const Log& World::RequireLog(const TopicPartition& partition, std::optional<BrokerId> broker) {
  const TopicState& topic = RequireTopic(partition.topic);
  if (broker) RequireBroker(*broker);
  const Log* log = broker ? cluster_.FindLog(partition, *broker) : cluster_.FindLog(partition);
  if (log == nullptr)
    Throw(absl::StrCat("there is no partition ", ToString(partition), ": the topic has ",
                       topic.partitions));
  return *log;
}

void World::RequireBroker(BrokerId broker) {
  if (broker < 1 || broker > cluster_.size())
    Throw(absl::StrCat("there is no broker ", broker, ": they are numbered from 1 to ",
                       cluster_.size()));
}

const PartitionState* World::FindCoordinatorPartition(std::string_view topic,
                                                      const std::string& key) {
  const TopicState* state = cluster_.controller().FindTopic(topic);
  return state ? cluster_.controller().FindPartition(
                     {std::string(topic), CoordinatorPartition(key, state->partitions)})
               : nullptr;
}

std::optional<Offset> World::CommittedOffset(const std::string& group,
                                             const TopicPartition& partition) {
  const PartitionState* home = FindCoordinatorPartition(kOffsetsTopic, group);
  if (home == nullptr) return std::nullopt;
  Broker* coordinator = home->leader == kNoBroker ? nullptr : cluster_.FindBroker(home->leader);
  if (const GroupShard* shard = coordinator ? coordinator->FindGroupShard(group).thing : nullptr) {
    const auto found = shard->groups().find(group);
    if (found == shard->groups().end() || !found->second.offsets.contains(partition))
      return std::nullopt;
    return found->second.offsets.at(partition).position.offset;
  }
  // With no coordinator to ask, the last commit is the best answer.
  for (auto event = history_.events().rbegin(); event != history_.events().rend(); ++event) {
    const auto* commit = std::get_if<event::Committed>(&event->what);
    if (commit && commit->group == group &&
        commit->partition == event::Partition{partition.topic, partition.partition})
      return commit->offset;
  }
  return std::nullopt;
}

}  // namespace ksim::sim
