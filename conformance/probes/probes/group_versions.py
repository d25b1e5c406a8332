"""Every version of the requests of groups and transactions, with every field of their replies."""

from typing import Any

from probekit import Broker, Consumer, Group, Member, Observation, Topic, Transactor, assignment, converge, probe, subscription
from probekit.sweep import Call, sweep, whole


def stable_member(b: Broker) -> Member:
    return Group.new(b).stable(1)[0]


def identity(member: Member) -> dict[str, Any]:
    return {"group_id": member.group.name, "member_id": member.id, "generation_id": member.generation}


@probe
def join_group(b: Broker) -> Observation:
    """A member that joins again, a newcomer without protocols, and an unknown member."""
    member = stable_member(b)
    protocols = [{"name": member.protocols[0], "metadata": subscription(member.group.topic)}]
    fields = {"group_id": member.group.name, "session_timeout_ms": 30_000, "rebalance_timeout_ms": 30_000,
              "protocol_type": "consumer"}  # fmt: skip
    return sweep(b, "JoinGroup", 0, 9, lambda call: [
        call(**fields, member_id=member.id, protocols=protocols),
        call(**fields, protocols=[]),
        call(**fields, member_id=b.name(), protocols=protocols),
    ])  # fmt: skip


@probe
def sync_group(b: Broker) -> Observation:
    """A stable group's member that names the protocol, another one, or none."""
    member = stable_member(b)
    plan = [{"member_id": member.id, "assignment": assignment(member.group.topic, 0)}]
    return sweep(b, "SyncGroup", 0, 5, lambda call: [
        call(**identity(member), assignments=plan, protocol_type="consumer", protocol_name=name)
        for name in (member.protocols[0], "other", None)
    ])  # fmt: skip


@probe
def heartbeat(b: Broker) -> Observation:
    """A member, and one of another generation."""
    fields = identity(stable_member(b))
    return sweep(b, "Heartbeat", 0, 4, lambda call: [call(**fields), call(**fields | {"generation_id": 9})])


@probe
def leave_group(b: Broker) -> Observation:
    """An unknown member, a missing group, and no group id."""
    names, stranger = [stable_member(b).group.name, b.name(), ""], b.name()
    return sweep(b, "LeaveGroup", 0, 5, lambda call: [
        call(group_id=name, member_id=stranger, members=[{"member_id": stranger}]) for name in names
    ])  # fmt: skip


@probe
def describe_groups(b: Broker) -> Observation:
    """A stable group and a missing one."""
    names = [stable_member(b).group.name, b.name()]
    return sweep(
        b, "DescribeGroups", 0, 6, lambda call: [call(groups=[n], include_authorized_operations=True) for n in names]
    )


@probe
def list_groups(b: Broker) -> Observation:
    """Filters by state and by type, in any case."""
    name = stable_member(b).group.name
    filters: list[dict[str, Any]] = [
        {}, {"states_filter": ["STABLE"]}, {"states_filter": ["Empty"]}, {"types_filter": ["Consumer"]}
    ]  # fmt: skip
    return sweep(
        b, "ListGroups", 0, 5, lambda call: [[g for g in call(**f).groups if g.group_id == name] for f in filters]
    )


@probe
def delete_groups(b: Broker) -> Observation:
    """A group with a member, and a missing one."""
    names = [stable_member(b).group.name, b.name()]
    return sweep(b, "DeleteGroups", 0, 2, lambda call: [call(groups_names=[name]) for name in names])


@probe
def offset_commit(b: Broker) -> Observation:
    """A partition, a missing one, a missing topic, and a generation in a group that does not exist."""
    group = Group.new(b)

    def act(call: Call) -> object:
        def commit(topic: Topic, partition: int, name: str = group.name, generation: int = -1) -> object:
            partitions = [{"partition_index": partition, "committed_offset": 3, "committed_metadata": None}]
            topics = [{"name": topic.name, "topic_id": topic.id, "partitions": partitions}]
            return call(group_id=name, generation_id_or_member_epoch=generation, topics=topics)

        return [commit(group.topic, 0), commit(group.topic, 1), commit(Topic(b), 0), commit(group.topic, 0, b.name(), 1)]

    return sweep(b, "OffsetCommit", 2, 10, act)


@probe
def offset_fetch(b: Broker) -> Observation:
    """A partition with an offset, one without, and a missing topic."""
    group = Group.new(b, 2)
    group.commit(3, metadata="note", leader_epoch=0)

    def act(call: Call) -> object:
        def fetch(topic: Topic) -> object:
            named = {"name": topic.name, "partition_indexes": [0, 1]}
            groups = [{"group_id": group.name, "topics": [named | {"topic_id": topic.id}]}]
            return call(group_id=group.name, topics=[named], groups=groups)

        return [fetch(group.topic), fetch(Topic(b))]

    return sweep(b, "OffsetFetch", 1, 10, act)


@probe
def consumer_group(b: Broker) -> Observation:
    """A KIP-848 group and a missing one, described; and a member that leaves its id to the coordinator."""
    group = Group.new(b)
    converge(1, Consumer(group))

    def describe(call: Call) -> object:
        found = [call(group_ids=[name], include_authorized_operations=True).groups[0] for name in (group.name, b.name())]
        for member in found[0].members:
            member.member_id = member.member_epoch = found[0].group_epoch = found[0].assignment_epoch = None
        return found

    def join(call: Call) -> object:
        reply = call(group_id=b.name(), rebalance_timeout_ms=9000, subscribed_topic_names=["t"], topic_partitions=[])
        return [reply.error, bool(reply.member_id)]

    return [sweep(b, "ConsumerGroupDescribe", 0, 1, describe), sweep(b, "ConsumerGroupHeartbeat", 0, 1, join)]


@probe
def fenced_producer(b: Broker) -> Observation:
    """Each request of a fenced producer, in each version's words."""
    group, old = Group.new(b), Transactor.new(b)
    old.successor().successor()
    fields = {"transactional_id": old.name, "producer_id": old.id, "producer_epoch": old.epoch}
    added = fields | {"topics": [{"name": group.topic.name, "partitions": [0]}]}
    added = {f"v3_and_below_{key}": value for key, value in added.items()}
    offsets = [{"name": group.topic.name, "partitions": [{"partition_index": 0, "committed_offset": 1}]}]
    return [
        sweep(b, "InitProducerId", 3, 5, lambda call: call(**fields, transaction_timeout_ms=9000)),
        sweep(b, "AddPartitionsToTxn", 0, 3, lambda call: call(**added)),
        sweep(b, "AddOffsetsToTxn", 0, 4, lambda call: call(**fields, group_id=group.name)),
        sweep(b, "TxnOffsetCommit", 0, 5, lambda call: call(**fields, group_id=group.name, topics=offsets)),
        sweep(b, "EndTxn", 0, 5, lambda call: call(**fields, committed=True)),
    ]


@probe
def init_producer_id(b: Broker) -> Observation:
    """An idempotent producer, a transactional one, and an empty id."""
    b.find_coordinator(b.name(), 1)
    return sweep(b, "InitProducerId", 0, 5, lambda call: [
        call(transactional_id=name, transaction_timeout_ms=9000) for name in (None, b.name(), "")
    ])  # fmt: skip


@probe
def inspect_transactions(b: Broker) -> Observation:
    """An open transaction and an unknown id, described; and the open one, listed under each filter."""
    producer = Transactor.new(b)
    producer.write(Topic.new(b), "a")
    filters: list[dict[str, Any]] = [
        {"state_filters": ["Ongoing", "Sleeping"]}, {"state_filters": ["Empty"]}, {"duration_filter": 10**6},
        {"transactional_id_pattern": "other.*"},
    ]  # fmt: skip
    return [
        whole(b.call("DescribeTransactions", transactional_ids=[producer.name, b.name()])),
        sweep(b, "ListTransactions", 0, 2, lambda call: [call(producer_id_filters=[producer.id], **f) for f in filters]),
    ]


@probe
def operator_aborts_transaction(b: Broker) -> Observation:
    """WriteTxnMarkers ends a hanging transaction, as Kafka's transactions tool does."""
    topic, producer = Topic.new(b), Transactor.new(b)
    producer.write(topic, "a")
    marker = {"producer_id": producer.id, "producer_epoch": producer.epoch, "transaction_result": False,
              "topics": [{"name": topic.name, "partition_indexes": [0]}]}  # fmt: skip
    return [sweep(b, "WriteTxnMarkers", 1, 1, lambda call: call(markers=[marker])), topic.log()]
