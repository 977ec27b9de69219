"""What is stored about an agent."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import anyio
import msgspec
import structlog
from msgspec.structs import replace

from relay_node.harnesses import display
from relay_node.profiles.profile import Profile
from relay_node.storage.database import Database, damaged
from relay_protocol import names
from relay_protocol.messages import IdentityState, Origin, Specialty, TurnResult

log = structlog.get_logger()
_JSON_COLUMNS = (
    "profile",
    "forked_from",
    "last_turn",
    "pins",
    "terminal",
    "trouble",
    "half_made",
    "notes",
    "specialist",
)
RETRY_SECONDS = 5
FORGOTTEN = "forgotten"
"""In place of a digest, for a conversation that may have lost what it was told."""
CUT_OFF = TurnResult("cut_off", "", "The turn was cut off when the node stopped. Send a message to go on.")


def failure(problem: str) -> TurnResult:
    return TurnResult("failed", "", problem)


class Pin(msgspec.Struct, frozen=True):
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


class HalfMade(msgspec.Struct, frozen=True):
    """A conversation that is being made, and that no agent is pinned to yet. `source` is what it is forked from."""

    began: float
    source: str | None
    session_id: str | None = None
    the_only_one: bool = False
    """Whether the harness is known to have made no other on the way."""


class Specialist(msgspec.Struct, frozen=True):
    """`heads_up` is the text for the source. The owner is to `paste` it, or else it is `due` until it has been sent."""

    role: str
    shared: str
    source_identity: str | None
    heads_up: str
    paste: bool
    due: bool
    state: IdentityState = "unconfirmed"
    corrected: bool = False

    def describe(self) -> Specialty:
        return Specialty(self.role, self.shared, self.heads_up if self.paste else None)


class AgentRecord(msgspec.Struct, frozen=True, kw_only=True):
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
    pins: tuple[Pin, ...] = ()
    terminal: Terminal | None = None
    brief_compacted: bool = False
    """Whether a compaction may have taken a fork's brief since it was last told who it is."""
    working: bool = False
    """Whether a turn is running. Found true at a start with no session, it means that the turn was cut off."""
    trouble: TurnResult | None = None
    """Why the last turn or the process failed, until something next goes well."""
    half_made: HalfMade | None = None
    notes: tuple[str, ...] = ()
    """What the node has to tell it before its next turn."""
    worked_seconds: float = 0
    identity: str | None = None
    group_name: str | None = None
    layers_told: str | None = None
    """A digest of the instructions and skills that its conversation has. None if it never had any."""
    specialist: Specialist | None = None
    mail_count: int = 0
    """How much mail it was given since the owner last spoke to it."""
    title: str | None = None
    """Its conversation's title or first words, and empty until there are any. None if its name says what it is."""
    created_at: float
    updated_at: float

    @property
    def home(self) -> Path:
        return Path(self.harness_home)

    @property
    def called(self) -> str:
        """What people know it by."""
        return self.title or self.name

    @property
    def saved_title(self) -> str:
        """For the harness to save with a new conversation. A made-up name would hide its first words for good."""
        return self.name if self.title is None else self.title

    def has_pin(self, session_id: str) -> bool:
        return any(pin.session_id == session_id for pin in self.pins)

    def pinned_to(self, session_id: str, parent: str | None = None) -> "AgentRecord":
        pins = self.pins if session_id == self.session_id else self._pins_to_keep()
        if not self.has_pin(session_id):
            pins += (Pin(session_id, parent, self.half_made.began if self.half_made else time.time()),)
        return replace(self, session_id=session_id, pins=pins)

    def moved_to(self, session_id: str) -> "AgentRecord":
        """As by `/clear`."""
        moved = self.pinned_to(session_id).forgetful()
        return replace(moved, has_history=False, brief_compacted=bool(self.specialist), last_words="")._untitled()

    def without_conversation(self) -> "AgentRecord":
        """Its next session begins a new one."""
        left = replace(self, pins=self._pins_to_keep(), session_id=None, has_history=False, last_words="")
        return replace(left, brief_compacted=bool(self.specialist), last_turn=None, trouble=None, notes=())._untitled()

    def forgetful(self) -> "AgentRecord":
        """Its conversation may have lost the instructions that it was told."""
        return replace(self, layers_told=self.layers_told and FORGOTTEN)

    def opened(self, profile: Profile, layers: str | None, *, is_new: bool) -> "AgentRecord":
        """`layers` went into the system prompt, which only a new conversation is sure to heed."""
        told = layers if is_new else (self if self.has_history else self.forgetful()).layers_told
        half_made = self.half_made and replace(self.half_made, the_only_one=True)
        return replace(self, profile=profile, layers_told=told, half_made=half_made)

    def in_turn(self, opening: str) -> "AgentRecord":
        first = (
            replace(p, opening=opening) if p.session_id == self.session_id and not p.opening else p for p in self.pins
        )
        unsaid = self.title == "" and not opening.startswith(display.FROM_NODE)
        title = display.title_from(opening) if unsaid else self.title
        return replace(self, working=True, trouble=None, pins=tuple(first), title=title, updated_at=time.time())

    def after_turn(self, result: TurnResult, seconds: float) -> "AgentRecord":
        return replace(
            self,
            working=False,
            worked_seconds=self.worked_seconds + seconds,
            last_turn=replace(result, reply=result.reply[: display.MAX_TEXT_CHARS]),
            last_words=display.one_line(result.reply) or self.last_words,
            # Only a turn that got an answer is sure to have been saved.
            has_history=self.has_history or (result.outcome == "completed" and bool(result.reply)),
            trouble=result if result.problem else None,
            updated_at=time.time(),
        )

    def _untitled(self) -> "AgentRecord":
        return replace(self, title=self.title and "")

    def _pins_to_keep(self) -> tuple[Pin, ...]:
        """A conversation that is left is kept, unless nothing was ever said in it."""
        return tuple(pin for pin in self.pins if self.has_history or pin.session_id != self.session_id)


def by_conversation(records: Sequence[AgentRecord]) -> dict[str, AgentRecord]:
    """An agent that is on one comes before any that has left it."""
    left = {pin.session_id: record for record in records for pin in record.pins}
    return left | {record.session_id: record for record in records if record.session_id}


class Amendments(TypedDict, total=False):
    """What others may ask an agent to change. The rest of its record follows from its lifecycle."""

    name: str
    title: str | None
    group_name: str | None
    identity: str
    forked_from: Origin
    cwd: str
    profile: Profile
    specialist: Specialist
    mail_count: int
    notes: tuple[str, ...]
    layers_told: str | None
    brief_compacted: bool
    has_history: bool
    last_words: str
    updated_at: float


class AgentRecords:
    """What the owner asks for is saved, or fails. What merely happens is noted: on a full disk it is saved later."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._saved: dict[str, AgentRecord] = {}
        self._behind: dict[str, AgentRecord | None] = {}
        self._fell_behind = anyio.Event()

    def load(self) -> list[AgentRecord]:
        rows = map(dict, self.database.execute("SELECT * FROM agents ORDER BY created_at"))
        # A column that a later migration has added is null in older rows.
        decoded = (row | {key: msgspec.json.decode(row[key] or "null") for key in _JSON_COLUMNS} for row in rows)
        try:
            self._saved = {row["id"]: msgspec.convert(row, AgentRecord, strict=False) for row in decoded}
        except msgspec.DecodeError as error:
            raise damaged("The roster in node.sqlite", error) from None
        return list(self._saved.values())

    def save(self, record: AgentRecord) -> None:
        if self._saved.pop(record.id, None) != record:
            row = msgspec.structs.asdict(record) | {"folded_name": names.folded(record.name)}
            row |= {column: msgspec.json.encode(row[column]).decode() for column in _JSON_COLUMNS}
            self.database.execute(
                f"INSERT INTO agents ({', '.join(row)}) VALUES ({', '.join(f':{column}' for column in row)}) "
                f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{column} = :{column}' for column in row)}",
                row,
            )
        if not self.database.in_transaction:
            self._saved[record.id] = record

    def delete(self, id: str) -> None:
        self.database.execute("DELETE FROM agents WHERE id = ?", (id,))
        self._saved.pop(id, None)

    def note(self, id: str, record: AgentRecord | None) -> None:
        """Save a record, or with None delete it, as soon as the disk allows."""
        if self.database.in_transaction:  # Which fails with it.
            return self.save(record) if record else self.delete(id)
        was_behind, self._behind[id] = bool(self._behind), record
        try:
            self.catch_up()
        except sqlite3.Error as error:
            if not was_behind:
                log.error("roster.not_saved", error=str(error))
            self._fell_behind.set()
        return None

    def catch_up(self) -> None:
        for id, record in list(self._behind.items()):
            self.save(record) if record else self.delete(id)
            del self._behind[id]

    async def keep_up(self) -> None:
        while True:
            await self._fell_behind.wait()
            while self._behind:
                await anyio.sleep(RETRY_SECONDS)
                with suppress(sqlite3.Error):
                    self.catch_up()
            self._fell_behind = anyio.Event()
            log.info("roster.saved_again")
