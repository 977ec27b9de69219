"""The requests that Codex sends when it needs a person, and the replies that settle them."""

from relay_node.harnesses import display
from relay_node.harnesses.codex import items
from relay_node.harnesses.wire import Json
from relay_protocol.messages import AnswerParams, Ask, Choice, Question

COMMAND = "item/commandExecution/requestApproval"
FILE_CHANGE = "item/fileChange/requestApproval"
PERMISSIONS = "item/permissions/requestApproval"
QUESTIONS = "item/tool/requestUserInput"
ELICITATION = "mcpServer/elicitation/request"

_DECISIONS = {"allow": "accept", "allow_session": "acceptForSession", "deny": "decline"}


def ask_for(method: str, params: Json, item: Json | None) -> Ask | None:
    """Return None for a request that cannot be put to the owner. `item` is the one that it is about."""
    cwd, reason = params.get("cwd"), params.get("reason")
    if method == COMMAND and params.get("command"):
        command = items.command_line(params["command"])
        return Ask("command", display.one_line(f"Run: {command}"), command, cwd=cwd, reason=reason)
    if method == COMMAND and (network := params.get("networkApprovalContext")):
        return Ask("tool", f"Connect to {network.get('host')}", items.as_text(network), cwd=cwd, reason=reason)
    if method == FILE_CHANGE and item:
        paths, diff = items.changes_in(item)
        return Ask("edit", display.one_line(f"Edit {', '.join(paths)}"), "\n".join(paths), diff, reason=reason)
    if method == PERMISSIONS:
        return Ask("tool", "Widen the sandbox", items.as_text(params["permissions"]), cwd=cwd, reason=reason)
    if method == QUESTIONS:
        questions = tuple(map(_question, params["questions"]))
        return Ask("question", display.one_line(questions[0].text), questions=questions)
    # Without fields to fill in, this is how Codex asks before it calls an MCP tool.
    if method == ELICITATION and "requestedSchema" in params and not params["requestedSchema"].get("properties"):
        return Ask("tool", display.one_line(params["message"]), items.as_text(params.get("_meta") or params["message"]))
    return None


def reply_for(method: str, params: Json, answer: AnswerParams) -> Json:
    denied = answer.decision == "deny"
    if method == QUESTIONS:
        given = {} if denied else answer.answers or {}
        return {"answers": {id: {"answers": labels} for id, labels in given.items()}}
    if method == PERMISSIONS:
        scope = "session" if answer.decision == "allow_session" else "turn"
        return {"permissions": {} if denied else params["permissions"], "scope": scope}
    if method == ELICITATION:
        return {"action": "decline"} if denied else {"action": "accept", "content": {}}
    return {"decision": _DECISIONS[answer.decision]}


def _question(question: Json) -> Question:
    choices = [Choice(option["label"], option.get("description", "")) for option in question.get("options") or []]
    return Question(question["id"], question["question"], choices)
