"""Getting an agent a session: on the conversation that it has, or on another, as a spawn and a rewind do."""

import functools
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol

import anyio
import msgspec
import structlog
from msgspec.structs import replace

from relay_node.agents.half_made import about_to_make, delete_half_made
from relay_node.agents.life import Life
from relay_node.agents.lifecycle import News
from relay_node.agents.notes import Label, LeftSession
from relay_node.agents.records import CUT_OFF, failure
from relay_node.agents.running import Running, Silence, Starter
from relay_node.conversations.catalog import reading
from relay_node.errors import unavailable
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.program import HarnessError, Unanswered
from relay_node.harnesses.session import Beginning, Import, Listener, Report, Resume, Session
from relay_node.harnesses.wire import Wire
from relay_node.process import failpoints
from relay_node.process.family import GRACE_SECONDS
from relay_protocol import RelayError
from relay_protocol.messages import TurnResult

log = structlog.get_logger()


class Room(Protocol):
    def check_room(self) -> None: ...

    async def conversations_in_use(self) -> set[str]: ...


@dataclass
class Start:
    """Its agent is kept `undisturbed` from `on` until `commit` or `abandon`."""

    _life: Life
    _harness: Harness
    _starter: Starter
    _room: Room
    _listener: Listener
    _scopes: set[anyio.CancelScope] = field(default_factory=set)
    has_rejoined: bool = False

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """For a part of starting that may take long. `stop` makes it fail."""
        with anyio.CancelScope() as scope:
            self._scopes.add(scope)
            try:
                yield
            finally:
                self._scopes.discard(scope)
        if scope.cancelled_caught:
            raise HarnessError(f"{self._life.record.name} was stopped while it started.")

    def stop(self) -> None:
        """A start that is about to finish is let finish."""
        for scope in self._scopes:
            scope.deadline = min(scope.deadline, anyio.current_time() + GRACE_SECONDS)

    async def where_it_was(self, transcript: Transcript | None) -> None:
        life, record = self._life, self._life.record
        try:
            if not transcript and record.has_history and "history" in self._harness.abilities:
                raise HarnessError(
                    f"{record.name}'s conversation {record.session_id} is no longer in {record.home}, "
                    "and starting it blank would hide that. Restore the transcript, or remove the agent."
                )
            session = await self.on(Resume(transcript) if transcript else None, session_id=record.session_id)
        except BaseException as error:
            is_trouble = isinstance(error, HarnessError) or (isinstance(error, Exception) and life.outbox)
            await self.abandon(str(error) if is_trouble else None)
            raise
        life.become(replace(life.record.pinned_to(session.session_id), half_made=None))
        self._keep()

    def rejoin(self, found: LeftSession) -> KeptSession | None:
        """Go on with what an earlier node left. None if the agent has moved on, or another has its conversation."""
        life, record, notes = self._life, self._life.record, found.notes
        has_moved_on = life.running or record.half_made or record.paused or record.terminal or not record.ready
        if has_moved_on or not life.claim(notes.report.conversation):
            return None
        running, harness, launch = Running(), self._harness, found.label.launch(record.name)
        session = harness.session_on(Wire(harness.program.label, found.child), launch, running.listener())
        session.report, session.offered, session.taken = notes.report, found.label.offered, notes.taken
        if session.profile.under(life.chosen.permissions) == session.profile:
            session.grants.granted |= notes.granted
        running.session, running.launch, running.layers = session, launch, found.label.layers
        life.running, running.in_turn = running, notes.turn_began is not None
        running.silence = Silence(*times, frozenset(notes.taken)) if (times := found.child.silence) else None
        running.report_to(self._listener, functools.partial(self._ended, running))
        life.go_on_from(notes)
        if notes.report.conversation != record.session_id:  # As after a backup has been restored.
            life.become(life.record.moved_to(notes.report.conversation))
        try:
            session.recall(notes.memory)
        except Exception as error:  # Or this one session would keep every node from starting.
            log.warning("agent.not_recalled", agent=record.id, error=type(error).__name__)
            running.session = None
            self._ended(running, CUT_OFF)
            return None
        session.wire.keep(functools.partial(life.notes, session))
        session.wire.note_soon()
        self._starter.follow(running, session)
        self.has_rejoined = True
        return session

    async def on(
        self,
        origin: Beginning | None,
        prepared: Running | None = None,
        meanwhile: Callable[[], Awaitable[object]] | None = None,
        session_id: str | None = None,
    ) -> Session:
        life, prepared = self._life, prepared if prepared and prepared.session else None
        if isinstance(origin, Resume):
            await self.claim(origin.transcript)
        if life.record.ready:  # A spawn has taken its place already.
            self._room.check_room()
        if not isinstance(origin, Resume) and not (prepared and life.record.half_made):
            life.change(half_made=about_to_make(self._harness, origin))
            life.save()
        running = life.running = prepared or Running()
        life.report, running.is_opening = Report("", life.record.cwd, life.chosen), True
        life.hear(News.SESSION_STARTED)
        running.report_to(self._listener, functools.partial(self._ended, running))
        with self.stoppable():
            session = running.session or await self._starter.start(running, life.record, origin, session_id)
            if meanwhile:
                await meanwhile()
            await session.open()
        if not running.session:
            raise Unanswered(f"{self._harness.program.label} ended as soon as it had started.")
        if not life.claim(session.session_id):
            raise self._held()
        life.activity.quiet_since, running.is_opening = time.time(), False
        is_new = origin is None or (isinstance(origin, Import) and not origin.has_system_prompt)
        life.become(life.record.opened(session.profile.at(life.chosen.permissions), running.layers, is_new=is_new))
        life.hear(News.SESSION_OPENED)
        failpoints.reach("opened")
        return session

    def pin(self, session: Session, parent: str | None) -> None:
        """`parent` is the conversation that it has branched off. Until `commit`, a crash still undoes a new one."""
        self._life.become(self._life.record.pinned_to(session.session_id, parent))

    def commit(self) -> None:
        """Its spawn or its rewind has succeeded."""
        record = self._life.record
        rewound = {"has_history": True, "last_turn": None, "layers_told": record.forgetful().layers_told}
        self._life.change(ready=True, half_made=None, trouble=None, **rewound if record.ready else {})
        self._life.once_stored(self._keep)

    async def abandon(self, problem: str | None = None) -> None:
        """End the session, and delete the conversation that it made."""
        life = self._life
        with anyio.CancelScope(shield=True):
            if life.running:
                await life.running.close()
            life.hear(News.SESSION_NOT_OPENED, failure(problem) if problem else None)
            await delete_half_made(self._harness, life.record, self._in_use)
        life.change(half_made=None)

    async def claim(self, transcript: Transcript) -> None:
        """Become a conversation's only writer."""
        held, record = await reading(lambda: self._harness.history.is_held(transcript, None)), self._life.record
        if held or not self._life.claims.take(record.id, transcript.session_id):
            raise self._held()

    def _keep(self) -> None:
        """Only from here on does its session outlast the node, so that a start which is cut short is undone."""
        running = self._life.running
        if running and running.launch and isinstance(session := running.session, KeptSession):
            with suppress(UnicodeError):
                label = msgspec.json.encode(Label.of(running.launch, running.layers, session.offered))
                session.wire.keep(functools.partial(self._life.notes, session), label)

    def _held(self) -> RelayError:
        message = f"{self._life.record.name}'s conversation is open in another process. Close it there, or fork it."
        return unavailable("held", message)

    async def _in_use(self) -> set[str]:
        return await self._room.conversations_in_use() | self._life.claims.taken()

    def _ended(self, running: Running, trouble: TurnResult | None) -> None:
        if running is (life := self._life).running:
            if trouble and trouble is not CUT_OFF:
                log.warning("agent.process_failed", agent=life.record.id)
            life.hear(News.SESSION_ENDED, None if trouble is CUT_OFF and not life.record.working else trouble)
