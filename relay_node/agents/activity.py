"""What an agent's process is doing at this moment. A session reports here, and subscribers hear of it."""

import secrets
import time
from collections.abc import Callable

import anyio
import msgspec

from relay_node.agents.records import AgentRecord
from relay_node.events import Events
from relay_node.harnesses import display
from relay_node.harnesses.display import MAX_TEXT_CHARS
from relay_protocol.messages import (
    Approval,
    ApprovalClosed,
    ApprovalOpened,
    Ask,
    HistoryReplaced,
    Message,
    MessagePosted,
    ReplyGrew,
    TurnEnded,
    TurnResult,
)

_RECENT_MESSAGES = 50


class Activity:
    def __init__(self, record: AgentRecord, events: Events, changed: Callable[[], None]) -> None:
        self._record = record
        self._events = events
        self._changed = changed
        self._turn_over: anyio.Event | None = None
        self._streamed: list[str] = []
        self._streamed_length = 0
        self.quiet_since = 0.0
        """When the process last had a reason to write to its conversation."""
        self.trouble: TurnResult | None = None
        """Why the last turn or the process failed, until something next goes well."""
        self.recent: dict[str, Message] = {}
        """The newest messages, which may not be on disk yet."""
        self.approvals: dict[str, Approval] = {}
        """By the session's own key for each."""

    @property
    def working(self) -> bool:
        return self._turn_over is not None

    @property
    def streaming(self) -> str:
        return "".join(self._streamed)

    async def wait_for_turn(self) -> None:
        if self._turn_over:
            await self._turn_over.wait()

    def turn_started(self) -> None:
        if not self.working:
            self._turn_over, self.trouble = anyio.Event(), None
            self._record.updated_at = time.time()
            self._changed()

    def reply_grew(self, text: str) -> None:
        if self._streamed_length < MAX_TEXT_CHARS:
            self._streamed.append(text)
            self._streamed_length += len(text)
            self._events.publish(ReplyGrew(self._record.id, text))

    def message_posted(self, message: Message) -> None:
        message = display.shortened(message)
        self._record.brief_compacted |= (message.role, message.text) == ("note", display.COMPACTED)
        if message.role == "assistant":
            self._streamed, self._streamed_length = [], 0
        self.recent[message.id] = message
        if len(self.recent) > _RECENT_MESSAGES:
            del self.recent[next(iter(self.recent))]
        self._events.publish(MessagePosted(self._record.id, message))

    def asked(self, key: str, ask: Ask) -> None:
        self.approvals[key] = Approval(
            **msgspec.structs.asdict(ask),
            id=secrets.token_hex(4),
            agent=self._record.name,
            agent_id=self._record.id,
            asked_at=time.time(),
        )
        self._events.publish(ApprovalOpened(self.approvals[key]))
        self._changed()

    def withdrawn(self, key: str) -> None:
        if approval := self.approvals.pop(key, None):
            self._events.publish(ApprovalClosed(self._record.id, approval.id))
            self._changed()

    def turn_ended(self, result: TurnResult) -> None:
        if self._turn_over is None:
            return
        self._turn_over.set()
        self._turn_over = None
        self._streamed, self._streamed_length = [], 0
        self._record.last_turn = msgspec.structs.replace(result, reply=result.reply[:MAX_TEXT_CHARS])
        self._record.last_words = display.one_line(result.reply) or self._record.last_words
        self._record.updated_at = self.quiet_since = time.time()
        # Only a turn that got an answer is sure to have been saved.
        self._record.has_history |= result.outcome == "completed" and bool(result.reply)
        self.trouble = result if result.problem else None
        self._withdraw_all()
        self._events.publish(TurnEnded(self._record.id, self._record.last_turn))
        self._changed()

    def conversation_changed(self, session_id: str) -> None:
        self._record.pin(session_id)
        self._record.has_history, self._record.brief_compacted = False, False
        self.history_replaced("")

    def history_replaced(self, last_words: str) -> None:
        self._record.last_words, self._record.updated_at = last_words, time.time()
        self.recent.clear()
        self._changed()
        self._events.publish(HistoryReplaced(self._record.id))

    def process_ended(self, problem: str | None) -> None:
        """`problem` is None if the node ended the process on purpose."""
        result = TurnResult("failed" if problem else "interrupted", "", problem)
        self.turn_ended(result)
        self.trouble = result if problem else None
        self._withdraw_all()
        self.recent.clear()
        self._changed()

    def _withdraw_all(self) -> None:
        for key in list(self.approvals):
            self.withdrawn(key)
