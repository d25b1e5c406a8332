"""Record batches, format v2. Keys and values are text, so that they can go into an observation."""

from __future__ import annotations

import gzip
import struct
import time
from dataclasses import dataclass, field

import cramjam
from crc32c import crc32c

from .wire import ProbeError, Reader, uvarint

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x08, 0x10, 0x20
_CHECKED_HEADER = ">hiqqqhii"
_SNAPPY_FRAMING = b"\x82SNAPPY\0"


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@dataclass(frozen=True)
class Record:
    value: str | None
    key: str | None = None
    timestamp: int = field(default_factory=now_ms)
    headers: tuple[tuple[str, str | None], ...] = ()


@dataclass(frozen=True)
class Stored:
    """A fetched record, with what its batch's header says about it."""

    offset: int
    record: Record
    attributes: int
    leader_epoch: int
    producer_id: int
    producer_epoch: int
    sequence: int
    checksum_ok: bool

    @property
    def codec(self) -> str:
        return CODECS[self.attributes & 7]

    @property
    def marker(self) -> str | None:
        """COMMIT or ABORT for a transaction marker, None for data."""
        if not self.attributes & CONTROL:
            return None
        return {"\0\0\0\0": "ABORT", "\0\0\0\1": "COMMIT"}.get(self.record.key or "", "CONTROL")

    def __str__(self) -> str:
        return f"{self.offset}:{self.marker or self.record.value}"


def batch(
    *records: Record | str,
    codec: str = "none",
    flags: int = 0,
    producer_id: int = -1,
    epoch: int = -1,
    sequence: int = -1,
) -> bytes:
    """Encodes one batch. A string stands for a record with that value and no key."""
    items = [Record(item) if isinstance(item, str) else item for item in records]
    first, latest = items[0].timestamp, max(item.timestamp for item in items)
    body = b"".join(encode_record(item, index, first) for index, item in enumerate(items))
    attributes = CODECS.index(codec) | flags
    header = (attributes, len(items) - 1, first, latest, producer_id, epoch, sequence, len(items))
    return seal(header, compress(codec, body))


def seal(header: tuple[int, ...], body: bytes) -> bytes:
    """A batch with a true length and checksum, whatever else it says. `header` starts at the attributes."""
    checked = struct.pack(_CHECKED_HEADER, *header) + body
    return struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, crc32c(checked)) + checked


def batch_of_size(size: int) -> bytes:
    """A batch of one record that takes exactly `size` bytes."""
    overhead = len(batch("x" * (size - 70))) - (size - 70)
    data = batch("x" * (size - overhead))
    assert len(data) == size
    return data


def parse(data: bytes) -> list[Stored]:
    """Decodes the whole batches in `data`. A fetch may end in a cut one, which is dropped."""
    reader, stored = Reader(data), []
    while reader.left >= 12:
        base_offset, size = reader.unpack(">qi")
        if size > reader.left:
            break
        leader_epoch, magic, crc = reader.unpack(">ibI")
        checked = reader.take(size - 9)
        if magic != 2:
            raise ProbeError(f"fetched a batch in format v{magic}")
        header, intact = Reader(checked), crc == crc32c(checked)
        attributes, _, first, latest, producer_id, epoch, sequence, count = header.unpack(_CHECKED_HEADER)
        body = Reader(_decompress(CODECS[attributes & 7], header.take(header.left)))
        for _ in range(count):
            item = Reader(body.take(_read_signed(body)))
            item.take(1)
            elapsed, delta = _read_signed(item), _read_signed(item)
            key, value = _read_text(item), _read_text(item)
            headers = tuple((_read_text(item) or "", _read_text(item)) for _ in range(_read_signed(item)))
            record = Record(value, key, latest if attributes & LOG_APPEND_TIME else first + elapsed, headers)
            number = sequence + delta if sequence >= 0 else -1
            stored.append(
                Stored(base_offset + delta, record, attributes, leader_epoch, producer_id, epoch, number, intact)
            )
    return stored


def _signed(number: int) -> bytes:
    return uvarint(number * 2 if number >= 0 else -number * 2 - 1)


def _read_signed(reader: Reader) -> int:
    number = reader.uvarint()
    return (number >> 1) ^ -(number & 1)


def _text(text: str | None) -> bytes:
    return _signed(-1) if text is None else _signed(len(text)) + text.encode("latin-1")


def _read_text(reader: Reader) -> str | None:
    size = _read_signed(reader)
    return None if size < 0 else reader.take(size).decode("latin-1")


def encode_record(record: Record, index: int, first_timestamp: int) -> bytes:
    parts = [b"\0", _signed(record.timestamp - first_timestamp), _signed(index), _text(record.key), _text(record.value)]
    parts += [_signed(len(record.headers)), *(_text(name) + _text(value) for name, value in record.headers)]
    body = b"".join(parts)
    return _signed(len(body)) + body


def compress(codec: str, data: bytes) -> bytes:
    if codec == "gzip":
        return gzip.compress(data)
    if codec == "snappy":
        return bytes(cramjam.snappy.compress_raw(data))
    if codec == "lz4":
        return _lz4_frame(data)
    return bytes(cramjam.zstd.compress(data)) if codec == "zstd" else data


def _lz4_frame(data: bytes) -> bytes:
    """Kafka takes only frames of independent blocks, so the frame is built here."""
    frame = bytes.fromhex("04224d18604082")  # Magic; independent blocks of 64 KiB; the header's checksum.
    for start in range(0, len(data), 1 << 15):
        block = bytes(cramjam.lz4.compress_block(data[start : start + (1 << 15)], store_size=False))
        frame += struct.pack("<I", len(block)) + block
    return frame + bytes(4)


def _decompress(codec: str, data: bytes) -> bytes:
    if codec == "none":
        return data
    if codec == "gzip":
        return gzip.decompress(data)
    if codec != "snappy":
        return bytes(cramjam.lz4.decompress(data) if codec == "lz4" else cramjam.zstd.decompress(data))
    if not data.startswith(_SNAPPY_FRAMING):
        return bytes(cramjam.snappy.decompress_raw(data))
    reader, out = Reader(data[16:]), b""
    while reader.left:
        out += bytes(cramjam.snappy.decompress_raw(reader.take(reader.unpack(">i")[0])))
    return out
