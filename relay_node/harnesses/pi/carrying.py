"""One branch of a Pi session on its way to another computer."""

from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from relay_node.harnesses.carrier import records_in, text_at
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.pi import copies, levels
from relay_node.harnesses.pi.entries import new_header
from relay_node.harnesses.pi.transcripts import START
from relay_node.harnesses.pi.tree import Chain
from relay_node.harnesses.session import Blank


def pack(transcript: Transcript, mark: str) -> Iterator[bytes]:
    """Of a file that is too large for Pi to open, only what the model remembers."""
    chain = Chain(transcript.path, mark)
    entries = chain.remembered() if transcript.path.stat().st_size > copies.MAX_NATIVE_BYTES else chain
    offsets = array("Q", (chain.offset for _ in entries) if mark != START else ())
    return copies.lines_at(transcript.path, reversed(offsets))


def unpack(lines: Iterable[bytes], blank: Blank, project: Path) -> Iterator[bytes]:
    yield new_header(blank.session_id, blank.cwd)
    size = 0
    for fields in records_in(lines):
        if text_at(fields, "type") == "session":
            continue
        if text_at(fields, "customType") == levels.ENTRY_TYPE:  # It stays as a link of the chain.
            fields["data"] = msgspec.Raw(b"{}")
        yield (line := msgspec.json.encode(fields))
        if (size := size + len(line)) > copies.MAX_OPEN_BYTES:
            raise copies.too_big("Fork it before an earlier message.")
