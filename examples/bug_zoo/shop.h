// What the zoo's applications share: their input, and the loop that reads it. Each of them ends at
// an error that it does not handle, and the search starts it again, as an orchestrator would.

#ifndef EXAMPLES_BUG_ZOO_SHOP_H_
#define EXAMPLES_BUG_ZOO_SHOP_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/simulation.h"

namespace bug_zoo {

using Records = std::vector<ksim::Record>;

// Thirty orders of six customers, over a minute.
inline void FeedOrders(ksim::Simulation& sim, const ksim::TopicOptions& topic = {.partitions = 2}) {
  std::vector<ksim::TestRecord> orders;
  for (int number = 1; number <= 30; ++number)
    orders.push_back({absl::StrCat("customer", number % 6), absl::StrCat("order", number)});
  sim.CreateTopic("orders", topic).Feed(orders);
}

inline std::string ValueOf(const ksim::Record& record) { return std::string(*record.value); }

struct Reader {
  std::vector<std::string> topics = {"orders"};
  ksim::Config config{};
  bool idle_too = false;  // Whether the handler also hears of empty polls.
};

// Hands each poll's records to `handle`, until the process is stopped. Nothing is committed unless
// the handler does it or `reader.config` asks for it.
inline absl::Status Consume(
    ksim::Env& env, const Reader& reader,
    const std::function<absl::Status(ksim::Consumer&, const Records&)>& handle) {
  KSIM_ASSIGN_OR_RETURN(auto consumer,
                        env.NewConsumer(ksim::Merged({{"group.id", reader.topics[0] + "-readers"},
                                                      {"enable.auto.commit", "false"}},
                                                     reader.config)));
  KSIM_RETURN_IF_ERROR(consumer->Subscribe(reader.topics));
  while (!env.stopping()) {
    KSIM_ASSIGN_OR_RETURN(const Records records, consumer->Poll(absl::Seconds(1)));
    if (!records.empty() || reader.idle_too) KSIM_RETURN_IF_ERROR(handle(*consumer, records));
  }
  return absl::OkStatus();
}

// Calls `handle` for each record, and then commits: at least once.
inline absl::Status ConsumeEach(ksim::Env& env, const Reader& reader,
                                const std::function<absl::Status(const ksim::Record&)>& handle) {
  return Consume(env, reader, [&](ksim::Consumer& consumer, const Records& records) {
    for (const ksim::Record& record : records) KSIM_RETURN_IF_ERROR(handle(record));
    return consumer.Commit();
  });
}

// Starts a process "billing" that is given the dependency "payments".
inline void StartBilling(ksim::Simulation& sim,
                         std::function<absl::Status(ksim::Env&, ksim::Dependency&)> billing) {
  sim.Start("billing", [billing = std::move(billing), &payments = sim.Dependency("payments")](
                           ksim::Env& env) { return billing(env, payments); });
}

}  // namespace bug_zoo

#endif  // EXAMPLES_BUG_ZOO_SHOP_H_
