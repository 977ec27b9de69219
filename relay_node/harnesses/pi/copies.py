"""Forks of the files that Pi's own `--fork` must not be given: it would run out of memory, or write to the source."""

import itertools
import uuid
from array import array
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from relay_node.harnesses import jsonl
from relay_node.harnesses.pi.entries import check_header, new_header, read_link
from relay_node.harnesses.pi.tree import Chain
from relay_node.harnesses.program import HarnessError
from relay_node.storage.home import private_opener

# Pi needs five times a file's size in memory. Before 0.78.1 it read a file as one string, which ends at 512 MiB.
MAX_OPEN_BYTES = 511 * 2**20
MAX_NATIVE_BYTES = 256 * 2**20


def is_torn(file: Path) -> bool:
    """Pi ends the unfinished last line of any file that it reads."""
    return jsonl.whole_lines_end(file) < file.stat().st_size


def write_whole(source: Path, cwd: Path) -> Path:
    """Make a conversation beside `source` out of all its entries."""
    lines = itertools.islice(jsonl.lines_forward(source), 1, None)
    return _write(source, (line for _, line in lines if line.endswith(b"\n") or read_link(line)), cwd)


def write_excerpt(source: Path, leaf: str | None, cwd: Path) -> Path:
    """Make one out of the entries that the model remembers at `leaf`. None is the place before them all."""
    chain = Chain(source, leaf)
    offsets = array("Q", (chain.offset for _ in chain.remembered()) if leaf else ())
    return _write(source, lines_at(source, reversed(offsets)), cwd)


def lines_at(source: Path, offsets: Iterable[int]) -> Iterator[bytes]:
    with source.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            yield file.readline()


def _write(source: Path, lines: Iterable[bytes], cwd: Path) -> Path:
    check_header(source)
    copy = source.with_name(file_name(id := str(uuid.uuid4())))
    try:
        with open(copy, "xb", opener=private_opener) as new:
            new.write(new_header(id, cwd, parentSession=str(source)) + b"\n")
            new.flush()  # After a crash, only the header shows whose half-made fork this is.
            for line in lines:
                new.write(line.rstrip(b"\n") + b"\n")
                if new.tell() > MAX_OPEN_BYTES:
                    raise too_big("Fork it before an earlier message.")
    except BaseException:
        copy.unlink(missing_ok=True)
        raise
    return copy


def file_name(session_id: str) -> str:
    return f"{datetime.now(UTC).strftime('%Y-%m-%dT%H-%M-%S-%f')[:-3]}Z_{session_id}.jsonl"


def too_big(advice: str) -> HarnessError:
    return HarnessError(f"Pi cannot open a conversation of over {MAX_OPEN_BYTES // 2**20} MiB. {advice}")
