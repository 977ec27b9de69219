"""Telling the commands that a harness has running from the harness and its own servers. It all blocks.

Every harness runs a command in a process session of its own. What a command leaves behind becomes the keeper's child.
"""

import ipaddress
import os
from collections.abc import Iterator
from contextlib import suppress

import psutil

from relay_node.process.family import Family
from relay_node.process.lineage import KEEPER_WORD


def commands_under(root: psutil.Process, *, detaches_servers: bool) -> list[list[psutil.Process]]:
    """Each command's first process, then its descendants. `root` is a keeper, or a harness that has none."""
    children: dict[int, list[psutil.Process]] = {}
    with suppress(psutil.Error):
        for process in root.children(recursive=True):  # It raises if the root's pid has been reused.
            with suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE:
                    children.setdefault(process.ppid(), []).append(process)

    def with_descendants(process: psutil.Process) -> list[psutil.Process]:
        family = [process]
        for member in family:
            family += children.pop(member.pid, [])
        return family

    def first_processes(harness: psutil.Process, *, is_keeper: bool) -> Iterator[psutil.Process]:
        for child in children.pop(harness.pid, []):
            with suppress(psutil.Error, OSError):
                if os.getsid(child.pid) != os.getsid(harness.pid):
                    if not (detaches_servers and is_server(child)):
                        yield child
                # A launcher passes its input and its group on. What a server starts, such as a browser, is its own.
                elif (is_keeper or os.getpgid(child.pid) == os.getpgid(harness.pid)) and not is_server(child):
                    yield from first_processes(child, is_keeper=False)

    return [with_descendants(first) for first in list(first_processes(root, is_keeper=_is_keeper(root)))]


def is_server(process: psutil.Process) -> bool:
    """A server is spoken to on its standard input, which Node.js makes a socket. A command is given none."""
    return any(connection.fd == 0 for connection in process.net_connections("unix"))


def environment_if_orphan(process: psutil.Process, keeper: int | None) -> dict[str, str] | None:
    """All that is left to say who started it. None also if it hides that, or has written a title over it."""
    with suppress(psutil.AccessDenied):
        if process.ppid() == keeper and {"HOME", "PATH"} <= (environment := process.environ()).keys():
            return environment
    return None


def listening(processes: list[psutil.Process]) -> dict[int, bool]:
    """By TCP port, whether only this computer can connect."""
    ports: dict[int, bool] = {}
    for process in processes:
        with suppress(psutil.Error):
            for each in process.net_connections("tcp"):
                if each.status == psutil.CONN_LISTEN:
                    is_local = ipaddress.ip_address(each.laddr.ip.removeprefix("::ffff:")).is_loopback
                    ports[each.laddr.port] = is_local and ports.get(each.laddr.port, True)
    return dict(sorted(ports.items()))


def end(processes: list[psutil.Process]) -> bool:
    """Return whether they have all gone. One whose pid has been reused since it was seen is left alone."""
    (family := Family(processes)).end()
    return not family.look()


def _is_keeper(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return KEEPER_WORD in process.cmdline()
    return False
