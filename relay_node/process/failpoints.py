"""Named moments at which a test may kill the node, or a benchmark read the clock. Until one asks, they do nothing."""

from collections.abc import Callable
from typing import Literal

Failpoint = Literal[
    "planned",
    "recorded",
    "copied",
    "imported",
    "launched",
    "made",
    "opened",
    "briefed",
    "checked",
    "committed",
    "stored",
    "handed",
    "dealt_with",
    "merged",
    "removed",
]
observers: list[Callable[[Failpoint], object]] = []


def reach(name: Failpoint) -> None:
    for observer in observers:
        observer(name)
