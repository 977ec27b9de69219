"""Starts one harness, and then becomes its keeper.

This is a script of its own, so that it outlives a node that is killed. Every fork waits for it, so the harness is
started before all but the barest imports.

    python -I -S start_keeper.py relay-node-keeper RECORD HOME_LOCK PSUTIL_FOLDER

Its standard input is a socket to the node, which first sends the job: a command, its folder and its environment. RECORD
is a file that lists the keeper's and the harness's pids and that both keep open, which tells them from later processes
with those pids.
"""

import marshal
import os
import sys

JOB_LENGTH_BYTES = 8
_PR_SET_CHILD_SUBREAPER = 36
_IGNORED_BY_PYTHON = (13, 25)
"""SIGPIPE and SIGXFSZ. Importing their names would take a fifth of this script's time."""


def _adopt_orphans() -> bool:
    """Become the parent of each descendant that loses its own. Where the system cannot do that, the keeper watches."""
    if sys.platform != "linux":
        return False
    try:
        import ctypes
    except ImportError:
        return False
    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def _read(size: int) -> bytes:
    """No more than that, since frames follow."""
    received = b""
    while len(received) < size:
        if not (chunk := os.read(0, size - len(received))):
            sys.exit()  # The node has died.
        received += chunk
    return received


def _start(streams: list[int], record: str) -> int | None:
    argv, cwd, environ = marshal.loads(_read(int.from_bytes(_read(JOB_LENGTH_BYTES), "big")))
    plumbing = [(os.POSIX_SPAWN_DUP2, pipe, number) for number, pipe in enumerate(streams)]
    try:
        os.chdir(cwd)
        os.set_inheritable(os.open(record, os.O_RDONLY | os.O_CREAT, 0o600), True)
        harness = os.posix_spawn(
            argv[0], argv, environ, file_actions=plumbing, setpgroup=0, setsigdef=_IGNORED_BY_PYTHON
        )
    except OSError as error:
        os.write(streams[2], os.fsencode(error.filename or b"") + f": {error.strerror}\n".encode())
        return None
    finally:
        for pipe in streams:
            os.close(pipe)
    try:
        with open(record, "w") as file:
            file.write(f"{os.getpid()} {harness}")
    except OSError:
        pass  # On a full disk. The keeper tries again.
    return harness


def main() -> None:
    os.setsid()  # Here, since `posix_spawn` cannot do it in a Python that was built for old systems, as conda's is.
    record, home_lock, psutil_folder = sys.argv[-3:]
    sys.path += [__file__.rsplit(os.sep, 3)[0], psutil_folder]
    for inherited in map(int, os.listdir("/dev/fd")):  # From whatever started the node.
        os.closerange(max(inherited, 3), inherited + 1)
    adopts = _adopt_orphans()
    (its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr) = os.pipe(), os.pipe(), os.pipe()
    harness = _start([its_stdin, its_stdout, its_stderr], record)

    from relay_node.process.door import SUFFIX
    from relay_node.process.keeper import Keeper
    from relay_node.process.pipes import Pipes

    Keeper(harness, Pipes(stdin, stdout, stderr, f"{record}.spool"), 0, record, home_lock, adopts=adopts).keep()
    for file in (record + SUFFIX, record):
        try:  # noqa: SIM105 - importing contextlib would add a quarter to what a keeper costs
            os.unlink(file)
        except OSError:
            pass


if __name__ == "__main__":
    main()
