#include "cli/demo.h"

#include <sstream>

#include "testdriver/testdriver.h"

namespace ksim::cli {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST(Demo, TellsItsThreeStoriesUnderAnySeed) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(seed);
    Simulation sim({.seed = seed});
    std::ostringstream out;
    RunDemo(sim, out);
    EXPECT_THAT(out.str(), ContainsRegex("4:[0-9.]+  the brokers start again"));
    EXPECT_THAT(out.str(),
                HasSubstr("Nothing is lost: down=2, fine=1, is=3, kafka=3, still=1, up=1."));
    EXPECT_THAT(out.str(), HasSubstr("billing-2 reads offsets 3-4"));
    EXPECT_THAT(out.str(), HasSubstr("charged twice for offsets 3 and 4"));
    EXPECT_THAT(out.str(), HasSubstr("Offset 2 (\"ten\") is now in dead-letters"));
  }
}

}  // namespace
}  // namespace ksim::cli
