// A classic group's state: stored, loaded and described.

#include "sim/broker/groups/classic_group.h"
#include "sim/protocol/consumer_protocol.h"

namespace ksim::sim {
namespace {

constexpr int16_t kValueVersion = 3;

}  // namespace

void ClassicGroup::Persist() {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? NullableBytes() : text;
  };
  ByteWriter value;
  value.Int<int16_t>(kValueVersion)
      .String(protocol_type_)
      .Int<int32_t>(generation_)
      .String(or_null(protocol_))
      .String(or_null(leader_));
  value.Int<int64_t>(state_since_ ? WallMillis(*state_since_) : -1).Count(members_.size());
  for (const auto& [id, member] : members_) {
    value.String(id).String(member.instance_id).String(member.client.id).String(member.client.host);
    value.Int<int32_t>(ToMillis(member.rebalance_timeout))
        .Int<int32_t>(ToMillis(member.session_timeout));
    value.Bytes(member.MetadataFor(protocol_)).Bytes(member.assignment);
  }
  journal_.Add(GroupKey(GroupRecord::kClassicGroup, group_id_).Take(), value.Take());
  journal_.Append();
}

void ClassicGroup::Load(GroupRecord /*kind*/, ByteReader& /*key*/, NullableBytes value) {
  while (!members_.empty()) Remove(members_.begin()->second, ErrorCode::kNone);
  ByteReader in(value.value_or(""));
  in.Int<int16_t>();
  protocol_type_ = in.String();
  generation_ = in.Int<int32_t>();
  protocol_ = in.String();
  leader_ = in.String();
  const auto since_ms = in.Int<int64_t>();
  state_since_ = since_ms < 0 ? std::nullopt : std::optional(FromWallMillis(since_ms));
  for (size_t count = in.Count(); count > 0; --count) {
    const std::string id = in.String();
    Member& member = Add(id, in.NullableString());
    member.client = {in.String(), in.String()};
    member.rebalance_timeout = Millis(in.Int<int32_t>());
    member.session_timeout = Millis(in.Int<int32_t>());
    SetProtocols(member, {{protocol_, in.Bytes()}});
    member.assignment = in.Bytes();
  }
  state_ = members_.empty() ? State::kEmpty : State::kStable;
}

void ClassicGroup::OnLoaded() {
  for (auto& [id, member] : members_) member.session.ArmIn(member.session_timeout);
  NoteSubscriptions();
}

void ClassicGroup::Erase() {
  journal_.Add(GroupKey(GroupRecord::kClassicGroup, group_id_).Take(), std::nullopt);
}

std::optional<ClassicMembers> ClassicGroup::Export() const {
  ClassicMembers classic{generation_};
  for (const auto& [id, member] : members_) {
    if (protocol_type_ != "consumer" || !DecodeSubscription(member.MetadataFor(protocol_)))
      return std::nullopt;
    classic.members.push_back({id, member.instance_id, member.client, member.session_timeout,
                               member.rebalance_timeout, member.protocols,
                               DecodeAssignment(member.assignment)});
  }
  return classic;
}

void ClassicGroup::Import(const ClassicMembers& classic) {
  generation_ = classic.generation;
  protocol_type_ = "consumer";
  for (const ClassicMembers::Member& from : classic.members) {
    Member& member = Add(from.id, from.instance_id);
    member.client = from.client;
    member.session_timeout = from.session_timeout;
    member.rebalance_timeout = from.rebalance_timeout;
    member.assignment = EncodeAssignment(from.assignment);
    SetProtocols(member, from.protocols);
  }
  protocol_ = SelectProtocol();
  leader_ = members_.begin()->first;
  state_ = State::kStable;
  OnLoaded();
  Persist();
  Rebalance("the last member on the consumer protocol is gone");
}

void ClassicGroup::NoteSubscriptions() {
  topics_.emplace();
  for (const auto& [id, member] : members_) {
    const std::optional<Subscription> subscription =
        DecodeSubscription(member.MetadataFor(protocol_));
    if (!subscription || protocol_type_ != "consumer") return topics_.reset();
    topics_->insert(subscription->topics.begin(), subscription->topics.end());
  }
}

bool ClassicGroup::SubscribesTo(std::string_view topic) const {
  return state_ != State::kEmpty && (!topics_ || topics_->contains(topic));
}

Time ClassicGroup::RetainedFrom(std::string_view topic, Time committed_at) const {
  if (protocol_type_.empty()) return committed_at;
  if (state_ == State::kEmpty) return state_since_.value_or(committed_at);
  return state_ == State::kStable && !SubscribesTo(topic) ? committed_at : kNever;
}

DescribeGroupResponse ClassicGroup::Describe() const {
  const bool stable = state_ == State::kStable;
  DescribeGroupResponse group{.state = std::string(state()),
                              .protocol_type = protocol_type_,
                              .assignor = stable ? protocol_ : "",
                              .group_epoch = generation_};
  for (const auto& [id, member] : members_) {
    DescribeGroupResponse::Member& described = group.members.emplace_back();
    described.member_id = id;
    described.instance_id = member.instance_id;
    described.client_id = member.client.id;
    described.client_host = member.client.host;
    if (!stable) continue;
    described.metadata = member.MetadataFor(protocol_);
    described.assignment_bytes = member.assignment;
    described.assignment = DecodeAssignment(member.assignment);
  }
  return group;
}

}  // namespace ksim::sim
