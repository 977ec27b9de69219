// Whose words something is, where they are not the owner's.
import type { Approval, Post } from "../protocol";

export const NODE = "relay-node";
export const OWNER = "owner";

/** A session may sign as itself or as one of its tasks. Any other name is only a claim. */
export const isMisattributed = ({ author, writer }: Pick<Post, "author" | "writer">): boolean =>
  author !== writer && !author.startsWith(`${writer}/`);

/** The words of a message that has a sender, without the header and the quoting that are meant for the model. */
export function wordsOf(sender: string, text: string): string {
  const [, ...lines] = text.trimEnd().split("\n");
  const body = lines.slice(Math.max(0, lines.findIndex(Boolean)));
  if (sender.endsWith(" through Agent Relay")) return body.join("\n");
  const quoted = sender !== NODE && body.length > 0 && body.every((line) => line.startsWith(">"));
  return quoted ? body.map((line) => line.replace(/^> ?/, "")).join("\n") : text.replace(/^\[relay-node\] /, "");
}

export const isMail = ({ sender }: Approval): boolean => Boolean(sender);
