#include "streams/processor/task.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kafka/partitioner.h"
#include "streams/processor/commit_metadata.h"
#include "streams/state/abort.h"
#include "streams/windows.h"

namespace ksim::streams::internal {
namespace {

using Stage = BadRecord::Stage;

size_t SizeOf(const Record& record) {
  return sizeof(Record) + record.key.value_or("").size() + record.value.value_or("").size();
}

Offset NextToProcess(const Task::Input& input) {
  return input.empty() ? input.position : input.queue.front().offset;
}

std::string StoreNumber(const Store& store, std::string_view what) {
  return CommitMetadata::ShortName(absl::StrCat(store.spec().name, "/", what));
}

class Source final : public Node {
  void Process(const Element& element) override { Forward(element); }
};

}  // namespace

// Aborts pass through, so that each failure meets a handler once, at the node where it arose. They
// are also remembered, in case a processor on the way catches everything.
template <typename Work>
void Task::Handled(Stage stage, const std::string& node, const Work& work) {
  try {
    work();
  } catch (const Abort& abort) {
    aborted_.Update(abort.status);
  } catch (...) {
    uncommitted_output_ = true;
    aborted_.Update(
        Caught([&] { deployment_.HandleBadRecord({stage, name(), node, source_}, &output_); }));
  }
  if (aborted_.ok()) return;
  // A record that cannot be read has changed nothing.
  throw Abort{stage == Stage::kDeserialization ? std::exchange(aborted_, {}) : aborted_};
}

class Task::Sink final : public Node {
 public:
  Sink(Task& task, const NodeSpec& node)
      : task_(task),
        spec_(*node.sink),
        topic_(node.internal ? InternalTopic(task.deployment_.settings, spec_.topic)
                             : spec_.topic) {}

  void Process(const Element& element) override {
    if (element.key == nullptr && spec_.drops_null_keys) return;
    if (spec_.route) topic_ = spec_.route(element.key, element.value);
    task_.Handled(Stage::kProduction, name(), [&] { Send(element); });
  }

 private:
  void Send(const Element& element) {
    const std::optional<std::string> key = spec_.key.Encode(element.key);
    const std::optional<std::string> value = spec_.value.Encode(element.value);
    ProducerRecord record{topic_, key, value};
    if (element.headers != nullptr) record.headers = *element.headers;
    record.partition = ChoosePartition(element, key);
    record.timestamp = absl::FromUnixMillis(element.timestamp);
    task_.uncommitted_output_ = true;
    absl::Status status = task_.output_.Send(record, nullptr);
    if (status.ok()) return;
    const ErrorCode code = ErrorCodeOf(status);
    if (code != ErrorCode::kMessageTooLarge && code != ErrorCode::kInvalidArg) {
      throw Abort{std::move(status)};
    }
    throw std::invalid_argument(std::string(status.message()));
  }

  // Nothing, where the producer's own choice will do.
  std::optional<int32_t> ChoosePartition(const Element& element, NullableBytes key) {
    if (!spec_.partitioner && (!key || spec_.key.unhashed_bytes == 0)) return std::nullopt;
    const absl::StatusOr<int32_t> count = task_.output_.PartitionCount(topic_);
    AbortIfError(count.status());
    if (!spec_.partitioner) {
      return Murmur2Partition(key->substr(0, key->size() - spec_.key.unhashed_bytes), *count);
    }
    const int32_t chosen = spec_.partitioner(element.key, element.value, *count);
    if (chosen >= 0 && chosen < *count) return chosen;
    throw std::out_of_range(absl::StrCat("the partitioner chose partition ", chosen, " of ", topic_,
                                         ", which has ", *count));
  }

  Task& task_;
  const SinkSpec& spec_;
  std::string topic_;
};

absl::StatusOr<std::unique_ptr<Task>> Task::Open(Deployment& deployment, Output& output,
                                                 TaskId id) {
  auto task = std::make_unique<Task>(deployment, output, id);
  KSIM_RETURN_IF_ERROR(Caught([&] {
    for (const std::string& name : deployment.topology.subtopologies()[id.subtopology].stores) {
      task->stores_.push_back(deployment.directory->OpenStore(
          deployment.topology.graph().stores.at(name), id.partition));
      task->changelogs_.push_back(std::make_shared<ChangelogProgress>());
    }
  }));
  if (std::ranges::count(task->stores_, std::shared_ptr<Store>()) > 0) task.reset();
  return task;
}

Task::Task(Deployment& deployment, Output& output, TaskId id)
    : deployment_(deployment), output_(output), id_(id) {
  for (const TopicPartition& partition : deployment.layout.InputsOf(id)) {
    inputs_.push_back({partition, deployment.layout.sources.at(partition.topic).node});
  }
  std::ranges::stable_sort(inputs_, {}, &Input::source);
  ShareMemoryAmong(1);
  ++deployment_.counters.tasks;
}

Task::~Task() { --deployment_.counters.tasks; }

void Task::BuildNodes() {
  const std::vector<NodeSpec>& specs = deployment_.topology.graph().nodes;
  for (const NodeId id : deployment_.topology.subtopologies()[id_.subtopology].nodes) {
    const NodeSpec& spec = specs[id];
    nodes_[id] = spec.make   ? spec.make()
                 : spec.sink ? std::unique_ptr<Node>(std::make_unique<Sink>(*this, spec))
                             : std::make_unique<Source>();
  }
  for (const auto& [id, node] : nodes_) {
    std::vector<Node*> children;
    for (const NodeId child : specs[id].children) children.push_back(nodes_.at(child).get());
    node->Attach(*this, specs[id].name, specs[id].stores, std::move(children));
  }
}

absl::Status Task::Start(const Offsets& start) {
  for (Input& input : inputs_) {
    const OffsetAndMetadata& committed = start.at(input.partition);
    input.position = input.committed = committed.offset;
    const CommitMetadata metadata = CommitMetadata::Parse(committed.metadata);
    input.time = metadata.partition_time;
    stream_time_ = std::max(stream_time_, input.time);
    for (const auto& [name, number] : metadata.numbers) {
      int64_t& known = durable_.emplace(name, number).first->second;
      known = std::max(known, number);
    }
  }
  for (const std::shared_ptr<Store>& store : stores_) {
    if (auto time = durable_.extract(StoreNumber(*store, "time")))
      store->AdvanceTime(time.mapped());
    if (auto last = durable_.extract(StoreNumber(*store, "sequence"))) {
      store->sequence() = last.mapped();
    }
  }
  KSIM_RETURN_IF_ERROR(Caught([&] { BuildNodes(); }));
  return ForEachNode("start", &Node::Init);
}

absl::Status Task::Close() { return ForEachNode("close", &Node::Close); }

absl::Status Task::ForEachNode(std::string_view step, void (Node::*call)()) {
  for (const auto& [id, node] : nodes_) {
    const absl::Status status = Caught([&] { (*node.*call)(); });
    if (status.ok()) continue;
    return WithContext(status,
                       absl::StrCat("task ", name(), " cannot ", step, " node ", node->name()));
  }
  return absl::OkStatus();
}

void Task::Add(Record record) {
  Input* target = &inputs_.front();
  if (inputs_.size() > 1) {
    for (Input& input : inputs_) {
      input.end.reset();
      if (input.partition.topic == record.topic) target = &input;
    }
  }
  target->position = record.offset + 1;
  target->queued_bytes += SizeOf(record);
  target->queue.push_back(std::move(record));
}

void Task::Pop(Input& input) {
  input.queued_bytes -= SizeOf(input.queue.front());
  input.queue.pop_front();
  input.head.reset();
}

void Task::DecodeHead(Input& input) {
  const NodeSpec& node = deployment_.topology.graph().nodes[input.source];
  const SourceSpec& spec = *node.source;
  while (!input.head && !input.empty()) {
    const Record& record = input.queue.front();
    source_ = &record;
    Handled(Stage::kDeserialization, node.name, [&] {
      Input::Head head{spec.key.Decode(record.key), spec.value.Decode(record.value)};
      head.timestamp = spec.timestamp ? spec.timestamp(head.key.get(), head.value.get(), record)
                                      : ToMillis(record.timestamp);
      if (head.timestamp >= 0) {
        input.head = std::move(head);
      } else if (spec.timestamp) {
        CountDropped();
      } else {
        throw std::invalid_argument("the record has no timestamp");
      }
    });
    source_ = nullptr;
    if (!input.head) Pop(input);
  }
}

// KIP-695: wait for records that a broker already has, and then up to `max.task.idle.ms`.
bool Task::MayPassEmptyInputs() {
  const absl::Duration idle = deployment_.settings.max_task_idle;
  if (idle < absl::ZeroDuration() || std::ranges::none_of(inputs_, &Input::empty)) {
    idle_since_.reset();
    return true;
  }
  for (const Input& input : inputs_) {
    if (input.empty() && (!input.end || input.position < *input.end)) return false;
  }
  if (idle == absl::ZeroDuration()) return true;
  const absl::Duration now = env().Uptime();
  if (!idle_since_) idle_since_ = now;
  return now - *idle_since_ >= idle;
}

std::vector<Task::Input*> Task::InputsInDoubt() {
  std::vector<Input*> in_doubt;
  if (deployment_.settings.max_task_idle < absl::ZeroDuration()) return in_doubt;
  if (std::ranges::all_of(inputs_, &Input::empty)) return in_doubt;
  for (Input& input : inputs_) {
    if (input.empty() && !input.end) in_doubt.push_back(&input);
  }
  return in_doubt;
}

Task::Input* Task::NextInput() {
  Input* next = nullptr;
  for (Input& input : inputs_) {
    DecodeHead(input);
    if (input.head && (!next || input.head->timestamp < next->head->timestamp)) next = &input;
  }
  if (next == nullptr) idle_since_.reset();
  return next != nullptr && MayPassEmptyInputs() ? next : nullptr;
}

void Task::ProcessHead(Input& input) {
  const Input::Head& head = *input.head;
  input.time = std::max(input.time, head.timestamp);
  stream_time_ = std::max(stream_time_, input.time);
  intact_ = false;
  source_ = &input.queue.front();
  nodes_.at(input.source)
      ->Forward({head.key.get(), head.value.get(), head.timestamp, &source_->headers});
  source_ = nullptr;
  Pop(input);
  Punctuate(Clock::kStreamTime, stream_time_);
  if (cached_bytes_ > cache_limit_bytes_) FlushCaches();
  intact_ = true;
}

absl::StatusOr<int64_t> Task::Process(int64_t limit) {
  int64_t processed = 0;
  const absl::Status status = Caught([&] {
    while (processed < limit && (processed == 0 || !WantsCommitNow())) {
      Input* input = NextInput();
      if (input == nullptr) break;
      ProcessHead(*input);
      ++processed;
    }
  });
  deployment_.counters.processed += processed;
  KSIM_RETURN_IF_ERROR(status);
  return processed;
}

void Task::Deliver(Node& node, const Element& element) {
  Handled(Stage::kProcessing, node.name(), [&] { node.Process(element); });
}

void Task::OnBehalfOf(Node& node, const Record* source, const std::function<void()>& work) {
  const Record* outer = std::exchange(source_, source);
  Handled(Stage::kProcessing, node.name(), work);
  source_ = outer;
}

void Task::Schedule(std::shared_ptr<Punctuation> punctuation) {
  punctuations_.push_back(std::move(punctuation));
}

// Intervals that were missed give one call, and the schedule keeps its phase.
void Task::Punctuate(Clock clock, Millis now) {
  while (!punctuations_.empty()) {
    std::erase_if(punctuations_, [](const auto& punctuation) { return punctuation->cancelled; });
    Punctuation* next = nullptr;
    for (const std::shared_ptr<Punctuation>& punctuation : punctuations_) {
      if (punctuation->clock != clock || punctuation->due > now) continue;
      if (next == nullptr || punctuation->due < next->due) next = punctuation.get();
    }
    if (next == nullptr) return;
    next->due += ((now - next->due) / next->interval + 1) * next->interval;
    ++deployment_.counters.punctuations;
    OnBehalfOf(*next->node, nullptr, [&] { next->call(now); });
  }
}

absl::Status Task::PunctuateByWallClock() {
  if (punctuations_.empty()) return absl::OkStatus();
  return Caught([&] { Punctuate(Clock::kWallClock, ToMillis(env().Now())); });
}

std::optional<absl::Time> Task::NextWallClockPunctuation() const {
  std::optional<absl::Time> next;
  for (const std::shared_ptr<Punctuation>& punctuation : punctuations_) {
    if (punctuation->clock != Clock::kWallClock || punctuation->cancelled) continue;
    next = std::min(next.value_or(absl::InfiniteFuture()), absl::FromUnixMillis(punctuation->due));
  }
  return next;
}

std::shared_ptr<Store> Task::FindStore(std::string_view name) {
  for (const std::shared_ptr<Store>& store : stores_) {
    if (store->spec().name == name) return store;
  }
  if (IsGlobal(name)) return deployment_.global_stores.find(name)->second;
  throw std::invalid_argument(absl::StrCat("the task has no store \"", name, "\""));
}

bool Task::IsGlobal(std::string_view store) const {
  return deployment_.global_stores.contains(store);
}

Millis& Task::DurableTime(std::string_view name) {
  return durable_.emplace(CommitMetadata::ShortName(name), kNoTime).first->second;
}

// Parents come first, so what one cache gives to the next is flushed too.
void Task::FlushCaches() {
  if (cached_bytes_ == 0) return;
  for (const auto& [id, node] : nodes_) node->FlushCache();
  cached_bytes_ = 0;
}

void Task::ShareMemoryAmong(size_t tasks) {
  cache_limit_bytes_ = deployment_.settings.cache_bytes / tasks;
  uncommitted_limit_bytes_ = deployment_.settings.uncommitted_bytes / tasks;
}

bool Task::HasUncommittedWork() const {
  return uncommitted_output_ || commit_requested_ ||
         std::ranges::any_of(inputs_,
                             [](const Input& in) { return NextToProcess(in) != in.committed; }) ||
         std::ranges::any_of(stores_,
                             [](const auto& store) { return store->uncommitted_bytes() > 0; });
}

bool Task::WantsCommitNow() const {
  size_t bytes = 0;
  for (const std::shared_ptr<Store>& store : stores_) bytes += store->uncommitted_bytes();
  return commit_requested_ || bytes > uncommitted_limit_bytes_;
}

absl::Status Task::PrepareCommit() {
  return Caught([&] {
    FlushCaches();
    for (size_t i = 0; i < stores_.size(); ++i) {
      if (!stores_[i]->spec().options.logged) continue;
      const std::string topic = ChangelogTopic(deployment_.settings, stores_[i]->spec().name);
      stores_[i]->TakeChanges([&](std::string_view key, NullableBytes value, Millis timestamp) {
        AbortIfError(
            output_.Send({topic, key, value, {}, id_.partition, absl::FromUnixMillis(timestamp)},
                         [progress = changelogs_[i]](const absl::StatusOr<Delivery>& delivery) {
                           progress->status.Update(delivery.status());
                           if (delivery.ok()) progress->next = delivery->offset + 1;
                         }));
      });
    }
  });
}

Offsets Task::offsets() const {
  CommitMetadata metadata{.numbers = durable_};
  for (const std::shared_ptr<Store>& store : stores_) {
    if (store->time() != kNoTime) metadata.numbers[StoreNumber(*store, "time")] = store->time();
    if (store->sequence() > 0)
      metadata.numbers[StoreNumber(*store, "sequence")] = store->sequence();
  }
  for (size_t i = 0; i < stores_.size(); ++i) {
    const Checkpoint& checkpoint = stores_[i]->checkpoint();
    if (checkpoint.offsets.empty()) continue;
    metadata.numbers[CommitMetadata::EndOf(checkpoint.topic_id)] =
        changelogs_[i]->next.value_or(checkpoint.offsets.front());
  }
  Offsets offsets;
  for (const Input& input : inputs_) {
    metadata.partition_time = input.time;
    offsets[input.partition] = {NextToProcess(input), metadata.Serialize()};
  }
  return offsets;
}

absl::Status Task::CommitStores(std::optional<absl::Time> owned_at) {
  commit_requested_ = false;
  for (const auto& changelog : changelogs_) KSIM_RETURN_IF_ERROR(changelog->status);
  return Caught([&] {
    for (size_t i = 0; i < stores_.size(); ++i) {
      Checkpoint& checkpoint = stores_[i]->checkpoint();
      if (changelogs_[i]->next) checkpoint.offsets = {*changelogs_[i]->next};
      if (owned_at) checkpoint.current_at = ToMillis(*owned_at);
      stores_[i]->Commit();
    }
  });
}

void Task::MarkCommitted() {
  uncommitted_output_ = false;
  for (Input& input : inputs_) input.committed = NextToProcess(input);
}

std::vector<std::string> Task::DescribeHeld() {
  std::vector<std::string> lines;
  for (const auto& [id, node] : nodes_) {
    const std::string held = node->DescribeHeld();
    if (!held.empty())
      lines.push_back(absl::StrCat("task ", name(), ": ", node->name(), " ", held));
  }
  return lines;
}

}  // namespace ksim::streams::internal
