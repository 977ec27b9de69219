"""A harness process that speaks one JSON object per line."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

import anyio
import msgspec
import structlog

from relay_node.harnesses import jsonl
from relay_node.harnesses.program import HarnessError, Unanswered
from relay_node.net.replies import Replies
from relay_node.process.children import MAX_LINE_BYTES, Child

log = structlog.get_logger()

Json = dict[str, Any]
START_SECONDS = 120
REPLY_SECONDS = 20
_UNNOTED_BYTES = 8 * 1024
_OBJECT = msgspec.json.Decoder(Json)


class Line(ABC):
    """JSON objects to and from a harness, whatever carries them."""

    def __init__(self, label: str) -> None:
        self.replies = Replies()
        self._label = label
        self._unprompted: list[Json] = []
        self._pause: anyio.Event | None = None
        self._hear_rubbish: Callable[[bytes], None] = lambda line: None

    @property
    @abstractmethod
    def pid(self) -> int: ...

    @abstractmethod
    async def run(self, handle: Callable[[Json], None]) -> str: ...

    @abstractmethod
    async def send(self, message: Json) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    def send_next(self, *messages: Json) -> None:
        """For `handle`, which cannot wait: send these before the next line is read."""
        self._unprompted += messages

    def hear_rubbish(self, hear: Callable[[bytes], None]) -> None:
        """Each line that is no JSON object."""
        self._hear_rubbish = hear

    def pause_until(self, event: anyio.Event) -> None:
        """For `handle`: read no further line before this is set."""
        self._pause = event

    async def request(self, key: Hashable, message: Json, seconds: float = REPLY_SECONDS) -> Json:
        return await self.reply_to(key, seconds, self.send(message))

    async def reply_to(self, key: Hashable, seconds: float, sending: Awaitable[None] | None = None) -> Json:
        with anyio.move_on_after(seconds):
            reply: Json = await self.replies.expect(key, sending)
            return reply
        raise Unanswered(f"{self._label} did not answer within {seconds:.0f} seconds.")

    async def _take(self, text: bytes, handle: Callable[[Json], None]) -> None:
        if (message := jsonl.decode(text, _OBJECT)) is not None:
            try:
                handle(message)
            except (LookupError, TypeError, AttributeError, msgspec.ValidationError) as error:
                log.warning("harness.message_skipped", harness=self._label, error=type(error).__name__)
        else:
            self._hear_rubbish(text)
        await self._after_handling()
        if pause := self._pause:
            self._pause = None
            await pause.wait()

    async def _after_handling(self) -> None:
        while self._unprompted:
            await self.send(self._unprompted.pop(0))


class Wire(Line):
    """Each write also tells the keeper how far the harness has been read, and leaves it the notes of that moment."""

    def __init__(self, label: str, child: Child) -> None:
        super().__init__(label)
        self.child = child
        self.complaint = ""
        """The harness's own reason for failing, if it gave one on stdout."""
        self._notes: Callable[[], bytes] | None = None
        self._notes_size = 0
        self._has_news = False

    @property
    def pid(self) -> int:
        return self.child.pid

    def keep(self, notes: Callable[[], bytes], label: bytes | None = None) -> None:
        """Let the process outlast the node. One that was found has its label already."""
        self._notes, self.child.before_letting_go = notes, self._commit
        if label:
            self._commit(label=label)

    def note_soon(self) -> None:
        """Something has happened that the next node must not go through again."""

        def note() -> None:
            if self._has_news:
                self._commit()

        if not self._has_news:
            self._has_news = True
            asyncio.get_running_loop().call_soon(note)

    async def run(self, handle: Callable[[Json], None]) -> str:
        """Pass each message to `handle` until the process ends. Return why it ended."""
        child = self.child
        try:
            await self._read(handle)
            await child.end()
        finally:
            await child.release()
            deaf = "it stopped reading its input." if child.ending.was_deaf else ""
            detail = self.complaint or deaf or child.last_error_lines
            reason = f"{self._label} {child.how_it_ended}" + (f": {detail}" if detail else ".")
            if not child.is_let_go:
                self.replies.fail(Unanswered(reason))
            child.caught_up.set()
        return reason

    async def _read(self, handle: Callable[[Json], None]) -> None:
        try:
            async for line in self.child.lines():
                await self._take(line, handle)
        except HarnessError as error:
            self.complaint = str(error)
        except anyio.DelimiterNotFound:
            self.complaint = f"it wrote a line of over {MAX_LINE_BYTES // 2**20} MiB."

    async def send(self, *messages: Json) -> None:
        """All of them or none, and before anything else can happen."""
        self._commit(*messages)
        await self.child.stay_if_let_go()

    async def close(self) -> None:
        await self.child.end()

    async def _after_handling(self) -> None:
        # Pieces of a reply can be gone through again, so they are noted only now and then.
        if self._unprompted or self._has_news or self.child.uncommitted_bytes > _UNNOTED_BYTES + self._notes_size:
            self._commit()

    def _commit(self, *messages: Json, label: bytes | None = None) -> None:
        lines = [msgspec.json.encode(message) for message in (*self._unprompted, *messages)]
        notes = self._notes() if self._notes and (label or self.child.is_kept) else None
        self._unprompted, self._has_news, self._notes_size = [], False, len(notes or b"")
        self.child.commit(lines, notes=notes, label=label)
