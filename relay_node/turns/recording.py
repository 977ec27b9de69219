"""Follows each turn from a snapshot before it to a snapshot after it."""

import itertools
import secrets
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from relay_node.conversations.catalog import Catalog, reading
from relay_node.git.checkpoints import Checkpoint
from relay_node.git.repository import GitError
from relay_node.harnesses.display import one_line
from relay_node.harnesses.session import Prompt
from relay_node.storage.logs import logged
from relay_node.turns.records import Turn, TurnRecords
from relay_node.turns.tracing import Tracer
from relay_node.worktrees.checkpoints import WAIT_SECONDS, Checkpoints
from relay_node.worktrees.register import Worktrees
from relay_protocol.messages import Message

REJOIN_SECONDS = 15
_PROMPT_CHARS = 100
_MESSAGES_SEARCHED = 2000


@dataclass(frozen=True)
class Worker:
    """An agent or a shared terminal, as it is now."""

    id: str
    name: str
    cwd: str
    conversation: str
    messages: Callable[[], Iterable[Message]]
    """Newest first. It blocks."""
    is_agent: bool
    in_terminal: bool
    has_commands: Callable[[], bool]
    """Whether a command or a sub-agent of its own still runs. It blocks."""


@dataclass(eq=False)
class _Open:
    turn: Turn
    worker: Worker | None
    """None until this node has heard of a turn that an earlier one began."""
    is_stored: bool = False
    ended_at: float | None = None
    has_gap: bool = False
    """For a while nothing was heard of it, so it may have ended earlier than it seems to."""
    unawaited: Checkpoint | None = None
    """The checkpoint before it, if it did not wait for that."""
    beside: list["_Open"] = field(default_factory=list)
    """The turns that ran at the same time, anywhere."""
    begun: anyio.Event = field(default_factory=anyio.Event)
    over: anyio.Event = field(default_factory=anyio.Event)
    captured: anyio.Event = field(default_factory=anyio.Event)
    done: anyio.Event = field(default_factory=anyio.Event)


class Turns:
    def __init__(
        self, records: TurnRecords, checkpoints: Checkpoints, worktrees: Worktrees, catalog: Catalog, tasks: TaskGroup
    ) -> None:
        self.records = records
        self._checkpoints = checkpoints
        self._worktrees = worktrees
        self._catalog = catalog
        self._tasks = tasks
        self.tracer = Tracer(worktrees, tasks)
        self._expected: dict[str, tuple[Prompt, Checkpoint | None]] = {}
        self._open: list[_Open] = []
        self._is_catching_up = True
        for turn in records.unfinished():
            self._start(_Open(turn, None, is_stored=True), None)

    # What agents and terminals tell it. Nothing here waits.

    @contextmanager
    def opening(self, owner: str, prompt: Prompt | None, checkpoint: Checkpoint | None) -> Iterator[None]:
        """A turn that begins inside is that of `prompt`, and has waited for its checkpoint."""
        self._expected |= {owner: (prompt, checkpoint)} if prompt else {}
        try:
            yield
        finally:
            self._expected.pop(owner, None)

    def hear(self, worker: Worker, *, working: bool) -> None:
        self.tracer.hear(worker.id, worker.cwd, worker.has_commands, working=working)
        running = self._running(worker.id)
        if running and working and not running.worker:
            running.worker = worker
            if worker.in_terminal:  # It does not say whether this is still the same turn.
                running.turn = replace(running.turn, inexact="unwatched")
        elif running and not working:
            self._end(running, worker)
        elif working and not running and self._checkpoints.enabled:
            with logged("turn.not_recorded"):
                self._begin(worker)

    def note_gap(self, owner: str) -> None:
        """A terminal has joined again, after losing its line."""
        if running := self._running(owner):
            running.has_gap = True

    async def go_on(self, agents: Callable[[str], Worker | None]) -> None:
        """The node has caught up with its sessions. End the earlier node's turns that nobody goes on with."""
        self._is_catching_up = False
        for in_terminal in (False, True):
            for each in list(self._open):
                if not each.worker and not each.over.is_set() and each.turn.in_terminal == in_terminal:
                    self._end(each, agents(each.turn.owner), unheard=True)
            await anyio.sleep(0 if in_terminal else REJOIN_SECONDS)
        with logged("turn.not_traced"):
            await self.tracer.catch_up()

    # What the rest of the node asks.

    async def of(self, owner: str | None, conversations: Collection[str]) -> list[Turn]:
        """Oldest first. It waits for what is being recorded, so only a running turn has not `ended`."""
        for each in [
            each for each in self._open if each.turn.owner == owner or each.turn.conversation in conversations
        ]:
            await each.begun.wait()
            if each.over.is_set():
                await each.done.wait()
        running = {each.turn.id: self._with_others(each) for each in self._open}
        return [running.get(turn.id, turn) for turn in self.records.of(owner, conversations)]

    async def until_captured(self, owner: str) -> None:
        """After this, an edit is no part of a turn that has ended, or else makes it inexact."""
        with anyio.move_on_after(WAIT_SECONDS):
            for each in [each for each in self._open if each.turn.owner == owner and each.over.is_set()]:
                await each.captured.wait()
            await self.tracer.until_noted(owner)

    async def forget(self, owner: str) -> None:
        self.tracer.end(owner)
        for each in [each for each in self._open if each.turn.owner == owner]:
            self._end(each, each.worker)
            await each.done.wait()
        self.records.forget(owner)

    def _running(self, owner: str) -> _Open | None:
        return next((each for each in self._open if each.turn.owner == owner and not each.over.is_set()), None)

    def _begin(self, worker: Worker) -> None:
        prompt, checkpoint = self._expected.pop(worker.id, (None, None))
        earlier = [each.turn for each in self._open if each.turn.owner == worker.id]
        earlier += filter(None, [self.records.last_of(worker.id if worker.is_agent else None, worker.conversation)])
        turn = Turn(
            id=secrets.token_hex(6),
            owner=worker.id,
            conversation=worker.conversation,
            number=max((each.number for each in earlier), default=0) + 1,
            in_terminal=worker.in_terminal,
            message_id=prompt.id if prompt else None,
            prompt=one_line(prompt.text, _PROMPT_CHARS) if prompt else "",
            began=time.time(),
        )
        self._start(_Open(turn, worker), checkpoint)

    def _start(self, new: _Open, checkpoint: Checkpoint | None) -> None:
        for other in self._open:
            if not other.over.is_set() and other.turn.owner != new.turn.owner:
                other.beside.append(new)
                new.beside.append(other)
        self._open.append(new)
        self._tasks.start_soon(self._follow, new, checkpoint)

    def _end(self, each: _Open, worker: Worker | None, *, unheard: bool = False) -> None:
        if not each.over.is_set():
            each.worker, each.ended_at = worker, time.time()
            each.has_gap |= unheard or self._is_catching_up
            if each.turn.before and each.turn.place:
                self._checkpoints.take_after(each.turn.id, each.turn.owner, each.turn.place)
            each.over.set()

    async def _follow(self, each: _Open, checkpoint: Checkpoint | None) -> None:
        try:
            with logged("turn.not_recorded"):
                if not each.is_stored:
                    await self._record_beginning(each, checkpoint)
            checkpoint = None  # Or it could not be evicted for as long as the turn runs.
            each.begun.set()
            await each.over.wait()
            with logged("turn.not_recorded"):
                if each.is_stored:
                    await self._record_end(each)
        finally:
            self._open.remove(each)
            each.beside.clear()
            for event in (each.begun, each.captured, each.done):
                event.set()

    async def _record_beginning(self, each: _Open, checkpoint: Checkpoint | None) -> None:
        assert each.worker
        turn, cwd = each.turn, each.worker.cwd
        try:
            place = checkpoint.place if checkpoint else await reading(lambda: self._checkpoints.place_of(cwd))
        except (GitError, OSError):
            return
        if not turn.message_id:
            checkpoint = each.unawaited = await self._checkpoints.take(turn.owner, place)
        if checkpoint and await self._checkpoints.keep_for_turn(checkpoint, "before", turn.owner, turn.id):
            each.turn = replace(turn, before=checkpoint.files.tree, commit=checkpoint.commit)
        each.is_stored = True
        self._store(each, place=place)

    async def _record_end(self, each: _Open) -> None:
        turn, after = each.turn, None
        if turn.before and turn.place:
            after = await self._checkpoints.after_turn(turn.id, turn.owner, turn.place)
        each.captured.set()
        try:
            await self._note_messages(each, after)
            if after:
                await self._note_changes(each, after)
        finally:
            conversation = (each.worker and each.worker.conversation) or turn.conversation
            each.turn = self._with_others(each)
            self._store(each, ended=each.ended_at, conversation=conversation)
        if each.turn.after and not each.turn.files and not each.turn.message_id and not each.turn.inexact:
            self.records.delete(turn)  # A compaction, say. It would hide the last turn that was asked for.

    async def _note_messages(self, each: _Open, after: Checkpoint | None) -> None:
        """A turn may be heard of late, so the times that count are those in its conversation."""
        turn, began, ended, earlier = each.turn, each.turn.began, each.ended_at or 0, []
        if each.worker and (not turn.message_id or each.has_gap):
            earlier = [t for t in self.records.of(None, [each.worker.conversation]) if t.began < turn.began]
            messages, since = each.worker.messages, max((t.ended or t.began for t in earlier), default=0)
            prompts, last_said_at = await reading(lambda: _read_turn(messages, since, began, ended))
            if prompts and not turn.message_id:
                opener = prompts[-1]
                turn = replace(turn, message_id=opener.id, prompt=one_line(opener.text, _PROMPT_CHARS))
                began = min(began, opener.at or began)
            if each.has_gap and turn.in_terminal and len(prompts) > 1:  # The person had the files between two turns.
                turn = replace(turn, inexact="unwatched")
            ended = (last_said_at or began) if each.has_gap else ended
        elif each.has_gap:
            ended = began
        if each.unawaited and each.unawaited.changed_at >= began:
            turn = each.turn = replace(turn, inexact="late_before")
            turn = await self._set_back(turn, each.unawaited, began, earlier)
        elif after and after.changed_at > ended:
            turn = replace(turn, inexact="unwatched" if each.has_gap else "late_after")
        each.turn = turn

    async def _set_back(self, turn: Turn, late: Checkpoint, began: float, earlier: list[Turn]) -> Turn:
        from relay_node.turns.measuring import set_back

        with suppress(GitError):
            repository = self._worktrees.snapshots(late.place).repository
            before = await anyio.to_thread.run_sync(set_back, late, began, earlier, repository)
            if await self._checkpoints.keep_for_turn(before, "before", turn.owner, turn.id):
                return replace(turn, before=before.files.tree)
        return turn

    async def _note_changes(self, each: _Open, after: Checkpoint) -> None:
        from relay_node.turns.measuring import measured, unfollowed_writers

        turn, folder = each.turn, self._worktrees.snapshots(after.place)
        with suppress(GitError):  # The snapshot before it has been evicted, or its folder has gone.
            turn, after = await anyio.to_thread.run_sync(measured, turn, after, folder)
            if await self._checkpoints.keep_for_turn(after, "after", turn.owner, turn.id):
                each.turn = turn
        if each.turn.files:
            followed = {one.worker.conversation for one in (each, *each.beside, *self._open) if one.worker}
            times = turn.began, each.ended_at or turn.began
            unshared = await reading(lambda: unfollowed_writers(self._catalog, after.place, times, followed))
            each.turn = replace(each.turn, others=(*each.turn.others, *unshared))

    def _with_others(self, each: _Open) -> Turn:
        here = (other for other in each.beside if other.turn.place == each.turn.place)
        names = (other.worker.name if other.worker else "another agent" for other in here)
        return replace(each.turn, others=tuple(dict.fromkeys([*each.turn.others, *names])))

    def _store(self, each: _Open, **changes: Any) -> None:
        each.turn = replace(each.turn, **changes)
        with suppress(sqlite3.Error):  # On a full disk the turn goes on without its record.
            self.records.save(each.turn)
            for other in each.beside:  # So that a restart does not forget who was there.
                if other.is_stored and not other.over.is_set() and other.turn.place == each.turn.place:
                    self.records.save(self._with_others(other))
            if not each.over.is_set():
                self.records.save(self._with_others(each))


def _read_turn(
    newest_first: Callable[[], Iterable[Message]], since: float, began: float, ended: float
) -> tuple[list[Message], float | None]:
    """A turn's prompts, newest first, and the time of its last message. The one before ended at `since`. It blocks."""
    prompts, last_said_at = list[Message](), None
    with suppress(OSError):
        for message in itertools.islice(newest_first(), _MESSAGES_SEARCHED):
            if not message.at or message.at > ended:
                continue
            if message.role == "assistant" and message.at < since:
                break
            last_said_at = last_said_at or message.at
            if message.role == "user":
                if prompts and message.at < since:
                    break
                prompts.append(message)
            if prompts and prompts[-1].forkable and message.at <= began:  # Any other has only joined the turn.
                break
    return prompts, last_said_at
