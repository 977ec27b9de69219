// A terminal saves a message when it gets to it, under an id of its own. Which of those on their way has it saved?
import type { Message } from "../protocol";
import { attachmentsIn } from "./paths";

export interface Awaited {
  id: string;
  text: string;
  /** The id that the node gave it, once that is known. */
  sentAs?: string;
  /** The last message on screen when it was written, or "" if there was none. */
  after?: string;
}

const wordsIn = (text: string): string => attachmentsIn(text).words.trim().split(/\s+/).join(" ");

/**
 * Gives the id of the saved message for each that has one. Words count too: the message can come before the node's
 * answer, and a node that has restarted no longer knows the ids that it gave.
 */
export function arrivals(awaited: Awaited[], messages: Message[]): Map<string, string> {
  const arrived = new Map<string, string>();
  for (const { id, sentAs } of awaited) {
    const saved = sentAs && messages.findLast((each) => each.id === sentAs || each.joined?.includes(sentAs));
    if (saved) arrived.set(id, saved.id);
  }
  for (const { id, text, after } of awaited) {
    if (arrived.has(id) || after === undefined) continue;
    const taken = [...arrived.values()];
    const saved = messages
      .slice(messages.findLastIndex((each) => each.id === after) + 1)
      .find((each) => each.role === "user" && !taken.includes(each.id) && wordsIn(each.text) === wordsIn(text));
    if (saved) arrived.set(id, saved.id);
  }
  return arrived;
}
