"""Tool calls as text, for a harness whose provider might refuse another's, and how such text is shown again.

What a tool took and gave stands in a fence that nothing inside can close, so it cannot pass for a turn.
"""

import re

from relay_node.harnesses import display
from relay_protocol.messages import Message, ToolCall

_RESULTS = {"done": "Result", "failed": "Result: failed", "running": "No result: it goes on in the source"}
_CALL = re.compile(
    r"\[Earlier tool call: (?P<name>[^\n]*)\]\n(?P<fence>`{3,})\n(?P<input>.*?)\n(?P=fence)\n"
    r"\[(?P<result>[^\n]*)\]\n(?P=fence)\n(?P<output>.*)\n(?P=fence)\s*",
    re.DOTALL,
)
_MAX_RUN = 20
_LONG_RUN = re.compile(f"`{{{_MAX_RUN}}}(?=`)")


def call_as_text(call: ToolCall) -> str:
    # The fence is longer than any run inside. Long runs are broken, or it could be as long as they.
    given, output = (_LONG_RUN.sub(r"\g<0> ", part) for part in (call.input, call.output))
    fence = "`" * (max(map(len, re.findall("``+", f"{given}\n{output}")), default=2) + 1)
    name = display.one_line(call.name)
    return (
        f"[Earlier tool call: {name}]\n{fence}\n{given}\n{fence}\n[{_RESULTS[call.status]}]\n{fence}\n{output}\n{fence}"
    )


def shown(id: str, text: str, at: float | None) -> Message:
    """Only for a reply that the node wrote: a model's own may look like a call that it never made."""
    if not (told := _CALL.fullmatch(text)):
        return display.said(id, "assistant", text.rstrip(), at)
    call = ToolCall(told["name"], "failed" if told["result"] == _RESULTS["failed"] else "done", *told.group(3, 5))
    return display.tool_used(id, f"{call.name} {call.input}", call, at)
