// Agents, shared terminals and conversations on disk are listed, read and forked alike. A subject is any of them.
import type { Agent, Conversation, NodeDescription, Origin, State, Subagent, Terminal } from "../protocol";
import { folderName } from "./words";

/** An entry of `terminal.list`, or an attached agent whose terminal is shared. */
export type Shared = Agent & { terminal: Terminal };

export interface Subject {
  id: string;
  title: string;

  cli: string;
  cwd: string;
  sessionId: string | null;
  state: State;
  lastWords: string;
  updatedAt: number;
  origin: Origin | null;
  identity?: string | null;
  subagents?: Subagent[];
  /** Absent for a conversation that is not on the roster. */
  agent?: Agent;
  /** The shared terminal that has it, as it last was. `state` is then the terminal's. */
  live?: Shared;
  /** Whether that terminal is absent for the moment. */
  awaited?: boolean;
  /** Whether a message makes it an agent, once its terminal has closed. */
  carriesOn?: boolean;
  /** It can then only be read. */
  folderMissing?: boolean;
}

const common = (item: Agent | Conversation) => ({
  id: item.id,
  cli: item.cli,
  cwd: item.cwd,
  sessionId: item.session_id,
  state: item.state,
  updatedAt: item.updated_at,
  identity: item.identity,
  subagents: item.subagents,
});

/** What people know it by. Its `name` is for typing, and may be one that the node made up. */
export const called = ({ title, name }: { title?: string | null; name: string }): string => title ?? name;

/** The folder whose files it works on: for one with a worktree, the folder which that is a copy of. */
export const projectFolder = ({ cwd, worktree }: Pick<Agent, "cwd" | "worktree">): string => worktree?.source ?? cwd;

export function agentSubject(agent: Agent): Subject {
  const lastWords = agent.problem ?? agent.last_words;
  return { ...common(agent), title: called(agent), lastWords, origin: agent.forked_from, agent };
}

export function conversationSubject(conversation: Conversation): Subject {
  const {
    name,
    preview,
    cwd,
    last_words,
    terminal_id,
    carries_on: carriesOn,
    folder_missing: folderMissing,
  } = conversation;
  const title = name || preview || folderName(cwd);
  // A shared terminal has a row of its own, so this one is shown only when the terminal has just left it.
  const state = terminal_id ? "closed" : conversation.state;
  return {
    ...common(conversation),
    state,
    carriesOn,
    title,
    folderMissing,
    lastWords: last_words,
    origin: null,
  };
}

export type Ability = "history" | "fork" | "branches" | "terminal" | "compact";

/** An older node names no abilities, and its harnesses have them all. */
export function isAble(node: NodeDescription, of: Subject | Agent, ability: Ability): boolean {
  if (ability === "fork" && "folderMissing" in of && of.folderMissing) return false;
  const agent = "session_id" in of ? of : of.agent;
  return (agent?.abilities ?? node.abilities?.[of.cli])?.includes(ability) ?? true;
}

export const isBusy = ({ state }: { state?: State }): boolean => state === "working" || state === "needs_you";

/** No terminal is known to hold it. Some harnesses never say. */
export const isDormant = ({ agent, state }: Subject): boolean => !agent && (state === "closed" || state === "unknown");

export function isSourceOf(source: Subject, { origin }: Subject): boolean {
  return origin !== null && (origin.agent_id === source.id || origin.session_id === source.sessionId);
}

/** What its forks call it. They know a terminal by its conversation. */
export const idAsSource = ({ id, agent, sessionId }: Subject): string => (agent ? id : (sessionId ?? id));

/** What an agent was forked from: another agent's id, or a conversation's. */
export const sourceIdOf = ({ forked_from }: Pick<Agent, "forked_from">): string | undefined =>
  forked_from?.agent_id ?? forked_from?.session_id;

/**
 * A source has two ids while it is on the roster, and may have joined or left that since it was forked.
 * An agent that was given a worktree without being a fork stands for its own source.
 */
export function isolatedForksOf(source: string, agents: Agent[]): Agent[] {
  const own = agents.find(({ id, session_id }) => id === source || session_id === source);
  const ids = [source, ...(own ? [own.id, own.session_id] : [])].filter(Boolean);
  return agents.filter(
    ({ id, worktree, forked_from: origin }) =>
      worktree && (origin ? ids.includes(origin.agent_id) || ids.includes(origin.session_id) : id === source),
  );
}
