"""The small vocabulary that every fake shares."""

import json
import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def encode(value: object) -> bytes:
    """Return one line of compact JSON, the way the harnesses write it."""
    # A lone surrogate has no UTF-8 form; escaping it happens to give valid JSON.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"


def new_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(12).hex()}"


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_uuid() -> str:
    """Version 4, without `uuid`, which is slow to import."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) % 4]
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}"


def new_uuid7() -> str:
    """Return an id that starts with the time, as Codex's do: those made within a minute share a long prefix."""
    tail = new_uuid()[15:]
    clock = f"{now_ms():012x}"
    return f"{clock[:8]}-{clock[8:]}-7{tail}"


def parse_lines(data: bytes) -> list[Json]:
    """Return the records of a JSON-lines file. Like the harnesses, pass over damaged lines in silence."""
    records = []
    for line in data.split(b"\n"):
        with suppress(ValueError):
            if isinstance(record := json.loads(line), dict):
                records.append(record)
    return records


def append_lines(path: Path, *records: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(b"".join(map(encode, records)))
