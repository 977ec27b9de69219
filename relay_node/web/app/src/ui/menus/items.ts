import type { VNode } from "preact";
import { closeSheet, openSheet } from "../../state/navigation";
import { toastFailure } from "../../state/toasts";
import type { MenuItem } from "../parts/Menu";

export function opens(icon: MenuItem["icon"], label: string, sheet: VNode, hint?: string): MenuItem {
  return { icon, label, hint, run: () => openSheet(sheet) };
}

export function does(icon: MenuItem["icon"], label: string, action: () => unknown): MenuItem {
  const run = () => {
    closeSheet();
    toastFailure(Promise.resolve(action()));
  };
  return { icon, label, run };
}

/** Joins runs of items, with a line between them. */
export function sections(...runs: Iterable<MenuItem>[]): MenuItem[] {
  return runs.flatMap((run) => [...run].map((item, index) => ({ ...item, apart: index === 0 })));
}
