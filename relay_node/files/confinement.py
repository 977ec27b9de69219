"""Opening what lies in one folder, and nothing else. It all blocks.

An agent changes the folder while it is read. So a path is first resolved and judged, and then opened one step at a
time, following no link: one that has been swapped in since makes that fail.
"""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from relay_node.agents.protected import installations, protected_paths, worktree_around
from relay_node.errors import unavailable
from relay_node.storage.home import Home, expand
from relay_protocol import ErrorCode, RelayError

_READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_PASSING = getattr(os, "O_PATH", os.O_RDONLY) | os.O_NOFOLLOW | os.O_DIRECTORY
# Of an installation that this one has never heard of: one that ran a node, or one that only paired.
_SIGNS_OF_A_HOME = (("node.key", "node.sqlite"), ("device.key", "pairings"))


class Confinement:
    def __init__(self, home: Home, folder: str, attachments: Sequence[Path]) -> None:
        if not os.path.isabs(folder):
            raise unavailable("folder_missing", "That conversation names no folder.")
        homes, self.root, self._user_home = installations(home), Path(os.path.normpath(folder)), home.user_home
        self._own_worktree = None
        if worktree := worktree_around(self.root, homes):
            self._own_worktree = _in_real_parent(Path(worktree))
            self.root = self._own_worktree / self.root.relative_to(worktree)
        self._attachments = {_in_real_parent(file.parent) / file.name for file in attachments}
        # By inode, so that neither another spelling nor another name leads there.
        own_files = [file for each in homes for file in (each.database_file, *each.path.glob("*.key"))]
        closed = [*map(Path, protected_paths(homes)), *own_files]
        self._closed = {identity for path in closed for identity in _identity_at(path)}

    def resolve(self, typed: str) -> Path:
        """Whether something exists outside makes no difference to the answer."""
        named = self.root / typed
        if typed.startswith("~/") and not os.path.lexists(self.root / "~"):
            named = expand(typed, self._user_home)
        with self._explained(self.root):  # A link can go while it is being read.
            real = Path(os.path.realpath(named))
        if real in self._attachments or real.is_relative_to(self.root):
            return real
        if os.path.realpath(self.root) != str(self.root):
            raise _refusal("outside", f"A link has taken the place of the folder {self.root}, so it is not opened.")
        raise _refusal("outside", f"{typed} leads outside the agent's folder, so it is not opened.")

    def shown(self, real: Path) -> str:
        is_inside = real.is_relative_to(self.root) and real not in self._attachments
        return "/".join(real.relative_to(self.root).parts) if is_inside else str(real)

    @contextmanager
    def opened(self, real: Path) -> Iterator[int]:
        """A plain file or a folder, by a path that `resolve` gave or that lies below one."""
        own = real if real in self._attachments else self._own_worktree
        passed_unjudged = len(own.parts) if own else 0
        with ExitStack() as stack, self._explained(real):
            stack.callback(os.close, handle := os.open("/", _READING))
            for depth, name in enumerate(real.parts[1:], start=2):
                is_last = depth == len(real.parts)
                if is_last:  # Merely opening a device can set it off.
                    self._check_kind(os.stat(name, dir_fd=handle, follow_symlinks=False), real)
                stack.callback(os.close, handle := os.open(name, _READING if is_last else _PASSING, dir_fd=handle))
                if depth > passed_unjudged and (self.is_closed(os.fstat(handle)) or _is_a_home(handle)):
                    raise _refusal("protected", f"{self.shown(real) or real} is a node's own, so it is not opened.")
            self._check_kind(os.fstat(handle), real)
            yield handle

    def is_closed(self, status: os.stat_result) -> bool:
        return (status.st_dev, status.st_ino) in self._closed

    def _check_kind(self, status: os.stat_result, real: Path) -> None:
        if stat.S_ISLNK(status.st_mode):
            raise OSError(errno.ELOOP, "")
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise _refusal("special", f"{self.shown(real)} is a pipe, a socket or a device, so it is not opened.")

    @contextmanager
    def _explained(self, real: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            name = self.shown(real) or real
            if not os.path.isdir(self.root):
                message = f"Its folder, {self.root}, is gone."
                raise unavailable("folder_missing", message) from None
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
                message = f"Its folder has no {name}. That may have been moved or deleted."
                raise RelayError(ErrorCode.NOT_FOUND, message, reason="no_such_file") from None
            cause = (
                "it is a link in a loop, or has just been replaced" if error.errno == errno.ELOOP else error.strerror
            )
            raise unavailable("unreadable", f"Cannot read {name}: {cause}.") from None


def _in_real_parent(path: Path) -> Path:
    """The person may keep a part of the node's home on another disk."""
    return Path(os.path.realpath(path.parent), path.name)


def _identity_at(path: Path) -> Iterator[tuple[int, int]]:
    with suppress(OSError):
        status = os.stat(path)
        yield status.st_dev, status.st_ino


def _is_a_home(folder: int) -> bool:
    return any(all(os.access(name, os.F_OK, dir_fd=folder) for name in signs) for signs in _SIGNS_OF_A_HOME)


def _refusal(reason: str, message: str) -> RelayError:
    return RelayError(ErrorCode.REFUSED, message, reason=reason)
