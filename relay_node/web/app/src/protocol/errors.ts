import type { AgentClass, ErrorCode, Layer } from "./types";

export interface Candidate {
  id: string;
  name: string | null;
  title?: string;
  cli: string;
  cwd: string;
}

export interface ErrorDetails {
  reason?: string;
  /** With the reason `no_history`: there was one, and its file is gone. */
  gone?: boolean;
  candidates?: Candidate[];
  files?: string[];
  /** The clones among which to choose. */
  folders?: string[];
  /** What a hook, git or `gh` printed. */
  output?: string;
  /** A page that opens a pull request. */
  link?: string;
  remotes?: string[];
  recover_days?: number;
  /** What a save found in place of what was shown. */
  layer?: Layer;
  agent_class?: AgentClass | null;
}

/** A node's refusal, or a lost connection (`unreachable`, `not_paired`). */
export class RelayError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details: ErrorDetails = {},
  ) {
    super(message);
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is RelayError {
  return error instanceof RelayError && codes.includes(error.code);
}

/** No answer came, so the request may or may not have had its effect. */
export const isUnanswered = (error: unknown): boolean => hasCode(error, "unreachable", "not_paired");

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const detailsOf = (error: unknown): ErrorDetails => (error instanceof RelayError ? error.details : {});

export const reasonOf = (error: unknown): string | undefined => detailsOf(error).reason;

/** The node has done nothing, and takes the request once it is back. */
export const isStopping = (error: unknown): boolean => hasCode(error, "unavailable") && reasonOf(error) === "stopping";

/** What is there now, if a request was refused because that is no longer what was shown. */
export const changedState = (error: unknown): ErrorDetails | undefined =>
  hasCode(error, "needs_confirmation") && error.details.reason === "changed" ? error.details : undefined;
