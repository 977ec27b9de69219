// What the person has typed or attached and not yet sent. It outlives a reload.
import { type Signal, signal } from "@preact/signals";
import { createStore, del, delMany, getMany, keys, set } from "idb-keyval";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Attachment, Image } from "../protocol";
import { keysUnder, load, saveIfRoom } from "./storage";

/** A draft's images, and the bytes of attached files. */
export const bulkStore = createStore("relay-node-drafts", "images");

const texts = new Map<string, Signal<string>>();
const lastOffered = new Map<string, string>();

export const composerKey = (computer: string, agent: string): string => `${computer}/${agent}`;

export function useDraft(key: string): [string, (text: string) => void] {
  return [textOf(key).value, (text) => writeText(key, text)];
}

/** Puts text in a draft to be edited. It replaces an earlier offer, but never what the person has written. */
export function offerDraft(key: string, text: string): void {
  const present = textOf(key).peek();
  const disposable = !present.trim() || present === text || present === lastOffered.get(key);
  lastOffered.set(key, text);
  writeText(key, disposable ? text : `${text}\n\n${present}`);
}

/** A terminal, its conversation and the agent that carries that on have one message box, under the id of the moment. */
export function useGatheredDraft(key: string, formerKeys: string[]): [string, (text: string) => void] {
  useLayoutEffect(() => {
    for (const former of formerKeys) {
      const text = textOf(former).peek();
      if (!text) continue;
      writeText(key, [textOf(key).peek(), text].filter(Boolean).join("\n\n"));
      writeText(former, "");
    }
  }, [key, formerKeys.join()]);
  return useDraft(key);
}

/** A browser whose storage is full has some only in memory. */
export const isEveryDraftStored = (): boolean =>
  [...texts].every(([key, text]) => text.peek() === (load(`draft:${key}`) ?? ""));

/** Whether a draft holds what a field shows, as it is or within JSON. */
export function isStored(typed: string): boolean {
  const forms = [typed, JSON.stringify(typed).slice(1, -1)];
  return !typed || [...texts.values()].some((text) => forms.some((form) => text.peek().includes(form)));
}

/** By key, the texts that a request is made of. */
export type SentDrafts = Record<string, string>;

export const draftsAt = (keys: string[]): SentDrafts =>
  Object.fromEntries(keys.map((key) => [key, textOf(key).peek()]));

/** Once the request has had its effect. One that has been changed since is a new draft. */
export function spendDrafts(sent: SentDrafts = {}): void {
  for (const [key, text] of Object.entries(sent)) if (textOf(key).peek() === text) writeText(key, "");
}

function textOf(key: string): Signal<string> {
  const text = texts.get(key) ?? signal(load<string>(`draft:${key}`) ?? "");
  texts.set(key, text);
  return text;
}

function writeText(key: string, text: string): void {
  textOf(key).value = text;
  saveIfRoom(`draft:${key}`, text || undefined);
}

export function useDraftImages(key: string, formerKeys: string[]): [Image[], (images: Image[]) => Promise<void>] {
  const [images, setImages] = useState<Image[]>([]);
  useEffect(() => {
    getMany<Image[] | undefined>([key, ...formerKeys], bulkStore).then(async ([own = [], ...former]) => {
      const left = former.flatMap((each) => each ?? []);
      if (left.length === 0) return own.length > 0 && setImages(own);
      await write([...own, ...left]);
      return delMany(formerKeys, bulkStore);
    });
  }, [key, formerKeys.join()]);
  const write = async (next: Image[]) => {
    await (next.length > 0 ? set(key, next, bulkStore) : del(key, bulkStore));
    setImages(next);
  };
  return [images, write];
}

/** A draft's files are a draft too, one to a line, so that they are gathered, spent and dropped as text is. */
export const filesKey = (key: string): string => `${key}/files`;

export const draftFiles = (key: string): Attachment[] =>
  textOf(filesKey(key))
    .value.split("\n")
    .flatMap((line) => (line ? JSON.parse(line) : []));

export function changeDraftFiles(key: string, change: (present: Attachment[]) => Attachment[]): void {
  writeText(
    filesKey(key),
    change(draftFiles(key))
      .map((file) => JSON.stringify(file))
      .join("\n"),
  );
}

export function useDraftFiles(key: string, formerKeys: string[]): Attachment[] {
  useGatheredDraft(filesKey(key), formerKeys.map(filesKey));
  return draftFiles(key);
}

export async function dropDrafts(prefix: string): Promise<void> {
  const stored = keysUnder(`draft:${prefix}`).map((key) => key.slice("draft:".length));
  for (const key of [...stored, ...texts.keys()]) {
    if (!key.startsWith(prefix)) continue;
    writeText(key, "");
    lastOffered.delete(key);
  }
  await delMany(
    (await keys<string>(bulkStore)).filter((key) => key.startsWith(prefix)),
    bulkStore,
  );
}
