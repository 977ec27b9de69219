"""A fork of a file that is too big for Pi's own `--fork`, which reads it into a single string."""

import os
import uuid
from array import array
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from relay_node.harnesses.pi.tree import Chain
from relay_node.harnesses.program import HarnessError

# Node.js holds no string of 512 MiB, and Pi needs five times a file's size in memory well before that.
MAX_OPEN_BYTES = 511 * 2**20
MAX_NATIVE_BYTES = 256 * 2**20


def write_excerpt(source: Path, leaf: str, cwd: Path) -> Path:
    """Make a conversation beside `source` out of the entries that the model remembers at `leaf`."""
    chain = Chain(source, leaf)
    offsets = array("Q", (chain.offset for _ in chain.remembered()))
    id, now = str(uuid.uuid4()), datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    header = {"type": "session", "version": 3, "id": id, "timestamp": now, "cwd": str(cwd)}
    excerpt = source.with_name(f"{now.replace(':', '-').replace('.', '-')}_{id}.jsonl")
    try:
        with source.open("rb") as old, open(excerpt, "xb", opener=_private) as new:
            new.write(msgspec.json.encode(header | {"parentSession": str(source)}) + b"\n")
            new.flush()  # After a crash, only the header shows whose half-made fork this is.
            for offset in reversed(offsets):
                old.seek(offset)
                new.write(old.readline().rstrip(b"\n") + b"\n")
                if new.tell() > MAX_OPEN_BYTES:
                    raise too_big("Fork it before an earlier message.")
    except BaseException:
        excerpt.unlink(missing_ok=True)
        raise
    return excerpt


def too_big(advice: str) -> HarnessError:
    return HarnessError(f"Pi cannot open a conversation of over {MAX_OPEN_BYTES // 2**20} MiB. {advice}")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
