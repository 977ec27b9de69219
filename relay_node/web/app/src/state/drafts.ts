// What the person has typed or attached and not yet sent. It outlives a reload.
import { createStore, del, delMany, get, keys, set } from "idb-keyval";
import { useEffect, useState } from "preact/hooks";
import type { Image } from "../protocol";
import { keysUnder, load, saveIfRoom } from "./storage";

const imageStore = createStore("relay-node-drafts", "images");

/** `key` must not change while the component lives. */
export function useDraft(key: string): [string, (text: string) => void] {
  const [text, setText] = useState(() => load<string>(`draft:${key}`) ?? "");
  const write = (next: string) => {
    setText(next);
    saveIfRoom(`draft:${key}`, next || undefined);
  };
  return [text, write];
}

export function useDraftImages(key: string): [Image[], (images: Image[]) => Promise<void>] {
  const [images, setImages] = useState<Image[]>([]);
  useEffect(() => {
    get<Image[]>(key, imageStore).then((stored) => stored && setImages(stored));
  }, [key]);
  const write = async (next: Image[]) => {
    await (next.length > 0 ? set(key, next, imageStore) : del(key, imageStore));
    setImages(next);
  };
  return [images, write];
}

export async function dropDrafts(prefix: string): Promise<void> {
  for (const key of keysUnder(`draft:${prefix}`)) saveIfRoom(key, undefined);
  await delMany(
    (await keys<string>(imageStore)).filter((key) => key.startsWith(prefix)),
    imageStore,
  );
}
