// Joins of two tables, by key or by a foreign key.

#include <algorithm>
#include <array>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "streams/dsl/table_node.h"

namespace ksim::streams::internal {
namespace {

using Opener = decltype(View::open);

struct TableJoin {
  // `side` is the one that `own` is from. Null where the join has no row.
  Object Row(Ref key, size_t side, Ref own, Ref other) const {
    const Ref left = side == 0 ? own : other;
    const Ref right = side == 0 ? other : own;
    const bool exists = (left && right) || (left && StandsAlone(0)) || (right && StandsAlone(1));
    return exists ? joining.joiner(key, left, right) : nullptr;
  }
  bool StandsAlone(size_t side) const {
    return side == 0 ? joining.kind != JoinKind::kInner : joining.kind == JoinKind::kOuter;
  }

  std::array<Opener, 2> open;
  Joining joining;
};

class TableJoinNode final : public TableNode {
 public:
  TableJoinNode(std::shared_ptr<const TableState> state, TableJoin plan)
      : TableNode(std::move(state)), plan_(std::move(plan)) {}

  void Init() override {
    TableNode::Init();
    get_ = {plan_.open[0](task()), plan_.open[1](task())};
  }

  void Process(const Element& in) override {
    if (!in.latest) return task().CountDropped();
    const Lookup other = get_[1 - in.input](in.key, kEndOfTime);
    if (!other.value && (!plan_.StandsAlone(in.input) || (!in.value && !in.old_value))) return;
    const Object row = plan_.Row(in.key, in.input, in.value, other.value.get());
    const Object old = state().sends_old_values
                           ? plan_.Row(in.key, in.input, in.old_value, other.value.get())
                           : nullptr;
    Update({in.key, row.get(), std::max(in.timestamp, other.value ? other.timestamp : kNoTime),
            in.headers, old.get()});
  }

 private:
  const TableJoin plan_;
  std::array<Getter, 2> get_;
};

Getter JoinedGetter(const TableJoin& plan, TaskContext& task) {
  return [plan, left = plan.open[0](task), right = plan.open[1](task)](Ref key, Millis) {
    const std::array<Lookup, 2> rows = {left(key, kEndOfTime), right(key, kEndOfTime)};
    Lookup joined{plan.Row(key, 0, rows[0].value.get(), rows[1].value.get())};
    for (const Lookup& row : rows) {
      if (row.value) joined.timestamp = std::max(joined.timestamp, row.timestamp);
    }
    return joined;
  };
}

// KIP-213. A left row subscribes, through a topic, at the task that has its foreign key. That task
// answers through a second topic, then and whenever the right row changes.
struct Message {
  enum Flag : uint8_t { kSubscribe = 1, kAnswerIfFound = 2, kAnswerIfMissing = 4 };
  static constexpr int64_t kVersion = 0;

  static Message Parse(Ref bytes) {
    ByteReader reader(*static_cast<const std::string*>(bytes));
    if (const int64_t version = reader.Number(1); version != kVersion) {
      throw std::invalid_argument(absl::StrCat("a foreign-key message has version ", version));
    }
    return {reader.Number(1), static_cast<int32_t>(reader.Number(4)), reader.Number(),
            reader.Field()};
  }

  std::string Serialize() const {
    std::string bytes = WithNumber(WithNumber("", kVersion, 1), flags, 1);
    AppendNumber(bytes, partition, 4);
    AppendNumber(bytes, fingerprint);
    AppendField(bytes, payload);
    return bytes;
  }

  int64_t flags;
  int32_t partition;      // The left row's.
  int64_t fingerprint;    // Of the left row's value, so that answers to an older one are ignored.
  NullableBytes payload;  // The left row's key in a subscription, the right's value in an answer.
};

struct ForeignKeyJoin {
  int64_t FingerprintOf(Ref value) const {
    return value ? Fingerprint(left_value.encode(value)) : 0;
  }

  Codec left_key, left_value, right_key, right_value;
  Opener open_left, open_right;
  Function select_key;
  Joining joining;
  std::string subscriptions;
};

class SubscribeNode final : public Node {
 public:
  explicit SubscribeNode(ForeignKeyJoin plan) : plan_(std::move(plan)) {}

  void Process(const Element& in) override {
    if (!in.latest) return task().CountDropped();
    const auto foreign_key = [&](Ref value) {
      return value ? plan_.select_key(in.key, value, nullptr) : nullptr;
    };
    const Object wanted = foreign_key(in.value);
    const Object had = foreign_key(in.old_value);
    const std::string own_key = plan_.left_key.encode(in.key);
    const auto send = [&](const Object& to, int64_t flags) {
      const std::string bytes =
          Message{flags, task().partition(), plan_.FingerprintOf(in.value), own_key}.Serialize();
      Forward({to.get(), &bytes, in.timestamp, in.headers});
    };

    const bool keeps_left = plan_.joining.kind == JoinKind::kLeft;
    if (!wanted) {
      if (had || (keeps_left && (in.value || in.old_value))) send(had, Message::kAnswerIfMissing);
      return;
    }
    if (had && plan_.right_key.encode(had.get()) != plan_.right_key.encode(wanted.get()))
      send(had, 0);
    send(wanted, Message::kSubscribe | Message::kAnswerIfFound |
                     (had || keeps_left ? Message::kAnswerIfMissing : 0));
  }

 private:
  const ForeignKeyJoin plan_;
};

// Its first input is the subscriptions, and its second the right table.
class AnswerNode final : public Node {
 public:
  explicit AnswerNode(ForeignKeyJoin plan) : plan_(std::move(plan)) {}

  void Init() override {
    get_right_ = plan_.open_right(task());
    subscriptions_ = task().FindStore(plan_.subscriptions);
  }

  void Process(const Element& in) override { in.input == 0 ? OnSubscription(in) : OnRightRow(in); }

 private:
  std::string PrefixOf(Ref foreign_key) const {
    std::string prefix;
    AppendField(prefix, plan_.right_key.encode(foreign_key));
    return prefix;
  }

  void OnSubscription(const Element& in) {
    const Message message = Message::Parse(in.value);
    const bool subscribes = (message.flags & Message::kSubscribe) != 0;
    if (in.key != nullptr) {
      subscriptions_->Put(PrefixOf(in.key).append(message.payload.value()),
                          subscribes ? NullableBytes(message.Serialize()) : std::nullopt,
                          in.timestamp);
    }
    const Lookup right = subscribes ? get_right_(in.key, kEndOfTime) : Lookup();
    if ((message.flags & (right.value ? Message::kAnswerIfFound : Message::kAnswerIfMissing)) !=
        0) {
      Answer(message, right.value.get(), std::max(in.timestamp, right.timestamp), in.headers);
    }
  }

  void OnRightRow(const Element& in) {
    if (!in.latest) return task().CountDropped();
    subscriptions_->Scan(KeyRange::Under(PrefixOf(in.key)), [&](std::string_view, const Row& row) {
      Answer(Message::Parse(&row.value), in.value, in.timestamp, in.headers);
      return true;
    });
  }

  void Answer(const Message& subscription, Ref right, Millis timestamp, const Headers* headers) {
    const std::optional<std::string> value = plan_.right_value.Encode(right);
    const std::string bytes =
        Message{0, subscription.partition, subscription.fingerprint, value}.Serialize();
    Forward({plan_.left_key.Decode(subscription.payload).get(), &bytes, timestamp, headers});
  }

  const ForeignKeyJoin plan_;
  Getter get_right_;
  std::shared_ptr<Store> subscriptions_;
};

class ResolveNode final : public Node {
 public:
  explicit ResolveNode(ForeignKeyJoin plan) : plan_(std::move(plan)) {}

  void Init() override { get_left_ = plan_.open_left(task()); }

  void Process(const Element& in) override {
    const Message answer = Message::Parse(in.value);
    const Object left = get_left_(in.key, kEndOfTime).value;
    if (plan_.FingerprintOf(left.get()) != answer.fingerprint) return task().CountDropped();
    const Object right = plan_.right_value.Decode(answer.payload);
    const bool exists = left && (right || plan_.joining.kind == JoinKind::kLeft);
    const Object row = exists ? plan_.joining.joiner(in.key, left.get(), right.get()) : nullptr;
    Forward(in.WithValue(row.get()));
  }

 private:
  const ForeignKeyJoin plan_;
  Getter get_left_;
};

}  // namespace

TableFlow AddTableJoin(const TableFlow& left, const TableFlow& right, const Joining& joining,
                       const Storage& storage) {
  const View left_view = left.view();
  const View right_view = right.view();
  const TableJoin plan{{left_view.open, right_view.open}, joining};
  if (plan.StandsAlone(0)) left.ask_for_old_values(/*insist=*/true);
  if (plan.StandsAlone(1)) right.ask_for_old_values(/*insist=*/true);

  const auto state = TableState::New(*left.graph, storage, left.key,
                                     left.graph->NewName("KTABLE-JOIN-STATE-STORE"));
  const std::vector<std::string> stores = Concatenated(left_view.stores, right_view.stores);
  const Flow flow =
      AddConfluence({left, right}, "KTABLE-JOIN", FactoryOf<TableJoinNode>(state, plan), stores);
  if (!storage.name.empty()) Materialize(flow, *state);

  TableFlow out = TableInStore(flow, state);
  out.closing_time = left.closing_time;
  out.ask_for_old_values = [state, ask_left = left.ask_for_old_values,
                            ask_right = right.ask_for_old_values](bool) {
    return state->sends_old_values = ask_left(true) && ask_right(true);
  };
  if (!state->stored) {
    out.view = [plan, stores] {
      return View{stores, [plan](TaskContext& task) { return JoinedGetter(plan, task); }};
    };
  }
  return out;
}

TableFlow AddForeignKeyJoin(const TableFlow& left, const TableFlow& right, Function select_key,
                            const Joining& joining, const Storage& storage) {
  Graph& graph = *left.graph;
  left.ask_for_old_values(/*insist=*/true);
  right.ask_for_old_values(/*insist=*/true);
  const View left_view = left.view();
  const View right_view = right.view();
  const std::string name = storage.name.empty() ? graph.NewName("KTABLE-FK-JOIN") : storage.name;
  const ForeignKeyJoin plan{left.key,
                            left.value,
                            right.key,
                            right.value,
                            left_view.open,
                            right_view.open,
                            std::move(select_key),
                            joining,
                            name + "-subscription-store"};
  // A message holds bytes of these values, so a missing serde is reported at its topic.
  const auto message_codec = [](const Codec& value) {
    return value.usable() ? CodecOf<std::string>() : value;
  };

  Flow subscriptions = AddNode(left, "KTABLE-FK-JOIN-SUBSCRIBE", FactoryOf<SubscribeNode>(plan));
  subscriptions.key = right.key;
  subscriptions.value = message_codec(left.value);
  subscriptions = AddRepartition(subscriptions, name + "-subscription-registration");
  // Any task can answer a row that has no foreign key.
  graph.nodes[subscriptions.node - 1].sink->drops_null_keys = false;

  const Codec bytes = CodecOf<std::string>();
  graph.AddStore({.name = plan.subscriptions, .key = bytes, .value = bytes});
  Flow answers =
      AddConfluence({subscriptions, right}, "KTABLE-FK-JOIN-ANSWER", FactoryOf<AnswerNode>(plan),
                    Concatenated({plan.subscriptions}, right_view.stores));
  answers.key = left.key;
  answers.value = message_codec(right.value);
  answers =
      AddRepartition(answers, name + "-subscription-response", std::nullopt,
                     [](Ref, Ref answer, int32_t) { return Message::Parse(answer).partition; });
  Copartition(answers, left);
  return AddTable(
      AddNode(answers, "KTABLE-FK-JOIN-RESOLVE", FactoryOf<ResolveNode>(plan), left_view.stores),
      storage, "KTABLE-FK-JOIN-OUTPUT");
}

}  // namespace ksim::streams::internal
