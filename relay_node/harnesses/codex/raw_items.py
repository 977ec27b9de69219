"""The items that Codex's model sees. A history shows them only where Codex recorded no thread item in their place."""

import json
import re
from contextlib import suppress

from relay_node.harnesses import display
from relay_node.harnesses.codex.items import Item, answered, text_of
from relay_protocol.messages import Message, ToolCall

CALLS = ("function_call", "custom_tool_call")
OUTPUTS = tuple(f"{call}_output" for call in CALLS)
LEFT_WITH_SOURCE = "This call belongs to the conversation that you were forked from. Its result goes there."
# Codex speaks to its model in the person's role, inside tags such as <turn_aborted> and <subagent_notification>.
_OWN_CONTEXT = re.compile(r"# AGENTS\.md|<skill>|<[a-z]+(_[a-z]+)+[ >].*</[a-z_]+>\s*\Z", re.DOTALL)
_PLAN_TAGS = re.compile(r"^</?proposed_plan>\n?", re.MULTILINE)
_ANSWERS = '{"answers"'


class RawItems:
    """Takes items newest first. It shows questions, calls that still run, and all that a fork has `carried` over."""

    def __init__(self) -> None:
        self.carried = False
        self._outputs: dict[str, object] = {}

    def shown(self, call_id: str) -> None:
        if len(self._outputs) > 1000:  # Not every thread item has a call.
            del self._outputs[next(iter(self._outputs))]
        self._outputs.setdefault(call_id, "")

    def message_for(self, item: Item, place: str, at: float | None) -> Message | None:
        kind, call_id = item.get("type"), str(item.get("call_id"))
        if kind in OUTPUTS:
            given = item.get("output", "")
            is_answer = isinstance(given, str) and given.startswith(_ANSWERS)
            self._outputs[call_id] = given if self.carried or is_answer else ""
        elif kind in CALLS:
            output = self._outputs.pop(call_id, None)
            if item.get("name") == "request_user_input":
                return None if output is None else _questions(call_id, item, str(output), at)  # Till then, a card.
            if output is None or self.carried:
                return _call(call_id, item, output, at)
        elif self.carried and kind == "message" and item.get("role") in ("user", "assistant"):
            text = text_of(item.get("content") or [])
            if item["role"] == "assistant":
                return display.said(place, "assistant", _PLAN_TAGS.sub("", text), at)
            if not is_own_context(text):
                return display.said(place, "user", text, at)
        return None


def is_own_context(text: str) -> bool:
    return bool(_OWN_CONTEXT.match(text))


def _questions(id: str, item: Item, output: str, at: float | None) -> Message | None:
    with suppress(ValueError):
        answers = json.loads(output)["answers"] if output.startswith(_ANSWERS) else {}
        return answered(id, json.loads(item["arguments"])["questions"], answers, at)
    return None


def _call(id: str, item: Item, output: object, at: float | None) -> Message:
    name, given = str(item.get("name")), str(item.get("arguments") or item.get("input") or "")
    title = name
    with suppress(ValueError, LookupError, TypeError):
        name, title, given = "Shell", *[str(json.loads(given)["cmd"])] * 2
    shown = "" if output is None else output if isinstance(output, str) else display.as_json(output)
    return display.tool_used(id, title, ToolCall(name, "running" if output is None else "done", given, shown), at)
