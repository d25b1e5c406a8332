#include "conformance/streams/run_case.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <tuple>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "conformance/streams/blueprint.h"
#include "conformance/streams/functions.h"

namespace ksim::conformance {
namespace {

using std::string;

std::map<string, string> Flattened(const Json& object) {
  std::map<string, string> fields;
  const Json flat = object.flatten();
  for (const auto& [path, value] : flat.items()) {
    if (!value.is_null()) fields[path] = value.is_string() ? value.get<string>() : value.dump();
  }
  return fields;
}

Text TextOf(const Json& text) { return text.is_null() ? Text() : text.get<string>(); }
Json JsonOf(NullableBytes text) { return text ? Json(*text) : Json(); }
Json HexOf(NullableBytes bytes) { return bytes ? Json(absl::BytesToHexString(*bytes)) : Json(); }

void Apply(const Json& step, streams::TopologyDriver& driver) {
  if (step.contains("advance")) {
    return driver.AdvanceWallClock(absl::Milliseconds(step["advance"].get<int64_t>()));
  }
  Headers headers;
  for (const Json& header : step.value("headers", Json::array())) {
    headers.push_back({header.at(0), TextOf(header.at(1))});
  }
  driver.Input<string, string>(step.at("topic"))
      .Pipe({TextOf(step.at("key")), TextOf(step.at("value")),
             absl::FromUnixMillis(step.at("timestamp")), headers});
}

Json RowOf(const Record& record) {
  Json row = {JsonOf(record.key), JsonOf(record.value), absl::ToUnixMillis(record.timestamp)};
  for (const auto& [name, value] : record.headers) {
    const bool names_the_language = name == "__streams.errors.exception" ||
                                    name == "__streams.errors.message" ||
                                    name == "__streams.errors.stacktrace";
    row[3].push_back(Json::array({name, names_the_language ? Json() : JsonOf(value)}));
  }
  return row;
}

Json Written(streams::TopologyDriver& driver, const string& internal_prefix, const Json& step) {
  Json topics = Json::object();
  for (const string& topic : driver.topics()) {
    if (topic.starts_with(internal_prefix)) continue;
    std::vector<Record> records = driver.Read(topic);
    if (topic == step.value("topic", "")) records.erase(records.begin());
    for (const Record& record : records) topics[topic].push_back(RowOf(record));
  }
  return topics;
}

template <typename V>
Json RowsOf(streams::TopologyDriver& driver, const string& name, const NamedStore& store,
            const std::set<string>& piped_keys) {
  Json rows = Json::array();
  const auto add = [&](const auto& entries) {
    for (const auto& [key, value, timestamp] : entries) {
      if (store.type == "versioned" && !piped_keys.contains(KeyText(key))) continue;
      rows.push_back(Json::array({KeyText(key), absl::StrCat(value)}));
      if (store.shows_timestamps) rows.back().push_back(absl::ToUnixMillis(timestamp));
    }
  };
  if (store.type == "keyValue") {
    add(driver.Store<streams::KeyValueStore<string, V>>(name).Range());
  } else if (store.type == "versioned") {
    add(driver.Store<streams::VersionedStore<string, V>>(name).Range());
  } else if (store.type == "window") {
    add(driver.Store<streams::WindowStore<string, V>>(name).Range());
  } else {
    auto sessions = driver.Store<streams::SessionStore<string, V>>(name).Range();
    std::ranges::stable_sort(sessions, {}, [](const auto& session) {
      return std::tie(session.key.key, session.key.window.start);
    });
    add(sessions);
  }
  return rows;
}

}  // namespace

Json ReadCase(const string& path) {
  std::ifstream file(path);
  if (!file) throw std::invalid_argument("cannot open the file");
  return Json::parse(file);
}

Json RunCase(const Json& test_case,
             const std::function<void(streams::TopologyDriver&)>& after_each_step) {
  std::vector<CaseNode> nodes;
  for (const Json& node : test_case.at("nodes")) nodes.emplace_back(Flattened(node));
  const Blueprint blueprint = BuildBlueprint(nodes);
  Config config = {{"processing.guarantee", "at_least_once"}};
  for (const auto& [path, value] : Flattened(test_case.at("config")))
    config[path.substr(1)] = value;
  const string prefix = config["application.id"] + "-";
  streams::TopologyDriver driver(blueprint.topology, {.config = config});

  Json answer = {{"steps", Json::array()}};
  std::set<string> piped_keys;
  for (const Json& step : test_case.at("steps")) {
    try {
      Apply(step, driver);
    } catch (const streams::TopologyFailure& failure) {
      if (!absl::StrContains(failure.what(), kPoisoned)) throw;
      answer["failed"] = true;
      return answer;
    }
    if (const Text key = TextOf(step.value("key", Json()))) piped_keys.insert(*key);
    if (after_each_step) after_each_step(driver);
    answer["steps"].push_back(Written(driver, prefix, step));
  }
  for (const auto& [name, store] : blueprint.stores) {
    answer["stores"][name] = store.counts ? RowsOf<int64_t>(driver, name, store, piped_keys)
                                          : RowsOf<string>(driver, name, store, piped_keys);
  }
  for (const Json& store : test_case.value("changelogs", Json::array())) {
    const string topic = prefix + store.get<string>() + "-changelog";
    Json& rows = answer["changelogs"][topic] = Json::array();
    for (const Record& record : driver.Read(topic)) {
      rows.push_back(
          {HexOf(record.key), HexOf(record.value), absl::ToUnixMillis(record.timestamp)});
    }
  }
  return answer;
}

}  // namespace ksim::conformance
