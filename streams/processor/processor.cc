#include "streams/processor/processor.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "streams/state/store.h"

namespace ksim::streams {

using internal::Millis;

void Cancellable::Cancel() {
  if (const auto punctuation = punctuation_.lock()) punctuation->cancelled = true;
}

Cancellable UntypedContext::Schedule(absl::Duration interval, Clock clock,
                                     std::function<void(absl::Time)> punctuator) {
  const Millis every = internal::ToMillis(interval);
  if (every < 1) throw std::invalid_argument("a punctuator's interval must be at least 1 ms");
  const Millis due = clock == Clock::kStreamTime ? 0 : internal::ToMillis(env().Now()) + every;
  auto call = [this, punctuator = std::move(punctuator)](Millis now) {
    record_time_ = now;
    punctuator(absl::FromUnixMillis(now));
  };
  const auto punctuation = std::make_shared<internal::Punctuation>(
      internal::Punctuation{&node_, clock, every, due, std::move(call)});
  node_.task().Schedule(punctuation);
  return Cancellable(punctuation);
}

void UntypedContext::ForwardElement(const internal::Element& element,
                                    std::string_view child) const {
  if (element.timestamp < 0) throw std::invalid_argument("a timestamp cannot precede 1970");
  if (child.empty()) return node_.Forward(element);
  std::vector<std::string_view> known;
  for (internal::Node* node : node_.children()) {
    if (node->name() == child) return node_.task().Deliver(*node, element);
    known.push_back(node->name());
  }
  throw std::invalid_argument(UnknownName("child", child, known));
}

internal::StoreHandle UntypedContext::FindStore(std::string_view name, internal::StoreType type) {
  const bool global = node_.task().IsGlobal(name);
  if (!global && std::ranges::count(node_.stores(), name) == 0) {
    throw std::invalid_argument(
        absl::StrCat("the store \"", name, "\" was not named when the processor was added"));
  }
  const std::shared_ptr<internal::Store> store = node_.task().FindStore(name);
  return {store->spec(), type, {store}, global ? nullptr : &record_time_};
}

}  // namespace ksim::streams
