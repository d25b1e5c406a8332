#include "streams/processor/deployment.h"

#include <cxxabi.h>

#include <algorithm>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "streams/state/abort.h"

namespace ksim::streams::internal {
namespace {

// A message may quote the record, and must not make its dead letter too large to send.
constexpr size_t kLongestMessageBytes = 2048;

void DescribeCurrentException(BadRecord& bad) {
  bad.exception = TypeName(*abi::__cxa_current_exception_type());
  try {
    throw;
  } catch (const std::exception& error) {
    bad.message = std::string_view(error.what()).substr(0, kLongestMessageBytes);
  } catch (...) {
    bad.message = absl::StrCat("an exception of type ", bad.exception);
  }
}

std::string Explained(const BadRecord& bad) {
  constexpr std::string_view kStages[] = {"deserialization", "processing", "production"};
  std::string text = absl::StrCat(kStages[static_cast<size_t>(bad.stage)], " failed in task ",
                                  bad.task, ", node ", bad.node);
  if (bad.record != nullptr) {
    absl::StrAppend(&text, ", topic ", bad.record->topic, ", partition ", bad.record->partition,
                    ", offset ", bad.record->offset);
  }
  return absl::StrCat(text, ": ", bad.message);
}

// KIP-1034. In place of Java's stack trace stands the whole explanation.
ProducerRecord DeadLetter(std::string_view topic, const BadRecord& bad) {
  ProducerRecord letter{.topic = topic};
  const auto add = [&](std::string_view name, std::string_view value) {
    letter.headers.push_back({absl::StrCat("__streams.errors.", name), std::string(value)});
  };
  const Record* record = bad.record;
  if (record != nullptr) {
    letter = {topic, record->key, record->value, record->headers};
    if (record->timestamp >= absl::UnixEpoch()) letter.timestamp = record->timestamp;
  }
  add("exception", bad.exception);
  add("message", bad.message);
  add("stacktrace", Explained(bad));
  if (record == nullptr) return letter;
  add("topic", record->topic);
  add("partition", absl::StrCat(record->partition));
  add("offset", absl::StrCat(record->offset));
  return letter;
}

}  // namespace

std::map<std::string, int64_t> Counters::Snapshot() const {
  return {{"active-tasks", tasks},
          {"commit-time-ms-total", commit_microseconds / 1000},
          {"commit-total", commits},
          {"dead-letters-total", dead_letters},
          {"dropped-records-total", dropped},
          {"failed-stream-threads-total", failed_threads},
          {"process-total", processed},
          {"punctuate-total", punctuations},
          {"restore-remaining-records", restore_remaining},
          {"restore-total", restored},
          {"rollback-total", rollbacks}};
}

Deployment::Deployment(Env& env, Topology topology, Settings settings, Hooks hooks)
    : env(env),
      topology(std::move(topology)),
      settings(std::move(settings)),
      hooks(std::move(hooks)) {}

absl::Status Deployment::OpenState() {
  const Graph& graph = topology.graph();
  bool on_disk = false;
  for (const auto& [name, store] : graph.stores) on_disk |= !store.options.in_memory;
  for (const auto& [topic, store] : graph.global_tables) on_disk |= !store.options.in_memory;
  KSIM_ASSIGN_OR_RETURN(directory, StateDirectory::Open(env, settings.state_directory, on_disk));
  return Caught([&] {
    for (const auto& [topic, store] : graph.global_tables) {
      global_stores[store.name] = directory->OpenStore(store, StateDirectory::kAllPartitions);
    }
  });
}

void Deployment::HandleBadRecord(BadRecord bad, Output* output) {
  DescribeCurrentException(bad);
  const bool by_setting[] = {settings.resume_after_deserialization,
                             settings.resume_after_processing, settings.resume_after_production};
  bool resume = by_setting[static_cast<size_t>(bad.stage)];
  if (hooks.on_bad_record) {
    AbortIfError(WithContext(
        Caught([&] { resume = hooks.on_bad_record(bad) == BadRecord::Response::kResume; }),
        absl::StrCat(Explained(bad), "; and its handler failed")));
  }
  if (output != nullptr && !settings.dead_letter_topic.empty()) {
    AbortIfError(WithContext(output->Send(DeadLetter(settings.dead_letter_topic, bad), nullptr),
                             absl::StrCat(Explained(bad), "; and its dead letter was refused")));
    ++counters.dead_letters;
  }
  if (!resume) throw Abort{absl::InvalidArgumentError(Explained(bad))};
  ++counters.dropped;
  env.Log(Severity::kWarning, absl::StrCat("skipping a record: ", Explained(bad)));
}

bool Deployment::AdmitsGlobalRecord(const StoreSpec& store, const Record& record) {
  try {
    store.key.Decode(record.key);
    store.value.Decode(record.value);
    return true;
  } catch (...) {
    HandleBadRecord({BadRecord::Stage::kDeserialization, "global", store.name, &record}, nullptr);
    return false;
  }
}

std::pair<const StoreSpec*, std::vector<std::shared_ptr<Store>>> Deployment::StorePartitions(
    std::string_view name) const {
  std::vector<std::string_view> known;
  for (const auto& [store, spec] : topology.graph().stores) {
    if (store == name) return {&spec, directory->OpenPartitions(store)};
    known.push_back(store);
  }
  for (const auto& [store, global] : global_stores) {
    if (store == name) return {&global->spec(), {global}};
    known.push_back(store);
  }
  throw std::invalid_argument(UnknownName("store", name, known));
}

}  // namespace ksim::streams::internal
