"""Every method, declared once. Dispatch, the owner gate and the OpenRPC document all come from here."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import msgspec

from relay_protocol import messages as m
from relay_protocol._wording import plainly
from relay_protocol.errors import ErrorCode, RelayError
from relay_protocol.messages.base import RequestId

P = TypeVar("P", bound=m.Params)
R = TypeVar("R")
_T = TypeVar("_T")

OWNER: frozenset[m.Role] = frozenset({"owner"})
READERS: frozenset[m.Role] = OWNER | {"viewer"}
AND_WORKSPACE: frozenset[m.Role] = OWNER | {"workspace"}
KNOWN: frozenset[m.Role] = READERS | {"agent"}

Repeat = Literal["harmless", "stored", "secret", "per_agent"]
"""What happens when a request comes twice. All but a `harmless` method take a `request_id`, and have one effect.

The first result is `stored`, or is held only in memory if it or the request holds a `secret`. A method that makes
agents stores one result `per_agent`, together with that agent.
"""


class _Identified(msgspec.Struct):
    request_id: RequestId | None = None


@dataclass(frozen=True)
class Method(Generic[P, R]):
    name: str
    summary: str
    params: type[P]
    result: type[R]
    callers: frozenset[m.Role] = OWNER
    invalid: ErrorCode = ErrorCode.INVALID_INPUT
    refused: ErrorCode = ErrorCode.REFUSED
    repeat: Repeat = "stored"
    for_people: bool = False
    """It grants rights, so it is refused to an owner that is `in_terminal`."""

    @property
    def changes(self) -> bool:
        return self.repeat != "harmless"

    @property
    def adds_request_id(self) -> bool:
        """Whether it takes a `request_id` beside the fields of `params`."""
        return self.changes and "request_id" not in self.params.__struct_fields__

    def decode_params(self, params: object) -> P:
        if self.adds_request_id and isinstance(params, dict):
            params = {name: value for name, value in params.items() if name != "request_id"}
        return self._decode(params, self.params)

    def decode_request_id(self, params: object) -> str | None:
        return self._decode(params, _Identified).request_id if self.changes else None

    def _decode(self, params: object, kind: type[_T]) -> _T:
        try:
            return msgspec.convert(params or {}, kind)
        except msgspec.ValidationError as error:
            raise RelayError(self.invalid, f"{plainly(str(error))}.") from None


NODE_DESCRIBE = Method(
    "node.describe", "Name the node and what it can do.", m.NoParams, m.NodeDescription, KNOWN, repeat="harmless"
)
NODE_DOCTOR = Method(
    "node.doctor", "Check the harnesses, their logins and the relay.", m.NoParams, list[m.Check], repeat="harmless"
)
NODE_LOGS = Method("node.logs", "Read the node's log.", m.LogParams, m.LogLines, repeat="harmless")
NODE_BACKUP = Method("node.backup", "Write the node's state to a file on the computer.", m.BackupParams, m.Backup)
NODE_RESTORE = Method(
    "node.restore",
    "Restart the node from a backup. Only for a caller on the computer.",
    m.RestoreParams,
    m.Backup,
    for_people=True,
)
NODE_STATUS = Method(
    "node.status", "Say whether other code or settings are on disk.", m.NoParams, m.NodeStatus, repeat="harmless"
)
NODE_RESTART = Method(
    "node.restart",
    "Become the code and settings on disk, if they pass their check. No turn is cut.",
    m.NoParams,
    m.Restarting,
    for_people=True,  # The settings hold the ceiling.
)
CALLER_DESCRIBE = Method(
    "caller.describe", "Say who is calling.", m.NoParams, m.CallerDescription, KNOWN, repeat="harmless"
)
CALLER_NARROW = Method(
    "caller.narrow",
    "Be `in_terminal` for the rest of this connection, which only takes rights away.",
    m.NoParams,
    m.CallerDescription,
    READERS,
    repeat="harmless",
)

SPAWN = Method(
    "spawn",
    "Start an agent, and answer once it is ready.",
    m.SpawnParams,
    m.Spawned,
    AND_WORKSPACE,
    invalid=ErrorCode.SPAWN_INVALID_INPUT,
    refused=ErrorCode.SPAWN_FORK_REFUSED,
    repeat="per_agent",
)
SPAWN_PREPARE = Method(
    "spawn.prepare",
    "Make a fork's worktree and start its harness early, for the next `spawn` that matches.",
    m.SpawnParams,
    m.Prepared,
    invalid=ErrorCode.SPAWN_INVALID_INPUT,
    refused=ErrorCode.SPAWN_FORK_REFUSED,
    repeat="harmless",
)
SPAWN_PREVIEW = Method(
    "spawn.preview",
    "Check a `spawn`, and say what it would warn of. Nothing is started.",
    m.SpawnParams,
    m.SpawnPreview,
    invalid=ErrorCode.SPAWN_INVALID_INPUT,
    refused=ErrorCode.SPAWN_FORK_REFUSED,
    repeat="harmless",
)
SPAWN_DISCARD = Method(
    "spawn.discard", "Undo what the caller has prepared for a source.", m.DiscardParams, m.Prepared, repeat="harmless"
)
SPAWN_PROGRESS = Method(
    "spawn.progress", "Say how far a running spawn of the caller's is.", m.ProgressParams, m.Progress, repeat="harmless"
)

FANOUT = Method(
    "fanout",
    "Start several isolated forks from one point. One that fails does not undo the others.",
    m.FanoutParams,
    list[m.AttemptResult],
    invalid=ErrorCode.SPAWN_INVALID_INPUT,
    refused=ErrorCode.SPAWN_FORK_REFUSED,
    repeat="per_agent",
)
FANOUT_PREPARE = Method(
    "fanout.prepare",
    "As `spawn.prepare`, for each attempt of the next `fanout`.",
    m.PrepareFanoutParams,
    m.Prepared,
    invalid=ErrorCode.SPAWN_INVALID_INPUT,
    refused=ErrorCode.SPAWN_FORK_REFUSED,
    repeat="harmless",
)

AGENT_LIST = Method(
    "agent.list", "List the roster, oldest first.", m.NoParams, list[m.Agent], READERS, repeat="harmless"
)
AGENT_GET = Method("agent.get", "Describe one agent.", m.AgentParams, m.Agent, READERS, repeat="harmless")
AGENT_SEND = Method(
    "agent.send",
    "Send a message. It wakes a sleeping agent and steers a busy one.",
    m.SendParams,
    m.Sent,
    AND_WORKSPACE,
)
AGENT_WAIT = Method(
    "agent.wait", "Wait for the running turn, or give the last.", m.WaitParams, m.TurnResult, READERS, repeat="harmless"
)
AGENT_INTERRUPT = Method(
    "agent.interrupt", "Stop the running turn and its commands, and drop unsent messages.", m.AgentParams, m.Agent
)
AGENT_CONFIGURE = Method("agent.configure", "Change an agent's settings, class or group.", m.ConfigureParams, m.Agent)
AGENT_RENAME = Method("agent.rename", "Give an agent another name, and tell it.", m.RenameParams, m.Agent)
AGENT_CLEAR = Method("agent.clear", "Begin a new conversation with the same profile.", m.AgentParams, m.Agent)
AGENT_OPTIONS = Method(
    "agent.options", "List the harness's models and slash commands.", m.AgentParams, m.AgentOptions, repeat="harmless"
)
MODEL_LIST = Method(
    "model.list", "List a harness's models, with no agent.", m.HarnessParams, list[m.ModelOption], repeat="harmless"
)
FOLDER_LIST = Method(
    "folder.list", "List the folders last worked in that still exist.", m.NoParams, list[str], repeat="harmless"
)
AGENT_PAUSE = Method("agent.pause", "End the agent's process until it is resumed.", m.AgentParams, m.Agent)
AGENT_RESUME = Method("agent.resume", "Start the agent's process on its own conversation.", m.AgentParams, m.Agent)
AGENT_WAKE = Method(
    "agent.wake", "Wake an agent if it sleeps, as a message is coming.", m.AgentParams, m.Agent, repeat="harmless"
)
AGENT_REWIND = Method(
    "agent.rewind",
    "Go on from an earlier message or another branch. Files stay as they are.",
    m.RewindParams,
    m.Rewound,
)
AGENT_COMPACT = Method("agent.compact", "Start a compaction. It runs as a turn.", m.AgentParams, m.Agent)
AGENT_ATTACH = Method(
    "agent.attach",
    "Hand an agent to a terminal on the computer, until that ends.",
    m.AttachParams,
    m.Attached,
    repeat="secret",
    for_people=True,
)
AGENT_REMOVE = Method(
    "agent.remove", "Take an agent off the roster. Its transcript stays.", m.RemoveParams, m.Agent, AND_WORKSPACE
)

ROSTER_EXPORT = Method(
    "roster.export", "Give all agents, classes and layers.", m.NoParams, m.RosterExport, repeat="harmless"
)
CLASS_LIST = Method("class.list", "List the classes, by name.", m.NoParams, list[m.AgentClass], repeat="harmless")
CLASS_SAVE = Method(
    "class.save", "Make a class, or replace its settings.", m.SaveClassParams, m.AgentClass, for_people=True
)
CLASS_REMOVE = Method("class.remove", "Remove a class that no agent is in.", m.ClassParams, m.AgentClass)
ARGUMENT_LIST = Method(
    "argument.list", "List the sets of custom arguments.", m.NoParams, list[m.ArgumentSet], repeat="harmless"
)
LAYER_GET = Method(
    "layer.get", "Read one layer's instructions, and list its skills.", m.LayerParams, m.Layer, repeat="harmless"
)
LAYER_WRITE = Method("layer.write", "Replace one layer's instructions.", m.WriteLayerParams, m.Layer)

SESSIONS: frozenset[m.Role] = OWNER | {"agent"}
IDENTITY_WHOAMI = Method(
    "identity.whoami",
    "Give the identity of the session that the caller runs in.",
    m.WhoamiParams,
    m.Identity,
    SESSIONS,
    repeat="harmless",
)
IDENTITY_LINT = Method(
    "identity.lint", "Look for authors that had no session.", m.LintParams, m.Lint, repeat="harmless"
)
IDENTITY_SETTLE = Method("identity.settle", "Settle a finding by a post to the feed.", m.SettleParams, m.Post)
FEED_POST = Method("feed.post", "Add to the feed, under the caller's identity.", m.PostParams, m.Post, SESSIONS)
FEED_LIST = Method(
    "feed.list", "Read a page of the feed, oldest first.", m.FeedParams, list[m.Post], READERS, repeat="harmless"
)

CONVERSATION_LIST = Method(
    "conversation.list",
    "List the conversations that are not on the roster: live ones first, then the newest.",
    m.ConversationListParams,
    list[m.Conversation],
    repeat="harmless",
)
CONVERSATION_SEARCH = Method(
    "conversation.search",
    "Find agents and conversations by anything that was said in them.",
    m.SearchParams,
    m.Search,
    repeat="harmless",
)
CONVERSATION_HISTORY = Method(
    "conversation.history",
    "Read a page of a conversation. A viewer may read only the roster's.",
    m.HistoryParams,
    m.History,
    READERS,
    repeat="harmless",
)
CONVERSATION_READ = Method(
    "conversation.read",
    "Read the whole of a message that was shortened.",
    m.ReadParams,
    m.Excerpt,
    READERS,
    repeat="harmless",
)
CONVERSATION_GET = Method(
    "conversation.get",
    "Say how full a source's context is, and what it is doing.",
    m.SourceParams,
    m.SourceDetails,
    repeat="harmless",
)
CONVERSATION_TREE = Method(
    "conversation.tree",
    "List the branches and forks of a source's family, each after its parent.",
    m.SourceParams,
    list[m.Branch],
    repeat="harmless",
)
CONVERSATION_EXPORT = Method(
    "conversation.export", "Write a conversation as Markdown, on the computer.", m.ExportParams, m.Export
)

USAGE_GET = Method(
    "usage.get", "Count tokens by day, agent, harness and model.", m.UsageParams, m.UsageReport, repeat="harmless"
)
QUOTA_LIST = Method(
    "quota.list", "Say what is left of each harness's quota.", m.QuotaParams, list[m.Quota], repeat="harmless"
)
AGENT_GO_ON = Method(
    "agent.go_on", "Tell an agent that ran out of quota to go on at the reset, or call that off.", m.GoOnParams, m.Agent
)

WORKTREE_PREVIEW = Method(
    "worktree.preview", "Say what an isolated fork would get.", m.IsolationParams, m.Isolation, repeat="harmless"
)
IGNORED_LIST = Method(
    "ignored.list", "List what git ignores in a source's project.", m.IgnoredParams, m.IgnoredFiles, repeat="harmless"
)
IGNORED_CHOOSE = Method(
    "ignored.choose",
    "Choose which ignored files a project's isolated forks get.",
    m.ChooseIgnoredParams,
    m.IgnoredChoice,
)
WORKTREE_COMPARE = Method(
    "worktree.compare", "Say what forks have done.", m.CompareParams, list[m.Comparison], repeat="harmless"
)
WORKTREE_DIFF = Method(
    "worktree.diff", "Show a fork's changes, or those of its merge.", m.DiffParams, m.Diff, repeat="harmless"
)
WORKTREE_CHECK = Method("worktree.check", "Run the project's checks in a fork.", m.CheckParams, list[m.CheckRun])
WORKTREE_MERGE = Method("worktree.merge", "Bring a fork's changes into its source's folder.", m.MergeParams, m.Merged)
WORKTREE_CANCEL = Method(
    "worktree.cancel", "Call off a fork's waiting merge, or dismiss its `merge_problem`.", m.AgentParams, m.Agent
)
WORKTREE_UNDO = Method("worktree.undo", "Take a fork's last merge back out.", m.UndoParams, m.Merged)
WORKTREE_RESOLVE = Method(
    "worktree.resolve",
    "Merge the source into a fork, and ask the fork to resolve the conflicts.",
    m.AgentParams,
    m.Merged,
)
WORKTREE_REMOVED = Method(
    "worktree.removed", "List the forks that can be recovered.", m.NoParams, list[m.RemovedFork], repeat="harmless"
)
WORKTREE_RECOVER = Method("worktree.recover", "Put a removed fork back, with its files.", m.AgentParams, m.Agent)
WORKTREE_RELOCATE = Method("worktree.relocate", "Say where a folder has moved to.", m.RelocateParams, m.Relocated)

TRAVEL_DESCRIBE = Method(
    "travel.describe",
    "Say by which commits another computer knows a source's project.",
    m.ProjectParams,
    m.Project,
    invalid=ErrorCode.SPAWN_INVALID_INPUT,
    refused=ErrorCode.SPAWN_FORK_REFUSED,
    repeat="harmless",
)
TRAVEL_LOCATE = Method(
    "travel.locate",
    "Find this computer's clone of a project.",
    m.LocateParams,
    m.Clone,
    invalid=ErrorCode.SPAWN_INVALID_INPUT,
    refused=ErrorCode.SPAWN_FORK_REFUSED,
    repeat="harmless",
)
TRAVEL_PACK = Method(
    "travel.pack",
    "Pack a fork's conversation and files for another computer.",
    m.PackParams,
    m.Parcel,
    invalid=ErrorCode.SPAWN_INVALID_INPUT,
    refused=ErrorCode.SPAWN_FORK_REFUSED,
)
TRAVEL_READ = Method("travel.read", "Read a piece of a parcel.", m.ReadParcelParams, m.ParcelPiece, repeat="harmless")
TRAVEL_DROP = Method("travel.drop", "Delete a parcel, if it exists.", m.ParcelParams, m.ParcelPiece, repeat="harmless")
TRAVEL_LAND = Method(
    "travel.land",
    "Start the fork that a parcel holds, and answer once it is ready.",
    m.LandParams,
    m.Spawned,
    invalid=ErrorCode.SPAWN_INVALID_INPUT,
    refused=ErrorCode.SPAWN_FORK_REFUSED,
    repeat="per_agent",
)
TRAVEL_PACK_WORK = Method("travel.pack_work", "Pack what a carried fork has changed.", m.PackWorkParams, m.Parcel)
TRAVEL_TAKE_WORK = Method(
    "travel.take_work", "Take in a far fork's work, ready to be merged. No file changes.", m.TakeWorkParams, m.TakenWork
)
TRAVEL_NOTE_MERGE = Method(
    "travel.note_merge", "Tell a carried fork how much of its work is merged at home.", m.NoteMergeParams, m.Agent
)
TRAVEL_PACK_CONFLICTS = Method(
    "travel.pack_conflicts", "Pack the source's side of a far fork's conflicts.", m.AgentParams, m.Parcel
)
TRAVEL_TAKE_CONFLICTS = Method(
    "travel.take_conflicts", "Ask a carried fork to resolve the conflicts in a parcel.", m.TakeConflictsParams, m.Merged
)
TURN_LIST = Method(
    "turn.list", "List turns, with how much each changed.", m.TurnListParams, list[m.TurnChanges], repeat="harmless"
)
CHANGES_LIST = Method(
    "changes.list", "List the files that an agent has changed.", m.ChangesParams, m.Changes, repeat="harmless"
)
CHANGES_DIFF = Method("changes.diff", "Give the patch of those changes.", m.PatchParams, m.Patch, repeat="harmless")
FILE_LIST = Method(
    "file.list", "List a folder of a source's, or search it by name.", m.FileListParams, m.FileList, repeat="harmless"
)
FILE_READ = Method("file.read", "Read a piece of a source's file.", m.FileReadParams, m.FilePiece, repeat="harmless")
COMMAND_LIST = Method(
    "command.list",
    "List the commands that agents have running, with their ports.",
    m.CommandListParams,
    list[m.RunningCommand],
    repeat="harmless",
)
COMMAND_STOP = Method("command.stop", "End one of an agent's commands.", m.StopCommandParams, m.RunningCommand)

UPLOAD_BEGIN = Method(
    "upload.begin", "Begin to send a file, or ask how far it got.", m.BeginUploadParams, m.Upload, repeat="harmless"
)
UPLOAD_WRITE = Method("upload.write", "Send a piece of a file.", m.PieceParams, m.Upload, repeat="harmless")
UPLOAD_CANCEL = Method("upload.cancel", "Delete an upload, if it exists.", m.UploadParams, m.Upload, repeat="harmless")

AGENT_REVERT = Method("agent.revert", "Return files to before a turn.", m.RevertParams, m.Reverted)
AGENT_UNREVERT = Method("agent.unrevert", "Undo an agent's last revert.", m.UnrevertParams, m.Reverted)
GIT_COMMIT = Method("git.commit", "Commit an agent's changes, or the files chosen.", m.CommitParams, m.Committed)
GIT_DRAFT = Method("git.draft", "Ask an agent for a commit message, which `agent.wait` gives.", m.DraftParams, m.Sent)
GIT_PUSH = Method("git.push", "Push the branch of an agent's folder, never by force.", m.GitPushParams, m.GitPushed)
GIT_PULL_REQUEST = Method(
    "git.pull_request", "Open a pull request, or give the link that does.", m.PullRequestParams, m.PullRequest
)

APPROVAL_LIST = Method(
    "approval.list", "List what waits for the owner.", m.NoParams, list[m.Approval], READERS, repeat="harmless"
)
APPROVAL_ANSWER = Method(
    "approval.answer", "Allow, deny or answer one approval.", m.AnswerParams, m.Approval, for_people=True
)

TERMINAL_LIST = Method(
    "terminal.list",
    "List the shared terminals that are not on the roster.",
    m.NoParams,
    list[m.Agent],
    repeat="harmless",
)
TERMINAL_STATUS = Method(
    "terminal.status",
    "Say which terminals are shared, and why others are not.",
    m.NoParams,
    m.Sharing,
    repeat="harmless",
)
TERMINAL_INSTALL = Method(
    "terminal.install", "Share every terminal from now on.", m.NoParams, m.Sharing, for_people=True
)
TERMINAL_UNINSTALL = Method(
    "terminal.uninstall", "Remove all that `terminal.install` wrote.", m.NoParams, m.Sharing, for_people=True
)

EVENTS_SUBSCRIBE = Method(
    "events.subscribe",
    "Receive `event` notifications on this connection.",
    m.SubscribeParams,
    m.Subscribed,
    READERS,
    repeat="harmless",
)

FORK_REQUEST_LIST = Method(
    "fork_request.list", "List agents' open requests to be forked.", m.NoParams, list[m.ForkRequest], repeat="harmless"
)
FORK_REQUEST_ANSWER = Method(
    "fork_request.answer", "Allow or decline an agent's request.", m.ForkAnswerParams, m.ForkRequest, for_people=True
)
FORK_REQUEST_REPORT = Method(
    "fork_request.report",
    "Bring news of a requested fork that is on another computer.",
    m.ForkReportParams,
    m.ForkRequest,
    for_people=True,
)

DEVICE_INVITE = Method(
    "device.invite", "Make a one-use pairing link.", m.InviteParams, m.Invitation, repeat="secret", for_people=True
)
DEVICE_PAIR = Method(
    "device.pair",
    "Spend a link's token to pair the calling key.",
    m.PairParams,
    m.Device,
    READERS | {"stranger"},
    repeat="harmless",  # The key that spent a token may give it again.
)
DEVICE_LIST = Method("device.list", "List the paired devices.", m.NoParams, list[m.Device], repeat="harmless")
DEVICE_RENAME = Method("device.rename", "Give a device another name.", m.RenameDeviceParams, m.Device)
DEVICE_REVOKE = Method("device.revoke", "Forget a device and close its connections.", m.DeviceParams, m.Device)

WORKSPACE_JOIN = Method(
    "workspace.join",
    "Enrol in an Agent Relay workspace. Only for a caller on the computer.",
    m.JoinParams,
    m.Membership,
    repeat="secret",
    for_people=True,
)
WORKSPACE_LEAVE = Method("workspace.leave", "Leave the workspace, and forget its tokens.", m.NoParams, m.Membership)
WORKSPACE_STATUS = Method(
    "workspace.status", "Say which workspace the node is in.", m.NoParams, m.Membership, repeat="harmless"
)
WORKSPACE_SHARE = Method(
    "workspace.share", "Show an agent in the workspace, or stop.", m.ShareParams, m.Membership, for_people=True
)

PUSH_SUBSCRIBE = Method(
    "push.subscribe", "Notify the calling device.", m.PushSubscribeParams, m.PushStatus, repeat="secret"
)
PUSH_UNSUBSCRIBE = Method("push.unsubscribe", "Stop notifying the calling device.", m.NoParams, m.PushStatus)
PUSH_MUTE = Method("push.mute", "Mute or unmute one agent for the calling device.", m.PushMuteParams, m.PushStatus)
PUSH_STATUS = Method(
    "push.status", "Say how the calling device is notified.", m.NoParams, m.PushStatus, repeat="harmless"
)
PUSH_TEST = Method("push.test", "Send a test notification, and say how far it got.", m.PushTestParams, list[m.PushTest])
PUSH_WAIT = Method("push.wait", "Wait for a device to confirm a test.", m.PushWaitParams, m.Check, repeat="harmless")
PUSH_CONFIRM = Method("push.confirm", "Say that a test reached the calling device.", m.PushConfirmParams, m.Check)

METHODS = {value.name: value for value in list(globals().values()) if isinstance(value, Method)}
