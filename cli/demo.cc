#include "cli/demo.h"

#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/narrator.h"
#include "examples/word_count/word_count.h"
#include "fault/fault.h"
#include "fmt/format.h"
#include "streams/streams.h"

namespace ksim::cli {
namespace {

using Totals = std::map<std::string, int64_t>;

void Require(bool holds, std::string_view claim) {
  if (!holds) throw SimulationError(fmt::format("the demo expected that {}", claim));
}

Totals LatestTotals(const Topic& topic) {
  const streams::Serde<int64_t> serde = streams::DefaultSerde<int64_t>::Get();
  Totals totals;
  for (const Record& record : topic.Records())
    totals[std::string(record.key.value())] = serde.deserialize(record.value.value()).value();
  return totals;
}

std::string Show(const Totals& totals) {
  return absl::StrJoin(totals, ", ", absl::PairFormatter("="));
}

void Outage(Simulation& sim, std::ostream& out) {
  Say(out, "1. ",
      "An outage. A word count, with its state in RocksDB, loses Kafka for four minutes. Two more "
      "lines are written meanwhile.");
  const std::vector<TestRecord> before = {{.value = "kafka is up"}, {.value = "kafka is fine"}};
  const std::vector<TestRecord> during = {{.value = "kafka is down"}, {.value = "still down"}};
  const Topic counts = sim.CreateTopic(word_count::kOutputTopic);
  Narrator narrator(sim.history(), word_count::kInputTopic, "streams-wordcount");
  const Topic lines = sim.CreateTopic(word_count::kInputTopic).Produce(before);
  Process& app = sim.Start("word-count", word_count::WordCount());
  sim.Settle();
  sim.Inject(fault::Outage().For(absl::Minutes(4)));
  lines.Produce(during);
  sim.Settle();
  narrator.Tell(out);

  Totals expected;
  for (const std::string& line : lines.Values()) {
    for (const std::string_view word : absl::StrSplit(line, ' ')) ++expected[std::string(word)];
  }
  Require(
      lines.Values().size() == before.size() + during.size() && LatestTotals(counts) == expected,
      "every word is counted once");
  Require(app.restarts() == 0 && sim.Stop(app).ok(), "the word count rides out the outage");
  Say(out, "   ", fmt::format("Nothing is lost: {}.", Show(LatestTotals(counts))));
}

// Charges each order at the bank, and commits after each poll.
absl::Status Billing(Env& env, Dependency& bank) {
  KSIM_ASSIGN_OR_RETURN(auto consumer,
                        env.NewConsumer({{"group.id", "billing"}, {"max.poll.records", "3"}}));
  KSIM_RETURN_IF_ERROR(consumer->Subscribe({"orders"}));
  while (!env.stopping()) {
    KSIM_ASSIGN_OR_RETURN(const std::vector<Record> orders, consumer->Poll(absl::Seconds(1)));
    for (const Record& order : orders)
      KSIM_RETURN_IF_ERROR(bank.Call(env, std::to_string(order.offset)));
    KSIM_RETURN_IF_ERROR(consumer->Commit());
  }
  return absl::OkStatus();
}

void CommitRace(Simulation& sim, std::ostream& out) {
  Say(out, "2. ",
      "A commit race. A consumer charges orders, and dies between charging and committing.");
  Narrator narrator(sim.history(), "orders", "billing");
  sim.CreateTopic("orders").Produce(std::vector<TestRecord>(5, {.value = "an order"}));
  Dependency& bank = sim.Dependency("bank");
  const Application billing = [&bank](Env& env) { return Billing(env, bank); };
  Process& first = sim.Start("billing-1", billing);
  const fault::Handle& kill =
      sim.Inject(fault::Kill(first).Before(fault::Match(Request::kOffsetCommit).Nth(2)));
  sim.RunUntil([&] { return kill.fired(); });
  const Offset committed = sim.CommittedOffset("billing", {"orders", 0}).value_or(0);
  const std::vector<std::string> uncommitted(bank.effects().begin() + committed,
                                             bank.effects().end());
  Process& successor = sim.Start("billing-2", billing);
  sim.Settle();
  narrator.Tell(out);

  std::map<std::string, int> charges;
  std::vector<std::string> twice;
  for (const std::string& order : bank.effects()) {
    if (++charges[order] > 1) twice.push_back(order);
  }
  Require(!twice.empty() && twice == uncommitted && sim.Stop(successor).ok(),
          "exactly the uncommitted orders are repeated");
  Say(out, "   ",
      fmt::format("The bank was charged twice for offsets {}: exactly those past the last commit.",
                  absl::StrJoin(twice, " and ")));
}

streams::Topology Balances() {
  streams::Builder builder;
  builder.Stream<std::string, int64_t>("payments")
      .GroupByKey()
      .Reduce([](int64_t balance, int64_t payment) { return balance + payment; },
              {.name = "balances"})
      .ToStream()
      .To("balances");
  return builder.Build();
}

void PoisonPill(Simulation& sim, std::ostream& out) {
  Say(out, "3. ",
      "A poison pill. A stream application sums payments, and one of them is not a number.");
  const auto amount = streams::DefaultSerde<int64_t>::Get().serialize;
  const Topic balances = sim.CreateTopic("balances");
  const Topic dead_letters = sim.CreateTopic("dead-letters");
  Narrator narrator(sim.history(), "payments", "ledger");
  const Topic payments =
      sim.CreateTopic("payments").Produce({{"a", amount(10)}, {"b", amount(20)}});
  const Config config = {{"application.id", "ledger"}};
  Process& ledger = sim.Start("ledger", streams::AsApplication(Balances(), config));
  sim.Settle();
  payments.Produce({{"a", "ten"}, {"a", amount(5)}});
  sim.Settle();
  const absl::Status first_failure = ledger.status();
  ledger.Restart();
  sim.Settle();
  Require(!first_failure.ok() && ledger.status() == first_failure,
          "each start fails at the same record");

  const Config forgiving = {{"deserialization.exception.handler", "resume"},
                            {"errors.dead.letter.queue.topic.name", dead_letters.name()}};
  Process& mended = sim.Start("ledger-with-dead-letters",
                              streams::AsApplication(Balances(), Merged(config, forgiving)));
  sim.Settle();
  narrator.Tell(out);

  const std::vector<Record> letters = dead_letters.Records();
  Require(letters.size() == 1 && LatestTotals(balances) == Totals{{"a", 15}, {"b", 20}} &&
              sim.Stop(mended).ok(),
          "only the pill is set aside");
  Say(out, "   ",
      fmt::format("Offset {} (\"{}\") is now in {}, and the rest is summed: {}.",
                  letters[0].FindHeader("__streams.errors.offset")->value.value(),
                  letters[0].value.value(), dead_letters.name(), Show(LatestTotals(balances))));
}

}  // namespace

void RunDemo(Simulation& sim, std::ostream& out) {
  for (const auto story : {Outage, CommitRace, PoisonPill}) {
    story(sim, out);
    out << "\n";
  }
  Say(out, "",
      fmt::format("That was {} of virtual time, in {} events.",
                  absl::FormatDuration(absl::Trunc(sim.now(), absl::Seconds(1))),
                  sim.history().events().size()));
}

}  // namespace ksim::cli
