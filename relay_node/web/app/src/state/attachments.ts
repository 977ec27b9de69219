// The bytes of attached files, from the draft to the computer. Drafts and the outbox hold only their ids.
import { signal } from "@preact/signals";
import { del, get, keys, set } from "idb-keyval";
import type { Attachment } from "../protocol";
import { hasCode } from "../protocol/errors";
import type { Computer } from "./computer";
import { bulkStore, isStored } from "./drafts";
import { loadAll, newRequestId } from "./storage";
import { digestOf, readerOf, type Source, upload } from "./uploading";

export const MAX_FILES = 20;
const MAX_BYTES = 50_000_000;
const ID = /\/file\/(\d+)-/;
/** Another tab may have stored a file that it has yet to put in its draft. */
const ADDING_MS = 60_000;

interface Stored {
  sha256: string;
  content: Blob | ArrayBuffer;
}

export interface Transfer {
  size?: number;
  received?: number;
  done?: boolean;
  error?: unknown;
}

export const transfers = signal<Record<string, Transfer>>({});
const running = new Map<string, { computer: Computer; ending: AbortController; over?: Promise<void> }>();

export function checkSizes(files: File[]): void {
  const large = files.find(({ size }) => size > MAX_BYTES);
  if (large)
    throw new Error(`${large.name} is over 50 MB, the most that can be attached. Compress it, or attach a part.`);
}

/** It keeps a copy, since a browser can no longer read a file that has changed, as a log does. */
export async function keep(computer: Computer, file: File): Promise<Attachment> {
  const content = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. If it is a folder, compress it first.`);
  });
  const blob = new Blob([content]);
  const sha256 = await digestOf(blob);
  // Under the computer's key, so that it goes with that computer's drafts.
  const id = `${computer.key}/file/${Date.now()}-${newRequestId()}`;
  await set(id, { sha256, content: blob } satisfies Stored, bulkStore)
    .catch(() => set(id, { sha256, content } satisfies Stored, bulkStore)) // A private window may store no Blob.
    .catch(() => {
      throw new Error(`This browser has no room to keep ${file.name}. Free some space, then attach it again.`);
    });
  return { upload: id, name: file.name };
}

/** Resolves once the computer has them all. It joins what is under way, and goes on from what a reload cut short. */
export async function uploadAll(computer: Computer, files: Attachment[] = []): Promise<void> {
  for (const file of files) {
    const before = running.get(file.upload);
    if (before && before.computer !== computer) callOff(file.upload);
    const transfer = running.get(file.upload) ?? { computer, ending: new AbortController() };
    running.set(file.upload, transfer);
    transfer.over ??= send(computer, file, transfer.ending.signal).finally(() => {
      transfer.over = undefined;
    });
    await transfer.over;
  }
}

async function send(computer: Computer, { upload: id, name }: Attachment, signal: AbortSignal): Promise<void> {
  const note = (news: Transfer) => {
    if (!signal.aborted) transfers.value = { ...transfers.peek(), [id]: { ...transfers.peek()[id], ...news } };
  };
  try {
    const source = await sourceOf({ upload: id, name });
    note({ size: source.size, done: false, error: undefined });
    await upload(computer.link, source, (received) => note({ received }), signal);
    note({ done: true });
  } catch (failure) {
    const isTooOld = hasCode(failure, "method_not_found");
    const error = isTooOld ? new Error(`${computer.name} takes no files yet. Upgrade relay-node there.`) : failure;
    note({ error });
    throw error;
  }
}

/** For one of several requests with the same files, since each spends its uploads. */
export async function uploadCopy(computer: Computer, file: Attachment, id: string): Promise<Attachment> {
  await upload(computer.link, { ...(await sourceOf(file)), id }, () => {}, new AbortController().signal);
  return { ...file, upload: id };
}

async function sourceOf({ upload: id, name }: Attachment): Promise<Source> {
  const stored = await get<Stored>(id, bulkStore);
  if (!stored) throw new Error(`This browser no longer has ${name}. Remove it, and attach it again.`);
  const blob = new Blob([stored.content]);
  return { id, size: blob.size, sha256: stored.sha256, read: readerOf(blob) };
}

function callOff(id: string): void {
  const transfer = running.get(id);
  running.delete(id);
  transfer?.ending.abort();
  transfer?.computer.link.callOnce("upload.cancel", { id }).catch(() => {}); // The computer sweeps up the rest.
}

/** Deletes what no draft and no message holds any longer. */
export async function tidy(outgoing: () => Promise<{ attachments?: Attachment[] }[]>): Promise<void> {
  const stored = await keys<string>(bulkStore);
  // Drafts first, since files move from there to the outbox.
  const drafts = [loadAll("draft:"), loadAll("spawn:")];
  const holders = JSON.stringify([drafts, (await outgoing()).map(({ attachments }) => attachments)]);
  for (const id of new Set([...stored, ...running.keys()])) {
    const addedAt = Number(ID.exec(id)?.[1]);
    const mayGo = running.has(id) || Date.now() - addedAt > ADDING_MS;
    if (!mayGo || holders.includes(id) || isStored(id)) continue;
    callOff(id);
    await del(id, bulkStore);
  }
}
