// Bugs in how an application writes, with transactions and without.

#include <ranges>

#include "examples/bug_zoo/shop.h"
#include "examples/bug_zoo/zoo.h"

namespace bug_zoo {
namespace {

using ksim::Config;
using ksim::Consumer;
using ksim::Dependency;
using ksim::Env;
using ksim::Producer;
using ksim::Record;
using ksim::Simulation;

using Write = std::function<absl::Status(Env&, Producer&, const Record&)>;

absl::Status SendInvoice(Env& /*env*/, Producer& producer, const Record& order) {
  return producer.Send({.topic = "invoices", .key = order.key, .value = order.value});
}

// Writes for each order, and commits once all is delivered.
void StartInvoicing(Simulation& sim, const Config& config, const Write& write) {
  sim.CreateTopic("invoices", {.partitions = 2});
  sim.Start("invoicing", [=](Env& env) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer(config));
    return Consume(env, {}, [&](Consumer& consumer, const Records& orders) {
      for (const Record& order : orders) KSIM_RETURN_IF_ERROR(write(env, *producer, order));
      KSIM_RETURN_IF_ERROR(producer->Flush());
      return consumer.Commit();
    });
  });
}

// Each retry adds a header, until the record is too large to send.
void RetryHeadersOutgrowTheLimit(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  sim.CreateTopic("retries");
  StartBilling(sim, [=](Env& env, Dependency& payments) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer({{"message.max.bytes", "2000"}}));
    return ConsumeEach(env, {.topics = {"orders", "retries"}}, [&](const Record& order) {
      if (payments.Call(env, ValueOf(order)).ok()) return absl::OkStatus();
      env.Sleep(absl::Seconds(1));
      ksim::Headers headers = fixed ? ksim::Headers() : order.headers;
      headers.push_back({"stack-trace", std::string(400, '.')});
      const absl::Status sent =
          producer->SendAndWait({"retries", order.key, order.value, headers}).status();
      return ksim::ErrorCodeOf(sent) == ksim::ErrorCode::kMessageTooLarge ? absl::OkStatus() : sent;
    });
  });
}

// However many retries are left, a record fails once its delivery has timed out.
void DeliveryFailureOnlyLogged(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartInvoicing(sim, {{"delivery.timeout.ms", "10000"}},
                 [=](Env& env, Producer& producer, const Record& order) {
                   if (fixed) return SendInvoice(env, producer, order);
                   return producer.Send(
                       {"invoices", order.key, order.value}, [&env](auto delivery) {
                         if (!delivery.ok())
                           env.Log(ksim::Severity::kError, delivery.status().message());
                       });
                 });
}

// The leader acknowledges alone, and its successor has never heard of the record.
void AcksOneLosesAtFailover(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartInvoicing(sim, {{"acks", fixed ? "all" : "1"}}, SendInvoice);
}

// Without idempotence, a refused record is sent again after those that followed it.
void RetryReordersUpdates(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartInvoicing(sim, {{"enable.idempotence", fixed ? "true" : "false"}, {"linger.ms", "0"}},
                 [](Env& env, Producer& producer, const Record& order) {
                   for (const char* state : {"issued", "paid"}) {
                     KSIM_RETURN_IF_ERROR(producer.Send({"invoices", order.value, state}));
                     env.Sleep(absl::Microseconds(500));
                   }
                   return absl::OkStatus();
                 });
  sim.Start("view", [&states = sim.Dependency("states")](Env& env) {
    return ConsumeEach(env, {.topics = {"invoices"}}, [&](const Record& invoice) {
      return states.Put(env, std::string(*invoice.key), ValueOf(invoice));
    });
  });
}

using Transact = std::function<absl::Status(Env&, Consumer&, Producer&, const Records&)>;

// Reads `from`, and has begun a transaction whenever it calls `transact`.
void StartTransactor(Simulation& sim, const std::string& from, const Config& config,
                     const Transact& transact) {
  const std::string name = from + "-handler";
  const auto application = [=](Env& env) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer({{"transactional.id", name}}));
    KSIM_RETURN_IF_ERROR(producer->InitTransactions());
    const Reader reader{.topics = {from}, .config = {{"max.poll.records", "4"}}};
    return Consume(env, reader, [&](Consumer& consumer, const Records& records) {
      KSIM_RETURN_IF_ERROR(producer->BeginTransaction());
      return transact(env, consumer, *producer, records);
    });
  };
  sim.Start(name, application, config);
}

absl::Status CommitWithOffsets(Consumer& consumer, Producer& producer) {
  KSIM_RETURN_IF_ERROR(
      producer.SendOffsetsToTransaction(consumer.positions(), consumer.group_metadata()));
  return producer.CommitTransaction();
}

// Exactly once, with two seconds' work on each record.
Transact CopyTo(Simulation& sim, const std::string& topic) {
  sim.CreateTopic(topic, {.partitions = 2});
  return [=](Env& env, Consumer& consumer, Producer& producer, const Records& records) {
    for (const Record& record : records) {
      KSIM_RETURN_IF_ERROR(producer.Send({topic, record.key, record.value}));
      env.Sleep(absl::Seconds(2));
    }
    return CommitWithOffsets(consumer, producer);
  };
}

// Bare librdkafka keeps its epoch, so a commit that was retried and comes late ends the next
// transaction halfway. ksim's own preset takes a new epoch after a retry.
void LateEndTxnTearsTheNext(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartTransactor(sim, "orders",
                  {{"preset", fixed ? "ksim" : "librdkafka"},
                   {"enable.idempotence", "true"},
                   {"auto.offset.reset", "earliest"},
                   {"socket.timeout.ms", "2000"}},
                  CopyTo(sim, "invoices"));
}

// The output is committed in one step, and the input in another.
void OffsetsOutsideTheTransaction(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  sim.CreateTopic("invoices");
  StartTransactor(sim, "orders", {},
                  [=](Env& env, Consumer& consumer, Producer& producer, const Records& orders) {
                    for (const Record& order : orders)
                      KSIM_RETURN_IF_ERROR(SendInvoice(env, producer, order));
                    if (fixed) return CommitWithOffsets(consumer, producer);
                    KSIM_RETURN_IF_ERROR(producer.CommitTransaction());
                    return consumer.Commit();
                  });
}

// An abort takes the output back, but leaves the consumer where it was.
void AbortWithoutRewind(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  sim.CreateTopic("invoices");
  Dependency& prices = sim.Dependency("prices");
  StartTransactor(
      sim, "orders", {},
      [=, &prices](Env& env, Consumer& consumer, Producer& producer, const Records& orders) {
        for (const Record& order : orders) KSIM_RETURN_IF_ERROR(SendInvoice(env, producer, order));
        if (prices.Get(env, "tax").ok()) return CommitWithOffsets(consumer, producer);
        for (const Record& order : std::views::reverse(orders)) {
          if (fixed) KSIM_RETURN_IF_ERROR(consumer.Seek(order.topic_partition(), order.offset));
        }
        env.Sleep(absl::Seconds(1));
        return producer.AbortTransaction();
      });
}

// The second stage acts on what the first has aborted and then written again.
void ReadsAbortedRecords(Simulation& sim, bool fixed) {
  FeedOrders(sim);
  StartTransactor(sim, "orders", {}, CopyTo(sim, "invoices"));
  StartTransactor(sim, "invoices",
                  {{"isolation.level", fixed ? "read_committed" : "read_uncommitted"}},
                  CopyTo(sim, "receipts"));
}

}  // namespace

std::vector<Exhibit> ProducerBugs() {
  return {
      {"RetryHeadersOutgrowTheLimit", RetryHeadersOutgrowTheLimit},
      {"DeliveryFailureOnlyLogged", DeliveryFailureOnlyLogged},
      {"AcksOneLosesAtFailover", AcksOneLosesAtFailover},
      {"RetryReordersUpdates", RetryReordersUpdates},
      {"LateEndTxnTearsTheNext", LateEndTxnTearsTheNext},
      {"OffsetsOutsideTheTransaction", OffsetsOutsideTheTransaction},
      {"AbortWithoutRewind", AbortWithoutRewind},
      {"ReadsAbortedRecords", ReadsAbortedRecords},
  };
}

}  // namespace bug_zoo
