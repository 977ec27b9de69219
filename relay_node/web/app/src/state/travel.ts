// This device's part in a fork onto another computer: it carries parcels, and understands none. Import it on demand.
import { effect, signal as observable } from "@preact/signals";
import { base64 } from "@scure/base";
import type { Attachment, Held, Homeland, ParamsOf, Parcel, Progress, Spawned, SpawnParams } from "../protocol";
import { hasCode, RelayError } from "../protocol/errors";
import type { Computer } from "./computer";
import type { Member } from "./members";
import { whileFollowing } from "./spawning";
import { newRequestId } from "./storage";
import { upload } from "./uploading";

export interface Carrying {
  /** `share` is how much of a parcel has arrived, while one is on its way. */
  onProgress?(progress: Progress & { share?: number }): void;
  signal?: AbortSignal;
}

interface Options extends Carrying {
  ignored?: string[];
  fanout?: string;
  /** Its place in that fan-out. */
  number?: number | null;
  confirm?(held: Held): Promise<boolean>;
}

export async function forkTo(
  from: Computer,
  to: Computer,
  params: SpawnParams & { request_id: string },
  { ignored, fanout, number, confirm, ...carrying }: Options = {},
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
  const id = await carry(from, to, await from.link.repeat("travel.pack", packing), carrying);
  for (let confirmed: string | undefined; ; ) {
    try {
      const landing = { ...params, attachments, upload: id, folder, fanout, confirm: confirmed };
      return await whileFollowing(to, params.request_id, onProgress, () => to.link.repeat("travel.land", landing));
    } catch (error) {
      const held = hasCode(error, "needs_confirmation") ? (error.details as Held) : undefined;
      if (!held) throw error;
      if (!(await confirm?.(held))) {
        quietly(to.link.call("upload.cancel", { id }));
        throw new RelayError("spawn_failed", `That was not allowed, so nothing was started on ${to.name}.`);
      }
      confirmed = held.confirmation;
    }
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

export async function askToResolve({ computer, agent }: Member, home: Computer, { trip }: Homeland): Promise<void> {
  const id = await carry(home, computer, await home.link.call("travel.pack_conflicts", { agent: trip }), {});
  await computer.link.call("travel.take_conflicts", { agent: agent.id, upload: id });
}

async function carry(from: Computer, to: Computer, parcel: Parcel, carrying: Carrying): Promise<string> {
  const { onProgress, signal = new AbortController().signal } = carrying;
  const { id, size, sha256 } = parcel;
  const read = (offset: number, length: number) =>
    new Promise<Uint8Array>((resolve, reject) => {
      const stop = () => reject(signal.reason);
      signal.addEventListener("abort", stop);
      insist(from, "travel.read", { id, offset, length })
        .then(({ data }) => resolve(base64.decode(data)), reject)
        .finally(() => signal.removeEventListener("abort", stop));
    });
  const amount = size < 1e6 ? `${Math.ceil(size / 1000)} kB` : `${(size / 1e6).toFixed(1)} MB`;
  const sent = observable(0);
  const stopTelling = effect(() => {
    const share = sent.value / size;
    const percent = 10 * Math.floor(10 * share); // A screen reader says each change.
    const away = [from, to].find(({ link }) => !link.connected.value);
    const pause = away ? ` It goes on when ${away.name} is back.` : "";
    onProgress?.({ step: "copying", message: `Sending ${amount} to ${to.name}: ${percent}%.${pause}`, share });
  });
  const tell = (count: number) => {
    sent.value = count;
  };
  try {
    await upload(to.link, { id, size, sha256, read }, tell, signal);
    signal.throwIfAborted();
    return id;
  } catch (error) {
    quietly(to.link.call("upload.cancel", { id }));
    throw error;
  } finally {
    stopTelling();
    quietly(from.link.call("travel.drop", { id }));
  }
}

/** A read needs no request id to be repeated through any gap. */
function insist<M extends "travel.describe" | "travel.locate" | "travel.read">(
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
