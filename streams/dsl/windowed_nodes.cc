#include "streams/dsl/windowed_nodes.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "streams/state/timed_store.h"

namespace ksim::streams::internal {
namespace {

struct Windows {
  Millis size = 0;  // For sessions, the gap.
  Millis advance = 1;
  Millis grace = 0;
  // A window is closed once the time is this far past its Slot::time.
  Millis closes_after = 0;
  bool sessions = false;
  Emit emit = Emit::kOnUpdate;
  WindowedKeys keys{};
};

class WindowedNode : public TableNode {
 public:
  WindowedNode(std::shared_ptr<const TableState> state, Windows windows, Aggregator aggregator)
      : TableNode(std::move(state)), windows_(windows), aggregator_(std::move(aggregator)) {}

  void Init() final {
    TableNode::Init();
    // As in Java, each input of a cogroup has a time of its own.
    for (size_t input = 0; input < aggregator_.add.size(); ++input) {
      times_.push_back(&task().DurableTime(absl::StrCat(state().store.name, "/input", input)));
    }
    if (windows_.emit == Emit::kOnClose) {
      emitted_through_ = &task().DurableTime(absl::StrCat(state().store.name, "/emitted"));
    }
  }

  void Process(const Element& in) final {
    if (in.key == nullptr || (in.value == nullptr && !TakesNullValues())) {
      return task().CountDropped();
    }
    Millis& time = *times_[in.input];
    time = std::max(time, in.timestamp);
    closed_through_ = time - windows_.closes_after;
    Aggregate(in, state().store.key.encode(in.key));
    if (emitted_through_ != nullptr) EmitClosed(in, *std::ranges::min(times_, {}, Deref));
  }

  std::string DescribeHeld() final {
    std::string held;
    if (emitted_through_ == nullptr) return held;
    rows().ScanByTime(
        {.from = *emitted_through_ + 1}, [&](std::string_view, Slot slot, const Row&) {
          held = absl::StrCat("holds window ", ToString(WindowAt(slot)), " until stream time ",
                              slot.time + windows_.closes_after, " ms, and has seen ", *times_[0],
                              " ms");
          return false;
        });
    return held;
  }

 protected:
  virtual bool TakesNullValues() const { return true; }
  virtual void Aggregate(const Element& in, const std::string& key) = 0;

  const Windows& windows() const { return windows_; }
  const Aggregator& aggregator() const { return aggregator_; }
  WindowedStore& rows() const { return static_cast<WindowedStore&>(store()); }
  bool IsClosed(Slot slot) const { return slot.time <= closed_through_; }

  Lookup Decoded(const Row& row) const {
    return {state().store.value.decode(row.value), row.timestamp};
  }

  Object Added(const Element& in, const Object& aggregate) const {
    return aggregator_.add[in.input](in.key, in.value, aggregate.get());
  }

  // Adds the record to `base`, as the window that starts at `start` and that holds `old` now.
  void AddToWindow(const Element& in, Millis start, const Lookup& base, const Object& old) {
    if (IsClosed({start})) return task().CountDropped();
    const Object result = Added(in, base.value ? base.value : aggregator_.initial);
    Set(in, {start}, {result, std::max(in.timestamp, base.timestamp)}, old);
  }

  void Set(const Element& in, Slot slot, const Lookup& result, const Object& old) {
    const Object key = windows_.keys.make(in.key, WindowAt(slot));
    const std::string bytes = state().key.encode(key.get());
    const Millis row_timestamp = windows_.sessions ? in.timestamp : result.timestamp;
    if (emitted_through_ != nullptr) {
      store().Put(bytes, state().store.value.Encode(result.value.get()), row_timestamp);
      return;
    }
    const Headers* headers = windows_.sessions ? nullptr : in.headers;
    Write(bytes, {key.get(), result.value.get(), result.timestamp, headers, old.get()},
          row_timestamp);
  }

 private:
  static Millis Deref(const Millis* time) { return *time; }

  Window WindowAt(Slot slot) const {
    return windows_.sessions ? WindowOf(slot.tiebreak, slot.time)
                             : WindowOf(slot.time, slot.time + windows_.size);
  }

  // In order of end, start and key.
  void EmitClosed(const Element& in, Millis time) {
    const Millis through = time - windows_.closes_after;
    if (through <= *emitted_through_) return;
    const Millis from = std::exchange(*emitted_through_, through) + 1;

    struct Closed {
      std::string key;
      Slot slot;
      Row row;
    };
    std::vector<Closed> ending_together;
    const auto emit = [&] {
      std::ranges::stable_sort(ending_together, {},
                               [](const Closed& c) { return c.slot.tiebreak; });
      for (const auto& [key, slot, row] : std::exchange(ending_together, {})) {
        const Object inner = state().store.key.decode(key);
        Forward({windows_.keys.make(inner.get(), WindowAt(slot)).get(), Decoded(row).value.get(),
                 windows_.sessions ? slot.time : row.timestamp, in.headers});
      }
    };
    rows().ScanByTime({from, through}, [&](std::string_view key, Slot slot, const Row& row) {
      if (!ending_together.empty() &&
          (!windows_.sessions || ending_together[0].slot.time != slot.time)) {
        emit();
      }
      ending_together.push_back({std::string(key), slot, row});
      return true;
    });
    emit();
  }

  const Windows windows_;
  const Aggregator aggregator_;
  std::vector<Millis*> times_;
  Millis* emitted_through_ = nullptr;
  Millis closed_through_ = kNoTime;
};

class HoppingNode final : public WindowedNode {
 public:
  using WindowedNode::WindowedNode;

 private:
  void Aggregate(const Element& in, const std::string& key) override {
    const Millis advance = windows().advance;
    const Millis first = std::max<Millis>(0, in.timestamp - windows().size + advance);
    for (Millis start = first - first % advance; start <= in.timestamp; start += advance) {
      const Lookup old = Read(WithNumber(key, start));
      AddToWindow(in, start, old, old.value);
    }
  }
};

// KIP-450. Each record has a window that ends at it, and one that starts just after it once a later
// record falls in that. No records are kept: a new window starts from a neighbour's aggregate.
class SlidingNode final : public WindowedNode {
 public:
  using WindowedNode::WindowedNode;

 private:
  using Neighbours = std::map<Millis, Lookup>;  // By start.

  bool TakesNullValues() const override { return false; }

  void Aggregate(const Element& in, const std::string& key) override {
    if (IsClosed({in.timestamp})) return task().CountDropped();
    Neighbours near;
    rows().Fetch(key, {in.timestamp - 2 * windows().size, in.timestamp + 1, /*reverse=*/true},
                 [&](std::string_view, Slot slot, const Row& row) {
                   near[slot.time] = Decoded(row);
                   return slot.time + windows().size >= in.timestamp;
                 });
    in.timestamp < windows().size ? AggregateEarly(in, near) : AggregateLater(in, near);
  }

  void AggregateLater(const Element& in, const Neighbours& near) {
    const Millis own_start = in.timestamp - windows().size;
    const auto holding = near.lower_bound(own_start);
    const auto past = near.upper_bound(in.timestamp);
    for (auto window = past; window != holding;) {
      --window;
      AddToWindow(in, window->first, window->second, window->second.value);
    }
    const bool has_own = near.contains(own_start);
    if (has_own && holding->second.timestamp >= in.timestamp) return;

    const Lookup* before = holding != near.begin() ? &std::prev(holding)->second : nullptr;
    if (before == nullptr && has_own) before = &holding->second;
    if (before != nullptr && before->timestamp >= own_start) StartAfterPrevious(in, near, *before);
    if (!has_own) {
      const bool overlaps = before != nullptr && before->timestamp >= own_start;
      AddToWindow(in, own_start, overlaps ? Lookup{before->value} : Lookup(), nullptr);
    }
    if (past != near.upper_bound(own_start)) StartAfterThis(in, near, std::prev(past)->second);
  }

  // No window starts before 1970, so the records that are earlier than `size` share [0, size].
  void AggregateEarly(const Element& in, const Neighbours& near) {
    const Lookup shared = near.contains(0) ? near.at(0) : Lookup();
    const Lookup* latest = &shared;
    for (const auto& [start, window] : near) {
      if (start == 0 || start > in.timestamp) continue;
      AddToWindow(in, start, window, window.value);
      latest = &window;
    }
    StartAfterThis(in, near, *latest);
    if (shared.value && shared.timestamp < in.timestamp) StartAfterPrevious(in, near, shared);
    AddToWindow(in, 0, shared, shared.value);
  }

  // A window's timestamp is that of its latest record.
  void StartAfterPrevious(const Element& in, const Neighbours& near, const Lookup& previous) {
    const Millis start = previous.timestamp + 1;
    if (!near.contains(start)) AddToWindow(in, start, {}, nullptr);
  }

  // `latest` is the last window that holds the record, as it was without it.
  void StartAfterThis(const Element& in, const Neighbours& near, const Lookup& latest) {
    const Millis start = in.timestamp + 1;
    if (!near.contains(start) && latest.timestamp >= start) Set(in, {start}, latest, nullptr);
  }
};

class SessionNode final : public WindowedNode {
 public:
  using WindowedNode::WindowedNode;

 private:
  void Aggregate(const Element& in, const std::string& key) override {
    const Millis gap = windows().size;
    std::vector<std::pair<Slot, Object>> replaced;
    Slot merged{in.timestamp, in.timestamp};
    Object aggregate = aggregator().initial;
    rows().Fetch(
        key, {.from = in.timestamp - gap}, [&](std::string_view, Slot slot, const Row& row) {
          if (slot.tiebreak > in.timestamp + gap) return true;
          replaced.emplace_back(slot, Decoded(row).value);
          aggregate = aggregator().merge(in.key, aggregate.get(), replaced.back().second.get());
          merged = {std::max(merged.time, slot.time), std::min(merged.tiebreak, slot.tiebreak)};
          return true;
        });
    if (IsClosed(merged)) return task().CountDropped();

    // Before anything is deleted, in case it fails.
    aggregate = Added(in, aggregate);
    const bool instant = merged.time == merged.tiebreak;
    for (const auto& [slot, old] : replaced) {
      if (!instant) Set(in, slot, {nullptr, slot.time}, old);
    }
    Set(in, merged, {aggregate, merged.time},
        instant && !replaced.empty() ? replaced[0].second : nullptr);
  }
};

}  // namespace

WindowedPlan PlanWindows(const Flow& in, const Windowing& windowing, Aggregator aggregator,
                         Storage storage, const std::string& name) {
  const auto refuse = [&](std::string_view why) {
    in.graph->Refuse(absl::StrCat("the windows of ", name, " ", why));
  };
  if (std::exchange(storage.history, {})) refuse("cannot be versioned");
  const std::optional<absl::Duration> retention = std::exchange(storage.retention, {});
  WindowedPlan plan{TableState::New(*in.graph, storage, in.key, name)};
  StoreSpec& store = plan.state->store;

  Windows windows{.emit = windowing.emit, .keys = windowing.keys};
  if (const auto* hopping = std::get_if<TimeWindows>(&windowing.windows)) {
    windows.size = ToMillis(hopping->size);
    windows.advance = ToMillis(hopping->advance.value_or(hopping->size));
    windows.grace = ToMillis(hopping->grace);
    if (windows.advance < 1 || windows.advance > windows.size) {
      refuse("need a size of at least 1 ms, and an advance from 1 ms to that size");
    }
    store.retention = windows.closes_after = windows.size + windows.grace;
    plan.make = FactoryOf<HoppingNode>(plan.state, windows, std::move(aggregator));
  } else if (const auto* sliding = std::get_if<SlidingWindows>(&windowing.windows)) {
    windows.size = ToMillis(sliding->size);
    windows.grace = ToMillis(sliding->grace);
    windows.closes_after = windows.size + windows.grace + 1;
    store.retention = 2 * windows.size + windows.grace;
    plan.make = FactoryOf<SlidingNode>(plan.state, windows, std::move(aggregator));
  } else {
    const auto& sessions = std::get<SessionWindows>(windowing.windows);
    windows.size = ToMillis(sessions.gap);
    windows.grace = ToMillis(sessions.grace);
    windows.closes_after = windows.size + windows.grace + 1;
    windows.sessions = true;
    store.retention = windows.size + windows.grace;
    if (!aggregator.merge) refuse("are sessions, so Aggregate needs a function that merges two");
    plan.make = FactoryOf<SessionNode>(plan.state, windows, std::move(aggregator));
  }
  if (windows.size < 0 || windows.grace < 0) refuse("have a negative size, gap or grace");
  if (retention && ToMillis(*retention) < store.retention) {
    refuse(absl::StrCat("need a retention of at least ", store.retention, " ms"));
  }
  if (retention) store.retention = ToMillis(*retention);

  store.kind = windows.sessions ? StoreKind::kSession : StoreKind::kWindow;
  store.window_size = windows.sessions ? 0 : windows.size;
  plan.state->key = WindowedCodec(in.key, windows.keys,
                                  windows.sessions ? std::nullopt : std::optional(windows.size));
  plan.closing_time = [windows](Ref key) {
    return ToMillis(windows.keys.window(key).end) + windows.grace +
           (windows.sessions ? windows.size : 0);
  };
  return plan;
}

}  // namespace ksim::streams::internal
