// Starting an agent: once, whatever happens to the connection or the page, on whichever installation has the source.

import { capabilityProblem, spawnProblem } from "../logic/problems";
import { compareHash, conversationHash } from "../logic/routes";
import { singleOr } from "../logic/sets";
import { sourceIdOf } from "../logic/subjects";
import type { FanoutParams, Progress, Spawned, SpawnParams } from "../protocol";
import { hasCode, RelayError, reasonOf } from "../protocol/errors";
import type { Computer } from "./computer";
import { computerWith, siblingsOf } from "./computers";
import { composerKey, draftsAt, offerDraft, type SentDrafts, spendDrafts } from "./drafts";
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
  drafts?: SentDrafts;
}

interface UnansweredFanout extends Omit<Unanswered, "request"> {
  fanout: FanoutParams & { request_id: string };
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

/** `drafts` are the keys of those that it is made of. They go once it has started, also after a reload. */
export function spawn(
  computer: Computer,
  params: SpawnParams,
  drafts: string[],
  onProgress: OnProgress,
): Promise<Started> {
  return fallThrough(computer, { ...params, request_id: newRequestId() }, draftsAt(drafts), onProgress);
}

/** Fails unless at least one of its forks has started. */
export async function fanOut(
  computer: Computer,
  fanout: UnansweredFanout["fanout"],
  drafts?: SentDrafts,
  onProgress?: OnProgress,
) {
  const key = `spawn:${fanout.request_id}`;
  save(key, { computer: computer.key, fanout, drafts, askedAt: Date.now() } satisfies UnansweredFanout);
  const results = await whileFollowing(computer, `${fanout.request_id}/1`, onProgress, () =>
    withFiles(computer, fanout, () => computer.link.repeat("fanout", fanout)),
  ).finally(() => save(key, undefined));
  const first = results.find(({ agent }) => agent)?.agent;
  if (!first) throw new RelayError("spawn_failed", results[0]?.error?.message ?? "No fork started.");
  spendDrafts(drafts);
  for (const [index, { agent, error }] of results.entries()) {
    if (agent) setWarnings(agent.id, agent.warnings);
    else toast(`Way ${fanout.attempts[index]?.number ?? index + 1} did not start. ${error?.message}`);
  }
  const source = sourceIdOf(first) ?? fanout.fork_from;
  return compareHash(computer.key, source, singleOr(first.worktree?.fanout));
}

/** Asks again for what a reload cut short. The node answers with the first outcome. */
export function resumeSpawns(): void {
  for (const key of keysUnder("spawn:")) {
    const unanswered = load<Unanswered | UnansweredFanout>(key);
    const computer = unanswered && computerWith(unanswered.computer);
    if (!computer || isStale(unanswered.askedAt)) save(key, undefined);
    else if ("fanout" in unanswered)
      fanOut(computer, unanswered.fanout, unanswered.drafts).then(
        (hash) => toast("The forks have started.", hash),
        (error) => announceFailure(computer, error),
      );
    else
      fallThrough(computer, unanswered.request, unanswered.drafts).then(announce, (error) =>
        announceFailure(computer, error),
      );
  }
}

export function announce({ name, hash }: Started): void {
  toast(`${name} is ready.`, hash);
}

export function announceFailure(computer: Computer, error: unknown): void {
  toast(`The agent did not start. ${spawnProblem(error, computer.name).what}`);
}

async function fallThrough(
  first: Computer,
  request: Request,
  drafts?: SentDrafts,
  onProgress?: OnProgress,
): Promise<Started> {
  const able = (sibling: Computer) => sibling.commandable.value && !capabilityProblem(sibling.description.value);
  let notFound: unknown;
  for (const computer of [first, ...siblingsOf(first).filter(able)]) {
    try {
      return await ask(computer, request, drafts, onProgress);
    } catch (error) {
      if (!hasCode(error, "spawn_fork_not_found")) throw error;
      notFound ??= error;
    }
  }
  throw notFound;
}

async function ask(
  computer: Computer,
  request: Request,
  drafts?: SentDrafts,
  onProgress?: OnProgress,
): Promise<Started> {
  const key = `spawn:${request.request_id}`;
  save(key, { computer: computer.key, request, drafts, askedAt: Date.now() } satisfies Unanswered);
  try {
    const asking = () => withFiles(computer, request, () => computer.link.repeat("spawn", request));
    return welcome(computer, await whileFollowing(computer, request.request_id, onProgress, asking), drafts);
  } finally {
    save(key, undefined);
  }
}

export function welcome(computer: Computer, spawned: Spawned, drafts?: SentDrafts): Started {
  const { id, name, draft, warnings, specialty } = spawned;
  spendDrafts(drafts);
  if (draft) offerDraft(composerKey(computer.key, id), draft);
  setWarnings(id, warnings);
  return {
    computer: computer.key,
    id,
    name: computer.subject(id)?.title ?? name,
    hash: conversationHash(computer.key, id),
    hasHeadsUp: Boolean(specialty?.heads_up),
  };
}

function withFiles<T>(computer: Computer, request: Pick<Request, "attachments">, asking: () => Promise<T>): Promise<T> {
  return asking().catch(async (error: unknown) => {
    if (reasonOf(error) !== "upload_missing") throw error;
    await (await import("./attachments")).uploadAll(computer, request.attachments ?? []);
    return asking();
  });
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
