#include <algorithm>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sim/kernel/disk.h"
#include "sim/kernel/fiber.h"
#include "sim/kernel/network.h"
#include "sim/kernel/scheduler.h"

namespace ksim::sim {
namespace {

using ::testing::ElementsAre;

void Sleep(Time duration) {
  Fiber& fiber = *Fiber::current();
  fiber.Park(fiber.host().now() + duration, {Wait::kSleep, "Sleep"});
}

TEST(Scheduler, FiresByDeadlineThenByArmingThroughRandomRearming) {
  Scheduler scheduler(1);
  Random random(7);
  std::vector<std::unique_ptr<Timer>> timers;
  std::vector<int> fired;
  std::vector<std::pair<Time, int>> expected;
  timers.reserve(200);
  for (int i = 0; i < 200; ++i) {
    timers.push_back(std::make_unique<Timer>(scheduler.world(), [&, i] { fired.push_back(i); }));
  }
  for (int step = 0; step < 2000; ++step) {
    const int i = random.Below(200);
    std::erase_if(expected, [&](const auto& entry) { return entry.second == i; });
    const Time deadline = random.Below(4) == 0 ? kNever : random.Between(0us, 50us);
    timers[i]->ArmAt(deadline);
    if (deadline != kNever) expected.emplace_back(deadline, i);
  }
  scheduler.RunUntil(1s);
  std::ranges::stable_sort(expected, {}, &std::pair<Time, int>::first);
  ASSERT_EQ(fired.size(), expected.size());
  for (size_t i = 0; i < fired.size(); ++i) EXPECT_EQ(fired[i], expected[i].second);
}

TEST(Scheduler, StalledHostCatchesUpInOrderAndDeadHostNeverRuns) {
  Scheduler scheduler(1);
  Host& stalled = scheduler.NewHost("stalled");
  Host& dead = scheduler.NewHost("dead");
  std::vector<std::string> log;
  const auto note = [&](const std::string& what) {
    return [&, what] { log.push_back(what + "@" + std::to_string(scheduler.now() / 1s)); };
  };
  stalled.At(5s, note("c"));
  stalled.At(2s, note("b"));
  stalled.At(1s, note("a"));
  dead.At(1s, note("never"));
  stalled.Stall();
  dead.Kill();
  scheduler.RunUntil(4s);
  stalled.Resume();
  scheduler.RunUntil(9s);
  EXPECT_THAT(log, ElementsAre("a@4", "b@4", "c@5"));
}

TEST(Fiber, SeedPicksTheOrderOfReadyFibers) {
  const auto order = [](uint64_t seed) {
    Scheduler scheduler(seed);
    std::string names;
    std::vector<std::unique_ptr<Fiber>> fibers;
    for (const char name : std::string("abc")) {
      fibers.push_back(
          std::make_unique<Fiber>(scheduler.world(), "", [&, name] { names += name; }));
    }
    scheduler.RunUntil(1s);
    return names;
  };
  std::set<std::string> orders;
  for (uint64_t seed = 0; seed < 60; ++seed) orders.insert(order(seed));
  EXPECT_EQ(orders.size(), 6);
  EXPECT_EQ(order(3), order(3));
}

TEST(Fiber, KeepsItsOwnExceptionWhileBlockedInACatch) {
  Scheduler scheduler(1);
  std::vector<std::string> rethrown;
  const auto body = [&](const std::string& what, Time before, Time inside) {
    return [&, what, before, inside] {
      try {
        try {
          Sleep(before);
          throw std::runtime_error(what);
        } catch (...) {
          Sleep(inside);
          throw;
        }
      } catch (const std::exception& error) {
        rethrown.emplace_back(error.what());
      }
    };
  };
  const Fiber first(scheduler.world(), "", body("first", 1s, 2s));
  const Fiber second(scheduler.world(), "", body("second", 2s, 2s));
  scheduler.RunUntil(9s);
  EXPECT_THAT(rethrown, ElementsAre("first", "second"));
}

TEST(Fiber, IsAbandonedWithoutRunningDestructorsOrCountingAsALeak) {
  Scheduler scheduler(1);
  bool destroyed = false;
  {
    const Fiber fiber(scheduler.world(), "", [&] {
      const std::shared_ptr<void> guard(nullptr, [&](void*) { destroyed = true; });
      const std::vector<std::string> held(10, std::string(100, 'x'));
      Sleep(kNever);
    });
    scheduler.RunUntil(1s);
  }
  EXPECT_FALSE(destroyed);
}

TEST(Link, KeepsOrderAcrossACut) {
  Scheduler scheduler(1);
  Network network(scheduler.seed());
  Link& link = network.link("a", "b");
  std::vector<int> arrived;
  for (int i = 0; i < 100; ++i) {
    if (i == 50) link.Cut();
    link.Send(scheduler.world(), [&, i] { arrived.push_back(i); });
  }
  scheduler.RunUntil(1s);
  EXPECT_EQ(arrived.size(), 50);
  link.Repair();
  scheduler.RunUntil(2s);
  EXPECT_EQ(arrived.size(), 100);
  EXPECT_TRUE(std::ranges::is_sorted(arrived));
}

TEST(Disk, KillKeepsUnsyncedBytesAndReleasesLocks) {
  Disk disk;
  const auto before = disk.Mount();
  const auto file = *before->Open("/tmp/log", FileSystem::Mode::kAppend);
  const auto lock = *before->Lock("/tmp/lock");
  ASSERT_TRUE(file->Append("unsynced").ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(before->Lock("tmp/./lock").status()));

  const auto after = disk.Mount();
  EXPECT_FALSE(file->Append("zombie").ok());
  EXPECT_EQ(*after->ReadAll("/tmp/log"), "unsynced");
  EXPECT_TRUE(after->Lock("/tmp/lock").ok());
}

TEST(Disk, PowerLossKeepsWhatWasSyncedAndASeededPartOfTheRest) {
  std::set<std::string> outcomes;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Disk disk{Random(seed)};
    const auto file = *disk.Mount()->Open("log", FileSystem::Mode::kAppend);
    ASSERT_TRUE(file->Append("safe").ok() && file->Sync().ok() && file->Append("xy").ok());
    disk.LosePower();
    outcomes.insert(*disk.Mount()->ReadAll("log"));
  }
  EXPECT_THAT(outcomes, ElementsAre("safe", "safex", "safexy"));
}

}  // namespace
}  // namespace ksim::sim
