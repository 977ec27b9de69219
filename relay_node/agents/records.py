"""What is stored about an agent."""

from pathlib import Path

import msgspec

from relay_node.harnesses.interface import Profile
from relay_node.store import Database
from relay_protocol import names
from relay_protocol.messages import Origin, TurnResult

_JSON_COLUMNS = ("profile", "forked_from", "last_turn")


class AgentRecord(msgspec.Struct, kw_only=True):
    id: str
    name: str
    cli: str
    harness_home: str
    session_id: str | None
    cwd: str
    profile: Profile
    forked_from: Origin | None
    ready: bool = False
    """False while its spawn is under way. A row left so by a crash is dropped at the next start."""
    paused: bool = False
    has_history: bool = False
    """Whether a missing transcript is a loss, or only means that nothing has been said yet."""
    last_turn: TurnResult | None = None
    created_at: float
    updated_at: float

    @property
    def home(self) -> Path:
        return Path(self.harness_home)


class AgentRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self) -> list[AgentRecord]:
        self._database.execute("DELETE FROM agents WHERE NOT ready")
        rows = map(dict, self._database.execute("SELECT * FROM agents ORDER BY created_at"))
        decoded = (row | {column: msgspec.json.decode(row[column]) for column in _JSON_COLUMNS} for row in rows)
        return [msgspec.convert(row, AgentRecord, strict=False) for row in decoded]

    def save(self, record: AgentRecord) -> None:
        row = msgspec.structs.asdict(record) | {"folded_name": names.folded(record.name)}
        row |= {column: msgspec.json.encode(row[column]).decode() for column in _JSON_COLUMNS}
        self._database.execute(
            f"INSERT INTO agents ({', '.join(row)}) VALUES ({', '.join(f':{column}' for column in row)}) "
            f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{column} = :{column}' for column in row)}",
            row,
        )

    def delete(self, record: AgentRecord) -> None:
        self._database.execute("DELETE FROM agents WHERE id = ?", (record.id,))
