"""The audit log: who was refused, who started what, and who was let in. It never holds a prompt or a key."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec
import structlog

from relay_node.home import private_opener
from relay_protocol.messages import CallerDescription

log = structlog.get_logger()
MAX_FILE_BYTES = 10 * 2**20


class Audit:
    def __init__(self, file: Path) -> None:
        self._file = file

    def record(self, event: str, caller: CallerDescription, **facts: str | None) -> None:
        entry = {"time": datetime.now(UTC), "event": event, "caller": caller, **facts}
        try:
            with open(self._file, "ab", opener=private_opener) as file:
                file.write(msgspec.json.encode(entry) + b"\n")
                if file.tell() > MAX_FILE_BYTES:
                    self._file.replace(self._file.with_suffix(".1.jsonl"))
        except OSError as error:
            # What it records has happened already, and its caller must still hear so.
            log.error("audit.not_written", entry=event, error=error.strerror)
