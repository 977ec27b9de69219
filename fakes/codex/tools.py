"""The tools that the scripted model can call. Nothing is sandboxed, but leave is asked where Codex would ask."""

import asyncio
import json
import re
import shlex
from pathlib import Path

from fakes import runtime
from fakes.codex.items import Items
from fakes.codex.settings import option
from fakes.wire import Json, now_ms

ADD_FILE = re.compile(r"apply_patch .*?^\*\*\* Add File: ([^\n]+)\n(.*)^\*\*\* End Patch", re.DOTALL | re.MULTILINE)


async def use(items: Items, call: Json) -> str:
    """Return the output for the model."""
    arguments, call_id = json.loads(call["arguments"]), call["call_id"]
    match call["name"]:
        case "exec_command" if patch := ADD_FILE.match(arguments["cmd"]):
            return await _add_file(items, call_id, patch[1], re.sub(r"(?m)^\+", "", patch[2]))
        case "exec_command":
            return await _run(items, call_id, arguments)
        case "request_user_input":
            return await _ask_user(items, call_id, arguments["questions"])
    return f"unsupported call: {call['name']}"


async def _approved(items: Items, item: Json, subject: str, **params: object) -> bool:
    if subject in items.thread.approved:
        return True
    method = f"item/{item['type']}/requestApproval"
    answer = await items.ask(method, "waitingOnApproval", itemId=item["id"], startedAtMs=now_ms(), **params)
    decision = answer.get("decision")
    if decision == "cancel":
        raise asyncio.CancelledError
    if decision == "acceptForSession":
        items.thread.approved.add(subject)
    return decision in ("accept", "acceptForSession")


async def _run(items: Items, call_id: str, arguments: Json) -> str:
    thread, command = items.thread, arguments["cmd"]
    settings = thread.settings
    escalated = arguments.get("sandbox_permissions") == "require_escalated"
    if escalated and settings.approval == "never":
        return "approval policy is Never; reject command — you cannot ask for escalated permissions"

    shown = {
        "command": shlex.join(["/bin/bash", "-c", command]),
        "cwd": settings.cwd,
        "commandActions": [{"type": "unknown", "command": command}],
    }
    item = {"type": "commandExecution", "id": call_id, **shown, "aggregatedOutput": None, "exitCode": None}
    items.start({**item, "status": "inProgress"})
    if settings.approval == "untrusted" or (escalated and settings.sandbox != "danger-full-access"):
        request: Json = {**shown, "kind": "command", "availableDecisions": ["accept", "cancel"]}
        if escalated:
            request["reason"] = arguments.get("justification")
        allowed = False
        try:
            allowed = await _approved(items, item, command, **request)
        finally:
            if not allowed:
                items.complete({**item, "status": "declined"})
        if not allowed:
            return "exec_command failed: rejected by user"

    env = {**(option(thread.config, "shell_environment_policy.set") or {}), "CODEX_THREAD_ID": thread.id}
    try:
        code, output = await runtime.run_command(command, Path(settings.cwd), env, owner=thread.id)
    except OSError as error:
        items.complete({**item, "status": "failed"})
        return f"exec_command failed: {error}"
    status = "failed" if code else "completed"
    items.complete({**item, "status": status, "aggregatedOutput": output or None, "exitCode": code})
    return f"Process exited with code {code}\nOutput:\n{output}"


async def _add_file(items: Items, call_id: str, name: str, content: str) -> str:
    settings = items.thread.settings
    path = settings.locate(name)
    if settings.approval == "never" and not settings.may_write(path):
        return f"patch rejected: writing is blocked by {settings.sandbox} sandbox; rejected by user approval settings"

    change = {"path": str(path), "kind": {"type": "add"}, "diff": content}
    item = {"type": "fileChange", "id": call_id, "changes": [change]}
    items.start({**item, "status": "inProgress"})
    needs_leave = settings.approval == "untrusted" or not settings.may_write(path)
    if needs_leave and not await _approved(items, item, str(path), reason=None, grantRoot=None):
        items.complete({**item, "status": "declined"})
        return "patch rejected by user"
    try:
        runtime.write_file(path, content)
    except OSError as error:
        items.complete({**item, "status": "failed"})
        return f"Failed to write file {path}: {error}"
    items.complete({**item, "status": "completed"})
    return f"Success. Updated the following files:\nA {name}\n"


async def _ask_user(items: Items, call_id: str, questions: list[Json]) -> str:
    planning = items.thread.settings.mode == "plan"
    if not planning and not option(items.thread.config, "features.default_mode_request_user_input"):
        return "request_user_input is unavailable in Default mode"
    questions = [{**question, "isOther": True, "isSecret": False} for question in questions]
    answer = await items.ask(
        "item/tool/requestUserInput", "waitingOnUserInput", itemId=call_id, questions=questions, isBlocking=planning
    )
    return json.dumps({"answers": answer.get("answers", {})}, ensure_ascii=False, separators=(",", ":"))
