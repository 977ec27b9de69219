"""What a harness has spent, and what it says is left."""

import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from relay_protocol.messages import QuotaWindow, Usage

_STATUS = r"(?<![\w/-])(?<!\d[,.:])(402|429)(?![\w/-]|[,.:]\d)"  # And no part of a count, an address or an id.
_OUT_OF_QUOTA = re.compile(rf"{_STATUS}|usage limit|rate.?limit|quota|credit balance", re.IGNORECASE)


class Spend(msgspec.Struct, frozen=True, gc=False):
    """One model request. Every copy of its record has the same `key`, and the largest count holds."""

    key: str
    at: float
    model: str
    tokens: Usage


class Meter(msgspec.Struct, kw_only=True):
    """Reads one file's lines in order. It is stored between two readings, so its fields are all that it knows."""

    conversation: str
    """Whose spending it is: a sub-agent's is its parent's."""
    born: float | None = None
    has_begun: bool = False

    def take(self, line: bytes) -> Spend | None:
        raise NotImplementedError

    def is_inherited(self, at: float | None) -> bool:
        """A fork's file, also one from another computer, begins with records that are older than itself."""
        self.has_begun = self.has_begun or (at is not None and at >= (self.born or 0))
        return not self.has_begun


class QuotaReports:
    """The newest word on each limit, for each of a harness's homes, since each can have a login of its own."""

    def __init__(self) -> None:
        self._windows: dict[Path, dict[str, QuotaWindow]] = {}

    def note(self, home: Path, windows: Iterable[QuotaWindow]) -> None:
        known = self._windows.setdefault(home, {})
        known |= {new.name: new for new in windows if new.name not in known or new.at >= known[new.name].at}

    def of(self, home: Path) -> list[QuotaWindow]:
        """The fullest first."""
        running = (each for each in self._windows.get(home, {}).values() if (each.resets_at or 1e99) > time.time())
        return sorted(running, key=lambda each: (each.used_percent or 0, each.resets_at or 0), reverse=True)


def total(used: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*map(msgspec.structs.astuple, used), strict=True)))


def outcome_of(problem: str) -> Literal["out_of_quota", "failed"]:
    """For a harness that passes on only its provider's words."""
    return "out_of_quota" if _OUT_OF_QUOTA.search(problem) else "failed"


def number(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 1e11 else None
