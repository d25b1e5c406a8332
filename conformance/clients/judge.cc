// Runs an outside client against three brokers, kills the broker that it depends on, and checks the
// cluster's state afterwards.
//
//   judge [--no-offsets] [--spare-coordinators] COMMAND...
//
// COMMAND runs three times, with two more arguments: a task and the bootstrap address.
//   produce   writes the values 0 to 59 to the topic "plain", ten at a time, over all partitions.
//   transact  writes them to "atomic" in six transactions, and one value in a transaction that it
//             aborts. Each transaction commits its last value + 1 for the group "copier" on
//             plain/0.
//   consume   reads both topics as "readers" under read_committed, printing TOPIC:VALUE lines and
//             committing, until it has seen all 120.
// --no-offsets excuses the commits for "copier". Under --spare-coordinators, a partition's leader
// dies during the transactions, in place of their coordinator.

#include <algorithm>
#include <array>
#include <cstdio>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "fault/fault.h"
#include "sim/wire/ports.h"

namespace ksim {
namespace {

constexpr int kValues = 60;

void Require(bool holds, const std::string& promise) {
  if (!holds) throw SimulationError("it is not so that " + promise);
}

std::set<std::string> Numbered(std::string_view prefix) {
  std::set<std::string> values;
  for (int value = 0; value < kValues; ++value) values.insert(absl::StrCat(prefix, value));
  return values;
}

// Returns what the command printed, if it succeeded.
std::optional<std::string> RunCommand(const std::vector<std::string>& words) {
  const std::string line = absl::StrJoin(words, " ", [](std::string* out, const std::string& word) {
    absl::StrAppend(out, "'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
  });
  FILE* output = popen(("timeout 90 " + line).c_str(), "r");  // NOLINT(bugprone-command-processor)
  if (output == nullptr) return std::nullopt;
  std::string printed;
  for (int letter = 0; (letter = fgetc(output)) != EOF;) printed += static_cast<char>(letter);
  return pclose(output) == 0 ? std::optional(printed) : std::nullopt;
}

class Judge {
 public:
  explicit Judge(std::vector<std::string> arguments) : command_(std::move(arguments)) {
    spare_coordinators_ = std::erase(command_, "--spare-coordinators") > 0;
    no_offsets_ = std::erase(command_, "--no-offsets") > 0;
    // So that both kinds of coordinator exist, and can be picked as victims.
    const absl::Status ready = sim_.Run([](Env& env) {
      env.NewAdmin().value()->ListGroupOffsets("any").IgnoreError();
      return env.NewProducer({{"transactional.id", "any"}}).value()->InitTransactions();
    });
    Require(ready.ok(), "the cluster starts");
  }

  void Run() {
    Task("produce", CrashAtFirstWrite(plain_.Describe(0).leader));
    CheckHoldsEachValue(plain_);

    const Broker coordinator = sim_.TransactionCoordinator("writer");
    BrokerId bystander = 1;
    while (bystander == coordinator.id() || bystander == sim_.GroupCoordinator("copier").id())
      ++bystander;
    Task("transact", spare_coordinators_ ? CrashAtFirstWrite(bystander)
                                         : fault::Crash(coordinator).After(Request::kEndTxn));
    CheckHoldsEachValue(atomic_);
    Require(no_offsets_ || sim_.CommittedOffset("copier", {"plain", 0}) == kValues,
            "the last transaction's offset is committed");

    const std::string printed = Task(
        "consume", fault::Crash(sim_.GroupCoordinator("readers")).After(Request::kOffsetCommit));
    std::set<std::string> expected = Numbered("plain:");
    expected.merge(Numbered("atomic:"));
    const std::set<std::string> seen = absl::StrSplit(printed, '\n', absl::SkipEmpty());
    Require(seen == expected, "the group read each committed value and no other");
    for (const Topic& topic : {plain_, atomic_}) {
      for (const Record& record : topic.Records()) {
        const bool behind =
            sim_.CommittedOffset("readers", {topic.name(), record.partition}) <= record.offset;
        Require(!behind, "the group committed what it read");
      }
    }
  }

 private:
  fault::Fault CrashAtFirstWrite(BrokerId id) {
    const Broker broker = sim_.broker(id);
    return fault::Crash(broker).After(fault::Match(Request::kProduce).To(broker));
  }

  // The victim dies before it can reply, and stays dead until the task is done.
  std::string Task(const std::string& task, const fault::Fault& fault) {
    fault::Handle& crash = sim_.Inject(fault);
    std::vector<std::string> words = command_;
    words.insert(words.end(), {task, ports_.bootstrap_servers()});
    std::optional<std::string> printed;
    ports_.ServeWhile([&] { printed = RunCommand(words); });
    Require(printed.has_value(), absl::StrCat("the client can ", task));
    Require(crash.fired(), absl::StrCat("a broker died during \"", task, "\""));
    crash.Heal();
    sim_.RunUntil([&] { return IsBalanced(plain_) && IsBalanced(atomic_); });
    return printed.value_or("");
  }

  static bool IsBalanced(const Topic& topic) {
    return std::ranges::all_of(std::array{0, 1, 2}, [&](int32_t index) {
      const PartitionDescription partition = topic.Describe(index);
      return partition.leader == partition.replicas[0] && partition.in_sync_replicas.size() == 3;
    });
  }

  static void CheckHoldsEachValue(const Topic& topic) {
    const std::vector<std::string> values = topic.Values();
    Require(std::set(values.begin(), values.end()) == Numbered(""),
            topic.name() + " holds each value");
    Require(values.size() == kValues, topic.name() + " holds no value twice");
  }

  std::vector<std::string> command_;
  bool spare_coordinators_;
  bool no_offsets_;
  Simulation sim_{{.broker_config = {{"broker.heartbeat.interval.ms", "500"},
                                     {"broker.session.timeout.ms", "2000"},
                                     {"group.initial.rebalance.delay.ms", "0"},
                                     {"leader.imbalance.check.interval.seconds", "1"}},
                   .real_time = true}};
  Topic plain_ = sim_.CreateTopic("plain", {.partitions = 3});
  Topic atomic_ = sim_.CreateTopic("atomic", {.partitions = 3});
  Ports ports_{sim_};
};

}  // namespace
}  // namespace ksim

int main(int argc, char** argv) {
  try {
    ksim::Judge({argv + 1, argv + argc}).Run();
  } catch (const ksim::SimulationError& error) {
    std::cerr << "judge: " << error.what() << "\n";
    return 1;
  }
}
