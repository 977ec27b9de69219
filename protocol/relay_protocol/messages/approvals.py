"""What an agent puts to its owner: a tool call, a plan or questions."""

from typing import Literal

from relay_protocol.messages.base import Params, Reference, Result, Text

Decision = Literal["allow", "allow_session", "deny"]
"""`allow_session` also allows the same command, or edits to the same file, until the agent's process ends."""
FileAction = Literal["create", "edit", "replace", "delete", "move"]


class Choice(Result, frozen=True):
    label: str
    description: str = ""


class Question(Result, frozen=True):
    id: str
    text: str
    choices: list[Choice]
    multiple: bool = False


class FileEdit(Result, frozen=True):
    """What an edit does to one file. `leads_to` is the real file, if `path` goes through a link.

    `unshown` says why the diff cannot show it in full. The counts of lines are null if they are not known.
    """

    path: str
    action: FileAction
    moved_to: str | None = None
    leads_to: str | None = None
    added: int | None = None
    removed: int | None = None
    unshown: str | None = None


class Ask(Result, frozen=True):
    """`detail` is the whole command, arguments or plan, never shortened; `reason` is the model's own.

    An edit's `diff` is against the files on disk, and is the only field with text from them. Its `files` begin with
    those that are deleted or replaced. A `protected` request reaches a node's own files, and is allowed only once.
    For one that is `once`, such as an MCP server's own request for a yes, `allow_session` is no more than `allow`.
    """

    kind: Literal["command", "edit", "tool", "plan", "question"]
    summary: str
    detail: str = ""
    diff: str | None = None
    cwd: str | None = None
    reason: str | None = None
    questions: tuple[Question, ...] = ()
    files: tuple[FileEdit, ...] = ()
    protected: bool = False
    once: bool = False


class Approval(Ask, frozen=True, kw_only=True):
    """`agent` is the agent's name. With a `sender`, it is that other agent's mail which waits.

    An edit has a `mark`. One that is `renewed` has taken the place of an approval whose files had changed.
    Those with one value of `alike` are the same request, from forks of one fan-out, each in its own worktree.
    """

    id: str
    agent: str
    agent_id: str
    asked_at: float
    sender: str | None = None
    mark: str | None = None
    renewed: bool = False
    alike: str | None = None


class AnswerParams(Params, frozen=True):
    """`reason` tells the model why it was denied. `answers` maps each question's id to labels or free text.

    With the approval's `mark`, an edit is allowed only if it would still do what was shown. If not, the call fails with
    `needs_confirmation`, and `approval` in the error's data has taken this one's place.
    """

    id: Reference
    decision: Decision
    reason: Text | None = None
    answers: dict[str, list[Text]] | None = None
    mark: Reference | None = None
