"""One agent: its record, and the process that it has while it is awake."""

import time
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import msgspec
import structlog
from anyio.abc import TaskGroup

from relay_node.agents.activity import Activity
from relay_node.agents.brief import reminder_for
from relay_node.agents.records import AgentRecord, AgentRecords
from relay_node.claims import Claims
from relay_node.conversations.catalog import reading
from relay_node.events import Events
from relay_node.harnesses import display
from relay_node.harnesses.interface import Fork, Harness, Launch, Profile, Prompt, Resume, Session, Transcript
from relay_node.harnesses.program import HarnessError
from relay_node.permissions import narrower
from relay_node.processes import GRACE_SECONDS, still_runs
from relay_node.settings import Settings
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m

log = structlog.get_logger()


@dataclass(frozen=True)
class Surroundings:
    """What all agents share."""

    settings: Settings
    harnesses: Mapping[str, Harness]
    records: AgentRecords
    claims: Claims
    events: Events
    tasks: TaskGroup


class Agent:
    def __init__(self, record: AgentRecord, around: Surroundings, check_room: Callable[[], None]) -> None:
        self.record = record
        self.harness = around.harnesses[record.cli]
        self.activity = Activity(record, around.events, self.changed)
        self.lock = anyio.Lock()
        """Held to start, stop or instruct the process, so that those never overlap."""
        self.back_from_terminal = anyio.Event()
        self.removed = False
        self._around = around
        self._check_room = check_room
        self._session: Session | None = None
        self._last_started: Session | None = None
        self._starting = False

    @property
    def awake(self) -> bool:
        return self.state == "starting" or self._session is not None

    @property
    def pid(self) -> int | None:
        return self._session.pid if self._session else None

    @property
    def state(self) -> m.AgentState:
        if self._starting or not self.record.ready:
            return "starting"
        if self.record.terminal:
            return "attached"
        if self.record.paused:
            return "paused"
        if self.activity.approvals:
            return "needs_you"
        if self.activity.working:
            return "working"
        if trouble := self.activity.trouble:
            return "out_of_quota" if trouble.outcome == "out_of_quota" else "failed"
        return "idle" if self._session else "asleep"

    def describe(self) -> m.Agent:
        record = self.record
        return m.Agent(
            id=record.id,
            name=record.name,
            node=self._around.settings.name,
            cli=record.cli,
            session_id=record.session_id,
            cwd=record.cwd,
            state=self.state,
            forked_from=record.forked_from,
            model=record.profile.model,
            effort=record.profile.effort,
            permissions=self.profile.permissions,
            problem=self.activity.trouble.problem if self.activity.trouble else None,
            last_words=record.last_words,
            created_at=record.created_at,
            updated_at=record.updated_at,
        )

    @property
    def profile(self) -> Profile:
        """The stored profile under today's ceiling, which may have been lowered since."""
        level = narrower(self.record.profile.permissions, self._around.settings.permission_ceiling)
        return msgspec.structs.replace(self.record.profile, permissions=level)

    def changed(self) -> None:
        if self._session and self.record.ready and not self._starting:
            self._around.claims.take(self.record.id, self._session.session_id)  # It moves on a `/clear`.
        if not self.removed:
            self._around.records.save(self.record)
            self._around.events.publish(m.AgentChanged(self.describe()))

    def transcript(self, session_id: str | None = None) -> Transcript | None:
        """Find a conversation of the agent's, by default the pinned one. It blocks: call it through `reading`."""
        transcripts, session_id = self.harness.transcripts, session_id or self.record.session_id
        copies = transcripts.find(self.record.home, session_id) if session_id else []
        if len(copies) > 1:
            copies.sort(key=lambda copy: transcripts.summarize(copy).cwd != self.record.cwd)
        return next(iter(copies), None)

    # What the owner can ask for.

    async def send(self, text: str, images: tuple[m.Image, ...] = ()) -> str:
        async with self._instructed() as session:
            return await self.deliver(session, text, images)

    async def compact(self) -> None:
        async with self._instructed() as session:
            self.check_idle("compact")
            if not self.record.has_history:
                raise unavailable("no_history", f"Nothing has been said in {self.record.name} yet.")
            await session.compact()

    async def answer(self, key: str, answer: m.AnswerParams) -> None:
        async with self.lock:
            approval, session = self.activity.approvals.get(key), self._session
            if approval is None or session is None:
                raise RelayError(ErrorCode.NOT_FOUND, "That approval has just been settled.")
            if approval.kind == "plan" and answer.decision != "deny" and self.profile.permissions == "read-only":
                if self._around.settings.permission_ceiling == "read-only":
                    raise RelayError(
                        ErrorCode.INVALID_INPUT, "This computer's ceiling is read-only, so no plan can run."
                    )
                session.profile = self.record.profile = msgspec.structs.replace(self.profile, permissions="ask")
            self.activity.withdrawn(key)
            await session.answer(key, answer)

    async def interrupt(self) -> None:
        if self._session and self.activity.working:
            await self._session.interrupt()
            with anyio.move_on_after(GRACE_SECONDS):
                await self.activity.wait_for_turn()

    async def configure(self, params: m.ConfigureParams) -> None:
        changes = {field: value for field in ("model", "effort", "permissions") if (value := getattr(params, field))}
        async with self.lock:
            profile, session = msgspec.structs.replace(self.profile, **changes), self._session
            try:
                if session and not await session.configure(profile):
                    self.check_idle("restart")
                    await self.stop()
            finally:
                # If the harness took only part of the change, say what it really has.
                self.record.profile = session.profile if session and self._session else profile
                self.changed()

    async def options(self) -> m.AgentOptions:
        async with self._instructed() as session:
            return await session.options()

    async def pause(self) -> None:
        async with self.lock:
            self.record.paused = True
            self.changed()
            await self.stop()

    async def resume(self) -> None:
        async with self._instructed(unpause=True):
            self.activity.trouble = None
            self.changed()

    @asynccontextmanager
    async def _instructed(self, *, unpause: bool = False) -> AsyncIterator[Session]:
        """Hold the lock, with the agent awake and up to date."""
        async with self.lock:
            await self.check_available(even_paused=unpause)
            if self._session and not self.activity.working and await reading(self._overtaken):
                await self.stop()
            yield self._session or await self._wake()

    # The process. All of these need the lock.

    async def check_available(self, *, even_paused: bool = False) -> None:
        name, terminal = self.record.name, self.record.terminal
        if terminal and still_runs(terminal.pid, terminal.alive_at):
            raise unavailable("held", f"{name} is attached to a terminal. Leave it there first, or fork it.")
        if terminal:
            await self.back_from_terminal.wait()
        if self.removed:
            raise RelayError(ErrorCode.NOT_FOUND, f"{name} has just been removed.")
        if self.record.paused and not even_paused:
            raise unavailable("paused", f"{name} is paused. Run `relay-node resume {name}` first.")

    def check_idle(self, verb: str) -> None:
        if self.activity.working:
            raise unavailable("working", f"Cannot {verb} {self.record.name} while it works. Stop it first, or wait.")

    async def claim(self, transcript: Transcript) -> None:
        """Become a conversation's only writer, with no process yet. `stop` gives it up."""
        held = await reading(lambda: self.harness.transcripts.is_held(transcript, None))
        if held or not self._around.claims.take(self.record.id, transcript.session_id):
            raise unavailable(
                "held", f"{self.record.name}'s conversation is open in another process. Close it there, or fork it."
            )

    def _overtaken(self) -> bool:
        """Whether another process has the conversation open, or has added to it what ours has not seen. It blocks."""
        reader, transcript = self.harness.transcripts, self.transcript()
        if transcript is None:
            return False
        said = (message.at or 0 for message in reader.messages(transcript) if message.role in ("user", "assistant"))
        return reader.is_held(transcript, self.pid) or next(said, 0) > self.activity.quiet_since

    async def _wake(self) -> Session:
        record = self.record
        transcript = await reading(self.transcript)
        if transcript:
            await self.claim(transcript)
        try:
            if transcript is None and record.has_history:
                raise HarnessError(
                    f"{record.name}'s conversation {record.session_id} is no longer in {record.home}, "
                    "and starting it blank would hide that. Restore the transcript, or remove the agent."
                )
            session = await self.start(Resume(transcript) if transcript else None, record.session_id)
        except (HarnessError, RelayError) as error:
            await self.stop()
            self.activity.process_ended(str(error) if isinstance(error, HarnessError) else None)
            raise
        record.paused = False
        record.pin(session.session_id)
        self.changed()
        return session

    def launch(self, origin: Resume | Fork | None, session_id: str | None) -> Launch:
        record = self.record
        return Launch(record.id, record.name, record.home, Path(record.cwd), self.profile, origin, session_id)

    async def start(self, origin: Resume | Fork | None, session_id: str | None = None) -> Session:
        """Start the process. The caller pins its conversation, or follows a failure with `stop` or `undo`."""
        if not self.awake:
            self._check_room()
        self._starting, self._last_started = True, None
        self.changed()
        try:
            await self.harness.program.version()
            launch = self.launch(origin, session_id)
            session = self._session = self._last_started = await self.harness.launch(launch, self.activity)
            self._around.tasks.start_soon(self._supervise, session)
            await session.open()
            self._around.claims.take(self.record.id, session.session_id)
            self.record.profile = session.profile
            self.activity.trouble, self.activity.quiet_since = None, time.time()
            return session
        finally:
            self._starting = False
            self.changed()

    async def tell(self, session: Session, text: str) -> None:
        """Add the node's own words to the conversation."""
        await session.brief(text)
        self.activity.quiet_since = time.time()

    async def deliver(self, session: Session, text: str, images: tuple[m.Image, ...] = ()) -> str:
        record, opens_turn = self.record, not self.activity.working
        if record.brief_compacted and record.forked_from and opens_turn:
            await self.tell(session, reminder_for(record.name, record.forked_from.name))
            record.brief_compacted = False
        for pin in record.pins:
            if pin.session_id == record.session_id and not pin.opening and not text.startswith("/"):
                pin.opening = display.one_line(text)
        prompt = Prompt(str(uuid.uuid4()), text, images)
        await session.send(prompt)
        shown = display.said(prompt.id, "user", text, time.time(), images=len(images))
        self.activity.message_posted(msgspec.structs.replace(shown, forkable=opens_turn and not text.startswith("/")))
        return prompt.id

    async def stop(self) -> None:
        if session := self._session:
            # Asked first, so that the harness saves a history that ends properly.
            with anyio.move_on_after(GRACE_SECONDS), suppress(HarnessError):
                await self.interrupt()
            self._session = None
            await session.close()
        self._process_ended(None)

    async def undo(self) -> None:
        """End a process whose spawn or rewind failed, and delete the conversation that it made."""
        self._session = None
        if self._last_started:
            await self._last_started.discard()
        self._around.claims.release(self.record.id)

    def forget(self) -> None:
        self.removed = True
        self._around.claims.release(self.record.id)
        self._around.records.delete(self.record)
        self._around.events.publish(m.AgentRemoved(self.record.id))

    async def _supervise(self, session: Session) -> None:
        problem = None
        try:
            problem = await session.run()
        except Exception:
            log.exception("agent.reader_failed", agent=self.record.id)
            problem = "The node failed while it read from the harness. Its log has the details."
        finally:
            if self._session is session:
                self._session = None
                self._process_ended(problem)

    def _process_ended(self, problem: str | None) -> None:
        if not self.record.terminal:
            self._around.claims.release(self.record.id)
        self.activity.process_ended(problem)


def unavailable(reason: str, message: str) -> RelayError:
    return RelayError(ErrorCode.UNAVAILABLE, message, reason=reason)
