// A fault within a simulation: waiting for its trigger, in force, or over.

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fault/fault.h"
#include "sim/world.h"

namespace ksim::fault {

class Armed final : public Handle, public sim::Injection, sim::Interceptor {
 public:
  Armed(sim::World& world, Fault fault)
      : world_(world), fault_(std::move(fault)), action_(fault_.action_) {
    if (std::optional<Match>& match = fault_.request_) {
      if (match->process_.empty() && !match->broker_) {
        match->process_ = action_.process;
        match->broker_ = action_.broker;
      }
      if (match->nth_ < 1 || match->times_ < 1) world.Throw("Nth and Times count from 1");
      if (match->times_ > 1 && !acts_on_request())
        world.Throw("Times is only for faults that act on a request");
    }
    description_ = Describe();
  }

  void Arm() {
    sim::Host& clock = world_.scheduler().world();
    if (fault_.request_) world_.transport().AddInterceptor(this);
    if (fault_.trigger_ == Trigger::kNow) Fire();
    if (fault_.trigger_ == Trigger::kIn)
      clock.After(sim::FromAbsl(fault_.time_), [this] { Fire(); });
    if (fault_.trigger_ != Trigger::kAt) return;
    const sim::Time time = world_.scheduler().start() + sim::FromAbsl(fault_.time_);
    if (time < clock.now()) world_.Throw(absl::StrCat("it is too late to ", description_));
    clock.At(time, [this] { Fire(); });
  }

  const std::string& description() const override { return description_; }
  bool fired() const override { return firings_ > 0; }
  bool pending() const override { return !healed_ && (!fired() || timers_ > 0); }

  void Heal() override {
    if (std::exchange(healed_, true)) return;
    if (fired() && action_.end) action_.end(world_);
    for (sim::Callback& release : releases_) Release(release);
  }

 private:
  using Trigger = Fault::Trigger;

  bool acts_on_request() const { return action_.interference != sim::Interference::kNone; }
  bool timed() const { return fault_.duration_ != absl::InfiniteDuration(); }

  void Fire() {
    if (healed_) return;
    ++firings_;
    world_.history().Record(event::FaultFired{description_});
    // The action may be the end of the code that is running.
    if (timed() && action_.end) Later([this] { Heal(); });
    if (action_.begin) action_.begin(world_);
  }

  void Later(sim::Callback end) {
    ++timers_;
    world_.scheduler().world().After(sim::FromAbsl(fault_.duration_),
                                     [this, end = std::move(end)]() mutable {
                                       --timers_;
                                       end();
                                     });
  }

  static void Release(sim::Callback& release) {
    if (release) std::exchange(release, nullptr)();
  }

  void OnHeld(sim::Callback release) {
    releases_.push_back(std::move(release));
    if (healed_)
      return world_.scheduler().world().After(sim::Time(0), [this] { Release(releases_.back()); });
    if (timed()) Later([this, index = releases_.size() - 1] { Release(releases_[index]); });
  }

  absl::Status OnPoint(Process& process, std::string_view point) override {
    const bool elsewhere = fault_.trigger_ != Trigger::kPoint || point != fault_.point_ ||
                           (!action_.process.empty() && action_.process != process.name());
    if (elsewhere || healed_ || ++seen_ != fault_.point_nth_) return absl::OkStatus();
    Fire();
    return action_.point_failure;
  }

  bool Matches(const sim::Host& client, BrokerId broker, const sim::Call& call) const {
    const Match& match = *fault_.request_;
    if (call.kind() != match.kind_ || broker != match.broker_.value_or(broker)) return false;
    if (!match.topic_.empty() && !call.Touches(match.topic_, match.partition_)) return false;
    if (!match.process_.empty()) return client.name() == match.process_;
    // Any application's, simulated or outside.
    return match.kind_ == Request::kWriteTxnMarkers ||
           !(client.name().starts_with("broker-") || client.name() == sim::World::kTestProcess);
  }

  void Intercept(bool answered, const sim::Host& client, BrokerId broker, const sim::Call& call,
                 sim::Interference& interference) override {
    const Match& match = *fault_.request_;
    if (healed_ || firings_ == match.times_ || answered != (fault_.trigger_ == Trigger::kAfter))
      return;
    // One request can meet only one fate; a second fault waits for the next.
    if (acts_on_request() && interference.kind != sim::Interference::kNone) return;
    if (!Matches(client, broker, call) || ++seen_ < match.nth_) return;
    if (acts_on_request()) {
      interference = {static_cast<sim::Interference::Kind>(action_.interference), action_.refusal,
                      [this](sim::Callback release) { OnHeld(std::move(release)); }};
    }
    Fire();
  }

  std::string DescribeRequest() const {
    const Match& match = *fault_.request_;
    std::string text(RequestName(match.kind_));
    if (match.nth_ > 1) absl::StrAppend(&text, " number ", match.nth_);
    if (!match.topic_.empty()) absl::StrAppend(&text, " for ", match.topic_);
    if (match.partition_) absl::StrAppend(&text, "/", *match.partition_);
    if (!match.process_.empty()) absl::StrAppend(&text, " from ", match.process_);
    if (match.broker_) absl::StrAppend(&text, " to broker ", *match.broker_);
    if (match.times_ > 1) absl::StrAppend(&text, ", ", match.times_, " times");
    return text;
  }

  std::string Describe() const {
    std::string text = action_.description;
    if (fault_.request_)
      absl::StrAppend(&text,
                      acts_on_request()                     ? " "
                      : fault_.trigger_ == Trigger::kBefore ? " before "
                                                            : " after ",
                      DescribeRequest());
    if (fault_.trigger_ == Trigger::kAt)
      absl::StrAppend(&text, " at ", absl::FormatDuration(fault_.time_));
    if (fault_.trigger_ == Trigger::kIn)
      absl::StrAppend(&text, " in ", absl::FormatDuration(fault_.time_));
    if (fault_.trigger_ == Trigger::kPoint)
      absl::StrAppend(&text, " at point \"", fault_.point_, "\"");
    if (fault_.point_nth_ != 1) absl::StrAppend(&text, " number ", fault_.point_nth_);
    if (timed()) absl::StrAppend(&text, ", for ", absl::FormatDuration(fault_.duration_));
    return text;
  }

  sim::World& world_;
  Fault fault_;
  const Fault::Action& action_;
  std::string description_;
  int64_t seen_ = 0;
  int firings_ = 0;
  int timers_ = 0;
  bool healed_ = false;
  std::vector<sim::Callback> releases_;
};

Handle& Fault::InjectInto(sim::World& world) const {
  auto owned = std::make_unique<Armed>(world, *this);
  Armed& armed = *owned;
  world.Add(std::move(owned));
  armed.Arm();
  return armed;
}

}  // namespace ksim::fault
