// Which tool calls run, which are put to the owner, and which are refused.

import fs from "node:fs";
import path from "node:path";

const LEVELS = ["read-only", "ask", "edit", "full"];
export const READING_TOOLS = ["read", "grep", "find", "ls"];

/** What is no level counts as the narrowest. */
export function narrower(one, other) {
  return LEVELS[Math.max(0, Math.min(LEVELS.indexOf(one), LEVELS.indexOf(other)))];
}

/**
 * Gives `{ refusal }`, `{ ask: true }`, or neither for a call that may run.
 * The places are real paths. Resolving them here would follow a link that has since taken a place's name.
 */
export function judge({ tool, builtIn, file, target }, level, places) {
  if (target && places.offLimits.some((folder) => isIn(folder, target))) {
    return { refusal: `That is your source's folder. Make the change in your own, ${places.cwd}.` };
  }
  if (builtIn && READING_TOOLS.includes(tool)) return {};
  if (level === "read-only") return { refusal: "You are read-only: only reading tools may run." };
  if (level === "full") return { ask: Boolean(file) && !target && places.offLimits.length > 0 };
  return { ask: !(level === "edit" && target && isOpen(target, places)) };
}

function isOpen(target, { cwd, writable, closed, exempt, guarded }) {
  if (!guarded) return false; // An older node set these terms.
  // On macOS, a folder that is yet to be made can be named in any case.
  const inClosed = closed.some((place) => isIn(place.toLowerCase(), target.toLowerCase()));
  if (inClosed && !exempt.some((place) => isIn(place, target))) return false;
  return [cwd, ...writable].some((place) => isOrdinaryFileIn(place, target, guarded)) && !hasOtherNames(target);
}

function isIn(place, target) {
  return path.relative(place, target).split(path.sep)[0] !== "..";
}

/** What is or lies in one of the `guarded` names can make git or a harness run code, which is as good as a command. */
function isOrdinaryFileIn(place, target, guarded) {
  const steps = path.relative(place, target).split(path.sep);
  return !steps.some((step) => step === ".." || [".git", ...guarded].includes(step.toLowerCase()));
}

/** Pi writes in place, so it would change the file wherever else a hard link names it. */
function hasOtherNames(target) {
  const status = fs.statSync(target, { throwIfNoEntry: false });
  return Boolean(status?.isFile() && status.nlink > 1);
}
