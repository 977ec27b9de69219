"""A conversation as a Markdown file. It blocks, in memory that does not grow with the conversation."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from markdown_it import MarkdownIt

from relay_node.errors import invalid
from relay_node.harnesses import display
from relay_node.storage.home import private_opener
from relay_node.wording import counted
from relay_protocol.messages import Export, Message

_HEADINGS = {"user": "You", "assistant": "Agent", "brief": "Forked here", "note": "Note"}
# Other notes may hold the output of commands and hooks.
_REMARKS: set[display.NoteKind] = {"answered", "compacted", "failed", "interrupted"}
_ACTIVE_TOKENS = {"html_block", "html_inline", "image"}
_MARKDOWN = MarkdownIt("commonmark")


def export(name: str, newest_first: Iterable[Message], file: Path | None, *, tools: bool) -> Export:
    """Count what the conversation holds and, given a `file` that does not exist yet, write it."""
    counts: Counter[str] = Counter()
    messages = _counted(newest_first, counts)
    if file is None:
        for _ in messages:
            pass
    else:
        sections = (_section(message) for message in messages if tools or not _is_tool_matter(message))
        left_out = "" if tools else "Tool calls, their output and file contents are left out.\n\n"
        _write_reversed(file, f"# {_literal(name)}\n\n{left_out}", sections)
    fields = ("messages", "tool_calls", "file_changes", "tool_characters", "images")
    return Export(name, str(file) if file else None, *(counts[field] for field in fields))


def _is_tool_matter(message: Message) -> bool:
    return message.tool is not None or (message.role == "note" and message.kind not in _REMARKS)


def _counted(messages: Iterable[Message], counts: Counter[str]) -> Iterator[Message]:
    for message in messages:
        if tool := message.tool:
            size = len(tool.input) + len(tool.output) + len(tool.diff or "")
            counts.update(tool_calls=1, file_changes=int(tool.diff is not None), tool_characters=size)
        elif _is_tool_matter(message):
            counts.update(tool_characters=len(message.text))
        elif message.role != "note":
            counts.update(messages=1, images=message.images)
        yield message


def _section(message: Message) -> str:
    if tool := message.tool:
        parts = [(tool.input, ""), (tool.diff, "diff"), (tool.output, "")]
        blocks = "".join(_fenced(text, language) for text, language in parts if text)
        return f"### {_literal(tool.name)} ({tool.status})\n\n{blocks}"
    pictures = f"*{counted(message.images, 'image')} left out.*\n\n" if message.images else ""
    body = f"{message.text.rstrip()}\n\n" if _is_inert(message.text) else _fenced(message.text)
    heading = "Failed" if message.kind == "failed" else _HEADINGS[message.role]
    if message.sender:
        heading = f"From {_literal(message.sender)}"
    return f"## {heading}\n\n{body}{pictures}"


def _is_inert(text: str) -> bool:
    """Whether Markdown has no HTML or image for a viewer to load, and leaves no code block open."""
    if len(text) > display.MAX_TEXT_CHARS:
        return False
    tokens = _MARKDOWN.parse(f"{text}\n\n---")
    kinds = {each.type for token in tokens for each in (token, *(token.children or []))}
    return tokens[-1].type == "hr" and not kinds & _ACTIVE_TOKENS


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}\n\n"


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#]", r"\\\g<0>", display.one_line(text))


def _write_reversed(file: Path, heading: str, newest_first: Iterable[str]) -> None:
    try:
        with open(file, "xb", opener=private_opener) as out:
            try:
                with tempfile.TemporaryFile(dir=file.parent) as spool:
                    lengths = [spool.write(section.encode()) for section in newest_first]
                    spool.flush()
                    out.write(heading.encode())
                    end = sum(lengths)
                    for length in reversed(lengths):
                        end -= length
                        out.write(os.pread(spool.fileno(), length, end))
                    out.flush()
            except BaseException:
                file.unlink()
                raise
    except OSError as error:
        raise invalid(f"Cannot write {file}: {error.strerror}. Choose another.") from None
