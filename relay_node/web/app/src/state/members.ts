// Doing one thing to several agents, which may be on several computers.
import { called } from "../logic/subjects";
import { count } from "../logic/words";
import type { Agent } from "../protocol";
import type { Computer } from "./computer";
import { computerOf } from "./computers";

export interface Member {
  computer: Computer;
  agent: Agent;
}

export interface Failed extends Member {
  error: unknown;
}

/** Each may start a process, so a long list must not start all at once. */
const AT_ONCE = 4;

export const membersOf = (computer: Computer, agents: Agent[]): Member[] =>
  agents.map((agent) => ({ computer, agent }));

/** Those that are on computers which this device owns. */
export const whereTheyAre = (agents: Agent[]): Member[] =>
  agents.flatMap((agent) => {
    const computer = computerOf(agent.id);
    return computer?.owned.value ? [{ computer, agent }] : [];
  });

export const namesOf = (members: Member[]): string =>
  new Intl.ListFormat("en").format(members.map(({ agent }) => called(agent)));

/** One by its name, and more by their number. */
export const titleOf = (members: Member[], noun = "agent"): string =>
  members.length > 1 ? count(members.length, noun) : namesOf(members);

/** Tries every one, whatever happens to the others, and returns those that failed. */
export async function tryEach(members: Member[], action: (member: Member) => Promise<unknown>): Promise<Failed[]> {
  const waiting = members.values();
  const errors = new Map<Member, unknown>();
  const work = async () => {
    for (const member of waiting) await action(member).catch((error: unknown) => errors.set(member, error));
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return members.filter((member) => errors.has(member)).map((member) => ({ ...member, error: errors.get(member) }));
}

/** A group is only a name that its agents share. An empty one means none. */
export function regroup(members: Member[], group: string): Promise<Failed[]> {
  return tryEach(members, async ({ computer, agent }) =>
    computer.remember(await computer.link.call("agent.configure", { agent: agent.id, group })),
  );
}
