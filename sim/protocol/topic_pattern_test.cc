#include "sim/protocol/topic_pattern.h"

#include <string>

#include "gtest/gtest.h"

namespace ksim::sim {
namespace {

bool Matches(const std::string& regex, std::string_view topic) {
  return TopicPattern::Compile(regex).value().Matches(topic);
}

bool Finds(const std::string& regex, std::string_view topic) {
  return PosixPattern::Compile(regex).value().FoundIn(topic);
}

TEST(TopicPattern, MatchesTheWholeName) {
  EXPECT_TRUE(Matches("^orders", "orders"));
  EXPECT_FALSE(Matches("^orders", "orders-eu"));
  EXPECT_TRUE(Matches("a|ab", "ab"));
}

TEST(TopicPattern, HasRe2sSyntax) {
  EXPECT_TRUE(Matches(R"((?:orders\.\d{2})|(?:[\w.]+-dlq))", "orders.42"));
  EXPECT_TRUE(Matches(R"((?:orders\.\d{2})|(?:[\w.]+-dlq))", "my_app.v2-dlq"));
  EXPECT_TRUE(Matches(R"((?i)\Qa.b\E.*)", "A.B-1"));
  EXPECT_FALSE(Matches(R"((?i)\Qa.b\E.*)", "AxB-1"));
  for (const char* regex : {"(a", "[a", R"((a)\1)", "(?!a).*", "((a{99}){99}){99}"})
    EXPECT_FALSE(TopicPattern::Compile(regex)) << regex;
}

TEST(PosixPattern, NeedNotReachTheEndOfTheName) {
  EXPECT_TRUE(Finds("^orders", "orders-eu"));
  EXPECT_FALSE(Finds("^orders", "old-orders"));
}

TEST(PosixPattern, HasNoneOfPerlsAdditions) {
  EXPECT_TRUE(Finds("^v[[:digit:]]+$", "v12"));
  EXPECT_FALSE(Finds(R"(^v\d+$)", "v12"));
  EXPECT_FALSE(PosixPattern::Compile("^(?:a)"));
}

}  // namespace
}  // namespace ksim::sim
