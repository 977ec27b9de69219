"""Conversations, as the harnesses keep them on disk."""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol.messages.agents import Subagent
from relay_protocol.messages.base import AbsolutePath, Level, Params, Reference, Result

ConversationState = Literal["closed", "open", "idle", "working", "needs_you", "unknown"]
"""`open` is held by a process that does not say what it is doing; `unknown` is where the harness tells nothing."""


class Conversation(Result, frozen=True):
    """A conversation that is not on the roster. `name` is its title and `preview` its first prompt.

    One that is open in a terminal has an `identity`, and a `terminal_id` if that is shared. One that `carries_on` was
    in a shared terminal: `agent.send` makes it an agent. With `folder_missing`, it can be read, but not forked or
    adopted.
    """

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
    identity: str | None = None
    subagents: tuple[Subagent, ...] = ()
    terminal_id: str | None = None
    carries_on: bool = False
    folder_missing: bool = False


class ConversationListParams(Params, frozen=True):
    """`search` is looked for as by `conversation.search`.

    Only a search lists the conversations of isolated forks that were removed.
    """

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
    `conversation.read` gives the rest of one that is `shortened`. A harness may save several waiting messages as one:
    `joined` has the ids of the others. A `user` entry that is not the owner's has a `sender`: `@` and the name of the
    agent whose mail it is, `NAME through Agent Relay`, or `relay-node`.

    `kind` says what a note is; take one that you do not know for a plain note. `compacted` and `interrupted` mark a
    place. `failed` is why a turn failed, and `answered` holds questions with their answers. `output` is what a command
    of the person's printed, often Markdown. `notice` is anything else that the harness, a hook or an extension tells
    the person, and `background` says that work in the background has ended. `instructions`, `narrowed` and `node` are
    from the node: it gave new instructions, took permissions back, or said something else.
    """

    id: str
    role: Literal["user", "assistant", "tool", "brief", "note"]
    text: str
    forkable: bool = False
    at: float | None = None
    tool: ToolCall | None = None
    images: int = 0
    shortened: bool = False
    joined: tuple[str, ...] = ()
    sender: str | None = None
    kind: str | None = None


class SourceParams(Params, frozen=True):
    """`source` is as `fork_from`. `branch` is one of its own in `conversation.tree`, by default the active one."""

    source: Reference
    branch: Reference | None = None


class HistoryParams(Params, frozen=True):
    """The newest `limit` messages, or those that precede the message `before`."""

    source: Reference
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 50
    before: Reference | None = None
    tools: bool = False
    branch: Reference | None = None


class History(Result, frozen=True):
    """A page of messages, oldest first. In a fork, all that precedes the newest `brief` is inherited.

    `streaming` is the reply being written. The page holds what every event up to `cursor` told. The last
    `unread` messages steer a running turn and have not been read yet, so what the agent says meanwhile precedes them.
    """

    messages: list[Message]
    more: bool
    streaming: str
    cursor: int
    unread: int = 0


class ReadParams(SourceParams, frozen=True, kw_only=True):
    """One part of the message `id`, from the character `offset` on. All but `text` are a tool call's."""

    id: Reference
    part: Literal["text", "input", "output", "diff"] = "text"
    offset: Annotated[int, Meta(ge=0)] = 0


class Excerpt(Result, frozen=True):
    """`next_offset` is null at the end."""

    text: str
    next_offset: int | None


class SourceDetails(Result, frozen=True):
    """What a fork would start with. The token counts are null where the harness has not recorded them.

    `unfinished` is the request that the source is in the middle of. `title` is what people know it by. A fork gets
    `permissions` and `model` unless it is given others.
    """

    name: str
    cli: str
    cwd: str
    agent_id: str | None
    session_id: str | None
    context_tokens: int | None
    context_window: int | None
    unfinished: str | None
    title: str | None = None
    permissions: Level | None = None
    model: str | None = None


class Branch(Result, frozen=True):
    """One line of talk in a family of conversations. It grew out of the branch `parent`.

    It belongs to `source`, an agent's id or else a conversation's, which goes on in its `active` branch. A `fork` is a
    new agent's first branch, and a `rewind` is a later one. `opening` is the first prompt that is the branch's own.
    `title` is what people know its source by.
    """

    id: str
    parent: str | None
    kind: Literal["start", "fork", "rewind"]
    source: str
    name: str
    agent_id: str | None
    active: bool
    opening: str
    last_words: str
    updated_at: float
    title: str | None = None


class ExportParams(SourceParams, frozen=True):
    """`tools` adds tool calls, with their output and file contents. `preview` only counts.

    The file goes in the node's `exports` folder, unless a caller on the computer gives a `path` that is not in use.
    """

    tools: bool = False
    preview: bool = False
    path: AbsolutePath | None = None


class Export(Result, frozen=True):
    """What a conversation holds, and the file on the computer, which is null for a preview.

    `tool_characters` counts the tool calls' input, output and diffs. Images are never exported.
    """

    name: str
    path: str | None
    messages: int
    tool_calls: int
    file_changes: int
    tool_characters: int
    images: int
