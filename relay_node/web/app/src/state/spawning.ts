// Starting an agent: once, whatever happens to the connection or the page, on whichever installation has the source.
import { signal } from "@preact/signals";
import { capabilityProblem, spawnProblem } from "../logic/problems";
import { conversationHash } from "../logic/routes";
import type { Notice, SpawnParams } from "../protocol";
import { hasCode } from "../protocol/errors";
import type { Computer } from "./computer";
import { computerWith, siblingsOf } from "./computers";
import { isStale, keysUnder, load, newRequestId, save } from "./storage";
import { toast } from "./toasts";

type Request = SpawnParams & { request_id: string };

interface Unanswered {
  computer: string;
  request: Request;
  askedAt: number;
}

export interface Started {
  name: string;
  /** The address of its conversation. */
  hash: string;
}

/** By agent id: what its spawn warned of, until the person has read it. */
export const warnings = signal<Record<string, Notice[]>>({});

export function spawn(computer: Computer, params: SpawnParams): Promise<Started> {
  return fallThrough(computer, { ...params, request_id: newRequestId() });
}

/** Asks again for what a reload cut short. The node answers with the first outcome. */
export function resumeSpawns(): void {
  for (const key of keysUnder("spawn:")) {
    const unanswered = load<Unanswered>(key);
    const computer = unanswered && computerWith(unanswered.computer);
    if (!computer || isStale(unanswered.askedAt)) save(key, undefined);
    else fallThrough(computer, unanswered.request).then(announce, (error) => announceFailure(computer, error));
  }
}

export function announce({ name, hash }: Started): void {
  toast(`${name} is ready.`, hash);
}

export function announceFailure(computer: Computer, error: unknown): void {
  toast(`The agent did not start. ${spawnProblem(error, computer.name).what}`);
}

async function fallThrough(first: Computer, request: Request): Promise<Started> {
  const able = (sibling: Computer) => sibling.commandable.value && !capabilityProblem(sibling.description.value);
  let notFound: unknown;
  for (const computer of [first, ...siblingsOf(first).filter(able)]) {
    try {
      return await ask(computer, request);
    } catch (error) {
      if (!hasCode(error, "spawn_fork_not_found")) throw error;
      notFound ??= error;
    }
  }
  throw notFound;
}

async function ask(computer: Computer, request: Request): Promise<Started> {
  const key = `spawn:${request.request_id}`;
  save(key, { computer: computer.key, request, askedAt: Date.now() } satisfies Unanswered);
  try {
    const spawned = await computer.link.spawn(request);
    warnings.value = { ...warnings.value, [spawned.id]: spawned.warnings };
    return { name: spawned.name, hash: conversationHash(computer.key, spawned.id) };
  } finally {
    save(key, undefined);
  }
}
