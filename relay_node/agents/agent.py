"""One agent, as the rest of the node sees it: it is asked, one request at a time, and gives out frozen copies."""

import functools
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Protocol, Unpack

import anyio
from anyio.abc import TaskGroup

from relay_node.agents import lifecycle
from relay_node.agents.approvals import Question
from relay_node.agents.equipment import Equipment
from relay_node.agents.life import Life
from relay_node.agents.lifecycle import Effect, News, Refusal, Request, State
from relay_node.agents.records import AgentRecord, Amendments
from relay_node.agents.running import Starter
from relay_node.agents.starting import Room, Start
from relay_node.conversations.catalog import reading
from relay_node.errors import just_removed, unavailable
from relay_node.harnesses import display
from relay_node.harnesses.commands import works_between_turns
from relay_node.harnesses.edits import Proposal
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError, Unanswered
from relay_node.harnesses.session import Listener, Session
from relay_node.process import failpoints
from relay_node.process.family import GRACE_SECONDS
from relay_node.process.processes import still_runs
from relay_node.profiles.profile import Profile
from relay_node.storage.logs import logged
from relay_node.turns.recording import Worker
from relay_protocol import RelayError
from relay_protocol import messages as m

NOTES_KEPT = 20
_TAKEN = "It went over to a conversation that another agent has open, so it was stopped and stays on its own."
_POLL_SECONDS = 0.02


class Peers(Room, Protocol):
    """What an agent needs of the roster that it is on."""

    def describe(self, agent: "Agent") -> m.Agent: ...

    def announce(self, agent: "Agent") -> None: ...

    def check_open(self) -> None: ...


class Agent:
    def __init__(
        self,
        life: Life,
        peers: Peers,
        harness: Harness,
        starter: Starter,
        equipment: Equipment,
        retry: Callable[["Agent"], None],
        tasks: TaskGroup,
    ) -> None:
        """`retry` sees to messages that a session may not have taken."""
        self._life, self._peers, self._equipment = life, peers, equipment
        self._lock, self._lock_holder = anyio.Lock(), 0
        self.harness, self.home = harness, equipment.home_of(life.record.id)
        self.outbox, self.activity = life.outbox, life.activity
        self.hear, self.follow, self.in_terminal = life.hear, life.follow, life.in_terminal
        self.history_replaced = life.history_replaced
        life.on_change, life.on_messages_left = functools.partial(peers.announce, self), functools.partial(retry, self)
        life.on_wrong_level = lambda taken: tasks.start_soon(self._correct_level, taken)
        life.on_trespass = lambda: self.session and tasks.start_soon(self.give_up_on, self.session, Unanswered(_TAKEN))
        listener = Listener(
            reported=life.follow,
            turn_started=functools.partial(life.hear, News.TURN_BEGAN),
            reply_grew=life.activity.reply_grew,
            message_posted=life.post,
            asked=self._asked,
            withdrawn=functools.partial(life.approvals.withdraw, life.record.id),
            turn_ended=self._turn_ended,
        )
        self.start = Start(life, harness, starter, peers, listener)

    @property
    def record(self) -> AgentRecord:
        return self._life.record

    @property
    def session(self) -> Session | None:
        return self._life.session

    @property
    def state(self) -> m.AgentState:
        record = self.record
        if self._life.state in (State.STARTING, State.RESUMING) or not record.ready:
            return "starting"
        if record.terminal or record.paused:
            return "attached" if record.terminal else "paused"
        if self._life.approvals.of(record.id):
            return "needs_you"
        if record.working:
            return "working"
        if trouble := record.trouble:
            return trouble.outcome if trouble.outcome in ("out_of_quota", "cut_off") else "failed"
        return "idle" if self.session else "asleep"

    @property
    def awake(self) -> bool:
        return self.state == "starting" or self.session is not None

    @property
    def removed(self) -> bool:
        return self._life.state is State.REMOVED

    @property
    def occupied(self) -> bool:
        """Whether a request has its turn."""
        return self._lock.locked()

    @property
    def failures(self) -> int:
        return self._life.failures

    @property
    def chosen(self) -> Profile:
        return self._life.chosen

    @property
    def level(self) -> m.Level:
        """The one that holds now. A turn may go on at the level that it began with."""
        return (self.session.profile if self.session and self.record.working else self.chosen).permissions

    @property
    def profile(self) -> Profile:
        """What it passes on. While a level is pending, this has the narrower of the two."""
        return self.chosen.under(self.level)

    def describe(self) -> m.Agent:
        return self._peers.describe(self)

    def as_worker(self) -> Worker:
        record = self.record
        conversation, in_terminal = record.session_id or "", record.terminal is not None
        who = record.id, record.called, record.cwd, conversation
        return Worker(
            *who, self.saved_messages, True, in_terminal, lambda: works_between_turns(self.harness, self.session)
        )

    def transcript(self, session_id: str | None = None) -> Transcript | None:
        """Find a conversation of the agent's, by default the pinned one. It blocks: call it through `reading`."""
        history, record, session_id = self.harness.history, self.record, session_id or self.record.session_id
        copies = history.find(record.home, session_id) if session_id else []
        if len(copies) > 1:
            copies.sort(key=lambda copy: history.summarize(copy).cwd != record.cwd)
        return next(iter(copies), None)

    def saved_messages(self, session_id: str | None = None) -> Iterator[m.Message]:
        """Those of `transcript`, newest first, and none if there is none. It blocks."""
        return self.harness.history.messages(saved) if (saved := self.transcript(session_id)) else iter(())

    def saved_last_words(self) -> str:
        """It blocks: call it through `reading`."""
        return display.one_line(next((said.text for said in self.saved_messages() if said.role == "assistant"), ""))

    @asynccontextmanager
    async def undisturbed(self) -> AsyncIterator[None]:
        """Keep all requests but the caller's own waiting."""
        if self._lock_holder == (caller := anyio.get_current_task().id):
            yield
            return
        async with self._lock:
            self._lock_holder = caller
            try:
                yield
            finally:
                self._lock_holder = 0

    async def ask(self, request: Request) -> None:
        life = self._life
        async with self.undisturbed():
            with anyio.move_on_after(GRACE_SECONDS):
                while (terminal := self.record.terminal) and not still_runs(terminal.pid, terminal.alive_at):  # noqa: ASYNC110
                    await anyio.sleep(_POLL_SECONDS)  # It is on its way back.
            if request in (Request.WAKE, Request.RESUME, Request.COMPACT):
                self._peers.check_open()
            step = lifecycle.TABLE[life.state, request]
            if isinstance(step, Refusal) or (request in lifecycle.NEED_NO_MESSAGES and self.outbox):
                raise _refusal(step if isinstance(step, Refusal) else None, request, self.record.name)
            life.state = step.state
            for effect in step.effects:
                await self._carry_out(effect, request)
            if request not in (Request.WAKE, Request.REST):
                life.change()
                life.save()

    def amend(self, **amendments: Unpack[Amendments]) -> None:
        """Inside a transaction, it is stored with the rest or not at all."""
        self._life.change(**amendments)

    def announce(self) -> None:
        """Something has changed that is shown with it, and is not in its record."""
        self._life.change()

    def note(self, text: str) -> None:
        """It hears of this before its next turn."""
        self.amend(notes=(*(waiting for waiting in self.record.notes if waiting != text), text)[-NOTES_KEPT:])

    async def tell(self, session: Session, text: str) -> None:
        """Add the node's own words to the conversation."""
        await session.brief(text)
        self.activity.quiet_since = time.time()
        failpoints.reach("briefed")

    async def interrupt(self) -> None:
        """It waits for no other request. A session that does not answer is ended."""
        session = self.session
        if session and (self.record.working or session.report.background or self._life.approvals.of(self.record.id)):
            try:
                await session.interrupt()
            except Unanswered as error:
                await self.give_up_on(session, error)
            with anyio.move_on_after(GRACE_SECONDS):
                await self.activity.wait_for_turn()

    async def give_up_on(self, session: Session, error: Unanswered) -> None:
        if self._life.running and self.session is session:
            await self._life.running.close(error)

    async def hold_to_ceiling(self) -> None:
        """For a session that an earlier node started, when the ceiling may have been higher."""
        if (session := self.session) and session.profile.under(self._life.ceiling) != session.profile:
            had = session.profile.permissions
            await self._narrow(session, f"This session had `{had}` permissions when the computer's ceiling was lowered")

    async def retire_old_level(self) -> None:
        if self._life.has_old_level:
            async with self.undisturbed():
                if self._life.has_old_level and not self.record.working:
                    await self.ask(Request.REST)

    async def _carry_out(self, effect: Effect, request: Request) -> None:
        match effect:
            case Effect.OPEN_SESSION if not self.session:
                await self.start.where_it_was(await reading(self.transcript))
            case Effect.CLOSE_SESSION if running := self._life.running:
                try:
                    with anyio.move_on_after(GRACE_SECONDS), suppress(HarnessError):
                        await self.interrupt()
                finally:
                    await running.close()
            case Effect.CLOSE_STALE_SESSION if self._life.has_old_level or await reading(self._is_behind):
                await self.ask(Request.REST)
            case Effect.ASK_AGAIN:
                await self.ask(request)
            case _:
                self._life.apply(effect, None)

    def _is_behind(self) -> bool:
        """Whether its folders have moved, or another process has its conversation or has added to it. It blocks."""
        running, history = self._life.running, self.harness.history
        if not (running and running.launch and (session := running.session)):
            return False
        off_limits = self._equipment.off_limits(self.record)
        if session.report.folder != self.record.cwd or running.launch.off_limits != off_limits:
            return True
        if (transcript := self.transcript()) is None:
            return False
        # A turn that ended with no node is heard of late, so `quiet_since` would cover what was said after it.
        silence, running.silence = running.silence, None
        if silence and silence.was_broken(history.messages(transcript)):
            return True
        said = (message.at or 0 for message in history.messages(transcript) if message.role in ("user", "assistant"))
        return history.is_held(transcript, session.pid) or next(said, 0) > self.activity.quiet_since

    async def _correct_level(self, taken: m.Level | None) -> None:
        """`taken` is a level past the ceiling, to which a session of the node's own has widened itself."""
        with logged("agent.level_not_changed"):
            if taken and (session := self.session):
                await self._narrow(session, f"This session took `{taken}` permissions, past the computer's ceiling")
            await self.retire_old_level()

    async def _narrow(self, session: Session, why: str) -> None:
        """A turn that cannot go on at the narrower level is stopped."""
        with suppress(HarnessError):
            await session.configure(self.chosen)
        if self._life.has_old_level:
            await self.interrupt()
            await self.ask(Request.REST)
        self.note(told := f"{why}, and was put back to `{self.chosen.permissions}`.")
        self.activity.post(m.Message(str(uuid.uuid4()), "note", told, at=time.time(), kind="narrowed"))

    def _asked(self, key: str, ask: m.Ask | Proposal) -> None:
        async def settle(answer: m.AnswerParams) -> None:
            assert self.session  # Its questions end with it.
            approvals.withdraw(record.id, key)
            await self.session.answer(key, answer)

        record, approvals = self.record, self._life.approvals
        question = Question(record.id, record.name, ask, settle, self.announce, self.undisturbed)
        if before := self._life.asked_before.pop(key, None):
            question.salt, question.asked_at = before
        approvals.ask(record.id, key, question)

    def _turn_ended(self, result: m.TurnResult) -> None:
        failpoints.reach("dealt_with")
        self.hear(News.TURN_ENDED, result)


def _refusal(refusal: Refusal | None, request: Request, name: str) -> RelayError:
    cannot = f"Cannot {request.name.lower()} {name} while"
    match refusal:
        case Refusal.GONE:
            return just_removed(name)
        case Refusal.HELD:
            return unavailable("held", f"{name} is attached to a terminal. Leave it there first, or fork it.")
        case Refusal.PAUSED:
            return unavailable("paused", f"{name} is paused. Run `relay-node resume {name}` first.")
        case Refusal.WORKING:
            return unavailable("working", f"{cannot} it works. Stop it first, or wait.")
    return unavailable("unsent", f"{cannot} messages wait. Resume it, or stop it to drop them.")
