"""What Codex says of a plan's limits. A rollout spells them one way and the app-server another."""

import itertools
from collections.abc import Mapping
from typing import Any

from relay_node.harnesses import display
from relay_node.harnesses.codex.rollouts import Rollout
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.spending import number
from relay_protocol.messages import QuotaWindow

_RECORDS_LOOKED_AT = 50
_UNITS = {"week": 7 * 24 * 60, "day": 24 * 60, "hour": 60, "minute": 1}


def windows_in(limits: object, at: float) -> list[QuotaWindow]:
    if not isinstance(limits, dict):
        return []
    scope = _either(limits, "limit_name", "limitName") or _either(limits, "limit_id", "limitId")
    return [
        QuotaWindow(
            (_period(number(_either(window, "window_minutes", "windowDurationMins"))) or rank)
            + f", {scope}" * (scope not in (None, "codex")),
            number(_either(window, "used_percent", "usedPercent")),
            number(_either(window, "resets_at", "resetsAt")),
            at,
        )
        for rank in ("primary", "secondary")
        if isinstance(window := limits.get(rank), dict)
    ]


def recorded_in(transcript: Transcript) -> list[QuotaWindow]:
    """Codex notes them after each request, also in a terminal."""
    for record, _ in itertools.islice(Rollout(transcript.home, transcript.path), _RECORDS_LOOKED_AT):
        if windows := windows_in(record.payload.get("rate_limits"), display.seconds(record.timestamp) or 0):
            return windows
    return []


def _either(fields: Mapping[str, Any], saved: str, sent: str) -> Any:
    return fields.get(saved, fields.get(sent))


def _period(minutes: float | None) -> str | None:
    for unit, length in _UNITS.items() if minutes else ():
        if minutes and minutes % length == 0:
            return unit if minutes == length else f"{minutes // length:.0f} {unit}s"
    return None
