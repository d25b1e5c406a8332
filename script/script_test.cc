#include "script/script.h"

#include <fstream>
#include <random>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "sim/tests/applications.h"
#include "testdriver/testdriver.h"

namespace ksim::script {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string EveryFault() {
  std::ostringstream text;
  text << std::ifstream("script/testdata/every_fault.ksim").rdbuf();
  return text.str();
}

std::string Reprinted(std::string_view text) {
  const absl::StatusOr<Script> script = Parse(text, "x");
  return script.ok() ? ToString(*script) : std::string(script.status().message());
}

TEST(Script, WritesEveryKindOfFaultAsItReadsIt) {
  EXPECT_EQ(Reprinted(EveryFault()), absl::StrReplaceAll(EveryFault(), {{"70s", "1m10s"}}));
  const Script script = Parse(EveryFault(), "x").value();
  std::set<fault::Kind> kinds;
  for (const fault::Spec& spec : script.faults) kinds.insert(spec.kind);
  EXPECT_EQ(kinds.size(), fault::kKindCount);
}

TEST(Script, ReadsWhatEditorsAndPeopleMakeOfIt) {
  EXPECT_EQ(Reprinted("\xef\xbb\xbf# Note\r\n\r\nKSIM\t1\r\n  Kill\tBilling BEFORE offsetcommit "
                      "FOR 5S # why\rseed 3"),
            "ksim 1\nseed 3\nkill Billing before OffsetCommit, for 5s\n");
}

TEST(Script, KeepsACommentOutOfTheCommands) {
  EXPECT_EQ(Reprinted(ToString({}, "one\rkill a\nkill b")), "ksim 1\n");
}

TEST(Script, NamesThePlaceAndCauseOfAMistake) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "x:1:1: the script is empty"},
      {"kill a", "x:1:1: a script starts with its version"},
      {"ksim 2", "x:1:6: this ksim reads version 1, not 2"},
      {"ksim 1\nkil a", R"(x:2:1: unknown command "kil"; did you mean "kill"?)"},
      {"ksim 1\nsed 1", R"(did you mean "seed"?)"},
      {"ksim 1\nseed -1", "x:2:6: expected a whole number"},
      {"ksim 1\nseed 1\nseed 1", "x:3:1: the script has a seed already"},
      {"ksim 1\n\nkill é before OffsetComit",
       R"(x:3:15: unknown word "OffsetComit"; did you mean "OffsetCommit"?)"},
      {"ksim 1\nkill a for 5", R"(x:2:12: expected a time such as 5s or 1m30s, not "5")"},
      {"ksim 1\nkill a for -5s", "x:2:12: expected a time"},
      {"ksim 1\nkill a for inf", "x:2:12: expected a time"},
      {"ksim 1\nkill a at", "x:2:10: the line ends too soon"},
      {"ksim 1\ndrop Fetch number 0", "x:2:19: expected a count from 1"},
      {"ksim 1\ncrash 1", "x:2:7: expected a broker such as broker-1"},
      {"ksim 1\nkill \"a", "x:2:6: this quote is never closed"},
      {"ksim 1\nkill \"\\q\"", "x:2:6: a backslash"},
      {"ksim 1\nkill a \x1b[2J", "\\x1b[2J"},
  };
  for (const auto& [text, error] : cases) EXPECT_THAT(Reprinted(text), HasSubstr(error)) << text;
}

TEST(Script, RefusesWhatIsNoScript) {
  EXPECT_THAT(Read("nowhere.ksim"), FailsWith("cannot read nowhere.ksim: No such file"));
  EXPECT_THAT(Read("script"), FailsWith("cannot read script: Is a directory"));
  EXPECT_THAT(Parse(std::string(kMaxBytes + 1, '\n'), "x"), FailsWith("at most 16 MiB"));
  EXPECT_THAT(Parse(std::string_view("k\0s\0", 4), "x"), FailsWith("binary or UTF-16"));
}

TEST(Script, ReadsBackWhateverItAcceptsAfterRandomDamage) {
  std::vector<std::string> lines;
  std::istringstream all(EveryFault());
  for (std::string line; std::getline(all, line);) lines.push_back(line);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose.
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string line = lines[random() % lines.size()];
    line.replace(random() % line.size(), random() % 3, 1, static_cast<char>(1 + random() % 255));
    const absl::StatusOr<Script> script = Parse("ksim 1\n" + line, "x");
    if (!script.ok()) continue;
    ++accepted;
    ASSERT_EQ(Reprinted(ToString(*script)), ToString(*script)) << line;
  }
  EXPECT_GT(accepted, 100);
}

class Replay : public ClusterTest {};

TEST_F(Replay, InjectsAScriptsFaultsIntoTheTestsOwnCode) {
  sim.Replay("script/testdata/charged_twice.ksim");
  sim.CreateTopic("orders").Produce({{"a", "1"}, {"b", "2"}});
  sim.Start("billing", Billing, {{"enable.auto.commit", "false"}});
  sim.Settle();
  EXPECT_THAT(sim.history(), Emitted("charged", ElementsAre("a", "b", "b")));
}

TEST_F(Replay, MustComeFirst) {
  sim.CreateTopic("orders");
  EXPECT_THAT([&] { sim.Replay("script/testdata/charged_twice.ksim"); },
              ThrowsMessage<SimulationError>(HasSubstr("must be the simulation's first call")));
}

}  // namespace
}  // namespace ksim::script
