// Small things are kept in localStorage, because its writes finish before a reload can interrupt them.
import { bytesToHex, randomBytes } from "@noble/hashes/utils.js";
import { base64urlnopad } from "@scure/base";
import { newSecretKey } from "../protocol/channel";

const PREFIX = "relay-node:";

export function load<T>(key: string): T | undefined {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key) ?? "") as T;
  } catch {
    return undefined;
  }
}

/** Throws if the browser refuses. `undefined` deletes the key. */
export function save(key: string, value: unknown): void {
  if (value === undefined) localStorage.removeItem(PREFIX + key);
  else localStorage.setItem(PREFIX + key, JSON.stringify(value));
}

/** For what the app can do without, such as a copy of the roster. */
export function saveIfRoom(key: string, value: unknown): void {
  try {
    save(key, value);
  } catch {
    // The value is still in memory.
  }
}

export function keysUnder(prefix: string): string[] {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + prefix));
  return keys.map((key) => key.slice(PREFIX.length));
}

export const loadAll = <T>(prefix: string): T[] => keysUnder(prefix).flatMap((key) => load<T>(key) ?? []);

/** This device's identity, made on first use. */
export function deviceKey(): Uint8Array {
  const key = load<string>("device-key") ?? base64urlnopad.encode(newSecretKey());
  save("device-key", key);
  return base64urlnopad.decode(key);
}

/** Not `crypto.randomUUID`, which a page on plain http does not have. */
export const newRequestId = (): string => bytesToHex(randomBytes(16));

/** A request that has waited this long is no longer sent by itself: the person has moved on. */
export const isStale = (askedAt: number): boolean => Date.now() - askedAt > 24 * 3600 * 1000;
