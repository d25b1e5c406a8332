// Joins of a stream with a stream, a table or a global table.

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "streams/dsl/wiring.h"
#include "streams/state/timed_store.h"

namespace ksim::streams::internal {
namespace {

constexpr size_t kLeft = 0;
constexpr size_t kRight = 1;

struct StreamJoin {
  struct Side {
    std::string store;
    Codec value;
    Millis looks_ahead;  // How much later the other side's records may be.
    bool stands_alone;
  };

  std::array<Side, 2> sides;
  Codec key;
  Function joiner;
  Millis grace;
  std::string unmatched_store;  // Empty for an inner join.
  bool prompt;
};

class StreamJoinNode final : public Node {
 public:
  explicit StreamJoinNode(StreamJoin plan) : plan_(std::move(plan)) {}

  void Init() override {
    for (const size_t side : {kLeft, kRight}) {
      windows_[side] =
          std::static_pointer_cast<WindowedStore>(task().FindStore(plan_.sides[side].store));
    }
    time_ = &task().DurableTime(plan_.sides[kLeft].store);
    if (plan_.unmatched_store.empty()) return;
    unmatched_ = task().FindStore(plan_.unmatched_store);
    mark_ = &task().DurableTime(plan_.unmatched_store);
  }

  void Process(const Element& in) override {
    const size_t side = in.input;
    const StreamJoin::Side& own = plan_.sides[side];
    *time_ = std::max(*time_, in.timestamp);
    if (in.key == nullptr) {
      return in.value && own.stands_alone ? Send(in, side, nullptr) : task().CountDropped();
    }
    const std::string key = plan_.key.encode(in.key);
    const std::optional<std::string> value = own.value.Encode(in.value);
    windows_[side]->PutAt(key, {in.timestamp}, value, in.timestamp);
    if (!value) return task().CountDropped();

    if (unmatched_ != nullptr && in.timestamp == *time_ && (plan_.prompt || PassMark(side))) {
      ReleaseUnmatched(in.headers);
    }
    if (SendMatches(in, side, key) || !own.stands_alone) return;
    if (in.timestamp + own.looks_ahead < *time_) return Send(in, side, nullptr);
    const std::string waiting_key = UnmatchedKey(in.timestamp, side, key);
    std::string values = unmatched_->Get(waiting_key).value_or(Row()).value;
    AppendField(values, value);
    unmatched_->Put(waiting_key, values, in.timestamp);
    waiting_from_[side] = std::min(waiting_from_[side], in.timestamp);
    *mark_ = *mark_ == kNoTime ? in.timestamp : std::min(*mark_, in.timestamp);
  }

  std::string DescribeHeld() override {
    Millis first = kEndOfTime;
    if (unmatched_ == nullptr) return "";
    unmatched_->Scan({}, [&](std::string_view key, const Row& row) {
      first = std::min(first, row.timestamp + WaitOf(SideOf(key)) + 1);
      return row.timestamp < first;
    });
    if (first == kEndOfTime) return "";
    if (!plan_.prompt)
      first = std::max(first, *mark_ + std::max(WaitOf(kLeft), WaitOf(kRight)) + 1);
    return absl::StrCat("holds unmatched records, the first until stream time ", first,
                        " ms, and has seen ", *time_, " ms");
  }

 private:
  // Java's layout: the timestamp, 1 for the left side or 0 for the right, and the key.
  static std::string UnmatchedKey(Millis timestamp, size_t side, std::string_view key) {
    return WithNumber(WithNumber("", timestamp), side == kLeft ? 1 : 0, 1).append(key);
  }
  static size_t SideOf(std::string_view unmatched_key) {
    return unmatched_key.at(8) == 1 ? kLeft : kRight;
  }
  Millis WaitOf(size_t side) const { return plan_.sides[side].looks_ahead + plan_.grace; }

  void Send(const Element& in, size_t side, Ref other) {
    const Object result = side == kLeft ? plan_.joiner(in.key, in.value, other)
                                        : plan_.joiner(in.key, other, in.value);
    Forward(in.WithValue(result.get()));
  }

  bool SendMatches(const Element& in, size_t side, const std::string& key) {
    const size_t other = 1 - side;
    bool matched = false;
    const TimeRange range{in.timestamp - plan_.sides[other].looks_ahead,
                          in.timestamp + plan_.sides[side].looks_ahead};
    windows_[other]->Fetch(key, range, [&](std::string_view, Slot slot, const Row& row) {
      matched = true;
      if (plan_.sides[other].stands_alone) {
        const std::string waiting_key = UnmatchedKey(slot.time, other, key);
        if (unmatched_->Get(waiting_key)) unmatched_->Put(waiting_key, std::nullopt, in.timestamp);
      }
      Send({in.key, in.value, std::max(in.timestamp, slot.time), in.headers}, side,
           plan_.sides[other].value.decode(row.value).get());
      return true;
    });
    return matched;
  }

  // Kafka Streams looks for closed windows only once that of a marked record has closed. It then
  // moves the mark to the record that follows open ones of both sides, or else to the last.
  bool PassMark(size_t arriving_side) {
    if (*mark_ == kNoTime || *mark_ + WaitOf(arriving_side) >= *time_) return false;
    *mark_ = kNoTime;
    std::array<bool, 2> open{};
    const Millis from =
        plan_.sides[kRight].stands_alone ? std::ranges::min(waiting_from_) : waiting_from_[kLeft];
    unmatched_->Scan({WithNumber("", from)}, [&](std::string_view key, const Row& row) {
      for (ByteReader values(row.value); !values.rest().empty(); values.Field()) {
        *mark_ = row.timestamp;
        if (open[kLeft] && open[kRight]) return false;
        open[SideOf(key)] |= row.timestamp + WaitOf(SideOf(key)) >= *time_;
      }
      return true;
    });
    return true;
  }

  void ReleaseUnmatched(const Headers* headers) {
    std::map<std::string, Row> due;
    for (const size_t side : {kLeft, kRight}) {
      const Millis until = *time_ - WaitOf(side);
      if (!plan_.sides[side].stands_alone || until <= waiting_from_[side]) continue;
      unmatched_->Scan(
          {WithNumber("", std::exchange(waiting_from_[side], until)), WithNumber("", until)},
          [&](std::string_view key, const Row& row) {
            if (SideOf(key) == side) due.emplace(key, row);
            return true;
          });
    }
    for (const auto& [waiting_key, row] : due) {
      unmatched_->Put(waiting_key, std::nullopt, *time_);
      const size_t side = SideOf(waiting_key);
      const Object key = plan_.key.decode(std::string_view(waiting_key).substr(9));
      for (ByteReader values(row.value); !values.rest().empty();) {
        const Object value = plan_.sides[side].value.Decode(values.Field());
        // One record's failure must not cost the others their turn.
        task().OnBehalfOf(*this, task().source(), [&] {
          Send({key.get(), value.get(), row.timestamp, headers}, side, nullptr);
        });
      }
    }
  }

  const StreamJoin plan_;
  std::array<std::shared_ptr<WindowedStore>, 2> windows_;
  std::shared_ptr<Store> unmatched_;
  std::array<Millis, 2> waiting_from_{};  // No record of that side waits with an earlier timestamp.
  Millis* time_ = nullptr;
  Millis* mark_ = nullptr;
};

struct LookupJoin {
  std::function<Getter(TaskContext&)> open;
  Function select_key;  // Null to look up the record's own.
  Joining joining;

  // With a grace period, records wait in this store.
  std::string buffer{};
  Millis grace = 0;
  Codec key{};
  Codec value{};
};

class LookupJoinNode final : public Node {
 public:
  explicit LookupJoinNode(LookupJoin plan) : plan_(std::move(plan)) {}

  void Init() override {
    get_ = plan_.open(task());
    if (!plan_.buffer.empty()) buffer_ = task().FindStore(plan_.buffer);
  }

  void Process(const Element& in) override {
    if (in.value == nullptr) return task().CountDropped();
    if (!buffer_ || !in.key || in.timestamp < buffer_->time() - plan_.grace) return Join(in);
    std::string bytes;
    AppendField(bytes, plan_.value.encode(in.value));
    AppendHeaders(bytes, in.headers);
    buffer_->Put(
        WithNumber(WithNumber("", in.timestamp) + plan_.key.encode(in.key), ++buffer_->sequence()),
        bytes, in.timestamp);
    buffer_->AdvanceTime(in.timestamp);
    waiting_from_ = std::min(waiting_from_, in.timestamp);
    ReleaseBuffered();
  }

  std::string DescribeHeld() override {
    std::string held;
    if (buffer_ == nullptr) return held;
    buffer_->Scan({}, [&](std::string_view, const Row& row) {
      held =
          absl::StrCat("holds records, the first until stream time ", row.timestamp + plan_.grace,
                       " ms, and has seen ", buffer_->time(), " ms");
      return false;
    });
    return held;
  }

 private:
  void Join(const Element& in) {
    const bool inner = plan_.joining.kind == JoinKind::kInner;
    const Object selected =
        plan_.select_key ? plan_.select_key(in.key, in.value, nullptr) : nullptr;
    const Ref key = plan_.select_key ? selected.get() : in.key;
    if (key == nullptr && inner) return task().CountDropped();
    const Object row = key ? get_(key, in.timestamp).value : nullptr;
    if (row || !inner)
      Forward(in.WithValue(plan_.joining.joiner(in.key, in.value, row.get()).get()));
  }

  void ReleaseBuffered() {
    const Millis until = buffer_->time() - plan_.grace + 1;
    if (until <= waiting_from_) return;
    buffer_->Scan({WithNumber("", std::exchange(waiting_from_, until)), WithNumber("", until)},
                  [&](std::string_view at, const Row& row) {
                    buffer_->Put(at, std::nullopt, row.timestamp);
                    task().OnBehalfOf(*this, task().source(), [&] {
                      ByteReader reader(row.value);
                      const Object value = plan_.value.Decode(reader.Field());
                      const Headers headers = reader.RestAsHeaders();
                      Join({plan_.key.decode(at.substr(8, at.size() - 16)).get(), value.get(),
                            row.timestamp, &headers});
                    });
                    return true;
                  });
  }

  const LookupJoin plan_;
  Getter get_;
  std::shared_ptr<Store> buffer_;
  Millis waiting_from_ = 0;
};

Flow Finished(Flow joined, const Joining& joining) {
  joined.value = joining.result;
  if (joining.kind != JoinKind::kInner) KeepNullKeysAbove(joined);
  return joined;
}

std::string Suffixed(const std::string& name, std::string_view suffix) {
  return name.empty() ? "" : absl::StrCat(name, suffix);
}

}  // namespace

Flow AddStreamJoin(const Flow& left, const Flow& right, const Joining& joining,
                   const JoinWindows& windows, const Joined& joined) {
  Graph& graph = *left.graph;
  const std::vector<Flow> inputs = {Partitioned(left, Suffixed(joined.name, "-left")),
                                    Partitioned(right, Suffixed(joined.name, "-right"))};
  const std::string name = joined.name.empty() ? graph.NewName("KSTREAM-JOIN") : joined.name;
  const bool keeps_left = joining.kind != JoinKind::kInner;
  const bool keeps_right = joining.kind == JoinKind::kOuter;
  const StreamJoin plan{
      {{{absl::StrCat(name, keeps_right ? "-outer" : "", "-this-join-store"), left.value,
         ToMillis(windows.after), keeps_left},
        {absl::StrCat(name, keeps_left ? "-outer" : "", "-other-join-store"), right.value,
         ToMillis(windows.before), keeps_right}}},
      left.key,
      joining.joiner,
      ToMillis(windows.grace),
      keeps_left ? absl::StrCat(name, keeps_right ? "-outer" : "-left", "-shared-join-store") : "",
      joined.prompt};
  const Millis size = plan.sides[kLeft].looks_ahead + plan.sides[kRight].looks_ahead;
  if (size < 0 || plan.grace < 0) {
    graph.Refuse(absl::StrCat("the join ", name, " has an empty window or a negative grace"));
  }
  if (joined.grace)
    graph.Refuse(absl::StrCat("the join ", name, " takes its grace in JoinWindows"));

  std::vector<std::string> stores;
  for (const StreamJoin::Side& side : plan.sides) {
    graph.AddStore({side.store,
                    StoreKind::kWindow,
                    left.key,
                    side.value,
                    {},
                    size + plan.grace,
                    size,
                    /*duplicates=*/true});
    stores.push_back(side.store);
  }
  if (keeps_left) {
    const Codec bytes = CodecOf<std::string>();
    graph.AddStore({.name = plan.unmatched_store, .key = bytes, .value = bytes});
    stores.push_back(plan.unmatched_store);
  }
  return Finished(AddConfluence(inputs, "KSTREAM-JOIN", FactoryOf<StreamJoinNode>(plan), stores),
                  joining);
}

Flow AddStreamTableJoin(const Flow& left, const TableFlow& right, const Joining& joining,
                        const Joined& joined) {
  Graph& graph = *left.graph;
  const Flow stream = Partitioned(left, joined.name);
  View view = right.view();
  LookupJoin plan{view.open, nullptr, joining};
  if (joined.grace) {
    plan.buffer = (joined.name.empty() ? graph.NewName("KSTREAM-JOIN") : joined.name) + "-Buffer";
    plan.grace = ToMillis(*joined.grace);
    plan.key = left.key;
    plan.value = left.value;
    if (!right.versioned || plan.grace < 0) {
      graph.Refuse(absl::StrCat("the grace of ", plan.buffer,
                                " needs a table with a history, and cannot be negative"));
    }
    const Codec bytes = CodecOf<std::string>();
    graph.AddStore({.name = plan.buffer,
                    .key = left.key.usable() ? bytes : left.key,
                    .value = left.value.usable() ? bytes : left.value});
    view.stores.push_back(plan.buffer);
  }
  Copartition(stream, right);
  return Finished(AddNode(stream, "KSTREAM-JOIN", FactoryOf<LookupJoinNode>(plan), view.stores),
                  joining);
}

Flow AddGlobalJoin(const Flow& left, const View& right, Function select_key,
                   const Joining& joining) {
  const LookupJoin plan{right.open, std::move(select_key), joining};
  return Finished(AddNode(left, "KSTREAM-JOIN", FactoryOf<LookupJoinNode>(plan), right.stores),
                  joining);
}

}  // namespace ksim::streams::internal
