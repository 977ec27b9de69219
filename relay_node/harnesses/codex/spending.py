"""The tokens in Codex's rollouts."""

import itertools
from typing import Any

from msgspec.structs import astuple

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.codex.rollouts import RECORD, Record, Rollout, counted, header, time_in
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.spending import Meter, Spend

_TELLING = (b'"token_count"', b'"task_started"', b'"turn_context"', b'"thread_settings_applied"')
_RECORDS_LOOKED_AT = 2000


class CodexMeter(Meter):
    total: str = ""
    """Codex repeats a count when only its limits have changed, so a request is known by the running total."""
    turn: str = ""
    model: str = ""

    def take(self, line: bytes) -> Spend | None:
        if not any(word in line for word in _TELLING) or not (record := jsonl.decode(line, RECORD)):
            return None
        at, payload = display.seconds(record.timestamp), record.payload
        if record.event == "task_started":
            self.turn = payload.get("turn_id") or self.turn
        elif record.type == "turn_context" or record.event == "thread_settings_applied":
            self.model = str((payload.get("thread_settings") or payload).get("model") or self.model)
        elif (total := _total_in(record)) and total != self.total:
            self.total, used = total, payload["info"].get("last_token_usage", {})
            # Where Codex copies records it stamps them anew, but a turn keeps its id.
            if at and not self.is_inherited(time_in(self.turn) or at):
                key = f"{self.turn or self.conversation} {total}"
                return Spend(key, at, self.model, counted(used))
        return None


def meter_for(segment: Transcript) -> CodexMeter:
    meta = header(segment.path)
    born = time_in(segment.session_id) or display.seconds(str(meta.get("timestamp")))
    meter = CodexMeter(conversation=_root_of(meta) or segment.session_id, born=born)
    if meta.get("history_base"):
        second_line = next(itertools.islice(jsonl.lines_forward(segment.path), 1, None), (None,))[0]
        earlier = itertools.islice(Rollout(segment.home, segment.path, end=second_line), _RECORDS_LOOKED_AT)
        meter.total = next(filter(None, (_total_in(record) for record, _ in earlier)), "")
    return meter


def _root_of(meta: dict[str, Any]) -> str | None:
    match meta:
        case {"source": {"subagent": _}, "session_id": str(root)} if root != meta.get("id"):
            return root
        case {"source": {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}}:
            return parent
    return None


def _total_in(record: Record) -> str | None:
    match record.event, record.payload.get("info"):
        case "token_count", {"total_token_usage": dict(total)}:
            return " ".join(map(str, astuple(counted(total))))
    return None
