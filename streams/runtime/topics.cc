#include "streams/runtime/topics.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "streams/runtime/manifest.h"

namespace ksim::streams::internal {
namespace {

// Brokers learn of a new topic a moment late, and of all topics a moment after their start.
constexpr absl::Duration kMetadataDelay = absl::Seconds(3);
constexpr int kSecondOpinions = 20;
constexpr absl::Duration kOpinionPause = absl::Milliseconds(500);

bool IsMissing(const absl::Status& status) {
  return ErrorCodeOf(status) == ErrorCode::kUnknownTopicOrPartition;
}

int32_t CountOf(const TopicDescription& topic) {
  return static_cast<int32_t>(topic.partitions.size());
}

class TopicPreparer {
 public:
  TopicPreparer(Deployment& deployment, const StopFlag& stop, Admin& admin)
      : deployment_(deployment), settings_(deployment.settings), stop_(stop), admin_(admin) {}

  absl::StatusOr<RestorableTopics> Prepare() {
    std::map<std::string, int32_t> counts;
    for (const std::string& topic : ExternalTopics(deployment_.topology)) {
      KSIM_RETURN_IF_ERROR(Patiently([&]() -> absl::Status {
        KSIM_ASSIGN_OR_RETURN(described_[topic],
                              DescribeSource(deployment_.env, admin_, stop_, topic));
        return absl::OkStatus();
      }));
      counts[topic] = CountOf(described_[topic]);
    }
    KSIM_ASSIGN_OR_RETURN(deployment_.layout, LayOut(deployment_.topology, settings_, counts));

    KSIM_RETURN_IF_ERROR(Ensure({{ManifestTopic(settings_), ManifestTopicOptions(settings_)}}));
    KSIM_RETURN_IF_ERROR(Patiently([&] { return AgreeOnManifest(deployment_, admin_); }));
    KSIM_RETURN_IF_ERROR(Ensure(deployment_.layout.internal_topics));

    for (const auto& [topic, options] : deployment_.layout.internal_topics) {
      if (!deployment_.layout.sources.contains(topic)) KSIM_RETURN_IF_ERROR(AddRestorable(topic));
    }
    for (const GlobalTableSpec& table : deployment_.topology.graph().global_tables) {
      KSIM_RETURN_IF_ERROR(AddRestorable(table.topic));
    }
    return restorable_;
  }

 private:
  absl::Status Patiently(absl::FunctionRef<absl::Status()> attempt) {
    return Retried(deployment_.env, stop_, settings_.task_timeout, attempt);
  }

  absl::Status CreateIfMissing(const std::string& topic, const TopicOptions& options) {
    absl::Status found = admin_.DescribeTopic(topic).status();
    if (!IsMissing(found)) return found;
    const absl::Status created = admin_.CreateTopic(topic, options);
    return ErrorCodeOf(created) == ErrorCode::kTopicAlreadyExists ? absl::OkStatus() : created;
  }

  absl::Status Ensure(const std::map<std::string, TopicOptions>& topics) {
    for (const auto& [topic, options] : topics) {
      KSIM_RETURN_IF_ERROR(Patiently([&] { return CreateIfMissing(topic, options); }));
    }
    for (const auto& [topic, options] : topics) {
      KSIM_RETURN_IF_ERROR(Patiently([&]() -> absl::Status {
        KSIM_ASSIGN_OR_RETURN(described_[topic], admin_.DescribeTopic(topic));
        return absl::OkStatus();
      }));
      if (CountOf(described_[topic]) == options.partitions) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "the internal topic ", topic, " has ", CountOf(described_[topic]),
          " partitions and the topology needs ", options.partitions,
          "; if a source topic has grown, reset the application or give it a new application.id"));
    }
    return absl::OkStatus();
  }

  absl::Status AddRestorable(const std::string& topic) {
    return Patiently([&]() -> absl::Status {
      KSIM_ASSIGN_OR_RETURN(Config config, admin_.DescribeTopicConfig(topic));
      int64_t retention_ms = 0;  // If unknown, only a checkpoint at the topic's end is trusted.
      if (!absl::SimpleAtoi(config["delete.retention.ms"], &retention_ms)) retention_ms = 0;
      const TopicDescription& described = described_.at(topic);
      restorable_[topic] = {described.id, CountOf(described), absl::Milliseconds(retention_ms)};
      return absl::OkStatus();
    });
  }

  Deployment& deployment_;
  const Settings& settings_;
  const StopFlag& stop_;
  Admin& admin_;
  std::map<std::string, TopicDescription> described_;
  RestorableTopics restorable_;
};

}  // namespace

absl::StatusOr<TopicDescription> DescribeSource(Env& env, Admin& admin, const StopFlag& stop,
                                                const std::string& topic) {
  absl::StatusOr<TopicDescription> described = admin.DescribeTopic(topic);
  if (!IsMissing(described.status())) return described;
  const absl::Status status = Retried(env, stop, kMetadataDelay, [&] {
    described = admin.DescribeTopic(topic);
    return described.status();
  });
  if (!IsMissing(status) || stop.raised()) return described;
  const auto topics = admin.ListTopics().value_or(std::vector<std::string>());
  return absl::FailedPreconditionError(
      UnknownName("source topic", topic, {topics.begin(), topics.end()}));
}

absl::StatusOr<RestorableTopics> PrepareTopics(Deployment& deployment, const StopFlag& stop) {
  KSIM_ASSIGN_OR_RETURN(const auto admin, deployment.env.NewAdmin(deployment.settings.admin));
  return TopicPreparer(deployment, stop, *admin).Prepare();
}

absl::StatusOr<Ends> FindEnds(Deployment& deployment, Admin& admin,
                              const std::vector<TopicPartition>& partitions,
                              absl::FunctionRef<bool(const Ends&)> too_short) {
  KSIM_ASSIGN_OR_RETURN(Ends ends, admin.ListOffsets(partitions, OffsetQuery::Latest()));
  for (int asked = 0; asked < kSecondOpinions && too_short(ends); ++asked) {
    deployment.env.Sleep(kOpinionPause);
    KSIM_ASSIGN_OR_RETURN(const auto other, deployment.env.NewAdmin(deployment.settings.admin));
    KSIM_ASSIGN_OR_RETURN(ends, other->ListOffsets(partitions, OffsetQuery::Latest()));
  }
  return ends;
}

}  // namespace ksim::streams::internal
