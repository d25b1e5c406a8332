#include "bench/search_jobs.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "examples/word_count/word_count.h"
#include "testdriver/stores.h"

namespace ksim::bench {
namespace {

constexpr int kWords = 200;
const TopicOptions kFourPartitions{.partitions = 4};

// Some are common, and some come once.
std::string Word(int index) { return absl::StrCat("w", index * index % 61 / (1 + index % 3)); }

void FeedNumbered(Simulation& sim, const std::string& topic, int count) {
  std::vector<TestRecord> records;
  records.reserve(count);
  for (int index = 0; index < count; ++index)
    records.push_back({Word(index), absl::StrCat(topic, index)});
  sim.CreateTopic(topic, kFourPartitions).Feed(records);
}

// In transactions if its settings have a transactional.id, and otherwise at least once.
absl::Status Copy(Env& env, const std::string& from, const std::vector<std::string>& to,
                  bool transactional) {
  KSIM_ASSIGN_OR_RETURN(auto producer, env.NewProducer());
  if (transactional) KSIM_RETURN_IF_ERROR(producer->InitTransactions());
  KSIM_ASSIGN_OR_RETURN(auto consumer,
                        env.NewConsumer({{"group.id", to[0]}, {"enable.auto.commit", "false"}}));
  KSIM_RETURN_IF_ERROR(consumer->Subscribe({from}));
  while (!env.stopping()) {
    KSIM_ASSIGN_OR_RETURN(const auto records, consumer->Poll(absl::Seconds(1)));
    if (records.empty()) continue;
    if (transactional) KSIM_RETURN_IF_ERROR(producer->BeginTransaction());
    for (const std::string& topic : to) {
      for (const Record& record : records)
        KSIM_RETURN_IF_ERROR(producer->Send({topic, record.key, record.value}));
    }
    KSIM_RETURN_IF_ERROR(transactional ? producer->SendOffsetsToTransaction(
                                             consumer->positions(), consumer->group_metadata())
                                       : producer->Flush());
    KSIM_RETURN_IF_ERROR(transactional ? producer->CommitTransaction() : consumer->Commit());
  }
  return absl::OkStatus();
}

void StartCopiers(Simulation& sim, const std::string& from, const std::vector<std::string>& to,
                  bool transactional, Config config = {}) {
  for (const std::string& topic : to) sim.CreateTopic(topic, kFourPartitions);
  for (const char* instance : {"-1", "-2"}) {
    const std::string name = to[0] + instance;
    if (transactional) config["transactional.id"] = name;
    sim.Start(name, [=](Env& env) { return Copy(env, from, to, transactional); }, config);
  }
}

}  // namespace

void WordCount(Simulation& sim) {
  constexpr int kWordsOfALine = 5;
  std::vector<TestRecord> lines;
  for (int index = 0; index < kWords; ++index) {
    if (index % kWordsOfALine == 0) lines.push_back({.value = "", .partition = lines.size() % 4});
    absl::StrAppend(&*lines.back().value, Word(index), " ");
  }
  sim.CreateTopic(word_count::kOutputTopic, kFourPartitions);
  sim.CreateTopic(word_count::kInputTopic, kFourPartitions).Feed(lines);
  StartStreams(sim, {"counter-1", "counter-2"}, word_count::OnTheDsl(),
               word_count::WithDefaults({{"processing.guarantee", "exactly_once_v2"}}));
}

void PlainLoop(Simulation& sim) {
  FeedNumbered(sim, "words", kWords);
  StartCopiers(sim, "words", {"copies"}, /*transactional=*/true);
}

void WindowedJoin(Simulation& sim) {
  sim.CreateTopic("matches", kFourPartitions);
  FeedNumbered(sim, "views", 50);
  FeedNumbered(sim, "clicks", 40);
  streams::Builder builder;
  builder.Stream<std::string, std::string>("views")
      .Join(builder.Stream<std::string, std::string>("clicks"),
            [](const std::string& view, const std::string& click) { return view + " " + click; },
            {absl::Seconds(15), absl::Seconds(15), absl::Hours(1)})
      .To("matches");
  StartStreams(sim, {"joiner-1", "joiner-2"}, builder.Build(), {{"application.id", "join"}});
}

void Cluster(Simulation& sim) {
  FeedNumbered(sim, "input", 60);
  StartCopiers(sim, "input", {"left", "right"}, /*transactional=*/true,
               {{"transaction.timeout.ms", "10000"}, {"session.timeout.ms", "10000"}});
  StartCopiers(sim, "left", {"mirror"}, /*transactional=*/false,
               {{"group.protocol", "consumer"}, {"linger.ms", "0"}, {"batch.num.messages", "1"}});
}

}  // namespace ksim::bench
