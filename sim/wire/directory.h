// The names by which outside clients know a cluster: addresses, and the ids of topics.

#ifndef SIM_WIRE_DIRECTORY_H_
#define SIM_WIRE_DIRECTORY_H_

#include <cstdint>
#include <map>
#include <string>

#include "sim/broker/cluster.h"

namespace ksim::sim::wire {

struct Uuid {
  int64_t high = 0;
  int64_t low = 0;

  friend bool operator==(const Uuid&, const Uuid&) = default;
};

struct Directory {
  // Zero for -1, which is no topic.
  Uuid UuidOf(TopicId id) const { return id < 0 ? Uuid() : Uuid{run, id}; }
  std::string cluster_id() const;

  Cluster& cluster;
  // Never zero. It differs between runs, so that no client mistakes a new cluster for an old one.
  int64_t run = 1;
  std::string host;
  std::map<BrokerId, int32_t> ports;
};

// Translates the topic ids of one request, and remembers them for its response. An unknown id gets
// a name that no topic can have, so brokers need not know of ids at all.
class TopicIds {
 public:
  explicit TopicIds(const Directory& directory) : directory_(directory) {}

  static bool IsUnknown(std::string_view name) { return name.starts_with('\0'); }

  std::string NameOf(Uuid id);
  // Zero if there is no such topic.
  Uuid IdOf(const std::string& name) const;

 private:
  const Directory& directory_;
  std::map<std::string, Uuid> named_;
};

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_DIRECTORY_H_
