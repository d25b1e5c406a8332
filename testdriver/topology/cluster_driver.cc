#include "testdriver/topology/cluster_driver.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "streams/processor/deployment.h"

namespace ksim::streams {
namespace {

constexpr absl::Duration kPause = absl::Milliseconds(10);

void Require(const absl::Status& status) {
  if (!status.ok()) throw TopologyFailure(status);
}

template <typename T>
T Required(absl::StatusOr<T> result) {
  Require(result.status());
  return *std::move(result);
}

}  // namespace

ClusterDriver::ClusterDriver(Env& env, Topology topology, ClusterOptions options)
    : env_(env), topology_(std::move(topology)), options_(std::move(options)) {
  Require(topology_.status());
  options_.config = Merged({{"application.id", "test"},
                            {"commit.interval.ms", "10"},
                            {"statestore.cache.max.bytes", "0"}},
                           options_.config);
  clients_ = Required(ClientConfig(options_.config));
  admin_ = Required(env_.NewAdmin(clients_));
  producer_ = Required(env_.NewProducer(clients_));
  CreateTopics();
  Start();
}

void ClusterDriver::Await(std::string_view what,
                          absl::FunctionRef<absl::StatusOr<bool>()> attempt) {
  for (const absl::Duration deadline = env_.Uptime() + options_.patience;; env_.Sleep(kPause)) {
    if (streams_ && streams_->state() >= State::kPendingShutdown) Require(streams_->Wait());
    const absl::StatusOr<bool> done = attempt();
    if (done.value_or(false)) return;
    if (env_.Uptime() < deadline && !absl::IsInvalidArgument(done.status())) continue;
    const std::string gave_up = absl::StrCat("gave up waiting for ", what);
    Require(done.ok() ? absl::DeadlineExceededError(gave_up) : WithContext(done.status(), gave_up));
  }
}

void ClusterDriver::CreateTopics() {
  std::vector<std::string> topics = internal::ExternalTopics(topology_);
  for (const internal::NodeSpec& node : topology_.graph().nodes) {
    if (node.sink && !node.internal && !node.sink->route) topics.push_back(node.sink->topic);
  }
  for (const std::string& topic : topics) {
    Await(absl::StrCat("topic ", topic), [&]() -> absl::StatusOr<bool> {
      if (admin_->DescribeTopic(topic).ok()) return true;
      KSIM_RETURN_IF_ERROR(admin_->CreateTopic(topic, {options_.partitions}));
      return false;
    });
  }
}

void ClusterDriver::Start() {
  streams_.emplace(Required(KafkaStreams::Start(env_, topology_, options_.config)));
  Settle();
}

absl::StatusOr<ClusterDriver::Ends> ClusterDriver::EndsOf(const std::vector<std::string>& topics) {
  std::vector<TopicPartition> partitions;
  for (const std::string& topic : topics) {
    KSIM_ASSIGN_OR_RETURN(const TopicDescription described, admin_->DescribeTopic(topic));
    for (int32_t i = 0; std::cmp_less(i, described.partitions.size()); ++i) {
      partitions.push_back({topic, i});
    }
  }
  return admin_->ListOffsets(partitions, OffsetQuery::Latest());
}

// A task commits only after what it wrote has arrived. So if the offsets, read first, are at the
// ends, read second, then nothing is on its way.
absl::StatusOr<bool> ClusterDriver::IsSettled() {
  const internal::Deployment& deployment = streams_->deployment();
  KSIM_ASSIGN_OR_RETURN(Offsets committed,
                        admin_->ListGroupOffsets(deployment.settings.application_id));
  std::vector<std::string> topics;
  topics.reserve(deployment.layout.sources.size() + topology_.graph().global_tables.size());
  for (const auto& [topic, source] : deployment.layout.sources) topics.push_back(topic);
  for (const auto& [topic, store] : topology_.graph().global_tables) topics.push_back(topic);
  KSIM_ASSIGN_OR_RETURN(const Ends ends, EndsOf(topics));
  int64_t global_position = 0;
  for (const auto& [partition, end] : ends) {
    if (!deployment.layout.sources.contains(partition.topic)) {
      global_position += end;
    } else if (committed[partition].offset < end) {
      return false;
    }
  }
  return streams_->state() == State::kRunning &&
         deployment.counters.global_position >= global_position;
}

void ClusterDriver::Settle() {
  Await("the topology to commit all its input", [&] { return IsSettled(); });
}

void ClusterDriver::Write(const ProducerRecord& record) {
  Require(producer_->SendAndWait(record).status());
  Settle();
}

std::vector<Record> ClusterDriver::Read(const std::string& topic) {
  Ends ends;
  Await(absl::StrCat("the end of ", topic), [&]() -> absl::StatusOr<bool> {
    KSIM_ASSIGN_OR_RETURN(ends, EndsOf({topic}));
    return true;
  });
  std::vector<TopicPartition> unread;
  for (const auto& [partition, end] : ends) {
    if (read_[partition] < end) unread.push_back(partition);
  }
  const Owned<Consumer> consumer =
      Required(env_.NewConsumer(streams_->deployment().settings.restore_consumer));
  Require(consumer->Assign(unread));
  for (const TopicPartition& partition : unread)
    Require(consumer->Seek(partition, read_[partition]));

  std::vector<Record> records;
  Await(absl::StrCat("the records of ", topic), [&]() -> absl::StatusOr<bool> {
    KSIM_ASSIGN_OR_RETURN(const std::vector<Record> polled, consumer->Poll(kPause));
    records.insert(records.end(), polled.begin(), polled.end());
    for (const auto& [partition, position] : consumer->positions())
      read_[partition] = position.offset;
    return std::ranges::all_of(unread, [&](const auto& at) { return read_[at] >= ends[at]; });
  });
  std::ranges::stable_sort(records, {}, &Record::partition);
  return records;
}

void ClusterDriver::AdvanceWallClock(absl::Duration duration) {
  env_.Sleep(duration);
  Settle();
}

void ClusterDriver::Restart(LocalState state) {
  const std::string directory = streams_->deployment().settings.state_directory;
  streams_.reset();
  if (state == LocalState::kLost) Require(internal::StateDirectory::Delete(env_, directory));
  Start();
}

internal::StoreHandle ClusterDriver::FindStore(const std::string& name, internal::StoreType type) {
  internal::StoreHandle handle(*streams_->deployment().StorePartitions(name).first, type, {});
  handle.Follow([this, name] {
    Settle();
    return streams_->deployment().StorePartitions(name).second;
  });
  return handle;
}

}  // namespace ksim::streams
