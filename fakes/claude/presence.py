"""`sessions/<pid>.json`, by which other programs find a live session."""

import os
from contextlib import suppress
from pathlib import Path

from fakes import runtime
from fakes.wire import Json, encode, now_ms


class Presence:
    def __init__(self, home: Path, version: str) -> None:
        self._path = home / "sessions" / f"{os.getpid()}.json"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._fields: Json = {
            "pid": os.getpid(),
            "cwd": str(Path.cwd()),
            "startedAt": now_ms(),
            "version": version,
            "kind": "interactive",
            "entrypoint": "sdk-cli",
        }
        with suppress(FileNotFoundError):  # Only Linux has it.
            self._fields["procStart"] = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
        runtime.remove_on_exit.append(self._path)

    def update(self, session_id: str, title: str | None, status: str) -> None:
        name = {"name": title or f"{Path.cwd().name}-{session_id[:2]}", "nameSource": "user" if title else "derived"}
        draft = self._path.with_suffix(".tmp")
        draft.write_bytes(encode({**self._fields, **name, "sessionId": session_id, "status": status}))
        draft.replace(self._path)
