// Small applications that several tests run.

#ifndef SIM_TESTS_APPLICATIONS_H_
#define SIM_TESTS_APPLICATIONS_H_

#include <functional>

#include "kafka/env.h"

namespace ksim {

// Reads "orders" in the group "billing".
inline absl::Status Consume(Env& env,
                            const std::function<absl::Status(Consumer&, const Record&)>& handle) {
  KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer({{"group.id", "billing"}}));
  KSIM_RETURN_IF_ERROR(consumer->Subscribe({"orders"}));
  while (!env.stopping()) {
    KSIM_ASSIGN_OR_RETURN(const auto records, consumer->Poll(absl::Seconds(1)));
    for (const Record& record : records) KSIM_RETURN_IF_ERROR(handle(*consumer, record));
  }
  return absl::OkStatus();
}

// Emits "charged" for each order and commits it; a commit that fails is emitted as "refused".
inline absl::Status Billing(Env& env) {
  return Consume(env, [&](Consumer& consumer, const Record& order) {
    env.Emit("charged", order.key.value_or(""));
    KSIM_RETURN_IF_ERROR(env.Point("charged"));
    const absl::Status committed = consumer.Commit({{order.topic_partition(), order.offset + 1}});
    if (!committed.ok()) env.Emit("refused", ErrorName(ErrorCodeOf(committed)));
    return absl::OkStatus();
  });
}

}  // namespace ksim

#endif  // SIM_TESTS_APPLICATIONS_H_
