// Sends a file to a computer in pieces, of which only a few are in memory. Import it on demand.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { effect } from "@preact/signals";
import { base64 } from "@scure/base";
import type { Upload } from "../protocol";
import { isUnanswered, reasonOf } from "../protocol/errors";
import { beforeRepeating, type Link } from "./link";

export interface Source {
  /** With the same one, it goes on where it stopped, also after a reload. */
  id: string;
  size: number;
  sha256: string;
  /** Gives at least one byte from `offset`, and at most `length`. */
  read(offset: number, length: number): Promise<Uint8Array>;
}

const PIECES_IN_FLIGHT = 4;
const PIECE_BYTES = { least: 2 ** 15, most: 2 ** 18 };
/** Pieces grow while they are answered briskly. On a slow line they shrink, since other requests wait behind them. */
const ANSWER_MS = { brisk: 1_000, slow: 3_000 };

export const readerOf =
  (blob: Blob): Source["read"] =>
  async (offset, length) =>
    new Uint8Array(await blob.slice(offset, offset + length).arrayBuffer());

/** Not by `crypto.subtle`, which a page on plain http does not have, and which needs it all in memory. */
export async function digestOf(blob: Blob): Promise<string> {
  const hash = sha256.create();
  for (let offset = 0; offset < blob.size; offset += PIECE_BYTES.most)
    hash.update(await readerOf(blob)(offset, PIECE_BYTES.most));
  return bytesToHex(hash.digest());
}

/** Resolves once the computer has checked it. It waits through any gap, until `signal` ends it. */
export async function upload(
  link: Link,
  source: Source,
  onProgress: (received: number) => void,
  signal: AbortSignal,
): Promise<void> {
  const { id, size, sha256 } = source;
  let pieceBytes = PIECE_BYTES.least;

  async function send(offset: number, data: Uint8Array): Promise<Upload> {
    const began = performance.now();
    const state = await link.callOnce("upload.write", { id, offset, data: base64.encode(data) });
    const took = performance.now() - began;
    if (took < ANSWER_MS.brisk) pieceBytes = Math.min(Math.max(pieceBytes, 2 * data.length), PIECE_BYTES.most);
    else if (took > ANSWER_MS.slow) pieceBytes = Math.max(data.length >> 1, PIECE_BYTES.least);
    onProgress(state.received);
    return state;
  }

  for (;;) {
    await connected(link, signal);
    try {
      const begun = await link.callOnce("upload.begin", { id, size, sha256 });
      onProgress(begun.received);
      if (begun.complete) return;
      const inFlight: Promise<Upload>[] = [];
      for (let offset = begun.received; offset < size; ) {
        const data = await source.read(offset, Math.min(pieceBytes, size - offset));
        signal.throwIfAborted();
        if (data.length === 0) throw new Error("The file shrank while it was being sent.");
        const piece = send(offset, data);
        piece.catch(() => {}); // The first to fail speaks for all.
        offset += data.length;
        if (inFlight.push(piece) === PIECES_IN_FLIGHT) await inFlight.shift();
      }
      if ((await Promise.all(inFlight)).at(-1)?.complete) return;
    } catch (error) {
      if (!isUnanswered(error) && reasonOf(error) !== "upload_missing") throw error;
      await beforeRepeating(error);
    }
  }
}

async function connected(link: Link, signal: AbortSignal): Promise<void> {
  let wake = () => {};
  const woken = new Promise<void>((resolve) => {
    wake = resolve;
  });
  const stop = effect(() => {
    if (link.connected.value || signal.aborted) wake();
  });
  signal.addEventListener("abort", wake);
  await woken;
  signal.removeEventListener("abort", wake);
  stop();
  signal.throwIfAborted();
}
