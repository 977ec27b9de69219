"""The roster, and what can be done to an agent."""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol import names
from relay_protocol.messages.base import (
    Effort,
    Folders,
    Label,
    Labels,
    Level,
    Mark,
    ModelName,
    Notice,
    Params,
    Reference,
    RequestId,
    Result,
    Text,
)
from relay_protocol.messages.uploads import Attachments

AgentState = Literal[
    "starting", "idle", "working", "needs_you", "asleep", "paused", "attached", "out_of_quota", "failed", "cut_off"
]
"""`attached` is in the person's own terminal. `cut_off` was in the middle of a turn when the node stopped."""
Outcome = Literal["completed", "interrupted", "out_of_quota", "failed", "cut_off"]


class Origin(Result, frozen=True, omit_defaults=True):
    """What an agent was forked from. `agent_id` is null if the source was not on the roster.

    It has a `title` if people know it by other words than `name`, which may be the start of an id.
    `node` is the name of its computer, if that is another.
    `converted_from` is its harness, if the fork runs in another.
    A fork that is `retold` was given its history as one message, since its harness could not make it.
    """

    agent_id: str | None
    name: str
    session_id: str
    title: str | None = None
    node: str | None = None
    converted_from: str | None = None
    retold: bool = False


class WaitingTerminal(Result, frozen=True):
    """A conversation that waits on a prompt in a terminal. `name` is its agent's, its title, or the start of its id.

    `title` is what people know it by.
    """

    name: str
    cli: str
    session_id: str
    agent_id: str | None
    title: str | None = None


class Homeland(Result, frozen=True):
    """The computer that a fork was carried from, by its name and its `address`, and the `folder` there.

    That computer knows the fork's work as `trip`.
    """

    node: str
    address: str
    folder: str
    trip: str


class Worktree(Result, frozen=True):
    """An isolated fork's own folder. It is a copy of the folder `source`, and `port` is kept free for it.

    The forks of one fan-out share a `fanout`. `merge_waiting` says that it will be merged once nobody works there or
    in its source, and `merge_problem` why a merge that waited did not happen. `merge_at_prompt` has the terminals
    that wait on a prompt, while only they hold it up. One that `came_from` another computer is merged there, and its
    `source` is the clone that it is a worktree of.
    """

    path: str
    branch: str
    source: str
    port: int
    fanout: str | None = None
    merge_waiting: bool = False
    merge_problem: str | None = None
    merge_at_prompt: tuple[WaitingTerminal, ...] = ()
    came_from: Homeland | None = None


class Subagent(Result, frozen=True):
    """A helper that a session started. Its `identity` is its parent's, a slash and its task."""

    identity: str
    task: str
    working: bool


class Specialty(Result, frozen=True):
    """The `role` that a specialist took over from its source, and the folder of knowledge that both share.

    `heads_up` is for the owner to paste into a source that is in a terminal. Any other source is sent it.
    """

    role: str
    shared: str
    heads_up: str | None = None


IdentityState = Literal["confirmed", "unconfirmed", "flagged"]
"""A specialist is `unconfirmed` until it has checked in, and `flagged` if a correction did not help."""


class Terminal(Result, frozen=True):
    """A session in the person's own terminal, which is shared. `mode` is the harness's own word for its level.

    Its approvals can always be answered. `abilities` has those of `send`, `images` and `interrupt` that work too.
    `takes_no_message` says why it takes none now, and what to do about that.
    """

    state: Literal["idle", "working", "needs_you"]
    permissions: Level
    mode: str | None = None
    abilities: tuple[str, ...] = ()
    takes_no_message: str | None = None


class OpenForkRequest(Result, frozen=True):
    """One that no longer `waits` for the owner has a fork on another computer whose result a device must bring."""

    id: str
    waits: bool


class Agent(Result, frozen=True):
    """An entry on the roster. `problem` says why it failed, is out of quota or was cut off.

    `unsent` counts the acknowledged messages that its harness has not taken yet. `home` is its own folder.
    `arguments` names sets in the computer's settings. One that is not `persistent` begins a new conversation after a
    pause or a restart of the node. `permissions` is the level that holds now; `pending_permissions` was chosen, and
    holds once the running turn has ended. `background` names the work that goes on between turns. `abilities` are
    its harness's, as in `node.describe`. One that nobody has named has its conversation's title or first words for a
    `title`. `mail_waiting` counts the mail that it gets once it is resumed, or is back from a terminal. One that
    ran out of quota is told to go on at `goes_on_at`.

    One that is `attached` has a `terminal` while that is shared. So has every entry of `terminal.list`, whose `name` is
    its conversation's title or first words, and whose `id` stays the same from one conversation to the next.
    """

    id: str
    name: str
    node: str
    cli: str
    session_id: str | None
    cwd: str
    state: AgentState
    forked_from: Origin | None
    model: str | None
    effort: str | None
    permissions: Level
    problem: str | None
    last_words: str
    created_at: float
    updated_at: float
    unsent: int = 0
    worktree: Worktree | None = None
    identity: str | None = None
    identity_state: IdentityState = "confirmed"
    home: str | None = None
    group: str | None = None
    agent_class: str | None = None
    arguments: tuple[str, ...] = ()
    directories: tuple[str, ...] = ()
    persistent: bool = True
    specialty: Specialty | None = None
    subagents: tuple[Subagent, ...] = ()
    pending_permissions: Level | None = None
    background: tuple[str, ...] = ()
    abilities: tuple[str, ...] | None = None
    terminal: Terminal | None = None
    title: str | None = None
    mail_waiting: int = 0
    goes_on_at: float | None = None
    fork_requests: tuple[OpenForkRequest, ...] = ()


class AgentParams(Params, frozen=True):
    """`agent` is a name or an id. To get, send, wait or interrupt, it may be a shared terminal's id, title or
    conversation id.
    """

    agent: Reference


class RemoveParams(AgentParams, frozen=True):
    """An isolated fork with unmerged work is removed only with `discard`.

    `mark` is from that refusal or from a comparison. If the fork's work has moved on since, nothing is removed.
    """

    discard: bool = False
    mark: Mark | None = None


class RenameParams(AgentParams, frozen=True):
    name: Annotated[str, Meta(max_length=200)]

    def __post_init__(self) -> None:
        names.check(self.name)


class Image(Params, frozen=True):
    """`data` is base64."""

    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
    data: Annotated[bytes, Meta(min_length=1, max_length=5_000_000)]


class SendParams(AgentParams, frozen=True):
    """For each of the `attachments`, the text gets a last line: `Attached file: PATH`."""

    text: Text
    images: Annotated[tuple[Image, ...], Meta(max_length=8)] = ()
    request_id: RequestId | None = None
    attachments: Attachments = ()

    def __post_init__(self) -> None:
        if not (self.text.strip() or self.images or self.attachments):
            raise ValueError("The message is empty")


class Sent(Result, frozen=True):
    """`message_id` is the id that the message has in the history. A terminal gives it its own, with this `joined`.

    After a terminal has closed, `agent_id` is of the agent that carries its conversation on.
    """

    agent_id: str
    message_id: str


class WaitParams(AgentParams, frozen=True):
    """With `message_id`, it is the turn that deals with that message, whenever that is or was."""

    message_id: Reference | None = None


class TurnResult(Result, frozen=True):
    outcome: Outcome
    reply: str
    problem: str | None = None


class ConfigureParams(AgentParams, frozen=True):
    """What is left out stays as it is. An empty `group` or `agent_class` means none.

    A class gives an agent that exists only its instructions and skills.
    """

    model: ModelName | None = None
    effort: Effort | None = None
    permissions: Level | None = None
    group: Label | None = None
    agent_class: Label | None = None
    arguments: Labels | None = None
    directories: Folders | None = None
    persistent: bool | None = None


class ModelOption(Result, frozen=True):
    """If `id` is an alias, `resolves_to` is the model that it stands for."""

    id: str
    name: str
    description: str
    efforts: list[str]
    resolves_to: str | None = None


class HarnessParams(Params, frozen=True):
    cli: Annotated[str, Meta(min_length=1, max_length=50)]


class SlashCommand(Result, frozen=True):
    name: str
    description: str


class AgentOptions(Result, frozen=True):
    """What an agent's harness offers."""

    models: list[ModelOption]
    commands: list[SlashCommand]


class RewindParams(AgentParams, frozen=True):
    """Go on from just `before` a user message, or from the end of a `branch` that was left, or from a message on it."""

    before: Reference | None = None
    branch: Reference | None = None

    def __post_init__(self) -> None:
        if not self.before and not self.branch:
            raise ValueError("Give `before`, a message's id, or `branch`, a branch's id")


class Rewound(Result, frozen=True):
    """`draft` is the text of the `before` message."""

    agent: Agent
    draft: str | None
    warnings: list[Notice]


class AttachParams(AgentParams, frozen=True):
    """With `tmux`, the node opens a window. Without it, the calling process is to become the answer's command.

    `tmux_client` is the caller's own $TMUX, for a window beside it. Only a caller on the computer can give that, or
    leave `tmux` out.
    """

    tmux: bool = False
    tmux_client: Annotated[str, Meta(pattern=r"^/.*,\d+,\d+$", max_length=4096)] | None = None


class Attached(Result, frozen=True):
    """`argv` runs in the agent's folder. In `environment`, null takes a variable away. `window` is a tmux target."""

    agent: Agent
    argv: list[str]
    environment: dict[str, str | None]
    window: str | None
