"""Getting messages to a harness once: never lost after they are acknowledged, and never sent twice."""

import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass

import anyio
import msgspec
import structlog
from anyio.abc import TaskGroup

from relay_node.agents.agent import Agent
from relay_node.agents.brief import layers_for, note, reminder_for
from relay_node.agents.equipment import Equipment
from relay_node.agents.lifecycle import News, Request
from relay_node.agents.outbox import Letter, taken
from relay_node.agents.records import failure
from relay_node.conversations.catalog import reading
from relay_node.harnesses import display, slash
from relay_node.harnesses.program import HarnessError, Unanswered
from relay_node.harnesses.session import Prompt, Session
from relay_node.net.events import Events
from relay_node.process import failpoints
from relay_node.storage.database import Database
from relay_node.storage.outcomes import Memo
from relay_node.turns.recording import Turns
from relay_node.worktrees.checkpoints import Checkpoints
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import Image, Message, Sent, TurnResult

log = structlog.get_logger()
RESTART_SECONDS = (0, 1, 2, 4, 8, 16)
"""How long a restart waits, by the number of sessions that have failed in a row. After that, the owner must resume."""


def new_prompt(text: str, images: tuple[Image, ...] = ()) -> Prompt:
    return Prompt(str(uuid.uuid4()), text, images)


@dataclass
class Delivery:
    _database: Database
    _equipment: Equipment
    _checkpoints: Checkpoints
    _turns: Turns
    _events: Events
    _tasks: TaskGroup

    async def send(self, agent: Agent, prompt: Prompt, memo: Memo[Sent], *, by_owner: bool = True) -> Sent:
        sent = Sent(agent.record.id, prompt.id)
        async with self.awake(agent):
            with self._database.transaction():
                agent.amend(mail_count=0 if by_owner else agent.record.mail_count)
                agent.outbox.add(prompt, agent.record.session_id)
                memo.remember(sent)
            await self.hand_over_unsent(agent, refused=memo.forget)
        return sent

    def post(self, agent: Agent, text: str) -> None:
        """Send a message that nobody waits for. It may be stored in the caller's transaction."""

        async def hand_over() -> None:
            with _shown_on_failure(agent):
                async with self.awake(agent):
                    pass

        agent.outbox.add(new_prompt(text), agent.record.session_id)
        agent.announce()
        self._database.once_stored(lambda: self._tasks.start_soon(hand_over))

    @asynccontextmanager
    async def awake(self, agent: Agent, request: Request = Request.WAKE) -> AsyncIterator[Session]:
        """Keep the agent undisturbed, with a session, and with its earlier messages handed over."""
        async with agent.undisturbed():
            await agent.ask(request)
            if not (session := agent.session):
                raise Unanswered(f"{agent.harness.program.label} ended as soon as it had started.")
            await self.hand_over_unsent(agent)
            yield session

    async def hand_over_unsent(self, agent: Agent, refused: Callable[[], None] | None = None) -> None:
        """If the harness refuses a message, `refused` undoes its acknowledgement, and that is raised.

        With no `refused`, the sender has long gone, so the agent shows the refusal.
        """
        await _resolve_doubts(agent)
        for letter in agent.outbox.that_are("unsent"):
            if (session := agent.session) is None:
                self.retry(agent)
            if session is None or agent.outbox.that_are("in_doubt"):
                return
            try:
                await self._hand_over(agent, session, letter, awaited=refused is not None)
            except Unanswered as error:
                agent.outbox.mark([letter], "in_doubt")
                await agent.give_up_on(session, error)
                self.retry(agent)
            except HarnessError as error:
                with self._database.transaction():
                    agent.outbox.remove([letter])
                    if refused:
                        refused()
                if refused:
                    raise
                agent.hear(News.MESSAGE_FAILED, failure(f"A message was not sent: {error}"))

    def retry(self, agent: Agent) -> None:
        self._tasks.start_soon(self._restart_for_outbox, agent)

    async def turn_of(self, agent: Agent, message_id: str) -> TurnResult:
        """Wait for the turn that deals with one message, through any restarts."""
        async with aclosing(self._events.follow(self._events.cursor)) as changes:
            while agent.outbox.holds(message_id) and not agent.removed:
                if not agent.awake and (agent.record.paused or agent.failures >= len(RESTART_SECONDS)):
                    waits = f"The message still waits: `relay-node resume {agent.record.name}` sends it."
                    return failure(f"{agent.describe().problem or 'The agent is paused.'} {waits}")
                await anext(changes)
        return agent.outbox.results.get(message_id) or await reading(lambda: _saved_turn(agent, message_id))

    async def _hand_over(self, agent: Agent, session: Session, letter: Letter, *, awaited: bool) -> None:
        prompt, opens_turn = letter.prompt, not agent.record.working
        forkable = opens_turn and not await _is_command(session, prompt.text)
        if opens_turn:
            if agent.record.brief_compacted and agent.record.forked_from:
                await agent.tell(session, reminder_for(agent.describe(), self._equipment.skills_to_name(agent.record)))
                agent.amend(brief_compacted=False)
            await self._tell_layers(agent, session, awaited=awaited)
            await tell_notes(agent, session)
        record = agent.record
        checkpoint = None
        if forkable:
            self._turns.tracer.begin(record.id, record.cwd)
            checkpoint = await self._checkpoints.before_turn(record.id, record.cwd, prompt.id)
            await self._turns.tracer.until_noted(record.id)
        if agent.session is not session:
            raise Unanswered("The harness ended before it was given the message.")
        if not agent.outbox.holds(prompt.id):
            return  # The owner has stopped it meanwhile.
        agent.outbox.mark([letter], "handing")
        with self._turns.opening(record.id, prompt if forkable else None, checkpoint):
            await session.send(prompt)
        if agent.session is not session:
            agent.outbox.mark([letter], "in_doubt")
            self.retry(agent)
        elif agent.record.working:
            agent.outbox.mark([letter], "handed")
        else:
            agent.outbox.settle([letter], agent.record.last_turn)
        agent.activity.post(msgspec.structs.replace(shown(letter), at=time.time(), forkable=forkable))
        session.note_soon()
        if checkpoint:
            await self._checkpoints.keep(checkpoint, record.id, record.cwd, prompt.id)
        failpoints.reach("handed")

    async def _tell_layers(self, agent: Agent, session: Session, *, awaited: bool) -> None:
        try:
            stack, told = await reading(lambda: self._equipment.stack_of(agent.record)), agent.record.layers_told
        except HarnessError:
            if awaited:
                raise
            return  # Nobody is there to mend them and send again, so it goes on with those that it has.
        if told != stack.digest and (told or stack):
            await agent.tell(session, layers_for(stack))
            agent.amend(layers_told=stack.digest)
            agent.activity.post(display.instructions(str(uuid.uuid4()), time.time()))

    async def _restart_for_outbox(self, agent: Agent) -> None:
        """Start an agent again by itself, but only for messages that it has not taken, and ever more slowly."""
        with _shown_on_failure(agent):
            async with agent.undisturbed():
                await _resolve_doubts(agent)
            if (failures := agent.failures) >= len(RESTART_SECONDS) or not _waits_for_session(agent):
                return
            await anyio.sleep(RESTART_SECONDS[failures])
            if agent.failures == failures and _waits_for_session(agent):
                log.info("agent.restarted", agent=agent.record.id, failures=failures)
                async with self.awake(agent):
                    pass


def can_be_posted_to(agent: Agent) -> bool:
    record = agent.record
    return record.ready and not (record.paused or record.terminal or agent.removed or agent.occupied)


async def tell_notes(agent: Agent, session: Session) -> None:
    """It must be undisturbed, with no turn running."""
    while agent.record.notes:
        await agent.tell(session, note(text := agent.record.notes[0]))
        agent.activity.post(display.note(str(uuid.uuid4()), "node", text, time.time()))
        agent.amend(notes=tuple(other for other in agent.record.notes if other != text))


def shown(letter: Letter) -> Message:
    return display.said(letter.prompt.id, "user", letter.prompt.text, letter.sent_at, images=len(letter.prompt.images))


async def _is_command(session: Session, text: str) -> bool:
    if not slash.is_command(text):
        return False
    try:
        return slash.is_command(text, {command.name for command in (await session.options()).commands})
    except HarnessError:
        return False  # At worst, that makes a checkpoint too many.


def _saved_turn(agent: Agent, message_id: str) -> TurnResult:
    reply = None
    for message in agent.saved_messages():
        if message_id in (message.id, *message.joined):
            return TurnResult("completed", reply) if reply else TurnResult("interrupted", "")
        reply = None if message.forkable else reply or (message.text if message.role == "assistant" else None)
    raise RelayError(ErrorCode.NOT_FOUND, f"{agent.record.name} has no message {message_id}. It may have been dropped.")


async def _resolve_doubts(agent: Agent) -> None:
    """Ask the transcript which messages the last session took. With no history to ask, none is sent twice."""
    if not (letters := agent.outbox.that_are("in_doubt")):
        return

    def find_taken() -> list[Letter] | None:
        if "history" not in agent.harness.abilities:
            return letters
        if agent.record.has_history and agent.transcript() is None:
            return None
        conversations = {agent.record.session_id, *(letter.session_id for letter in letters)}
        return [found for id in conversations for found in taken(letters, agent.saved_messages(id))]

    if (found := await reading(find_taken)) is not None:
        agent.outbox.settle(found, agent.record.last_turn)
        agent.outbox.mark(letters, "unsent")
        agent.announce()


@contextmanager
def _shown_on_failure(agent: Agent) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("agent.not_restarted", agent=agent.record.id, error=type(error).__name__)
        # Nothing is wrong with a message that a stopping node leaves to the next.
        is_left = isinstance(error, RelayError) and error.data.get("reason") == "stopping"
        if _waits_for_session(agent) and not (agent.record.trouble or is_left):
            agent.hear(News.MESSAGE_FAILED, failure(str(error)))


def _waits_for_session(agent: Agent) -> bool:
    return bool(agent.outbox.that_are("unsent")) and not (agent.awake or agent.record.paused or agent.removed)
