"""Writing to a terminal. Everything that came from a person or a model passes `plain` on its way there."""

import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import click
import msgspec

from relay_node.wording import counted as counted
from relay_node.wording import size as size
from relay_protocol import RelayError, names
from relay_protocol.messages import Agent, AttemptError, Notice

# Escape codes could drive the terminal, and direction overrides could disguise a command that waits for approval.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {
    "working": "cyan",
    "needs you": "yellow",
    "idle": "green",
    "attached": "magenta",
    "failed": "red",
    "out of quota": "red",
    "cut off": "red",
    "unconfirmed": "yellow",
    "flagged": "red",
    "passed": "green",
    "timed out": "red",
    "ok": "green",
    "warning": "yellow",
    "problem": "red",
}
_COLOURED_COLUMNS = ("STATE", "STATUS", "CHECKS")
_NARROWEST_COLUMN = 16


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda char: char[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def say(text: str = "", *, colour: str | None = None, bold: bool = False, dim: bool = False, end: str = "\n") -> None:
    click.secho(plain(text) + end, fg=colour, bold=bold or None, dim=dim or None, nl=False)


def warn(text: str) -> None:
    click.secho(plain(text), fg="yellow", err=True)


def warn_of(notices: Iterable[Notice]) -> None:
    for notice in notices:
        warn(f"Warning: {notice.message}")


def hint_at_fork_requests(agent: Agent) -> None:
    warn(f"{agent.name} asks to be forked. `relay-node requests` shows what for.")


def remark(text: str) -> None:
    click.secho(plain(text), dim=True, err=True)


def quoted(text: str) -> str:
    # A bar on each line, so that a model's text cannot pass for this program's.
    return "  │ " + text.rstrip("\n").replace("\n", "\n  │ ")


def called(name: str) -> str:
    """In a sentence. A terminal's title is anyone's words, which must not pass for the sentence's own."""
    return name if names.is_agent_name(name) else f"“{' '.join(name.split())}”"


def as_argument(name: str) -> str:
    """In a command that is suggested. A leading @ is no part of a name, and keeps a dash from starting an option."""
    return shlex.quote(f"@{name}" if name.startswith("-") else name)


def print_json(value: object, *, indent: int = 0) -> None:
    text = msgspec.json.format(msgspec.json.encode(value), indent=indent or -1).decode()
    click.echo(_UNSAFE.sub(lambda char: f"\\u{ord(char[0]):04x}", text).encode())


def failure(error: RelayError | AttemptError) -> dict[str, object]:
    return {"error": {"code": error.code, "message": error.message, **error.data}}


def report_failure(error: RelayError, as_json: bool) -> None:
    if as_json:
        print_json(failure(error))
        return
    click.echo(click.style("Error: ", fg="red", bold=True) + plain(error.message), err=True)
    for file in error.data.get("files", []):
        click.echo(plain(f"  {file}"), err=True)
    if printed := error.data.get("output"):
        click.echo(plain(quoted(printed)), err=True)
    if link := error.data.get("link"):
        click.echo(plain(f"This page opens one: {link}"), err=True)
    for candidate in error.data.get("candidates", []):
        facts = (candidate.get(key) for key in ("id", "cli", "role", "name", "cwd"))
        click.echo(plain("  " + "  ".join(filter(None, facts))), err=True)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # Its tables take 50 ms and 2 MiB.

    return wcswidth(text)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, squeeze: Sequence[str] = (), drop: Sequence[str] = ()
) -> None:
    """On a terminal, the columns named in `squeeze` are cut short so that a row fits on one line.

    If that is not enough, those in `drop` are left out, in that order.
    """
    cells = [list(headings), *([plain(re.sub(r"[\t\n]+", " ", cell)) for cell in row] for row in rows)]
    widths = {heading: max(_width(row[index]) for row in cells) for index, heading in enumerate(headings)}
    if sys.stdout.isatty():
        widths = _fitted(widths, shutil.get_terminal_size().columns, squeeze, drop)
    for row in cells:
        parts = []
        for heading, cell in zip(headings, row, strict=True):
            if heading not in widths:
                continue
            while _width(cell) > widths[heading]:
                cell = "…" + cell[2:] if heading == "FOLDER" else cell[: min(len(cell) - 2, widths[heading])] + "…"
            colour = _COLOURS.get(cell.rpartition(", ")[2]) if heading in _COLOURED_COLUMNS else None
            styled = click.style(cell, fg=colour, dim=row is cells[0] or None) if cell else ""
            parts.append(styled + " " * (widths[heading] - _width(cell)))
        click.echo("  ".join(parts).rstrip())


def _fitted(wanted: Mapping[str, int], columns: int, squeeze: Sequence[str], drop: Sequence[str]) -> dict[str, int]:
    widths, room = dict(wanted), columns - 2 * len(wanted)
    while sum(widths.values()) > room:
        if wide := [heading for heading in squeeze if widths.get(heading, 0) > _NARROWEST_COLUMN]:
            widths[max(wide, key=widths.__getitem__)] -= 1
        elif spare := next((heading for heading in drop if heading in widths), None):
            return _fitted({each: wanted[each] for each in wanted if each != spare}, columns, squeeze, drop)
        else:
            break
    return widths


def print_facts(facts: Mapping[str, object]) -> None:
    """Those that have a value, one to a line."""
    given = {label: value for label, value in facts.items() if value}
    for label, value in given.items():
        say(f"  {label:{max(map(len, given))}}  ", dim=True, end="")
        say(" ".join(str(value).split()))


def short_path(path: str) -> str:
    if not Path(path).is_relative_to(Path.home()):
        return path
    return f"~/{Path(path).relative_to(Path.home())}".removesuffix("/.")


def short_id(session_id: str) -> str:
    # A version 7 id starts with the time, so it takes more of one to tell it from its neighbours.
    return session_id[: 18 if session_id[14:15] == "7" else 8]


def ago(moment: float) -> str:
    seconds = time.time() - moment
    for length, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit} ago"
    return "now"


def date_and_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def state_words(state: str) -> str:
    return state.replace("_", " ")


def state_of(agent: Agent) -> str:
    """An attached agent has a second state while its terminal is shared."""
    live = f", {agent.terminal.state}" if agent.terminal and agent.state == "attached" else ""
    return state_words(agent.state + live)
