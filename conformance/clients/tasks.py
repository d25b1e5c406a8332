"""What the Python clients have in common. judge.cc defines the tasks."""

import sys
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
TOPICS = ["plain", "atomic"]
TENS = [range(first, first + 10) for first in range(0, 60, 10)]


class Seen:
    """Prints each record, and is true once all have come."""

    def __init__(self) -> None:
        self._lines: set[str] = set()

    def add(self, topic: str, value: bytes) -> None:
        line = f"{topic}:{value.decode()}"
        self._lines.add(line)
        print(line)

    def __bool__(self) -> bool:
        return len(self._lines) >= 120


def run(*tasks: Callable[[str], T]) -> T:
    task, servers = sys.argv[-2:]
    return {each.__name__: each for each in tasks}[task](servers)
