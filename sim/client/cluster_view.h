// A client's connections to the brokers, and what it has learnt of their topics.

#ifndef SIM_CLIENT_CLUSTER_VIEW_H_
#define SIM_CLIENT_CLUSTER_VIEW_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "kafka/client/settings.h"
#include "sim/client/context.h"
#include "sim/protocol/channel.h"
#include "sim/protocol/topic_messages.h"

namespace ksim::sim {

class ClusterView {
 public:
  using Topics = std::map<std::string, std::shared_ptr<const TopicMetadata>, std::less<>>;

  // `on_change` runs after new metadata, and when a broker that was asked for has connected or
  // failed.
  ClusterView(ClientContext& context, const client::ClientSettings& settings, Callback on_change);

  ClientContext& context() const { return context_; }
  Host& host() const { return context_.host; }
  const ChannelOptions& channel_options() const { return channel_options_; }
  Time request_timeout() const { return request_timeout_; }
  // Doubles with each attempt, with jitter.
  Time Backoff(int attempts) const;

  Channel& channel(BrokerId broker);
  // Null until it is connected, which this sets in motion. Null for kNoBroker too, and then it
  // looks for a leader.
  Channel* ReadyChannel(BrokerId broker);
  // Runs `use`, at once or in a later event, with the least busy of the connected brokers.
  void WithAnyBroker(absl::AnyInvocable<void(Channel&)> use);

  // Keeps metadata for the topic, or for all.
  void Track(const std::string& topic);
  void TrackAll();
  // Asks for metadata as soon as its backoff allows.
  void Refresh();
  const Topics& topics() const { return topics_; }
  // Null until a broker has answered for the topic.
  const TopicMetadata* FindTopic(std::string_view topic) const;
  const TopicMetadata::Partition* FindPartition(const TopicPartition& partition) const;
  bool knows_all_topics() const { return knows_all_; }

 private:
  void Connect(BrokerId broker);
  void ConnectToAnother();
  Channel* LeastBusy();
  void RequestMetadata();
  void OnMetadata(const MetadataRequest& request, MetadataResponse& response);

  ClientContext& context_;
  const Time request_timeout_;
  const Time backoff_;
  const Time backoff_max_;
  const Time refresh_interval_;
  const bool may_create_topics_;
  const ChannelOptions channel_options_;
  Callback on_change_;

  std::map<BrokerId, Channel> channels_;
  std::set<BrokerId> connecting_;
  std::vector<absl::AnyInvocable<void(Channel&)>> waiting_for_any_;
  Timer connect_timer_;

  Topics topics_;
  bool track_all_ = false;
  bool knows_all_ = false;
  bool requesting_ = false;
  bool request_again_ = false;
  int quick_refreshes_ = 0;
  Time refreshed_at_ = -kNever;
  Timer refresh_timer_;
};

}  // namespace ksim::sim

#endif  // SIM_CLIENT_CLUSTER_VIEW_H_
