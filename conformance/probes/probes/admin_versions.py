"""Every version of the requests that describe and manage the cluster, with every field of their replies."""

from typing import Any

from probekit import TOPIC_RESOURCE, Broker, Observation, Topic, probe
from probekit.sweep import Call, sweep


@probe
def metadata(b: Broker) -> Observation:
    """A topic that is named twice, and one with an illegal name."""
    topic = Topic.new(b)
    everything = {"include_topic_authorized_operations": True, "include_cluster_authorized_operations": True}
    return sweep(b, "Metadata", 0, 13, lambda call: [
        call(topics=[{"name": topic.name}] * 2, **everything),
        call(topics=[{"name": "no spaces"}]).topics,
    ])  # fmt: skip


@probe
def metadata_by_id(b: Broker) -> Observation:
    """A known id and an unknown one."""
    topics = [Topic.new(b), Topic(b)]
    return sweep(
        b, "Metadata", 12, 13, lambda call: [call(topics=[{"name": None, "topic_id": t.id}]).topics for t in topics]
    )


@probe
def describe_cluster(b: Broker) -> Observation:
    """The brokers' endpoints, the controllers' and an unknown kind."""
    return sweep(b, "DescribeCluster", 0, 2, lambda call: [
        call(endpoint_type=kind, include_cluster_authorized_operations=True) for kind in (1, 2, 9)
    ])  # fmt: skip


@probe
def find_coordinator(b: Broker) -> Observation:
    """A group's and a transactional id's."""
    key = b.name()
    return sweep(
        b, "FindCoordinator", 0, 6, lambda call: [call(key=key, coordinator_keys=[key], key_type=k) for k in (0, 1)]
    )


@probe
def create_topics(b: Broker) -> Observation:
    """A new topic, one named twice, a null setting, replicas given with a gap, and too many partitions."""

    def act(call: Call) -> object:
        placed = {"num_partitions": -1, "replication_factor": -1}
        requests: list[list[dict[str, Any]]] = [
            [Topic(b).spec(2, {"retention.ms": 5000})],
            [Topic(b).spec()] * 2,
            [Topic(b).spec() | {"configs": [{"name": "retention.ms", "value": None}]}],
            [Topic(b).spec() | placed | {"assignments": [{"partition_index": 0, "broker_ids": [1]}]}],
            [Topic(b).spec() | placed | {"assignments": [{"partition_index": 1, "broker_ids": [1]}]}],
            [Topic(b).spec(6000), Topic(b).spec(6000)],
        ]
        results = [result for topics in requests for result in call(topics=topics).topics]
        for result in results:
            result.configs = [item for item in result.configs or () if item.name in ("retention.ms", "segment.ms")]
        return results

    return sweep(b, "CreateTopics", 2, 7, act)


@probe
def delete_topics(b: Broker) -> Observation:
    """A topic by name, a missing one, and one that is named twice."""

    def act(call: Call) -> object:
        requests = [[Topic.new(b).name], [b.name()], [b.name()] * 2]
        return [call(topic_names=names, topics=[{"name": n} for n in names], timeout_ms=9000) for names in requests]

    return sweep(b, "DeleteTopics", 1, 6, act)


@probe
def delete_topics_by_id(b: Broker) -> Observation:
    """A known id, an unknown one, both a name and an id, and neither."""
    both = Topic.new(b)
    topics: list[dict[str, Any]] = [
        {"topic_id": Topic.new(b).id}, {"topic_id": Topic(b).id}, {"topic_id": both.id, "name": both.name}, {}
    ]  # fmt: skip
    return sweep(b, "DeleteTopics", 6, 6, lambda call: [call(topics=[topic], timeout_ms=9000) for topic in topics])


@probe
def create_partitions(b: Broker) -> Observation:
    """Growth with and without given replicas, too few lists of them, an unknown broker, and a name given twice."""

    def act(call: Call) -> object:
        name = Topic.new(b).name

        def grow(count: int, *brokers: int, times: int = 1) -> object:
            replicas = [{"broker_ids": [broker]} for broker in brokers] or None
            return call(topics=[{"name": name, "count": count, "assignments": replicas}] * times, timeout_ms=9000)

        return [grow(2), grow(3, 1), grow(5, 1), grow(4, 7), grow(4, times=2)]

    return sweep(b, "CreatePartitions", 0, 3, act)


@probe
def describe_configs(b: Broker) -> Observation:
    """A topic's own setting, a default, a missing topic, this broker and another."""
    topic = Topic.new(b, config={"retention.ms": 5000})
    resources = [(TOPIC_RESOURCE, topic.name, "retention.ms"), (TOPIC_RESOURCE, topic.name, "segment.ms"),
                 (TOPIC_RESOURCE, b.name(), "segment.ms"), (4, "1", "socket.request.max.bytes"), (4, "7", "x")]  # fmt: skip

    def act(call: Call) -> object:
        asked = [{"resource_type": kind, "resource_name": name, "configuration_keys": [key]}
                 for kind, name, key in resources]  # fmt: skip
        return [
            [result.error, [[c.name, c.value, c.read_only, c.config_source, c.is_sensitive] for c in result.configs]]
            for result in call(resources=asked).results
        ]

    return sweep(b, "DescribeConfigs", 1, 4, act)


@probe
def alter_configs(b: Broker) -> Observation:
    """Both kinds of change: a good one, a bad value and a missing topic. Then a key and a resource named twice."""
    name = Topic.new(b).name

    def change(call: Call, topic: str, *values: str, times: int = 1) -> object:
        configs = [{"name": "retention.ms", "value": value} for value in values]
        return call(resources=[{"resource_type": TOPIC_RESOURCE, "resource_name": topic, "configs": configs}] * times)

    def act(call: Call) -> object:
        return [change(call, name, "1"), change(call, name, "x"), change(call, b.name(), "1")]

    def repeat(call: Call) -> object:
        return [change(call, name, "1", "2"), change(call, name, "1", times=2)]

    incremental = [sweep(b, "IncrementalAlterConfigs", 0, 1, each) for each in (act, repeat)]
    return [sweep(b, "AlterConfigs", 0, 2, act), *incremental]


@probe
def elect_leaders(b: Broker) -> Observation:
    """A partition whose preferred replica leads, and a missing one."""
    asked = [{"topic": Topic.new(b).name, "partitions": [0, 1]}]
    return sweep(b, "ElectLeaders", 0, 2, lambda call: call(topic_partitions=asked))


@probe
def reassignments(b: Broker) -> Observation:
    """No change, nothing to cancel, an unknown broker, no replicas and a missing partition. None is listed."""
    name = Topic.new(b).name
    wishes = [(0, [1]), (0, None), (0, [7]), (0, []), (1, [1])]
    altered = sweep(b, "AlterPartitionReassignments", 0, 0, lambda call: [
        call(topics=[{"name": name, "partitions": [{"partition_index": index, "replicas": replicas}]}])
        for index, replicas in wishes
    ])  # fmt: skip
    asked = [{"name": name, "partition_indexes": [0]}]
    return [altered, sweep(b, "ListPartitionReassignments", 0, 0, lambda call: call(topics=asked))]
