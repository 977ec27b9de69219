"""The small vocabulary that every fake shares."""

import json
import os
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]


def encode(value: object) -> bytes:
    """Return one line of compact JSON, the way both harnesses write it."""
    # A lone surrogate has no UTF-8 form; escaping it happens to give valid JSON.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"


def new_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(12).hex()}"


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
