"""An installation's private folder, and how the same user's running installations find each other."""

import fcntl
import hashlib
import os
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from relay_node.net.sockets import short_path
from relay_protocol import ErrorCode, RelayError
from relay_protocol.keys import KeyPair

HOME_VARIABLE = "RELAY_NODE_HOME"
AGENT_VARIABLE = "RELAY_NODE_AGENT"
IDENTITY_VARIABLE = "RELAY_NODE_IDENTITY"
AGENT_HOME_VARIABLE = "RELAY_NODE_AGENT_HOME"
SERVICE_VARIABLE = "RELAY_NODE_SERVICE"
SHARING_VARIABLE = "RELAY_NODE_TERMINALS"
"""The socket of the node that one terminal is to be shared with, whatever is installed."""
SESSION_VARIABLES = ("CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID", "PI_CODING_AGENT")
"""What a harness gives its commands. All but Pi put their conversation's id there."""
AGENT_HEADER = "Relay-Node-Agent"
SESSION_HEADER = "Relay-Node-Session"
TERMINAL_HEADER = "Relay-Node-Terminal"

# The layout of `struct flock`, and the places of its type and its pid.
_FLOCK, _TYPE, _PID = ("qqihh", 3, 2) if sys.platform == "darwin" else ("hhqqi4x", 0, 4)


class RunningNode(msgspec.Struct, frozen=True):
    """What a node writes about itself while it runs. A crash leaves it behind."""

    home: str
    name: str
    address: str
    pid: int
    started_at: float


@dataclass(unsafe_hash=True)
class Home:
    path: Path
    user_home: Path

    def __post_init__(self) -> None:
        self.settings_file = self.path / "config.toml"
        self.database_file = self.path / "node.sqlite"
        self.audit_file = self.path / "audit.jsonl"
        self.log_file = self.path / "node.log"
        self.backups_folder = self.path / "backups"
        self.builds_folder = self.path / "builds"
        self.lock_file = self.path / "node.lock"
        self._process_lock_file = self.path / "up.lock"
        self.pairings_folder = self.path / "pairings"
        self.conversations_folder = self.path / "conversations"
        self.index_file = self.path / "index.sqlite"
        self.search_file = self.path / "search.sqlite"
        self.usage_file = self.path / "usage.sqlite"
        self.exports_folder = self.path / "exports"
        self.parcels_folder = self.path / "parcels"
        self.clones_folder = self.path / "clones"
        self.uploads_folder = self.path / "uploads"
        self.terminals_folder = self.path / "terminals"
        self.terminals_socket = self.path / "terminals.sock"
        self.tailscale_file = self.path / "tailscale.json"
        self.questions_file = self.path / "questions"
        self.worktrees_folder = self.path / "worktrees"
        self.trash_folder = self.path / "removed"
        self.snapshots_folder = self.path / "snapshots"
        self.vaults_folder = self.path / "copies"
        self.traces_folder = self.path / "traces"
        self.processes_folder = self.path / "processes"
        self.common_folder = self.path / "common"
        self.built_in_folder = self.path / "built-in"
        self.classes_folder = self.path / "classes"
        self.agents_folder = self.path / "agents"
        self.knowledge_folder = self.path / "shared"

        # Not from XDG variables: a service and a shell often disagree on those.
        of_all_installations = self.user_home / ".local/state/relay-node"
        self.identities_folder = of_all_installations / "identities"
        self.claims_folder = of_all_installations / "claims"
        self.terminal_claims_folder = of_all_installations / "terminal-claims"
        self.sharing_file = of_all_installations / "terminals.json"
        """A JSON list of the `terminals_socket` of each installation that shares terminals, the first choice first."""
        self._registry = of_all_installations / "running"
        self._known_homes = of_all_installations / "homes"

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> Self:
        user_home = Path(environ.get("HOME") or Path.home())
        return cls(expand(environ.get(HOME_VARIABLE) or "~/.relay-node", user_home).resolve(), user_home)

    def terminal_identity_file(self, session_id: str) -> Path:
        """For a command whose sandbox keeps it from the socket."""
        return self.terminals_folder / f"{hashlib.sha256(session_id.encode()).hexdigest()[:32]}.identity"

    def key_pair(self, name: str) -> KeyPair:
        """Return the key called `name`, making it on first use."""
        file = self.path / f"{name}.key"
        if not file.exists():
            write_private(file, KeyPair.generate().private, replace=False)
        try:
            return KeyPair.from_private(file.read_bytes())
        except ValueError:
            raise RelayError(
                ErrorCode.CANNOT_START, f"{file} is damaged. Restore it, or delete it and pair again."
            ) from None

    def socket_path(self, name: str = "node.sock") -> AbstractContextManager[Path]:
        return short_path(self.path / name)

    @contextmanager
    def held(self) -> Iterator[int]:
        """Be the only node on this home. The descriptor that it yields proves that to the home's keepers."""
        make_private_folder(self.path)
        with open(self.lock_file, "a", opener=private_opener) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise self._taken() from None
            yield lock.fileno()

    def hold_for_process(self, inherited: int | None = None) -> int:
        """Be the only `up` on this home, also between two nodes. Return the descriptor, which must stay open.

        This kind of lock outlasts `exec`, passes to no child, and lets the system name its holder.
        """
        make_private_folder(self.path)
        lock = inherited or private_opener(str(self._process_lock_file), os.O_WRONLY | os.O_CREAT)
        os.set_inheritable(lock, False)
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise self._taken() from None
        return lock

    def holding_process(self) -> int | None:
        """The pid of this home's `up`. Never ask in that process: closing the file would give up its lock."""
        question = [fcntl.F_WRLCK if place == _TYPE else 0 for place in range(5)]
        with suppress(OSError), open(self._process_lock_file, "rb") as lock:
            answer = struct.unpack(_FLOCK, fcntl.fcntl(lock, fcntl.F_GETLK, struct.pack(_FLOCK, *question)))
            if answer[_TYPE] != fcntl.F_UNLCK and answer[_PID] > 0:  # It has no pid outside its container.
                return int(answer[_PID])
        return None

    def _taken(self) -> RelayError:
        holder = self.running_node()
        who = f"The node {holder.name} (pid {holder.pid})" if holder else "Another node"
        return RelayError(
            ErrorCode.CANNOT_START,
            f"{who} already runs on {self.path}. Use it, or set {HOME_VARIABLE} to start a second one.",
            reason="held",
        )

    def is_held(self) -> bool:
        """Whether a node runs here. After a crash, `running_node` alone would say yes."""
        if self.running_node() is None:
            return False
        if self.holding_process():  # Between two nodes, trying the lock could turn the second away.
            return True
        try:
            with self.held():
                return False
        except RelayError:
            return True

    @contextmanager
    def announced(self, node: RunningNode, has_successor: Callable[[], bool] = lambda: False) -> Iterator[None]:
        """Let this home's commands, and those of the user's other installations, find the node or the next one."""
        try:
            self._remember(self.path)
            self.other_installations()  # It notes those that run now.
            for file in self._announcements():
                write_private(file, msgspec.json.encode(node))
            yield
        finally:
            if not has_successor():
                self.withdraw_announcement()

    def withdraw_announcement(self) -> None:
        for file in self._announcements():
            file.unlink(missing_ok=True)

    def _announcements(self) -> list[Path]:
        return [self.path / "running.json", self._registry / f"{_digest_of(self.path)}.json"]

    def running_node(self) -> RunningNode | None:
        return _read_announcement(self.path / "running.json")

    def running_nodes(self) -> list[RunningNode]:
        """In the order in which a command asks them. Two homes with one key are one node."""
        nodes: dict[str, RunningNode] = {}
        for node in filter(None, [self.running_node(), *self.other_running_nodes()]):
            nodes.setdefault(node.address, node)
        return list(nodes.values())

    def other_running_nodes(self) -> list[RunningNode]:
        nodes = filter(None, map(_read_announcement, self._registry.glob("*.json")))
        return sorted((node for node in nodes if node.home != str(self.path)), key=lambda node: node.name)

    def other_installations(self) -> list["Home"]:
        """Running or stopped.

        A node of an earlier version leaves no note of its home. That is noted when it is seen running, and is otherwise
        found only if it lies in the user's home folder with `relay` in its name, as the default does.
        """
        paths = {Path(node.home) for node in self.other_running_nodes()}
        for path in paths:
            self._remember(path)
        for note in self._known_homes.glob("*"):
            with suppress(OSError):
                paths.add(Path(os.fsdecode(note.read_bytes())))
        paths.update(self.user_home.glob("*relay*"))
        others = {Path(os.path.realpath(path)) for path in paths} - {self.path}
        homes = (Home(path, self.user_home) for path in sorted(others))
        return [home for home in homes if os.path.isfile(home.database_file)]

    def _remember(self, path: Path) -> None:
        with suppress(OSError):
            if not (note := self._known_homes / _digest_of(path)).exists():
                write_private(note, bytes(path))


def _digest_of(path: Path) -> str:
    return hashlib.sha256(bytes(path)).hexdigest()


def _read_announcement(file: Path) -> RunningNode | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=RunningNode)
    except (OSError, msgspec.DecodeError):
        return None


def session_around(environ: Mapping[str, str]) -> str | None:
    return next(filter(None, map(environ.get, SESSION_VARIABLES)), None)


def expand(path: str, user_home: Path) -> Path:
    """Like `expanduser`, for the user whose environment was given and not for this process's."""
    return user_home / path[2:] if path == "~" or path.startswith("~/") else Path(path)


def private_opener(path: str, flags: int) -> int:
    # Not by umask, which agents would inherit for the person's own files.
    return os.open(path, flags, 0o600)


def make_private_folder(folder: Path) -> None:
    if not folder.parent.exists():  # `mkdir` would leave the folders between open to others.
        make_private_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    folder.chmod(0o700)


def write_private(
    file: Path, content: bytes, *, replace: bool = True, last_check: Callable[[], None] = lambda: None
) -> None:
    """Write all of a file or none of it, readable by the user alone. `last_check` may raise to leave it as it is."""
    make_private_folder(file.parent)
    with _draft_of(file, content) as draft:
        last_check()
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(draft, file)


def write_theirs(file: Path, content: bytes) -> None:
    """The same for a file of the person's own, such as in their dotfiles. It and its folder keep their modes."""
    with _draft_of(file, content) as draft:
        with suppress(FileNotFoundError):
            os.chmod(draft, file.stat().st_mode & 0o7777)
        os.replace(draft, file)


@contextmanager
def _draft_of(file: Path, content: bytes) -> Iterator[str]:
    handle, draft = tempfile.mkstemp(dir=file.parent, prefix=".")
    try:
        with open(handle, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(handle)
        yield draft
    finally:
        Path(draft).unlink(missing_ok=True)
