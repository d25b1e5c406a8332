#include "streams/runtime/manifest.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace ksim::streams::internal {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(10);

Config ManifestOf(const Deployment& deployment) {
  Config manifest = {{"version", "1"}};
  for (const auto& [topic, source] : deployment.layout.sources) {
    manifest["lead/" + topic] = deployment.layout.leads[source.subtopology];
  }
  const Graph& graph = deployment.topology.graph();
  for (const auto& [name, store] : graph.stores) {
    manifest["store/" + name] = KindName(store.kind);
    // A join's store holds records by their timestamps, so its window may change.
    if (store.kind == StoreKind::kWindow && !store.duplicates) {
      manifest["window/" + name] = absl::StrCat(store.window_size, " ms");
    }
  }
  for (const auto& [name, topic] : graph.repartitions) manifest["repartition/" + name] = "";
  return manifest;
}

// "store/counts" gives "store" and "counts".
std::pair<std::string_view, std::string_view> KindAndName(std::string_view key) {
  return absl::StrSplit(key, absl::MaxSplits('/', 1));
}

// Any source with the most partitions can lead, so one that has led goes on when others are added.
void KeepRecordedLeads(const Config& recorded, Layout& layout) {
  for (const auto& [topic, source] : layout.sources) {
    const auto lead = recorded.find("lead/" + topic);
    if (lead != recorded.end() && lead->second == topic &&
        source.partitions == layout.TaskCount(source.subtopology)) {
      layout.leads[source.subtopology] = topic;
    }
  }
}

// Dropping a named store is the user's right, but it is also what a renaming by mistake looks like.
void WarnOfDroppedStores(Deployment& deployment, const Config& recorded, const Config& proposed) {
  for (const auto& [key, value] : recorded) {
    const auto [kind, name] = KindAndName(key);
    if (kind != "store" || proposed.contains(key)) continue;
    deployment.env.Log(Severity::kWarning,
                       absl::StrCat("the topology no longer has the store ", name,
                                    ", and no other store takes over its state"));
  }
}

absl::Status CheckCompatible(const Config& recorded, const Config& proposed) {
  for (const auto& [key, value] : recorded) {
    const auto [kind, name] = KindAndName(key);
    const auto now = proposed.find(key);
    if (now == proposed.end() && kind != "lead" && Graph::IsGenerated(name)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "it had the ", kind, " ", name, ", whose generated name has now shifted or gone"));
    }
    if (now == proposed.end() || now->second == value) continue;
    const std::string subject = kind == "lead"     ? absl::StrCat("the lead topic of ", name)
                                : kind == "store"  ? absl::StrCat("the kind of store ", name)
                                : kind == "window" ? absl::StrCat("the window size of store ", name)
                                                   : "the version of its manifest";
    return absl::FailedPreconditionError(
        absl::StrCat(subject, " was ", value, " and is now ", now->second));
  }
  return absl::OkStatus();
}

// Folds the topic's records. Where two instances raced and disagree, the first one counts.
class ManifestReader {
 public:
  ManifestReader(Env& env, const Settings& settings)
      : env_(env), settings_(settings), partition_{ManifestTopic(settings), 0} {}

  const Config& recorded() const { return recorded_; }

  absl::Status ReadAll(Admin& admin) {
    KSIM_ASSIGN_OR_RETURN(auto ends, admin.ListOffsets({partition_}, OffsetQuery::Latest()));
    return ReadTo(ends[partition_]);
  }

  absl::Status ReadTo(Offset end) {
    if (next_ >= end) return absl::OkStatus();
    KSIM_ASSIGN_OR_RETURN(
        const auto consumer,
        env_.NewConsumer(Merged(settings_.restore_consumer, {{"fetch.wait.max.ms", "10"}})));
    KSIM_RETURN_IF_ERROR(consumer->Assign({partition_}));
    KSIM_RETURN_IF_ERROR(consumer->Seek(partition_, next_));
    for (const absl::Duration deadline = env_.Uptime() + kTimeout; next_ < end;) {
      if (env_.Uptime() >= deadline) {
        return KafkaError(ErrorCode::kTimedOut, absl::StrCat("reading ", partition_.topic));
      }
      KSIM_ASSIGN_OR_RETURN(const std::vector<Record> records, consumer->Poll(absl::Seconds(1)));
      for (const Record& record : records) Add(record.value.value_or(""));
      next_ = consumer->Position(partition_).value_or(next_);
    }
    return absl::OkStatus();
  }

 private:
  void Add(std::string_view text) {
    const absl::StatusOr<Config> manifest = ParseProperties(text);
    if (manifest.ok() && CheckCompatible(recorded_, *manifest).ok()) {
      recorded_ = Merged(std::move(recorded_), *manifest);
    }
  }

  Env& env_;
  const Settings& settings_;
  const TopicPartition partition_;
  Config recorded_;
  Offset next_ = 0;
};

absl::StatusOr<Delivery> Append(Deployment& deployment, const std::string& text) {
  const std::string topic = ManifestTopic(deployment.settings);
  // A duplicate does no harm, and a producer id would cost a round trip.
  KSIM_ASSIGN_OR_RETURN(
      const auto producer,
      deployment.env.NewProducer(
          Merged(deployment.settings.producer,
                 {{"acks", "all"},
                  {"delivery.timeout.ms", absl::StrCat(absl::ToInt64Milliseconds(kTimeout))},
                  {"enable.idempotence", "false"},
                  {"linger.ms", "0"}})));
  return producer->SendAndWait({.topic = topic, .value = text, .partition = 0});
}

}  // namespace

std::string ManifestTopic(const Settings& settings) { return InternalTopic(settings, "manifest"); }

TopicOptions ManifestTopicOptions(const Settings& settings) {
  return {1,
          settings.replication_factor,
          {{"cleanup.policy", "delete"}, {"retention.bytes", "-1"}, {"retention.ms", "-1"}}};
}

absl::Status AgreeOnManifest(Deployment& deployment, Admin& admin) {
  ManifestReader reader(deployment.env, deployment.settings);
  KSIM_RETURN_IF_ERROR(reader.ReadAll(admin));
  KeepRecordedLeads(reader.recorded(), deployment.layout);
  const Config proposed = ManifestOf(deployment);

  if (CheckCompatible(reader.recorded(), proposed).ok() &&
      !std::ranges::includes(reader.recorded(), proposed)) {
    WarnOfDroppedStores(deployment, reader.recorded(), proposed);
    const std::string text = absl::StrJoin(proposed, "\n", absl::PairFormatter("="));
    KSIM_ASSIGN_OR_RETURN(const Delivery delivery, Append(deployment, text));
    KSIM_RETURN_IF_ERROR(reader.ReadTo(delivery.offset));
  }
  const absl::Status status = CheckCompatible(reader.recorded(), proposed);
  if (status.ok()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the topology of ", deployment.settings.application_id, " has changed: ", status.message(),
      ". Undo the change, reset the application, or give it a new application.id"));
}

absl::Status Reset(Env& env, const Settings& settings) {
  KSIM_ASSIGN_OR_RETURN(const auto admin, env.NewAdmin(settings.admin));
  const absl::Status deleted = admin->DeleteGroup(settings.application_id);
  if (ErrorCodeOf(deleted) != ErrorCode::kGroupIdNotFound) {
    KSIM_RETURN_IF_ERROR(WithContext(deleted, "a reset needs every instance to have left"));
  }
  KSIM_RETURN_IF_ERROR(StateDirectory::Delete(env, settings.state_directory));

  // Names alone would not do: another application's id may start with this one's.
  KSIM_ASSIGN_OR_RETURN(const std::vector<std::string> existing, admin->ListTopics());
  if (!std::ranges::binary_search(existing, ManifestTopic(settings))) return absl::OkStatus();
  ManifestReader reader(env, settings);
  KSIM_RETURN_IF_ERROR(reader.ReadAll(*admin));
  for (const auto& [key, value] : reader.recorded()) {
    const auto [kind, name] = KindAndName(key);
    const std::string topic = kind == "store"         ? ChangelogTopic(settings, name)
                              : kind == "repartition" ? InternalTopic(settings, name)
                                                      : "";
    if (std::ranges::binary_search(existing, topic))
      KSIM_RETURN_IF_ERROR(admin->DeleteTopic(topic));
  }
  return admin->DeleteTopic(ManifestTopic(settings));
}

}  // namespace ksim::streams::internal
