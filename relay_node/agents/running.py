"""One session, from its start until it has ended. It can be started before there is an agent to listen to it."""

import dataclasses
import functools
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from weakref import WeakSet

import anyio
import structlog
from anyio.abc import TaskGroup

from relay_node.agents.equipment import Equipment
from relay_node.agents.records import CUT_OFF, AgentRecord, failure
from relay_node.errors import unavailable
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError, Unanswered
from relay_node.harnesses.session import Beginning, Import, Launch, Listener, Report, Session
from relay_node.process import failpoints
from relay_protocol.messages import Message, TurnResult

log = structlog.get_logger()
PING_EVERY_SECONDS = 60
PING_ANSWER_SECONDS = 120
_REPORTS_HELD = 1000
_POLL_SECONDS = 0.02


class Silence(NamedTuple):
    """A time with no node in which a harness wrote nothing. It may still have saved the prompts that it had `taken`."""

    since: float
    until: float
    taken: frozenset[str]

    def was_broken(self, newest_first: Iterable[Message]) -> bool:
        others = (said for said in newest_first if said.role == "user" and said.id not in self.taken)
        return self.since < next((said.at for said in others if said.at and said.at < self.until), 0)


class Running:
    session: Session | None = None
    """From the moment that it has been launched, until it has ended."""
    launch: Launch | None = None
    layers: str | None = None
    """A digest of the instructions and skills that it was launched with."""
    is_opening = False
    silence: Silence | None = None
    """Until its conversation has been searched for words from that time."""

    def __init__(self, on_unheard_question: Callable[[], None] = lambda: None) -> None:
        self._on_unheard_question = on_unheard_question
        self.on_unheard_report: Callable[[Report], None] = lambda report: None
        self._listener: Listener | None = None
        self._held: deque[tuple[str, tuple[object, ...]]] = deque(maxlen=_REPORTS_HELD)
        self._on_end: Callable[[TurnResult | None], None] = lambda trouble: None
        self._ended = anyio.Event()
        self._closing = self._is_let_go = self.in_turn = False
        self._verdict: Unanswered | None = None

    def report_to(self, listener: Listener, on_end: Callable[[TurnResult | None], None]) -> None:
        """It hears first what it has missed. `on_end` gets None if the session was closed on purpose."""
        self._listener, self._on_end = listener, on_end
        while self._held:
            name, arguments = self._held.popleft()
            self._pass_on(name, *arguments)

    def listener(self) -> Listener:
        return Listener(*(functools.partial(self._pass_on, field.name) for field in dataclasses.fields(Listener)))

    async def close(self, because: Unanswered | None = None) -> None:
        if session := self.session:
            self._closing, self._verdict = True, self._verdict or because
            with anyio.CancelScope(shield=True):
                await session.close()
                await self._ended.wait()
        if self._is_let_go:  # It has not ended, so the request must not go on. It will be made again.
            await anyio.lowlevel.checkpoint()
            raise unavailable("stopping", "The node is restarting. Try again.")

    async def follow(self, session: Session) -> None:
        trouble: TurnResult | None = CUT_OFF  # Unless it ends before the node does.
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._watch, session)
                trouble = failure(await session.run())
                tasks.cancel_scope.cancel()
        except Exception:
            log.exception("agent.reader_failed")
            trouble = failure("The node failed while it read from the harness. Its log says why.")
        finally:
            self.session = None
            self._is_let_go = session.is_let_go
            self._ended.set()
            if self._verdict:
                trouble = failure(f"{self._verdict} Resume the agent to go on.")
            if not self._is_let_go:
                self._on_end(None if self._closing and not self._verdict else trouble)

    async def _watch(self, session: Session) -> None:
        """Silence proves nothing, since a command may run for hours, so ask."""
        while True:
            await anyio.sleep(PING_EVERY_SECONDS)
            try:
                if self.in_turn:
                    await session.ping(PING_ANSWER_SECONDS)
            except Unanswered as error:
                self._verdict = error
                await session.close()
            except HarnessError:
                pass  # A refusal is an answer too.

    def _pass_on(self, name: str, *arguments: object) -> None:
        self.in_turn = {"turn_started": True, "turn_ended": False}.get(name, self.in_turn)
        if self.session and name != "reply_grew":
            self.session.note_soon()
        if self._listener:
            getattr(self._listener, name)(*arguments)
        elif name == "asked":
            self._on_unheard_question()
        else:
            self._held.append((name, arguments))
            if isinstance(report := next(iter(arguments), None), Report):
                self.on_unheard_report(report)


class Starter:
    def __init__(self, harnesses: Mapping[str, Harness], equipment: Equipment, tasks: TaskGroup) -> None:
        self._harnesses = harnesses
        self._equipment = equipment
        self._tasks = tasks
        self._live: WeakSet[Running] = WeakSet()

    async def start(
        self, running: Running, record: AgentRecord, origin: Beginning | None, session_id: str | None = None
    ) -> Session:
        """Launch it, and return at once."""
        harness = self._harnesses[record.cli]
        if isinstance(origin, Import):
            assert record.half_made
            session_id = record.half_made.session_id
        await harness.program.version(Path(record.cwd))
        running.launch, running.layers = await anyio.to_thread.run_sync(
            self._equipment.launch_for, record, harness, origin, session_id
        )
        session = running.session = await harness.launch(running.launch, running.listener())
        self.follow(running, session)
        failpoints.reach("launched")
        return session

    def follow(self, running: Running, session: Session) -> None:
        self._live.add(running)
        self._tasks.start_soon(running.follow, session)

    def conversations(self) -> set[str]:
        """Those of all live sessions, prepared ones too."""
        return {each.session.session_id for each in self._live if each.session}

    async def until_all_have_conversations(self) -> None:
        while any(each.is_opening and each.session and not each.session.session_id for each in self._live):  # noqa: ASYNC110
            await anyio.sleep(_POLL_SECONDS)
