"""What the two ends of a Claude Code transcript say about it."""

import re
from collections.abc import Iterator
from pathlib import Path

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.claude.chain import read_record
from relay_node.harnesses.claude.records import Record, messages_in
from relay_node.harnesses.history import Summary

# The harness writes the title again every few records, so it is always near the end.
_TAIL_BYTES = 2**20
_HEAD_BYTES = 4 * 2**20


def tail(path: Path, start: int = 0) -> Iterator[Record]:
    size = path.stat().st_size
    for offset, line in jsonl.lines_backward(path, start=start):
        if (record := read_record(line)) and not record.is_sidechain:
            yield record
        if size - offset > _TAIL_BYTES + len(line):
            return


def summarize(path: Path, earlier: Summary | None) -> Summary:
    read_to = jsonl.whole_lines_end(path)
    known = earlier if earlier and earlier.first_prompt else _opening(path)
    title = generated_title = last_words = last_cwd = None
    for record in tail(path, known.read_to):
        title = title or record.custom_title
        generated_title = generated_title or record.ai_title
        last_cwd = last_cwd or record.cwd
        if last_words is None and record.type == "assistant":
            last_words = next((m.text for m in messages_in(record, {}) if m.role == "assistant"), None)
        if title and last_words:
            break
    return Summary(
        cwd=_project_folder(path, known.cwd, last_cwd),
        title=title or known.title or generated_title,
        first_prompt=known.first_prompt,
        last_words=display.one_line(last_words) if last_words else known.last_words,
        read_to=read_to,
    )


def _opening(path: Path) -> Summary:
    cwd = title = prompt = None
    for offset, line in jsonl.lines_forward(path):
        if record := read_record(line):
            cwd = cwd or record.cwd
            title = record.custom_title or title
            prompt = next((m.text for m in messages_in(record, {}) if m.forkable), None)
        if prompt is not None or offset > _HEAD_BYTES:
            break
    return Summary(cwd or "", title, display.one_line(prompt or ""), "")


def is_filed_under(path: Path, folder: str) -> bool:
    return filing_name(folder)[:200] == path.parent.name[:200]


def _project_folder(path: Path, first_cwd: str | None, last_cwd: str | None) -> str:
    """Choose among the recorded folders, which follow `cd` and moves, the one that the file is kept under."""
    later = [last_cwd, *map(str, Path(last_cwd).parents)] if last_cwd else []
    recorded = [first_cwd, *later] if first_cwd else later
    filed = (folder for folder in recorded if is_filed_under(path, folder))
    return next(filed, recorded[0] if recorded else "")


def filing_name(folder: str) -> str:
    # One dash for each UTF-16 unit, as in JavaScript.
    return re.sub(r"[^A-Za-z0-9]", lambda char: "--" if ord(char[0]) > 0xFFFF else "-", folder)
