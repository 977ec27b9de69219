"""Codex's thread items as messages. A rollout spells them one way and the app-server another."""

import shlex
from typing import Any, Literal

from relay_node.harnesses import diffs, display, retelling
from relay_protocol.messages import Message, ToolCall

Item = dict[str, Any]
CONVERTED = "converted-"
"""How the id begins of a reply that the node wrote for another harness's."""
_SHELL_FLAGS = (["-c"], ["-lc"])
_AGENT_TOOLS = {
    "spawnagent": "Start a sub-agent",
    "wait": "Wait for sub-agents",
    "closeagent": "Close a sub-agent",
    "interruptagent": "Stop a sub-agent",
    **dict.fromkeys(("sendinput", "sendmessage", "followuptask"), "Tell a sub-agent"),
}


def message_for(item: Item, at: float | None) -> Message | None:
    id = str(item.get("id"))
    match str(item.get("type")).lower():
        case "usermessage":
            images = sum("image" in part.get("type", "").lower() for part in item["content"])
            own_id = _text(item, "client_id", "clientId") or id
            return display.said(own_id, "user", text_of(item["content"]), at, images=images)
        case "agentmessage" | "plan":
            text = _text(item, "text") or text_of(item.get("content", []))
            if id.startswith(CONVERTED):
                return retelling.shown(id, text, at)
            return display.said(id, "assistant", text, at) if text else None
        case "contextcompaction":
            return display.compacted(id, at)
        case "commandexecution":
            command = command_line(item["command"])
            output = _text(item, "aggregated_output", "aggregatedOutput")
            return display.tool_used(id, command, ToolCall("Shell", _status(item), command, output), at)
        case "filechange":
            paths, diff = changes_in(item)
            call = ToolCall("Edit", _status(item), "\n".join(paths), diff=diff)
            return display.tool_used(id, f"Edit {', '.join(paths)}", call, at)
        case "mcptoolcall" | "dynamictoolcall":
            name = ".".join(filter(None, (item.get("server"), item.get("tool"))))
            result = item.get("result") or item.get("error")
            output = display.as_json(result) if result else ""
            call = ToolCall(name, _status(item), display.as_json(item.get("arguments")), output)
            return display.tool_used(id, name, call, at)
        case "websearch":
            query = _text(item, "query")
            return display.tool_used(id, f"Search {query}", ToolCall("Search", "done", query), at)
        case "collabagenttoolcall":
            prompt, tool = _text(item, "prompt"), _text(item, "tool").replace("_", "").lower()
            title = ": ".join(filter(None, (_AGENT_TOOLS.get(tool, "Sub-agents"), prompt.strip().partition("\n")[0])))
            return display.tool_used(id, title, ToolCall("Agent", _status(item), prompt), at)
        case "imageview":
            path = _text(item, "path")
            return display.tool_used(id, f"Look at {path}", ToolCall("Image", "done", path), at)
    return None


def answered(id: str, questions: list[Item], answers: Item, at: float | None) -> Message:
    """For the arguments and the result of Codex's tool for questions."""

    def answer(question: Item) -> str:
        given = ", ".join(answers.get(question["id"], {}).get("answers", []))
        return "(hidden)" if given and question.get("isSecret") else given

    return display.answered(id, [(question["question"], answer(question)) for question in questions], at)


def text_of(parts: list[Item]) -> str:
    return "\n".join(part["text"] for part in parts if "text" in part)


def command_line(command: str | list[str]) -> str:
    """Show `bash -c SCRIPT` as the script."""
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError:
        return str(command)
    if len(words) == 3 and words[0].endswith("sh") and words[1:2] in _SHELL_FLAGS:
        return str(words[2])
    return command if isinstance(command, str) else shlex.join(command)


def changes_in(item: Item) -> tuple[list[str], str]:
    """Return the paths that a file change touches, and one unified diff of them all."""
    changes = item["changes"]
    if isinstance(changes, dict):
        changes = [
            {"path": path, "kind": change, "diff": change.get("unified_diff") or change.get("content") or ""}
            for path, change in changes.items()
        ]
    paths: list[str] = []
    parts = []
    for change in changes:
        path, text, moved_to = change["path"], change["diff"], change["kind"].get("move_path")
        paths += filter(None, (path, moved_to))
        match change["kind"]["type"]:
            case "add":
                parts.append(diffs.of_excerpts(path, "", text))
            case "delete":
                parts.append(diffs.of_excerpts(path, text, "") or f"--- {path}\n+++ /dev/null")
            case _:
                parts.append(f"--- {path}\n+++ {moved_to or path}\n{text.rstrip()}")
    return paths, "\n".join(parts)


def _text(item: Item, *spellings: str) -> str:
    return next((value for key in spellings if isinstance(value := item.get(key), str)), "")


def _status(item: Item) -> Literal["running", "done", "failed"]:
    if item.get("status") in ("inProgress", "in_progress"):
        return "running"
    return "done" if item.get("status") in ("completed", None) else "failed"
