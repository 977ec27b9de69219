"""Makes sure that a conversation which branches off another remembers what it should, and no more."""

from dataclasses import dataclass
from typing import Self

import anyio

from relay_node.agents.agent import Agent
from relay_node.conversations.catalog import reading
from relay_node.harnesses import display
from relay_node.harnesses.history import History, Transcript
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Session
from relay_protocol.messages import Message

SAVE_SECONDS = 30
_SAVE_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Expected:
    """A history that has the message `newest`, and stops short of `cut_before`.

    Of one that the node wrote, the proof is that it reaches back to the message `oldest_id`.
    """

    newest: Message | None = None
    cut_before: Message | None = None
    oldest_id: str | None = None

    @classmethod
    def of(cls, reader: History, source: Transcript, cut_before: Message | None) -> Self:
        """The proof is the last prompt, unless a compaction came after it. It blocks."""
        messages = reader.messages(source)
        if cut_before:
            next((message for message in messages if message.id == cut_before.id), None)
        proofs = (m for m in messages if m.forkable or m.kind == "compacted")
        return cls(next(proofs, None), cut_before)


async def tell_and_check(agent: Agent, session: Session, text: str, expected: Expected) -> None:
    """Add a brief or a note, wait until it is on disk, then check what lies before it."""
    told = display.brief_in("", text, None)

    def remembers() -> bool | None:
        messages = agent.saved_messages(session.session_id)
        if not _same(next((m for m in messages if m.role != "note" or _same(m, told)), None), told):
            return None
        for message in messages:
            if expected.cut_before and message.id == expected.cut_before.id:
                return False
            if message.id == expected.oldest_id or _same(message, expected.newest):
                return True
        return expected.newest is None and expected.oldest_id is None

    await agent.tell(session, text)
    label = agent.harness.program.label
    with anyio.move_on_after(SAVE_SECONDS):
        while (correct := await reading(remembers)) is None:  # noqa: ASYNC110
            await anyio.sleep(_SAVE_POLL_SECONDS)
        if correct:
            return
        raise HarnessError(f"{label} made a fork that does not have the source's history, so it was thrown away.")
    raise HarnessError(f"{label} did not save the fork within {SAVE_SECONDS} seconds, so it was thrown away.")


def _same(message: Message | None, other: Message | None) -> bool:
    # By words: not every harness keeps ids in a fork.
    return bool(message and other and (message.role, message.text) == (other.role, other.text))
