import { signal } from "@preact/signals";
import type { Notice } from "../protocol";

/** By agent id: what its spawn or rewind warned of, until the person has read it. */
export const warnings = signal<Record<string, Notice[]>>({});

export function setWarnings(agent: string, notices: Notice[]): void {
  warnings.value = { ...warnings.value, [agent]: notices };
}
