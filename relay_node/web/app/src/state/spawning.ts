// Starting an agent: once, whatever happens to the connection or the page, on whichever installation has the source.
import { capabilityProblem, spawnProblem } from "../logic/problems";
import { conversationHash } from "../logic/routes";
import type { Progress, SpawnParams } from "../protocol";
import { hasCode } from "../protocol/errors";
import type { Computer } from "./computer";
import { computerWith, siblingsOf } from "./computers";
import { composerKey, offerDraft } from "./drafts";
import { poll } from "./polling";
import { isStale, keysUnder, load, newRequestId, save } from "./storage";
import { toast } from "./toasts";
import { setWarnings } from "./warnings";

const PROGRESS_POLL_MS = 600;

type Request = SpawnParams & { request_id: string };
type OnProgress = (progress: Progress) => void;

interface Unanswered {
  computer: string;
  request: Request;
  askedAt: number;
}

export interface Started {
  computer: string;
  id: string;
  name: string;
  /** The address of its conversation. */
  hash: string;
  /** Whether the owner has to tell its source of a split. */
  hasHeadsUp: boolean;
}

export function spawn(computer: Computer, params: SpawnParams, onProgress: OnProgress): Promise<Started> {
  return fallThrough(computer, { ...params, request_id: newRequestId() }, onProgress);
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

async function fallThrough(first: Computer, request: Request, onProgress?: OnProgress): Promise<Started> {
  const able = (sibling: Computer) => sibling.commandable.value && !capabilityProblem(sibling.description.value);
  let notFound: unknown;
  for (const computer of [first, ...siblingsOf(first).filter(able)]) {
    try {
      return await ask(computer, request, onProgress);
    } catch (error) {
      if (!hasCode(error, "spawn_fork_not_found")) throw error;
      notFound ??= error;
    }
  }
  throw notFound;
}

async function ask(computer: Computer, request: Request, onProgress?: OnProgress): Promise<Started> {
  const key = `spawn:${request.request_id}`;
  save(key, { computer: computer.key, request, askedAt: Date.now() } satisfies Unanswered);
  try {
    const { id, name, draft, warnings, specialty } = await whileFollowing(
      computer,
      request.request_id,
      onProgress,
      () => computer.link.repeat("spawn", request),
    );
    if (draft) offerDraft(composerKey(computer.key, id), draft);
    setWarnings(id, warnings);
    const hash = conversationHash(computer.key, id);
    return { computer: computer.key, id, name, hash, hasHeadsUp: Boolean(specialty?.heads_up) };
  } finally {
    save(key, undefined);
  }
}

/** Reports how far a spawn is for as long as `work` takes. */
export function whileFollowing<T>(
  computer: Computer,
  requestId: string,
  onProgress: OnProgress | undefined,
  work: () => Promise<T>,
): Promise<T> {
  const stopAsking = poll(
    () => computer.link.call("spawn.progress", { request_id: requestId }).then(onProgress),
    PROGRESS_POLL_MS,
    () => onProgress !== undefined && computer.online.value,
  );
  return work().finally(stopAsking);
}
