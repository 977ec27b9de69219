"""Pi's tools, described for the person who watches or approves them."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from relay_node.harnesses import diffs, display, protection
from relay_node.harnesses.edits import Change, Proposal, Rewrite, Write
from relay_node.harnesses.pi.previews import edited
from relay_node.harnesses.session import Launch
from relay_protocol.messages import Ask

_SUBJECT_KEYS = ("command", "pattern", "path", "url", "query")


class Call(msgspec.Struct, rename="camel"):
    """A call that our extension holds back.

    Pi would open `file` for an edit, and that really leads to `target`, if it is sure. See `edited` for the rest.
    """

    tool: str
    input: dict[str, Any]
    built_in: bool
    file: str | None = None
    target: str | None = None
    before: str | None = None
    after: str | None = None

    def ask(self, launch: Launch, user_home: str) -> Ask | Proposal:
        cwd = str(launch.cwd)
        if self.file:
            path = Path(self.target or self.file)
            protected = protection.covers(launch, path) or protection.covers(launch, Path(self.file))
            return Proposal((self._change(path),), cwd, protected=protected)
        if self.built_in and self.tool == "bash":
            command = detail(self.tool, self.input)
            protected = protection.named_in(launch, command, launch.cwd, user_home)
            return Ask("command", display.one_line(f"Run: {command}"), command, cwd=cwd, protected=protected)
        summary = display.one_line(f"Use {self.tool} {_subject(self.input)}")
        return Ask("tool", summary, display.as_json(self.input), cwd=cwd)

    def _change(self, path: Path) -> Change:
        if self.tool == "write":
            return Write(path, self.input["content"])
        apply = partial(edited, self.input.get("edits"), self.before, self.after)
        return Rewrite(path, apply, diff(self.tool, self.input) or "")

    @property
    def grant(self) -> str:
        """What "allow for the session" covers: the same command, edits to the same file, or the very same call."""
        if self.target:
            return f"file {self.target}"
        effective = self.input["command"] if self.built_in and self.tool == "bash" else self.input
        return json.dumps([self.tool, effective], sort_keys=True)


def title(tool: str, arguments: object) -> str:
    return _subject(arguments) if tool == "bash" else f"{tool} {_subject(arguments)}".strip()


def detail(tool: str, arguments: object) -> str:
    """All that the call would do, except what `diff` shows."""
    match tool, arguments:
        case ("bash", {"command": str(text)}) | ("edit" | "write", {"path": str(text)}):
            return text
    return display.as_json(arguments)


def diff(tool: str, arguments: object) -> str | None:
    match tool, arguments:
        case "write", {"path": str(path), "content": str(content)}:
            return diffs.of_excerpts(path, "", content)
        case "edit", {"path": str(path), "edits": list(edits)}:
            return "\n".join(_replacement(path, edit) for edit in edits)
        case "edit", {"path": str(path)}:
            return _replacement(path, arguments)
    return None


def _replacement(path: str, edit: object) -> str:
    match edit:
        case {"oldText": str(old), "newText": str(new)}:
            return diffs.of_excerpts(path, old, new)
    return ""


def _subject(arguments: object) -> str:
    given = arguments if isinstance(arguments, dict) else {}
    return next((str(given[key]) for key in _SUBJECT_KEYS if key in given), "")
