// Bugs in how a consumer commits, and in what it assumes of its group and its log.

#include <memory>

#include "examples/bug_zoo/shop.h"
#include "examples/bug_zoo/zoo.h"
#include "kafka/sync.h"

namespace bug_zoo {
namespace {

using ksim::Consumer;
using ksim::Dependency;
using ksim::Env;
using ksim::Record;
using ksim::Simulation;

void StartPlainBilling(Simulation& sim, const ksim::Config& config,
                       absl::Duration work = absl::ZeroDuration()) {
  StartBilling(sim, [=](Env& env, Dependency& payments) {
    return ConsumeEach(env, {.config = config}, [&](const Record& order) {
      env.Sleep(work);
      return payments.Call(env, ValueOf(order));
    });
  });
}

// librdkafka's timer commits a record as soon as it has been handed over.
void AutoCommitBeforeProcessing(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  const ksim::Config config = {{"preset", "librdkafka"},
                               {"auto.offset.reset", "earliest"},
                               {"enable.auto.commit", "true"},
                               {"enable.auto.offset.store", fixed ? "false" : "true"}};
  StartBilling(sim, [=](Env& env, Dependency& payments) {
    return Consume(env, {.config = config}, [&](Consumer& consumer, const Records& orders) {
      for (const Record& order : orders) {
        env.Sleep(absl::Seconds(1));
        KSIM_RETURN_IF_ERROR(payments.Call(env, ValueOf(order)));
        if (fixed)
          KSIM_RETURN_IF_ERROR(
              consumer.StoreOffsets({{order.topic_partition(), order.offset + 1}}));
      }
      return absl::OkStatus();
    });
  });
}

// A commit covers every earlier record, also one that another worker still holds.
void WorkersCommitPastAGap(Simulation& sim, bool fixed) {
  FeedOrders(sim, {.partitions = 1});
  StartBilling(sim, [=](Env& env, Dependency& payments) {
    return Consume(env, {}, [&](Consumer& consumer, const Records& orders) -> absl::Status {
      ksim::Channel<absl::StatusOr<ksim::Offset>> finished(env);
      std::vector<std::unique_ptr<ksim::Thread>> workers;
      for (const Record& order : orders) {
        workers.push_back(env.Spawn("worker", [&] {
          env.Sleep(absl::Milliseconds(env.Random() % 500));
          const absl::Status paid = payments.Call(env, ValueOf(order));
          paid.ok() ? finished.Send(order.offset) : finished.Send(paid);
        }));
      }
      for (const Record& any : orders) {
        KSIM_ASSIGN_OR_RETURN(const ksim::Offset offset, *finished.Receive());
        if (!fixed) KSIM_RETURN_IF_ERROR(consumer.Commit({{any.topic_partition(), offset + 1}}));
      }
      return consumer.Commit(consumer.positions());
    });
  });
}

// A committed offset names the next record to read.
void CommitOffByOne(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartBilling(sim, [=](Env& env, Dependency& payments) {
    return Consume(env, {}, [&](Consumer& consumer, const Records& orders) {
      ksim::Offsets done;
      for (const Record& order : orders) {
        KSIM_RETURN_IF_ERROR(payments.Call(env, ValueOf(order)));
        done[order.topic_partition()] = order.offset + (fixed ? 1 : 0);
      }
      return consumer.Commit(done);
    });
  });
}

// After a pause one poll returns more work than fits between two polls, so it is never committed.
void BacklogOutlastsMaxPollInterval(Simulation& sim, bool fixed) {
  FeedOrders(sim, {.partitions = 1});
  StartPlainBilling(sim,
                    {{"session.timeout.ms", "10000"},
                     {"max.poll.interval.ms", "15000"},
                     {"max.poll.records", fixed ? "4" : "500"}},
                    /*work=*/absl::Seconds(1));
}

// A member that has lost its partition, and does not know it yet, saves over its successor's work.
void ZombieOverwritesSnapshot(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  // A row lists its partition's orders, one a line.
  const auto fold = [](const std::string& row, const Record& order) {
    const std::string line = ValueOf(order) + "\n";
    return row.find(line) == std::string::npos ? row + line : row;
  };
  Dependency& ledger = sim.Dependency("ledger");
  const auto keeper = [=, &ledger](Env& env) {
    return ConsumeEach(env, {}, [&](const Record& order) -> absl::Status {
      const std::string key = ToString(order.topic_partition());
      if (fixed) {
        return ledger.Transact(
            env, [&](auto& rows) { rows.Put(key, fold(rows.Get(key).value_or(""), order)); });
      }
      KSIM_ASSIGN_OR_RETURN(const auto snapshot, ledger.Get(env, key));
      return ledger.Put(env, key, fold(snapshot.value_or(""), order));
    });
  };
  for (const char* name : {"keeper-1", "keeper-2"})
    sim.Start(name, keeper, {{"session.timeout.ms", "10000"}});
}

// A group that stays empty loses its offsets, and `latest` then skips all that has come since.
void OffsetsExpireWhileDown(Simulation& sim, bool fixed) {
  FeedOrders(sim, {.partitions = 1});
  const absl::Status began = sim.Run([](Env& env) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto consumer, env.NewConsumer({{"group.id", "orders-readers"}}));
    return consumer->Commit({{{"orders", 0}, 0}});
  });
  if (!began.ok()) throw ksim::SimulationError(began.ToString());
  StartPlainBilling(sim, {{"auto.offset.reset", fixed ? "earliest" : "latest"}});
}

// Records are deleted sooner than their consumer recovers.
void RetentionOvertakesConsumer(Simulation& sim, bool fixed) {
  FeedOrders(sim,
             {.partitions = 1,
              .config = {{"retention.ms", fixed ? "604800000" : "20000"}, {"segment.ms", "5000"}}});
  StartPlainBilling(sim, {});
}

}  // namespace

std::vector<Exhibit> ConsumerBugs() {
  return {
      {"AutoCommitBeforeProcessing", AutoCommitBeforeProcessing},
      {"WorkersCommitPastAGap", WorkersCommitPastAGap},
      {"CommitOffByOne", CommitOffByOne},
      {"BacklogOutlastsMaxPollInterval", BacklogOutlastsMaxPollInterval},
      {"ZombieOverwritesSnapshot", ZombieOverwritesSnapshot},
      {"OffsetsExpireWhileDown",
       OffsetsExpireWhileDown,
       {{"offsets.retention.minutes", "1"}, {"offsets.retention.check.interval.ms", "5000"}}},
      {"RetentionOvertakesConsumer",
       RetentionOvertakesConsumer,
       {{"log.retention.check.interval.ms", "5000"}}},
  };
}

}  // namespace bug_zoo
