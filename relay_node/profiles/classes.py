"""Classes: named settings that agents start with."""

import msgspec

from relay_node.marks import mark_of
from relay_node.storage.database import Database
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import AgentClass

MAX_CLASSES = 500


class Classes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[AgentClass]:
        rows = self._database.execute("SELECT settings FROM classes ORDER BY folded_name")
        return [_marked(msgspec.json.decode(settings, type=AgentClass)) for (settings,) in rows]

    def named(self, name: str) -> AgentClass | None:
        return next((known for known in self.all() if names.folded(known.name) == names.folded(name)), None)

    def get(self, name: str, code: ErrorCode = ErrorCode.NOT_FOUND) -> AgentClass:
        if found := self.named(name):
            return found
        raise RelayError(code, f"No class is called {names.bare(name)}. `relay-node class ls` lists them.")

    def save(self, settings: AgentClass, mark: str | None = None) -> AgentClass:
        present, saved = self.named(settings.name), _marked(settings)
        if mark is not None and (present is None or present.mark not in (mark, saved.mark)):
            raise RelayError(
                ErrorCode.NEEDS_CONFIRMATION,
                f"The class {settings.name} has {'changed' if present else 'been removed'} since you read it, "
                "so nothing was saved. Look at it again, then save again.",
                reason="changed",
                agent_class=present,
            )
        if not present and len(self.all()) >= MAX_CLASSES:
            raise RelayError(ErrorCode.LIMIT_EXCEEDED, f"A node keeps at most {MAX_CLASSES} classes. Remove one.")
        row = (names.folded(settings.name), msgspec.json.encode(_unmarked(settings)))
        self._database.execute("INSERT OR REPLACE INTO classes VALUES (?, ?)", row)
        return saved

    def delete(self, name: str) -> None:
        self._database.execute("DELETE FROM classes WHERE folded_name = ?", (names.folded(name),))


def _unmarked(settings: AgentClass) -> AgentClass:
    return msgspec.structs.replace(settings, mark=None)


def _marked(settings: AgentClass) -> AgentClass:
    return msgspec.structs.replace(settings, mark=mark_of(_unmarked(settings)))
