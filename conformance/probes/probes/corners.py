"""Requests that a well-behaved client rarely sends, where the order of a broker's checks shows."""

from probekit import Broker, Consumer, Group, Member, Observation, Producer, Record, Topic, Transactor, batch, converge, probe
from probekit.batches import TRANSACTIONAL


@probe
def newcomer_is_no_member(b: Broker) -> Observation:
    """A group is empty, and can be deleted, while a newcomer has only been given its id."""
    group = Group.new(b)
    return [Member(group).join_once().error, group.delete_offset(), group.delete()]


@probe
def newcomer_leaves(b: Broker) -> Observation:
    """A newcomer that leaves before it has joined still starts a rebalance."""
    group = Group.new(b)
    member, newcomer = group.stable(1)[0], Member(group)
    return [newcomer.join_once().error, member.heartbeat(), newcomer.leave(), member.heartbeat()]


@probe
def unsubscribing_revokes_at_once(b: Broker) -> Observation:
    """A KIP-848 member loses a topic in the heartbeat that unsubscribes from it."""
    group = Group.new(b, 2)
    consumer = Consumer(group)
    converge(2, consumer)
    return [consumer.heartbeat(subscribed_topic_names=[b.name()]), consumer.partitions()]


@probe
def fetch_from_a_future_epoch(b: Broker) -> Observation:
    """A reader whose last record has an epoch that the leader never saw is out of range."""
    topic = Topic.new(b)
    topic.fill("a")

    def fetch(offset: int, epoch: int) -> object:
        request = topic.fetch_fields({0: offset})
        request["topics"][0]["partitions"][0]["last_fetched_epoch"] = epoch
        result = b.call("Fetch", isolation_level=1, **request).responses[0].partitions[0]
        return [result.error, result.high_watermark, result.aborted_transactions]

    return [fetch(1, 0), fetch(5, 0), fetch(1, 1)]


@probe
def duplicate_tells_its_timestamp(b: Broker) -> Observation:
    """The answer to a retry carries the stored batch's timestamp, though the topic keeps the producer's."""
    topic, producer, record = Topic.new(b), Producer(b), Record("a")
    data = batch(record, producer_id=producer.id, epoch=producer.epoch, sequence=0)
    return [topic.produce(data).log_append_time_ms, topic.produce(data).log_append_time_ms == record.timestamp]


@probe
def missing_topic_comes_first(b: Broker) -> Observation:
    """A missing topic is reported before bad acks, and before an offset commit outside a transaction."""
    return [Topic(b).append(batch("a"), acks=2), Transactor.new(b).send_offset(Group(Topic(b)), 1)]


@probe
def kip890_starts_at_sequence_zero(b: Broker) -> Observation:
    """Under KIP-890, a partition takes a producer's first batch only at sequence 0."""
    topic, producer = Topic.new(b), Transactor.new(b, kip890=True)
    data = batch("a", flags=TRANSACTIONAL, producer_id=producer.id, epoch=producer.epoch, sequence=3)
    return topic.append(data, transactional_id=producer.name, oldest=12)


@probe
def unverified_batch_is_not_overtaken(b: Broker) -> Observation:
    """A producer's second batch must wait for a first one that failed verification."""
    topic, producer = Topic.new(b), Transactor.new(b)

    def send(sequence: int) -> object:
        data = batch("a", flags=TRANSACTIONAL, producer_id=producer.id, epoch=producer.epoch, sequence=sequence)
        return topic.append(data, transactional_id=producer.name, newest=10)

    return [isinstance(send(0), str), producer.add(topic, 0), send(1), send(0), send(1)]
