"""Kafka's wire format over one socket: dictionaries go out, namespaces come back."""

from __future__ import annotations

import contextlib
import socket
import struct
import time
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import kafka.errors

from . import schemas
from .schemas import Field

Reply = SimpleNamespace
CLIENT_ID = "probe"
_FIXED = {"bool": ">?", "int8": ">b", "int16": ">h", "uint16": ">H", "int32": ">i", "int64": ">q", "uuid": "16s"}
# Where kafka-python's name for an error is not Kafka's own.
_KAFKA_SPELLINGS = {
    -1: "UNKNOWN_SERVER_ERROR",
    0: "NONE",
    6: "NOT_LEADER_OR_FOLLOWER",
    10: "MESSAGE_TOO_LARGE",
    17: "INVALID_TOPIC_EXCEPTION",
    39: "INVALID_REPLICA_ASSIGNMENT",
}


class ProbeError(Exception):
    """The probe could not get as far as its observation."""


class Closed(ProbeError):
    """The broker closed the connection."""


def error_name(code: int) -> str:
    if code in _KAFKA_SPELLINGS:
        return _KAFKA_SPELLINGS[code]
    known = kafka.errors.kafka_errors.get(code)
    return str(known.message) if known else f"ERROR_{code}"


def uvarint(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    @property
    def left(self) -> int:
        return len(self._data) - self._at

    def take(self, size: int) -> bytes:
        if not 0 <= size <= self.left:
            raise ProbeError("the reply ends in the middle of a field")
        self._at += size
        return self._data[self._at - size : self._at]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def uvarint(self) -> int:
        number = shift = 0
        while True:
            (byte,) = self.take(1)
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return number

    def skip_tags(self) -> None:
        for _ in range(self.uvarint()):
            self.uvarint()
            self.take(self.uvarint())


@dataclass(frozen=True)
class Codec:
    """Encodes one version. Fields that the version lacks are left out, and read as their defaults."""

    version: int
    flexible: bool

    def encode(self, fields: tuple[Field, ...], values: Mapping[str, Any]) -> bytes:
        if unknown := values.keys() - {field.name for field in fields}:
            raise KeyError(f"no such fields: {sorted(unknown)}")
        out = []
        for field in fields:
            if self.version not in field.versions:
                continue
            value = values.get(field.name, field.default)
            if not field.array:
                out.append(self._encode_one(field, value))
            elif value is None:
                out.append(self._length(-1, ">i"))
            else:
                out += [self._length(len(value), ">i"), *(self._encode_one(field, item) for item in value)]
        return b"".join(out) + (b"\0" if self.flexible else b"")

    def decode(self, fields: tuple[Field, ...], reader: Reader) -> Reply:
        """Each `error_code` also comes back by name, as `error`."""
        values: dict[str, Any] = {}
        for field in fields:
            if self.version not in field.versions:
                value = field.default
            elif field.array:
                count = self._read_length(reader, ">i")
                value = None if count < 0 else [self._decode_one(field, reader) for _ in range(count)]
            else:
                value = self._decode_one(field, reader)
            values[field.name] = value
            if field.name.endswith("error_code"):
                values["error"] = error_name(value)
        if self.flexible:
            reader.skip_tags()
        return Reply(**values)

    def _length(self, size: int, layout: str) -> bytes:
        return uvarint(size + 1) if self.flexible else struct.pack(layout, size)

    def _read_length(self, reader: Reader, layout: str) -> int:
        return reader.uvarint() - 1 if self.flexible else int(reader.unpack(layout)[0])

    def _encode_one(self, field: Field, value: Any) -> bytes:
        if field.kind in _FIXED:
            return struct.pack(_FIXED[field.kind], value)
        if field.kind == "struct":
            return self.encode(field.fields, value)
        layout = ">h" if field.kind == "string" else ">i"
        if value is None:
            return self._length(-1, layout)
        data: bytes = value.encode() if field.kind == "string" else value
        return self._length(len(data), layout) + data

    def _decode_one(self, field: Field, reader: Reader) -> Any:
        if field.kind in _FIXED:
            return reader.unpack(_FIXED[field.kind])[0]
        if field.kind == "struct":
            absent = not field.array and self.version in field.nullable and reader.unpack(">b")[0] < 0
            return None if absent else self.decode(field.fields, reader)
        size = self._read_length(reader, ">h" if field.kind == "string" else ">i")
        if size < 0:
            return None
        return reader.take(size).decode() if field.kind == "string" else reader.take(size)


@dataclass(frozen=True)
class Sent:
    """A request whose reply has not been read yet."""

    name: str
    codec: Codec
    correlation_id: int


class Connection:
    """One socket. Nothing on it blocks past `deadline`, a time.monotonic() value."""

    def __init__(self, address: tuple[str, int], deadline: float, traffic: bytearray) -> None:
        self._deadline = deadline
        self._traffic = traffic
        self._sent = 0
        self._socket = socket.create_connection(address, self._time_left())
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # Wakes a thread that still waits for a reply.
        self._socket.close()

    def send(self, name: str, version: int, values: Mapping[str, Any]) -> Sent:
        api = schemas.api(name)
        codec = Codec(version, version in api.flexible)
        self._sent += 1
        header = struct.pack(">hhih", api.key, version, self._sent, len(CLIENT_ID)) + CLIENT_ID.encode()
        frame = header + (b"\0" if codec.flexible else b"") + codec.encode(api.request, values)
        self.send_raw(struct.pack(">i", len(frame)) + frame)
        return Sent(name, codec, self._sent)

    def send_raw(self, data: bytes) -> None:
        self._traffic += data
        self._socket.settimeout(self._time_left())
        try:
            self._socket.sendall(data)
        except ConnectionError:
            raise Closed("connection closed while sending") from None

    def receive_raw(self) -> bytes | None:
        """The next frame, or None if the broker closes the connection first."""
        try:
            return self._read(struct.unpack(">i", self._read(4))[0])
        except ConnectionError:
            return None

    def receive(self, sent: Sent) -> Reply:
        """The next reply, which must answer `sent`. It carries the request's `version`."""
        try:
            reader = Reader(self._read(struct.unpack(">i", self._read(4))[0]))
        except ConnectionError:
            raise Closed(f"connection closed at {sent.name}") from None
        except TimeoutError:
            raise ProbeError(f"no reply to {sent.name} in time") from None
        if reader.unpack(">i")[0] != sent.correlation_id:
            raise ProbeError(f"the reply to {sent.name} has another request's correlation id")
        if sent.codec.flexible and sent.name != "ApiVersions":
            reader.skip_tags()
        reply = sent.codec.decode(schemas.api(sent.name).response, reader)
        if reader.left:
            raise ProbeError(f"the reply to {sent.name} goes on after its last field")
        reply.version = sent.codec.version
        return reply

    def _time_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise ProbeError("out of time")
        return left

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            self._socket.settimeout(self._time_left())
            chunk = self._socket.recv(min(size - len(data), 1 << 20))
            if not chunk:
                raise ConnectionResetError
            data += chunk
        return bytes(data)
