#include "fault/injector.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fault/actions.h"
#include "fault/phrases.h"
#include "sim/process_env.h"

namespace ksim::fault {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr sim::Time kHealingRetry = 100ms;
constexpr absl::Duration kRollingTurn = absl::Seconds(10);
constexpr sim::Time kLongestRestartDelay = 30s;
// Their delays add up to more than any of Kafka's default session and transaction timeouts.
constexpr int kFailuresOfACrashLoop = 12;

sim::Interference::Kind FateOf(Kind kind) {
  constexpr sim::Interference::Kind kFates[] = {
      sim::Interference::kDrop, sim::Interference::kHold, sim::Interference::kRefuse,
      sim::Interference::kLoseReply, sim::Interference::kHoldReply};
  return kFates[static_cast<int>(kind) - static_cast<int>(Kind::kDrop)];
}

}  // namespace

// One fault: waiting for its trigger, in force, or over.
class Armed final : public Handle {
 public:
  Armed(Injector& injector, Spec spec, Source source)
      : injector_(injector), world_(injector.world_), spec_(std::move(spec)), source_(source) {
    if (trigger_.nth < 1 || trigger_.times < 1) world_.Throw("Nth and Times count from 1");
    if (trigger_.times > 1 && !ActsOnRequest(spec_.kind))
      world_.Throw("Times is only for faults that act on a request");
    if (spec_.kind == Kind::kRollingRestart && !timed())
      spec_.duration = kRollingTurn * world_.cluster().size();
    description_ = ToString(spec_);
    if (trigger_.process.empty() && !trigger_.broker) {
      if (ActsOnProcess(spec_.kind)) trigger_.process = spec_.target;
      if (ActsOnOneBroker(spec_.kind) && trigger_.on_request())
        trigger_.broker = BrokerNamed(spec_.target);
    }
  }

  void Arm() {
    const sim::Time time =
        sim::FromAbsl(trigger_.time) +
        (trigger_.type == Trigger::kAt ? world_.scheduler().start() : clock().now());
    if (trigger_.type == Trigger::kWhen) world_.WatchEveryStep();
    if (trigger_.type == Trigger::kAt && time < clock().now())
      world_.Throw(absl::StrCat("it is too late to ", description_));
    if (trigger_.type == Trigger::kNow && source_ != Source::kScript) {
      Fire(nullptr).IgnoreError();
    } else if (trigger_.type <= Trigger::kIn) {
      clock().At(time, [this] { Fire(nullptr).IgnoreError(); });
    } else {
      injector_.watching_.push_back(this);
    }
  }

  bool fired() const override { return firings_ > 0; }
  bool spent() const {
    return healed_ || firings_ == trigger_.times || (source_ != Source::kTest && passed_);
  }
  bool ConditionHolds() const {
    return trigger_.type == Trigger::kWhen && !spent() && trigger_.condition();
  }

  std::string Pending() const {
    if (timers_ > 0 && (!healed_ || action_.end)) return "a fault is not over: " + description_;
    return source_ == Source::kTest && !healed_ ? Unfired() : "";
  }

  std::string Unfired() const {
    if (fired() || source_ == Source::kSearch) return "";
    const std::string missing = MissingTarget(world_, spec_);
    return absl::StrCat("a fault never fired: ", description_, missing.empty() ? "" : ": ",
                        missing);
  }

  // Counts the site, and returns whether the fault is due there.
  bool Notice(const Site& site) {
    if (site.type != trigger_.type ||
        !(site.call ? MatchesRequest(site) : site.point == trigger_.point))
      return false;
    if (!trigger_.process.empty() && site.process != trigger_.process) return false;
    return ++seen_ >= trigger_.nth;
  }

  // Returns what a point is to return. It does not return to code that the fault has killed.
  absl::Status Fire(const Site* site) {
    // One request can meet only one fate; a second fault waits for the next.
    if (spent() ||
        (ActsOnRequest(spec_.kind) && site->interference->kind != sim::Interference::kNone))
      return absl::OkStatus();
    if (source_ != Source::kTest && !injector_.MayFire(spec_)) {
      passed_ = true;
      return absl::OkStatus();
    }
    if (const std::string missing = MissingTarget(world_, spec_); !missing.empty()) {
      world_.scheduler().Fail(absl::StrCat("cannot ", description_, ": ", missing));
      return absl::OkStatus();
    }
    ++firings_;
    world_.history().Record(event::FaultFired{description_});
    world_.SetSettled(false);
    NoteChange();
    if (injector_.director_ != nullptr && source_ != Source::kTest)
      injector_.director_->OnFired(spec_);
    if (ActsOnRequest(spec_.kind)) {
      *site->interference = {FateOf(spec_.kind), spec_.refusal,
                             [this](sim::Callback release) { OnHeld(std::move(release)); }};
    }
    action_ = ActionOf(world_, spec_);
    if (timed() && action_.end) Later(sim::FromAbsl(spec_.duration), [this] { Heal(); });
    if (action_.begin) action_.begin();
    return spec_.kind == Kind::kFailPoint ? spec_.point_failure : absl::OkStatus();
  }

  void Heal() override {
    if (std::exchange(healed_, true)) return;
    if (action_.end) End();
    for (sim::Callback& release : releases_) Release(release);
  }

 private:
  sim::Host& clock() const { return world_.scheduler().world(); }
  bool timed() const { return spec_.duration != absl::InfiniteDuration(); }

  bool MatchesRequest(const Site& site) const {
    if (site.call->kind() != trigger_.request ||
        site.broker != trigger_.broker.value_or(site.broker))
      return false;
    if (!trigger_.topic.empty() && !site.call->Touches(trigger_.topic, trigger_.partition))
      return false;
    // Any application's, simulated or outside.
    return !trigger_.process.empty() || trigger_.request == Request::kWriteTxnMarkers ||
           !(site.process.starts_with("broker-") || sim::World::IsTheTests(site.process));
  }

  void Later(sim::Time delay, sim::Callback then) {
    const int disturbance = source_ == Source::kTest ? 0 : 1;
    ++timers_;
    injector_.disturbances_ += disturbance;
    clock().After(delay, [this, disturbance, then = std::move(then)]() mutable {
      --timers_;
      injector_.disturbances_ -= disturbance;
      then();
    });
  }

  void End() {
    if (!action_.end()) return Later(kHealingRetry, [this] { End(); });
    action_.end = nullptr;
    RecordEnd();
  }

  void RecordEnd() {
    world_.history().Record(event::FaultEnded{description_});
    NoteChange();
  }

  void NoteChange() {
    injector_.failures_.clear();
    if (source_ != Source::kTest) injector_.disturbed_at_ = clock().now();
  }

  void Release(sim::Callback& release) {
    if (!release) return;
    RecordEnd();
    std::exchange(release, nullptr)();
  }

  void OnHeld(sim::Callback release) {
    releases_.push_back(std::move(release));
    if (!healed_ && !timed()) return;
    Later(healed_ ? 0us : sim::FromAbsl(spec_.duration),
          [this, index = releases_.size() - 1] { Release(releases_[index]); });
  }

  Injector& injector_;
  sim::World& world_;
  Spec spec_;
  Trigger trigger_ = spec_.trigger;  // With its defaults filled in.
  const Source source_;
  std::string description_;
  Action action_;
  int64_t seen_ = 0;
  int firings_ = 0;
  int timers_ = 0;
  bool passed_ = false;  // Its moment came while it could not fire.
  bool healed_ = false;
  std::vector<sim::Callback> releases_;
};

Injector& Injector::Of(sim::World& world) {
  if (world.injector() == nullptr) world.SetInjector(std::make_unique<Injector>(world));
  return static_cast<Injector&>(*world.injector());
}

Injector::Injector(sim::World& world) : world_(world) { world.transport().AddInterceptor(this); }

Injector::~Injector() = default;

Handle& Injector::Add(Spec spec, Source source) {
  Armed& armed = faults_.emplace_back(*this, std::move(spec), source);
  armed.Arm();
  return armed;
}

bool Injector::MayFire(const Spec& spec) const { return !world_.calm() && CanHit(world_, spec); }

std::string Injector::Pending() const {
  for (const Armed& armed : faults_) {
    if (std::string pending = armed.Pending(); !pending.empty()) return pending;
  }
  if (disturbed_at_ && world_.scheduler().now() < *disturbed_at_ + patience_)
    return "the last fault has only just ended";
  return restarts_due_ > 0 ? "a process keeps failing" : "";
}

std::vector<std::string> Injector::Unfired() const {
  std::vector<std::string> found;
  for (const Armed& armed : faults_) {
    if (std::string unfired = armed.Unfired(); !unfired.empty())
      found.push_back(std::move(unfired));
  }
  return found;
}

// All count the site before any fires, since a kill does not return.
absl::Status Injector::Visit(const Site& site) {
  std::erase_if(watching_, [](const Armed* armed) { return armed->spent(); });
  std::vector<Armed*> due;
  for (Armed* armed : watching_) {
    if (armed->Notice(site)) due.push_back(armed);
  }
  if (director_ != nullptr) {
    if (std::optional<Spec> chosen = director_->OnSite(site))
      due.insert(due.begin(), &faults_.emplace_back(*this, *std::move(chosen), Source::kSearch));
  }
  absl::Status status;
  for (Armed* armed : due) status.Update(armed->Fire(&site));
  return status;
}

absl::Status Injector::OnPoint(Process& process, std::string_view point) {
  return Visit({Trigger::kPoint, process.name(), point});
}

void Injector::Intercept(bool answered, const sim::Host& client, BrokerId broker,
                         const sim::Call& call, sim::Interference& interference) {
  Visit({answered ? Trigger::kAfter : Trigger::kBefore, client.name(), "", broker, &call,
         &interference})
      .IgnoreError();  // Only a point can fail.
}

void Injector::OnStep() {
  for (Armed* armed : watching_) {
    if (armed->ConditionHolds()) armed->Fire(nullptr).IgnoreError();
  }
}

void Injector::OnCreated(Process& process) {
  if (director_ != nullptr) director_->OnCreated(process);
}

void Injector::OnExited(Process& process) {
  if (!supervising_ || process.spared() || process.unread_error().ok()) return;
  const absl::Status error = process.status();
  const int failures = ++failures_[process.name()];
  if (error.message().starts_with("uncaught exception"))
    return world_.scheduler().Fail(
        absl::StrCat("process \"", process.name(), "\" crashed: ", error.message()));
  if (failures >= kFailuresOfACrashLoop && disturbances_ == 0) {
    return world_.scheduler().Fail(
        absl::StrCat("process \"", process.name(), "\" has failed ", failures,
                     " times with no fault in force: ", error.message()));
  }
  if (process.env().stop_requested()) return;
  ++restarts_due_;
  const sim::Time delay =
      std::min<sim::Time>(500ms * (1 << std::min(failures, 8)), kLongestRestartDelay);
  world_.scheduler().world().After(delay, [this, &process] {
    --restarts_due_;
    process.Restart();
  });
}

}  // namespace ksim::fault
