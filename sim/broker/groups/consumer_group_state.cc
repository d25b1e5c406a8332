// A KIP-848 group's state: stored, loaded and described.

#include "sim/broker/groups/consumer_group.h"
#include "sim/protocol/consumer_protocol.h"

namespace ksim::sim {

std::string ConsumerGroup::MemberKey(const std::string& member_id) const {
  return GroupKey(GroupRecord::kConsumerMember, group_id_).String(member_id).Take();
}

void ConsumerGroup::Persist() {
  journal_.Add(GroupKey(GroupRecord::kConsumerGroup, group_id_).Take(),
               ByteWriter()
                   .Int<int32_t>(epoch_)
                   .Int<int32_t>(assignment_epoch_)
                   .Int<uint64_t>(topics_hash_)
                   .Take());
}

void ConsumerGroup::Persist(const Member& member) {
  ByteWriter value;
  value.String(member.instance_id)
      .String(member.client.id)
      .String(member.client.host)
      .Int<int32_t>(member.epoch)
      .Int<int32_t>(member.previous_epoch);
  value.Int<int32_t>(ToMillis(member.rebalance_timeout))
      .String(member.regex)
      .String(member.assignor)
      .Count(member.names.size());
  for (const std::string& name : member.names) value.String(name);
  value.Int<int32_t>(ToMillis(member.session_timeout)).Count(member.protocols.size());
  for (const auto& [name, metadata] : member.protocols) value.String(name).Bytes(metadata);
  WritePartitions(value, member.target);
  for (const Holding* holding : {&member.assigned, &member.revoking}) {
    value.Count(holding->size());
    for (const auto& [partition, since] : *holding)
      value.String(partition.topic).Int<int32_t>(partition.partition).Int<int32_t>(since);
  }
  journal_.Add(MemberKey(member.id), value.Take());
}

void ConsumerGroup::Load(GroupRecord kind, ByteReader& key, NullableBytes value) {
  ByteReader in(value.value_or(""));
  if (kind == GroupRecord::kConsumerGroup) {
    epoch_ = in.Int<int32_t>();
    assignment_epoch_ = in.Int<int32_t>();
    topics_hash_ = in.Int<uint64_t>();
    return;
  }
  const std::string id = key.String();
  members_.erase(id);
  if (!value) return;
  Member& member = members_.try_emplace(id, *this, id).first->second;
  member.instance_id = in.NullableString();
  member.client = {in.String(), in.String()};
  member.epoch = in.Int<int32_t>();
  member.previous_epoch = in.Int<int32_t>();
  member.rebalance_timeout = Millis(in.Int<int32_t>());
  member.regex = in.String();
  member.assignor = in.String();
  for (size_t count = in.Count(); count > 0; --count) member.names.push_back(in.String());
  member.session_timeout = Millis(in.Int<int32_t>());
  for (size_t count = in.Count(); count > 0; --count)
    member.protocols.push_back({in.String(), in.Bytes()});
  member.target = ReadPartitions(in);
  for (Holding* holding : {&member.assigned, &member.revoking}) {
    for (size_t count = in.Count(); count > 0; --count) {
      const TopicPartition partition{in.String(), in.Int<int32_t>()};
      (*holding)[partition] = in.Int<int32_t>();
    }
  }
}

void ConsumerGroup::OnLoaded() {
  for (auto& [id, member] : members_) {
    if (member.instance_id) static_ids_[*member.instance_id] = id;
    for (const Holding* holding : {&member.assigned, &member.revoking}) {
      for (const auto& [partition, since] : *holding) taken_.insert(partition);
    }
    ResolveTopics(member);
    member.told_topic_ids = HashTopicIds(member.assigned);
    member.session.ArmIn(member.session_timeout);
    if (!member.revoking.empty()) member.revocation.ArmIn(member.rebalance_timeout);
  }
}

void ConsumerGroup::Erase() {
  for (const auto& [id, member] : members_) journal_.Add(MemberKey(id), std::nullopt);
  journal_.Add(GroupKey(GroupRecord::kConsumerGroup, group_id_).Take(), std::nullopt);
}

DescribeGroupResponse ConsumerGroup::Describe() const {
  DescribeGroupResponse group{.state = std::string(state()),
                              .protocol_type = "consumer",
                              .assignor = PreferredAssignor(),
                              .group_epoch = epoch_,
                              .assignment_epoch = assignment_epoch_};
  for (const auto& [id, member] : members_) {
    DescribeGroupResponse::Member& described = group.members.emplace_back();
    described.member_id = id;
    described.instance_id = member.instance_id;
    described.client_id = member.client.id;
    described.client_host = member.client.host;
    described.subscribed_regex = member.regex;
    described.classic = member.classic();
    described.epoch = member.epoch;
    described.subscribed_topics = member.names;
    described.target = member.target;
    described.assignment = member.partitions();
  }
  return group;
}

}  // namespace ksim::sim
