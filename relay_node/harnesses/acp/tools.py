"""Tool calls, described for the person who watches or approves them, as far as the protocol tells."""

import shlex
from functools import partial
from pathlib import Path

from relay_node.harnesses import diffs, display
from relay_node.harnesses.acp.protocol import Call, Content
from relay_node.harnesses.edits import Change, Delete, Rewrite, Unfit, Write
from relay_protocol.messages import Message, ToolCall


class Tools:
    """An agent whose tools are known tells more."""

    def is_second_asking(self, call: Call) -> bool:
        """Whether it may be about a call that was just allowed. An id alone proves nothing: some models repeat them."""
        return False

    def begun(self, call: Call) -> Call:
        """A call as it is first told of."""
        return call

    def asked_about(self, known: Call, asked: Call) -> Call:
        return known.updated(asked)

    def is_described(self, call: Call) -> bool:
        """False while the model is still writing its arguments."""
        return True

    def command(self, call: Call) -> str | None:
        if call.kind != "execute":
            return None
        given = call.arguments.get("command")
        return shlex.join(map(str, given)) if isinstance(given, list) else str(given or call.title or "")

    def folder(self, call: Call, cwd: Path) -> Path:
        """Where its command runs."""
        return cwd / str(call.arguments.get("workdir") or call.arguments.get("cwd") or "")

    def changes(self, call: Call, cwd: Path) -> list[Change]:
        """Empty if it is no edit, or if it does not say all that it would do."""
        if call.kind == "delete":
            return [Delete(cwd / each.path) for each in call.locations or ()]
        return [self._change(diff, cwd) for diff in call.diffs] if call.kind == "edit" else []

    def diff(self, call: Call) -> str | None:
        """Of what it did."""
        each = (diffs.between(diff.old_text or "", diff.new_text, diff.path, diff.path).text for diff in call.diffs)
        return "\n".join(each) or None

    def message(self, call: Call, at: float | None) -> Message:
        command, name = self.command(call), call.name or call.kind or "tool"
        diff, paths = self.diff(call), [each.path for each in (*call.diffs, *(call.locations or ()))]
        if command is not None:
            title = given = command
        elif call.kind == "edit" and paths:
            title, given = f"Edit {paths[0]}", "\n".join(dict.fromkeys(paths))
        else:
            title = call.title or name
            given = display.as_json(call.raw_input) if call.raw_input else title
        # A terminal's lines are padded to its width.
        output = "\n".join(line.rstrip(" ") for line in call.text.split("\n"))
        if call.status == "completed":
            return display.tool_used(call.tool_call_id, title, ToolCall(name, "done", given, output, diff), at)
        if call.status == "failed":
            return display.tool_used(call.tool_call_id, title, ToolCall(name, "failed", given, output), at)
        return display.tool_used(call.tool_call_id, title, ToolCall(name, "running", given, diff=diff), at)

    def _change(self, diff: Content, cwd: Path) -> Change:
        if not diff.old_text:
            return Write(cwd / diff.path, diff.new_text)
        asked_for = diffs.of_excerpts(diff.path, diff.old_text, diff.new_text)
        return Rewrite(cwd / diff.path, partial(replaced, diff.old_text, diff.new_text), asked_for)


def replaced(old: str, new: str, text: str, *, everywhere: bool = False) -> str:
    """Agents give an edit with plain line ends, and keep those that the file has."""
    if "\r\n" in text:
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    if old not in text or (text.count(old) > 1 and not everywhere):
        raise Unfit
    return text.replace(old, new)
