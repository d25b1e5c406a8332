"""Frames that are malformed, or odd and yet legal."""

import struct

from probekit import Broker, Observation, Topic, batch, probe

METADATA, API_VERSIONS = 3, 18
NO_TOPICS = bytes(4)


def framed(key: int, version: int, body: bytes = b"") -> bytes:
    frame = struct.pack(">hhih", key, version, 7, -1) + body
    return struct.pack(">i", len(frame)) + frame


def fate(b: Broker, data: bytes) -> str:
    connection = b.connect()
    connection.send_raw(data)
    return "closed" if connection.receive_raw() is None else "answered"


@probe
def false_lengths(b: Broker) -> Observation:
    """A frame that is empty, of negative length or above socket.request.max.bytes closes the connection."""
    return {size: fate(b, struct.pack(">i", size)) for size in (-1, 0, 100 * 2**20 + 1)}


@probe
def unknown_key_or_version(b: Broker) -> Observation:
    """An unknown API, or a version outside its range, closes the connection."""
    return {f"{key} v{version}": fate(b, framed(key, version, NO_TOPICS)) for key, version in
            [(999, 0), (-1, 0), (METADATA, 99), (METADATA, -1), (1, 3), (METADATA, 1)]}  # fmt: skip


@probe
def api_versions_from_the_future(b: Broker) -> Observation:
    """ApiVersions alone answers an unknown version: in version 0, with its own range."""
    connection = b.connect()
    connection.send_raw(framed(API_VERSIONS, 99, b"\0\2a\2b\0"))
    return (connection.receive_raw() or b"").hex()


@probe
def software_names(b: Broker) -> Observation:
    """A client's software name and version have only letters, digits, dots and inner dashes."""
    return {
        name: b.call("ApiVersions", client_software_name=name, client_software_version="1").error
        for name in ("a", "a-b.c", "", "a b", "-a")
    }


@probe
def malformed_bodies(b: Broker) -> Observation:
    """A body that ends early, or has a false count or a null where none may be, closes the connection."""
    bodies = {
        "no body": b"",
        "false count": struct.pack(">i", 2**31 - 1),
        "false string length": struct.pack(">ih", 1, 30_000) + b"ab",
        "null name": struct.pack(">ih", 1, -1),
        "bytes after the end": NO_TOPICS + b"more",
    }
    return {name: fate(b, framed(METADATA, 1, body)) for name, body in bodies.items()}


@probe
def unknown_tags(b: Broker) -> Observation:
    """Unknown tagged fields are skipped, in the header and in the body, unless their size is false."""
    tag, no_topics_v12 = b"\1\x63\3abc", b"\1\0\0"
    return {
        "whole": fate(b, framed(METADATA, 12, tag + no_topics_v12 + tag)),
        "cut": fate(b, framed(METADATA, 12, tag + no_topics_v12 + tag[:-1])),
    }


@probe
def frames_in_pieces(b: Broker) -> Observation:
    """Where TCP cuts the stream does not matter."""
    connection = b.connect()
    for byte in framed(METADATA, 1, NO_TOPICS):
        connection.send_raw(bytes([byte]))
    connection.send_raw(framed(METADATA, 1, NO_TOPICS) * 500)
    return sum(connection.receive_raw() is not None for _ in range(501))


@probe
def writes_before_closing_count(b: Broker) -> Observation:
    """What a producer sent under acks=0 is stored, though it hangs up at once."""
    topic, connection = Topic.new(b), b.connect()
    for value in "abc":
        connection.send("Produce", 9, topic.produce_fields({0: batch(value)}, acks=0))
    connection.close()
    topic.await_end(3)
    return topic.log()
