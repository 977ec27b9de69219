"""The permission level that our extension records in a conversation, since Pi has none of its own."""

from pathlib import Path
from typing import Any

import msgspec

from relay_node.harnesses import jsonl
from relay_node.profiles.permissions import LEVELS
from relay_protocol.messages import Level

ENTRY_TYPE = "relay-node-permissions"


class _Record(msgspec.Struct, rename="camel"):
    type: str
    custom_type: str
    data: dict[str, Any]


_RECORD = msgspec.json.Decoder(_Record)


def recorded_in(path: Path) -> Level | None:
    """The newest on any branch: going back in a conversation must not bring back a wider level."""
    marker = f'"{ENTRY_TYPE}"'.encode()
    for _, line in jsonl.lines_backward(path):
        record = jsonl.decode(line, _RECORD) if marker in line else None
        if record and (record.type, record.custom_type) == ("custom", ENTRY_TYPE):
            return next((level for level in LEVELS if level == record.data.get("level")), None)
    return None
