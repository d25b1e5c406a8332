// The history as JSON Lines and as text. Each event's fields are named here, once.

#include <ostream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "fmt/format.h"
#include "nlohmann/json.hpp"
#include "sim/history/history.h"
#include "sim/protocol/record_batch.h"

namespace ksim {
namespace {

using Json = nlohmann::ordered_json;

// Bytes need not be UTF-8, so anything but printable ASCII becomes a C escape.
Json Escaped(NullableBytes bytes) { return bytes ? Json(absl::CHexEscape(*bytes)) : Json(); }

Json ContentsOf(const event::Appended& appended) {
  Json records = Json::array();
  sim::ForEachRecord({.batch = appended.batch}, [&](const Record& record) {
    Json& entry = records.emplace_back();
    entry["timestamp_ms"] = absl::ToUnixMillis(record.timestamp);
    entry["key"] = Escaped(record.key);
    entry["value"] = Escaped(record.value);
    for (const Header& header : record.headers) {
      entry["headers"].push_back(Json::array({Escaped(header.key), Escaped(header.value)}));
    }
  });
  return records;
}

class Fields {
 public:
  static Json Of(const Event& event) {
    Fields fields;
    fields.Add("time_us", absl::ToInt64Microseconds(event.time));
    std::visit(fields, event.what);
    return std::move(fields.json_);
  }

  void operator()(const event::NodeChanged& e) {
    Kind("node").Add("node", e.node);
    Choice("change", e.change,
           {"started", "stop_requested", "exited", "killed", "lost_power", "stalled", "resumed",
            "fenced", "unfenced"});
    if (!e.error.empty()) Add("error", e.error);
  }
  void operator()(const event::TopicChanged& e) {
    Kind("topic")
        .Add("topic", e.topic)
        .Choice("change", e.change, {"created", "grown", "configured", "deleted"});
    Add("partitions", e.partitions);
  }
  void operator()(const event::PartitionChanged& e) {
    Kind("partition")
        .Add(e.partition)
        .Add("leader", e.leader)
        .Add("leader_epoch", e.leader_epoch)
        .Add("in_sync", e.in_sync);
    if (e.unclean) Add("unclean", true);
  }
  void operator()(const event::Sent& e) {
    Kind("sent").Add("process", e.process).Add(e.partition).Add("count", e.batch->record_count);
    Add("acks", e.acks);
    if (e.transaction != 0) Add("transaction", e.transaction);
  }
  void operator()(const event::Appended& e) {
    Kind("appended")
        .Add("broker", e.broker)
        .Add(e.partition)
        .Add(e.offsets)
        .Add("leader_epoch", e.leader_epoch);
    if (e.batch->producer.valid())
      Add("producer_id", e.batch->producer.id).Add("producer_epoch", e.batch->producer.epoch);
    if (e.batch->control) Add("marker", sim::ReadMarker(*e.batch).commit ? "commit" : "abort");
  }
  void operator()(const event::Acknowledged& e) {
    Kind("acknowledged").Add("process", e.process).Add(e.partition).Add(e.offsets);
    if (e.error != ErrorCode::kNone) Add("error", ErrorName(e.error));
  }
  void operator()(const event::Removed& e) {
    Kind("removed").Add("broker", e.broker).Add(e.partition).Add(e.offsets);
    Choice("cause", e.cause,
           {"truncation", "power_loss", "retention", "delete_records", "compaction"});
  }
  void operator()(const event::Delivered& e) {
    Kind("delivered")
        .Add("process", e.process)
        .Add("group", e.group)
        .Add(e.partition)
        .Add(e.offsets);
  }
  void operator()(const event::SkippedToEnd& e) {
    Kind("skipped_to_end").Add("process", e.process).Add("group", e.group).Add(e.partition);
    Add("offset", e.offset);
  }
  void operator()(const event::Committed& e) {
    Kind("committed").Add("group", e.group).Add(e.partition).Add("offset", e.offset);
    if (e.transactional) Add("transactional", true);
  }
  void operator()(const event::GroupChanged& e) {
    Kind("group")
        .Add("group", e.group)
        .Add("state", e.state)
        .Add("generation", e.generation)
        .Add("members", e.members);
    if (!e.reason.empty()) Add("reason", e.reason);
  }
  void operator()(const event::AssignmentChanged& e) {
    Kind("assignment")
        .Add("process", e.process)
        .Add("group", e.group)
        .Choice("change", e.change, {"assigned", "revoked", "lost"});
    Json& partitions = json_["partitions"] = Json::array();
    for (const TopicPartition& partition : e.partitions) partitions.push_back(ToString(partition));
  }
  void operator()(const event::TransactionChanged& e) {
    Kind("transaction").Add("transactional_id", e.transactional_id).Add("state", e.state);
    Add("producer_id", e.producer_id).Add("producer_epoch", e.producer_epoch);
  }
  void operator()(const event::FaultFired& e) { Kind("fault").Add("description", e.description); }
  void operator()(const event::FaultEnded& e) {
    Kind("fault_ended").Add("description", e.description);
  }
  void operator()(const event::TransactionEnded& e) {
    Kind("transaction_ended").Add("process", e.process).Add("transaction", e.transaction);
    Add("committed", e.committed);
  }
  void operator()(const event::Violated& e) {
    Kind("violation").Add("promise", e.promise).Add("detail", e.detail);
    Add("since_us", absl::ToInt64Microseconds(e.since));
  }
  void operator()(const event::Emitted& e) {
    Kind("emitted").Add("process", e.process).Add("name", e.name).Add("detail", Escaped(e.detail));
  }
  void operator()(const event::Logged& e) {
    Kind("log")
        .Add("process", e.process)
        .Choice("severity", static_cast<int>(e.severity), {"info", "warning", "error"});
    Add("message", e.message);
  }
  void operator()(const event::SideEffect& e) {
    Kind("side_effect")
        .Add("dependency", e.dependency)
        .Add("process", e.process)
        .Add("effect", Escaped(e.effect));
    if (e.row) Add("row", Escaped(*e.row));
  }

 private:
  Fields& Add(const char* name, Json value) {
    json_[name] = std::move(value);
    return *this;
  }
  Fields& Add(const event::Partition& partition) {
    return Add("partition", absl::StrCat(partition.topic, "/", partition.index));
  }
  Fields& Add(const event::Range& range) {
    return Add("offset", range.first).Add("count", range.count);
  }
  Fields& Kind(const char* kind) { return Add("event", kind); }
  Fields& Choice(const char* name, int index, std::initializer_list<const char*> choices) {
    return Add(name, choices.begin()[index]);
  }

  Json json_;
};

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool IsAboutInternalTopic(const Event& event) {
  return std::visit(
      [](const auto& what) {
        if constexpr (requires { what.partition; }) return what.partition.topic.starts_with("__");
        return false;
      },
      event.what);
}

}  // namespace

void History::WriteTrace(std::ostream& out) const {
  out << Dump({{"event", "trace"}, {"version", kTraceVersion}}) << "\n";
  for (const Event& event : events_) {
    Json json = Fields::Of(event);
    const auto* appended = std::get_if<event::Appended>(&event.what);
    if (appended != nullptr && !appended->batch->control) json["records"] = ContentsOf(*appended);
    out << Dump(json) << "\n";
  }
}

std::ostream& operator<<(std::ostream& out, const Event& event) {
  const Json fields = Fields::Of(event);
  out << fmt::format("{:.3f}s", absl::ToDoubleSeconds(event.time));
  for (const auto& [name, value] : fields.items()) {
    if (name == "time_us") continue;
    out << " " << (name == "event" ? "" : name + "=");
    const std::string text = Dump(value);
    const bool word =
        value.is_string() && text.size() > 2 && text.find_first_of(" \\") == std::string::npos;
    out << (word ? text.substr(1, text.size() - 2) : text);
  }
  return out;
}

std::ostream& operator<<(std::ostream& out, const History& history) {
  constexpr size_t kShown = 30;
  std::vector<const Event*> latest;
  for (auto event = history.events().rbegin();
       event != history.events().rend() && latest.size() < kShown; ++event) {
    if (!IsAboutInternalTopic(*event)) latest.push_back(&*event);
  }
  out << "a history that ends:";
  for (auto event = latest.rbegin(); event != latest.rend(); ++event) out << "\n  " << **event;
  return out;
}

}  // namespace ksim
