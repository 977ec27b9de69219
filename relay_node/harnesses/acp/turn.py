"""One prompt, from when it is sent until the agent answers it."""

import time
from collections.abc import Callable

import msgspec

from relay_node.harnesses import display
from relay_node.harnesses.acp.history import reply_id
from relay_node.harnesses.acp.protocol import Call
from relay_node.harnesses.acp.tools import Tools
from relay_node.harnesses.spending import outcome_of
from relay_protocol.messages import Message, TurnResult

Post = Callable[[Message], None]
_CUT_SHORT = {
    "max_tokens": "The reply reached the model's limit of tokens.",
    "max_turn_requests": "The turn reached its limit of requests to the model.",
    "refusal": "The model refused to go on.",
}


class Turn(msgspec.Struct):
    prompt: str
    carried: list[str]
    """The node's own words that went with the prompt."""
    text: str = ""
    text_id: str | None = None
    reply: str = ""
    replies: int = 0
    calls: dict[str, Call] = {}
    """Those that have not ended."""
    was_heard: bool = False
    is_cancelled: bool = False
    problem: str | None = None
    """Why it is about to fail, if that was told ahead."""

    def grow(self, text: str, id: str | None, post: Post) -> None:
        if id != self.text_id:
            self._end_text(post)
        self.text, self.text_id, self.was_heard = self.text + text, id, True

    def use(self, news: Call, tools: Tools, post: Post) -> None:
        known = self.calls.pop(news.tool_call_id, None)
        if known is None:
            self._end_text(post)
        call = known.updated(news) if known else tools.begun(news)
        if call.status not in ("completed", "failed"):
            self.calls[call.tool_call_id] = call
        self.was_heard, message = True, tools.message(call, None)
        if tools.is_described(call) and not (
            known and tools.is_described(known) and tools.message(known, None) == message
        ):
            post(msgspec.structs.replace(message, at=time.time()))

    def end(self, stop_reason: object, problem: str | None, tools: Tools, post: Post) -> TurnResult:
        self._end_text(post)
        for id in list(self.calls):
            self.use(Call(id, status="failed"), tools, post)
        if self.is_cancelled or stop_reason == "cancelled":
            post(display.interrupted(f"{self.prompt}.end", time.time()))
            return TurnResult("interrupted", "")
        if problem := self.problem or problem or _CUT_SHORT.get(str(stop_reason)):
            return TurnResult(outcome_of(problem), self.reply, problem)
        return TurnResult("completed", self.reply)

    def _end_text(self, post: Post) -> None:
        if self.text.strip():
            self.reply, self.replies = self.text, self.replies + 1
            post(display.said(reply_id(self.prompt, self.replies), "assistant", self.text, time.time()))
        self.text = ""
