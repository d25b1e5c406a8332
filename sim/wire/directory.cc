#include "sim/wire/directory.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace ksim::sim::wire {

std::string Directory::cluster_id() const {
  std::string bytes = "ksim-run";
  AppendInt(bytes, run);
  return absl::WebSafeBase64Escape(bytes);
}

std::string TopicIds::NameOf(Uuid id) {
  const bool ours = id == directory_.UuidOf(static_cast<TopicId>(id.low));
  const TopicState* topic =
      ours ? directory_.cluster.controller().FindTopic(static_cast<TopicId>(id.low)) : nullptr;
  std::string name =
      topic ? std::string(topic->name) : absl::StrCat(std::string(1, '\0'), id.high, " ", id.low);
  named_.try_emplace(name, id);
  return name;
}

Uuid TopicIds::IdOf(const std::string& name) const {
  if (const auto found = named_.find(name); found != named_.end()) return found->second;
  const TopicState* topic = directory_.cluster.controller().FindTopic(name);
  return directory_.UuidOf(topic ? topic->id : -1);
}

}  // namespace ksim::sim::wire
