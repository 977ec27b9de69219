// This device's part in a fork onto another computer: it carries parcels, and understands none. Import it on demand.
import { effect, signal as observable } from "@preact/signals";
import { base64 } from "@scure/base";
import { bytes } from "../logic/contents";
import type { Attachment, Held, Homeland, ParamsOf, Parcel, Progress, Spawned, SpawnParams } from "../protocol";
import { hasCode, RelayError, reasonOf } from "../protocol/errors";
import type { Computer } from "./computer";
import { computerWith } from "./computers";
import type { SentDrafts } from "./drafts";
import type { Member } from "./members";
import { whileFollowing } from "./spawning";
import { load, newRequestId, save, saveIfRoom } from "./storage";
import { upload } from "./uploading";

export interface Carrying {
  /** `share` is how much of a parcel has arrived, while one is on its way. */
  onProgress?(progress: Progress & { share?: number }): void;
  signal?: AbortSignal;
}

interface Delivering extends Carrying {
  confirm?(held: Held): Promise<boolean>;
}

/** A fork whose parcel is packed, and which has not landed. */
export interface UnderWay {
  from: string;
  to: string;
  parcel: Parcel;
  landing: ParamsOf<"travel.land"> & { request_id: string };
  sent?: boolean;
  drafts?: SentDrafts;
  askedAt: number;
}

interface Options extends Delivering {
  ignored?: string[];
  fanout?: string;
  /** Its place in that fan-out. */
  number?: number | null;
  drafts?: SentDrafts;
}

export async function forkTo(
  from: Computer,
  to: Computer,
  params: SpawnParams & { request_id: string },
  { ignored, fanout, number, drafts, confirm, ...carrying }: Options = {},
): Promise<Spawned> {
  const { onProgress } = carrying;
  onProgress?.({ step: "finding", message: `Looking for the project on ${to.name}.` });
  const { commits, clone } = await findClone(from, to, params);
  const attachments: Attachment[] = [];
  for (const [index, file] of (params.attachments ?? []).entries()) {
    onProgress?.({ step: "copying", message: `Sending ${file.name} to ${to.name}.` });
    const { uploadAll, uploadCopy } = await import("./attachments");
    if (!fanout) await uploadAll(to, [file]);
    attachments.push(fanout ? await uploadCopy(to, file, `${params.request_id}/${index}`) : file);
  }
  onProgress?.({ step: "copying", message: "Packing." });
  const { has, filters, folder } = clone;
  const packing = {
    fork: params,
    has,
    filters,
    ignored,
    fanout,
    number,
    without_files: !commits,
    request_id: newRequestId(),
  };
  const parcel = await from.link.repeat("travel.pack", packing);
  const landing = { ...params, attachments, upload: parcel.id, folder, fanout };
  const underWay = { from: from.key, to: to.key, parcel, landing, drafts, askedAt: Date.now() };
  return deliver(from, to, underWay, { confirm, ...carrying });
}

/** Sends the rest of a fork's parcel, and lands it. Until then it is remembered, to go on with after a reload. */
export async function deliver(from: Computer, to: Computer, fork: UnderWay, { confirm, ...carrying }: Delivering) {
  const { parcel, landing } = fork;
  const key = `carried:${landing.request_id}`;
  try {
    saveIfRoom(key, { sent: false, ...fork });
    // Another tab may finish it first, and landing then gives that tab's outcome.
    if (!fork.sent) await carry(from, to, parcel, carrying, () => load<UnderWay>(key)?.sent !== false);
    saveIfRoom(key, { ...fork, sent: true });
    for (let confirmed: string | undefined; ; ) {
      try {
        const land = () => to.link.repeat("travel.land", { ...landing, confirm: confirmed });
        return await whileFollowing(to, landing.request_id, carrying.onProgress, land);
      } catch (error) {
        const held = hasCode(error, "needs_confirmation") ? (error.details as Held) : undefined;
        if (!held) throw error;
        if (!(await confirm?.(held))) {
          quietly(insist(to, "upload.cancel", { id: parcel.id }));
          throw new RelayError("spawn_failed", `That was not allowed, so nothing was started on ${to.name}.`);
        }
        confirmed = held.confirmation;
      }
    }
  } finally {
    save(key, undefined);
  }
}

export async function findClone(from: Computer, to: Computer, { fork_from, fork_into, cwd }: SpawnParams) {
  const { cli, commits } = await unlessOld(from, insist(from, "travel.describe", { source: fork_from ?? "" }));
  const clone = await unlessOld(to, insist(to, "travel.locate", { cli: fork_into ?? cli, commits, cwd }));
  return { commits, clone };
}

/** Gives what to tell the fork's computer once this work has been merged. */
export async function bringHome({ computer, agent }: Member, home: Computer, carrying: Carrying) {
  const parcel = await computer.link.repeat("travel.pack_work", { agent: agent.id, request_id: newRequestId() });
  const id = await carry(computer, home, parcel, carrying);
  await home.link.repeat("travel.take_work", { upload: id, request_id: newRequestId() });
  return parcel.state;
}

/** With no `state`, a merge was undone. It waits for a computer that is away. */
export function noteMerge({ computer, agent }: Member, state?: string | null): Promise<unknown> {
  return computer.link.repeat("travel.note_merge", { agent: agent.id, state, request_id: newRequestId() });
}

/** Before a removal: if its source no longer has the work that was merged, the fork's computer is told. */
export async function checkMerged(fork: Member, { address, trip }: Homeland): Promise<void> {
  const home = computerWith(address);
  if (!home?.online.value) return;
  const left = await home.link.call("worktree.merge", { agent: trip, preview: true }).catch(() => undefined);
  if (left?.file_count || left?.conflicts?.length || left?.lacking?.length)
    await fork.computer.link.call("travel.note_merge", { agent: fork.agent.id });
}

export async function askToResolve({ computer, agent }: Member, home: Computer, { trip }: Homeland): Promise<void> {
  const id = await carry(home, computer, await home.link.call("travel.pack_conflicts", { agent: trip }), {});
  await computer.link.call("travel.take_conflicts", { agent: agent.id, upload: id });
}

async function carry(
  from: Computer,
  to: Computer,
  parcel: Parcel,
  carrying: Carrying,
  isSent = () => false,
): Promise<string> {
  const { onProgress, signal = new AbortController().signal } = carrying;
  const { id, size, sha256 } = parcel;
  const read = (offset: number, length: number) =>
    new Promise<Uint8Array>((resolve, reject) => {
      signal.throwIfAborted();
      const stop = () => reject(signal.reason);
      signal.addEventListener("abort", stop);
      insist(from, "travel.read", { id, offset, length })
        .then(({ data }) => resolve(base64.decode(data)), reject)
        .finally(() => signal.removeEventListener("abort", stop));
    });
  const sent = observable(0);
  const stopTelling = effect(() => {
    const share = sent.value / size;
    const percent = 10 * Math.floor(10 * share); // A screen reader says each change.
    const away = [from, to].find(({ link }) => !link.connected.value);
    const pause = away ? ` It goes on when ${away.name} is back.` : "";
    onProgress?.({ step: "copying", message: `Sending ${bytes(size)} to ${to.name}: ${percent}%.${pause}`, share });
  });
  const tell = (count: number) => {
    sent.value = count;
  };
  try {
    await upload(to.link, { id, size, sha256, read }, tell, signal);
    signal.throwIfAborted();
    return id;
  } catch (error) {
    if (reasonOf(error) === "parcel_missing" && isSent()) return id;
    quietly(insist(to, "upload.cancel", { id }));
    throw error;
  } finally {
    stopTelling();
    quietly(insist(from, "travel.drop", { id }));
  }
}

/** These need no request id to be repeated through any gap. */
function insist<M extends "travel.describe" | "travel.locate" | "travel.read" | "travel.drop" | "upload.cancel">(
  { link }: Computer,
  method: M,
  params: ParamsOf<M>,
) {
  return link.repeat(method, params as ParamsOf<M> & { request_id: string });
}

/** What fails here, the node sweeps up. */
const quietly = (request: Promise<unknown>): void => void request.catch(() => {});

function unlessOld<T>(computer: Computer, request: Promise<T>): Promise<T> {
  return request.catch((error: unknown) => {
    if (!hasCode(error, "method_not_found")) throw error;
    const why = `${computer.name}'s relay-node is too old for forks between computers. Update it.`;
    throw new RelayError("spawn_fork_unsupported", why);
  });
}
