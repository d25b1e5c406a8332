#include "kafka/partitioner.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "gtest/gtest.h"

namespace ksim {
namespace {

// From Kafka 4.4's Utils.toPositive(Utils.murmur2(key)): each length of tail, and high bytes.
constexpr std::pair<std::string_view, int32_t> kJavasHashes[] = {
    {"", 275646681},        {"a", 584102524},
    {"21", 1173551340},     {"abc", 479470107},
    {"abcd", 823834100},    {"foobar", 1357151166},
    {"é", 186971271},       {"a-little-bit-longer-string", 661178819},
    {"日本語", 1431860170}, {"😀x", 1129346692}};

TEST(Murmur2Partition, AgreesWithJava) {
  for (const auto& [key, hash] : kJavasHashes) {
    for (const int32_t count : {1, 15, INT32_MAX})
      EXPECT_EQ(Murmur2Partition(key, count), hash % count) << key;
  }
}

}  // namespace
}  // namespace ksim
