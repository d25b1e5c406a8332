"""One probe's view of the broker: negotiated versions, bounded retries and unique names."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from . import schemas
from .wire import Connection, ProbeError, Reply

T = TypeVar("T")
TRANSIENT = frozenset(
    {
        "CONCURRENT_TRANSACTIONS",
        "COORDINATOR_LOAD_IN_PROGRESS",
        "COORDINATOR_NOT_AVAILABLE",
        "LEADER_NOT_AVAILABLE",
        "NOT_COORDINATOR",
        "NOT_LEADER_OR_FOLLOWER",
    }
)


def until(read: Callable[[], T], done: Callable[[T], object] = bool, seconds: float = 12) -> T:
    """Calls `read` until `done` accepts its result or the time is up, and returns the last result."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while True:
        result = read()
        if done(result) or time.monotonic() > deadline:
            return result
        time.sleep(pause)
        pause = min(pause * 1.5, 0.4)


def must(outcome: int | str, step: str) -> None:
    """Ends the probe when a step that only sets the scene gives an error."""
    if isinstance(outcome, str) and outcome != "NONE":
        raise ProbeError(f"{step} gave {outcome}")


def errors_in(reply: object) -> Iterator[str]:
    """Every error in a reply, outermost first."""
    if isinstance(reply, Reply):
        if getattr(reply, "error", "NONE") != "NONE":
            yield reply.error
        reply = list(vars(reply).values())
    if isinstance(reply, list):
        for item in reply:
            yield from errors_in(item)


def error_of(reply: Reply) -> str:
    """A reply's outermost error, or NONE."""
    return next(errors_in(reply), "NONE")


class Broker:
    def __init__(self, address: tuple[str, int], seconds: float) -> None:
        self._address = address
        self.traffic = bytearray()  # All that was sent, on any connection.
        self._deadline = time.monotonic() + seconds
        self._connections: list[Connection] = []
        self._threads = ThreadPoolExecutor(8)
        self.connection = self.connect()
        reply = self.connection.receive(self.connection.send("ApiVersions", 0, {}))
        self._offered = {entry.api_key: range(entry.min_version, entry.max_version + 1) for entry in reply.api_keys}

    def close(self) -> None:
        for connection in self._connections:
            connection.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def connect(self) -> Connection:
        """Another connection, for a request that blocks. It lasts as long as the probe."""
        connection = Connection(self._address, self._deadline, self.traffic)
        self._connections.append(connection)
        return connection

    def later(self, work: Callable[[], T]) -> Future[T]:
        """Runs `work` on another thread. It must not use the main connection."""
        return self._threads.submit(work)

    def name(self) -> str:
        """A name that no other probe or run uses."""
        return "probe-" + uuid.uuid4().hex[:16]

    def version(self, api: str, oldest: int = 0, newest: int = 99) -> int:
        """The highest version within the bounds that both sides support."""
        layout = schemas.api(api)
        shared = [v for v in self._offered.get(layout.key, ()) if v in layout.versions and oldest <= v <= newest]
        if not shared:
            wanted = f" v{oldest} to v{min(newest, layout.versions[-1])}" if layout.key in self._offered else ""
            raise ProbeError(f"the broker does not offer {api}{wanted}")
        return shared[-1]

    def call(
        self,
        api: str,
        *,
        oldest: int = 0,
        newest: int = 99,
        via: Connection | None = None,
        transient: frozenset[str] = TRANSIENT,
        **fields: Any,
    ) -> Reply:
        """Sends one request, and again for a bounded time while its reply holds a transient error."""
        version, connection = self.version(api, oldest, newest), via or self.connection
        return until(
            lambda: connection.receive(connection.send(api, version, fields)),
            lambda reply: transient.isdisjoint(errors_in(reply)),
            seconds=20,
        )

    def find_coordinator(self, key: str, key_type: int) -> None:
        """Does what a client does first; on a new cluster, this creates the coordinator's topic."""
        must(
            error_of(self.call("FindCoordinator", key=key, coordinator_keys=[key], key_type=key_type)),
            "FindCoordinator",
        )
