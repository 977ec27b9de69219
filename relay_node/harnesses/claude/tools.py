"""Claude Code's tools, described for the person who watches or approves them."""

import json
from pathlib import Path
from typing import Any

from relay_node.harnesses import diffs, display
from relay_node.harnesses.claude.changes import change_for
from relay_node.harnesses.edits import Proposal
from relay_protocol.messages import Ask, Choice, Question

Arguments = dict[str, Any]
_SUBJECT_KEYS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "skill", "description")


def title(tool: str, arguments: Arguments) -> str:
    subject = next((str(arguments[key]) for key in _SUBJECT_KEYS if key in arguments), "")
    return subject if tool == "Bash" else f"{tool} {subject}".strip()


def detail(tool: str, arguments: Arguments) -> str:
    """All that the call would do, except what `diff` shows."""
    match tool, arguments:
        case "Bash", {"command": str(command)}:
            return command
        case "Edit" | "Write", {"file_path": str(path)}:
            return path
        case "ExitPlanMode", {"plan": str(plan)}:
            return plan
    return display.as_json(arguments)


def diff(tool: str, arguments: Arguments) -> str | None:
    match tool, arguments:
        case "Edit", {"file_path": str(path), "old_string": str(old), "new_string": str(new)}:
            return diffs.of_excerpts(path, old, new)
        case "Write", {"file_path": str(path), "content": str(content)}:
            return diffs.of_excerpts(path, "", content)
    return None


def ask_for(tool: str, arguments: Arguments, cwd: str, *, protected: bool) -> Ask | Proposal:
    if change := change_for(tool, arguments, Path(cwd)):
        return Proposal((change,), cwd, protected=protected)
    exactly = detail(tool, arguments)
    if tool == "AskUserQuestion":
        questions = tuple(map(_question, arguments["questions"]))
        return Ask("question", display.one_line(questions[0].text), questions=questions)
    if tool == "ExitPlanMode":
        return Ask("plan", "Carry out this plan", exactly)
    if tool == "Bash":
        verb = "Run outside the sandbox" if arguments.get("dangerouslyDisableSandbox") else "Run"
        summary, reason = display.one_line(f"{verb}: {exactly}"), arguments.get("description")
        return Ask("command", summary, exactly, cwd=cwd, reason=reason, protected=protected)
    return Ask("tool", display.one_line(f"Use {title(tool, arguments)}"), exactly, cwd=cwd, protected=protected)


def answers(tool: str, arguments: Arguments, given: object) -> list[tuple[str, str]]:
    """Each question that a call has put to the person, with its answer."""
    asked = arguments.get("questions") if tool == "AskUserQuestion" else None
    questions = [str(q.get("question")) for q in asked if isinstance(q, dict)] if isinstance(asked, list) else []
    return [(question, str(given.get(question, "")) if isinstance(given, dict) else "") for question in questions]


def identity(tool: str, arguments: Arguments) -> str:
    """What makes two calls the same one."""
    effective = {
        key: value for key, value in arguments.items() if tool != "Bash" or key not in ("description", "timeout")
    }
    return f"{tool} {json.dumps(effective, sort_keys=True)}"


def _question(question: Arguments) -> Question:
    choices = [Choice(option["label"], option.get("description", "")) for option in question.get("options", [])]
    return Question(question["question"], question["question"], choices, bool(question.get("multiSelect")))
