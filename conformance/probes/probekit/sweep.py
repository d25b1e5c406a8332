"""Sends one request in every version, and observes each whole reply."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .broker import Broker
from .wire import Reply

_UNDEFINED = {"version", "host", "port", "client_host", "cluster_id", "throttle_time_ms"}
_VARYING = {"producer_id", "last_timestamp", "transaction_start_time_ms", "coordinator_epoch"}

Call = Callable[..., Reply]


def whole(value: Any, key: str = "") -> Any:
    """`value` as JSON, less what Kafka leaves open: names, ids, addresses, times and message texts."""
    if isinstance(value, Reply):
        return {
            name: whole(field, name)
            for name, field in vars(value).items()
            if name not in _UNDEFINED and not name.endswith(("error_code", "error_message"))
        }
    if isinstance(value, list | tuple):
        return [whole(item, key) for item in value]
    if isinstance(value, bytes):
        return any(value) if key == "topic_id" else f"{len(value)} bytes"
    if isinstance(value, str) and value.startswith("probe-"):
        return "NAME"
    return "SET" if key in _VARYING and value >= 0 else value


def sweep(broker: Broker, api: str, first: int, last: int, act: Callable[[Call], object]) -> dict[str, Any]:
    """What `act` returns with each version of `api`. A version is listed where it differs from the one before."""
    observed: dict[str, Any] = {}
    previous = None
    for version in range(first, last + 1):

        def call(version: int = version, **fields: Any) -> Reply:
            return broker.call(api, oldest=version, newest=version, **fields)

        current = whole(act(call))
        if current != previous:
            observed[f"v{version:02}"] = previous = current
    return observed
