"""Every version of the requests that read and write topics, with every field of their replies."""

from probekit import EARLIEST, LATEST, Broker, Observation, Producer, Record, Topic, Transactor, batch, probe
from probekit.sweep import Call, sweep


def filled(b: Broker) -> Topic:
    topic = Topic.new(b, config={"retention.ms": -1})
    topic.fill(Record("a", timestamp=1000), Record("b", timestamp=2000))
    return topic


@probe
def produce(b: Broker) -> Observation:
    """A stored batch, a refused record, a missing partition and a missing topic."""

    def act(call: Call) -> object:
        topic = Topic.new(b, config={"cleanup.policy": "compact"})
        writes = [{0: batch(Record("a", "k"))}, {0: batch(Record("a", "k"), "no key")}, {1: batch("a")}]
        missing = call(**Topic(b).produce_fields({0: batch("a")}))
        return [*(call(**topic.produce_fields(write)) for write in writes), missing]

    return sweep(b, "Produce", 3, 13, act)


@probe
def fetch(b: Broker) -> Observation:
    """An aborted transaction under both isolation levels, an offset out of range and a missing topic."""
    topic, producer = Topic.new(b), Transactor.new(b)
    producer.write(topic, "a")
    producer.abort()
    topic.await_end(2)
    return sweep(b, "Fetch", 4, 18, lambda call: [
        call(**topic.fetch_fields({0: 0})),
        call(**topic.fetch_fields({0: 0}), isolation_level=1),
        call(**topic.fetch_fields({0: 9})),
        call(**Topic(b).fetch_fields({0: 0})),
    ])  # fmt: skip


@probe
def fetch_in_unknown_session(b: Broker) -> Observation:
    """An incremental fetch in a session that the broker does not know."""
    topic = filled(b)
    return sweep(b, "Fetch", 7, 18, lambda call: call(**topic.fetch_fields({0: 0}), session_id=9, session_epoch=3))


@probe
def list_offsets(b: Broker) -> Observation:
    """Each special timestamp needs its version, and a partition may be named once."""
    topic = filled(b)

    def act(call: Call) -> object:
        def ask(*timestamps: int) -> object:
            partitions = [{"partition_index": 0, "timestamp": timestamp} for timestamp in timestamps]
            reply = call(replica_id=-1, topics=[{"name": topic.name, "partitions": partitions}], timeout_ms=9000)
            return [[p.error, p.offset, p.timestamp, p.leader_epoch] for p in reply.topics[0].partitions]

        return [*(ask(timestamp) for timestamp in (1500, -1, -2, -3, -4, -5, -7)), ask(LATEST, EARLIEST)]

    return sweep(b, "ListOffsets", 1, 10, act)


@probe
def offset_for_leader_epoch(b: Broker) -> Observation:
    """The current epoch, a future one, none, and a client that is ahead of the broker."""
    topic = filled(b)

    def act(call: Call) -> object:
        queries = [(0, -1), (5, -1), (-1, -1), (0, 5)]
        partitions = [{"partition": 0, "leader_epoch": epoch, "current_leader_epoch": now} for epoch, now in queries]
        return [call(topics=[{"topic": topic.name, "partitions": [partition]}]) for partition in partitions]

    return sweep(b, "OffsetForLeaderEpoch", 2, 4, act)


@probe
def delete_records(b: Broker) -> Observation:
    """A prefix, and an offset past the end."""
    topic = filled(b)
    return sweep(b, "DeleteRecords", 0, 2, lambda call: [
        call(topics=[{"name": topic.name, "partitions": [{"partition_index": 0, "offset": at}]}], timeout_ms=9000)
        for at in (1, 9)
    ])  # fmt: skip


@probe
def describe_producers(b: Broker) -> Observation:
    """An idempotent producer, an open transaction and a missing partition."""
    topic = Topic.new(b, 2)
    Producer(b).send(topic, 0, "a", "b")
    Transactor.new(b).write(topic, "a", partition=1)
    return sweep(
        b, "DescribeProducers", 0, 0, lambda call: call(topics=[{"name": topic.name, "partition_indexes": [0, 1, 2]}])
    )
