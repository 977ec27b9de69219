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
  | "unreachable"
  | "not_paired"
  | "cannot_start";

export interface Protocol {
  methods: Methods;
  error: ErrorCode;
  event: NumberedEvent;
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
  "caller.describe": {
    params: NoParams;
    result: CallerDescription;
  };
  spawn: {
    params: SpawnParams;
    result: Spawned;
  };
  "spawn.progress": {
    params: ProgressParams;
    result: Progress;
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
    params: AgentParams;
    result: TurnResult;
  };
  "agent.interrupt": {
    params: AgentParams;
    result: Agent;
  };
  "agent.configure": {
    params: ConfigureParams;
    result: Agent;
  };
  "agent.options": {
    params: AgentParams;
    result: AgentOptions;
  };
  "agent.pause": {
    params: AgentParams;
    result: Agent;
  };
  "agent.resume": {
    params: AgentParams;
    result: Agent;
  };
  "agent.rewind": {
    params: RewindParams;
    result: Rewound;
  };
  "agent.compact": {
    params: AgentParams;
    result: Agent;
  };
  "agent.attach": {
    params: AttachParams;
    result: Attached;
  };
  "agent.remove": {
    params: AgentParams;
    result: Agent;
  };
  "conversation.list": {
    params: ConversationListParams;
    result: Conversation[];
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
  "approval.list": {
    params: NoParams;
    result: Approval[];
  };
  "approval.answer": {
    params: AnswerParams;
    result: Approval;
  };
  "events.subscribe": {
    params: SubscribeParams;
    result: Subscribed;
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
  "device.revoke": {
    params: DeviceParams;
    result: Device;
  };
  "push.subscribe": {
    params: PushSubscribeParams;
    result: PushStatus;
  };
  "push.unsubscribe": {
    params: NoParams;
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
}
/**
 * The method takes no parameters.
 */
export interface NoParams {}
export interface NodeDescription {
  name: string;
  version: string;
  machine_id: string;
  capabilities: Capability[];
  permission_ceiling?: "ask" | "edit" | "full" | "read-only";
  default_permissions?: "ask" | "edit" | "full" | "read-only";
  user_home?: string | null;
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
}
/**
 * A file on the computer.
 */
export interface Backup {
  path: string;
  created_at: number;
  agents: number;
  devices: number;
}
export interface RestoreParams {
  path: string;
}
/**
 * `id` is a device's or an agent's, or `local` for the owner at the computer.
 */
export interface CallerDescription {
  role: "agent" | "owner" | "stranger" | "viewer";
  id: string;
  name: string;
}
/**
 * Start an agent: new (`cli` and `cwd`), forked (`fork_from`), or on a closed conversation (`adopt`).
 *
 * `fork_branch` picks a branch of the source that was left. `compact` compacts the agent before its task.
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
}
/**
 * `draft` is the text of the `fork_before` message.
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
}
/**
 * What an agent was forked from. `agent_id` is null if the source was not on the roster.
 */
export interface Origin {
  agent_id: string | null;
  name: string;
  session_id: string;
}
/**
 * Something that the caller should know, although the request succeeded.
 */
export interface Notice {
  code: string;
  message: string;
}
export interface ProgressParams {
  request_id: string;
}
/**
 * How far a spawn is. `message` says it in a sentence.
 */
export interface Progress {
  step: "briefing" | "compacting" | "finding" | "starting";
  message: string;
}
/**
 * An entry on the roster. `problem` says why it failed, is out of quota or was cut off.
 *
 * `unsent` counts the acknowledged messages that its harness has not taken yet.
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
}
/**
 * `agent` is a name or an id.
 */
export interface AgentParams {
  agent: string;
}
export interface SendParams {
  agent: string;
  text: string;
  /**
   * @maxItems 8
   */
  images?: Image[];
  request_id?: string | null;
}
/**
 * `data` is base64.
 */
export interface Image {
  media_type: "image/gif" | "image/jpeg" | "image/png" | "image/webp";
  data: string;
}
/**
 * `message_id` is the id that the message has in the history.
 */
export interface Sent {
  agent_id: string;
  message_id: string;
}
export interface TurnResult {
  outcome: "completed" | "cut_off" | "failed" | "interrupted" | "out_of_quota";
  reply: string;
  problem?: string | null;
}
/**
 * What is left out stays as it is.
 */
export interface ConfigureParams {
  agent: string;
  model?: string | null;
  effort?: string | null;
  permissions?: ("ask" | "edit" | "full" | "read-only") | null;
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
/**
 * Go on from just `before` a user message, or from the end of a `branch` that was left, or from a message on it.
 */
export interface RewindParams {
  agent: string;
  before?: string | null;
  branch?: string | null;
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
 * `search` is looked for in the title, first prompt, last words, folder and id.
 */
export interface ConversationListParams {
  limit?: number;
  search?: string;
}
/**
 * A conversation that is not on the roster. `name` is its title and `preview` its first prompt.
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
 * `streaming` is the reply being written. The page holds what every event up to `cursor` told.
 */
export interface History {
  messages: Message[];
  more: boolean;
  streaming: string;
  cursor: number;
}
/**
 * One entry of a history.
 *
 * A `brief` is what the node told a fork about itself, and a `note` is a remark by the harness. A `tool` entry has
 * one line in `text` and the rest in `tool`. `forkable` says that `id` works as `fork_before`.
 * `conversation.read` gives the rest of one that is `shortened`.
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
 * `unfinished` is the request that the source is in the middle of.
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
}
/**
 * One line of talk in a family of conversations. It grew out of the branch `parent`.
 *
 * It belongs to `source`, an agent's id or else a conversation's, which goes on in its `active` branch. A `fork` is a
 * new agent's first branch, and a `rewind` is a later one. `opening` is the first prompt that is the branch's own.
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
 * `agent` is the agent's name.
 */
export interface Approval {
  kind: "command" | "edit" | "plan" | "question" | "tool";
  summary: string;
  detail?: string;
  diff?: string | null;
  cwd?: string | null;
  reason?: string | null;
  questions?: Question[];
  id: string;
  agent: string;
  agent_id: string;
  asked_at: number;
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
 * `reason` tells the model why it was denied. `answers` maps each question's id to labels or free text.
 */
export interface AnswerParams {
  id: string;
  decision: "allow" | "allow_session" | "deny";
  reason?: string | null;
  answers?: {
    [k: string]: string[];
  } | null;
}
/**
 * Start after the cursor `after`, or else now.
 */
export interface SubscribeParams {
  after?: number | null;
}
/**
 * `cursor` is that of the node's newest event. Events can arrive before this answer.
 */
export interface Subscribed {
  cursor: number;
}
export interface InviteParams {
  role?: "owner" | "viewer";
}
/**
 * `reach` says from where the link works: this computer alone, its network, or wherever its address does.
 */
export interface Invitation {
  link: string;
  role: "owner" | "viewer";
  expires_at: number;
  reach: "anywhere" | "computer" | "network";
}
export interface PairParams {
  token: string;
  name: string;
}
export interface Device {
  id: string;
  name: string;
  role: "owner" | "viewer";
  paired_at: number;
  last_seen_at: number;
}
/**
 * `device` is an id or a name.
 */
export interface DeviceParams {
  device: string;
}
/**
 * The browser's subscription, and the 32-byte P-256 private key whose public half it was made with.
 */
export interface PushSubscribeParams {
  endpoint: string;
  p256dh: string;
  auth: string;
  vapid_key: string;
}
/**
 * The calling device's notifications.
 */
export interface PushStatus {
  subscribed: boolean;
  muted: string[];
}
/**
 * `id` is an agent's or a conversation's.
 */
export interface PushMuteParams {
  id: string;
  muted: boolean;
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
    | DevicePaired
    | DeviceRevoked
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
export interface DevicePaired {
  type: "device.paired";
  device: Device;
}
export interface DeviceRevoked {
  type: "device.revoked";
  device_id: string;
}
/**
 * The node no longer has every event after the subscriber's cursor. Load again whatever is shown.
 */
export interface EventsLost {
  type: "events.lost";
}
/**
 * The payload of a push message. `node_key` is the node's address; `id` is what to open.
 */
export interface PushNotice {
  kind: "device_paired" | "failed" | "finished" | "needs_you";
  node_key: string;
  id: string;
  title: string;
  body: string;
}
