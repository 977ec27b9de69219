"""Gemini CLI's tools. It tells no arguments: a command is the call's title, and an edit has the whole file."""

import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from relay_node.harnesses.acp.protocol import Call, Content, Location
from relay_node.harnesses.acp.tools import Tools, replaced
from relay_node.harnesses.edits import Change, Rewrite, Unfit
from relay_node.harnesses.wire import Json

_KINDS = {"run_shell_command": "execute", "write_file": "edit", "replace": "edit"}
_STATUSES = {"success": "completed", "error": "failed", "cancelled": "failed"}
_FOLDER = re.compile(r"\[in (.*?)\](?: \(| \[|$)", re.DOTALL)


class GeminiTools(Tools):
    def begun(self, call: Call) -> Call:
        name, found, _ = call.tool_call_id.partition("__")
        return replace(call, name=name if found else None)

    def folder(self, call: Call, cwd: Path) -> Path:
        return cwd / named[1] if (named := _FOLDER.match(call.text)) else cwd

    def _change(self, diff: Content, cwd: Path) -> Change:
        change = super()._change(diff, cwd)
        if isinstance(change, Rewrite):
            return Rewrite(change.path, partial(_whole, diff.old_text or "", diff.new_text), change.asked_for)
        return change


def saved_call(saved: Json, response: Json | None) -> Call:
    """As it would have been told. One that was denied has only a `response`."""
    name, given, shown = saved["name"], saved.get("args") or {}, saved.get("resultDisplay")
    status = _STATUSES.get(saved.get("status", "")) or (response and ("failed" if "error" in response else "completed"))
    if isinstance(shown, dict) and "newContent" in shown:
        path = shown.get("filePath") or shown["fileName"]
        content = Content("diff", path=path, old_text=shown.get("originalContent"), new_text=shown["newContent"])
    elif isinstance(shown, list):  # The lines of a terminal.
        content = _saying("\n".join("".join(each["text"] for each in line) for line in shown).strip())
    elif isinstance(shown, str) and name == "run_shell_command":
        content = _saying(shown)
    else:
        content = _saying("\n".join(map(str, (response or {}).values())))
    title = saved.get("description") if "result" in saved else None  # Until then, it describes the tool.
    locations = [Location(given["file_path"])] if isinstance(given.get("file_path"), str) and not content.path else None
    return Call(saved["id"], title or name, name, _KINDS.get(name), status or None, [content], locations, given)


def _saying(text: str) -> Content:
    return Content("content", {"text": text})


def _whole(old: str, new: str, text: str) -> str:
    if text == old:
        return new
    if text.replace("\r\n", "\n") != old:
        raise Unfit
    return replaced(old, new, text)
