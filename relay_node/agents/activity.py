"""What an agent is saying at this moment, which may not be on disk yet."""

import math
import time
from collections.abc import Callable

import anyio

from relay_node.harnesses import display
from relay_node.net.events import Events
from relay_node.net.rates import Budget
from relay_protocol.messages import HistoryReplaced, Message, MessagePosted, ReplyGrew, TurnEnded, TurnResult

PIECES_PER_SECOND = 100
_RECENT_MESSAGES = 50


class Activity:
    def __init__(self, agent_id: str, events: Events) -> None:
        self._agent_id = agent_id
        self._events = events
        self._turn_over: anyio.Event | None = None
        self.turn_began: float | None = None
        self._clock_at_turn = 0.0
        self.streaming = self._held_back = ""
        self._pieces = Budget(PIECES_PER_SECOND, 5 * PIECES_PER_SECOND)
        self.quiet_since = 0.0
        """When the session last had a reason to write to its conversation."""
        self.recent: dict[str, Message] = {}
        self.on_turn: Callable[[bool], None] = lambda working: None

    @property
    def seconds_in_turn(self) -> float:
        return time.monotonic() - self._clock_at_turn if self._turn_over else 0

    async def wait_for_turn(self) -> None:
        if self._turn_over:
            await self._turn_over.wait()

    def begin_turn(self) -> None:
        self.go_on_with_turn(time.time(), "")

    def go_on_with_turn(self, began: float, said: str) -> None:
        self._turn_over, self.turn_began, self.streaming = anyio.Event(), began, said
        self._clock_at_turn = time.monotonic() - max(time.time() - began, 0)
        self.on_turn(True)

    @property
    def said_so_far(self) -> str:
        return self.streaming + self._held_back

    def end_turn(self, result: TurnResult) -> None:
        if self._turn_over:
            self._turn_over.set()
            self._turn_over, self.turn_began, self.quiet_since = None, None, time.time()
            self.streaming = self._held_back = ""
            self.on_turn(False)
            self._events.publish(TurnEnded(self._agent_id, result))

    def reply_grew(self, text: str) -> None:
        if len(self.streaming) + len(self._held_back) < display.MAX_TEXT_CHARS:
            self._held_back += text
            # Joined when they come too fast, or one agent would push everyone's events out of the log.
            if self._pieces.take():
                self._events.publish(ReplyGrew(self._agent_id, self._held_back))
                self.streaming, self._held_back = self.streaming + self._held_back, ""

    def post(self, message: Message) -> None:
        message = display.shortened(message)
        if message.role == "assistant":
            self.streaming = self._held_back = ""
        self.recent[message.id] = message
        if len(self.recent) > _RECENT_MESSAGES:
            del self.recent[next(iter(self.recent))]
        self._events.publish(MessagePosted(self._agent_id, message))

    def maybe_unsaved(self) -> list[Message]:
        """The little of `recent` that can stay off the disk for long, with the newest of each role to place it by."""
        newest, began = {each.role: each for each in self.recent.values()}, self.turn_began or math.inf

        def may_lag(message: Message) -> bool:
            if message.tool:
                return message.tool.status == "running"
            return message.role != "assistant" and (message.at or 0) >= began

        if not any(map(may_lag, self.recent.values())):
            return []
        return [each for each in self.recent.values() if may_lag(each) or each is newest[each.role]]

    def history_replaced(self) -> None:
        self.recent.clear()
        self._events.publish(HistoryReplaced(self._agent_id))
