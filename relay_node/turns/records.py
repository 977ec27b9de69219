"""What is stored about the turns of agents and shared terminals."""

from collections.abc import Collection
from typing import Literal

import msgspec

from relay_node.git.repository import Place
from relay_node.storage.database import Database

Doubt = Literal["late_before", "late_after", "unwatched"]
TURNS_KEPT = 1000


class Turn(msgspec.Struct, frozen=True, kw_only=True):
    """`before` and `after` are trees in the vault, until they are pruned. Either is None if no snapshot was taken."""

    id: str
    owner: str
    """The id of an agent or of a shared terminal."""
    conversation: str
    number: int
    in_terminal: bool = False
    message_id: str | None = None
    """The message that began it. None if the harness began it by itself."""
    prompt: str = ""
    began: float
    ended: float | None = None
    """None until all else is known."""
    place: Place | None = None
    before: str | None = None
    after: str | None = None
    commit: str | None = None
    """What was checked out when it began."""
    switched: bool = False
    """Whether a switch, pull, reset or the like moved `HEAD`, so that its changes hold what that brought."""
    inexact: Doubt | None = None
    others: tuple[str, ...] = ()
    """Who else was at work in the same working tree."""
    files: int = 0
    added: int = 0
    removed: int = 0


class TurnRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, owner: str | None, conversations: Collection[str]) -> list[Turn]:
        """Oldest first: an owner's, and those that these conversations had under any other."""
        return self._where(
            f"owner = ? OR conversation IN ({','.join('?' * len(conversations))})", owner, *conversations
        )

    def last_of(self, owner: str | None, conversation: str) -> Turn | None:
        found = self._where("owner = ? OR conversation = ?", owner, conversation, order="DESC LIMIT 1")
        return found[0] if found else None

    def unfinished(self) -> list[Turn]:
        return self._where("ended IS NULL")

    def save(self, turn: Turn) -> None:
        row = (turn.id, turn.owner, turn.conversation, turn.began, turn.ended, msgspec.json.encode(turn))
        self._database.execute("INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?)", row)

    def delete(self, turn: Turn) -> None:
        self._database.execute("DELETE FROM turns WHERE id = ?", (turn.id,))

    def forget(self, owner: str) -> None:
        self._database.execute("DELETE FROM turns WHERE owner = ?", (owner,))

    def expire(self, before: float, most: int) -> None:
        """Each owner keeps its newest `most`. An agent keeps them at any age, so that their numbers go on."""
        self._database.execute("DELETE FROM turns WHERE began < ? AND owner NOT IN (SELECT id FROM agents)", (before,))
        ranked = "SELECT id, row_number() OVER (PARTITION BY owner ORDER BY began DESC) AS age FROM turns"
        self._database.execute(f"DELETE FROM turns WHERE id IN (SELECT id FROM ({ranked}) WHERE age > ?)", (most,))

    def _where(self, condition: str, *values: str | None, order: str = "") -> list[Turn]:
        rows = self._database.execute(f"SELECT turn FROM turns WHERE {condition} ORDER BY began {order}", values)
        return [msgspec.json.decode(row[0], type=Turn) for row in rows]
