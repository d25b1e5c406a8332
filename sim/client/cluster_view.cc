#include "sim/client/cluster_view.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace ksim::sim {
namespace {

// How long one silent broker may hold up the search for any.
constexpr Time kTryAnotherAfter = 1s;

// A broker that is cut off from the controller names leaders of the past (KIP-320).
bool IsOlder(const TopicMetadata& offered, const TopicMetadata& known) {
  if (&offered == &known || offered.id != known.id) return false;
  for (size_t i = 0; i < known.partitions.size(); ++i) {
    if (i == offered.partitions.size() ||
        offered.partitions[i].leader_epoch < known.partitions[i].leader_epoch)
      return true;
  }
  return false;
}

}  // namespace

absl::Status ClientContext::ForeignCaller() const {
  if (host.dead())
    return KafkaError(ErrorCode::kState, absl::StrCat("process \"", process, "\" has ended"));
  return KafkaError(
      ErrorCode::kState,
      absl::StrCat("in a simulation, the clients of process \"", process,
                   "\" work only on its own threads: use Env::Spawn or Simulation::Call"));
}

ClusterView::ClusterView(ClientContext& context, const client::ClientSettings& settings,
                         Callback on_change)
    : context_(context),
      request_timeout_(FromAbsl(settings.socket_timeout)),
      backoff_(FromAbsl(settings.retry_backoff)),
      backoff_max_(FromAbsl(settings.retry_backoff_max)),
      refresh_interval_(FromAbsl(settings.metadata_refresh_interval)),
      may_create_topics_(settings.allow_auto_create_topics),
      channel_options_{
          .client_id =
              settings.client_id.empty() ? std::string(context.process) : settings.client_id,
          .setup_timeout = FromAbsl(settings.connection_setup_timeout),
          .reconnect_backoff = FromAbsl(settings.reconnect_backoff),
          .reconnect_backoff_max = FromAbsl(settings.reconnect_backoff_max),
          .on_failure =
              [&context](BrokerId broker, std::string_view why) {
                context.Log(Severity::kWarning,
                            absl::StrCat("connection failed: broker ", broker, ": ", why));
              }},
      on_change_(std::move(on_change)),
      connect_timer_(context.host, [this] { ConnectToAnother(); }),
      refresh_timer_(context.host, [this] { RequestMetadata(); }) {
  if (!settings.live_only_keys.empty()) {
    context.Log(Severity::kInfo,
                "the simulator ignores " + absl::StrJoin(settings.live_only_keys, ", "));
  }
}

Time ClusterView::Backoff(int attempts) const {
  const Time nominal = backoff_ * (int64_t{1} << std::clamp(attempts - 1, 0, 20));
  return std::min(host().random().Between(nominal * 4 / 5, nominal * 6 / 5), backoff_max_);
}

Channel& ClusterView::channel(BrokerId broker) {
  return channels_.try_emplace(broker, host(), context_.transport, broker, channel_options_)
      .first->second;
}

Channel* ClusterView::ReadyChannel(BrokerId broker) {
  Channel* line = broker == kNoBroker ? nullptr : &channel(broker);
  if (line != nullptr && line->connected()) return line;
  if (line == nullptr || line->has_failed()) Refresh();
  if (line != nullptr) Connect(broker);
  return nullptr;
}

void ClusterView::Connect(BrokerId broker) {
  if (!connecting_.insert(broker).second) return;
  channel(broker).WhenConnected([this, broker] {
    connecting_.erase(broker);
    for (auto& use : std::exchange(waiting_for_any_, {})) {
      if (Channel* line = LeastBusy())
        use(*line);
      else
        waiting_for_any_.push_back(std::move(use));
    }
    ConnectToAnother();
    if (on_change_) on_change_();
  });
}

// Ties go by chance, so that one broker with a stale view is not asked for ever.
Channel* ClusterView::LeastBusy() {
  Channel* best = nullptr;
  int ties = 0;
  for (auto& [broker, line] : channels_) {
    if (!line.connected() || (best != nullptr && line.pending() > best->pending())) continue;
    ties = best != nullptr && line.pending() == best->pending() ? ties + 1 : 1;
    if (host().random().Below(ties) == 0) best = &line;
  }
  return best;
}

void ClusterView::WithAnyBroker(absl::AnyInvocable<void(Channel&)> use) {
  if (Channel* line = LeastBusy()) return use(*line);
  waiting_for_any_.push_back(std::move(use));
  if (!connect_timer_.armed()) ConnectToAnother();
}

void ClusterView::ConnectToAnother() {
  connect_timer_.Cancel();
  if (waiting_for_any_.empty()) return;
  const int start = host().random().Below(context_.brokers);
  for (int i = 0; i < context_.brokers; ++i) {
    const BrokerId broker = 1 + (start + i) % context_.brokers;
    if (connecting_.contains(broker)) continue;
    Connect(broker);
    if (channel(broker).ready_at() <= host().now()) return connect_timer_.ArmIn(kTryAnotherAfter);
  }
}

void ClusterView::Track(const std::string& topic) {
  if (!topics_.try_emplace(topic).second) return;
  refreshed_at_ = -kNever;
  Refresh();
}

void ClusterView::TrackAll() {
  if (std::exchange(track_all_, true)) return;
  refreshed_at_ = -kNever;
  Refresh();
}

void ClusterView::Refresh() {
  if (requesting_) {
    request_again_ = true;
  } else if (refresh_timer_.deadline() > host().now() + backoff_max_ || refreshed_at_ == -kNever) {
    if (host().now() > refreshed_at_ + 2 * backoff_max_) quick_refreshes_ = 0;
    refresh_timer_.ArmBy(refreshed_at_ + Backoff(++quick_refreshes_));
  }
}

void ClusterView::RequestMetadata() {
  requesting_ = true;
  WithAnyBroker([this](Channel& line) {
    request_again_ = false;
    refreshed_at_ = host().now();
    MetadataRequest request{.allow_auto_topic_creation = may_create_topics_};
    if (!track_all_) {
      request.topics.emplace();
      for (const auto& [name, metadata] : topics_) request.topics->push_back(name);
    }
    line.Send(std::move(request), request_timeout_,
              [this](const auto& asked, auto& response) { OnMetadata(asked, response); });
  });
}

void ClusterView::OnMetadata(const MetadataRequest& request, MetadataResponse& response) {
  requesting_ = false;
  if (response.error != ErrorCode::kNone) return Refresh();
  for (auto& topic : response.topics) {
    const auto known = topics_.find(topic->name);
    if (known != topics_.end() && known->second && IsOlder(*topic, *known->second))
      topic = known->second;
  }
  if (!request.topics) {
    knows_all_ = true;
    for (auto& [name, metadata] : topics_)
      metadata = std::make_shared<const TopicMetadata>(name, ErrorCode::kUnknownTopicOrPartition);
  }
  for (auto& topic : response.topics) topics_[topic->name] = topic;
  refresh_timer_.ArmIn(refresh_interval_);
  if (std::exchange(request_again_, false)) Refresh();
  if (on_change_) on_change_();
}

const TopicMetadata* ClusterView::FindTopic(std::string_view topic) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? nullptr : found->second.get();
}

const TopicMetadata::Partition* ClusterView::FindPartition(const TopicPartition& partition) const {
  const TopicMetadata* topic = FindTopic(partition.topic);
  return topic && partition.partition < std::ssize(topic->partitions)
             ? &topic->partitions[partition.partition]
             : nullptr;
}

}  // namespace ksim::sim
