// The node cuts a long message short. This is how the rest is asked for and put back.
import type { Excerpt, Message, ReadParams } from "../protocol";

export type Part = NonNullable<ReadParams["part"]>;

export interface Reading {
  message: Message;
  /** The parts that may have more, and where each goes on. */
  unread: { part: Part; offset: number }[];
}

const textOf = (message: Message, part: Part): string => (part === "text" ? message.text : message.tool?.[part]) ?? "";

export function beginReading(message: Message): Reading {
  const parts: Part[] = !message.shortened ? [] : message.tool ? ["input", "output", "diff"] : ["text"];
  // The node counts characters, where a string's length counts UTF-16 units.
  const ends = parts.map((part) => ({ part, offset: [...textOf(message, part)].length }));
  return { message, unread: ends.filter(({ offset }) => offset > 0) };
}

export function withExcerpt({ message, unread }: Reading, part: Part, { text, next_offset }: Excerpt): Reading {
  const longer = { [part]: textOf(message, part) + text };
  const others = unread.filter((each) => each.part !== part);
  return {
    message: message.tool ? { ...message, tool: { ...message.tool, ...longer } } : { ...message, ...longer },
    unread: next_offset === null ? others : [...others, { part, offset: next_offset }],
  };
}
