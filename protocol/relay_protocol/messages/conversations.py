"""Conversations, as the harnesses keep them on disk."""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol.messages.base import Params, Reference, Result

ConversationState = Literal["closed", "open", "idle", "working", "needs_you", "unknown"]
"""`open` is held by a process that does not say what it is doing; `unknown` is where the harness tells nothing."""


class Conversation(Result, frozen=True):
    """A conversation that is not on the roster. `name` is its title and `preview` its first prompt."""

    id: str
    name: str | None
    node: str
    cli: str
    session_id: str
    cwd: str
    state: ConversationState
    preview: str
    last_words: str
    updated_at: float


class ConversationListParams(Params, frozen=True):
    """`search` is looked for in the title, first prompt, last words, folder and id."""

    limit: Annotated[int, Meta(ge=1, le=10_000)] = 200
    search: Annotated[str, Meta(max_length=1000)] = ""


class ToolCall(Result, frozen=True):
    """`input` is the command or the arguments; `diff` is a unified diff if the tool edits files."""

    name: str
    status: Literal["running", "done", "failed"]
    input: str = ""
    output: str = ""
    diff: str | None = None


class Message(Result, frozen=True):
    """One entry of a history.

    A `brief` is what the node told a fork about itself, and a `note` is a remark by the harness. A `tool` entry has
    one line in `text` and the rest in `tool`. `forkable` says that `id` works as `fork_before`.
    """

    id: str
    role: Literal["user", "assistant", "tool", "brief", "note"]
    text: str
    forkable: bool = False
    at: float | None = None
    tool: ToolCall | None = None
    images: int = 0
    shortened: bool = False


class HistoryParams(Params, frozen=True):
    """The newest `limit` messages, or those that precede the message `before`."""

    source: Reference
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 50
    before: Reference | None = None
    tools: bool = False


class History(Result, frozen=True):
    """A page of messages, oldest first. In a fork, all that precedes the newest `brief` is inherited.

    `streaming` is the reply being written. The page holds what every event up to `cursor` told.
    """

    messages: list[Message]
    more: bool
    streaming: str
    cursor: int
