// Holds a table's updates back in a store, and forwards only the last of each key.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "streams/dsl/wiring.h"
#include "streams/state/store.h"

namespace ksim::streams::internal {
namespace {

// The value of a row in the store.
struct Withheld {
  static Withheld Parse(std::string_view bytes) {
    ByteReader reader(bytes);
    return {reader.Number(), reader.Field(), reader.Field(), reader.RestAsHeaders()};
  }

  Millis due;
  NullableBytes prior;  // The last value that was forwarded.
  NullableBytes value;
  Headers headers;
};

struct Suppression {
  std::string store;
  Codec key;
  Codec value;
  std::function<Millis(Ref key)> closing_time;  // Null with a time limit.
  Millis time_limit;
  size_t max_records;
};

class SuppressNode final : public Node {
 public:
  explicit SuppressNode(Suppression plan) : plan_(std::move(plan)) {}

  void Init() override {
    store_ = task().FindStore(plan_.store);
    store_->Scan({}, [&](std::string_view key, const Row& row) {
      queue_.emplace(Withheld::Parse(row.value).due, key);
      return true;
    });
  }

  void Process(const Element& in) override {
    store_->AdvanceTime(in.timestamp);
    Hold(in);
    while (!queue_.empty() &&
           (queue_.begin()->first <= store_->time() || queue_.size() > plan_.max_records)) {
      Release(queue_.extract(queue_.begin()).value().second);
    }
  }

  std::string DescribeHeld() override {
    if (queue_.empty()) return "";
    return absl::StrCat("holds ", queue_.size(), " results, the first until stream time ",
                        queue_.begin()->first, " ms, and has seen ", store_->time(), " ms");
  }

 private:
  void Hold(const Element& in) {
    const std::string key = plan_.key.encode(in.key);
    Millis due = plan_.closing_time ? plan_.closing_time(in.key) : in.timestamp + plan_.time_limit;
    std::optional<std::string> prior;
    if (const std::optional<Row> row = store_->Get(key)) {
      const Withheld earlier = Withheld::Parse(row->value);
      due = earlier.due;
      prior = earlier.prior;
    } else {
      prior = plan_.value.Encode(in.old_value);
    }
    std::string bytes = WithNumber("", due);
    AppendField(bytes, prior);
    AppendField(bytes, plan_.value.Encode(in.value));
    AppendHeaders(bytes, in.headers);
    store_->Put(key, bytes, in.timestamp);
    queue_.emplace(due, key);
  }

  void Release(const std::string& key) {
    const Row row = store_->Get(key).value();
    store_->Put(key, std::nullopt, row.timestamp);
    const Withheld held = Withheld::Parse(row.value);
    // Nobody has seen a window's earlier results, so there is nothing for a tombstone to delete.
    if (plan_.closing_time && !held.value) return;
    Forward({plan_.key.decode(key).get(), plan_.value.Decode(held.value).get(), row.timestamp,
             &held.headers, plan_.value.Decode(held.prior).get()});
  }

  const Suppression plan_;
  std::shared_ptr<Store> store_;
  std::set<std::pair<Millis, std::string>> queue_;  // Due times and keys.
};

// A reader sees a row as it was last forwarded.
View SuppressedView(View parent, const Suppression& plan) {
  parent.stores.push_back(plan.store);
  parent.open = [plan, open = parent.open](TaskContext& task) -> Getter {
    return [plan, get = open(task), store = task.FindStore(plan.store)](Ref key, Millis as_of) {
      const std::optional<Row> row = store->Get(plan.key.encode(key));
      return row ? Lookup{plan.value.Decode(Withheld::Parse(row->value).prior)} : get(key, as_of);
    };
  };
  return parent;
}

}  // namespace

TableFlow AddSuppression(const TableFlow& in, const Suppressed& suppressed) {
  Graph& graph = *in.graph;
  const Suppression plan{suppressed.name.empty() ? graph.NewName("KTABLE-SUPPRESS-STATE-STORE")
                                                 : suppressed.name + "-store",
                         in.key,
                         in.value,
                         suppressed.time_limit ? nullptr : in.closing_time,
                         ToMillis(suppressed.time_limit.value_or(absl::ZeroDuration())),
                         suppressed.max_records};
  const auto refuse = [&](std::string_view why) {
    graph.Refuse(absl::StrCat("the suppression in ", plan.store, " ", why));
  };
  if (in.versioned) refuse("cannot follow a versioned table");
  if (plan.time_limit < 0) refuse("has a negative time limit");
  if (!suppressed.time_limit && !in.closing_time) refuse("has no windows, so needs a time limit");
  if (!suppressed.time_limit && suppressed.max_records != Suppressed().max_records) {
    refuse("gives final results, so cannot emit early at max_records");
  }

  in.ask_for_old_values(/*insist=*/true);
  graph.AddStore({.name = plan.store,
                  .key = in.key,
                  .value = in.value.usable() ? CodecOf<std::string>() : in.value});
  TableFlow out = in;
  out.node = AddNode(in, "KTABLE-SUPPRESS", FactoryOf<SuppressNode>(plan), {plan.store}).node;
  out.view = [plan, view = in.view] { return SuppressedView(view(), plan); };
  return out;
}

}  // namespace ksim::streams::internal
