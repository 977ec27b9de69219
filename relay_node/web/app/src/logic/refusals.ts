// What the node sends along when it declines to merge, undo or remove.
import type { Merged, MissingFolder, WaitingTerminal } from "../protocol";
import { changedState, hasCode, reasonOf } from "../protocol/errors";

/** Why a removal wants confirming. An older node gives only `recover_days`. */
export interface AtStake {
  reason?: string;
  mark?: string;
  at_stake?: string;
  recover_days?: number;
}

export const atStakeIn = (error: unknown): AtStake | undefined =>
  hasCode(error, "needs_confirmation") ? error.details : undefined;

/** What a merge or an undo would change now, if that is no longer what was shown. */
export const newPreviewIn = (error: unknown) => (changedState(error) as { preview?: Merged } | undefined)?.preview;

/** The terminals that wait on a prompt, if only they hold a merge or an undo up. */
export const promptsIn = (error: unknown): WaitingTerminal[] =>
  (hasCode(error, "unavailable") && (error.details as { at_prompt?: WaitingTerminal[] }).at_prompt) || [];

export function missingFolderIn(error: unknown): MissingFolder | undefined {
  if (!hasCode(error, "unavailable") || reasonOf(error) !== "folder_missing") return undefined;
  const { folder, moved_to = null } = error.details as Partial<MissingFolder>;
  return folder ? { folder, moved_to } : undefined;
}
