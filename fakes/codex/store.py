"""What Codex keeps under its home: rollouts, thread names and writer locks."""

import fcntl
import time
import uuid
from pathlib import Path
from typing import BinaryIO

from fakes.codex.rpc import Refused
from fakes.wire import Json, append_lines, parse_lines, timestamp


class Store:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._index = home / "session_index.jsonl"
        self._archive = home / "archived_sessions"

    def new_path(self, thread_id: str) -> Path:
        return self._home / time.strftime(f"sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{thread_id}.jsonl")

    def find(self, thread_id: str) -> Path:
        try:
            uuid.UUID(thread_id)
        except ValueError as error:
            raise Refused(f"invalid session id: {error}") from error
        for path in self._rollouts(thread_id):
            return path
        raise Refused(f"no rollout found for thread id {thread_id}")

    def find_unarchived(self, thread_id: str) -> Path:
        path = self.find(thread_id)
        if path.parent == self._archive:
            advice = f"Run `codex unarchive {thread_id}` to unarchive it first."
            raise Refused(f"session {thread_id} is archived. {advice}")
        return path

    def history(self, path: Path, end: int | None = None) -> list[Json]:
        """Return a thread's records, starting with those that a fork only points at."""
        records = parse_lines(path.read_bytes()[:end])
        if not records or records[0].get("type") != "session_meta":
            raise Refused(f"failed to read thread: {path} does not start with session metadata")
        base = records[0]["payload"].get("history_base")
        if base is None:
            return records
        for source in self._rollouts(base["thread_id"]):
            return self.history(source, base["end_byte_offset"]) + records
        raise Refused(f"invalid paginated history lineage for {base['thread_id']}: missing source rollout")

    def history_base(self, history: list[Json]) -> Json:
        """Return the pointer by which a fork refers to `history`, whose end may lie in an ancestor's file."""
        owner = next(record for record in reversed(history) if record["type"] == "session_meta")
        thread_id, end = owner["payload"]["id"], history[-1]["ordinal"] + 1
        lines = self.find(thread_id).read_bytes().splitlines(keepends=True)[: end - owner["ordinal"]]
        return {"thread_id": thread_id, "end_ordinal_exclusive": end, "end_byte_offset": sum(map(len, lines))}

    def archive(self, thread_id: str) -> None:
        path = self.find(thread_id)
        self._archive.mkdir(exist_ok=True)
        path.rename(self._archive / path.name)

    def check_unreferenced(self, thread_id: str) -> None:
        for path in self._rollouts(""):
            with path.open("rb") as file:
                for meta in parse_lines(file.readline()):
                    if meta["payload"].get("history_base", {}).get("thread_id") == thread_id:
                        raise Refused(f"cannot delete thread {thread_id}: forked history still references it")

    def name(self, thread_id: str) -> str | None:
        entries = parse_lines(self._index.read_bytes()) if self._index.exists() else []
        return next((entry["thread_name"] for entry in reversed(entries) if entry["id"] == thread_id), None)

    def set_name(self, thread_id: str, name: str) -> None:
        append_lines(self._index, {"id": thread_id, "thread_name": name, "updated_at": timestamp()})

    def lock(self, thread_id: str) -> BinaryIO:
        """Become the thread's only writer, until the returned file is closed."""
        path = self._home / "thread-writer-locks" / f"{thread_id}.lock"
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise Refused(f"thread {thread_id} already has an active writer") from None
        return file

    def _rollouts(self, thread_id: str) -> list[Path]:
        return list(self._home.glob(f"*sessions/**/rollout-*{thread_id}.jsonl"))
