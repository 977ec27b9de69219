// Why an agent cannot be started, and what to do next. The node's own sentences speak of the command line.

import type { NodeDescription } from "../protocol";
import { detailsOf, hasCode, messageOf, RelayError } from "../protocol/errors";
import { healthHash } from "./routes";
import { harnessLabel } from "./words";

export interface Problem {
  what: string;
  next: string;
  /** Where that step is taken, unless it is in the same sheet or on the computer. */
  way?: WayOut;
}

export interface WayOut {
  label: string;
  hash: string;
}

const toHealth = (computer?: string): WayOut => ({ label: "Check its health", hash: healthHash(computer) });
const TO_ROSTER: WayOut = { label: "Show the agents", hash: "#/" };

const FORK_CAPABILITY = "relay:spawn-fork:v1";

export function harnessesOf(description: NodeDescription): string[] {
  if (description.harnesses) return Object.keys(description.harnesses);
  const metadata = description.capabilities.find(({ name }) => name === FORK_CAPABILITY)?.metadata ?? {};
  return "harnesses" in metadata && Array.isArray(metadata.harnesses) ? metadata.harnesses : [];
}

export function viewerProblem(computer: string): Problem {
  return {
    what: `This device may only watch ${computer}.`,
    next: "To start agents, run `relay-node pair` there and scan the new code.",
    way: { label: "Pair again", hash: "#/add" },
  };
}

/** An older node would ignore `fork_from` and start a blank agent, so this is asked before anything is sent. */
export function capabilityProblem(description: NodeDescription, cli?: string, key?: string): Problem | undefined {
  const harnesses = harnessesOf(description);
  if (harnesses.length === 0) {
    return {
      what: `${description.name} cannot fork or start agents: it has no usable coding agent, or its relay-node is too old.`,
      next: "Its health check says what is missing.",
      way: toHealth(key),
    };
  }
  if (cli && !harnesses.includes(cli)) {
    return {
      what: `${description.name} cannot fork this: it has no usable ${harnessLabel(cli)}.`,
      next: `Install or update ${harnessLabel(cli)} there.`,
      way: toHealth(key),
    };
  }
  return undefined;
}

const UNAVAILABLE: Record<string, Problem> = {
  timeout: { what: "Finding the conversation took too long.", next: "Try again; a second look is usually quicker." },
  archived: { what: "This conversation is archived.", next: "Unarchive it on the computer, then try again." },
  unowned: {
    what: "This conversation belongs to another harness.",
    next: "Pick it from the list again.",
    way: TO_ROSTER,
  },
  folder_missing: { what: "The conversation's folder no longer exists.", next: "Put the folder back, then try again." },
  no_history: { what: "Nothing has been said here yet.", next: "Send it a message first, or start a new agent." },
  held: { what: "A terminal has this conversation open.", next: "Close it there, or fork it instead." },
};

const GONE: Problem = {
  what: "This conversation's file is gone. Its harness may have cleaned it up, or it was deleted.",
  next: "Restore the file on the computer, or start a new conversation.",
};

export function spawnProblem(error: unknown, computer: string, key?: string): Problem {
  const way = toHealth(key);
  const what = messageOf(error);
  const unknown = { what, next: "Try again. If it keeps failing, the log may say why.", way };
  if (!(error instanceof RelayError)) return unknown;
  switch (error.code) {
    case "spawn_invalid_input":
      return error.details.candidates
        ? { what: "Several conversations match.", next: "Choose the one that you mean." }
        : { what, next: "Correct that, then try again." };
    case "spawn_fork_refused":
      return { ...viewerProblem(computer), what: `${computer} refused: only its owner may start agents.` };
    case "spawn_fork_unsupported":
      return { what, next: `The health check of ${computer} says what is missing.`, way };
    case "spawn_fork_not_found":
      return {
        what: `${computer} has no such conversation.`,
        next: "Check the name, or pick one from the list.",
        way: TO_ROSTER,
      };
    case "spawn_fork_unavailable":
      if (error.details.gone) return GONE;
      return UNAVAILABLE[error.details.reason ?? ""] ?? { what, next: "Nothing was started." };
    case "spawn_agent_name_in_use":
      return { what: "Another agent has that name.", next: "Choose a different one." };
    case "spawn_capacity_exceeded":
      return {
        what: `${computer} is running as many agents as it may.`,
        next: "Pause or remove one, then try again.",
        way: TO_ROSTER,
      };
    case "spawn_failed":
      return { what, next: "Nothing was left behind, so you can try again.", way };
    default:
      return unknown;
  }
}

/** Why a request to an agent failed. */
export function failureSentence(error: unknown): string {
  const { reason, files } = detailsOf(error);
  if (reason === "paused") return "The agent is paused. Resume it first.";
  if (reason === "held") return "A terminal has this conversation open. Close it there, or fork it.";
  if (reason === "unresolved" && files) return `Conflict markers are left in ${files.join(", ")}.`;
  return [messageOf(error), ...(files ? [files.join(", ")] : [])].join(" ");
}

/** Where to look into a failure that is the computer's own. */
export const wayOutOf = (error: unknown, computer?: string): WayOut | undefined =>
  hasCode(error, "internal_error", "storage_failed", "cannot_start") ? toHealth(computer) : undefined;
