"""Whose changes a caller means, and which of its turns."""

from dataclasses import dataclass

from relay_node.agents.agent import Agent
from relay_node.conversations.catalog import MIN_PREFIX_LENGTH, reading
from relay_node.errors import invalid
from relay_node.spawn.sources import Source, Sources
from relay_node.turns.recording import Turns
from relay_node.turns.records import Turn

_LATE_WRITE_SECONDS = 5


@dataclass(frozen=True)
class Subject:
    """An agent, a shared terminal or any other conversation."""

    name: str
    cwd: str
    agent: Agent | None
    turns: list[Turn]
    is_followed: bool
    """Whether `turns` are what it has done. If not, only its folder's uncommitted changes can be told."""

    def chosen(self, wanted: str) -> Turn:
        """`wanted` is `last`, a number, or the id of a turn or of the message that began it."""
        if not self.turns:
            raise invalid(f"No turn of {self.name} is on record. `relay-node diff` without --turn says what is known.")
        if wanted == "last":
            return self.turns[-1]
        for turn in reversed(self.turns):
            by_message = len(wanted) >= MIN_PREFIX_LENGTH and (turn.message_id or "").startswith(wanted)
            if by_message or wanted in (turn.id, str(turn.number), turn.message_id):
                return turn
        raise invalid(f"{self.name} has no turn {wanted}. `relay-node diff NAME --turns` lists them.")


async def subject_named(reference: str, sources: Sources, turns: Turns) -> Subject:
    source = await sources.to_read(reference)
    if agent := source.agent:
        record = agent.record
        found = await turns.of(record.id, [pin.session_id for pin in record.pins])
        has_worked = record.last_turn is not None or record.working
        return Subject(source.name, source.cwd, agent, found, bool(found) or not has_worked)
    if terminal := source.terminal:
        found = await turns.of(None, [terminal.session.session_id])
        return Subject(terminal.name, terminal.session.report.folder, None, found, bool(found))
    found = await turns.of(None, [source.transcript.session_id]) if source.transcript else []
    is_followed = bool(found) and not await reading(lambda: _went_on_unshared(source, found[-1]))
    return Subject(source.name, source.cwd, None, found, is_followed)


def _went_on_unshared(source: Source, last: Turn) -> bool:
    assert source.transcript
    try:
        return last.ended is not None and source.transcript.status().modified / 1e9 > last.ended + _LATE_WRITE_SECONDS
    except OSError:
        return False
