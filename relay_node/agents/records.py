"""What is stored about an agent."""

import time
from pathlib import Path

import msgspec

from relay_node.harnesses.interface import Profile
from relay_node.store import Database
from relay_protocol import names
from relay_protocol.messages import Origin, TurnResult

_JSON_COLUMNS = ("profile", "forked_from", "last_turn", "pins", "terminal")


class Pin(msgspec.Struct):
    """A conversation that an agent is on or has been on. It grew out of the conversation `parent`, if any."""

    session_id: str
    parent: str | None
    at: float
    opening: str = ""
    """The first prompt that the node sent to it."""


class Terminal(msgspec.Struct, frozen=True):
    """The process that an agent was handed to."""

    pid: int
    alive_at: float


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
    last_words: str = ""
    pins: list[Pin] = []
    terminal: Terminal | None = None
    brief_compacted: bool = False
    """Whether a compaction may have taken a fork's brief since it was last told who it is."""
    created_at: float
    updated_at: float

    @property
    def home(self) -> Path:
        return Path(self.harness_home)

    def pin(self, session_id: str, parent: str | None = None) -> None:
        """Go on in a conversation. The one that is left is kept, unless nothing was ever said in it."""
        if session_id != self.session_id and not self.has_history:
            self.pins = [pin for pin in self.pins if pin.session_id != self.session_id]
        if not self.has_pin(session_id):
            self.pins.append(Pin(session_id, parent, time.time()))
        self.session_id = session_id

    def has_pin(self, session_id: str) -> bool:
        return any(pin.session_id == session_id for pin in self.pins)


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
