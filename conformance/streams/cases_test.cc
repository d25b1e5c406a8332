// Every recorded case gives Kafka Streams' answer, also when the application keeps restarting.

#include <algorithm>
#include <filesystem>

#include "conformance/streams/run_case.h"
#include "gtest/gtest.h"

namespace ksim::conformance {
namespace {

// Adds `rows` to a table from each key to its last row.
void Compact(const Json& rows, Json& table) {
  if (table.is_null()) table = Json::object();
  for (const Json& row : rows) {
    table[row[0].dump()] = row;
    if (row[1].is_null()) table.erase(row[0].dump());
  }
}

Json KeysAndValues(const Json& rows) {
  Json pairs = Json::array();
  for (const Json& row : rows) pairs.push_back(Json::array({row[0], row[1]}));
  return pairs;
}

// Leaves out what README.md says does not count.
Json Comparable(Json answer, bool latest) {
  for (Json& rows : answer["changelogs"]) Compact(std::exchange(rows, {}), rows);
  if (!latest) return answer;
  for (Json& rows : answer["stores"]) rows = KeysAndValues(rows);
  Json tables = Json::object();
  for (Json& step : answer["steps"]) {
    for (const auto& [topic, rows] : step.items()) {
      Compact(KeysAndValues(rows), tables[topic]);
      if (tables[topic].empty()) tables.erase(topic);
    }
    step = tables;
  }
  return answer;
}

std::vector<std::string> CasePaths() {
  std::vector<std::string> paths;
  for (const auto& file :
       std::filesystem::recursive_directory_iterator("conformance/streams/cases")) {
    if (file.path().extension() == ".json") paths.push_back(file.path());
  }
  std::ranges::sort(paths);
  return paths;
}

void ExpectAnswer(const std::string& path, const Json& test_case, const Json& answer) {
  const bool latest = test_case.value("compare", "") == "latest";
  const Json difference =
      Json::diff(Comparable(answer, latest), Comparable(test_case.at("expect"), latest));
  EXPECT_TRUE(difference.empty()) << path << " needs this patch: " << difference;
}

TEST(RecordedCases, GiveTheAnswersOfKafkaStreams) {
  ASSERT_GE(CasePaths().size(), 182);
  for (const std::string& path : CasePaths()) {
    const Json test_case = ReadCase(path);
    ExpectAnswer(path, test_case, RunCase(test_case));
  }
}

TEST(RecordedCases, GiveThemTooWithACrashAfterEveryStep) {
  for (const std::string& path : CasePaths()) {
    Json test_case = ReadCase(path);
    // A punctuator's schedule starts anew with its task.
    const auto punctuates = [](const Json& node) { return node.contains("every"); };
    if (std::ranges::any_of(test_case.at("nodes"), punctuates)) continue;
    test_case["config"]["processing.guarantee"] = "exactly_once_v2";
    int step = 0;
    ExpectAnswer(
        path, test_case, RunCase(test_case, [&](streams::TopologyDriver& driver) {
          driver.Crash(++step % 3 == 0 ? streams::LocalState::kLost : streams::LocalState::kKept);
        }));
  }
}

}  // namespace
}  // namespace ksim::conformance
