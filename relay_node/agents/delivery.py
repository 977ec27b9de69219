"""Getting messages to a harness once: never lost after they are acknowledged, and never sent twice."""

import functools
import sqlite3
import time
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
import msgspec
import structlog

from relay_node.agents.agent import Agent
from relay_node.agents.brief import reminder_for
from relay_node.agents.outbox import Letter, taken
from relay_node.agents.outcomes import Memo
from relay_node.conversations.catalog import reading
from relay_node.harnesses import display
from relay_node.harnesses.interface import Prompt, Session
from relay_node.harnesses.program import HarnessError, Unanswered
from relay_protocol import RelayError
from relay_protocol.messages import Image, Message, Sent, TurnResult

log = structlog.get_logger()
RESTART_SECONDS = (0, 1, 2, 4, 8, 16)
"""How long a restart waits, by the number of processes that have failed in a row. After that, the owner must resume."""


def new_prompt(text: str, images: tuple[Image, ...] = ()) -> Prompt:
    return Prompt(str(uuid.uuid4()), text, images)


async def send(agent: Agent, prompt: Prompt, memo: Memo[Sent]) -> Sent:
    sent = Sent(agent.record.id, prompt.id)
    async with instructed(agent):
        agent.save()
        agent.outbox.add(prompt, agent.record.session_id, functools.partial(memo.remember, sent))
        await hand_over_unsent(agent, refused=memo.forget)
    return sent


@asynccontextmanager
async def instructed(agent: Agent, *, unpause: bool = False) -> AsyncIterator[Session]:
    """Hold the lock, with the agent awake and its earlier messages handed over."""
    async with agent.lock:
        agent.peers.check_open()
        await agent.check_available(even_paused=unpause)
        session = await agent.awakened()
        await hand_over_unsent(agent)
        yield session


async def hand_over_unsent(agent: Agent, refused: Callable[[], None] | None = None) -> None:
    """It needs the lock. If the harness refuses a message, `refused` undoes its acknowledgement, and that is raised.

    With no `refused`, the sender has long gone, so the agent shows the refusal.
    """
    await _resolve_doubts(agent)
    for letter in agent.outbox.that_are("unsent"):
        if (session := agent.session) is None:
            agent.peers.see_to_outbox(agent)
        if session is None or agent.outbox.that_are("in_doubt"):
            return
        try:
            await _hand_over(agent, session, letter)
        except Unanswered as error:
            agent.outbox.mark([letter], "in_doubt")
            await agent.give_up_on(session, error)
        except HarnessError as error:
            agent.outbox.remove([letter], refused or (lambda: None))
            if refused:
                raise
            agent.record.trouble = TurnResult("failed", "", f"A message was not sent: {error}")
            agent.changed()


async def _hand_over(agent: Agent, session: Session, letter: Letter) -> None:
    record, prompt, opens_turn = agent.record, letter.prompt, not agent.activity.working
    is_command = prompt.text.startswith("/")
    if record.brief_compacted and record.forked_from and opens_turn:
        await agent.tell(session, reminder_for(record.name, record.forked_from.name))
        record.brief_compacted = False
    for pin in record.pins:
        if pin.session_id == record.session_id and not pin.opening and not is_command:
            pin.opening = display.one_line(prompt.text)
    agent.outbox.mark([letter], "handing")
    await session.send(prompt)
    if agent.session is not session:
        agent.outbox.mark([letter], "in_doubt")
    elif agent.activity.working:
        agent.outbox.mark([letter], "handed")
    else:
        agent.outbox.settle([letter])
    message = msgspec.structs.replace(shown(letter), at=time.time(), forkable=opens_turn and not is_command)
    agent.activity.message_posted(message)


def shown(letter: Letter) -> Message:
    return display.said(letter.prompt.id, "user", letter.prompt.text, letter.sent_at, images=len(letter.prompt.images))


async def _resolve_doubts(agent: Agent) -> None:
    """Ask the transcript which messages the last process took. It needs the lock."""
    if not (letters := agent.outbox.that_are("in_doubt")):
        return

    def find_taken() -> list[Letter] | None:
        if agent.record.has_history and agent.transcript() is None:
            return None
        transcripts = filter(None, map(agent.transcript, {agent.record.session_id, *(x.session_id for x in letters)}))
        return [found for saved in transcripts for found in taken(letters, agent.harness.transcripts.messages(saved))]

    if (found := await reading(find_taken)) is not None:
        agent.outbox.settle(found)
        agent.outbox.mark(letters, "unsent")
        agent.changed()


async def restart_for_outbox(agent: Agent) -> None:
    """Start an agent again by itself, but only for messages that it has not taken, and ever more slowly."""
    try:
        async with agent.lock:
            await _resolve_doubts(agent)
        if (failures := agent.activity.failures) >= len(RESTART_SECONDS) or not _waits_for_process(agent):
            return
        await anyio.sleep(RESTART_SECONDS[failures])
        if agent.activity.failures == failures and _waits_for_process(agent):
            log.info("agent.restarted", agent=agent.record.id, failures=failures)
            async with instructed(agent):
                pass
    except (HarnessError, RelayError, OSError, sqlite3.Error) as error:
        if _waits_for_process(agent) and not agent.record.trouble:
            agent.record.trouble = TurnResult("failed", "", str(error))
            agent.changed()


def _waits_for_process(agent: Agent) -> bool:
    return bool(agent.outbox.that_are("unsent")) and not (agent.awake or agent.record.paused or agent.removed)
