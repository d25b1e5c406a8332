#include "conformance/contract/trial.h"

#include <algorithm>
#include <exception>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace ksim::contract {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(100);
constexpr absl::Duration kPollTime = absl::Milliseconds(100);

// Kafka puts an id in the internal topic's partition that Java's String.hashCode gives.
size_t CoordinatorPartition(std::string_view id, size_t partitions) {
  uint32_t hash = 0;
  for (const char letter : id) hash = 31 * hash + static_cast<uint32_t>(letter);
  return static_cast<size_t>(std::abs(int64_t{static_cast<int32_t>(hash)})) % partitions;
}

void Append(Records& records, const Records& more) {
  records.insert(records.end(), more.begin(), more.end());
}

}  // namespace

Strings Values(const Records& records) {
  Strings values;
  for (const Record& record : records) values.emplace_back(record.value.value_or("null"));
  return values;
}

std::vector<Offset> OffsetsOf(const Records& records) {
  std::vector<Offset> offsets;
  for (const Record& record : records) offsets.push_back(record.offset);
  return offsets;
}

Strings Numbers(int count) {
  Strings numbers;
  for (int i = 0; i < count; ++i) numbers.push_back(absl::StrCat(i));
  return numbers;
}

Trial::Trial(const Case& entry, Env& env, Cluster& cluster)
    : Trial(*entry.stage, absl::StrCat(entry.area, "-", entry.name, "-", env.Random() % 1'000'000),
            env, cluster) {}

Trial::Trial(const Stage& stage, std::string name, Env& env, Cluster& cluster)
    : stage_(stage), name_(std::move(name)), env_(env), cluster_(cluster) {}

Admin& Trial::admin() {
  if (!admin_) admin_ = Ok(env_.NewAdmin());
  return *admin_;
}

void Trial::Do(Action action, BrokerId broker, Where where) {
  const Step step{action, broker};
  if (steps_taken_ == stage_.steps.size() || stage_.steps[steps_taken_++] != step) {
    Fail("this is not the stage's next step", where);
  }
  Ok(cluster_.Perform(step), where);
}

void Trial::Elsewhere(const std::function<void(Trial&)>& body) {
  std::exception_ptr failure;
  cluster_.RunElsewhere([&](Env& env) {
    try {
      Trial other(stage_, name_, env, cluster_);
      body(other);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void Trial::Await(const std::function<bool()>& condition, Where where) {
  const absl::Duration start = env_.Uptime();
  for (absl::Duration asked = start; !condition(); asked = env_.Uptime()) {
    if (asked - start > kPatience) Fail("the condition never came true", where);
    // A condition that polls has waited already.
    if (env_.Uptime() - asked < kPollTime / 2) env_.Sleep(kPollTime);
  }
}

void Trial::AwaitLog(std::string_view text, Where where) {
  Await(
      [&] {
        return std::ranges::any_of(cluster_.Logged(), [&](const std::string& line) {
          return absl::StrContains(line, text);
        });
      },
      where);
}

std::string Trial::CreateTopic(const TopicOptions& options, std::string_view suffix, Where where) {
  const std::string topic = absl::StrCat(name_, suffix);
  Ok(admin().CreateTopic(topic, options), where);
  Partitions partitions;
  const auto count = std::max<int64_t>({1, options.partitions, std::ssize(options.replicas)});
  for (int32_t i = 0; i < count; ++i) partitions.push_back({topic, i});
  Await([&] { return admin().ListOffsets(partitions, OffsetQuery::Latest()).ok(); }, where);
  Ok(cluster_.AwaitMetadata(topic), where);
  return topic;
}

PartitionDescription Trial::Describe() {
  const absl::StatusOr<TopicDescription> topic = admin().DescribeTopic(name_);
  return topic.ok() ? topic->partitions.at(0) : PartitionDescription{.leader = -2};
}

void Trial::AwaitLeader(BrokerId leader, Where where) {
  Await([&] { return Describe().leader == leader; }, where);
}

void Trial::AwaitIsr(const Brokers& sorted, Where where) {
  Await([&] { return std::ranges::is_permutation(Describe().in_sync_replicas, sorted); }, where);
}

void Trial::AwaitOffset(OffsetQuery query, Offset offset, Where where) {
  Await([&] { return OffsetAt(query, where) == offset; }, where);
}

Offset Trial::OffsetAt(OffsetQuery query, Where where) {
  return Ok(admin().ListOffsets({partition()}, query), where).at(partition());
}

Offset Trial::CommittedOffset(Where where) {
  const Offsets offsets = Ok(admin().ListGroupOffsets(name_), where);
  return offsets.contains(partition()) ? offsets.at(partition()).offset : -1;
}

std::string Trial::IdCoordinatedBy(BrokerId broker, const std::string& internal_topic) {
  // Kafka creates each internal topic when it is first needed.
  CommittedOffset();
  Ok(NewProducer({{"transactional.id", name_}})->InitTransactions());
  std::string id;
  Await([&] {
    const absl::StatusOr<TopicDescription> topic = admin().DescribeTopic(internal_topic);
    for (char letter = 'a'; topic.ok() && letter <= 'z'; ++letter) {
      id = name_ + letter;
      const size_t index = CoordinatorPartition(id, topic->partitions.size());
      if (topic->partitions[index].leader == broker) return true;
    }
    return false;
  });
  return id;
}

Owned<Producer> Trial::NewProducer(const Config& config, Where where) {
  return Ok(env_.NewProducer(config), where);
}

Owned<Producer> Trial::BeginTransaction(const Config& config, Where where) {
  Owned<Producer> producer = NewProducer(Merged({{"transactional.id", name_}}, config), where);
  Ok(producer->InitTransactions(), where);
  Ok(producer->BeginTransaction(), where);
  return producer;
}

Owned<Consumer> Trial::NewConsumer(const Config& config, Where where) {
  return Ok(
      env_.NewConsumer(Merged({{"group.id", name_}, {"enable.auto.commit", "false"}}, config)),
      where);
}

Owned<Consumer> Trial::NewAssigned(const Config& config, Where where) {
  Owned<Consumer> consumer = NewConsumer(config, where);
  Ok(consumer->Assign({partition()}), where);
  return consumer;
}

Owned<Consumer> Trial::NewReader(const Config& config, Where where) {
  return NewAssigned(Merged({{"group.id", ""}}, config), where);
}

void Trial::Write(Producer& producer, const Strings& values, int32_t index, Where where) {
  for (const std::string& value : values) {
    Ok(producer.Send({.topic = name_, .value = value, .partition = index}), where);
  }
  Ok(producer.Flush(kPatience), where);
}

void Trial::Write(const Strings& values, int32_t index, Where where) {
  Write(*NewProducer({}, where), values, index, where);
}

void Trial::Fill(const Strings& values, Where where) {
  CreateTopic({}, "", where);
  Write(values, 0, where);
}

absl::StatusOr<Delivery> Trial::Send(Producer& producer, std::string_view value) {
  return producer.SendAndWait({.topic = name_, .value = value, .partition = 0});
}

Records Trial::Read(Consumer& consumer, size_t count, Where where) {
  Records records;
  Await(
      [&] {
        for (Records more; records.size() < count; Append(records, more)) {
          more = Ok(consumer.Poll(kPollTime), where);
          if (more.empty()) return false;
        }
        return true;
      },
      where);
  return records;
}

Records Trial::ReadTo(Consumer& consumer, Offset end, Where where) {
  Records records;
  Await(
      [&] {
        Append(records, Ok(consumer.Poll(kPollTime), where));
        return consumer.Position(partition()).value_or(0) >= end;
      },
      where);
  return records;
}

Records Trial::ReadAll(const Config& config, Where where) {
  const bool committed = !config.contains("isolation.level");
  const Offset end = OffsetAt(committed ? OffsetQuery::LastStable() : OffsetQuery::Latest(), where);
  return ReadTo(*NewReader(config, where), end, where);
}

absl::Status Trial::AwaitPollError(Consumer& consumer, Where where) {
  absl::Status status;
  Await(
      [&] {
        const absl::StatusOr<Records> records = consumer.Poll(kPollTime);
        if (records.ok()) Equal(Values(*records), {}, where);
        status = records.status();
        return !status.ok();
      },
      where);
  return status;
}

void Trial::ExpectSilence(Consumer& consumer, Where where) {
  Equal(Values(Ok(consumer.Poll(absl::Seconds(1)), where)), {}, where);
}

}  // namespace ksim::contract
