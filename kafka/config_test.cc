#include "kafka/config.h"

#include <fstream>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ksim {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Config Parsed(std::string_view text) {
  const absl::StatusOr<Config> config = ParseProperties(text);
  EXPECT_TRUE(config.ok()) << config.status();
  return config.value_or(Config());
}

std::string ErrorOf(const absl::StatusOr<Config>& config) {
  return std::string(config.status().message());
}

TEST(Properties, AKeyEndsAtItsFirstSeparator) {
  EXPECT_EQ(Parsed("a=1\nb: 2\nc 3\n\td\t = \t4\ne=x=y:z\nf\ng=\nh = = 5\n"),
            (Config{{"a", "1"},
                    {"b", "2"},
                    {"c", "3"},
                    {"d", "4"},
                    {"e", "x=y:z"},
                    {"f", ""},
                    {"g", ""},
                    {"h", "= 5"}}));
}

TEST(Properties, ACommentTakesAWholeLineAndIsNeverContinued) {
  EXPECT_EQ(Parsed("# a=1\n  ! b=2 \\\nc=3 # kept\n\n"), (Config{{"c", "3 # kept"}}));
}

TEST(Properties, TheLastOfARepeatedKeyWins) { EXPECT_EQ(Parsed("a=1\na=2"), (Config{{"a", "2"}})); }

TEST(Properties, OnlyAnOddNumberOfBackslashesContinuesALine) {
  EXPECT_EQ(Parsed("a=x,\\\n   #y\nb=C:\\\\\nc=z\\\n\nd=end\\"),
            (Config{{"a", "x,#y"}, {"b", "C:\\"}, {"c", "z"}, {"d", "end"}}));
}

TEST(Properties, EscapesAreJavas) {
  EXPECT_EQ(Parsed(R"(a\ b\=c=\t\n\r\f\q\u00e9\uD83D\uDE00)"), (Config{{"a b=c", "\t\n\r\fqé😀"}}));
}

TEST(Properties, TrailingSpacesCountOnlyIfEscaped) {
  EXPECT_EQ(Parsed("a=x y \t\nb=x\\  \n"), (Config{{"a", "x y"}, {"b", "x "}}));
}

TEST(Properties, LineEndingsAndAByteOrderMarkChangeNothing) {
  const Config expected = {{"a", "12"}, {"b", "é"}};
  EXPECT_EQ(Parsed("a=1\\\r\n2\r\nb=é\r\n"), expected);
  EXPECT_EQ(Parsed("a=1\\\r2\rb=é"), expected);
  EXPECT_EQ(Parsed("\uFEFFa=12\nb=é"), expected);
}

TEST(Properties, ABadEscapeIsNamedByItsLineAndNotQuoted) {
  for (const std::string value : {R"(C:\users)", R"(\u12)", R"(\uD83D)", R"(\uD83D\u0041)"}) {
    EXPECT_THAT(ErrorOf(ParseProperties("a=1\r\npassword=hunter2" + value)),
                AllOf(HasSubstr("line 2"), Not(HasSubstr("hunter2"))))
        << value;
  }
}

TEST(Properties, Utf16IsRefusedWithTheRemedy) {
  EXPECT_THAT(ErrorOf(ParseProperties(std::string("a\0=\0b\0", 6))), HasSubstr("save it as UTF-8"));
}

TEST(Properties, AFileThatCannotBeReadIsNamedWithTheCause) {
  const std::string path = testing::TempDir() + "/large.properties";
  EXPECT_THAT(ErrorOf(ReadProperties(path)), AllOf(HasSubstr(path), HasSubstr("No such file")));
  EXPECT_THAT(ErrorOf(ReadProperties(testing::TempDir())), HasSubstr("Is a directory"));

  std::ofstream(path) << "a=" << std::string((1 << 20) - 2, 'x');
  EXPECT_TRUE(ReadProperties(path).ok());
  std::ofstream(path, std::ios::app) << 'x';
  EXPECT_THAT(ErrorOf(ReadProperties(path)), AllOf(HasSubstr(path), HasSubstr("at most 1 MiB")));
}

TEST(Merged, OverridesWin) {
  EXPECT_EQ(Merged({{"a", "1"}, {"b", "2"}}, {{"b", ""}, {"c", "4"}}),
            (Config{{"a", "1"}, {"b", ""}, {"c", "4"}}));
}

TEST(CheckValue, ARangeTakesWholeNumbersUpToBothEnds) {
  for (const char* good : {"-1", "0", "10"}) EXPECT_TRUE(CheckValue("n", good, "-1..10").ok());
  for (const std::string bad : {"-2", "11", "", "1.5", "5s", "0x1", "99999999999999999999"}) {
    EXPECT_EQ(CheckValue("n", bad, "-1..10").message(),
              "the setting \"n\" is \"" + bad + "\", but must be a whole number from -1 to 10");
  }
}

TEST(CheckValue, AChoiceMustMatchExactly) {
  EXPECT_TRUE(CheckValue("acks", "all", "0|1|all").ok());
  EXPECT_THAT(CheckValue("acks", "al", "0|1|all").message(), HasSubstr("one of 0, 1, all"));
  EXPECT_TRUE(CheckValue("client.id", "anything", "").ok());
}

TEST(UnknownName, SuggestsOnlyWhatIsNear) {
  const std::vector<std::string_view> known = {"group.id", "client.id", "linger.ms"};
  EXPECT_EQ(UnknownName("key", "GROUP_ID", known),
            R"(unknown key "GROUP_ID"; did you mean "group.id"?)");
  EXPECT_EQ(UnknownName("key", "colour\n", known), R"(unknown key "colour\n")");
}

}  // namespace
}  // namespace ksim
