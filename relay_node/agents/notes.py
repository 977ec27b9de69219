"""What a node leaves with a session's keeper for the next node. It is stored data: fields are only ever added."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import structlog

from relay_node.harnesses.session import Launch, Report
from relay_node.process.children import Child
from relay_node.profiles.profile import Profile
from relay_protocol.messages import Message

log = structlog.get_logger()
_AS_IN_A_LAUNCH = ("agent_id", "profile", "off_limits", "protected", "worktree", "readable", "writable", "arguments")


class Label(msgspec.Struct, tag="session"):
    """What stays the same while the session lasts. Of its `Launch`, that is what still matters once it is open."""

    agent_id: str
    home: str
    cwd: str
    profile: Profile
    off_limits: tuple[str, ...]
    protected: tuple[str, ...]
    worktree: str | None
    readable: tuple[str, ...]
    writable: tuple[str, ...]
    arguments: tuple[str, ...]
    layers: str | None
    offered: dict[str, Any]

    @classmethod
    def of(cls, launch: Launch, layers: str | None, offered: dict[str, Any]) -> Self:
        same = {name: getattr(launch, name) for name in _AS_IN_A_LAUNCH}
        return cls(home=str(launch.home), cwd=str(launch.cwd), layers=layers, offered=offered, **same)

    def launch(self, title: str) -> Launch:
        same = {name: getattr(self, name) for name in _AS_IN_A_LAUNCH}
        return Launch(title=title, home=Path(self.home), cwd=Path(self.cwd), origin=None, **same)


class Asked(NamedTuple):
    salt: str
    at: float


class Notes(msgspec.Struct):
    report: Report
    memory: msgspec.Raw
    """The adapter's own."""
    turn_began: float | None
    quiet_since: float
    streaming: str
    taken: set[str]
    granted: set[str]
    asked: dict[str, Asked]
    recent: list[Message] = []


@dataclass(frozen=True)
class LeftSession:
    """A session that an earlier node has left."""

    child: Child
    label: Label
    notes: Notes

    @classmethod
    def under(cls, child: Child) -> Self | None:
        try:
            label = msgspec.json.decode(child.label, type=Label)
            return cls(child, label, msgspec.json.decode(child.take_notes(), type=Notes))
        except msgspec.DecodeError as error:
            log.warning("node.notes_unreadable", keeper=child.pid, error=str(error))
            return None
