"""What Claude Code's editing tools do to a file, worked out ahead of them."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from relay_node.harnesses import diffs
from relay_node.harnesses.edits import Change, Rewrite, Unfit, Write

Arguments = dict[str, Any]
TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_CURLY = {"'": ("\u2018", "\u2019"), '"': ("\u201c", "\u201d")}
_LINE_END_SAMPLE = 4096
_UNKNOWN_CELL_ID = "????????"


def change_for(tool: str, arguments: Arguments, cwd: Path) -> Change | None:
    match tool, arguments:
        case "Write", {"file_path": str(path), "content": str(content)}:
            return Write(cwd / path, content, keeps_byte_order_mark=True)
        case "Edit", {"file_path": str(path), "old_string": str(), "new_string": str()}:
            return _replacements(cwd / path, [arguments])
        case "MultiEdit", {"file_path": str(path), "edits": list(edits)}:
            return _replacements(cwd / path, edits)
        case "NotebookEdit", {"notebook_path": str(path)}:
            asked_for = diffs.of_excerpts(path, "", str(arguments.get("new_source", "")))
            return Rewrite(cwd / path, partial(_edited_notebook, arguments), asked_for)
    return None


def _replacements(path: Path, edits: list[Arguments]) -> Rewrite:
    wanted = [(str(edit["old_string"]), str(edit["new_string"]), bool(edit.get("replace_all"))) for edit in edits]

    def apply(text: str) -> str:
        for old, new, everywhere in wanted:
            text = _replaced(text, old, new, everywhere=everywhere)
        return text

    return Rewrite(path, apply, "\n".join(diffs.of_excerpts(str(path), old, new) for old, new, _ in wanted))


def _replaced(text: str, old: str, new: str, *, everywhere: bool) -> str:
    """It matches as if lines ended in LF and quotes were straight, and writes them as the file has them."""
    if not old:
        if text.strip():
            raise Unfit
        return new
    plain = text.replace("\r\n", "\n")
    if old not in plain:
        if (at := plain.translate(_STRAIGHT).find(old.translate(_STRAIGHT))) < 0:
            raise Unfit
        old = plain[at : at + len(old)]
        new = _quoted_like(old, new)
    if plain.count(old) > 1 and not everywhere:
        raise Unfit
    if not new and not old.endswith("\n") and f"{old}\n" in plain:
        old += "\n"
    return _with_line_ends_of(text, plain.replace(old, new))


def _with_line_ends_of(text: str, edited: str) -> str:
    """A new line gets CRLF if most of the file has that, unless the line in whose place it stands did not."""
    if "\r\n" not in text:
        return edited
    sample, originals = text[:_LINE_END_SAMPLE], iter(diffs.lines_of(text))
    mostly_crlf = 2 * sample.count("\r\n") > sample.count("\n")
    lines, nearest, last_sign = [], "", ""
    for sign, line in diffs.steps_between(text.replace("\r\n", "\n"), edited):
        original = "" if sign == "+" else next(originals)
        if sign == " ":
            lines.append(nearest := original)
        elif sign == "-":
            nearest = nearest if last_sign == "-" else original
        else:
            crlf = mostly_crlf and (nearest.endswith("\r\n") or not nearest.endswith("\n"))
            lines.append(re.sub(r"\r?\n", "\r\n", line) if crlf else line)
        last_sign = sign
    return "".join(lines)


def _quoted_like(found: str, new: str) -> str:
    def curled(quote: re.Match[str]) -> str:
        opening, closing = _CURLY[quote[0]]
        if opening not in found and closing not in found:
            return quote[0]
        return opening if quote.start() == 0 or new[quote.start() - 1] in " \t\r\n([{\u2013\u2014" else closing

    return re.sub("['\"]", curled, new)


def _edited_notebook(arguments: Arguments, text: str) -> str:
    """It writes the whole notebook out again, in its own layout."""
    try:
        notebook = json.loads(text, parse_float=_as_in_javascript)
        _edit_cells(notebook, arguments)
        written = json.dumps(notebook, indent=1, ensure_ascii=False) + "\n" * text.endswith("\n")
        written.encode()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unfit from None
    return written.replace("\n", "\r\n") if "\r\n" in text else written


def _edit_cells(notebook: Arguments, arguments: Arguments) -> None:
    cells, mode, id = notebook["cells"], arguments.get("edit_mode") or "replace", arguments.get("cell_id")
    ids = [cell.get("id") for cell in cells]
    index = -1 if not id else ids.index(id) if id in ids else int(id.removeprefix("cell-"))
    if mode == "delete":
        del cells[index]
    elif mode == "insert":
        kind = arguments.get("cell_type") or "code"
        has_ids = (notebook["nbformat"], notebook["nbformat_minor"]) >= (4, 5)
        cell = {"cell_type": kind, **({"id": _UNKNOWN_CELL_ID} if has_ids else {})}
        cell |= {"source": arguments["new_source"], "metadata": {}}
        cells.insert(index + 1, cell | ({"execution_count": None, "outputs": []} if kind == "code" else {}))
    else:
        cell = cells[index]
        cell |= {"source": arguments["new_source"], "cell_type": arguments.get("cell_type") or cell["cell_type"]}
        if cell["cell_type"] == "code":
            cell |= {"execution_count": None, "outputs": []}
        else:
            cells[index] = {key: value for key, value in cell.items() if key not in ("execution_count", "outputs")}


def _as_in_javascript(number: str) -> float | int:
    return int(value) if (value := float(number)).is_integer() and abs(value) < 2**53 else value
