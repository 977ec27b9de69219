// Which isolated forks belong together, and which need another's worktree.
import type { Agent } from "../protocol";
import { isolatedForksOf, projectFolder, sourceIdOf } from "./subjects";

/** The forks of a source that were made one at a time. They are compared, but are no alternatives to each other. */
const SINGLE = "single";

/** A fan-out is a set. A specialist, or an agent that was given a worktree without being a fork, stands alone. */
export function setOf(agent: Agent): string {
  return agent.worktree?.fanout ?? (agent.specialty || !sourceIdOf(agent) ? agent.id : SINGLE);
}

export const singleOr = (fanout: string | null | undefined): string => fanout ?? SINGLE;

export function forksIn(set: string, source: string, agents: Agent[]): Agent[] {
  const candidates = set === SINGLE ? isolatedForksOf(source, agents) : agents;
  return candidates.filter((agent) => agent.worktree && setOf(agent) === set);
}

/** The sets among a source's isolated forks, oldest first, each with its label. */
export function setsOf(source: string, agents: Agent[]): Map<string, string> {
  const sets = new Map<string, string>();
  let fanouts = 0;
  for (const agent of isolatedForksOf(source, agents).toSorted((one, other) => one.created_at - other.created_at)) {
    const set = setOf(agent);
    if (sets.has(set) || agent.id === source) continue;
    sets.set(set, set === SINGLE ? "Single forks" : set === agent.id ? agent.name : `Round ${++fanouts}`);
  }
  return sets;
}

export const newestSetOf = (source: string, agents: Agent[]): string | undefined =>
  [...setsOf(source, agents).keys()].at(-1);

/** The other forks of its fan-out. */
export function othersOf({ id, worktree }: Agent, agents: Agent[]): Agent[] {
  return worktree?.fanout ? agents.filter((each) => each.id !== id && each.worktree?.fanout === worktree.fanout) : [];
}

export const liesIn = (path: string, folder: string): boolean => `${path}/`.startsWith(`${folder}/`);

/** Whether `agent` works in the worktree of `owner`, or merges into it. */
export function needs(agent: Agent, owner: Agent): boolean {
  const folder = owner.worktree?.path;
  return agent.id !== owner.id && folder !== undefined && liesIn(projectFolder(agent), folder);
}

/** In rounds, each of which comes before those whose worktrees it needs. */
export function dependantsFirst<T extends { agent: Agent }>(members: T[]): T[][] {
  const free = members.filter(({ agent }) => !members.some((other) => needs(other.agent, agent)));
  if (free.length === 0 || free.length === members.length) return [members];
  return [free, ...dependantsFirst(members.filter((member) => !free.includes(member)))];
}
