"""OpenCode's tools. The node's plugin asks before they run, so an edit is worked out from its arguments."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from relay_node.harnesses import diffs
from relay_node.harnesses.acp.protocol import Call, Content, Location
from relay_node.harnesses.acp.tools import Tools, replaced
from relay_node.harnesses.edits import Change, Delete, Rewrite, Unfit, Write
from relay_protocol.messages import Message

KINDS = {"bash": "execute", "edit": "edit", "write": "edit", "apply_patch": "edit"}
_FILE_IN_PATCH = re.compile(r"^\*\*\* (Add|Delete|Update) File:(.*)\n?(?:\*\*\* Move to:(.*)\n?)?", re.MULTILINE)
_DIFF_PREAMBLE = re.compile(r"^Index: .*\n=+\n", re.MULTILINE)


class OpenCodeTools(Tools):
    def is_second_asking(self, call: Call) -> bool:
        return call.name is None

    def begun(self, call: Call) -> Call:
        return replace(call, name=call.title)  # Later titles describe it.

    def asked_about(self, known: Call, asked: Call) -> Call:
        """Only the plugin names the tool. OpenCode's own request names a rule, such as that for other folders."""
        if asked.name:
            return asked
        return replace(asked, title=f"{known.name} {asked.title}", kind=known.kind, locations=known.locations)

    def is_described(self, call: Call) -> bool:
        return call.status != "pending"

    def changes(self, call: Call, cwd: Path) -> list[Change]:
        match call.name, call.raw_input:
            case "write", {"filePath": str(path), "content": str(content)}:
                return [Write(_file(cwd, path), content, keeps_byte_order_mark=True)]
            case "edit", {"filePath": str(path), "oldString": "", "newString": str(content)}:
                return [Write(_file(cwd, path), content, keeps_byte_order_mark=True)]
            case "edit", {"filePath": str(path), "oldString": str(old), "newString": str(new)}:
                apply = partial(replaced, old, new, everywhere=bool(call.arguments.get("replaceAll")))
                return [Rewrite(_file(cwd, path), apply, diffs.of_excerpts(path, old, new))]
            case "apply_patch", {"patchText": str(patch)}:
                return list(_patched_files(patch, cwd))
        return []

    def message(self, call: Call, at: float | None) -> Message:
        match call.status, call.raw_output:
            case "completed", {"metadata": {"exit": int(status)}} if status:
                call = replace(call, status="failed")
        return super().message(call, at)

    def diff(self, call: Call) -> str | None:
        match call.name, call.raw_input, call.raw_output:
            case _, _, {"metadata": {"diff": str(diff)}}:
                return _DIFF_PREAMBLE.sub("", diff).rstrip("\n")
            case "write", {"filePath": str(path), "content": str(content)}, _:
                return diffs.of_excerpts(path, "", content)
        return None


def saved_call(id: str, tool: str, state: dict[str, object]) -> Call:
    """As it would have been told."""
    given, status = state.get("input"), str(state.get("status"))
    path = given.get("filePath") if isinstance(given, dict) else None
    said = Content("content", {"text": state.get("output") or state.get("error") or ""})
    return Call(
        id,
        str(state.get("title") or tool),
        tool,
        KINDS.get(tool, "other"),
        "failed" if status == "error" else status,
        [said],
        [Location(path)] if isinstance(path, str) else None,
        given,
        state,
    )


def _file(cwd: Path, path: str) -> Path:
    """OpenCode takes `..` out of a relative path before it follows any link."""
    return Path(path if os.path.isabs(path) else os.path.normpath(cwd / path))


def _patched_files(patch: str, cwd: Path) -> Iterator[Change]:
    heads = list(_FILE_IN_PATCH.finditer(patch))
    for head, end in zip(heads, [*(each.start() for each in heads[1:]), len(patch)], strict=False):
        path, target = (Path(os.path.normpath(cwd / name.strip())) if name else None for name in head.group(2, 3))
        lines = [line for line in patch[head.end() : end].split("\n") if line[:1] in ("+", "-", " ", "@")]
        if path and head[1] == "Add":
            yield Write(path, "".join(f"{line[1:]}\n" for line in lines if line[0] == "+"))
        elif path and head[1] == "Delete":
            yield Delete(path)
        elif path:
            yield Rewrite(path, partial(_patched, lines), "\n".join(lines), target)


def _patched(lines: list[str], text: str) -> str:
    for hunk in re.split(r"^@.*\n", "".join(f"{line}\n" for line in lines), flags=re.MULTILINE):
        old, new = (re.sub(rf"^{sign}.*\n|^.", "", hunk, flags=re.MULTILINE) for sign in (r"\+", "-"))
        if new and not old:
            raise Unfit
        text = replaced(old, new, text) if old else text
    return text
