"""What an agent puts to its owner: a tool call, a plan or questions."""

from typing import Literal

from relay_protocol.messages.base import Params, Reference, Result, Text

Decision = Literal["allow", "allow_session", "deny"]
"""`allow_session` also allows the same command, or edits to the same file, until the agent's process ends."""


class Choice(Result, frozen=True):
    label: str
    description: str = ""


class Question(Result, frozen=True):
    id: str
    text: str
    choices: list[Choice]
    multiple: bool = False


class Ask(Result, frozen=True):
    """`detail` is the whole command, arguments or plan, never shortened; `reason` is the model's own."""

    kind: Literal["command", "edit", "tool", "plan", "question"]
    summary: str
    detail: str = ""
    diff: str | None = None
    cwd: str | None = None
    reason: str | None = None
    questions: tuple[Question, ...] = ()


class Approval(Ask, frozen=True, kw_only=True):
    """`agent` is the agent's name. With a `sender`, it is that other agent's mail which waits."""

    id: str
    agent: str
    agent_id: str
    asked_at: float
    sender: str | None = None


class AnswerParams(Params, frozen=True):
    """`reason` tells the model why it was denied. `answers` maps each question's id to labels or free text."""

    id: Reference
    decision: Decision
    reason: Text | None = None
    answers: dict[str, list[Text]] | None = None
