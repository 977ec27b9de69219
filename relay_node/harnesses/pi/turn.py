"""One turn, as the node counts it, told from Pi's events.

Pi's `agent_end` is not the end: a retry or a compaction may follow it, and a prompt that an extension deals with has no
`agent_end` at all. So after anything that may be the end, the session asks Pi for its state, and `is_over` decides.
"""

import time

import msgspec

from relay_node.harnesses.pi import messages
from relay_node.harnesses.pi.entries import Block, Said, text_of
from relay_node.harnesses.session import Listener
from relay_node.harnesses.spending import outcome_of
from relay_node.harnesses.wire import Json
from relay_protocol.messages import TurnResult

MAY_BE_THE_END = ("agent_end", "auto_retry_end", "compaction_end")


class Turn(msgspec.Struct):
    result: TurnResult = TurnResult("completed", "")
    unheard: set[str] = set()
    """The ids of prompts that have not become messages. Those that an extension dealt with never will."""
    running: bool = False
    will_retry: bool = False
    calls: dict[str, tuple[str, Block]] = {}

    def is_over(self, state: Json) -> bool:
        return not (self.running or self.will_retry or state["isStreaming"] or state["isCompacting"])

    def fail(self, problem: str) -> None:
        self.result = TurnResult(outcome_of(problem), "", problem)

    def follow(self, event: Json, listener: Listener) -> None:
        match event:
            case {"type": "message_update", "assistantMessageEvent": {"type": "text_delta", "delta": str(text)}}:
                listener.reply_grew(text)
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._answered(msgspec.convert(message, Said), listener)
            case {"type": "message_end", "message": {"role": "toolResult"} as message}:
                result = msgspec.convert(message, Said)
                id, call = self.calls.pop(result.tool_call_id)
                listener.message_posted(messages.tool_message(id, call, result, time.time()))
            case {"type": "message_end", "message": {"role": "user", "relayNode": {"id": str(id)} as tag} as message}:
                self.unheard.discard(id)
                if tag.get("injected"):
                    [prompt] = messages.shown(id, msgspec.convert(message, Said), {}, time.time())
                    listener.message_posted(prompt)
            case {"type": "agent_start"}:
                self.running, self.will_retry = True, False
            case {"type": "agent_end"}:
                self.running = False
            case {"type": "auto_retry_start"}:
                self.will_retry = True
            case {"type": "auto_retry_end"}:
                self.will_retry = False
                if event.get("finalError") == "Retry cancelled":
                    self.result = TurnResult("interrupted", "")
            case {"type": "compaction_end", "result": {"firstKeptEntryId": first_kept, "tokensBefore": tokens}}:
                self.will_retry = bool(event.get("willRetry"))
                listener.message_posted(messages.compacted(first_kept, tokens, time.time()))

    def _answered(self, said: Said, listener: Listener) -> None:
        if said.stop_reason == "error":
            self.fail(messages.problem_in(said))
        elif said.stop_reason == "aborted":
            self.result = TurnResult("interrupted", "")
        else:
            self.result = TurnResult("completed", text_of(said.content))
        if said.relay_node:
            self.calls = {call.id: (id, call) for id, call in messages.calls_in(said.relay_node.id, said)}
            for message in messages.shown(said.relay_node.id, said, {}, time.time()):
                listener.message_posted(message)
