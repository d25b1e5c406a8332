// kafka/client/keys.cc describes librdkafka's settings. This holds it to the library itself.

#include "kafka/client/keys.h"

#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "librdkafka/rdkafka.h"

namespace ksim::client {
namespace {

using Conf = std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)>;

Conf NewConf() {
  Conf conf(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  rd_kafka_conf_set_default_topic_conf(conf.get(), rd_kafka_topic_conf_new());
  return conf;
}

// librdkafka's complaint, or nothing.
std::string Set(const Conf& conf, const Key& key, std::string_view value) {
  char reason[512] = "";
  const rd_kafka_conf_res_t result =
      rd_kafka_conf_set(conf.get(), std::string(key.name).c_str(), std::string(value).c_str(),
                        reason, sizeof(reason));
  return result == RD_KAFKA_CONF_OK ? "" : reason;
}

std::string Get(const Conf& conf, const Key& key) {
  char value[512] = "";
  size_t size = sizeof(value);
  rd_kafka_conf_get(conf.get(), std::string(key.name).c_str(), value, &size);
  return value;
}

TEST(Keys, LibrdkafkaKnowsExactlyThoseThatKsimDidNotAdd) {
  for (const Key& key : AllKeys()) {
    EXPECT_EQ(Set(NewConf(), key, "").starts_with("No such configuration"), key.added_by_ksim)
        << key.name;
  }
}

TEST(Keys, RangesAndChoicesAreLibrdkafkas) {
  for (const Key& key : AllKeys()) {
    if (key.added_by_ksim || key.values.empty()) continue;
    SCOPED_TRACE(key.name);
    const std::vector<std::string_view> bounds = absl::StrSplit(key.values, "..");
    if (bounds.size() == 1) {
      for (const std::string_view choice : absl::StrSplit(key.values, '|')) {
        EXPECT_EQ(Set(NewConf(), key, choice), "");
      }
      continue;
    }
    int64_t min = 0;
    int64_t max = 0;
    ASSERT_TRUE(absl::SimpleAtoi(bounds[0], &min) && absl::SimpleAtoi(bounds[1], &max));
    EXPECT_EQ(Set(NewConf(), key, bounds[0]), "");
    EXPECT_EQ(Set(NewConf(), key, bounds[1]), "");
    EXPECT_NE(Set(NewConf(), key, absl::StrCat(min - 1)), "");
    EXPECT_NE(Set(NewConf(), key, absl::StrCat(max + 1)), "");
  }
}

TEST(Keys, SettingAStatedDefaultChangesNothing) {
  for (const Key& key : AllKeys()) {
    if (key.added_by_ksim || key.native_default.empty()) continue;
    const Conf conf = NewConf();
    const std::string before = Get(conf, key);
    EXPECT_NE(before, "") << key.name;
    EXPECT_EQ(Set(conf, key, key.native_default), "") << key.name;
    EXPECT_EQ(Get(conf, key), before) << key.name;
  }
}

}  // namespace
}  // namespace ksim::client
