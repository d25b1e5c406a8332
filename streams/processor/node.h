// One operator of one task. Records pass from node to node by plain calls, depth first.

#ifndef STREAMS_PROCESSOR_NODE_H_
#define STREAMS_PROCESSOR_NODE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kafka/env.h"
#include "streams/bytes.h"
#include "streams/serde.h"

namespace ksim::streams {

enum class Clock : uint8_t { kStreamTime, kWallClock };

namespace internal {

class Node;
class Store;

// A record between nodes. It owns nothing: what it points to lasts for the call.
struct Element {
  Element WithValue(Ref new_value) const { return {key, new_value, timestamp, headers}; }

  Ref key = nullptr;
  Ref value = nullptr;
  Millis timestamp = 0;
  const Headers* headers = nullptr;  // Null for none.

  // For a table's updates: the value that this one replaces, if a later node asked for it, and
  // whether a versioned store holds no newer one.
  Ref old_value = nullptr;
  bool latest = true;
  // For a node with several inputs that it must tell apart: from which this came.
  size_t input = 0;
};

struct Punctuation {
  Node* node;
  Clock clock;
  Millis interval;
  Millis due;
  std::function<void(Millis)> call;
  bool cancelled = false;
};

// What a node may ask of its task.
class TaskContext {
 public:
  virtual ~TaskContext() = default;

  virtual Env& env() = 0;
  virtual std::string name() const = 0;
  virtual int32_t partition() const = 0;
  virtual Millis stream_time() const = 0;
  // The record being processed, as it was read. Null in a punctuator.
  virtual const Record* source() const = 0;

  // Runs `node` on `element`, and gives its failure to the handlers.
  virtual void Deliver(Node& node, const Element& element) = 0;
  // Runs `work` for `node` as though `source` were being processed.
  virtual void OnBehalfOf(Node& node, const Record* source, const std::function<void()>& work) = 0;

  // One of the task's stores, or a global one. Throws std::invalid_argument for any other.
  virtual std::shared_ptr<Store> FindStore(std::string_view name) = 0;
  virtual bool IsGlobal(std::string_view store) const = 0;
  // A time that starts at kNoTime, and is committed with the task's offsets.
  virtual Millis& DurableTime(std::string_view name) = 0;

  virtual void Schedule(std::shared_ptr<Punctuation> punctuation) = 0;
  virtual void RequestCommit() = 0;
  virtual void CountDropped() = 0;
  virtual bool caching() const = 0;
  virtual void CountCached(size_t bytes) = 0;
};

class Node {
 public:
  virtual ~Node() = default;

  void Attach(TaskContext& task, const std::string& name, const std::vector<std::string>& stores,
              std::vector<Node*> children) {
    task_ = &task;
    name_ = &name;
    stores_ = &stores;
    children_ = std::move(children);
  }

  // Once the task's stores are restored.
  virtual void Init() {}
  virtual void Process(const Element& element) = 0;
  // Forwards the updates that the record cache has held back.
  virtual void FlushCache() {}
  // After the task's last commit here; not after a failure.
  virtual void Close() {}
  // If results are held back until a later stream time, says which.
  virtual std::string DescribeHeld() { return ""; }

  TaskContext& task() const { return *task_; }
  const std::string& name() const { return *name_; }
  const std::vector<std::string>& stores() const { return *stores_; }
  const std::vector<Node*>& children() const { return children_; }

  void Forward(const Element& element) const {
    for (Node* child : children_) task_->Deliver(*child, element);
  }

 private:
  TaskContext* task_ = nullptr;
  const std::string* name_ = nullptr;
  const std::vector<std::string>* stores_ = nullptr;
  std::vector<Node*> children_;
};

}  // namespace internal
}  // namespace ksim::streams

#endif  // STREAMS_PROCESSOR_NODE_H_
