// How the protocol's values are put to a person.
import type { Level, NodeDescription, State } from "../protocol";

export const STATE_LABELS: Record<State, string> = {
  starting: "Starting",
  working: "Working",
  needs_you: "Needs you",
  idle: "Idle",
  asleep: "Asleep",
  paused: "Paused",
  attached: "In a terminal",
  out_of_quota: "Out of quota",
  failed: "Failed",
  cut_off: "Cut off",
  open: "Open",
  closed: "Closed",
  unknown: "Unknown",
};

export const IDENTITY_STATES = {
  unconfirmed: { label: "Unconfirmed", meaning: "Unconfirmed: this specialist has not checked in as itself yet." },
  flagged: {
    label: "Flagged",
    meaning: "Flagged: even after a correction, it has not checked in, or it writes as its source.",
  },
};

/** Narrowest first. */
export const LEVELS: { level: Level; label: string; meaning: string }[] = [
  { level: "read-only", label: "Read only", meaning: "Reads and plans; changes nothing." },
  { level: "ask", label: "Ask", meaning: "Asks before it changes anything." },
  { level: "edit", label: "Edit", meaning: "Edits files in its folder; asks for more." },
  { level: "full", label: "Full", meaning: "Does anything, without asking." },
];

export const levelLabel = (level: Level): string => LEVELS.find((each) => each.level === level)?.label ?? level;

export function isAbove(level: Level, ceiling: Level): boolean {
  const order = LEVELS.map((each) => each.level);
  return order.indexOf(level) > order.indexOf(ceiling);
}

/** These are for a node that does not tell its own. */
const harnessLabels = new Map([
  ["claude", "Claude Code"],
  ["codex", "Codex"],
  ["pi", "Pi"],
]);

export function learnHarnessLabels({ labels }: NodeDescription): void {
  for (const [cli, label] of Object.entries(labels ?? {})) harnessLabels.set(cli, label);
}

export const harnessLabel = (cli: string): string => harnessLabels.get(cli) ?? cli;

export const folderName = (path: string): string => path.split("/").findLast(Boolean) ?? path;

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`;

/** As in "1.2K" and "200K". */
export const roughly = (amount: number): string => amount.toLocaleString("en", { notation: "compact" });

/** Writes the user's home as ~ wherever a path in `text` starts with it. */
export function withTilde(text: string, home: string | null | undefined): string {
  if (!home) return text;
  return text === home ? "~" : ` ${text}`.replaceAll(` ${home}/`, " ~/").slice(1);
}

/** Both times are in seconds since 1970. */
export function age(then: number, now: number): string {
  const minutes = Math.floor((now - then) / 60);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h`;
  return `${Math.floor(minutes / (24 * 60))}d`;
}

/** The time of day, with the date unless it is today. */
export function moment(seconds: number): string {
  const date = new Date(seconds * 1000);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? {} : ({ month: "short", day: "numeric" } as const);
  return date.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

/** For a one-line preview, where Markdown's marks would be noise. */
export const withoutMarks = (text: string): string => text.replace(/`+|\*\*|(?<=^| )#+ /g, "");

/** Writes the paths in `text` that lie inside `folder` from there. Any other stays whole. */
export const relativeTo = (folder: string, text: string): string => text.replaceAll(` ${folder}/`, " ");

export function duration(seconds: number): string {
  const whole = Math.round(seconds);
  return whole < 60 ? `${whole}s` : `${Math.floor(whole / 60)}m ${whole % 60}s`;
}

/** As much of the end of a path as tells it from the others. */
export function folderAmong(path: string, others: string[]): string {
  const ending = (whole: string, length: number) => whole.split("/").filter(Boolean).slice(-length).join("/");
  for (let length = 1; length < path.split("/").length; length++) {
    const own = ending(path, length);
    if (!others.some((other) => other !== path && ending(other, length) === own)) return own || path;
  }
  return path;
}
