#include "fault/search/shrink.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "fault/check/violation.h"

namespace ksim::fault {
namespace {

using Faults = std::vector<Fired>;

// Which of these a stuck or forgetful consumer breaks depends on how much input was still to come.
std::string_view Family(std::string_view broken) {
  return broken == promise::kNoSkip || broken == promise::kProgress ? promise::kNoLoss : broken;
}

class Shrinker {
 public:
  Shrinker(Outcome failure, const std::function<Outcome(const Job&)>& run, absl::Duration budget)
      : best_(std::move(failure)), run_(run), deadline_(absl::Now() + budget) {}

  Outcome Finish() && {
    while (KeepOne() || DropOne() || KeepTwo() || DropOneAndMoveAnother()) {
    }
    for (size_t index = 0; index < faults().size(); ++index) Simplify(index);
    while (DropOne()) {
    }
    return std::move(best_);
  }

 private:
  const Faults& faults() const { return best_.fired; }

  bool Try(Job::Plan plan, const Faults& candidate) {
    if (absl::Now() >= deadline_) return false;
    Outcome outcome = run_({plan, best_.seed, candidate});
    if (Family(outcome.promise) != Family(best_.promise)) return false;
    best_ = std::move(outcome);
    return true;
  }

  // Without an earlier fault, a later one's site has another number or another time.
  bool Try(const Faults& candidate) {
    return Try(Job::kListed, candidate) || (!candidate.empty() && Try(Job::kRetimed, candidate));
  }

  Faults Without(size_t index) const {
    Faults rest = faults();
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(index));
    return rest;
  }

  bool KeepOne() {
    return faults().size() > 2 &&
           std::ranges::any_of(Faults(faults()), [&](const Fired& fault) { return Try({fault}); });
  }

  bool KeepTwo() {
    for (size_t second = 1; faults().size() > 3 && second < faults().size(); ++second) {
      for (size_t first = 0; first < second; ++first) {
        if (Try({faults()[first], faults()[second]})) return true;
      }
    }
    return false;
  }

  bool DropOne() {
    for (size_t index = faults().size(); index-- > 0;) {
      if (Try(Without(index))) return true;
    }
    return false;
  }

  // A fault may matter only because it brings the run to where a later one hurts.
  bool DropOneAndMoveAnother() {
    constexpr int kMoves[] = {1, -1, 2, -2, 3, 5};
    for (size_t dropped = 0; dropped + 1 < faults().size(); ++dropped) {
      for (const int move : kMoves) {
        Faults candidate = Without(dropped);
        Trigger& trigger = candidate[dropped].spec.trigger;
        trigger.nth += move;
        if (trigger.type != Trigger::kAt && trigger.nth > 0 && Try(Job::kListed, candidate))
          return true;
      }
    }
    return false;
  }

  void Simplify(size_t index) {
    const auto changed = [&](const auto& change) {
      if (index >= faults().size()) return false;
      Faults candidate = faults();
      return change(candidate[index].spec) && Try(Job::kListed, candidate);
    };
    changed([](Spec& spec) {
      const Kind kind = std::exchange(spec.kind, Kind::kKill);
      return kind == Kind::kLosePower || kind == Kind::kLoseDisk;
    });
    for (const int seconds : {1, 10, 30, 60, 330}) {
      const bool shortened = changed([&](Spec& spec) {
        const absl::Duration before = std::exchange(spec.duration, absl::Seconds(seconds));
        return spec.duration < before && before != absl::InfiniteDuration();
      });
      if (shortened) break;
    }
  }

  Outcome best_;
  const std::function<Outcome(const Job&)>& run_;
  const absl::Time deadline_;
};

}  // namespace

Outcome Shrink(Outcome failure, const std::function<Outcome(const Job&)>& run,
               absl::Duration budget) {
  return Shrinker(std::move(failure), run, budget).Finish();
}

}  // namespace ksim::fault
