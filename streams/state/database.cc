#include "streams/state/database.h"

#include <map>
#include <mutex>

namespace ksim::streams::internal {
namespace {

class MemoryDatabase final : public Database {
 public:
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    const std::scoped_lock lock(mutex_);
    const auto found = pairs_.find(key);
    return found == pairs_.end() ? std::nullopt : std::optional(found->second);
  }

  absl::StatusOr<Pairs> Read(const KeyRange& range, size_t limit) override {
    const std::scoped_lock lock(mutex_);
    Pairs pairs;
    auto first = pairs_.lower_bound(range.from);
    auto last = pairs_.lower_bound(*range.to);
    while (first != last && pairs.size() < limit) {
      pairs.emplace_back(range.reverse ? *--last : *first++);
    }
    return pairs;
  }

  absl::Status Write(const Batch& batch, std::string_view erased_prefix) override {
    const std::scoped_lock lock(mutex_);
    if (!erased_prefix.empty()) {
      const KeyRange range = KeyRange::Under(erased_prefix);
      pairs_.erase(pairs_.lower_bound(range.from), pairs_.lower_bound(*range.to));
    }
    for (const auto& [key, value] : batch) {
      if (value) {
        pairs_.insert_or_assign(key, *value);
      } else {
        pairs_.erase(key);
      }
    }
    return absl::OkStatus();
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string, std::less<>> pairs_;
};

}  // namespace

KeyRange KeyRange::Under(std::string_view prefix) {
  KeyRange range{.from = std::string(prefix)};
  if (const size_t last = prefix.find_last_not_of('\xff'); last != std::string_view::npos) {
    range.to = prefix.substr(0, last + 1);
    range.to->back() = static_cast<char>(static_cast<uint8_t>(prefix[last]) + 1);
  }
  return range;
}

std::unique_ptr<Database> NewMemoryDatabase() { return std::make_unique<MemoryDatabase>(); }

}  // namespace ksim::streams::internal
