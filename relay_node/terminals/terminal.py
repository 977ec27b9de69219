"""One shared terminal, as devices see it and speak to it. The terminal is the truth, so nothing of it is stored."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from relay_node.agents.activity import Activity
from relay_node.agents.agent import Agent
from relay_node.agents.approvals import Approvals, Question
from relay_node.conversations.catalog import reading
from relay_node.errors import unavailable
from relay_node.harnesses import display
from relay_node.harnesses.commands import works_between_turns
from relay_node.harnesses.edits import Proposal
from relay_node.harnesses.history import History, Transcript
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError, Unanswered
from relay_node.harnesses.session import Prompt, Report
from relay_node.harnesses.sharing import Offer, SharedSession, TerminalListener, Terms
from relay_node.harnesses.wire import REPLY_SECONDS
from relay_node.process.family import GRACE_SECONDS
from relay_node.process.processes import still_runs
from relay_node.profiles.permissions import narrower
from relay_node.terminals.notified import Notified
from relay_node.terminals.sent import SentMessages
from relay_node.turns.recording import Worker
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m

_NAME_LENGTH = 60
_EXIT_SECONDS = 2 * GRACE_SECONDS
_LOOK_SECONDS = 0.05


class Moved(Exception):
    """It has closed, or left its conversation, without the message. The name may mean something else now."""


@dataclass(eq=False)
class SharedTerminal:
    """If it is an attached `agent`'s, it has that agent's id, name and activity."""

    id: str
    offer: Offer
    harness: Harness
    agent: Agent | None
    activity: Activity
    _approvals: Approvals
    _notified: Notified
    _salt: str
    """A secret that every node of this installation has for it."""
    _terms: Terms
    _on_change: Callable[["SharedTerminal"], None]
    session: SharedSession = field(init=False)
    title: str | None = None
    first_words: str = ""
    last_words: str = ""
    last_turn: m.TurnResult | None = None
    working: bool = False
    joined_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    sent: SentMessages = field(default_factory=SentMessages)
    closed: anyio.Event = field(default_factory=anyio.Event)
    _conversation: str = ""
    _saved_ahead: str = ""
    """Of the replies that were read from the transcript, what the stream has yet to bring, without its spaces."""
    _sending: anyio.Lock = field(default_factory=anyio.Lock)
    _questions: dict[str, Question] = field(default_factory=dict)
    _untold: set[str] = field(default_factory=set)
    """The questions that were open when it lost its line, and that it has not told again."""
    _turn_is_untold: bool = False
    _caught_up: anyio.Event | None = None

    @property
    def name(self) -> str:
        if self.agent:
            return self.agent.record.name
        untitled = f"{self.harness.program.label} in {Path(self.session.report.folder).name or '/'}"
        return display.one_line(self.title or self.first_words or untitled, _NAME_LENGTH)

    def listener(self) -> TerminalListener:
        return TerminalListener(
            reported=self._reported,
            turn_started=self._turn_started,
            reply_grew=self._reply_grew,
            message_posted=self._posted,
            asked=self._asked,
            withdrawn=self._withdraw,
            turn_ended=self._turn_ended,
            history_replaced=self.activity.history_replaced,
        )

    def state(self) -> m.Terminal:
        session = self.session
        return m.Terminal(
            "needs_you" if self._approvals.of(self.offer.key) else "working" if self.working else "idle",
            session.profile.permissions,
            session.report.mode,
            session.abilities,
            self._why_no_message(),
        )

    def describe(self, node: str) -> m.Agent:
        if self.agent:
            return self.agent.describe()
        report, state = self.session.report, self.state()
        return m.Agent(
            id=self.id,
            name=self.name,
            node=node,
            cli=self.offer.cli,
            session_id=report.conversation,
            cwd=report.folder,
            state=state.state,
            forked_from=None,
            model=report.profile.model,
            effort=report.profile.effort,
            permissions=state.permissions,
            problem=self.last_turn.problem if self.last_turn and not self.working else None,
            last_words=self.last_words,
            created_at=self.joined_at,
            updated_at=self.updated_at,
            background=report.background,
            abilities=self.harness.abilities,
            terminal=state,
        )

    def as_worker(self) -> Worker:
        def saved_messages() -> Iterable[m.Message]:
            return self.harness.history.messages(saved) if (saved := self.transcript()) else ()

        who = self.id, self.name, self.session.report.folder, self.session.report.conversation
        return Worker(*who, saved_messages, False, True, lambda: works_between_turns(self.harness, self.session))

    async def send(self, prompt: Prompt, on_sending: Callable[[], None]) -> m.Sent:
        """To the conversation that it has when this is called."""
        conversation = self.session.session_id
        async with self._sending:
            await self._until_caught_up()
            await self._check_is_open(session := self.session)
            self._check_able("send")
            if prompt.images and "images" not in session.abilities:
                raise unavailable("unsupported", f"{self.name} takes no pictures from here. Send text, or fork it.")
            if await session.has_saved(prompt):
                return m.Sent(self.id, prompt.id)
            try:
                await session.ping(REPLY_SECONDS)  # Its level may have changed without a word.
            except HarnessError:
                await self._check_is_open(session)
                raise
            if session.session_id != conversation:
                raise Moved
            self._check_takes_message()
            on_sending()
            await self._hand_over(session, prompt)
        return m.Sent(self.id, prompt.id)

    async def _hand_over(self, session: SharedSession, prompt: Prompt) -> None:
        """It may be closing just now. Then it refuses the message, or takes it along, or gives no answer."""
        self.sent.add(prompt)
        try:
            await session.send(prompt)
        except Unanswered as error:
            if not await self._closed_with(session, prompt):
                raise Unanswered(f"{error} The message may still arrive, so look before you send it again.") from None
        except RelayError:
            self.sent.drop(prompt.id)
            await self._check_is_open(session)
            raise
        else:
            await self._closed_with(session, prompt)

    async def _closed_with(self, session: SharedSession, prompt: Prompt) -> bool:
        """Whether it has closed, with the message in its conversation. Raises Moved if that can never get there."""
        if not await self._has_left(session) or not self.closed.is_set():
            return False
        pid, until = session.pid, anyio.current_time() + _EXIT_SECONDS
        while True:
            has_ended = not (pid and still_runs(pid, self.joined_at))  # If not, it may only be unshared.
            await session.tell_what_is_saved()
            if self.sent.is_saved(prompt.id) or await session.has_saved(prompt):
                return True
            if has_ended:
                raise Moved
            if anyio.current_time() > until:
                return False
            await anyio.sleep(_LOOK_SECONDS)

    async def turn_of(self, message_id: str | None) -> m.TurnResult:
        """The turn that deals with a message. For one that this node did not send, the running turn or the last."""
        if (message_id := message_id or self.sent.about_to_begin_a_turn()) and (
            result := await self.sent.result_of(message_id)
        ):
            return result
        await self.activity.wait_for_turn()
        return self.last_turn or await self._saved_turn(self.session.session_id)

    async def interrupt(self) -> None:
        self._check_able("interrupt")
        await self._until_caught_up()
        await self.session.interrupt()
        with anyio.move_on_after(GRACE_SECONDS):
            await self.activity.wait_for_turn()

    def transcript(self) -> Transcript | None:
        """It blocks."""
        return next(iter(self.harness.history.find(self.offer.home, self.session.session_id)), None)

    def go_on_with(self, offer: Offer, session: SharedSession, tasks: TaskGroup) -> None:
        """It has joined again. Its turn, its questions and the waits for its messages go on, if it tells of them."""
        session.go_on_from(self.session)
        self.offer, self.session, self._caught_up = offer, session, anyio.Event()
        self._untold, self._turn_is_untold = set(self._questions), self.working
        tasks.start_soon(self._catch_up, session, session.session_id, self._caught_up)
        self._changed()

    async def _catch_up(self, session: SharedSession, conversation: str, done: anyio.Event) -> None:
        """End what has ended while it had no line."""
        while (self._untold or self._turn_is_untold) and session is self.session and not self.closed.is_set():
            try:
                await session.ping(REPLY_SECONDS)
            except HarnessError:
                done.set()  # What waits for it would wait as long as the terminal is suspended.
                await anyio.sleep(1)
                continue
            saved = await self._saved_turn(conversation)
            if session is self.session and not self.closed.is_set():
                for key in list(self._untold):
                    self._withdraw(key)
                if self._turn_is_untold:
                    self._turn_ended(saved)
        done.set()

    async def _until_caught_up(self) -> None:
        if self._caught_up:
            await self._caught_up.wait()

    async def _saved_turn(self, conversation: str) -> m.TurnResult:
        return await reading(lambda: _last_turn_in(self.harness.history, self.offer.home, conversation))

    def note_notified(self, approval: m.Approval) -> None:
        for key, question in self._questions.items():
            if question.shown is approval:
                self._notified.note(self.offer.key, key, self.session.session_id, question.asked_at)

    def end(self) -> None:
        self._notified.forget(self.offer.key, lambda key: True)
        self._approvals.withdraw_all(self.offer.key)
        self.sent.turn_ended(gone := m.TurnResult("interrupted", ""))
        if self.working:  # Otherwise a turn in its agent's activity is another's.
            self.working, self.last_turn = False, gone
            self.activity.end_turn(gone)
        self.closed.set()

    async def _check_is_open(self, session: SharedSession) -> None:
        if await self._has_left(session):
            raise Moved

    async def _has_left(self, session: SharedSession) -> bool:
        """Whether it has ended. If so, return once the terminal has closed, or has joined again."""
        has_ended = await session.notice_closing()
        while has_ended and session is self.session and not self.closed.is_set():
            with anyio.move_on_after(_LOOK_SECONDS):
                await self.closed.wait()
        return has_ended or self.closed.is_set()

    def _check_able(self, ability: str) -> None:
        if ability not in self.session.abilities:
            raise unavailable("unsupported", _ONLY_APPROVALS)

    def _check_takes_message(self) -> None:
        if why := self._why_no_message():
            raise RelayError(ErrorCode.REFUSED, why, reason="above_ceiling")

    def _why_no_message(self) -> str | None:
        return self._why_too_wide() if "send" in self.session.abilities else _ONLY_APPROVALS

    def _why_too_wide(self) -> str | None:
        level, ceiling = self.session.profile.permissions, self._terms.for_devices
        if self.session.holds_itself or narrower(level, ceiling) == level:
            return None
        return (
            f"This terminal has `{level}` permissions, above the computer's ceiling, `{ceiling}`, so it takes no "
            "message from here. Fork it, or set `above_ceiling = true` under [terminals] in config.toml."
        )

    def _reported(self, report: Report) -> None:
        if self._conversation and report.conversation != self._conversation:
            self.title, self.first_words, self.last_words, self.last_turn = None, "", "", None
            self.activity.history_replaced()
        self._conversation = report.conversation
        self._changed()

    def _turn_started(self) -> None:
        self._turn_is_untold = False
        self.sent.turn_started(is_new=not self.working)
        if not self.working:
            self.working = True
            self.activity.begin_turn()
            self._changed()

    def _reply_grew(self, text: str) -> None:
        """A quick reply is saved, and so posted, before its pieces arrive. They would show it a second time."""
        if self._saved_ahead and self._saved_ahead.startswith(piece := _unspaced(text)):
            self._saved_ahead = self._saved_ahead[len(piece) :]
        else:
            self._saved_ahead = ""
            self.activity.reply_grew(text)

    def _posted(self, message: m.Message) -> None:
        if message.role == "assistant":
            self._saved_ahead += _unspaced(message.text).removeprefix(_unspaced(self.activity.streaming))
        self.sent.notice(message)
        self.activity.post(self.sent.with_own_id(message))
        if message.role == "assistant":
            self.last_words = display.one_line(message.text)
        elif message.forkable and not self.first_words:
            self.first_words = display.title_from(message.text)
            self._changed()

    def _turn_ended(self, result: m.TurnResult) -> None:
        self.working, self.last_turn, self._saved_ahead = False, result, ""
        self._turn_is_untold = False
        self._notified.forget(self.offer.key, lambda key: key not in self._questions)  # Settled while no node ran.
        self.last_words = display.one_line(result.reply) or self.last_words
        self.sent.turn_ended(result)
        self.activity.end_turn(result)
        self._changed()

    def _asked(self, key: str, ask: m.Ask | Proposal) -> None:
        async def settle(answer: m.AnswerParams) -> None:
            if _has_own_words(ask, answer) and (why := self._why_too_wide()):
                raise RelayError(
                    ErrorCode.REFUSED, f"{why} Or answer with no words of your own.", reason="above_ceiling"
                )
            if answer.decision != "deny" and self._terms.for_devices == "read-only" and not answer.answers:
                raise RelayError(ErrorCode.REFUSED, "This computer's ceiling is read-only. Allow it at the terminal.")
            await self._until_caught_up()
            if self._questions.get(key) is not question:
                raise RelayError(ErrorCode.NOT_FOUND, "That approval has just been settled.")
            await self.session.answer(key, answer)
            self._withdraw(key)

        if key in self._untold and (isinstance(ask, Proposal) or ask == self._questions[key].ask):
            return self._untold.remove(key)
        self._withdraw(key)
        one_answer_at_a_time = anyio.Lock()
        question = Question(self.id, self.name, ask, settle, self._changed, lambda: one_answer_at_a_time)
        question.salt = self._salt
        question.asked_at = self._notified.asked_at(self.offer.key, key) or question.asked_at
        self._approvals.ask(self.offer.key, key, question)
        self._questions[key] = question
        return None

    def _withdraw(self, key: str) -> None:
        self._untold.discard(key)
        if self._questions.pop(key, None):
            self._notified.forget(self.offer.key, lambda each: each == key)
        self._approvals.withdraw(self.offer.key, key)

    def _changed(self) -> None:
        self.updated_at = time.time()
        self._on_change(self)


_ONLY_APPROVALS = (
    "This terminal shares only its approvals, since our mod is not loaded in it. "
    "Type /reload-plugins there. If a policy forbids mods, fork it instead."
)


def _last_turn_in(history: History, home: Path, conversation: str) -> m.TurnResult:
    """For a turn whose end this node did not hear. It blocks."""
    with suppress(OSError):
        for transcript in history.find(home, conversation)[:1]:
            for message in history.messages(transcript):
                if message.role == "assistant":
                    return m.TurnResult("completed", message.text)
                if message.forkable:
                    return m.TurnResult("interrupted", "")
    return m.TurnResult("completed", "")


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _has_own_words(ask: m.Ask | Proposal, answer: m.AnswerParams) -> bool:
    """Such an answer is a message to the model."""
    offered = {q.id: {c.label for c in q.choices} for q in ask.questions} if isinstance(ask, m.Ask) else {}
    given = (answer.answers or {}).items()
    return bool(answer.reason) or any(not offered.get(id, set()).issuperset(labels) for id, labels in given)
