"""The tools that the scripted model can call, and asking leave to use them."""

import asyncio
import os
from pathlib import Path

from fakes import runtime
from fakes.claude import subagent
from fakes.claude.permissions import INTERACTIVE_TOOLS
from fakes.claude.session import Session
from fakes.wire import Json


class ToolError(Exception):
    """The call failed or was refused. The text goes to the model."""


async def use(session: Session, call: Json) -> tuple[str, Json]:
    """Return the text for the model and the structured result for the host."""
    tool, arguments = call["name"], dict(call["input"])
    if tool not in TOOLS:
        raise ToolError(f"<tool_use_error>Error: No such tool available: {tool}</tool_use_error>")
    if tool == "Write":
        arguments["file_path"] = str(Path.cwd().joinpath(arguments["file_path"]).resolve())
    if tool == "ExitPlanMode":
        arguments = _read_plan(session)
    if session.permissions.denies(tool, arguments):
        raise ToolError(f"Permission to use {tool} has been denied.")
    suggestions = session.permissions.suggestions(tool, arguments)
    if suggestions is not None:
        arguments = await _ask_leave(session, call, arguments, suggestions)
    return await TOOLS[tool](session, arguments)


async def _ask_leave(session: Session, call: Json, arguments: Json, suggestions: list[Json]) -> Json:
    tool = call["name"]
    if not session.flags.permission_prompt_tool or session.permissions.mode == "dontAsk":
        raise ToolError(f"Permission to use {tool} has been denied.")
    request = {"subtype": "can_use_tool", "tool_name": tool, "display_name": tool, "input": arguments}
    if tool in INTERACTIVE_TOOLS:
        request["requires_user_interaction"] = True
    else:
        request["description"] = arguments.get("description") or Path(arguments.get("file_path", "")).name
        request["permission_suggestions"] = suggestions
    answer = await session.ask({**request, "tool_use_id": call["id"]})
    if answer.get("behavior") != "allow":
        if answer.get("interrupt"):
            raise asyncio.CancelledError
        raise ToolError(answer.get("message", "Tool permission request failed"))
    for update in answer.get("updatedPermissions") or ():
        if update["type"] == "setMode":
            session.set_mode(update["mode"])
        elif update["type"] == "addRules" and update["behavior"] == "allow":
            session.permissions.rules += update["rules"]
    return answer.get("updatedInput") or arguments


def _read_plan(session: Session) -> Json:
    path = session.permissions.plan_file
    if session.permissions.mode != "plan":
        raise ToolError("<tool_use_error>You are not in plan mode.</tool_use_error>")
    if not path.exists():
        raise ToolError("<tool_use_error>The user was not shown your plan: the plan file is empty.</tool_use_error>")
    return {"plan": path.read_text(), "planFilePath": str(path)}


async def _bash(session: Session, arguments: Json) -> tuple[str, Json]:
    session_id = session.transcript.session_id
    env = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": session_id, "CLAUDE_PID": str(os.getpid())}
    try:
        code, output = await runtime.run_command(arguments["command"], Path.cwd(), env, owner=session_id)
    finally:
        runtime.kill_commands()
    output = output.rstrip()
    if code:
        raise ToolError(f"Exit code {code}\n{output}".rstrip())
    return output or "(Bash completed with no output)", {"stdout": output, "stderr": "", "interrupted": False}


async def _write(session: Session, arguments: Json) -> tuple[str, Json]:
    path, content = Path(arguments["file_path"]), arguments["content"]
    try:
        existed = runtime.write_file(path, content)
    except OSError as error:
        raise ToolError(str(error)) from error
    result = {"type": "update" if existed else "create", "filePath": str(path), "content": content}
    if existed:
        return f"The file {path} has been updated successfully.", result
    return f"File created successfully at: {path}", result


async def _ask_user_question(session: Session, arguments: Json) -> tuple[str, Json]:
    answers = arguments.get("answers", {})
    result = {"questions": arguments["questions"], "answers": answers}
    if not answers:
        return "The user did not answer the questions.", result
    pairs = ", ".join(f'"{question}"="{answer}"' for question, answer in answers.items())
    return f"Your questions have been answered: {pairs}. You can now continue with these answers in mind.", result


async def _exit_plan_mode(session: Session, arguments: Json) -> tuple[str, Json]:
    if session.permissions.mode == "plan":  # The approval may have chosen a mode already.
        session.set_mode(session.mode_before_plan)
    plan = arguments.get("plan", "")
    text = f"User has approved your plan. You can now start coding.\n\n## Approved Plan:\n{plan}"
    return text, {"plan": plan, "isAgent": False, "filePath": str(session.permissions.plan_file)}


async def _agent(session: Session, arguments: Json) -> tuple[str, Json]:
    async def outcome(call: Json) -> tuple[str, bool]:
        try:
            return (await use(session, call))[0], False
        except ToolError as error:
            return str(error), True

    return await subagent.run(session, arguments, outcome)


TOOLS = {
    "Agent": _agent,
    "Bash": _bash,
    "Write": _write,
    "AskUserQuestion": _ask_user_question,
    "ExitPlanMode": _exit_plan_mode,
}
