#include "fault/search/random_faults.h"

#include <algorithm>
#include <utility>

#include "fault/actions.h"
#include "fault/phrases.h"

namespace ksim::fault {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr int kFirstFaults[] = {1, 2, 3, 3, 4, 4, 5};
// In percent.
constexpr int kKindInUse = 60;
constexpr int kFollowedUp = 40;
constexpr int kByTheClock = 12;
constexpr int kNearTheSite = 80;

bool NeedsSite(Kind kind) { return kind == Kind::kFailPoint || ActsOnRequest(kind); }

// The broker that the fault has the controller replace while clients still reach it, if any.
std::optional<BrokerId> DeposedBy(const Spec& spec) {
  if (spec.kind == Kind::kIsolate) return BrokerNamed(spec.target);
  if (spec.kind != Kind::kPartition && spec.kind != Kind::kOneWayPartition) return std::nullopt;
  if (spec.target == "controller") return BrokerNamed(spec.peer);
  return spec.peer == "controller" ? BrokerNamed(spec.target) : std::nullopt;
}

}  // namespace

RandomFaults::RandomFaults(sim::World& world, const Census& census, const Mix& mix, int most_faults)
    : world_(world),
      census_(census),
      random_(world.scheduler().seed().Fork("faults")),
      shots_left_(most_faults) {
  PickKinds(mix);
  if (mix_.empty()) return;
  for (int count = std::min(OneOf(kFirstFaults), most_faults); count > 0; --count, --shots_left_)
    AimFirst(ByWeight(mix_));
}

template <typename T>
T RandomFaults::ByWeight(const std::vector<Weighted<T>>& choices) {
  int total = 0;
  for (const auto& choice : choices) total += choice.weight;
  int left = random_.Below(total);
  return std::ranges::find_if(choices,
                              [&](const auto& choice) { return (left -= choice.weight) < 0; })
      ->value;
}

void RandomFaults::PickKinds(const Mix& mix) {
  for (const Weighted<Kind>& entry : mix) {
    if (Chance(kKindInUse)) mix_.push_back(entry);
  }
  if (mix_.empty()) mix_ = mix;
  if (std::ranges::none_of(mix_, LosesBrokerData, &Weighted<Kind>::value)) return;
  const auto is_outage = [](const Weighted<Kind>& entry) { return entry.value == Kind::kOutage; };
  if (std::ranges::any_of(mix_, is_outage) && Chance(75)) {
    std::erase_if(mix_, [](const Weighted<Kind>& entry) { return LosesBrokerData(entry.value); });
  } else {
    std::erase_if(mix_, is_outage);
    fragile_ = 1 + random_.Below(world_.cluster().size());
  }
}

void RandomFaults::AimFirst(Kind kind) {
  std::vector<Weighted<const Place*>> places;
  for (const auto& [place, times] : census_.visits) {
    // Coming late, these undo or overrule what was sent after them.
    const bool overrules = kind == Kind::kHold && (place.request == Request::kEndTxn ||
                                                   place.request == Request::kOffsetCommit);
    if (Fits(kind, place)) places.push_back({&place, WeightOf(place) * (overrules ? 4 : 1)});
  }
  if (!NeedsSite(kind) && (places.empty() || Chance(kByTheClock)))
    return FireAt(kind, random_.Between(0us, census_.horizon));
  const Place* place = ByWeight(places);
  const std::vector<sim::Time>& times = census_.visits.at(*place);
  const size_t visit = random_.Below(times.size());
  // Earlier faults make visits fewer, as work piles up into batches, or make them later.
  shots_.push_back({.kind = kind,
                    .place = place,
                    .countdown = static_cast<int>(visit) + 1,
                    .due = Chance(70) ? times[visit] : sim::kNever});
}

void RandomFaults::OnFired(const Spec& spec) {
  if (shots_left_ == 0 || !Chance(kFollowedUp)) return;
  --shots_left_;
  const Kind kind = ByWeight(mix_);
  const sim::Time now = world_.scheduler().now();
  const sim::Time end = now + (Lasts(spec.kind) ? sim::FromAbsl(spec.duration) : 0us);
  if (!NeedsSite(kind) && Chance(25)) return FireAt(kind, random_.Between(now, end + 1s));
  shots_.push_back({.kind = kind,
                    .place = nullptr,
                    .countdown = 1 + random_.Below(Chance(50) ? 4 : 16),
                    .not_before = Chance(50) ? now : end});
}

void RandomFaults::FireAt(Kind kind, sim::Time time) {
  time = std::chrono::ceil<sim::Millis>(time);
  world_.scheduler().world().At(time, [this, kind, time] {
    if (std::optional<Spec> spec = Draw(kind, {Trigger::kAt, sim::ToAbsl(time)}, "", kNoBroker))
      Injector::Of(world_).Add(*std::move(spec), Source::kSearch);
  });
}

std::optional<Spec> RandomFaults::OnSite(const Site& site) {
  const SiteCounter::Entry& entry = counter_.Count(world_, site);
  if (!entry.open() || world_.calm()) return std::nullopt;
  const sim::Time now = world_.scheduler().now();
  for (auto shot = shots_.begin(); shot != shots_.end(); ++shot) {
    const bool here = shot->place != nullptr
                          ? *shot->place == entry.place
                          : !IsRoutine(entry.place) && Fits(shot->kind, entry.place);
    if (!here || now < shot->not_before || (--shot->countdown > 0 && now < shot->due)) continue;
    std::optional<Spec> spec =
        Draw(shot->kind, entry.trigger(), entry.owner ? entry.process : "", site.broker);
    if (!spec) continue;
    shots_.erase(shot);
    return spec;
  }
  return std::nullopt;
}

std::optional<Spec> RandomFaults::Draw(Kind kind, Trigger trigger, const std::string& process,
                                       BrokerId broker) {
  Spec spec{.kind = kind, .trigger = std::move(trigger)};
  if (Lasts(kind)) spec.duration = DrawDuration();
  // These do harm only once someone has given up waiting.
  if (kind == Kind::kStall || kind == Kind::kIsolate)
    spec.duration = std::max(spec.duration, DrawDuration());
  if (broker == kNoBroker || !Chance(kNearTheSite))
    broker = 1 + random_.Below(world_.cluster().size());

  if (ActsOnProcess(kind)) {
    spec.target = kind == Kind::kFailPoint ? process : DrawProcess(kind, process);
    if (kind == Kind::kSkewClock) spec.amount = (Chance(50) ? 1 : -1) * DrawDuration();
  } else if (ActsOnOneBroker(kind)) {
    const bool unclean = kind == Kind::kCrashBroker || LosesBrokerData(kind);
    spec.target = sim::Transport::BrokerName(unclean && fragile_ != kNoBroker ? fragile_ : broker);
  } else if (ActsOnNetwork(kind)) {
    DrawLink(spec, process, broker);
  } else if (ActsOnRecords(kind)) {
    spec.target = OneOf(census_.inputs);
  } else if (ActsOnDependency(kind)) {
    spec.target = OneOf(census_.dependencies);
  } else if (kind == Kind::kMoveLeader) {
    spec.target = OneOf(census_.partitions);
  } else if (kind == Kind::kMoveCoordinator) {
    spec.target = OneOf(census_.coordinated);
  } else if (kind == Kind::kRefuse) {
    spec.refusal = OneOf(RefusalsOf(spec.trigger.request));
  }
  constexpr int kDelaysMs[] = {20, 200, 1000, 4000};
  if (kind == Kind::kSlowLink || kind == Kind::kDependencySlow)
    spec.amount = absl::Milliseconds(OneOf(kDelaysMs));
  // Such a broker answers from its old state, as Kafka's does, and a consumer cannot tell. So it is
  // no group's coordinator, and is back before its successor has got far.
  if (const auto deposed = DeposedBy(spec); deposed && !census_.guarded_groups.empty()) {
    if (CoordinatesAGroup(*deposed)) return std::nullopt;
    spec.duration =
        std::min(spec.duration, sim::ToAbsl(world_.cluster().config().session_timeout + 1s));
  }
  if (!Injector::Of(world_).MayFire(spec)) return std::nullopt;
  return spec;
}

bool RandomFaults::CoordinatesAGroup(BrokerId id) const {
  const sim::Broker* broker = world_.cluster().FindBroker(id);
  return broker != nullptr &&
         std::ranges::any_of(census_.guarded_groups, [&](const std::string& group) {
           const auto home = broker->CoordinatorPartitionOf(sim::kOffsetsTopic, group);
           return home && broker->FindLeader(*home).thing != nullptr;
         });
}

// Empty if none will do.
std::string RandomFaults::DrawProcess(Kind kind, const std::string& near) {
  std::vector<std::string> fit = census_.processes;
  std::erase_if(fit, [&](const std::string& name) {
    return NeedsDisk(kind) ? !census_.disk_users.contains(name)
                           : Restarts(kind) && !census_.resumable.contains(name);
  });
  if (std::ranges::count(fit, near) > 0 && Chance(kNearTheSite)) return near;
  return fit.empty() ? "" : OneOf(fit);
}

void RandomFaults::DrawLink(Spec& spec, const std::string& process, BrokerId broker) {
  const int brokers = world_.cluster().size();
  spec.target = sim::Transport::BrokerName(broker);
  std::string other = Chance(55) ? DrawProcess(spec.kind, process) : "";
  if (spec.kind == Kind::kIsolate || spec.kind == Kind::kResetConnections) {
    if (!other.empty()) spec.target = std::move(other);
    return;
  }
  if (other.empty()) {
    const BrokerId peer = 1 + random_.Below(brokers);
    other = peer == broker ? "controller" : sim::Transport::BrokerName(peer);
  }
  spec.peer = std::move(other);
  if (Chance(50)) std::swap(spec.target, spec.peer);
}

// On both sides of Kafka's default timeouts: 9 s for a broker's session, 45 s for a member's, 60 s
// for a request and a transaction, and 5 minutes for a delivery and between polls.
absl::Duration RandomFaults::DrawDuration() {
  static const auto& least_ms = *new std::vector<Weighted<int>>{
      {100, 2}, {1'000, 4}, {4'000, 4}, {10'000, 5}, {20'000, 2}, {46'000, 6}, {310'000, 1}};
  const int least = ByWeight(least_ms);
  return absl::Milliseconds(least + random_.Below(std::min(least, 30'000) / 100 + 1) * 100);
}

}  // namespace ksim::fault
