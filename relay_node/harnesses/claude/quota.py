"""What Claude Code says of a subscription's limits. With an API key it says nothing."""

import itertools
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.claude.models import ask_briefly
from relay_node.harnesses.program import Program
from relay_node.harnesses.spending import number
from relay_protocol.messages import QuotaWindow

_NAMES = {"five_hour": "5 hours", "seven_day": "week"}
_RECORDS_LOOKED_AT = 50


class _Reply(msgspec.Struct, rename="camel"):
    type: str
    timestamp: str | None = None
    quota_limits: dict[str, Any] | None = None


_REPLY = msgspec.json.Decoder(_Reply)


def windows_in(info: Mapping[str, Any], at: float) -> list[QuotaWindow]:
    """`info` is that of a `rate_limit_event`. Older versions tell only of the one limit that matters most."""
    given = unified if isinstance(unified := info.get("unifiedWindows"), dict) else {}
    if isinstance(kind := info.get("rateLimitType"), str) and (kind not in given or info.get("status") == "rejected"):
        given = given | {kind: {**info, "utilization": 1} if info.get("status") == "rejected" else info}
    shares = {kind: number(window.get("utilization")) for kind, window in given.items() if isinstance(window, dict)}
    return [
        QuotaWindow(_name(kind), share and round(share * 100, 1), number(given[kind].get("resetsAt")), at)
        for kind, share in shares.items()
    ]


def recorded_in(path: Path) -> list[QuotaWindow]:
    """A transcript tells only of a limit that has just stopped it."""
    lines = itertools.islice(jsonl.lines_backward(path), _RECORDS_LOOKED_AT)
    replies = (reply for _, line in lines if (reply := jsonl.decode(line, _REPLY)) and reply.type == "assistant")
    last = next(replies, None)
    return windows_in(last.quota_limits, display.seconds(last.timestamp) or 0) if last and last.quota_limits else []


async def ask(program: Program) -> list[QuotaWindow]:
    answer = await ask_briefly(program, {"subtype": "get_usage", "skip_behaviors": True}, "tell its limits")
    limits = answer.get("rate_limits")
    return [
        QuotaWindow(_name(kind), number(window.get("utilization")), display.seconds(str(reset)), time.time())
        for kind, window in (limits.items() if isinstance(limits, dict) else ())
        if isinstance(window, dict) and (reset := window.get("resets_at"))
    ]


def _name(kind: str) -> str:
    period = next((period for period in _NAMES if kind.startswith(period)), "")
    return ", ".join(filter(None, (_NAMES.get(period), kind.removeprefix(period).replace("_", " ").strip())))
