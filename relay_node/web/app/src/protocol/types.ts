// Generated from protocol/openrpc.json by `npm run types`. Do not edit.

export type ErrorCode =
  | "parse_error"
  | "invalid_request"
  | "method_not_found"
  | "invalid_input"
  | "internal_error"
  | "spawn_invalid_input"
  | "spawn_fork_refused"
  | "spawn_fork_unsupported"
  | "spawn_fork_not_found"
  | "spawn_fork_unavailable"
  | "spawn_agent_name_in_use"
  | "spawn_capacity_exceeded"
  | "spawn_failed"
  | "refused"
  | "not_found"
  | "unavailable"
  | "harness_failed"
  | "pairing_failed"
  | "limit_exceeded"
  | "storage_failed"
  | "merge_conflict"
  | "needs_confirmation"
  | "unreachable"
  | "not_paired"
  | "cannot_start";

export interface Protocol {
  methods: Methods;
  error: ErrorCode;
  event: NumberedEvent;
  held: Held;
  push: PushNotice;
}
export interface Methods {
  "node.describe": {
    params: NoParams;
    result: NodeDescription;
  };
  "node.doctor": {
    params: NoParams;
    result: Check[];
  };
  "node.logs": {
    params: LogParams;
    result: LogLines;
  };
  "node.backup": {
    params: BackupParams;
    result: Backup;
  };
  "node.restore": {
    params: RestoreParams;
    result: Backup;
  };
  "node.status": {
    params: NoParams;
    result: NodeStatus;
  };
  "node.restart": {
    params: NoParamsWithRequestId;
    result: Restarting;
  };
  "caller.describe": {
    params: NoParams;
    result: CallerDescription;
  };
  "caller.narrow": {
    params: NoParams;
    result: CallerDescription;
  };
  spawn: {
    params: SpawnParams;
    result: Spawned;
  };
  "spawn.prepare": {
    params: SpawnParams;
    result: Prepared;
  };
  "spawn.preview": {
    params: SpawnParams;
    result: SpawnPreview;
  };
  "spawn.discard": {
    params: DiscardParams;
    result: Prepared;
  };
  "spawn.progress": {
    params: ProgressParams;
    result: Progress;
  };
  fanout: {
    params: FanoutParams;
    result: AttemptResult[];
  };
  "fanout.prepare": {
    params: PrepareFanoutParams;
    result: Prepared;
  };
  "agent.list": {
    params: NoParams;
    result: Agent[];
  };
  "agent.get": {
    params: AgentParams;
    result: Agent;
  };
  "agent.send": {
    params: SendParams;
    result: Sent;
  };
  "agent.wait": {
    params: WaitParams;
    result: TurnResult;
  };
  "agent.interrupt": {
    params: AgentParamsWithRequestId;
    result: Agent;
  };
  "agent.configure": {
    params: ConfigureParams;
    result: Agent;
  };
  "agent.rename": {
    params: RenameParams;
    result: Agent;
  };
  "agent.clear": {
    params: AgentParamsWithRequestId;
    result: Agent;
  };
  "agent.options": {
    params: AgentParams;
    result: AgentOptions;
  };
  "model.list": {
    params: HarnessParams;
    result: ModelOption[];
  };
  "folder.list": {
    params: NoParams;
    result: string[];
  };
  "agent.pause": {
    params: AgentParamsWithRequestId;
    result: Agent;
  };
  "agent.resume": {
    params: AgentParamsWithRequestId;
    result: Agent;
  };
  "agent.wake": {
    params: AgentParams;
    result: Agent;
  };
  "agent.rewind": {
    params: RewindParams;
    result: Rewound;
  };
  "agent.compact": {
    params: AgentParamsWithRequestId;
    result: Agent;
  };
  "agent.attach": {
    params: AttachParams;
    result: Attached;
  };
  "agent.remove": {
    params: RemoveParams;
    result: Agent;
  };
  "roster.export": {
    params: NoParams;
    result: RosterExport;
  };
  "class.list": {
    params: NoParams;
    result: AgentClass[];
  };
  "class.save": {
    params: SaveClassParams;
    result: AgentClass;
  };
  "class.remove": {
    params: ClassParams;
    result: AgentClass;
  };
  "argument.list": {
    params: NoParams;
    result: ArgumentSet[];
  };
  "layer.get": {
    params: LayerParams;
    result: Layer;
  };
  "layer.write": {
    params: WriteLayerParams;
    result: Layer;
  };
  "identity.whoami": {
    params: WhoamiParams;
    result: Identity;
  };
  "identity.lint": {
    params: LintParams;
    result: Lint;
  };
  "identity.settle": {
    params: SettleParams;
    result: Post;
  };
  "feed.post": {
    params: PostParams;
    result: Post;
  };
  "feed.list": {
    params: FeedParams;
    result: Post[];
  };
  "conversation.list": {
    params: ConversationListParams;
    result: Conversation[];
  };
  "conversation.search": {
    params: SearchParams;
    result: Search;
  };
  "conversation.history": {
    params: HistoryParams;
    result: History;
  };
  "conversation.read": {
    params: ReadParams;
    result: Excerpt;
  };
  "conversation.get": {
    params: SourceParams;
    result: SourceDetails;
  };
  "conversation.tree": {
    params: SourceParams;
    result: Branch[];
  };
  "conversation.export": {
    params: ExportParams;
    result: Export;
  };
  "usage.get": {
    params: UsageParams;
    result: UsageReport;
  };
  "quota.list": {
    params: QuotaParams;
    result: Quota[];
  };
  "agent.go_on": {
    params: GoOnParams;
    result: Agent;
  };
  "worktree.preview": {
    params: IsolationParams;
    result: Isolation;
  };
  "ignored.list": {
    params: IgnoredParams;
    result: IgnoredFiles;
  };
  "ignored.choose": {
    params: ChooseIgnoredParams;
    result: IgnoredChoice;
  };
  "worktree.compare": {
    params: CompareParams;
    result: Comparison[];
  };
  "worktree.diff": {
    params: DiffParams;
    result: Diff;
  };
  "worktree.check": {
    params: CheckParams;
    result: CheckRun[];
  };
  "worktree.merge": {
    params: MergeParams;
    result: Merged;
  };
  "worktree.cancel": {
    params: AgentParamsWithRequestId;
    result: Agent;
  };
  "worktree.undo": {
    params: UndoParams;
    result: Merged;
  };
  "worktree.resolve": {
    params: AgentParamsWithRequestId;
    result: Merged;
  };
  "worktree.removed": {
    params: NoParams;
    result: RemovedFork[];
  };
  "worktree.recover": {
    params: AgentParamsWithRequestId;
    result: Agent;
  };
  "worktree.relocate": {
    params: RelocateParams;
    result: Relocated;
  };
  "travel.describe": {
    params: ProjectParams;
    result: Project;
  };
  "travel.locate": {
    params: LocateParams;
    result: Clone;
  };
  "travel.pack": {
    params: PackParams;
    result: Parcel;
  };
  "travel.read": {
    params: ReadParcelParams;
    result: ParcelPiece;
  };
  "travel.drop": {
    params: ParcelParams;
    result: ParcelPiece;
  };
  "travel.land": {
    params: LandParams;
    result: Spawned;
  };
  "travel.pack_work": {
    params: PackWorkParams;
    result: Parcel;
  };
  "travel.take_work": {
    params: TakeWorkParams;
    result: TakenWork;
  };
  "travel.note_merge": {
    params: NoteMergeParams;
    result: Agent;
  };
  "travel.pack_conflicts": {
    params: AgentParamsWithRequestId;
    result: Parcel;
  };
  "travel.take_conflicts": {
    params: TakeConflictsParams;
    result: Merged;
  };
  "turn.list": {
    params: TurnListParams;
    result: TurnChanges[];
  };
  "changes.list": {
    params: ChangesParams;
    result: Changes;
  };
  "changes.diff": {
    params: PatchParams;
    result: Patch;
  };
  "file.list": {
    params: FileListParams;
    result: FileList;
  };
  "file.read": {
    params: FileReadParams;
    result: FilePiece;
  };
  "command.list": {
    params: CommandListParams;
    result: RunningCommand[];
  };
  "command.stop": {
    params: StopCommandParams;
    result: RunningCommand;
  };
  "upload.begin": {
    params: BeginUploadParams;
    result: Upload;
  };
  "upload.write": {
    params: PieceParams;
    result: Upload;
  };
  "upload.cancel": {
    params: UploadParams;
    result: Upload;
  };
  "agent.revert": {
    params: RevertParams;
    result: Reverted;
  };
  "agent.unrevert": {
    params: UnrevertParams;
    result: Reverted;
  };
  "git.commit": {
    params: CommitParams;
    result: Committed;
  };
  "git.draft": {
    params: DraftParams;
    result: Sent;
  };
  "git.push": {
    params: GitPushParams;
    result: GitPushed;
  };
  "git.pull_request": {
    params: PullRequestParams;
    result: PullRequest;
  };
  "approval.list": {
    params: NoParams;
    result: Approval[];
  };
  "approval.answer": {
    params: AnswerParams;
    result: Approval;
  };
  "terminal.list": {
    params: NoParams;
    result: Agent[];
  };
  "terminal.status": {
    params: NoParams;
    result: Sharing;
  };
  "terminal.install": {
    params: NoParamsWithRequestId;
    result: Sharing;
  };
  "terminal.uninstall": {
    params: NoParamsWithRequestId;
    result: Sharing;
  };
  "events.subscribe": {
    params: SubscribeParams;
    result: Subscribed;
  };
  "fork_request.list": {
    params: NoParams;
    result: ForkRequest[];
  };
  "fork_request.answer": {
    params: ForkAnswerParams;
    result: ForkRequest;
  };
  "fork_request.report": {
    params: ForkReportParams;
    result: ForkRequest;
  };
  "device.invite": {
    params: InviteParams;
    result: Invitation;
  };
  "device.pair": {
    params: PairParams;
    result: Device;
  };
  "device.list": {
    params: NoParams;
    result: Device[];
  };
  "device.rename": {
    params: RenameDeviceParams;
    result: Device;
  };
  "device.revoke": {
    params: DeviceParams;
    result: Device;
  };
  "workspace.join": {
    params: JoinParams;
    result: Membership;
  };
  "workspace.leave": {
    params: NoParamsWithRequestId;
    result: Membership;
  };
  "workspace.status": {
    params: NoParams;
    result: Membership;
  };
  "workspace.share": {
    params: ShareParams;
    result: Membership;
  };
  "push.subscribe": {
    params: PushSubscribeParams;
    result: PushStatus;
  };
  "push.unsubscribe": {
    params: NoParamsWithRequestId;
    result: PushStatus;
  };
  "push.mute": {
    params: PushMuteParams;
    result: PushStatus;
  };
  "push.status": {
    params: NoParams;
    result: PushStatus;
  };
  "push.test": {
    params: PushTestParams;
    result: PushTest[];
  };
  "push.wait": {
    params: PushWaitParams;
    result: Check;
  };
  "push.confirm": {
    params: PushConfirmParams;
    result: Check;
  };
}
/**
 * The method takes no parameters.
 */
export interface NoParams {}
/**
 * `abilities` has, for each harness, which of `history`, `fork`, `branches`, `terminal` and `compact` it offers.
 *
 * `shares_terminals` says whether `terminal.install` has been called. A node that leaves it out has no such method.
 * `started_at` differs after each restart. A node that leaves it out has neither `node.restart` nor `node.status`.
 * `harnesses` are those that can be started, each with what it lacks of `fork`, `images`, `models` and `levels`.
 * Without `fork`, its forks are `retold`, if its abilities have them at all.
 * Without `levels`, it counts as `full`. `labels` are the harnesses' names for people.
 */
export interface NodeDescription {
  name: string;
  version: string;
  machine_id: string;
  capabilities: Capability[];
  permission_ceiling?: "ask" | "edit" | "full" | "read-only";
  default_permissions?: "ask" | "edit" | "full" | "read-only";
  user_home?: string | null;
  abilities?: {
    [k: string]: string[];
  } | null;
  shares_terminals?: boolean | null;
  started_at?: number | null;
  harnesses?: {
    [k: string]: string[];
  } | null;
  labels?: {
    [k: string]: string;
  } | null;
}
export interface Capability {
  name: string;
  kind: string;
  metadata: {};
}
/**
 * One finding of `doctor`. `advice` says what to do next.
 */
export interface Check {
  name: string;
  status: "ok" | "problem" | "warning";
  detail: string;
  advice?: string | null;
}
/**
 * The newest `limit` lines, of those that follow the cursor `after` if one is given.
 */
export interface LogParams {
  after?: string | null;
  limit?: number;
}
export interface LogLines {
  lines: string[];
  cursor: string;
}
/**
 * Only a caller on the computer may choose the file. By default it goes in the home's `backups` folder.
 */
export interface BackupParams {
  path?: string | null;
  request_id?: string | null;
}
/**
 * A file on the computer.
 */
export interface Backup {
  path: string;
  created_at: number;
  agents: number;
  devices: number;
  warnings?: Notice[];
}
/**
 * Something that the caller should know, although the request succeeded.
 */
export interface Notice {
  code: string;
  message: string;
}
export interface RestoreParams {
  path: string;
  request_id?: string | null;
}
/**
 * What a restart would bring: the code on disk, or the settings there, are not those that run.
 *
 * `problem` says why the last restart was refused, until either changes again.
 */
export interface NodeStatus {
  new_code: boolean;
  new_settings: boolean;
  problem?: string | null;
}
/**
 * The method takes no parameters.
 */
export interface NoParamsWithRequestId {
  request_id?: string | null;
}
/**
 * The code on disk, of `version`, has checked itself, and the node is about to become it.
 *
 * That is done once `node.describe` gives another `started_at`.
 */
export interface Restarting {
  version: string;
  started_at: number;
}
/**
 * `id` is a device's or an agent's, or `local` for the owner at the computer.
 *
 * An owner that is `in_terminal` was started by a shared terminal's harness, so it may be a model that is calling.
 */
export interface CallerDescription {
  role: "agent" | "owner" | "stranger" | "viewer" | "workspace";
  id: string;
  name: string;
  in_terminal?: boolean;
}
/**
 * Start an agent: new (`cli` and `cwd`), forked (`fork_from`), on a closed conversation (`adopt`), or a `clone`.
 *
 * `fork_branch` picks a branch of the source that was left. `compact` compacts the agent before its task.
 * `fork_into` converts a fork for another harness; `model`, `effort` and `arguments` are then that one's.
 * `worktree` gives it a copy of the folder's files, in a git worktree that the node makes.
 * `role` makes a fork a specialist. A clone gets its source's settings and no memory; in the `profile` mode, also its
 * own instructions and skills. What is given here comes before what `agent_class` says, and that before the source.
 * An empty `agent_class` or `group` means none. With `start` false, the agent is made paused.
 */
export interface SpawnParams {
  name?: string | null;
  cli?: string | null;
  task?: string | null;
  cwd?: string | null;
  model?: string | null;
  effort?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  fork_from?: string | null;
  fork_before?: string | null;
  adopt?: string | null;
  worktree?: boolean | null;
  request_id?: string | null;
  fork_branch?: string | null;
  compact?: boolean | null;
  clone?: string | null;
  clone_mode?: ("fresh" | "profile") | null;
  role?: string | null;
  agent_class?: string | null;
  group?: string | null;
  arguments?: string[] | null;
  directories?: string[] | null;
  persistent?: boolean | null;
  start?: boolean | null;
  fork_into?: string | null;
  attachments?: Attachment[] | null;
}
/**
 * A complete upload of up to 50 MB, which the request spends. The agent gets it under a safe form of `name`.
 */
export interface Attachment {
  upload: string;
  name: string;
}
/**
 * `draft` is the text of the `fork_before` message. One made with `start` false is not `ready`.
 *
 * `message_id` is that of its task, for `agent.wait`.
 */
export interface Spawned {
  spawned: boolean;
  ready: boolean;
  id: string;
  name: string;
  node: string;
  cli: string;
  session_id: string;
  cwd: string;
  forked_from: Origin | null;
  draft: string | null;
  warnings: Notice[];
  model?: string | null;
  effort?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  worktree?: Worktree | null;
  identity?: string | null;
  home?: string | null;
  specialty?: Specialty | null;
  message_id?: string | null;
}
/**
 * What an agent was forked from. `agent_id` is null if the source was not on the roster.
 *
 * It has a `title` if people know it by other words than `name`, which may be the start of an id.
 * `node` is the name of its computer, if that is another.
 * `converted_from` is its harness, if the fork runs in another.
 * A fork that is `retold` was given its history as one message, since its harness could not make it.
 */
export interface Origin {
  agent_id: string | null;
  name: string;
  session_id: string;
  title?: string | null;
  node?: string | null;
  converted_from?: string | null;
  retold?: boolean;
}
/**
 * An isolated fork's own folder. It is a copy of the folder `source`, and `port` is kept free for it.
 *
 * The forks of one fan-out share a `fanout`. `merge_waiting` says that it will be merged once nobody works there or
 * in its source, and `merge_problem` why a merge that waited did not happen. `merge_at_prompt` has the terminals
 * that wait on a prompt, while only they hold it up. One that `came_from` another computer is merged there, and its
 * `source` is the clone that it is a worktree of.
 */
export interface Worktree {
  path: string;
  branch: string;
  source: string;
  port: number;
  fanout?: string | null;
  merge_waiting?: boolean;
  merge_problem?: string | null;
  merge_at_prompt?: WaitingTerminal[];
  came_from?: Homeland | null;
}
/**
 * A conversation that waits on a prompt in a terminal. `name` is its agent's, its title, or the start of its id.
 *
 * `title` is what people know it by.
 */
export interface WaitingTerminal {
  name: string;
  cli: string;
  session_id: string;
  agent_id: string | null;
  title?: string | null;
}
/**
 * The computer that a fork was carried from, by its name and its `address`, and the `folder` there.
 *
 * That computer knows the fork's work as `trip`.
 */
export interface Homeland {
  node: string;
  address: string;
  folder: string;
  trip: string;
}
/**
 * The `role` that a specialist took over from its source, and the folder of knowledge that both share.
 *
 * `heads_up` is for the owner to paste into a source that is in a terminal. Any other source is sent it.
 */
export interface Specialty {
  role: string;
  shared: string;
  heads_up?: string | null;
}
/**
 * `reason` says why nothing was started. The `spawn` works all the same.
 */
export interface Prepared {
  prepared: boolean;
  reason?: string | null;
}
/**
 * What a spawn would be given and would warn of, as far as is known before anything starts.
 */
export interface SpawnPreview {
  cli: string;
  permissions: "ask" | "edit" | "full" | "read-only";
  warnings: Notice[];
}
/**
 * `fork_from` is spelt as it was when preparing.
 */
export interface DiscardParams {
  fork_from: string;
}
export interface ProgressParams {
  request_id: string;
}
/**
 * How far a spawn is. `message` says it in a sentence.
 */
export interface Progress {
  step: "briefing" | "compacting" | "copying" | "finding" | "setting_up" | "starting";
  message: string;
}
/**
 * Two to eight isolated forks from one point of a conversation and its files. `task` is for those with none.
 *
 * A device that carries some attempts to other computers makes up the `fanout` that all share. One may then be left.
 * Each attempt gets the `attachments`, which are spent once all have started.
 */
export interface FanoutParams {
  fork_from: string;
  /**
   * @minItems 1
   * @maxItems 8
   */
  attempts: Attempt[];
  fork_before?: string | null;
  fork_branch?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  request_id?: string | null;
  task?: string;
  fanout?: string | null;
  attachments?: Attachment[] | null;
}
/**
 * `fork_into` is its harness, of which `model` and `effort` then are. `number` is for its name, and is its place
 * in the list unless others run on other computers.
 */
export interface Attempt {
  task?: string;
  name?: string | null;
  model?: string | null;
  effort?: string | null;
  fork_into?: string | null;
  number?: number | null;
}
/**
 * One of the two is null.
 */
export interface AttemptResult {
  agent: Spawned | null;
  error: AttemptError | null;
}
export interface AttemptError {
  code: string;
  message: string;
  data: {};
}
/**
 * Tasks may be missing.
 */
export interface PrepareFanoutParams {
  fork_from: string;
  /**
   * @minItems 1
   * @maxItems 8
   */
  attempts: Attempt[];
  fork_before?: string | null;
  fork_branch?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  request_id?: string | null;
  task?: string;
  fanout?: string | null;
  attachments?: Attachment[] | null;
}
/**
 * An entry on the roster. `problem` says why it failed, is out of quota or was cut off.
 *
 * `unsent` counts the acknowledged messages that its harness has not taken yet. `home` is its own folder.
 * `arguments` names sets in the computer's settings. One that is not `persistent` begins a new conversation after a
 * pause or a restart of the node. `permissions` is the level that holds now; `pending_permissions` was chosen, and
 * holds once the running turn has ended. `background` names the work that goes on between turns. `abilities` are
 * its harness's, as in `node.describe`. One that nobody has named has its conversation's title or first words for a
 * `title`. `mail_waiting` counts the mail that it gets once it is resumed, or is back from a terminal. One that
 * ran out of quota is told to go on at `goes_on_at`.
 *
 * One that is `attached` has a `terminal` while that is shared. So has every entry of `terminal.list`, whose `name` is
 * its conversation's title or first words, and whose `id` stays the same from one conversation to the next.
 */
export interface Agent {
  id: string;
  name: string;
  node: string;
  cli: string;
  session_id: string | null;
  cwd: string;
  state:
    | "asleep"
    | "attached"
    | "cut_off"
    | "failed"
    | "idle"
    | "needs_you"
    | "out_of_quota"
    | "paused"
    | "starting"
    | "working";
  forked_from: Origin | null;
  model: string | null;
  effort: string | null;
  permissions: "ask" | "edit" | "full" | "read-only";
  problem: string | null;
  last_words: string;
  created_at: number;
  updated_at: number;
  unsent?: number;
  worktree?: Worktree | null;
  identity?: string | null;
  identity_state?: "confirmed" | "flagged" | "unconfirmed";
  home?: string | null;
  group?: string | null;
  agent_class?: string | null;
  arguments?: string[];
  directories?: string[];
  persistent?: boolean;
  specialty?: Specialty | null;
  subagents?: Subagent[];
  pending_permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  background?: string[];
  abilities?: string[] | null;
  terminal?: Terminal | null;
  title?: string | null;
  mail_waiting?: number;
  goes_on_at?: number | null;
  fork_requests?: OpenForkRequest[];
}
/**
 * A helper that a session started. Its `identity` is its parent's, a slash and its task.
 */
export interface Subagent {
  identity: string;
  task: string;
  working: boolean;
}
/**
 * A session in the person's own terminal, which is shared. `mode` is the harness's own word for its level.
 *
 * Its approvals can always be answered. `abilities` has those of `send`, `images` and `interrupt` that work too.
 * `takes_no_message` says why it takes none now, and what to do about that.
 */
export interface Terminal {
  state: "idle" | "needs_you" | "working";
  permissions: "ask" | "edit" | "full" | "read-only";
  mode?: string | null;
  abilities?: string[];
  takes_no_message?: string | null;
}
/**
 * One that no longer `waits` for the owner has a fork on another computer whose result a device must bring.
 */
export interface OpenForkRequest {
  id: string;
  waits: boolean;
}
/**
 * `agent` is a name or an id. To get, send, wait or interrupt, it may be a shared terminal's id, title or
 * conversation id.
 */
export interface AgentParams {
  agent: string;
}
/**
 * For each of the `attachments`, the text gets a last line: `Attached file: PATH`.
 */
export interface SendParams {
  agent: string;
  text: string;
  /**
   * @maxItems 8
   */
  images?: Image[];
  request_id?: string | null;
  /**
   * @maxItems 20
   */
  attachments?: Attachment[];
}
/**
 * `data` is base64.
 */
export interface Image {
  media_type: "image/gif" | "image/jpeg" | "image/png" | "image/webp";
  data: string;
}
/**
 * `message_id` is the id that the message has in the history. A terminal gives it its own, with this `joined`.
 *
 * After a terminal has closed, `agent_id` is of the agent that carries its conversation on.
 */
export interface Sent {
  agent_id: string;
  message_id: string;
}
/**
 * With `message_id`, it is the turn that deals with that message, whenever that is or was.
 */
export interface WaitParams {
  agent: string;
  message_id?: string | null;
}
export interface TurnResult {
  outcome: "completed" | "cut_off" | "failed" | "interrupted" | "out_of_quota";
  reply: string;
  problem?: string | null;
}
/**
 * `agent` is a name or an id. To get, send, wait or interrupt, it may be a shared terminal's id, title or
 * conversation id.
 */
export interface AgentParamsWithRequestId {
  agent: string;
  request_id?: string | null;
}
/**
 * What is left out stays as it is. An empty `group` or `agent_class` means none.
 *
 * A class gives an agent that exists only its instructions and skills.
 */
export interface ConfigureParams {
  agent: string;
  model?: string | null;
  effort?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  group?: string | null;
  agent_class?: string | null;
  arguments?: string[] | null;
  directories?: string[] | null;
  persistent?: boolean | null;
  request_id?: string | null;
}
export interface RenameParams {
  agent: string;
  name: string;
  request_id?: string | null;
}
/**
 * What an agent's harness offers.
 */
export interface AgentOptions {
  models: ModelOption[];
  commands: SlashCommand[];
}
/**
 * If `id` is an alias, `resolves_to` is the model that it stands for.
 */
export interface ModelOption {
  id: string;
  name: string;
  description: string;
  efforts: string[];
  resolves_to?: string | null;
}
export interface SlashCommand {
  name: string;
  description: string;
}
export interface HarnessParams {
  cli: string;
}
/**
 * Go on from just `before` a user message, or from the end of a `branch` that was left, or from a message on it.
 */
export interface RewindParams {
  agent: string;
  before?: string | null;
  branch?: string | null;
  request_id?: string | null;
}
/**
 * `draft` is the text of the `before` message.
 */
export interface Rewound {
  agent: Agent;
  draft: string | null;
  warnings: Notice[];
}
/**
 * With `tmux`, the node opens a window. Without it, the calling process is to become the answer's command.
 *
 * `tmux_client` is the caller's own $TMUX, for a window beside it. Only a caller on the computer can give that, or
 * leave `tmux` out.
 */
export interface AttachParams {
  agent: string;
  tmux?: boolean;
  tmux_client?: string | null;
  request_id?: string | null;
}
/**
 * `argv` runs in the agent's folder. In `environment`, null takes a variable away. `window` is a tmux target.
 */
export interface Attached {
  agent: Agent;
  argv: string[];
  environment: {
    [k: string]: string | null;
  };
  window: string | null;
}
/**
 * An isolated fork with unmerged work is removed only with `discard`.
 *
 * `mark` is from that refusal or from a comparison. If the fork's work has moved on since, nothing is removed.
 */
export interface RemoveParams {
  agent: string;
  discard?: boolean;
  mark?: string | null;
  request_id?: string | null;
}
/**
 * Set-up, and no conversation. `layers` leaves out the empty ones.
 */
export interface RosterExport {
  node: string;
  exported_at: number;
  agents: Agent[];
  classes: AgentClass[];
  layers: Layer[];
}
/**
 * The settings that its agents start with.
 */
export interface AgentClass {
  name: string;
  description?: string;
  cli?: string | null;
  cwd?: string | null;
  model?: string | null;
  effort?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  arguments?: string[] | null;
  directories?: string[] | null;
  persistent?: boolean | null;
  worktree?: boolean | null;
  mark?: string | null;
}
/**
 * What `folder` holds in AGENTS.md and .agents/skills. A skill can run commands, so no device can add one.
 */
export interface Layer {
  kind: "class" | "common" | "instance";
  name: string | null;
  folder: string;
  instructions: string;
  skills: Skill[];
  mark?: string | null;
}
/**
 * `path` is its SKILL.md.
 */
export interface Skill {
  name: string;
  description: string;
  path: string;
}
/**
 * All of a class's settings, in place of any that it had. What is left out is left to each agent.
 *
 * With the `mark` of the class that was shown, a class that has changed since is not saved over: that is
 * `needs_confirmation`, with the reason `changed` and the present class, or null, as `agent_class`.
 */
export interface SaveClassParams {
  name: string;
  description?: string;
  cli?: string | null;
  cwd?: string | null;
  model?: string | null;
  effort?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  arguments?: string[] | null;
  directories?: string[] | null;
  persistent?: boolean | null;
  worktree?: boolean | null;
  mark?: string | null;
  request_id?: string | null;
}
export interface ClassParams {
  name: string;
  request_id?: string | null;
}
/**
 * Custom arguments for a harness, which only the computer's settings can define.
 */
export interface ArgumentSet {
  cli: string;
  name: string;
}
/**
 * An `agent`'s own layer, or an `agent_class`'s, or with neither the common one.
 */
export interface LayerParams {
  agent?: string | null;
  agent_class?: string | null;
}
/**
 * With the `mark` of the layer that was shown, instructions that have changed since are not written over.
 *
 * That is `needs_confirmation`, with the reason `changed` and the present `layer`.
 */
export interface WriteLayerParams {
  agent?: string | null;
  agent_class?: string | null;
  instructions: string;
  mark?: string | null;
  request_id?: string | null;
}
/**
 * `session_id` tells apart the conversations of a terminal's harness that holds several in one process.
 */
export interface WhoamiParams {
  task?: string | null;
  session_id?: string | null;
}
export interface Identity {
  identity: string;
}
/**
 * It reads the last `days` of the feed and of `folder`, or else of every folder that a session has worked in.
 */
export interface LintParams {
  folder?: string | null;
  days?: number;
}
/**
 * `checked` counts the writes that name an identity. `warnings` says what could not be read.
 */
export interface Lint {
  findings: Finding[];
  checked: number;
  warnings: Notice[];
}
/**
 * A `phantom` had no session in the 30 minutes before it wrote. `two_identities` is one process with two names.
 *
 * `evidence` has the newest few of `count` writes.
 */
export interface Finding {
  kind: "phantom" | "two_identities";
  identity: string;
  likely_parent: string | null;
  message: string;
  count: number;
  evidence: Evidence[];
}
/**
 * `place` is a post's id, a file and line, a commit or a worktree's path.
 */
export interface Evidence {
  kind: "commit" | "feed" | "fleet_feed" | "worktree";
  place: string;
  author: string;
  at: number;
  text: string;
}
/**
 * `fold` puts an identity's work under `parent`, by default the likely one. `accept` retires the name.
 */
export interface SettleParams {
  folder?: string | null;
  days?: number;
  identity: string;
  remedy: "accept" | "fold";
  parent?: string | null;
  request_id?: string | null;
}
/**
 * `writer` is the identity that the node saw write it, or `owner`, or `relay-node`.
 *
 * A `fold` or an `accept` settles what was written until then as `subject`. A `notice` is the node's own, and needs
 * the owner if it has a `subject`, which is then an agent's id.
 */
export interface Post {
  id: number;
  at: number;
  kind: "accept" | "fold" | "notice" | "post";
  author: string;
  writer: string;
  text: string;
  subject?: string | null;
}
/**
 * `author` is only a claim. The feed keeps it beside the writer that the node saw.
 */
export interface PostParams {
  task?: string | null;
  session_id?: string | null;
  text: string;
  author?: string | null;
  request_id?: string | null;
}
/**
 * The newest `limit` posts, or those that precede the post `before`.
 */
export interface FeedParams {
  limit?: number;
  before?: number | null;
}
/**
 * `search` is looked for as by `conversation.search`.
 *
 * Only a search lists the conversations of isolated forks that were removed.
 */
export interface ConversationListParams {
  limit?: number;
  search?: string;
}
/**
 * A conversation that is not on the roster. `name` is its title and `preview` its first prompt.
 *
 * One that is open in a terminal has an `identity`, and a `terminal_id` if that is shared. One that `carries_on` was
 * in a shared terminal: `agent.send` makes it an agent. With `folder_missing`, it can be read, but not forked or
 * adopted.
 */
export interface Conversation {
  id: string;
  name: string | null;
  node: string;
  cli: string;
  session_id: string;
  cwd: string;
  state: "closed" | "idle" | "needs_you" | "open" | "unknown" | "working";
  preview: string;
  last_words: string;
  updated_at: number;
  identity?: string | null;
  subagents?: Subagent[];
  terminal_id?: string | null;
  carries_on?: boolean;
  folder_missing?: boolean;
}
/**
 * A conversation is found if it has all the `words`, as parts of words too, in any case and with any accents.
 *
 * Its messages, title, folder and id count, and an agent's name. If much is not yet indexed, the node waits up to
 * `wait` seconds for that.
 */
export interface SearchParams {
  words: string;
  limit?: number;
  wait?: number;
}
/**
 * One hit for each source: live ones first, then the newest. `index` is null if the settings turn that off.
 */
export interface Search {
  hits: Hit[];
  index: IndexProgress | null;
}
/**
 * `source` and `branch` are for `conversation.history` and for a fork. `branch` is null unless it was left.
 *
 * With no `match`, the words are not in its messages. An agent that has said nothing has no `conversation`.
 */
export interface Hit {
  source: string;
  branch: string | null;
  title: string;
  agent_id: string | null;
  conversation: Conversation | null;
  match: Match | null;
}
/**
 * The message `id` has the words. `parts` make up its `sentence`, and every second one is a match.
 *
 * A fork keeps a reply, and gives a prompt back as its draft, with this `fork_before`; null is the tip. A fork's
 * `inherited` message is also its source's.
 */
export interface Match {
  id: string;
  role: string;
  at: number | null;
  sentence: string;
  parts: string[];
  fork_before: string | null;
  inherited: boolean;
}
/**
 * How many of the transcripts have been read. With a `problem`, it is not going on.
 */
export interface IndexProgress {
  done: number;
  total: number;
  problem?: string | null;
}
/**
 * The newest `limit` messages, or those that precede the message `before`.
 */
export interface HistoryParams {
  source: string;
  limit?: number;
  before?: string | null;
  tools?: boolean;
  branch?: string | null;
}
/**
 * A page of messages, oldest first. In a fork, all that precedes the newest `brief` is inherited.
 *
 * `streaming` is the reply being written. The page holds what every event up to `cursor` told. The last
 * `unread` messages steer a running turn and have not been read yet, so what the agent says meanwhile precedes them.
 */
export interface History {
  messages: Message[];
  more: boolean;
  streaming: string;
  cursor: number;
  unread?: number;
}
/**
 * One entry of a history.
 *
 * A `brief` is what the node told a fork about itself, and a `note` is a remark by the harness. A `tool` entry has
 * one line in `text` and the rest in `tool`. `forkable` says that `id` works as `fork_before`.
 * `conversation.read` gives the rest of one that is `shortened`. A harness may save several waiting messages as one:
 * `joined` has the ids of the others. A `user` entry that is not the owner's has a `sender`: `@` and the name of the
 * agent whose mail it is, `NAME through Agent Relay`, or `relay-node`.
 *
 * `kind` says what a note is; take one that you do not know for a plain note. `compacted` and `interrupted` mark a
 * place. `failed` is why a turn failed, and `answered` holds questions with their answers. `output` is what a command
 * of the person's printed, often Markdown. `notice` is anything else that the harness, a hook or an extension tells
 * the person, and `background` says that work in the background has ended. `instructions`, `narrowed` and `node` are
 * from the node: it gave new instructions, took permissions back, or said something else.
 */
export interface Message {
  id: string;
  role: "assistant" | "brief" | "note" | "tool" | "user";
  text: string;
  forkable?: boolean;
  at?: number | null;
  tool?: ToolCall | null;
  images?: number;
  shortened?: boolean;
  joined?: string[];
  sender?: string | null;
  kind?: string | null;
}
/**
 * `input` is the command or the arguments; `diff` is a unified diff if the tool edits files.
 */
export interface ToolCall {
  name: string;
  status: "done" | "failed" | "running";
  input?: string;
  output?: string;
  diff?: string | null;
}
/**
 * One part of the message `id`, from the character `offset` on. All but `text` are a tool call's.
 */
export interface ReadParams {
  source: string;
  branch?: string | null;
  id: string;
  part?: "diff" | "input" | "output" | "text";
  offset?: number;
}
/**
 * `next_offset` is null at the end.
 */
export interface Excerpt {
  text: string;
  next_offset: number | null;
}
/**
 * `source` is as `fork_from`. `branch` is one of its own in `conversation.tree`, by default the active one.
 */
export interface SourceParams {
  source: string;
  branch?: string | null;
}
/**
 * What a fork would start with. The token counts are null where the harness has not recorded them.
 *
 * `unfinished` is the request that the source is in the middle of. `title` is what people know it by. A fork gets
 * `permissions` and `model` unless it is given others.
 */
export interface SourceDetails {
  name: string;
  cli: string;
  cwd: string;
  agent_id: string | null;
  session_id: string | null;
  context_tokens: number | null;
  context_window: number | null;
  unfinished: string | null;
  title?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  model?: string | null;
}
/**
 * One line of talk in a family of conversations. It grew out of the branch `parent`.
 *
 * It belongs to `source`, an agent's id or else a conversation's, which goes on in its `active` branch. A `fork` is a
 * new agent's first branch, and a `rewind` is a later one. `opening` is the first prompt that is the branch's own.
 * `title` is what people know its source by.
 */
export interface Branch {
  id: string;
  parent: string | null;
  kind: "fork" | "rewind" | "start";
  source: string;
  name: string;
  agent_id: string | null;
  active: boolean;
  opening: string;
  last_words: string;
  updated_at: number;
  title?: string | null;
}
/**
 * `tools` adds tool calls, with their output and file contents. `preview` only counts.
 *
 * The file goes in the node's `exports` folder, unless a caller on the computer gives a `path` that is not in use.
 */
export interface ExportParams {
  source: string;
  branch?: string | null;
  tools?: boolean;
  preview?: boolean;
  path?: string | null;
  request_id?: string | null;
}
/**
 * What a conversation holds, and the file on the computer, which is null for a preview.
 *
 * `tool_characters` counts the tool calls' input, output and diffs. Images are never exported.
 */
export interface Export {
  name: string;
  path: string | null;
  messages: number;
  tool_calls: number;
  file_changes: number;
  tool_characters: number;
  images: number;
}
/**
 * Today and the days before it, by the computer's clock. `wait` is as for a search.
 */
export interface UsageParams {
  days?: number;
  limit?: number;
  wait?: number;
}
/**
 * Each list adds up to the `total`. `days` are newest first, and the others largest first.
 *
 * `agents` also has the conversations of terminals. Those past the `limit` are one entry, whose `id` is empty.
 */
export interface UsageReport {
  total: Usage;
  days: UsageShare[];
  agents: UsageShare[];
  harnesses: UsageShare[];
  models: UsageShare[];
  index: IndexProgress;
}
/**
 * Tokens, summed over model requests. `cached` are among the `input`.
 */
export interface Usage {
  input?: number;
  cached?: number;
  output?: number;
}
/**
 * `id` is a day as in 2026-01-31, a harness, a model, or an agent's or else a conversation's id.
 */
export interface UsageShare {
  id: string;
  name: string;
  tokens: Usage;
  cli?: string | null;
}
/**
 * With `ask`, a harness that has not reported for some minutes is started and asked. That calls no model.
 */
export interface QuotaParams {
  ask?: boolean;
}
/**
 * The fullest window comes first. Those that have been reset since are left out.
 */
export interface Quota {
  cli: string;
  windows: QuotaWindow[];
}
/**
 * One limit, such as that of `5 hours`, as the harness reported it `at` some time.
 */
export interface QuotaWindow {
  name: string;
  used_percent: number | null;
  resets_at: number | null;
  at: number;
}
/**
 * `at` is needed only if the harness has not said when its quota resets. `cancel` calls it off.
 */
export interface GoOnParams {
  agent: string;
  at?: number | null;
  cancel?: boolean;
  request_id?: string | null;
}
/**
 * As `fork_from` and `fork_before`.
 */
export interface IsolationParams {
  source: string;
  before?: string | null;
}
/**
 * What an isolated fork would get. `problem` says why there can be none; `setup` is the command that would run.
 */
export interface Isolation {
  problem: string | null;
  has_checkpoint?: boolean;
  setup?: string | null;
}
/**
 * `source` is an agent or a conversation that works in the project.
 */
export interface IgnoredParams {
  source: string;
}
/**
 * `files` has the first 200 of `count`: what is copied and settings first. Until `chosen`, clients offer them.
 */
export interface IgnoredFiles {
  project: string;
  chosen: boolean;
  files: IgnoredFile[];
  count: number;
}
/**
 * A file, or a folder if `path` ends with a slash. `size` is in bytes; with `more`, counting stopped there.
 *
 * `settings` says that it looks like settings. It is `copied` to isolated forks, and `always` if `.worktreeinclude`
 * asks for that. `points_at_source` is a file in it that names the source's folder, as it still would in a copy.
 */
export interface IgnoredFile {
  path: string;
  size: number;
  more?: boolean;
  settings?: boolean;
  copied?: boolean;
  always?: boolean;
  points_at_source?: string | null;
}
/**
 * Paths are from the top of the repository. One that is in neither list stays as it was.
 */
export interface ChooseIgnoredParams {
  source: string;
  /**
   * @maxItems 1000
   */
  copy?: string[];
  /**
   * @maxItems 1000
   */
  leave?: string[];
  request_id?: string | null;
}
/**
 * All that is now copied, besides what `.worktreeinclude` asks for.
 */
export interface IgnoredChoice {
  copied: string[];
}
/**
 * Each is an isolated fork, a worktree's `fanout`, or a source that stands for all of its isolated forks.
 */
export interface CompareParams {
  /**
   * @minItems 1
   * @maxItems 32
   */
  agents: string[];
}
/**
 * One fork since its fork point. `files` has the first 500 of `file_count`; `problem` says why it has none.
 *
 * It is `unmerged` if removing it could lose work, and `at_stake` says which. `merged` says that it has a merge to
 * undo. `mark` changes with its work, and is for `agent.remove`.
 */
export interface Comparison {
  agent: Agent;
  task: string;
  last_answer: string;
  files: FileChange[];
  file_count: number;
  added: number;
  removed: number;
  unmerged: boolean;
  merged: boolean;
  usage: Usage;
  seconds: number;
  checks: CheckRun[];
  problem?: string | null;
  at_stake?: string | null;
  mark?: string | null;
  missing?: MissingFolder | null;
}
/**
 * `path` is from the top of the repository. The counts are of lines, and null for a binary file.
 */
export interface FileChange {
  path: string;
  status: "added" | "changed" | "deleted";
  added: number | null;
  removed: number | null;
}
/**
 * `output` is the end of what it printed. It is `stale` if the files have changed since.
 */
export interface CheckRun {
  name: string;
  command: string;
  outcome: "failed" | "not_run" | "passed" | "running" | "timed_out";
  seconds?: number;
  output?: string;
  stale?: boolean;
}
/**
 * `worktree.relocate` says where it is now. `moved_to` is the node's guess.
 */
export interface MissingFolder {
  folder: string;
  moved_to: string | null;
}
/**
 * `of` is what the `fork` has changed since its fork point, or what a `merge` or an `undo` would change now.
 */
export interface DiffParams {
  agent: string;
  path?: string | null;
  of?: "fork" | "merge" | "undo";
}
/**
 * A unified diff. If it is `shortened`, ask for one `path` at a time.
 */
export interface Diff {
  text: string;
  shortened: boolean;
}
/**
 * `name` is one of the project's checks in the computer's settings. By default all of them run.
 */
export interface CheckParams {
  agent: string;
  name?: string | null;
  request_id?: string | null;
}
/**
 * `preview` changes nothing. `wait` waits for a working source or fork, where otherwise the merge is refused.
 *
 * `later` answers at once, and leaves the waiting to the node. `confirm` is a preview's `confirmation`, and allows
 * the `guarded` files as they were then. With a preview's `mark`, the merge changes just what that showed, or nothing.
 * `despite_prompts` goes ahead although terminals wait on a prompt, and never while one works.
 */
export interface MergeParams {
  agent: string;
  preview?: boolean;
  wait?: boolean;
  confirm?: string | null;
  request_id?: string | null;
  mark?: string | null;
  later?: boolean;
  despite_prompts?: boolean;
}
/**
 * What changes in the folder `into`. `files` has the first 500 of `file_count`.
 *
 * `guarded` are harness settings and hooks among them. Only a preview has `conflicts`. `overrides` had a conflict
 * with no lines to mark, and the fork's version wins. `lacking` were merged before, and the source has lost that
 * since. A merge with nothing new brings those back, and is `again`. One that is `waiting` has not happened yet.
 */
export interface Merged {
  agent: string;
  into: string;
  files: FileChange[];
  file_count: number;
  guarded?: string[];
  confirmation?: string | null;
  conflicts?: string[];
  overrides?: string[];
  mark?: string | null;
  lacking?: string[];
  again?: boolean;
  waiting?: boolean;
}
/**
 * `agent` may also be a fork that was removed and can still be recovered. The rest is as for a merge.
 */
export interface UndoParams {
  agent: string;
  request_id?: string | null;
  preview?: boolean;
  mark?: string | null;
  despite_prompts?: boolean;
}
/**
 * It can be recovered until `expires_at`. `unmerged` says that it had work of its own.
 */
export interface RemovedFork {
  id: string;
  name: string;
  source: string;
  removed_at: number;
  expires_at: number;
  unmerged: boolean;
  merged: boolean;
}
/**
 * `folder` is where the fork's source, or its own folder, is now. `agent` may also be a fork that was removed.
 */
export interface RelocateParams {
  agent: string;
  folder: string;
  request_id?: string | null;
}
/**
 * All agents and forks that knew the folder `old` now know it as `new`.
 */
export interface Relocated {
  old: string;
  new: string;
}
export interface ProjectParams {
  source: string;
}
/**
 * `commits` are its root commits and some later ones. They are null if the source works in no repository.
 */
export interface Project {
  cli: string;
  commits: string[] | null;
}
/**
 * `commits` and `cli` are a `Project`'s, or `cli` is the harness to convert into. `cwd` names the clone.
 */
export interface LocateParams {
  cli: string;
  commits?: string[] | null;
  cwd?: string | null;
}
/**
 * With no `folder` there is none, and the repository is sent. It `has` these commits and git `filters`.
 */
export interface Clone {
  folder: string | null;
  has?: string[];
  filters?: string[];
}
/**
 * Of `fork`, only the source, the point and the harness count. `has` and `filters` are the `Clone`'s.
 *
 * `ignored` are the ignored files and folders that travel too, from the top of the repository. A source in no
 * repository goes `without_files`. The forks of one `fanout` get one starting point, and names with their `number`.
 */
export interface PackParams {
  fork: SpawnParams;
  /**
   * @maxItems 2000
   */
  has?: string[];
  /**
   * @maxItems 100
   */
  filters?: string[];
  /**
   * @maxItems 1000
   */
  ignored?: string[];
  without_files?: boolean;
  fanout?: string | null;
  number?: number | null;
  request_id?: string | null;
}
/**
 * It is kept until `travel.drop`, for an hour after it was last read. One of a fork's work has its `state`.
 */
export interface Parcel {
  id: string;
  size: number;
  sha256: string;
  state?: string | null;
}
export interface ReadParcelParams {
  id: string;
  offset: number;
  length: number;
}
export interface ParcelPiece {
  data: string;
}
export interface ParcelParams {
  id: string;
}
/**
 * A `spawn` whose source is in an `upload`. `folder` is the `Clone`'s, and `confirm` a `Held.confirmation`.
 */
export interface LandParams {
  name?: string | null;
  cli?: string | null;
  task?: string | null;
  cwd?: string | null;
  model?: string | null;
  effort?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  fork_from?: string | null;
  fork_before?: string | null;
  adopt?: string | null;
  worktree?: boolean | null;
  request_id?: string | null;
  fork_branch?: string | null;
  compact?: boolean | null;
  clone?: string | null;
  clone_mode?: ("fresh" | "profile") | null;
  role?: string | null;
  agent_class?: string | null;
  group?: string | null;
  arguments?: string[] | null;
  directories?: string[] | null;
  persistent?: boolean | null;
  start?: boolean | null;
  fork_into?: string | null;
  attachments?: Attachment[] | null;
  upload: string;
  folder?: string | null;
  confirm?: string | null;
  fanout?: string | null;
}
/**
 * While the fork works this is refused, unless it is only to look at the `unfinished` work.
 */
export interface PackWorkParams {
  agent: string;
  unfinished?: boolean;
  request_id?: string | null;
}
export interface TakeWorkParams {
  upload: string;
  request_id?: string | null;
}
/**
 * `worktree.merge`, `worktree.undo` and their diffs now take `trip` for an `agent`.
 */
export interface TakenWork {
  trip: string;
}
/**
 * `state` is that of the parcel that was merged at home. Without it, a merge was undone there.
 */
export interface NoteMergeParams {
  agent: string;
  state?: string | null;
  request_id?: string | null;
}
export interface TakeConflictsParams {
  agent: string;
  upload: string;
  request_id?: string | null;
}
/**
 * `source` is as `fork_from`. The newest `limit` turns are given, oldest first.
 */
export interface TurnListParams {
  source: string;
  limit?: number;
}
/**
 * One turn in a git repository. A rewind leaves it on the list, as it leaves the files.
 *
 * `message_id` began it, and is null if the harness did. The counts are 0 until it has `ended_at`, and unless it is
 * `known`, which takes both of its checkpoints. One that is `inexact` is not to be reverted. `others` were at work in
 * the same folder meanwhile.
 */
export interface TurnChanges {
  id: string;
  number: number;
  session_id: string;
  message_id: string | null;
  prompt: string;
  began_at: number;
  ended_at: number | null;
  known: boolean;
  file_count: number;
  added: number;
  removed: number;
  inexact: boolean;
  others: string[];
}
/**
 * `turn` is `last`, a turn's number or id, or the id of the message that began it.
 *
 * With no `turn`, `of` is what all of its `turns` changed, what an isolated `fork` has changed since its fork point,
 * or what is `uncommitted` in its folder. By default it is `fork` for an isolated fork, `turns` for any other agent
 * or shared terminal, and else `uncommitted`.
 */
export interface ChangesParams {
  source: string;
  turn?: string | null;
  of?: ("fork" | "turns" | "uncommitted") | null;
}
/**
 * `of` is `turn`, `turns`, `fork` or `uncommitted`, and `label` says that in words.
 *
 * `files` has the first 2,000 of `file_count`. `warnings` say where these may not be exactly the agent's changes.
 */
export interface Changes {
  of: string;
  label: string;
  root: string;
  files: ChangedFile[];
  file_count: number;
  added: number;
  removed: number;
  warnings: Notice[];
  mark: string;
  turn?: TurnChanges | null;
}
/**
 * `path` is from the top of the repository. The counts are of lines, and null for a binary file.
 *
 * `status` is `added`, `changed`, `deleted`, or `renamed` from `old_path`. `version` changes when its patch does.
 */
export interface ChangedFile {
  path: string;
  status: string;
  added: number | null;
  removed: number | null;
  old_path?: string | null;
  version?: string;
}
/**
 * `path` is a file or a folder. With the `mark` of a list, the patch is of what that listed, or is refused.
 */
export interface PatchParams {
  source: string;
  turn?: string | null;
  of?: ("fork" | "turns" | "uncommitted") | null;
  path?: string | null;
  mark?: string | null;
  offset?: number;
}
/**
 * Up to 1 MiB of a unified diff, which goes on at `next_offset`. One of over 32 MiB is `shortened` to that.
 */
export interface Patch {
  text: string;
  next_offset: number | null;
  shortened: boolean;
}
/**
 * With `search`, it gives what lies below `path`, at any depth, and has all those words in its path.
 */
export interface FileListParams {
  source: string;
  path?: string;
  search?: string;
  limit?: number;
}
/**
 * `path` and those of the `entries` are from `root`, the source's folder. `more` says that some were left out.
 *
 * The root's own list also has the `attachments`, with their whole paths.
 */
export interface FileList {
  root: string;
  path: string;
  entries: FolderEntry[];
  more: boolean;
  attachments?: FolderEntry[];
}
/**
 * A link has the `kind` of what it leads to. One that leads outside is `closed`, as are a node's home, a pipe and
 * a device.
 */
export interface FolderEntry {
  path: string;
  kind: "closed" | "file" | "folder";
  size?: number | null;
}
export interface FileReadParams {
  source: string;
  path: string;
  offset?: number;
  length?: number;
}
/**
 * `path` is where any links led. If two pieces differ in `size` or `modified_at`, the file changed between them.
 */
export interface FilePiece {
  path: string;
  size: number;
  modified_at: number;
  data: string;
  next_offset: number | null;
}
/**
 * Without an `agent`, it gives those of all agents and shared terminals.
 */
export interface CommandListParams {
  agent?: string | null;
}
/**
 * A process with all that descends from it. Its `id` never comes to mean a later process with the same `pid`.
 */
export interface RunningCommand {
  id: string;
  agent: string;
  agent_id: string;
  command: string;
  pid: number;
  started_at: number;
  ports: ListeningPort[];
}
/**
 * Of TCP. If it is `local`, only the computer itself can connect.
 */
export interface ListeningPort {
  port: number;
  local: boolean;
}
export interface StopCommandParams {
  agent: string;
  id: string;
  request_id?: string | null;
}
/**
 * With an `id` that is known, it says where to go on. `sha256` is of the whole file, in hexadecimal.
 */
export interface BeginUploadParams {
  id: string;
  size: number;
  sha256: string;
}
/**
 * The node has the first `received` bytes. It is `complete` once it has them all, and their digest was right.
 */
export interface Upload {
  received: number;
  complete: boolean;
}
/**
 * What the node has already is passed over. A piece that would leave a gap is dropped, as `received` then shows.
 */
export interface PieceParams {
  id: string;
  offset: number;
  data: string;
}
export interface UploadParams {
  id: string;
}
/**
 * Take out what the agent did to `paths`, or to all files, in one turn and all later ones.
 *
 * That is `turn`, named as for a diff, or the first if `from_start`, or else the last that changed those
 * files. `rewind` takes the conversation back to there as well.
 */
export interface RevertParams {
  agent: string;
  preview?: boolean;
  show?: string | null;
  mark?: string | null;
  despite_prompts?: boolean;
  turn?: string | null;
  from_start?: boolean;
  /**
   * @maxItems 2000
   */
  paths?: string[];
  rewind?: boolean;
  request_id?: string | null;
}
/**
 * What changes in `folder`. `files` has the first 500 of `file_count`. Only a preview has `conflicts`.
 *
 * `turns` is the number of turns whose changes go, and `turn` is the first one's number. After a rewind, `draft` is
 * the message that began it.
 */
export interface Reverted {
  agent: string;
  folder: string;
  files: FileChange[];
  file_count: number;
  mark: string;
  conflicts?: string[];
  turn?: number | null;
  turns?: number;
  warnings?: Notice[];
  diff?: Diff | null;
  rewound?: boolean;
  draft?: string | null;
}
/**
 * `preview` changes nothing, and with `show` it gives the `diff` of that file, or of all for the empty text.
 *
 * With a preview's `mark`, just what that showed is changed, or nothing. `despite_prompts` is as for a merge.
 */
export interface UnrevertParams {
  agent: string;
  preview?: boolean;
  show?: string | null;
  mark?: string | null;
  despite_prompts?: boolean;
  request_id?: string | null;
}
/**
 * Commit the agent's changes, or only the `paths`. A file that is named goes in even if the person changed it.
 *
 * Of a file that both changed, only the agent's lines go in, unless it is to be `whole`. `branch` is first made and
 * switched to. `confirm` is a preview's `confirmation`, and allows what was `guarded` then.
 */
export interface CommitParams {
  agent: string;
  preview?: boolean;
  show?: string | null;
  mark?: string | null;
  despite_prompts?: boolean;
  message?: string;
  branch?: string | null;
  /**
   * @maxItems 2000
   */
  paths?: string[];
  whole?: boolean;
  confirm?: string | null;
  request_id?: string | null;
}
/**
 * `files` and `left` have the first 500 of their counts. `commit` is null in a preview, and `branch` on none.
 *
 * `hooks` are those that run, `branch_hooks` those that a new branch would add, and `output` is what they printed.
 * `guarded` are the hooks, git's settings and guarded files that an agent has changed. `problem` says why a preview
 * could not be committed.
 */
export interface Committed {
  agent: string;
  folder: string;
  branch: string | null;
  files: CommitFile[];
  file_count: number;
  left: LeftFile[];
  left_count: number;
  hooks: string[];
  branch_hooks: string[];
  author: string | null;
  signed: boolean;
  guarded: string[];
  confirmation: string | null;
  mark: string;
  problem?: string | null;
  warnings?: Notice[];
  diff?: Diff | null;
  commit?: string | null;
  output?: string;
}
/**
 * `part` says whose changes go in.
 *
 * They are all the `agent`'s, or only the `agent_lines` of a file that both changed, or those of `both`, or `yours`.
 */
export interface CommitFile {
  path: string;
  status: "added" | "changed" | "deleted";
  added: number | null;
  removed: number | null;
  part: "agent" | "agent_lines" | "both" | "yours";
}
/**
 * An uncommitted file that stays out.
 *
 * Its changes are `yours`, or `entangled` with yours, or the agent's but `not_chosen`, or `nested` in another
 * repository.
 */
export interface LeftFile {
  path: string;
  status: "added" | "changed" | "deleted";
  why: "entangled" | "nested" | "not_chosen" | "yours";
}
/**
 * `paths` and `whole` are as for the commit.
 */
export interface DraftParams {
  agent: string;
  /**
   * @maxItems 2000
   */
  paths?: string[];
  whole?: boolean;
  request_id?: string | null;
}
/**
 * `remote` is a remote's name, by default the one that git would use. The rest is as for a commit.
 */
export interface GitPushParams {
  agent: string;
  remote?: string | null;
  preview?: boolean;
  mark?: string | null;
  confirm?: string | null;
  request_id?: string | null;
}
/**
 * `branch` goes to `remote_branch` at each of the `addresses`, which are shown without their secrets.
 *
 * `commits` has the newest 5,000 of `commit_count` that the branch there lacks. While something is `guarded`, a
 * preview does not reach the remote, and goes by the last fetch. `link` opens a pull request. The rest is as for a
 * commit.
 */
export interface GitPushed {
  agent: string;
  folder: string;
  remote: string;
  addresses: string[];
  branch: string;
  remote_branch: string;
  new_branch: boolean;
  up_to_date: boolean;
  commits: OutgoingCommit[];
  commit_count: number;
  hooks: string[];
  guarded: string[];
  confirmation: string | null;
  mark: string;
  link: string | null;
  problem?: string | null;
  pushed?: boolean;
  output?: string;
}
export interface OutgoingCommit {
  id: string;
  subject: string;
  author: string;
  at: number;
}
/**
 * For the branch that is checked out, which must have been pushed. The text is by default its last commit's.
 */
export interface PullRequestParams {
  agent: string;
  title?: string | null;
  body?: string | null;
  base?: string | null;
  draft?: boolean;
  remote?: string | null;
  preview?: boolean;
  mark?: string | null;
  request_id?: string | null;
}
/**
 * `url` is the pull request if it `exists`, and otherwise a page that opens one. It is made only `with_gh`.
 */
export interface PullRequest {
  repository: string;
  branch: string;
  title: string;
  body: string;
  with_gh: boolean;
  url: string;
  mark: string;
  exists?: boolean;
  created?: boolean;
}
/**
 * `agent` is the agent's name. With a `sender`, it is that other agent's mail which waits.
 *
 * An edit has a `mark`. One that is `renewed` has taken the place of an approval whose files had changed.
 * Those with one value of `alike` are the same request, from forks of one fan-out, each in its own worktree.
 */
export interface Approval {
  kind: "command" | "edit" | "plan" | "question" | "tool";
  summary: string;
  detail?: string;
  diff?: string | null;
  cwd?: string | null;
  reason?: string | null;
  questions?: Question[];
  files?: FileEdit[];
  protected?: boolean;
  once?: boolean;
  id: string;
  agent: string;
  agent_id: string;
  asked_at: number;
  sender?: string | null;
  mark?: string | null;
  renewed?: boolean;
  alike?: string | null;
}
export interface Question {
  id: string;
  text: string;
  choices: Choice[];
  multiple?: boolean;
}
export interface Choice {
  label: string;
  description?: string;
}
/**
 * What an edit does to one file. `leads_to` is the real file, if `path` goes through a link.
 *
 * `unshown` says why the diff cannot show it in full. The counts of lines are null if they are not known.
 */
export interface FileEdit {
  path: string;
  action: "create" | "delete" | "edit" | "move" | "replace";
  moved_to?: string | null;
  leads_to?: string | null;
  added?: number | null;
  removed?: number | null;
  unshown?: string | null;
}
/**
 * `reason` tells the model why it was denied. `answers` maps each question's id to labels or free text.
 *
 * With the approval's `mark`, an edit is allowed only if it would still do what was shown. If not, the call fails with
 * `needs_confirmation`, and `approval` in the error's data has taken this one's place.
 */
export interface AnswerParams {
  id: string;
  decision: "allow" | "allow_session" | "deny";
  reason?: string | null;
  answers?: {
    [k: string]: string[];
  } | null;
  mark?: string | null;
  request_id?: string | null;
}
/**
 * `files` are the node's own, beside those of the `harnesses`.
 */
export interface Sharing {
  installed: boolean;
  harnesses: HarnessSharing[];
  terminals: OpenTerminal[];
  files?: string[];
}
/**
 * How one harness's terminals are shared. `detail` is for people, and says the next step if there is one.
 *
 * `files` are those that the request wrote or removed, or for `terminal.status` those that are ours. One that `failed`
 * was not installed, or not removed, as asked.
 */
export interface HarnessSharing {
  cli: string;
  shared: boolean;
  detail: string;
  files?: string[];
  failed?: boolean;
}
/**
 * A conversation that a process has open. It has an `id` if this node shares it, and else a reason `why_not`.
 */
export interface OpenTerminal {
  cli: string;
  session_id: string;
  name: string;
  cwd: string;
  id?: string | null;
  why_not?: string | null;
}
/**
 * Start after the cursor `after`, or else now. Only an owner who asks for `terminals` gets `terminal.` events.
 */
export interface SubscribeParams {
  after?: number | null;
  terminals?: boolean;
}
/**
 * `cursor` is that of the node's newest event. Events can arrive before this answer.
 */
export interface Subscribed {
  cursor: number;
}
/**
 * `agent` is the name of the agent that asks, and `cli` its harness. `reason` is its own.
 *
 * Each fork starts with about `context_tokens` of history, if that is known. Isolated ones share the id `fanout`.
 */
export interface ForkRequest {
  id: string;
  agent: string;
  agent_id: string;
  cli: string;
  asked_at: number;
  reason: string;
  forks: RequestedFork[];
  isolated: boolean;
  permissions: "ask" | "edit" | "full" | "read-only";
  fanout?: string | null;
  context_tokens?: number | null;
}
/**
 * `computer` is the agent's word for another node. `problem` says why the last try to make it failed.
 *
 * It is `settled` once the agent that asked has been told its result, or that it was declined.
 */
export interface RequestedFork {
  task: string;
  harness: string;
  model?: string | null;
  effort?: string | null;
  computer?: string | null;
  made?: MadeFork | null;
  problem?: string | null;
  settled?: boolean;
}
/**
 * `message_id` is that of its task. Its computer's ceiling may have narrowed its `permissions`.
 */
export interface MadeFork {
  id: string;
  name: string;
  node: string;
  message_id: string;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
}
/**
 * `allow` makes those of its forks that belong on this computer, and leaves the others for the caller to carry.
 *
 * `deny` declines all that have not been made.
 */
export interface ForkAnswerParams {
  id: string;
  decision: "allow" | "deny";
  reason?: string | null;
  request_id?: string | null;
}
/**
 * News of a fork on another computer: that it was `made`, or later its `result`. The first `fork` is 0.
 */
export interface ForkReportParams {
  id: string;
  fork: number;
  made?: MadeFork | null;
  result?: TurnResult | null;
  request_id?: string | null;
}
export interface InviteParams {
  role?: "owner" | "viewer";
  request_id?: string | null;
}
/**
 * `reach` says from where the link works: this computer alone, its network, or wherever its address does.
 *
 * `trouble` says why it works from less far than the node is set up for, and what to do.
 */
export interface Invitation {
  link: string;
  role: "owner" | "viewer";
  expires_at: number;
  reach: "anywhere" | "computer" | "network";
  trouble?: string | null;
}
/**
 * With `keep_owner`, a viewer's link does not demote an owner: it is `needs_confirmation`, and stays unspent.
 */
export interface PairParams {
  token: string;
  name: string;
  keep_owner?: boolean;
}
export interface Device {
  id: string;
  name: string;
  role: "owner" | "viewer";
  paired_at: number;
  last_seen_at: number;
}
export interface RenameDeviceParams {
  device: string;
  name: string;
  request_id?: string | null;
}
/**
 * `device` is an id or a name.
 */
export interface DeviceParams {
  device: string;
  request_id?: string | null;
}
/**
 * `key` is the workspace's, `owner` the owner's name in it, and `permissions` the most that work from it gets.
 *
 * `name` is the node's there. Joining the same workspace again changes the key, owner and level, and nothing else.
 */
export interface JoinParams {
  url: string;
  key: string;
  owner: string;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  name?: string | null;
  request_id?: string | null;
}
/**
 * `shared` has the ids of the agents that appear in the workspace. `problem` says why it is not connected.
 *
 * `name` is the node's there, and `names` gives each shared agent's by its id. `others` are those whom the settings
 * allow plain spawns, releases and messages.
 */
export interface Membership {
  joined: boolean;
  url?: string | null;
  owner?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
  problem?: string | null;
  shared?: string[];
  name?: string | null;
  names?: {
    [k: string]: string;
  };
  others?: string[];
}
/**
 * `name` is what the workspace calls the agent, by default its own. It stays when the agent is renamed.
 */
export interface ShareParams {
  agent: string;
  shared?: boolean;
  name?: string | null;
  request_id?: string | null;
}
/**
 * The browser's subscription, and the 32-byte P-256 private key whose public half it was made with.
 */
export interface PushSubscribeParams {
  endpoint: string;
  p256dh: string;
  auth: string;
  vapid_key: string;
  request_id?: string | null;
}
/**
 * The calling device's notifications. `failure` says why the last one was not sent.
 */
export interface PushStatus {
  subscribed: boolean;
  muted: string[];
  failure?: Check | null;
}
/**
 * `id` is an agent's or a conversation's.
 */
export interface PushMuteParams {
  id: string;
  muted: boolean;
  request_id?: string | null;
}
/**
 * With no `device`, a device tests itself, and any other caller tests all that have notifications on.
 */
export interface PushTestParams {
  device?: string | null;
  request_id?: string | null;
}
/**
 * The `steps` end at the first that failed. If none did, `id` is for `push.wait`.
 */
export interface PushTest {
  device: Device;
  steps: Check[];
  id?: string | null;
}
export interface PushWaitParams {
  test: string;
  seconds?: number;
}
/**
 * `problem` is why the browser did not show it.
 */
export interface PushConfirmParams {
  test: string;
  problem?: string | null;
  request_id?: string | null;
}
/**
 * Cursors only grow. Skip an event whose type you do not know.
 */
export interface NumberedEvent {
  cursor: number;
  event:
    | AgentChanged
    | AgentRemoved
    | ReplyGrew
    | MessagePosted
    | HistoryReplaced
    | TurnEnded
    | ApprovalOpened
    | ApprovalClosed
    | FeedPosted
    | DevicePaired
    | DeviceRevoked
    | TerminalChanged
    | TerminalClosed
    | EventsLost;
}
/**
 * An agent is new or has changed.
 */
export interface AgentChanged {
  type: "agent.changed";
  agent: Agent;
}
export interface AgentRemoved {
  type: "agent.removed";
  agent_id: string;
}
/**
 * More of the reply being written. The next assistant message, or the end of the turn, replaces all of it.
 */
export interface ReplyGrew {
  type: "reply.grew";
  agent_id: string;
  text: string;
}
/**
 * A new message, or a newer version of the one with this id.
 */
export interface MessagePosted {
  type: "message.posted";
  agent_id: string;
  message: Message;
}
/**
 * The agent was rewound or cleared, or is back from a terminal. Load its history again.
 */
export interface HistoryReplaced {
  type: "history.replaced";
  agent_id: string;
}
export interface TurnEnded {
  type: "turn.ended";
  agent_id: string;
  result: TurnResult;
}
export interface ApprovalOpened {
  type: "approval.opened";
  approval: Approval;
}
export interface ApprovalClosed {
  type: "approval.closed";
  agent_id: string;
  approval_id: string;
}
export interface FeedPosted {
  type: "feed.posted";
  post: Post;
}
export interface DevicePaired {
  type: "device.paired";
  device: Device;
}
export interface DeviceRevoked {
  type: "device.revoked";
  device_id: string;
}
/**
 * An entry of `terminal.list` is new or has changed. In other events, its id is the `agent_id`.
 */
export interface TerminalChanged {
  type: "terminal.changed";
  terminal: Agent;
}
/**
 * It has ended, or is no longer shared. `session_id` is the conversation that it had last.
 */
export interface TerminalClosed {
  type: "terminal.closed";
  terminal_id: string;
  session_id: string;
}
/**
 * The node no longer has every event after the subscriber's cursor. Load again whatever is shown.
 */
export interface EventsLost {
  type: "events.lost";
}
/**
 * What would run unasked on `node`. It is the `data` of a `needs_confirmation`.
 *
 * `files` are harness settings and hooks that differ from the clone's, and links that lead out of the project: the
 * first 500 of `file_count`. `diff` shows them, unless it is `shortened`. `setup` is that computer's set-up command.
 */
export interface Held {
  node: string;
  files: string[];
  file_count: number;
  diff: string;
  shortened: boolean;
  setup: string | null;
  confirmation: string;
}
/**
 * The payload of a push message. `node_key` is the node's address; `id` is what to open.
 *
 * `test` is the id of a test, for `push.confirm`. One that `asks` is out of date once `id` has no open approval.
 */
export interface PushNotice {
  kind: "device_paired" | "failed" | "finished" | "needs_you";
  node_key: string;
  id: string;
  title: string;
  body: string;
  test?: string | null;
  asks?: boolean;
}

/** The methods that take a request id. */
export const CHANGES: readonly (keyof Methods)[] = [
  "node.backup",
  "node.restore",
  "node.restart",
  "spawn",
  "fanout",
  "agent.send",
  "agent.interrupt",
  "agent.configure",
  "agent.rename",
  "agent.clear",
  "agent.pause",
  "agent.resume",
  "agent.rewind",
  "agent.compact",
  "agent.attach",
  "agent.remove",
  "class.save",
  "class.remove",
  "layer.write",
  "identity.settle",
  "feed.post",
  "conversation.export",
  "agent.go_on",
  "ignored.choose",
  "worktree.check",
  "worktree.merge",
  "worktree.cancel",
  "worktree.undo",
  "worktree.resolve",
  "worktree.recover",
  "worktree.relocate",
  "travel.pack",
  "travel.land",
  "travel.pack_work",
  "travel.take_work",
  "travel.note_merge",
  "travel.pack_conflicts",
  "travel.take_conflicts",
  "command.stop",
  "agent.revert",
  "agent.unrevert",
  "git.commit",
  "git.draft",
  "git.push",
  "git.pull_request",
  "approval.answer",
  "terminal.install",
  "terminal.uninstall",
  "fork_request.answer",
  "fork_request.report",
  "device.invite",
  "device.rename",
  "device.revoke",
  "workspace.join",
  "workspace.leave",
  "workspace.share",
  "push.subscribe",
  "push.unsubscribe",
  "push.mute",
  "push.test",
  "push.confirm",
];
