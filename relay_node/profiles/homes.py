"""Each agent's own folder. It may write to a few places there, and never to its instructions."""

import hashlib
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Self

from relay_node.profiles.attachments import inherited_by
from relay_node.storage.home import Home, make_private_folder

_LEFT = ".left"


class _Inside:
    """A path in a home. It is made when it is wanted, since a node holds many homes that it seldom looks into."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, home: "AgentHome", owner: object) -> Path:
        return home.path / self._name


class AgentHome:
    role = _Inside("ROLE.md")
    notes = _Inside("notes")
    status = _Inside("notes/status")
    """The home has a link to it. A sandbox can open only whole folders."""
    inbox = _Inside("inbox")
    attachments = _Inside("attachments")
    refused = _Inside("refused")
    generated = _Inside(".generated")

    def __init__(self, path: Path, shared: Path) -> None:
        self.path, self.outbox = path, path / "outbox"
        self.shared = shared
        """It holds a folder for each specialist that was split off this agent."""

    @property
    def writable(self) -> tuple[Path, ...]:
        """`shared` from the start, since a process cannot be given another folder while it runs."""
        return self.notes, self.outbox, self.shared

    @classmethod
    def of(cls, home: Home, agent_id: str) -> Self:
        return cls(home.agents_folder / agent_id, home.knowledge_folder / agent_id)

    @classmethod
    def of_conversation(cls, home: Home, session_id: str) -> Self:
        """For one in a shared terminal, which is no agent's. It holds only attachments."""
        return cls.of(home, f"c-{hashlib.sha256(session_id.encode()).hexdigest()[:12]}")

    def note_use(self) -> None:
        """One that nobody has is kept for the whole time again."""
        _mark_of(self.path).unlink(missing_ok=True)

    def make(self) -> None:
        for folder in (self.path.parent, self.shared.parent, self.path):
            make_private_folder(folder)
        for folder in (self.notes, self.inbox, self.outbox, self.shared, self.generated):
            folder.mkdir(mode=0o700, exist_ok=True)
        with suppress(FileExistsError):
            (self.path / self.status.name).symlink_to(self.status.relative_to(self.path))

    def delete(self) -> None:
        for folder in (self.path, self.shared):
            shutil.rmtree(folder, ignore_errors=True)


def sweep_homes(home: Home, in_use: Collection[str], kept_seconds: float) -> None:
    """Delete the homes and shared folders that nobody has had for some time. `in_use` has their names.

    Attachments stay while a fork that remembers them does.
    """
    lent = {file.parent for name in in_use for file in inherited_by(AgentHome.of(home, name).attachments)}
    for folder in [*home.agents_folder.glob("*/"), *home.knowledge_folder.glob("*/")]:
        mark = _mark_of(folder)
        if not folder.is_dir():
            continue
        if folder.name in in_use:
            mark.unlink(missing_ok=True)
        elif not mark.exists():
            mark.touch(0o600)
        elif mark.stat().st_mtime < time.time() - kept_seconds:
            if (kept := AgentHome.of(home, folder.name).attachments) in lent and kept.parent == folder:
                _delete_all_beside(kept)
            else:
                shutil.rmtree(folder, ignore_errors=True)
                mark.unlink()


def _mark_of(folder: Path) -> Path:
    """Beside the folder, where no agent can write."""
    return folder.with_name(f".{folder.name}{_LEFT}")


def _delete_all_beside(kept: Path) -> None:
    for path in set(kept.parent.iterdir()) - {kept}:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
