"""Record batches whose checksum holds, but whose contents are wrong."""

import struct

from probekit import CODECS, LOG_APPEND_TIME, MAX_TIMESTAMP, Broker, Observation, Record, Topic, batch, now_ms, probe
from probekit.batches import CONTROL, compress, encode_record, seal


def forged(body: bytes, count: int = 1, codec: str = "none", last: int | None = None, latest: int = 1000) -> bytes:
    header = (CODECS.index(codec), count - 1 if last is None else last, 1000, latest, -1, -1, -1, count)
    return seal(header, compress(codec, body))


def records(*offset_deltas: int) -> bytes:
    return b"".join(encode_record(Record("v", timestamp=1000), delta, 1000) for delta in offset_deltas)


def outcomes(b: Broker, batches: dict[str, bytes]) -> Observation:
    topic = Topic.new(b)
    return [{name: topic.append(data) for name, data in batches.items()}, topic.log()]


@probe
def false_counts(b: Broker) -> Observation:
    """The count must be positive, and agree with the records and with the last offset delta."""
    batches = {}
    for codec in ("none", "gzip"):
        batches[f"{codec}, too many"] = forged(records(0), 2, codec)
        batches[f"{codec}, too few"] = forged(records(0, 1), 1, codec)
        batches[f"{codec}, none"] = forged(b"", 0, codec)
        batches[f"{codec}, other delta"] = forged(records(0, 1), 2, codec, last=5)
    return outcomes(b, batches)


@probe
def malformed_records(b: Broker) -> Observation:
    """A record must fill its stated length exactly, and its headers need keys."""
    bodies = {
        "cut": records(0)[:-1],
        "long": b"\x10\0\0\0\1\2v\0\0",
        "negative header count": b"\x0e\0\0\0\1\2v\1",
        "null header key": b"\x12\0\0\0\1\2v\2\1\1",
        "value beyond the record": b"\x0e\0\0\0\1\x7ev\0",
    }
    return outcomes(b, {name: forged(body) for name, body in bodies.items()})


@probe
def damaged_compression(b: Broker) -> Observation:
    """Bytes that a codec cannot read are refused."""
    return outcomes(
        b, {name: seal((number, 0, 1000, 1000, -1, -1, -1, 1), b"\xff" * 40) for number, name in
            enumerate([*CODECS[1:], "unknown"], 1)}
    )  # fmt: skip


@probe
def malformed_headers(b: Broker) -> Observation:
    """The base offset is 0, the format is v2, the length is true, and clients write no markers."""
    good = batch("a")
    return outcomes(b, {
        "empty": b"",
        "cut": good[:-1],
        "base offset": struct.pack(">q", 5) + good[8:],
        "tiny length": good[:8] + struct.pack(">i", 5) + good[12:],
        "length within the header": good[:8] + struct.pack(">i", 30) + good[12:42],
        "format v1": good[:16] + b"\1" + good[17:],
        "format v3": good[:16] + b"\3" + good[17:],
        "control": batch("a", flags=CONTROL),
        "part of a second batch": good + good[:20],
    })  # fmt: skip


@probe
def compressed_offsets_are_checked(b: Broker) -> Observation:
    """The records of a compressed batch must claim consecutive offsets."""
    return outcomes(b, {"all zero": forged(records(0, 0, 0), 3, "gzip"), "next": batch("a")})


@probe
def false_header_timestamps(b: Broker) -> Observation:
    """The broker finds the latest timestamp itself, and the topic decides the timestamp type."""
    topic = Topic.new(b, config={"retention.ms": -1})
    topic.append(forged(records(0), latest=now_ms()))
    latest = topic.list_offset(MAX_TIMESTAMP).timestamp
    claimed = topic.append(batch("a", flags=LOG_APPEND_TIME))
    return [latest, claimed, [[item.attributes, item.checksum_ok] for item in topic.stored()]]


@probe
def zstd_needs_version_7(b: Broker) -> Observation:
    """Produce can carry zstd only from version 7."""
    topic = Topic.new(b)
    return [topic.append(batch("a", codec="zstd"), newest=version) for version in (6, 7)]


@probe
def topic_codec_wins(b: Broker) -> Observation:
    """A topic with a codec of its own stores every batch in that."""
    topic = Topic.new(b, config={"compression.type": "lz4"})
    for codec in CODECS:
        topic.append(batch(codec, codec=codec))
    return [[str(item), item.codec, item.checksum_ok] for item in topic.stored()]


@probe
def large_batches_come_back_whole(b: Broker) -> Observation:
    """A request of several megabytes, with batches large and small, is stored and fetched unchanged."""
    topic = Topic.new(b, 12)
    values = {index: chr(97 + index) * (900_000 if index % 2 else index + 1) for index in range(12)}
    b.call("Produce", **topic.produce_fields({index: batch(value) for index, value in values.items()}))
    return [
        [[item.record.value == value, item.checksum_ok] for item in topic.stored(partition=index)]
        for index, value in values.items()
    ]
