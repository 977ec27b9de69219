"""Which Codex threads a process has open, and what they are doing."""

import fcntl
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from websockets.exceptions import WebSocketException
from websockets.sync.client import unix_connect

from relay_node.harnesses.codex.app_server import CLIENT
from relay_protocol.messages import ConversationState

_LOCKS = "thread-writer-locks"
_ANSWER_SECONDS = 1


def held_threads(home: Path) -> set[str]:
    return {lock.stem for lock in home.glob(f"{_LOCKS}/[!.]*.lock") if _is_locked(lock)}


def threads_held_by(pid: int) -> set[str]:
    """List the threads whose locks a process or its launched child has open."""
    held: set[str] = set()
    with suppress(psutil.Error):
        for process in (root := psutil.Process(pid), *root.children()):
            files = (Path(file.path) for file in process.open_files())
            held |= {file.stem for file in files if file.parent.name == _LOCKS and not file.name.startswith(".")}
    return held


def reported_states(home: Path, thread_ids: Collection[str]) -> dict[str, ConversationState]:
    """Ask the shared server, which runs the threads of plain `codex` terminals. It only reads."""
    states: dict[str, ConversationState] = {}
    socket = home / "app-server-control/app-server-control.sock"
    with (
        suppress(OSError, WebSocketException, ValueError, LookupError),
        unix_connect(str(socket.resolve()), open_timeout=_ANSWER_SECONDS, close_timeout=0, compression=None) as server,
    ):

        def call(method: str, **params: object) -> Any:
            server.send(json.dumps({"id": 1, "method": method, "params": params}))
            while "method" in (reply := json.loads(server.recv(_ANSWER_SECONDS))):
                pass
            return reply["result"]

        call("initialize", clientInfo=CLIENT)
        for id in set(call("thread/loaded/list")["data"]).intersection(thread_ids):
            status = call("thread/read", threadId=id)["thread"]["status"]
            states[id] = (
                "needs_you" if status.get("activeFlags") else "working" if status["type"] == "active" else "idle"
            )
    return states


def _is_locked(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
