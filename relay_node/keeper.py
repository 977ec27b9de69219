"""Runs one harness, and ends all that descends from it when it exits, when the node asks, or when the node dies.

This is a script of its own, so that it outlives a node that is killed. It starts before every harness, so it imports
little, and psutil only when there is something to end.

    python -I -S keeper.py LIFELINE RECORD PSUTIL_FOLDER PROGRAM [ARGUMENT...]

LIFELINE is a socket whose other end only the node has. RECORD is a file that lists the keeper's and the harness's pids
and that both keep open, which tells them from later processes with those pids.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    import psutil

GRACE_SECONDS = 2.0
_LOOK_SECONDS = 1.0
_PR_SET_CHILD_SUBREAPER = 36


class Family:
    """Some processes and their descendants. One that has been seen stays a member when it loses its parent."""

    def __init__(self, roots: "list[psutil.Process]") -> None:
        self._members = roots

    def look(self) -> "list[psutil.Process]":
        """Return the members that still run, apart from the calling process."""
        import psutil

        found: dict[psutil.Process, None] = {}
        for member in self._members:
            with suppress(psutil.Error):
                if member not in found and member.is_running():  # False once its pid has been reused.
                    found |= dict.fromkeys([member, *member.children(recursive=True)])
        self._members, running = list(found), []
        for member in found:
            with suppress(psutil.Error):
                if member.pid != os.getpid() and member.status() != psutil.STATUS_ZOMBIE:
                    running.append(member)
        return running

    def end(self, already_asked: int | None = None) -> None:
        """Ask each member to end, and kill those that are left after the grace period. It blocks."""
        import psutil

        began, asked = time.monotonic(), set()
        while (running := self.look()) and (waited := time.monotonic() - began) < 2 * GRACE_SECONDS:
            for member in running:
                with suppress(psutil.Error):
                    if waited > GRACE_SECONDS:
                        member.kill()
                    elif member not in asked and member.pid != already_asked:
                        asked.add(member)
                        member.terminate()
            time.sleep(0.02)


class _Keeper:
    def __init__(self, lifeline: int, record: str, argv: list[str]) -> None:
        self._lifeline = os.dup(lifeline)  # Low enough for `select`, and not inherited.
        os.close(lifeline)
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda number, frame: None)
        os.set_inheritable(os.open(record, os.O_RDONLY | os.O_CREAT, 0o600), True)
        self._adopts = _adopt_orphans()
        self._family: Family | None = None
        self._status: int | None = None
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        self._harness = os.posix_spawn(argv[0], argv, os.environ, setpgroup=0, setsigdef=ignored_by_python)
        for stream in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        with suppress(OSError), open(record, "w") as file:  # On a full disk, the lifeline still holds.
            file.write(f"{os.getpid()} {self._harness}")

    def keep(self) -> int:
        """Return the harness's exit status, as a shell gives it."""
        while self._status is None:
            if not self._adopts:
                self._everyone().look()
            ready, _, _ = select.select(
                [self._lifeline, self._signals], [], [], None if self._adopts else _LOOK_SECONDS
            )
            if self._lifeline in ready or (ready and set(os.read(self._signals, 512)) != {signal.SIGCHLD}):
                break
            self._reap()
        if not self._adopts:
            self._everyone().look()
        if self._status is None:
            os.kill(self._harness, signal.SIGTERM)  # At once: with nobody to ask, a harness works on by itself.
        if self._reap() or not self._adopts:
            self._everyone().end(already_asked=self._harness)
            self._reap()
        return 1 if self._status is None else self._status if self._status >= 0 else 128 - self._status

    def _everyone(self) -> Family:
        import psutil

        self._family = self._family or Family([psutil.Process()])
        return self._family

    def _reap(self) -> bool:
        """Return whether any child is left."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._harness:
                    self._status = os.waitstatus_to_exitcode(ended[1])
            return True
        return False


def _adopt_orphans() -> bool:
    """Become the parent of each descendant that loses its own. Where the system cannot do that, the keeper watches."""
    if sys.platform == "linux":
        with suppress(ImportError):
            import ctypes

            return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    return False


def main() -> None:
    lifeline, record, psutil_folder, *argv = sys.argv[1:]
    sys.path.append(psutil_folder)
    try:
        status = _Keeper(int(lifeline), record, argv).keep()
    except OSError as error:
        print(f"{error.filename}: {error.strerror}", file=sys.stderr)
        status = 127
    with suppress(OSError):
        os.unlink(record)
    sys.exit(status)


if __name__ == "__main__":
    main()
