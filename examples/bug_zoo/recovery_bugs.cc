// Bugs in the code that handles a failure, which only a second failure shows.

#include <deque>

#include "absl/strings/str_split.h"
#include "examples/bug_zoo/shop.h"
#include "examples/bug_zoo/zoo.h"
#include "kafka/files.h"

namespace bug_zoo {
namespace {

using ksim::Consumer;
using ksim::Dependency;
using ksim::Env;
using ksim::Record;
using ksim::Simulation;

constexpr const char* kFile = "/pending";

// Tries until it works.
void Pay(Env& env, Dependency& payments, std::string_view order) {
  while (!payments.Call(env, std::string(order)).ok()) env.Sleep(absl::Seconds(1));
}

absl::StatusOr<std::vector<std::string>> ReadPending(Env& env) {
  const absl::StatusOr<std::string> text = env.files().ReadAll(kFile);
  if (!absl::IsNotFound(text.status())) KSIM_RETURN_IF_ERROR(text.status());
  return std::vector<std::string>(absl::StrSplit(text.value_or(""), '\n', absl::SkipEmpty()));
}

// Failed payments wait in memory, while their offsets are committed.
void RetriesKeptOnlyInMemory(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartBilling(sim, [=](Env& env, Dependency& payments) {
    std::deque<std::string> waiting;
    const absl::Status status =
        Consume(env, {.idle_too = true}, [&](Consumer& consumer, const Records& orders) {
          for (const Record& order : orders) waiting.push_back(ValueOf(order));
          while (!waiting.empty() && payments.Call(env, waiting.front()).ok()) waiting.pop_front();
          return fixed && !waiting.empty() ? absl::OkStatus() : consumer.Commit();
        });
    for (const std::string& order : waiting) Pay(env, payments, order);
    return status;
  });
}

// Nobody has thought that the fallback might fail too.
void FallbackErrorIgnored(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartBilling(sim, [=, &fallback = sim.Dependency("fallback")](Env& env, Dependency& payments) {
    return ConsumeEach(env, {}, [&](const Record& order) {
      if (payments.Call(env, ValueOf(order)).ok()) return absl::OkStatus();
      const absl::Status status = fallback.Call(env, ValueOf(order));
      return fixed ? status : absl::OkStatus();
    });
  });
}

// Recovery empties the journal first, and so cannot itself be interrupted.
void JournalClearedBeforeReplay(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartBilling(sim, [=](Env& env, Dependency& payments) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(const auto unfinished, ReadPending(env));
    if (!fixed) KSIM_RETURN_IF_ERROR(env.files().WriteAll(kFile, ""));
    for (const std::string& order : unfinished) Pay(env, payments, order);
    return Consume(env, {}, [&](Consumer& consumer, const Records& orders) {
      std::string journal;
      for (const Record& order : orders) absl::StrAppend(&journal, *order.value, "\n");
      KSIM_RETURN_IF_ERROR(env.files().WriteAll(kFile, journal));
      KSIM_RETURN_IF_ERROR(consumer.Commit());
      for (const Record& order : orders) Pay(env, payments, *order.value);
      return env.files().WriteAll(kFile, "");
    });
  });
}

// Failed payments wait in a file, which outlives a kill but not a power cut.
void SpillFileNeverSynced(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  const auto spill = [=](Env& env, const Record& order) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto file, env.files().Open(kFile, ksim::FileSystem::Mode::kAppend));
    KSIM_RETURN_IF_ERROR(file->Append("\n" + ValueOf(order)));
    return fixed ? file->Sync() : absl::OkStatus();
  };
  StartBilling(sim, [=](Env& env, Dependency& payments) {
    return Consume(env, {.idle_too = true},
                   [&](Consumer& consumer, const Records& orders) -> absl::Status {
                     for (const Record& order : orders) {
                       if (!payments.Call(env, ValueOf(order)).ok())
                         KSIM_RETURN_IF_ERROR(spill(env, order));
                     }
                     KSIM_RETURN_IF_ERROR(consumer.Commit());
                     KSIM_ASSIGN_OR_RETURN(const auto spilt, ReadPending(env));
                     for (const std::string& order : spilt) {
                       if (!payments.Call(env, order).ok()) return absl::OkStatus();
                     }
                     return env.files().WriteAll(kFile, "");
                   });
  });
}

// The limit is meant for attempts in a row, but counts all since the start. At the limit the
// process ends as if it were done, so nothing starts it again.
void ReconnectBudgetNeverRefilled(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartBilling(sim, [=](Env& env, Dependency& payments) {
    for (int attempts = 0; attempts < 2 && !env.stopping(); ++attempts) {
      while (!payments.Get(env, "ping").ok()) env.Sleep(absl::Seconds(1));
      if (fixed) attempts = 0;
      ConsumeEach(env, {}, [&](const Record& order) {
        return payments.Call(env, ValueOf(order));
      }).IgnoreError();
    }
    return absl::OkStatus();
  });
}

}  // namespace

std::vector<Exhibit> RecoveryBugs() {
  return {
      {"RetriesKeptOnlyInMemory", RetriesKeptOnlyInMemory},
      {"FallbackErrorIgnored", FallbackErrorIgnored},
      {"JournalClearedBeforeReplay", JournalClearedBeforeReplay},
      {"SpillFileNeverSynced", SpillFileNeverSynced},
      {"ReconnectBudgetNeverRefilled", ReconnectBudgetNeverRefilled},
  };
}

}  // namespace bug_zoo
