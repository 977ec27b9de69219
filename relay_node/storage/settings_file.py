"""Changing one key of `config.toml`, and leaving the rest as the person wrote it."""

import errno
import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from relay_node.storage.home import write_theirs
from relay_protocol import ErrorCode, RelayError

_BOM = "\ufeff"
_VALUE = r"""true|false|"[^"\n]*"|'[^'\n]*'"""


def save_setting(file: Path, key: str, value: bool | str) -> None:
    """`key` is outside any table. A link stays a link."""
    target, written = Path(os.path.realpath(file)), json.dumps(value, ensure_ascii=False)
    try:
        text = target.read_bytes().decode() if target.exists() else ""
        body = text.removeprefix(_BOM)
        wanted = tomllib.loads(body) | {key: value}
        # What looks like a key or a table may be inside a string, so the parser is the judge.
        edited = next((edit for edit in _edits(body, key, written) if _parsed(edit) == wanted), None)
        if edited is None:
            raise ValueError(f"`{key}` is written in an unusual way")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        write_theirs(target, (_BOM * text.startswith(_BOM) + edited).encode())
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        advice = f"Put `{key} = {written}` at its top, then run `relay-node restart`."
        raise RelayError(ErrorCode.STORAGE_FAILED, f"Cannot change {file}: {reason}. {advice}") from None


def _edits(text: str, key: str, value: str) -> Iterator[str]:
    """The tidiest first: in its place, after the last key above the tables, or at the top."""
    for found in re.finditer(rf"""^[ \t]*["']?{key}["']?[ \t]*=[ \t]*({_VALUE})""", text, re.MULTILINE):
        yield text[: found.start(1)] + value + text[found.end(1) :]
    newline = "\r\n" if "\r\n" in text else "\n"
    line = f"{key} = {value}{newline}"
    table = re.search(r"^[ \t]*\[", text, re.MULTILINE)
    above = text[: table.start()] if table else text
    keys = list(re.finditer(r"^[ \t]*[^#\s].*\n?", above, re.MULTILINE))
    if end := keys[-1].end() if keys else 0 if table else len(text):
        yield text[:end] + newline * (text[end - 1] != "\n") + line + text[end:]
    yield line + newline * bool(text) + text


def _parsed(text: str) -> object:
    with suppress(ValueError):
        return tomllib.loads(text)
    return None
