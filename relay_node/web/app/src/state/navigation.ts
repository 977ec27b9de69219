// The current screen, the sheet over it, and a pairing link that waits to be spent.
import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { parseRoute } from "../logic/routes";
import { type PairingLink, parseLink } from "../protocol/links";

export const route = signal(parseRoute(location.hash));
export const sheet = signal<VNode | undefined>(undefined);
/** "broken" is an address that starts like a pairing link and is not a whole one. */
export const offeredLink = signal<PairingLink | "broken" | undefined>(undefined);

export function openSheet(content: VNode): void {
  sheet.value = content;
}

export function closeSheet(): void {
  sheet.value = undefined;
}

export function go(hash: string): void {
  closeSheet();
  location.hash = hash;
}

/** Goes somewhere without leaving the present address in the history, as it must not if it holds a token. */
export function replaceWith(hash: string): void {
  history.replaceState(null, "", hash);
  readAddress();
}

export function startNavigation(): void {
  readAddress();
  addEventListener("hashchange", readAddress);
}

function readAddress(): void {
  closeSheet();
  offeredLink.value = location.hash.startsWith("#pair=") ? (parseLink(location.href) ?? "broken") : undefined;
  route.value = parseRoute(location.hash);
}
