"""Classes: named settings that agents start with."""

import msgspec

from relay_node.store import Database
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import AgentClass

MAX_CLASSES = 500


class Classes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[AgentClass]:
        rows = self._database.execute("SELECT settings FROM classes ORDER BY folded_name")
        return [msgspec.json.decode(settings, type=AgentClass) for (settings,) in rows]

    def named(self, name: str) -> AgentClass | None:
        return next((known for known in self.all() if names.folded(known.name) == names.folded(name)), None)

    def get(self, name: str, code: ErrorCode = ErrorCode.NOT_FOUND) -> AgentClass:
        if found := self.named(name):
            return found
        raise RelayError(code, f"No class is called {names.bare(name)}. `relay-node class ls` lists them.")

    def save(self, settings: AgentClass) -> None:
        if not self.named(settings.name) and len(self.all()) >= MAX_CLASSES:
            raise RelayError(ErrorCode.LIMIT_EXCEEDED, f"A node keeps at most {MAX_CLASSES} classes. Remove one.")
        row = (names.folded(settings.name), msgspec.json.encode(settings))
        self._database.execute("INSERT OR REPLACE INTO classes VALUES (?, ?)", row)

    def delete(self, name: str) -> None:
        self._database.execute("DELETE FROM classes WHERE folded_name = ?", (names.folded(name),))
